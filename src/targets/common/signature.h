// The class of a call's memory layout. Calls of one class share a build.
#pragma once

#include <span>

#include "base/strides.h"
#include "compiler/ir/layout.h"

namespace tilewright::targets {

class Signature {
 public:
  /// Reuses this object's storage, so that a warm call allocates nothing.
  void classify(std::span<const TensorRef> arguments, const std::vector<bool>& written);
  /// What the class lets a build of `program` assume.
  [[nodiscard]] ir::Layout layout(const ir::Program& program) const;

  bool operator==(const Signature&) const = default;

 private:
  enum class Stride : std::uint8_t {
    Zero,
    Dense,  ///< It steps over the axis before it in the list, or is 1 if it is the first.
    Free,
  };
  struct Axis {
    int argument;
    int axis;
    Stride stride;
    bool operator==(const Axis&) const = default;
  };
  struct Overlap {
    int first;
    int second;
    bool identical;
    bool operator==(const Overlap&) const = default;
  };

  void find_overlaps(std::span<const TensorRef> arguments, const std::vector<bool>& written);

  /// The axes of each argument that is not row-major, from the smallest stride up.
  std::vector<Axis> axes_;
  std::vector<Overlap> overlaps_;
};

/// Whether two of the tensor's own elements may share memory.
bool may_overlap_itself(const TensorRef& tensor);

}  // namespace tilewright::targets
