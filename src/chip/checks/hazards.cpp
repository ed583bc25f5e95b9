#include "chip/checks/hazards.h"

#include "chip/machine/core.h"

namespace tilewright::npu {

Hazards::Hazards(Core& core, CallTable& calls)
    : core_(core),
      strict_(core.device.options.checking == Checking::Strict),
      records_scalars_(strict_ ||
                       core.device.options.reports(Rule::ReadBeforeOverwritten, Level::Warning)),
      calls_(calls) {}

void Hazards::begin(Pipe pipe, std::int64_t number) {
  current_ = Access{number, 0, pipe, false};
  if (is_recorded()) current_.call = calls_.index_for(core_.call);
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

bool Hazards::put_off(const Backlog::Entry& entry, bool may_wait) {
  Backlog& backlog = backlogs_[allocation_at(entry.first.first)];
  const Clock& rivals = entry.writes ? backlog.latest_access : backlog.latest_write;
  for (int pipe = 0; pipe < kPipes && may_wait; ++pipe) {
    // Threads follow all earlier work of their own pipe.
    may_wait = core_.clocks.has_seen(current_.pipe, static_cast<Pipe>(pipe), rivals[pipe]) ||
               (entry.parts != nullptr && pipe == index_of(current_.pipe));
  }
  if (is_recorded()) {
    backlog.latest_access[index_of(current_.pipe)] = current_.number;
    if (entry.writes) backlog.latest_write[index_of(current_.pipe)] = current_.number;
    if (may_wait) backlog.entries.push_back(entry);
  }
  for (; !may_wait && !backlog.entries.empty(); backlog.entries.pop_front()) {
    const Backlog::Entry& old = backlog.entries.front();
    const auto record = [&](Range range) {
      if (old.writes) return global_.assign(range, {old.access, {}});
      global_.update(range,
                     [&](History& history) { history.read_by(old.access.pipe) = old.access; });
    };
    if (old.parts != nullptr) {
      for (const Scattered& part : *old.parts) record(part.range);
    } else {
      for (int row = 0; row < old.rows.count; ++row) record(old.rows.at(old.first, row));
    }
  }
  return may_wait;
}

void Hazards::read(const GlobalPiece& piece, Repetition rows) {
  if (is_empty(piece.range) || put_off({piece.range, rows, current_}, true)) return;
  for (int row = 0; row < rows.count; ++row)
    touch(global_, {rows.at(piece.range, row), kUnbound, false});
}

void Hazards::write(const GlobalPiece& piece, const char* after, bool atomic) {
  if (is_empty(piece.range)) return;
  put_off({piece.range, {}, current_, nullptr, true}, false);
  current_.atomic = atomic;
  touch(global_, {piece.range, kUnbound, true, {piece.data, after}});
}

void Hazards::scatter(const Scatter& parts, bool writes) {
  if (put_off({parts.front().range, {}, current_, &parts, writes}, true)) return;
  for (const Scattered& part : parts) touch(global_, {part.range, kUnbound, writes});
}

void Hazards::write_from_neighbour(Range range, Memory memory, const Clock& finished) {
  local_.visit(range, [&](Range part, const History& history) {
    const auto compare = [&](Access own, const char* doing) {
      if (own.number <= finished[index_of(own.pipe)]) return;
      const Call& call = calls_.all()[own.call];
      core_
          .error(Rule::CubeRace, "{} writes {} of core {}'s {}, which {} on {} may be {} just then",
                 core_.call.name, npu::describe(part, start_of(memory)), core_.index,
                 name_of(memory), call.name, name_of(own.pipe), doing)
          .at(call.site, "no cross-core flag orders it with this access");
    };
    compare(history.write, "writing");
    for (const Access read : history.reads) compare(read, "reading");
  });
  local_.assign(range, {});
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
    map.update(now.range, [&](History& history) { history.read_by(current_.pipe) = current_; });
  }
}

/// The device's compiler adds the orderings of Rule::StrictOrder by itself, unless told not to.
Rule Hazards::rule_for(Pipe earlier) const {
  const Pipe pipe = current_.pipe;
  const bool has_cube = is_cubes_own(pipe) || is_cubes_own(earlier);
  if (has_cube && !core_.is_cube) return Rule::RequestAnswered;
  if (pipe == Pipe::S || earlier == Pipe::S || (pipe == earlier && pipe == Pipe::V))
    return Rule::StrictOrder;
  if (pipe == earlier && pipe != Pipe::M) return Rule::CopyOrder;
  return has_cube ? Rule::CubeRace : Rule::PipeRace;
}

std::string Hazards::place_of(Pipe pipe) const {
  return std::string(is_cubes_own(pipe) && !core_.is_cube ? "the cube core" : name_of(pipe));
}

void Hazards::order_after(Access earlier, bool earlier_writes, const Touch& now, Range part) {
  const Pipe pipe = current_.pipe;
  const bool same_pipe = earlier.pipe == pipe;
  if (is_finished(earlier)) return;
  if (same_pipe && (pipe == Pipe::S || earlier.number == current_.number)) return;
  if (same_pipe && (earlier.atomic || current_.atomic)) return;

  const Rule rule = rule_for(earlier.pipe);
  if (rule == Rule::StrictOrder && !strict_) return core_.clocks.order({earlier.pipe, pipe});

  const std::int64_t skipped = part.first - now.range.first;
  const bool harmless = rule == Rule::CopyOrder && now.change.after != nullptr &&
                        std::memcmp(now.change.before + skipped, now.change.after + skipped,
                                    part.last - part.first) == 0;
  const bool is_early_load = rule == Rule::RequestAnswered && pipe == Pipe::Mte2 && !now.writes;
  if (is_early_load) unanswered.push_back(part);
  core_
      .report(rule, harmless || is_early_load ? Level::Warning : Level::Error,
              [&] {
                return text("{} on {} {} {}, which {} on {} may still be {}{}", core_.call.name,
                            place_of(pipe), now.writes ? "writes" : "reads", describe(now, part),
                            calls_.all()[earlier.call].name, place_of(earlier.pipe),
                            earlier_writes ? "writing" : "reading",
                            harmless ? ", with the same values" : "");
              })
      .at(calls_.all()[earlier.call].site,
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
      .at(calls_.all()[write.call].site, "they were written here")
      .about(now.buffer);
}

std::string Hazards::describe(const Touch& now, Range part) const {
  if (now.buffer == kUnbound) return core_.device.describe(part);
  return npu::describe(part, core_.layout.buffers[now.buffer].range.first) + " of a buffer";
}

}  // namespace tilewright::npu
