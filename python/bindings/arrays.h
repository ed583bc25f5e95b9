#pragma once

#include <nanobind/ndarray.h>

#include <optional>

#include "bindings.h"
#include "tilewright/cuda.h"

namespace tilewright::python {

struct ExchangeApi;

/// Holds a Python array's memory in place for the length of a call.
class Loan {
 public:
  Loan() = default;
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() { PyBuffer_Release(&buffer_); }

  /// Throws UserError with the rest of a sentence that begins "the argument 'x'".
  TensorRef borrow(nb::handle array);

  /// The GPU that has the memory, if it is not the host's.
  [[nodiscard]] std::optional<int> gpu() const { return gpu_; }
  /// That GPU's current stream and allocator, in the array's own library.
  [[nodiscard]] cuda::Stream stream() const;
  /// Whether the array had to be read through DLPack, which did not say that it is read-only,
  /// though its own buffer might have. JAX's BF16 arrays are so.
  [[nodiscard]] bool may_be_immutable() const { return may_be_immutable_; }

 private:
  TensorRef from_dlpack(nb::handle array, const nb::dlpack::dltensor& given, bool writable);
  TensorRef borrow_buffer(nb::handle array);
  TensorRef borrow_capsule(nb::handle array);

  const ExchangeApi* api_ = nullptr;
  std::optional<int> gpu_;
  bool may_be_immutable_ = false;
  Py_buffer buffer_{};
  nb::ndarray<nb::ro> capsule_;
};

/// Bumps the version counters of any PyTorch tensors, so that autograd notices the writes.
void note_writes(std::span<const nb::handle> arrays);

}  // namespace tilewright::python
