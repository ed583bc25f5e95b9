"""The operations that run along an axis: reductions, scans and sorts."""

import numbers
from collections.abc import Callable, Sequence

from tilewright import _native
from tilewright._language.enums import DataType, TopKAlgo
from tilewright._language.operations.apply import result
from tilewright._language.operations.layout import axis_of
from tilewright._language.scalars import to_index
from tilewright._language.tensor import Tensor, value_of
from tilewright._language.trace import error

_Reduce = Callable[[_native.Value, int, bool], _native.Value]


def _reduce(reduce: _Reduce, input: Tensor, dim: int, keepdim: bool) -> Tensor:
    name = reduce.__name__
    value = value_of(name, input)
    # The language has no rank 0, so a vector reduces to the shape [1].
    keep = bool(keepdim) or len(value.shape) == 1
    axis = axis_of(name, input, dim)
    return result(name, reduce(value, axis, keep), input, axis=axis)


def sum(input: Tensor, dim: int, keepdim: bool = False) -> Tensor:
    """Sums along `dim`. Floats accumulate in FP32 or wider. Integers keep their dtype, and wrap."""
    return _reduce(_native.sum, input, dim, keepdim)


def prod(self: Tensor, dim: int, keepdim: bool = False) -> Tensor:
    return _reduce(_native.prod, self, dim, keepdim)


def amax(input: Tensor, dim: int, keepdim: bool = False) -> Tensor:
    """The greatest element along `dim`, or NaN if any element is NaN."""
    return _reduce(_native.amax, input, dim, keepdim)


def amin(input: Tensor, dim: int, keepdim: bool = False) -> Tensor:
    """The least element along `dim`, or NaN if any element is NaN."""
    return _reduce(_native.amin, input, dim, keepdim)


def argmax(input: Tensor, dim: int = -1, keepdim: bool = False) -> Tensor:
    """The INT32 position of the first NaN, or else of the first greatest element."""
    return _reduce(_native.argmax, input, dim, keepdim)


def argmin(input: Tensor, dim: int = -1, keepdim: bool = False) -> Tensor:
    """The INT32 position of the first NaN, or else of the first least element."""
    return _reduce(_native.argmin, input, dim, keepdim)


def softmax(input: Tensor, dim: int) -> Tensor:
    """Softmax along `dim`, computed in FP32 or wider after subtracting the maximum."""
    axis = axis_of("softmax", input, dim)
    return result("softmax", _native.softmax(value_of("softmax", input), axis), input, axis=axis)


def rms_norm(input: Tensor, gamma: Tensor | None = None, epsilon: float = 1e-6) -> Tensor:
    """Divides by the root mean square of the last axis, computed in FP32 or wider."""
    scale = None if gamma is None else value_of("rms_norm", gamma)
    if not isinstance(epsilon, numbers.Real):
        raise error("rms_norm", f"epsilon must be a number, but it is {epsilon!r}")
    value = _native.rms_norm(value_of("rms_norm", input), scale, float(epsilon))
    return result("rms_norm", value, input, gamma)


def var(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    correction: float = 1,
    keepdim: bool = False,
) -> Tensor:
    """The variance over one axis, several or (by default) all, computed in FP32 or wider."""
    value = value_of("var", input)
    dims = range(input.dim) if dim is None else dim if isinstance(dim, Sequence) else [dim]
    axes = sorted({axis_of("var", input, each) for each in dims})
    variance = _native.var(value, axes, float(correction), bool(keepdim))
    # The language has no rank 0.
    return result(
        "var",
        variance if variance.shape else _native.unsqueeze(variance, 0),
        input,
        axis=max(axes, default=-1),
    )


def _scan(scan: Callable[[_native.Value, int], _native.Value], input: Tensor, dim: int) -> Tensor:
    name = scan.__name__
    wide = (
        input if _native.is_float(value_of(name, input).dtype) else input._cast(DataType.DT_INT64)
    )
    return result(name, scan(value_of(name, wide), axis_of(name, input, dim)), input)


def cumsum(input: Tensor, dim: int) -> Tensor:
    """The running sum along `dim`. For an integer input, the result is INT64."""
    return _scan(_native.cumsum, input, dim)


def cumprod(input: Tensor, dim: int) -> Tensor:
    """The running product along `dim`. For an integer input, the result is INT64."""
    return _scan(_native.cumprod, input, dim)


def argsort(input: Tensor, dim: int | None = None, descending: bool = False) -> Tensor:
    """The INT32 indices that sort `input` along `dim`. The sort is stable, with NaN greatest."""
    axis = axis_of("argsort", input, -1 if dim is None else dim)
    order = _native.argsort(value_of("argsort", input), axis, bool(descending), None)
    return result("argsort", order, input, axis=axis)


def topk(
    input: Tensor,
    k: int,
    dim: int | None = None,
    largest: bool = True,
    algo: TopKAlgo = TopKAlgo.MERGE_SORT,
) -> list[Tensor]:
    """The `k` largest (or smallest) values along `dim`, in order, and their INT32 indices.

    Among equal values, the one with the lower index comes first.
    """
    axis = axis_of("topk", input, -1 if dim is None else dim)
    values, positions = _native.topk(
        value_of("topk", input), to_index("topk", k), axis, bool(largest)
    )
    return [Tensor._of(values), result("topk", positions, input, axis=axis)]
