#pragma once

namespace tilewright::python {

/// Makes kernels that this thread launches use as many threads as `torch.set_num_threads` last
/// chose. OpenMP keeps that number per thread, and PyTorch sets it only in the calling thread.
void follow_torch_threads();

}  // namespace tilewright::python
