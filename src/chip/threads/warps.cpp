// The calls by which the lanes of a warp exchange values.
#include <cstring>

#include "chip/instructions/arithmetic.h"
#include "chip/machine/core.h"
#include "chip/threads/thread_block.h"

namespace tilewright::npu {
namespace {

bool has_lane(std::uint32_t lanes, std::int64_t lane) { return (lanes >> lane & 1U) != 0; }

std::uint64_t reduce_warp(Core& core, std::span<const Thread> warp, std::uint32_t lanes,
                          const Thread::WarpCall& call) {
  if ((only(call.type) & (kReals | kInts)) == 0) {
    core.error(Rule::RegisterCall, "{} does not take {}, only {}", core.call.name, call.type,
               names_of(kReals | kInts));
    return 0;
  }
  const Reduction reduction = call.op == WarpOp::Sum   ? Reduction::Sum
                              : call.op == WarpOp::Max ? Reduction::Max
                                                       : Reduction::Min;
  const std::uint64_t identity = lanes == ~0U ? 0 : identity_of(reduction, call.type);
  std::array<char, (kWarpSize + 1) * sizeof(float)> level{};
  for (int lane = 0; lane < kWarpSize; ++lane)
    std::memcpy(&level[lane * call.type.bytes()],
                has_lane(lanes, lane) ? &warp[lane].warp_call.value : &identity, call.type.bytes());
  const Loop fold = loops().fold_pairs(reduction, call.type.dtype);
  const LoopInput input{level.data(), 0};
  for (int count = kWarpSize; count > 1; count /= 2) fold(level.data(), &input, kLoopLanes);
  std::uint64_t result = 0;
  std::memcpy(&result, level.data(), call.type.bytes());
  return result;
}

std::int64_t source_lane(int lane, const Thread::WarpCall& call) {
  const std::int64_t first = lane & -call.width;
  const std::int64_t last = first + call.width;
  const std::int64_t source = call.op == WarpOp::Shuffle ? first + (call.lane & (call.width - 1))
                              : call.op == WarpOp::ShuffleUp   ? lane - call.lane
                              : call.op == WarpOp::ShuffleDown ? lane + call.lane
                                                               : lane ^ call.lane;
  return source >= (call.op == WarpOp::ShuffleXor ? 0 : first) && source < last ? source : lane;
}

std::uint64_t shuffled(Core& core, std::span<const Thread> warp, std::uint32_t lanes, int lane) {
  const Thread::WarpCall& call = warp[lane].warp_call;
  if (call.width < 1 || call.width > kWarpSize || !std::has_single_bit<std::uint64_t>(call.width)) {
    core.error(Rule::ShuffleSource, "{}'s width is {}, and not a power of two up to {}",
               core.call.name, call.width, kWarpSize);
    return call.value;
  }
  const std::int64_t source = source_lane(lane, call);
  if (has_lane(lanes, source)) return warp[source].warp_call.value;
  return core.threads->accesses.poison(call.type, [&] {
    return text("{} gives lane {} the value of lane {}, which is not active", core.call.name, lane,
                source);
  });
}

}  // namespace

void complete_warp_call(Core& core, std::span<Thread> warp, std::uint32_t lanes) {
  const Thread& first = warp[std::countr_zero(lanes)];
  const Thread::WarpCall call = first.warp_call;
  core.call = first.call;
  std::array<std::uint64_t, kWarpSize> results{};
  if (call.op >= WarpOp::Shuffle) {
    for (int lane = 0; lane < count(warp); ++lane) {
      if (has_lane(lanes, lane)) results[lane] = shuffled(core, warp, lanes, lane);
    }
  } else if (call.op >= WarpOp::Sum) {
    results.fill(reduce_warp(core, warp, lanes, call));
  } else {
    std::uint32_t votes = 0;
    for (int lane = 0; lane < count(warp); ++lane)
      votes |= std::uint32_t{warp[lane].warp_call.value != 0} << lane;
    results.fill(call.op == WarpOp::All ? std::uint32_t{(votes & lanes) == lanes} : votes & lanes);
  }
  for (int lane = 0; lane < count(warp); ++lane) {
    if (!has_lane(lanes, lane)) continue;
    warp[lane].warp_call.value = results[lane];
    warp[lane].state = Thread::State::Ready;
  }
}

}  // namespace tilewright::npu
