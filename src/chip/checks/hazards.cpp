#include "chip/checks/hazards.h"

#include <cstring>

#include "chip/machine/core.h"

namespace tilewright::npu {

Hazards::Hazards(Core& core)
    : core_(core),
      strict_(core.device.options.checking == Checking::Strict),
      records_scalars_(strict_ ||
                       core.device.options.reports(Rule::ReadBeforeOverwritten, Level::Warning)) {}

void Hazards::begin(Pipe pipe, std::int64_t number) { current_ = {core_.call, number, pipe}; }

void Hazards::read(const Piece& piece) {
  // Bytes outside the buffer count as garbage anyway, so a race on them does not matter.
  touch(local_,
        {common(piece.range(), core_.layout.buffers[piece.buffer].range), piece.buffer, false});
}

void Hazards::write(const Piece& piece, const char* after) {
  touch(local_, {piece.range(), piece.buffer, true, {core_.memory + piece.address, after}});
}

void Hazards::read(const GlobalPiece& piece) { touch(global_, {piece.range, kUnbound, false}); }

void Hazards::write(const GlobalPiece& piece, const char* after, bool atomic) {
  current_.atomic = atomic;
  touch(global_, {piece.range, kUnbound, true, {piece.data, after}});
}

void Hazards::expose(const Piece& piece) {
  if (strict_) return;
  local_.visit(piece.range(), [&](Range part, const History& history) {
    const Touch now{piece.range(), piece.buffer, true};
    order_after(history.write, true, now, part);
    for (const Access& read : history.reads) order_after(read, false, now, part);
  });
}

void Hazards::touch(RangeMap<History>& map, const Touch& now) {
  if (is_empty(now.range) || now.buffer == kInternalBuffer) return;
  map.visit(now.range, [&](Range part, const History& history) {
    order_after(history.write, true, now, part);
    if (!now.writes) return;
    for (const Access& read : history.reads) order_after(read, false, now, part);
    if (records_scalars_ && now.buffer != kUnbound) report_unread(history, now, part);
  });
  // A scalar access needs no record by default: automatic synchronisation orders all later
  // instructions after it, and after whatever it waited for.
  if (current_.pipe == Pipe::S && !records_scalars_) return;
  if (now.writes) {
    map.assign(now.range, {current_, {}});
  } else {
    map.update(now.range,
               [&](History& history) { history.reads[index_of(current_.pipe)] = current_; });
  }
}

void Hazards::order_after(const Access& earlier, bool earlier_writes, const Touch& now,
                          Range part) {
  const Pipe pipe = current_.pipe;
  const bool same_pipe = earlier.pipe == pipe;
  if (core_.clocks.has_seen(pipe, earlier.pipe, earlier.number)) return;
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
                return text("{} on {} {} {}, which {} on {} may still be {}{}", current_.call.name,
                            name_of(pipe), now.writes ? "writes" : "reads", describe(now, part),
                            earlier.call.name, name_of(earlier.pipe),
                            earlier_writes ? "writing" : "reading",
                            harmless ? ", with the same values" : "");
              })
      .at(earlier.call.site,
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
                return text("{} overwrites {}, which nothing has read", current_.call.name,
                            describe(now, part));
              })
      .at(write.call.site, "they were written here")
      .about(now.buffer);
}

std::string Hazards::describe(const Touch& now, Range part) const {
  if (now.buffer == kUnbound) return core_.device.describe(part);
  return npu::describe(part, core_.layout.buffers[now.buffer].range.first) + " of a buffer";
}

}  // namespace tilewright::npu
