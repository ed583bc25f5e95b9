"""What differs between NumPy, PyTorch and the language itself.

A library's promotion is not written down here. The library is asked instead: the same call is made
on tensors of one element, and its result shows the dtype. So it is that of the installed version.
"""

import sys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tilewright import _native
from tilewright._language.enums import DataType, dtype_from
from tilewright._language.trace import error
from tilewright._native import DType


@dataclass(frozen=True, eq=False)
class Rules:
    """How a library names and promotes dtypes. This base class stands for the language itself."""

    name: str = "a tensor"
    # Whether a number keeps its precision when it meets a 16-bit float.
    widens_numbers: bool = False
    # Whether a result with no axes is an immutable scalar, and not an array.
    has_scalars: bool = False

    @property
    def array_type(self) -> Any:
        return object

    def spell(self, dtype: DType) -> Any:
        return DataType(dtype.name)

    def sample(self, dtype: DType, rank: int) -> Any:
        raise NotImplementedError

    def promote(self, name: str, samples: Sequence[Any]) -> DType:
        raise NotImplementedError

    def try_out(
        self, name: str, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        """Makes a call on samples. What the library refuses, the kernel refuses."""
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # One element is too few for a variance, say.
                return function(*args, **kwargs)
        except (TypeError, ValueError, IndexError, RuntimeError, ArithmeticError) as cause:
            raise error(name, f"{self.name} refuses this: {cause}") from None


class _NumPyRules(Rules):
    @property
    def array_type(self) -> Any:
        return sys.modules["numpy"].ndarray

    def spell(self, dtype: DType) -> Any:
        return numpy_dtype(dtype)

    def sample(self, dtype: DType, rank: int) -> Any:
        return sys.modules["numpy"].ones([1] * rank, numpy_dtype(dtype))

    def promote(self, name: str, samples: Sequence[Any]) -> DType:
        return dtype_from(name, self.try_out(name, sys.modules["numpy"].result_type, samples, {}))


class _PyTorchRules(Rules):
    @property
    def array_type(self) -> Any:
        return sys.modules["torch"].Tensor

    def spell(self, dtype: DType) -> Any:
        return getattr(sys.modules["torch"], _native.numpy_name_of(dtype))

    def sample(self, dtype: DType, rank: int) -> Any:
        return sys.modules["torch"].ones([1] * rank, dtype=self.spell(dtype), device="cpu")

    def promote(self, name: str, samples: Sequence[Any]) -> DType:
        return dtype_from(name, self.try_out(name, sys.modules["torch"].result_type, samples, {}))


LANGUAGE = Rules()
NUMPY = _NumPyRules("NumPy", has_scalars=True)
PYTORCH = _PyTorchRules("PyTorch", widens_numbers=True)


def numpy_dtype(dtype: DType) -> Any:
    """NumPy's dtype, or else uint8 for a narrow one that it cannot name."""
    import numpy as np

    name = _native.numpy_name_of(dtype)
    if hasattr(np, name):
        return np.dtype(name)
    import ml_dtypes  # Only now, since it can take most of a second.

    return np.dtype(getattr(ml_dtypes, name, np.uint8))
