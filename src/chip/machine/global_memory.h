#pragma once

#include <list>
#include <memory>
#include <span>

#include "base/visibility.h"
#include "chip/launch.h"
#include "chip/machine/mapping.h"
#include "chip/machine/memory.h"
#include "tilewright/tensor_ref.h"

namespace tilewright::npu {

/// A tensor's memory with its shape, as a member of a list of tensors needs.
struct Shaped {
  Allocation memory;
  std::vector<std::int64_t> shape;
};

/// Throws UserError unless the tensor is contiguous. The message has no subject, so that the caller
/// can put the tensor's name before it.
TW_FOR_BINDINGS Shaped shaped(const TensorRef& tensor, const std::string& name);

/// Turns a caller's tensors into the global memory of one launch. Each `add` function returns the
/// address of the pointer to pass to the kernel, which is valid only after `lay_out`.
class GlobalMemory {
 public:
  void* const* add(Allocation allocation, std::int64_t offset = 0);
  /// Adds a list of tensors, in the format that ListTensorDesc reads.
  void* const* add_list(std::span<const Shaped> tensors, const std::string& name);
  void* const* add_copy(std::string_view bytes, const std::string& name);
  /// Adds memory whose final contents are not output. It is allocated here if `data` is null.
  void* const* add_scratch(char* data, std::int64_t bytes, const std::string& name);

  /// Fixes the addresses, and returns the launch's allocations. With `isolate`, the kernel works on
  /// copies of all but the large tensors. The copies lie far apart, so that a bad offset or raw
  /// pointer cannot reach another tensor or the heap.
  std::vector<Allocation> lay_out(bool isolate);
  /// Copies the results back to the caller's tensors, and records in the report which were written.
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
