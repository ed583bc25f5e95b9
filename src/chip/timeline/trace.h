// What a core did, and what each of its instructions waited for. It has no times: the timeline
// works those out later, from rates that the user may change.
#pragma once

#include <map>
#include <memory>

#include "chip/checks/clocks.h"
#include "chip/machine/topology.h"
#include "tilewright/error.h"

namespace tilewright::npu {

/// How much one instruction has to do.
struct Work {
  /// Each has a rate of its own.
  enum class Kind : std::uint8_t {
    // clang-format off
    Scalar, Vector, HalfVector, SlowVector, Reduction, Gather, Sort, Composed, Copy,
    LoadLeft, LoadRight, LoadTable, Fix,
    MultiplyHalves, MultiplyFloats, MultiplyShortFloats, MultiplyBytes, MultiplyNibbles,
    // clang-format on
  };

  Kind kind;
  /// Of the widest operand in the core. For a product, its multiply-adds in whole fractals.
  std::int64_t bytes = 0;
  std::int64_t width = 8;  ///< The bits of that operand's elements.
  std::int64_t global_bytes = 0;
  int allocation = 0;
};

class Trace {
 public:
  using ShortClock = std::array<std::int32_t, kPipes>;

  struct Step {
    /// What it waits for. The entry for S is the scalar instruction that came before it.
    ShortClock after;
    std::int32_t number;
    std::int32_t epoch;
    float amount;  ///< In the unit of its kind's rate.
    float global_bytes;
    std::int32_t allocation;
    std::uint16_t call;
    Work::Kind kind;
  };

  [[nodiscard]] bool is_full() const { return size_ >= kMostSteps; }
  /// Adds the latest instruction of `pipe`.
  void add(const Clocks& clocks, Pipe pipe, std::uint16_t call, int epoch, const Work& work);
  void publish(int epoch, const Clock& finished, std::int64_t latest_scalar);

  std::array<std::vector<Step>, kPipes> steps;
  /// For each epoch that ended with a signal to other cores, what had finished by then.
  std::map<int, ShortClock> published;
  std::vector<std::shared_ptr<const EpochClock>> epochs;
  std::vector<int> calls;  ///< For each `Step::call`, its place in `Traces::calls`.

  static constexpr int kMostSteps = 1 << 15;

 private:
  int size_ = 0;
  bool can_extend_scalar_ = false;
};

struct Traces {
  struct NamedCall {
    std::string name;
    SourceLocation where;
  };

  Topology topology;
  std::vector<Trace> cores = {};
  std::vector<NamedCall> calls = {};
};

}  // namespace tilewright::npu
