// PyTorch's "npu" device, whose memory is the host's.
//
// These sources depend on PyTorch's version, so they are installed as text. `import torch_npu`
// builds them as one unit, and keeps the library in the kernel cache.
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/Storage.h>

namespace tilewright::torch_device {

inline c10::Device npu() { return {c10::DeviceType::PrivateUse1, 0}; }

/// New memory on the device, which starts as zeros.
c10::Storage new_storage(size_t bytes);
/// Keeps the contents that fit.
void resize_storage(const c10::Storage& storage, size_t bytes);

/// A tensor on other memory, with the dtype, shape, strides and offset of `like`.
at::Tensor tensor_on(c10::Storage storage, c10::DispatchKeySet keys, const at::Tensor& like);

}  // namespace tilewright::torch_device
