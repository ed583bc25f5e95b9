#include "chip/checks/hazards.h"

#include "chip/machine/core.h"

namespace tilewright::npu {

Hazards::Hazards(Core& core)
    : core_(core),
      strict_(core.device.options.checking == Checking::Strict),
      records_scalars_(strict_ ||
                       core.device.options.reports(Rule::ReadBeforeOverwritten, Level::Warning)),
      early_(core.device.launch.allocations.size()),
      calls_{core.call} {}

void Hazards::begin(Pipe pipe, std::int64_t number) {
  current_ = Access{number, 0, pipe, false};
  if (is_recorded()) current_.call = index_for(core_.call);
}

std::uint16_t Hazards::index_for(const Call& call) {
  const auto key = [](const Call& one) {
    return std::tuple(one.name, one.site.file, one.site.line);
  };
  std::uint16_t& index = recent_[call.site.line % recent_.size()];
  if (key(calls_[index]) == key(call)) return index;
  if (calls_.size() > UINT16_MAX) return 0;  // Notes then point to the launch.
  const auto [known, is_new] = indices_.try_emplace(key(call), calls_.size());
  if (is_new) calls_.push_back(call);
  return index = known->second;
}

bool Hazards::is_finished(Access earlier) const {
  return core_.clocks.has_seen(current_.pipe, earlier.pipe, earlier.number);
}

void Hazards::read(const Piece& piece) {
  // Bytes outside the buffer count as garbage anyway, so a race on them does not matter.
  touch(local_,
        {common(piece.range(), core_.layout.buffers[piece.buffer].range), piece.buffer, false});
}

void Hazards::write(const Piece& piece, const char* after) {
  touch(local_, {piece.range(), piece.buffer, true, {core_.memory + piece.address, after}});
}

void Hazards::read(const GlobalPiece& piece) {
  if (is_empty(piece.range)) return;
  EarlyReads& early = early_[allocation_at(piece.range.first)];
  if (early.is_written) return touch(global_, {piece.range, kUnbound, false});
  if (!is_recorded()) return;
  if (early.reads.size() == early.reads.capacity()) {
    // Only MTE3 and the scalar unit write global memory, and the latter waits by itself.
    std::erase_if(early.reads, [this](const auto& read) {
      return !strict_ && core_.clocks.has_seen(Pipe::Mte3, read.second.pipe, read.second.number);
    });
    early.reads.reserve(2 * early.reads.size());
  }
  early.reads.emplace_back(piece.range, current_);
}

void Hazards::write(const GlobalPiece& piece, const char* after, bool atomic) {
  if (is_empty(piece.range)) return;
  EarlyReads& early = early_[allocation_at(piece.range.first)];
  early.is_written = true;
  for (const auto& read : std::exchange(early.reads, {})) {
    global_.update(read.first, [&](History& history) {
      history.reads[index_of(read.second.pipe)] = read.second;
    });
  }
  current_.atomic = atomic;
  touch(global_, {piece.range, kUnbound, true, {piece.data, after}});
}

void Hazards::expose(const Piece& piece) {
  if (strict_ || piece.bytes <= 0) return;
  local_.visit(piece.range(), [&](Range part, const History& history) {
    const Touch now{piece.range(), piece.buffer, true};
    order_after(history.write, true, now, part);
    for (const Access read : history.reads) order_after(read, false, now, part);
  });
}

template <class Map>
void Hazards::touch(Map& map, const Touch& now) {
  if (is_empty(now.range) || now.buffer == kInternalBuffer) return;
  map.visit(now.range, [&](Range part, const History& history) {
    if (!is_finished(history.write)) order_after(history.write, true, now, part);
    if (!now.writes) return;
    for (const Access read : history.reads) {
      if (!is_finished(read)) order_after(read, false, now, part);
    }
    if (records_scalars_ && now.buffer != kUnbound) report_unread(history, now, part);
  });
  // A scalar access needs no record by default: automatic synchronisation orders all later
  // instructions after it, and after whatever it waited for.
  if (!is_recorded()) return;
  if (now.writes) {
    map.assign(now.range, {current_, {}});
  } else {
    map.update(now.range,
               [&](History& history) { history.reads[index_of(current_.pipe)] = current_; });
  }
}

void Hazards::order_after(Access earlier, bool earlier_writes, const Touch& now, Range part) {
  const Pipe pipe = current_.pipe;
  const bool same_pipe = earlier.pipe == pipe;
  if (is_finished(earlier)) return;
  if (same_pipe && (pipe == Pipe::S || earlier.number == current_.number)) return;
  if (same_pipe && (earlier.atomic || current_.atomic)) return;

  const bool is_automatic =
      pipe == Pipe::S || earlier.pipe == Pipe::S || (same_pipe && pipe == Pipe::V);
  if (is_automatic && !strict_) return core_.clocks.order({earlier.pipe, pipe});

  const Rule rule = is_automatic ? Rule::StrictOrder : same_pipe ? Rule::CopyOrder : Rule::PipeRace;
  const std::int64_t skipped = part.first - now.range.first;
  const bool harmless = rule == Rule::CopyOrder && now.change.after != nullptr &&
                        std::memcmp(now.change.before + skipped, now.change.after + skipped,
                                    part.last - part.first) == 0;
  core_
      .report(rule, harmless ? Level::Warning : Level::Error,
              [&] {
                return text("{} on {} {} {}, which {} on {} may still be {}{}", core_.call.name,
                            name_of(pipe), now.writes ? "writes" : "reads", describe(now, part),
                            calls_[earlier.call].name, name_of(earlier.pipe),
                            earlier_writes ? "writing" : "reading",
                            harmless ? ", with the same values" : "");
              })
      .at(calls_[earlier.call].site,
          earlier_writes ? "the earlier write is here" : "the earlier read is here")
      .about(now.buffer);
}

void Hazards::report_unread(const History& history, const Touch& now, Range part) {
  const Access& write = history.write;
  const bool is_own = write.pipe == current_.pipe && write.number == current_.number;
  const auto happened = [](const Access& read) { return read.number != 0; };
  if (write.number == 0 || is_own || std::ranges::any_of(history.reads, happened)) return;
  core_
      .report(Rule::ReadBeforeOverwritten, Level::Warning,
              [&] {
                return text("{} overwrites {}, which nothing has read", core_.call.name,
                            describe(now, part));
              })
      .at(calls_[write.call].site, "they were written here")
      .about(now.buffer);
}

std::string Hazards::describe(const Touch& now, Range part) const {
  if (now.buffer == kUnbound) return core_.device.describe(part);
  return npu::describe(part, core_.layout.buffers[now.buffer].range.first) + " of a buffer";
}

}  // namespace tilewright::npu
