// The device's allocator, and the operators that make tensors.
#include <ATen/EmptyTensor.h>
#include <torch/library.h>

#include <cstdlib>
#include <cstring>
#include <deque>
#include <mutex>

#include "device.h"
#include "tilewright/npu/harness.h"

namespace tilewright::torch_device {
namespace {

class Allocator final : public c10::Allocator {
 public:
  static Allocator& only() {
    static Allocator& allocator = *new Allocator;  // Never destroyed: tensors may outlive it.
    return allocator;
  }

  c10::DataPtr allocate(size_t bytes) override {
    if (bytes == 0) return {nullptr, npu()};
    // calloc touches no page of a large block, so a workspace of 16 MiB that is never used is free.
    const size_t padded = kAlignment + bytes + npu::kSlackBytes;
    void* const start = padded < bytes ? nullptr : std::calloc(padded, 1);
    TORCH_CHECK_WITH(OutOfMemoryError, start != nullptr, "npu: ", bytes,
                     " bytes are not to be had");
    char* const data =
        static_cast<char*>(start) + (-reinterpret_cast<uintptr_t>(start) % kAlignment);
    npu::register_global(data, bytes);
    const std::scoped_lock lock(mutex_);
    peak_ = std::max(peak_, in_use_ += bytes);
    return {data, new Block{start, data, bytes}, [](void* block) { only().retire(block); }, npu()};
  }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

  /// The bytes in use, and their peak.
  std::vector<int64_t> usage(bool resets_peak) {
    const std::scoped_lock lock(mutex_);
    if (resets_peak) peak_ = in_use_;
    return {static_cast<int64_t>(in_use_), static_cast<int64_t>(peak_)};
  }

 private:
  struct Block {
    void* start;
    void* data;
    size_t bytes;
  };

  /// Frees a block, but only after some later ones have been retired too. Bindings often free a
  /// workspace before the kernel that uses it runs. That works on the real device, whose caching
  /// allocator keeps the memory, so the most recently freed blocks must stay valid here too.
  void retire(void* erased) {
    const std::unique_ptr<Block> block(static_cast<Block*>(erased));
    const std::scoped_lock lock(mutex_);
    in_use_ -= block->bytes;
    retired_bytes_ += retired_.emplace_back(*block).bytes;
    while (retired_.size() > kMostRetired ||
           (retired_.size() > kFewestRetired && retired_bytes_ > kMostRetiredBytes)) {
      npu::free_global(retired_.front().data);
      std::free(retired_.front().start);
      retired_bytes_ -= retired_.front().bytes;
      retired_.pop_front();
    }
  }

  static constexpr size_t kAlignment = 64;
  static constexpr size_t kFewestRetired = 2;
  static constexpr size_t kMostRetired = 128;
  static constexpr size_t kMostRetiredBytes = 256 << 20;

  std::mutex mutex_;
  std::deque<Block> retired_;
  size_t retired_bytes_ = 0;
  size_t in_use_ = 0;
  size_t peak_ = 0;
};

constexpr c10::DispatchKeySet kDeviceKeys(c10::DispatchKey::PrivateUse1);

at::Tensor empty(c10::IntArrayRef size, std::optional<c10::ScalarType> dtype,
                 std::optional<c10::Layout> /*layout*/, std::optional<c10::Device> /*device*/,
                 std::optional<bool> /*pinned*/, std::optional<c10::MemoryFormat> format) {
  return at::detail::empty_generic(size, &Allocator::only(), kDeviceKeys,
                                   c10::dtype_or_default(dtype), format);
}

at::Tensor empty_strided(c10::IntArrayRef size, c10::IntArrayRef stride,
                         std::optional<c10::ScalarType> dtype,
                         std::optional<c10::Layout> /*layout*/,
                         std::optional<c10::Device> /*device*/, std::optional<bool> /*pinned*/) {
  return at::detail::empty_strided_generic(size, stride, &Allocator::only(), kDeviceKeys,
                                           c10::dtype_or_default(dtype));
}

/// A CPU tensor on the same memory, which it keeps alive.
at::Tensor host_view(const at::Tensor& tensor) {
  auto* const owner = new c10::Storage(tensor.storage());
  c10::DataPtr data(
      owner->mutable_data(), owner, [](void* kept) { delete static_cast<c10::Storage*>(kept); },
      c10::kCPU);
  return tensor_on({c10::Storage::use_byte_size_t(), owner->nbytes(), std::move(data)},
                   c10::DispatchKeySet(c10::DispatchKey::CPU), tensor);
}

}  // namespace

c10::Storage new_storage(size_t bytes) {
  return {c10::Storage::use_byte_size_t(), static_cast<std::int64_t>(bytes), &Allocator::only(),
          true};
}

void resize_storage(const c10::Storage& storage, size_t bytes) {
  c10::DataPtr data = Allocator::only().allocate(bytes);
  if (const size_t kept = std::min(bytes, storage.nbytes()))
    std::memcpy(data.get(), storage.data(), kept);
  storage.set_data_ptr_noswap(std::move(data));
  storage.set_nbytes(bytes);
}

at::Tensor tensor_on(c10::Storage storage, c10::DispatchKeySet keys, const at::Tensor& like) {
  auto tensor = at::detail::make_tensor<c10::TensorImpl>(std::move(storage), keys, like.dtype());
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(like.sizes(), like.strides(),
                                                      like.storage_offset());
  tensor._set_conj(like.is_conj());
  tensor._set_neg(like.is_neg());
  return tensor;
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  c10::SetAllocator(c10::DeviceType::PrivateUse1, &Allocator::only());
  library.impl("empty.memory_format", empty);
  library.impl("empty_strided", empty_strided);
  library.impl("record_stream", [](at::Tensor& /*tensor*/, c10::Stream /*stream*/) {});
}

TORCH_LIBRARY_FRAGMENT(tilewright_npu, library) {
  library.def("host_view(Tensor tensor) -> Tensor", host_view);
  library.def("memory_usage(bool resets_peak) -> int[]",
              [](bool resets_peak) { return Allocator::only().usage(resets_peak); });
}

}  // namespace tilewright::torch_device
