// What a nest costs a CPU, in vector instructions for one register of 32-bit lanes.
#pragma once

#include "compiler/plan/nest.h"
#include "tiling/platform.h"

namespace tilewright::cpu {

using namespace plan;

/// Rows up to this length can be transposed in a small buffer, so that each lane takes one row.
constexpr std::int64_t kLongestStagedRow = 32;
/// More streams than this defeat the hardware's prefetcher.
constexpr std::int64_t kMostStreams = 16;

/// One register of FP32.
inline int fewest_lanes(const tiling::Platform& platform) { return platform.vector_bytes / 4; }

bool is_strided(const Index& address, const Axis& axis);
/// If a load's stride is so short that it is best done by reading whole registers and shuffling
/// them, gives that stride. Otherwise 0.
int shuffled_stride(const Expr& expr, const Axis& lanes);

/// The cost of a nest, supposing that the vector lanes run along one given axis.
class Costs {
 public:
  Costs(const Nest& nest, const Axis& lanes, const tiling::Platform& platform);

  /// To evaluate the expression once, given its operands.
  [[nodiscard]] int of_expr(const Expr& expr) const;
  /// For each step of the innermost loops.
  [[nodiscard]] int of_step() const { return step_; }
  [[nodiscard]] double of_element() const;

 private:
  [[nodiscard]] int of_access(const Index& address) const;

  const Nest& nest_;
  const Axis& lanes_;
  int width_;
  int step_ = 0;
  int pass_ = 0;  ///< For each pass through the innermost loops.
};

}  // namespace tilewright::cpu
