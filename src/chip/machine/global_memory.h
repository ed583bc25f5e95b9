#pragma once

#include <list>
#include <memory>
#include <span>

#include "chip/launch.h"
#include "chip/machine/mapping.h"
#include "chip/machine/memory.h"
#include "tilewright/tensor_ref.h"

namespace tilewright::npu {

/// A member of a list of tensors.
struct Shaped {
  Allocation memory;
  std::vector<std::int64_t> shape;
};

/// Throws UserError, with the rest of a sentence about the tensor, unless it is dense.
Shaped shaped(const TensorRef& tensor, const std::string& name);

/// Makes a caller's tensors the global memory of one launch. Each `add` gives the place of the
/// pointer that the kernel is to have, which `lay_out` fills in.
class GlobalMemory {
 public:
  void* const* add(Allocation allocation, std::int64_t offset = 0);
  /// In the form that ListTensorDesc reads.
  void* const* add_list(std::span<const Shaped> tensors, const std::string& name);
  void* const* add_copy(std::string_view bytes, const std::string& name);
  /// With null `data`, it is made here.
  void* const* add_scratch(char* data, std::int64_t bytes, const std::string& name);

  /// With `isolate`, the kernel works on copies of all but large tensors. They lie far apart, so
  /// that neither an offset nor a raw pointer can stray from one into another, or into the heap.
  std::vector<Allocation> lay_out(bool isolate);
  /// Brings the results back from those copies, and tells the report what was written.
  void write_back(Report& report);

 private:
  struct Part {
    Allocation allocation;
    std::unique_ptr<Mapping> owned = nullptr;
    std::int64_t offset = 0;
    void* pointer = nullptr;
  };
  struct Placed {
    Allocation original;
    std::unique_ptr<Mapping> copy;  ///< Null if the kernel works on the original.
    [[nodiscard]] char* data() const { return copy ? copy->data() : original.data; }
  };

  Part& add_owned(std::int64_t bytes, const std::string& name);

  std::list<Part> parts_;
  std::vector<Placed> placed_;  ///< In the order of the launch's allocations.
  std::vector<std::pair<char*, void* const*>> list_entries_;
};

}  // namespace tilewright::npu
