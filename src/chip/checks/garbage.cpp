#include "chip/checks/garbage.h"

#include "chip/machine/core.h"

namespace tilewright::npu {
namespace {

/// The parts of a piece before its buffer and after it.
std::array<Range, 2> outside(const Piece& piece, const Buffer& buffer) {
  return {common(piece.range(), {0, buffer.range.first}),
          common(piece.range(), {buffer.range.last, kLocalCapacity})};
}

}  // namespace

Origin Garbage::origin_for(Rule rule, Level level, Site site, const Explain& explain) {
  auto known = std::ranges::find_if(origins_, [&](const Finding& origin) {
    return origin.where.line == site.line && origin.rule == rule && origin.level == level &&
           origin.where.file == site.file;
  });
  if (known == origins_.end()) {
    if (origins_.size() + 1 < kUnwritten) origins_.push_back(explain());
    known = origins_.end() - 1;
  }
  return static_cast<Origin>(known - origins_.begin() + 1);
}

Origin Garbage::origin_for(Rule rule, const Explain& explain) {
  return origin_for(rule, Level::Error, core_.call.site, explain);
}

Origin Garbage::origin_like(const Finding& finding) {
  return origin_for(finding.rule, finding.level, {finding.where.file.c_str(), finding.where.line},
                    [&] { return finding; });
}

Origin Garbage::as_warning(Origin origin) {
  Finding guess = origins_[origin - 1];
  guess.level = Level::Warning;
  return origin_like(guess);
}

Origin Garbage::origin_through_scalar(std::optional<std::uint64_t> value) {
  return value == scalar_value_ ? scalar_ : as_warning(scalar_);
}

void Garbage::suspect(Origin origin, const char* use) {
  raise(as_warning(origin), core_.call.site, use);
}

void Garbage::mark_garbage(Range range, Rule rule, const Explain& explain) {
  range = common(range, {0, core_.initialised_bytes});
  if (!is_empty(range)) shadow_.mark_garbage(range, origin_for(rule, explain));
}

Origin Garbage::origin_of_unwritten(const Piece& piece, std::int64_t address) {
  const std::int64_t byte = address - core_.layout.buffers[piece.buffer].range.first;
  const auto explain = [&] {
    Finding finding = core_.make_finding(
        Rule::WrittenBeforeRead, Level::Error,
        text("{} reads local memory that was never written, from byte {} of its buffer",
             core_.call.name, byte));
    finding.notes.push_back(core_.buffer_note(piece.buffer));
    return finding;
  };
  return origin_for(Rule::WrittenBeforeRead, std::cref(explain));
}

const Stains& Garbage::stains_of(const Piece& piece, size_t source) {
  Stains& stains = stains_[source];
  stains.clear();
  const Buffer& buffer = core_.layout.buffers[piece.buffer];
  const auto add = [&](Range part, Mark mark) {
    stains.push_back({{part.first - piece.address, part.last - piece.address}, mark});
  };
  const auto add_excess = [&](Range excess) {
    if (is_empty(excess)) return;
    const Origin origin = origin_for(
        core_.overrun_rule(), [&] { return core_.overrun_finding(piece, "reads", Level::Error); });
    shadow_.for_each_run(excess, [&](Range part, Mark mark) {
      const bool has_origin = !buffer.exposed && mark.bits != 0 && mark.origin != kUnwritten;
      add(part, has_origin ? mark : Mark{0xff, origin});
    });
  };
  const auto [before, after] = outside(piece, buffer);
  const Range inside = common(piece.range(), buffer.range);
  add_excess(before);
  if (!buffer.exposed && !shadow_.is_clean(inside)) {
    Origin unwritten = 0;
    shadow_.for_each_run(inside, [&](Range part, Mark mark) {
      if (mark.bits == 0) return;
      if (mark.origin == kUnwritten) {
        if (unwritten == 0) unwritten = origin_of_unwritten(piece, part.first);
        mark.origin = unwritten;
      }
      add(part, mark);
    });
  }
  add_excess(after);
  return stains;
}

Origin Garbage::first_origin(const Piece& piece) {
  const Stains& stains = stains_of(piece);
  return stains.empty() ? 0 : stains.front().mark.origin;
}

void Garbage::flow(const Flow& flow) {
  journal.add(flow);
  for (size_t i = 0; i < flow.from().size(); ++i) stains_of(flow.from()[i], i);
  shadow_.apply(flow, stains_, core_.memory);
  if (flow.scalar && scalar_ != 0) {
    shadow_.mark_garbage(flow.to.range(), origin_through_scalar(flow.scalar));
    scalar_is_used_ = true;
  }
  for (const Range part : outside(flow.to, core_.layout.buffers[flow.to.buffer])) {
    if (is_empty(part)) continue;
    mark_garbage(part, core_.overrun_rule(),
                 [&] { return core_.overrun_finding(flow.to, "writes", Level::Error); });
  }
}

void Garbage::blame_for_unwritten(Range range, Rule rule, const Explain& explain) {
  shadow_.for_each_run(range, [&](Range part, Mark mark) {
    if (mark.origin == kUnwritten) mark_garbage(part, rule, explain);
  });
}

bool Garbage::may_have_global(Range range) const {
  GlobalGarbage& global = core_.device.garbage;
  if (!global.exists) return false;
  const std::scoped_lock lock(global.mutex);
  return global.ranges.has_any(range);
}

void Garbage::read_global(Range from, const std::function<void(Range, Origin)>& see) {
  GlobalGarbage& global = core_.device.garbage;
  if (!global.exists) return;
  const std::scoped_lock lock(global.mutex);
  std::vector<std::pair<Range, std::shared_ptr<const Finding>>> parts;
  global.ranges.visit(from, [&](Range part, const GlobalGarbage::Stored& stored) {
    parts.emplace_back(part, stored.cause);
  });
  for (const auto& found : parts) {
    const Range part = found.first;
    if (const auto& cause = found.second) {
      global.ranges.assign(part, {cause, false});
      see(part, origin_like(*cause));
      continue;
    }
    see(part, origin_for(Rule::WrittenBeforeRead, [&] {
          return core_.make_finding(Rule::WrittenBeforeRead, Level::Error,
                                    text("{} reads {}, which nothing has written", core_.call.name,
                                         core_.device.describe(part)));
        }));
  }
}

void Garbage::load(const Piece& to, const GlobalPiece& from) {
  const std::int64_t shift = to.address + from.skipped - from.range.first;
  read_global(from.range, [&](Range part, Origin origin) {
    shadow_.mark_garbage({part.first + shift, part.last + shift}, origin);
  });
}

std::shared_ptr<const Finding> Garbage::stored_cause(Origin origin) {
  auto& cause = stored_causes_[{origin, core_.call.site.line}];
  if (!cause) {
    Finding finding = origins_[origin - 1];
    finding.notes.push_back(
        {location_of(core_.call.site), text("{} stores the result here", core_.call.name)});
    cause = std::make_shared<Finding>(std::move(finding));
  }
  return cause;
}

void Garbage::store(const GlobalPiece& to, const Piece& from, bool accumulates) {
  const Piece stored{from.address + to.skipped, to.bytes(), from.buffer};
  journal.add({Flow::Kind::Output, {}, {stored}});
  const Stains& stains = stains_of(stored);
  store(to, stains, start_of_padding(stored, stains), accumulates);
}

/// Handles an atomic store to global bytes that nothing has written. For a copy that is only a
/// warning. For a product from the cube, the result is garbage. The caller must hold the lock of
/// GlobalGarbage.
void Garbage::combine_with_unwritten(Range range) {
  GlobalGarbage& global = core_.device.garbage;
  std::vector<Range> unwritten;
  global.ranges.visit(range, [&](Range part, const GlobalGarbage::Stored& old) {
    if (!old.cause) unwritten.push_back(part);
  });
  for (const Range part : unwritten) {
    const auto message = [&] {
      return text("{} combines with {}, which nothing has written", core_.call.name,
                  core_.device.describe(part));
    };
    if (core_.pipe != Pipe::Fix) {
      core_.report(Rule::AtomicMode, Level::Warning, message);
      global.ranges.erase(part);
      continue;
    }
    const Origin origin = origin_for(Rule::AtomicProduct, [&] {
      return core_.make_finding(Rule::AtomicProduct, Level::Error, message());
    });
    global.ranges.assign(part, {stored_cause(origin), true});
  }
}

void Garbage::store(const GlobalPiece& to, const Stains& stains, std::int64_t padding,
                    bool accumulates) {
  GlobalGarbage& global = core_.device.garbage;
  if (stains.empty() && !global.exists) return;
  const std::scoped_lock lock(global.mutex);
  accumulates ? combine_with_unwritten(to.range) : global.ranges.erase(to.range);
  if (given_up_) return;
  for (const auto& [bytes, mark] : stains) {
    for (std::int64_t first = bytes.first, last = 0; first < bytes.last; first = last) {
      last = bytes.last;
      for (const std::int64_t edge : {to.declared, padding}) {
        if (first < edge) last = std::min(last, edge);
      }
      global.ranges.assign({to.range.first + first, to.range.first + last},
                           {stored_cause(mark.origin), first < to.declared, first >= padding});
    }
    global.exists = true;
  }
}

void Garbage::get_scalar(const Piece& from, std::uint64_t value) {
  journal.add({Flow::Kind::Output, {}, {from}});
  just_read_scalar_ = true;
  if (scalar_ != 0) return;
  scalar_ = first_origin(from);
  scalar_value_ = value;
  scalar_read_ = core_.call.site;
}

void Garbage::get_scalar(const GlobalPiece& from, std::uint64_t value) {
  just_read_scalar_ = true;
  if (scalar_ != 0) return;
  read_global(from.range, [this](Range, Origin origin) { scalar_ = origin; });
  scalar_value_ = value;
  scalar_read_ = core_.call.site;
}

void Garbage::set_scalar(const GlobalPiece& to, std::uint64_t value) {
  GlobalGarbage& global = core_.device.garbage;
  if (scalar_ == 0 && !global.exists) return;
  const std::scoped_lock lock(global.mutex);
  if (scalar_ == 0 || given_up_) return global.ranges.erase(to.range);
  global.ranges.assign(to.range, {stored_cause(origin_through_scalar(value)), to.declared > 0});
  global.exists = scalar_is_used_ = true;
}

void Garbage::end_instruction() {
  if (std::exchange(just_read_scalar_, false) || scalar_ == 0) return;
  if (!scalar_is_used_) {
    raise(origin_through_scalar({}), scalar_read_, "the kernel takes the value as a scalar here");
  }
  scalar_ = 0;
  scalar_is_used_ = false;
}

void Garbage::demand_clean(const Piece& piece, const char* use) {
  if (const Origin origin = first_origin(piece)) raise(origin, core_.call.site, use);
}

void Garbage::raise(Origin origin, Site site, const char* use) {
  Finding finding = origins_[origin - 1];
  if (given_up_ || !core_.device.options.reports(finding.rule, finding.level)) return;
  finding.notes.push_back({location_of(site), use});
  core_.findings.add(finding);
}

}  // namespace tilewright::npu
