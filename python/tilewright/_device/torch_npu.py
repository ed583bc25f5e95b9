"""On the path under `tilewright run`: stands in for PyTorch's NPU plug-in."""

from tilewright._torch_npu import npu

__all__ = ["npu"]
