"""Reductions along one axis, and the operations composed from them."""

from collections.abc import Callable

from tilewright import _core
from tilewright._scalars import to_int
from tilewright._tensor import Tensor, value_of

_Reduce = Callable[[_core.Value, int, bool], _core.Value]


def _reduce(reduce: _Reduce, input: Tensor, dim: int, keepdim: bool) -> Tensor:
    name = reduce.__name__
    value = value_of(name, input)
    # The language has no rank 0, so a vector reduces to the shape [1].
    keep = bool(keepdim) or len(value.shape) == 1
    return Tensor._of(reduce(value, to_int(name, dim, bits=32), keep))


def sum(input: Tensor, dim: int, keepdim: bool = False) -> Tensor:
    """Floats accumulate in FP32 or wider. Integers keep their dtype, and wrap."""
    return _reduce(_core.sum, input, dim, keepdim)


def prod(self: Tensor, dim: int, keepdim: bool = False) -> Tensor:
    return _reduce(_core.prod, self, dim, keepdim)


def amax(input: Tensor, dim: int, keepdim: bool = False) -> Tensor:
    """The greatest element, or NaN if there is one."""
    return _reduce(_core.amax, input, dim, keepdim)


def amin(input: Tensor, dim: int, keepdim: bool = False) -> Tensor:
    """The least element, or NaN if there is one."""
    return _reduce(_core.amin, input, dim, keepdim)


def argmax(input: Tensor, dim: int = -1, keepdim: bool = False) -> Tensor:
    """The INT32 position of the first NaN, or else of the first greatest element."""
    return _reduce(_core.argmax, input, dim, keepdim)


def argmin(input: Tensor, dim: int = -1, keepdim: bool = False) -> Tensor:
    """The INT32 position of the first NaN, or else of the first least element."""
    return _reduce(_core.argmin, input, dim, keepdim)


def softmax(input: Tensor, dim: int) -> Tensor:
    """Computed in FP32 or wider, after subtracting the maximum."""
    return Tensor._of(_core.softmax(value_of("softmax", input), to_int("softmax", dim, bits=32)))


def rms_norm(input: Tensor, gamma: Tensor | None = None, epsilon: float = 1e-6) -> Tensor:
    """Over the last axis, computed in FP32 or wider."""
    scale = None if gamma is None else value_of("rms_norm", gamma)
    return Tensor._of(_core.rms_norm(value_of("rms_norm", input), scale, float(epsilon)))
