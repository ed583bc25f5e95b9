#pragma once

namespace tilewright::python {

/// Gives this thread the number of threads that `torch.set_num_threads` last chose. OpenMP keeps
/// that number for each thread apart, and PyTorch sets it only in the thread that asks.
void follow_torch_threads();

}  // namespace tilewright::python
