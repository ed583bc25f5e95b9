#include "chip/registers/vector_function.h"

#include "chip/registers/register_call.h"

namespace tilewright::npu {
namespace {

constexpr unsigned kAllKinds = kVectorStores | kVectorLoads | kScalarStores | kScalarLoads;
constexpr const char* kFunctionName = "a vector function";

const char* name_of(AccessOrder::Kind kind) {
  constexpr std::array kNames{"VEC_STORE", "VEC_LOAD", "SCALAR_STORE", "SCALAR_LOAD"};
  return kNames[static_cast<size_t>(kind)];
}

}  // namespace

void VectorFunction::begin(Site site) {
  if (is_unmarked_) interrupt();
  if (depth_ > 0) {
    ++depth_;
    return place_at(site);
  }
  Core::begin_call({kFunctionName, site.line != 0 ? site : core_.call.site});
  depth_ = 1;
  site_ = site;
  order_.add_barrier(kAllKinds, kAllKinds);
}

void VectorFunction::begin_unmarked() {
  const Call call = core_.call;
  // Only our own builds can tell where a function that is marked __simd_vf__ starts.
  if (core_.is_watched)
    core_.error(Rule::RightFunction, "{} is called outside a vector function", call.name);
  begin(call.site);
  is_unmarked_ = true;
  core_.call = call;
}

void VectorFunction::interrupt() {
  if (std::exchange(is_unmarked_, false)) return end();
  core_.error(Rule::RightFunction, "{} is called inside a vector function", core_.call.name);
}

void VectorFunction::end() {
  if (--depth_ > 0) return;
  const Call latest = core_.call;
  for (const Stream& stream : std::exchange(streams, {})) report_lost_bytes(stream);
  if (squeezed) {
    core_.call = std::exchange(squeezed, {})->call;
    core_.error(Rule::AppendCounter, "no StoreUnAlign follows this {}", core_.call.name);
  }
  place_at(latest.site);
  if (steps > 0 || !touches_.empty()) finish();
  core_.call = latest;
}

void VectorFunction::report_lost_bytes(const Stream& stream) {
  if (stream.end % kBlockBytes == 0) return;
  const Call latest = std::exchange(core_.call, stream.call);
  core_.error(Rule::UnalignedStore,
              "the bytes after {}'s last block boundary wait for a StoreUnAlignPost",
              stream.call.name);
  core_.call = latest;
}

/// Hands the function's accesses to the checks, as one instruction of the vector pipe.
void VectorFunction::finish() {
  core_.clocks.order({Pipe::V, Pipe::V});
  {
    Instruction instruction({kFunctionName, site_}, Pipe::V);
    instruction.work.bytes = std::exchange(steps, 0) * kVectorBytes;
    for (Touch& touch : touches_) {
      if (touch.may_be_unused) continue;
      instruction.continue_as(core_.checker->calls.all()[touch.call]);
      if (!instruction.check_operand(LocalView{touch.piece.address, 0, touch.piece.buffer},
                                     "buffer", 1))
        continue;
      if (touch.writes) {
        instruction.checker->hazards.write(touch.piece);
        instruction.checker->garbage.journal.add({Flow::Kind::Lanewise, touch.piece});
        continue;
      }
      // A load takes no mask, so the last load of a loop often reads past the data that the kernel
      // uses. Only its first block is sure to be used, so only that much is checked for races.
      touch.piece.bytes -= std::max<std::int64_t>(touch.last_load - kBlockBytes, 0);
      instruction.checker->hazards.read(touch.piece);
      instruction.checker->garbage.journal.add_unfollowed(touch.piece);
    }
    core_.call = {kFunctionName, site_};
  }
  touches_.clear();
  core_.clocks.order({Pipe::V, Pipe::V});
}

void VectorFunction::add_touch(const Piece& piece, std::uint16_t call, bool writes) {
  size_t& latest = latest_touches_[call % latest_touches_.size()];
  bool may_be_unused = false;
  if (latest < touches_.size()) {
    Touch& touch = touches_[latest];
    const Range range = touch.piece.range();
    if (touch.call == call && touch.writes == writes && touch.piece.buffer == piece.buffer &&
        range.first <= piece.address && piece.address <= range.last) {
      if (piece.range().last > range.last) {
        touch.piece.bytes = piece.range().last - range.first;
        touch.last_load = piece.bytes;
        touch.may_be_unused = false;
      }
      return;
    }
    // A loop's last round often has an empty mask, and loads from just past its buffer. That can be
    // up to two registers past it, if the loop is unrolled.
    const std::int64_t beyond = piece.address - core_.layout.buffers[touch.piece.buffer].range.last;
    may_be_unused = touch.call == call && !writes && beyond >= 0 && beyond < 2 * kVectorBytes;
  }
  latest = touches_.size();
  touches_.push_back({piece, call, writes, piece.bytes, may_be_unused});
}

std::uint64_t VectorFunction::access(const Piece& piece, AccessOrder::Kind kind,
                                     const void* through, std::uint64_t newest_load,
                                     const std::function<void(Range, const Finding&)>& see) {
  const bool stores = AccessOrder::is_store(kind);
  Traffic& traffic = core_.usage.bytes[index_of(Pipe::V)];
  (stores ? traffic.written : traffic.read) += piece.bytes;
  if (!core_.checker || piece.bytes <= 0) return 0;
  CallTable& calls = core_.checker->calls;
  const AccessOrder::Use now{order_.next_number(), through, 0, calls.index_for(core_.call), kind};
  add_touch(piece, now.call, stores);
  order_.add(piece.range(), now, newest_load, [&](Range bytes, const AccessOrder::Use& earlier) {
    const Call& other = calls.all()[earlier.call];
    const Level level = stores ? Level::Warning : Level::Error;
    if (!see && core_.findings.repeat(Rule::MemoryBarrier, level, core_.call.site)) return;
    Finding finding = core_.make_finding(
        Rule::MemoryBarrier, level,
        text("{} {} {} of a buffer, which {} may still be {}; LocalMemBar<{}, {}> orders the two",
             core_.call.name, stores ? "writes" : "reads",
             describe(bytes, core_.layout.buffers[piece.buffer].range.first), other.name,
             AccessOrder::is_store(earlier.kind) ? "writing" : "reading", name_of(earlier.kind),
             name_of(kind)));
    finding.notes = {{location_of(other.site), "the earlier access is here"},
                     core_.buffer_note(piece.buffer)};
    see ? see(bytes, finding) : static_cast<void>(core_.findings.add(finding));
  });
  return now.number;
}

void begin_vector_function(Site site) { Core::current().vector_function.begin(site); }

void end_vector_function() { Core::current().vector_function.end(); }

void order_accesses(const Call& call, unsigned earlier, unsigned later) {
  const RegisterCall own(call);
  constexpr unsigned kStores = kVectorStores | kScalarStores;
  const unsigned both = earlier | later;
  if ((both & kStores) == 0 || (both & (kVectorStores | kVectorLoads)) == 0 ||
      std::popcount(earlier) != std::popcount(later))
    own.core.error(Rule::RegisterCall, "{} does not take this pair of kinds", call.name);
  own.core.vector_function.add_barrier(earlier, later);
}

}  // namespace tilewright::npu
