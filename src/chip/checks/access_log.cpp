#include "chip/checks/access_log.h"

#include <cstring>

#include "chip/machine/core.h"

namespace tilewright::npu {
namespace {

using Kind = GlobalAccess::Kind;

}  // namespace

size_t digest_of(const char* data, std::int64_t bytes) {
  return std::hash<std::string_view>{}({data, static_cast<size_t>(bytes)});
}

template <class See>
void AccessLog::for_each_line(Range range, const See& see) {
  if (is_empty(range)) return;
  auto at = lines_.upper_bound(range.first - kLineBytes);
  for (; at != lines_.end() && at->first < range.last; ++at) {
    const Range part = common(range, {at->first, at->first + kLineBytes});
    see(at->first, at->second, low_bits(part.last - part.first) << (part.first - at->first));
  }
}

GlobalAccess AccessLog::now(Kind kind, Range range) const {
  const int epoch = core_.epoch();
  const std::int64_t number = core_.clocks.latest(core_.pipe);
  GlobalAccess access{range, core_.call, kind, false, core_.index, epoch, epoch, epoch, number};
  access.keeps_extremes = core_.settings.atomic && core_.settings.atomic->op != Op::Add;
  access.pipe = core_.pipe;
  return access;
}

void AccessLog::require_flushed(Range range) {
  for_each_line(range, [&](std::int64_t address, const Line& line, std::uint64_t bytes) {
    if ((line.written.bytes & bytes) == 0) return;
    core_
        .error(Rule::CacheFlush, "{} reads {}, where a scalar write may still be in the cache",
               core_.call.name,
               core_.device.describe(common(range, {address, address + kLineBytes})))
        .at(line.written.call.site, "the scalar write is here");
  });
}

void AccessLog::read_rows(const GlobalPiece& first, Repetition rows) {
  for (int row = 0; row < rows.count && !lines_.empty(); ++row)
    require_flushed(rows.at(first.range, row));
  GlobalAccess& access = accesses.emplace_back(now(Kind::Read, first.range));
  access.local_address = GlobalAccess::kNotFollowed;
  access.rows = rows;
}

void AccessLog::copy_in(const GlobalPiece& from, std::int64_t local_address, size_t journal) {
  require_flushed(from.range);
  GlobalAccess access = now(Kind::Read, from.range);
  access.journal = static_cast<int>(journal);
  access.local_address = static_cast<int>(local_address);
  accesses.push_back(access);
}

void AccessLog::note_overwritten(Range range) {
  for_each_line(range, [&](std::int64_t address, Line& line, std::uint64_t bytes) {
    line.stale = {line.stale.bytes | bytes, core_.call};
    if (line.written.bytes == 0) return;
    core_
        .error(Rule::CacheFlush, "{} writes {}, which the cache will overwrite with a dirty line",
               core_.call.name,
               core_.device.describe(common(range, {address, address + kLineBytes})))
        .at(line.written.call.site, "this scalar write made it dirty");
  });
}

void AccessLog::copy_out(const GlobalPiece& to, const char* data, bool atomic) {
  note_overwritten(to.range);
  accesses.push_back(now(atomic ? Kind::AtomicWrite : Kind::Write, to.range));
  if (!atomic) accesses.back().digest = digest_of(data, to.bytes());
}

const Scatter& AccessLog::scatter(Kind kind, Scatter parts, bool is_cached) {
  const Scatter& kept = scatters.emplace_back(std::move(parts));
  for (size_t i = 0; i < kept.size() && !lines_.empty(); ++i)
    kind == Kind::Read ? require_flushed(kept[i].range) : note_overwritten(kept[i].range);
  GlobalAccess& access = accesses.emplace_back(now(kind, kept.front().range));
  access.local_address = GlobalAccess::kNotFollowed;
  access.keeps_extremes = false;
  access.parts = &kept;
  if (!is_cached) return kept;
  Holdings& holdings = holdings_of(Cache::OfThreads, false);
  const int allocation = allocation_at(kept.front().range.first);
  if (holdings.since.has_any({address_in(allocation, 0), address_in(allocation + 1, 0)})) {
    for (const Scattered& part : kept) note_reread(holdings, part.range);
  }
  holdings.listed.push_back(&kept);
  return kept;
}

AccessLog::Holdings& AccessLog::holdings_of(Cache cache, bool must) {
  Holdings& holdings = caches_[static_cast<size_t>(cache)];
  if (holdings.listed_in == core_.epoch() && !must) return holdings;
  holdings.listed.push_back(&holdings.listed_ranges);
  for (const Scatter* parts : std::exchange(holdings.listed, {})) {
    for (const Scattered& part : *parts)
      holdings.since.update(part.range, [&](std::optional<int>& since) {
        since = since.value_or(holdings.listed_in);
      });
  }
  holdings.listed_ranges.clear();
  holdings.listed_in = core_.epoch();
  return holdings;
}

void AccessLog::note_reread(Holdings& holdings, Range range) {
  holdings.since.visit(range, [&](Range part, std::optional<int> since) {
    if (*since == core_.epoch()) return;
    GlobalAccess& access = accesses.emplace_back(now(Kind::Read, part));
    access.since = *since;
    access.is_cached_copy = true;
  });
}

void AccessLog::read_through(Cache cache, Range range) {
  Holdings& holdings = holdings_of(cache, false);
  note_reread(holdings, range);
  holdings.listed_ranges.push_back({range, 0});
}

void AccessLog::drop(Cache cache, Range range) {
  if (range.last != INT64_MAX) return holdings_of(cache, true).since.erase(range);
  caches_[static_cast<size_t>(cache)] = {};
}

void AccessLog::fill(Range range) {
  for (std::int64_t address = range.first & -kLineBytes; address < range.last;
       address += kLineBytes) {
    const auto [line, is_new] = lines_.try_emplace(address);
    if (is_new) line->second.filled = core_.epoch();
  }
}

void AccessLog::scalar_read(const GlobalPiece& from) {
  fill(from.range);
  for_each_line(from.range, [&](std::int64_t address, Line& line, std::uint64_t bytes) {
    if ((line.stale.bytes & bytes & ~line.written.bytes) != 0) {
      core_
          .error(Rule::CacheFlush, "{} reads {} from the cache, though a copy has changed them",
                 core_.call.name, core_.device.describe(from.range))
          .at(line.stale.call.site, "the copy is here");
    }
    if (line.read.epoch != core_.epoch()) retire_reads(address, line);
    line.read = {line.read.bytes | (bytes & ~line.written.bytes), core_.call, core_.epoch()};
  });
}

void AccessLog::scalar_write(const GlobalPiece& to, const char* data) {
  fill(to.range);
  for_each_line(to.range, [&](std::int64_t address, Line& line, std::uint64_t bytes) {
    line.written = {line.written.bytes | bytes, core_.call, core_.epoch()};
    const int first = std::countr_zero(bytes);
    std::memcpy(&line.data[first], data + (address + first - to.range.first), std::popcount(bytes));
  });
}

void AccessLog::retire_reads(std::int64_t address, Line& line) {
  const Use read = std::exchange(line.read, {});
  for_each_run(read.bytes, [&](int first, int last) {
    const Range range{address + first, address + last};
    // Extend the latest record where possible, so that a scan of a tensor or a polling loop needs
    // only one.
    GlobalAccess* latest = accesses.empty() ? nullptr : &accesses.back();
    if (latest != nullptr && latest->kind == Kind::Read && latest->is_scalar &&
        latest->call.site.line == read.call.site.line && latest->epoch == read.epoch &&
        latest->since == line.filled && latest->range.first <= range.first &&
        range.first <= latest->range.last) {
      latest->range.last = std::max(latest->range.last, range.last);
      return;
    }
    accesses.push_back(
        {range, read.call, Kind::Read, true, core_.index, read.epoch, line.filled, read.epoch});
  });
}

void AccessLog::retire(std::int64_t address, Line& line, int until) {
  retire_reads(address, line);
  const Use& written = line.written;
  if (written.bytes == 0) return;
  accesses.push_back({{address, address + kLineBytes},
                      written.call,
                      Kind::DirtyLine,
                      true,
                      core_.index,
                      written.epoch,
                      line.filled,
                      until});
  for_each_run(written.bytes, [&](int first, int last) {
    accesses.push_back({{address + first, address + last},
                        written.call,
                        Kind::Write,
                        true,
                        core_.index,
                        written.epoch,
                        written.epoch,
                        until,
                        0,
                        digest_of(&line.data[first], last - first)});
  });
}

void AccessLog::flush(Range range) {
  for_each_line(range, [&](std::int64_t address, Line& line, std::uint64_t) {
    retire(address, line, core_.epoch());
  });
  if (is_empty(range)) return;
  lines_.erase(lines_.upper_bound(range.first - kLineBytes), lines_.lower_bound(range.last));
}

void AccessLog::delay_unfinished(const Clock& finished) {
  size_t first = accesses.size();
  for (size_t i = first_unfinished_; i < accesses.size(); ++i) {
    GlobalAccess& access = accesses[i];
    if (access.is_scalar || access.number <= finished[index_of(access.pipe)]) continue;
    access.until = core_.epoch() + 1;
    first = std::min(first, i);
  }
  first_unfinished_ = first;
}

void AccessLog::finish() {
  for (auto& [address, line] : lines_) retire(address, line, GlobalAccess::kNeverFlushed);
  lines_.clear();
}

}  // namespace tilewright::npu
