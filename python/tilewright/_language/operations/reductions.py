"""The operations that run along an axis: reductions, scans and sorts."""

import numbers
from collections.abc import Callable, Sequence

from tilewright import _native
from tilewright._language.enums import DataType, TopKAlgo
from tilewright._language.operations.apply import result, takes_numpy_keywords
from tilewright._language.operations.layout import axis_of, reshape
from tilewright._language.scalars import to_index
from tilewright._language.tensor import Tensor, converted, expect_tensor, value_of, with_an_axis
from tilewright._language.trace import error

_Reduce = Callable[[_native.Value, int, bool], _native.Value]
Axes = int | Sequence[int] | None


def _axes_of(operation: str, input: Tensor, dim: Axes) -> list[int]:
    every = range(expect_tensor(operation, input).dim)
    dims = every if dim is None else dim if isinstance(dim, Sequence) else [dim]
    return sorted({axis_of(operation, input, each) for each in dims})


def _reduce(reduce: _Reduce, input: Tensor, dim: Axes, keepdim: bool) -> Tensor:
    name = reduce.__name__
    value, axes = value_of(name, input), _axes_of(name, input, dim)
    dtype = value.dtype
    if len(axes) > 1 and dtype in (_native.DType.FP16, _native.DType.BF16):
        value = converted(value, _native.DType.FP32)  # So that the result is rounded only once.
    for axis in reversed(axes):
        value = reduce(value, axis, bool(keepdim) or len(value.shape) == 1)
    return result(name, converted(value, dtype), input, axis=max(axes, default=-1))


def _position(find: _Reduce, input: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    if dim is not None:
        value, axis = value_of(find.__name__, input), axis_of(find.__name__, input, dim)
        found = find(value, axis, bool(keepdim) or len(value.shape) == 1)
        return result(find.__name__, found, input, axis=axis)
    ones = [1] * (expect_tensor(find.__name__, input).dim if keepdim else 1)
    return reshape(_position(find, reshape(input, [-1]), 0, True), ones)


@takes_numpy_keywords
def sum(input: Tensor, dim: Axes = None, keepdim: bool = False) -> Tensor:
    """Sums along `dim`. Floats accumulate in FP32 or wider. Integers keep their dtype, and wrap."""
    return _reduce(_native.sum, input, dim, keepdim)


@takes_numpy_keywords
def prod(self: Tensor, dim: Axes = None, keepdim: bool = False) -> Tensor:
    return _reduce(_native.prod, self, dim, keepdim)


@takes_numpy_keywords
def amax(input: Tensor, dim: Axes = None, keepdim: bool = False) -> Tensor:
    """The greatest element along `dim`, or NaN if any element is NaN."""
    return _reduce(_native.amax, input, dim, keepdim)


@takes_numpy_keywords
def amin(input: Tensor, dim: Axes = None, keepdim: bool = False) -> Tensor:
    """The least element along `dim`, or NaN if any element is NaN."""
    return _reduce(_native.amin, input, dim, keepdim)


@takes_numpy_keywords
def argmax(input: Tensor, dim: int | None = -1, keepdim: bool = False) -> Tensor:
    """The INT32 position of the first NaN, or else of the first greatest element."""
    return _position(_native.argmax, input, dim, keepdim)


@takes_numpy_keywords
def argmin(input: Tensor, dim: int | None = -1, keepdim: bool = False) -> Tensor:
    """The INT32 position of the first NaN, or else of the first least element."""
    return _position(_native.argmin, input, dim, keepdim)


@takes_numpy_keywords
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


@takes_numpy_keywords
def var(
    input: Tensor,
    dim: Axes = None,
    correction: float = 1,
    keepdim: bool = False,
) -> Tensor:
    """The variance over one axis, several or (by default) all, computed in FP32 or wider."""
    value, axes = value_of("var", input), _axes_of("var", input, dim)
    variance = _native.var(value, axes, float(correction), bool(keepdim))
    return result("var", with_an_axis(variance), input, axis=max(axes, default=-1))


@takes_numpy_keywords
def std(input: Tensor, dim: Axes = None, correction: float = 1, keepdim: bool = False) -> Tensor:
    """The square root of `var`."""
    dtype = expect_tensor("std", input).dtype
    is_half = dtype in (DataType.DT_FP16, DataType.DT_BF16)
    wide = input._cast(DataType.DT_FP32) if is_half else input
    return Tensor._of(root(value_of("std", var(wide, dim, correction, keepdim))))._cast(dtype)


def root(squares: _native.Value) -> _native.Value:
    """The square root in a norm. At 0 it has the gradient 0, where a plain one has none."""
    is_zero = _native.elementwise("eq", [squares, _native.Number(0)])
    return _native.elementwise(
        "where", [is_zero, _native.Number(0), _native.elementwise("sqrt", [squares])]
    )


@takes_numpy_keywords
def mean(input: Tensor, dim: Axes = None, keepdim: bool = False) -> Tensor:
    """The mean over one axis, several or all, computed in FP32 or wider. Integers give FP32."""
    value, axes = value_of("mean", input), _axes_of("mean", input, dim)
    return Tensor._of(with_an_axis(_native.mean(value, axes, bool(keepdim))))


def _scan(scan: Callable[[_native.Value, int], _native.Value], input: Tensor, dim: int) -> Tensor:
    name = scan.__name__
    wide = (
        input if _native.is_float(value_of(name, input).dtype) else input._cast(DataType.DT_INT64)
    )
    return result(name, scan(value_of(name, wide), axis_of(name, input, dim)), input)


@takes_numpy_keywords
def cumsum(input: Tensor, dim: int) -> Tensor:
    """The running sum along `dim`. For an integer input, the result is INT64."""
    return _scan(_native.cumsum, input, dim)


@takes_numpy_keywords
def cumprod(input: Tensor, dim: int) -> Tensor:
    """The running product along `dim`. For an integer input, the result is INT64."""
    return _scan(_native.cumprod, input, dim)


@takes_numpy_keywords
def argsort(input: Tensor, dim: int | None = None, descending: bool = False) -> Tensor:
    """The INT32 indices that sort `input` along `dim`. The sort is stable, with NaN greatest."""
    axis = axis_of("argsort", input, -1 if dim is None else dim)
    order = _native.argsort(value_of("argsort", input), axis, bool(descending), None)
    return result("argsort", order, input, axis=axis)


@takes_numpy_keywords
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
