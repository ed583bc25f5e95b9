"""What saving and loading need of NumPy's arrays and PyTorch's tensors."""

import sys
from typing import Any

import ml_dtypes  # noqa: F401  # It teaches NumPy the name "bfloat16".
import numpy as np

from tilewright import _native
from tilewright._chip.op_call import is_torch
from tilewright._torch.operator import readable


def contiguous(array: Any) -> Any:
    """The array, or a row-major copy of it. Anything else is left for the call to refuse."""
    if isinstance(array, np.ndarray):
        return np.require(array, requirements="C")
    if is_torch(array) and array.layout == sys.modules["torch"].strided:
        return readable(array.detach()).contiguous()
    return array


def allocate(dtype: _native.DType, shape: list[int], like: Any) -> Any:
    """A tensor if `like` is one of PyTorch's, and otherwise a NumPy array."""
    name = _native.numpy_name_of(dtype)
    if is_torch(like):
        return like.new_empty(shape, dtype=getattr(sys.modules["torch"], name))
    return np.empty(shape, name)
