#pragma once

#include <nanobind/ndarray.h>

#include <optional>

#include "bindings.h"
#include "tilewright/cuda.h"

namespace tilewright::python {

struct ExchangeApi;

/// Borrows a Python array's memory, and keeps it valid for the duration of a call.
class Loan {
 public:
  Loan() = default;
  Loan(Loan&& other) noexcept;
  Loan& operator=(const Loan&) = delete;
  ~Loan() { PyBuffer_Release(&buffer_); }

  /// Describes the array as a TensorRef. The message of a UserError has no subject ("is on a GPU"),
  /// so that the caller can put the argument's name before it.
  TensorRef borrow(nb::handle array);

  /// False for a 0-d array, whose TensorRef has the shape [1].
  [[nodiscard]] bool has_axes() const { return has_axes_; }
  /// The index of the GPU that holds the array, or nothing if the array is in host memory.
  [[nodiscard]] std::optional<int> gpu() const { return gpu_; }
  /// Whether the array is on our `npu` device, whose memory is the host's.
  [[nodiscard]] bool is_on_npu() const { return is_on_npu_; }
  /// The current stream and the allocator that the array's library (such as PyTorch) has for that
  /// GPU.
  [[nodiscard]] cuda::Stream stream() const;
  /// Whether the array's library keeps its streams to itself, as JAX does. It then cannot order its
  /// later work after a kernel, so the call must wait for that.
  [[nodiscard]] bool hides_its_stream() const { return gpu_ && api_ == nullptr && !stream_; }
  /// Whether one launch can serve both arrays, which are on the same GPU.
  [[nodiscard]] bool shares_stream_with(const Loan& other) const {
    return api_ == other.api_ && stream_ == other.stream_;
  }
  /// Whether the array may be read-only although it appears writable. That is so if the buffer
  /// protocol failed and we fell back on DLPack, which may omit the read-only flag. JAX's BF16
  /// arrays are an example.
  [[nodiscard]] bool may_be_immutable() const { return may_be_immutable_; }

 private:
  TensorRef from_dlpack(nb::handle array, const nb::dlpack::dltensor& given, bool writable);
  TensorRef borrow_buffer(nb::handle array);
  TensorRef borrow_capsule(nb::handle array);
  TensorRef borrow_from_gpu(nb::handle array);
  TensorRef read_capsule(nb::handle array, nb::handle capsule);

  const ExchangeApi* api_ = nullptr;
  std::optional<int> gpu_;
  std::optional<std::uintptr_t> stream_;  ///< For a library with no exchange interface.
  bool has_axes_ = true;
  bool is_on_npu_ = false;
  bool may_be_immutable_ = false;
  Py_buffer buffer_{};
  nb::ndarray<nb::ro> capsule_;
};

/// Whether our `npu` device has claimed the one device type that PyTorch keeps for plug-ins. Until
/// then, a tensor of that type may be on a real accelerator, so its memory must not be read.
inline bool npu_is_host = false;

/// Bumps the version counters of any PyTorch tensors, so that autograd notices the writes.
void note_writes(std::span<const nb::handle> arrays);

}  // namespace tilewright::python
