#include "chip/timeline/trace.h"

#include <utility>

namespace tilewright::npu {
namespace {

Trace::ShortClock shortened(const Clock& clock, std::int64_t latest_scalar) {
  Trace::ShortClock result{};
  std::ranges::copy(clock, result.begin());
  result[index_of(Pipe::S)] = static_cast<std::int32_t>(latest_scalar);
  return result;
}

float amount_of(const Work& work) {
  using enum Work::Kind;
  if (work.kind == Scalar) return 1;
  const bool counts_elements = work.kind == SlowVector || work.kind == Gather || work.kind == Sort;
  const auto bytes = static_cast<float>(work.bytes);
  if (!counts_elements) return bytes;
  // A sort moves records, and a gather may move pieces of any width.
  const std::int64_t width = work.kind == Sort ? 64 : std::clamp<std::int64_t>(work.width, 8, 32);
  return 8 * bytes / static_cast<float>(width);
}

}  // namespace

void Trace::add(const Clocks& clocks, Pipe pipe, std::uint16_t call, int epoch, const Work& work) {
  const bool is_scalar = pipe == Pipe::S;
  if (!is_scalar && work.bytes == 0 && work.global_bytes == 0) return;
  const Step step{shortened(clocks.known_to(pipe), is_scalar ? 0 : clocks.latest(Pipe::S)),
                  static_cast<std::int32_t>(clocks.latest(pipe)),
                  epoch,
                  amount_of(work),
                  is_scalar ? 0 : static_cast<float>(work.global_bytes),
                  work.allocation,
                  call,
                  work.kind};
  std::vector<Step>& own = steps[index_of(pipe)];
  // Scalar accesses come in long runs, which are kept as one step.
  if (std::exchange(can_extend_scalar_, is_scalar) && is_scalar && own.back().after == step.after &&
      own.back().epoch == epoch && own.back().amount < 1e6F) {
    ++own.back().amount;
    return;
  }
  own.push_back(step);
  ++size_;
}

void Trace::publish(int epoch, const Clock& finished, std::int64_t latest_scalar) {
  if (!is_full()) published[epoch] = shortened(finished, latest_scalar);
}

}  // namespace tilewright::npu
