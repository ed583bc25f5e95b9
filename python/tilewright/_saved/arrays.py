"""What saving and loading need of NumPy's arrays and PyTorch's tensors."""

import sys
from typing import Any

import numpy as np

from tilewright import _native
from tilewright._arrays.constants import is_pytorch_tensor
from tilewright._arrays.rules import numpy_dtype
from tilewright._jit import libraries


def contiguous(array: Any) -> Any:
    """The array, or a row-major copy of it. Anything else is left for the call to refuse."""
    if isinstance(array, np.ndarray):
        return np.require(array, requirements="C")
    if is_pytorch_tensor(array) and array.layout == sys.modules["torch"].strided:
        return libraries.readable(array.detach()).contiguous()
    return array


def allocate(dtype: _native.DType, shape: list[int], like: Any) -> Any:
    """A tensor if `like` is one of PyTorch's, and otherwise a NumPy array."""
    if is_pytorch_tensor(like):
        return libraries.allocate(like, dtype, shape)
    return np.empty(shape, numpy_dtype(dtype))
