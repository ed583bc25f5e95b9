// What a nest costs a CPU, in vector instructions for one register of 32-bit lanes.
#pragma once

#include "compiler/plan/nest.h"
#include "tiling/platform.h"

namespace tilewright::cpu {

using namespace plan;

/// The lanes can take a row each from a transposed copy of rows that are no longer.
constexpr std::int64_t kLongestStagedRow = 32;
/// More streams than this defeat the hardware's prefetcher.
constexpr std::int64_t kMostStreams = 16;

/// One register of FP32.
inline int fewest_lanes(const tiling::Platform& platform) { return platform.vector_bytes / 4; }

bool is_strided(const Index& address, const Axis& axis);
/// The stride of a load that is so short that whole registers are read and shuffled, or 0.
int shuffled_stride(const Expr& expr, const Axis& lanes);

/// If the lanes were to run along one axis.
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
