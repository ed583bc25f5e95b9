"""What saving and loading need of NumPy's arrays and PyTorch's tensors."""

import sys
from typing import Any

import numpy as np

from tilewright import _native
from tilewright._torch.operator import readable


def _is_torch(array: Any) -> bool:
    return "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor)


def contiguous(array: Any) -> Any:
    """The array, or a row-major copy of it. Anything else is left for the call to refuse."""
    if isinstance(array, np.ndarray):
        return np.require(array, requirements="C")
    if _is_torch(array) and array.layout == sys.modules["torch"].strided:
        return readable(array.detach()).contiguous()
    return array


def allocate(dtype: _native.DType, shape: list[int], like: Any) -> Any:
    """A tensor if `like` is one of PyTorch's, and otherwise a NumPy array."""
    name = _native.numpy_name_of(dtype)
    if _is_torch(like):
        return like.new_empty(shape, dtype=getattr(sys.modules["torch"], name))
    if dtype == _native.DType.BF16:
        import ml_dtypes  # Only now, since it can take most of a second.

        return np.empty(shape, ml_dtypes.bfloat16)
    return np.empty(shape, name)
