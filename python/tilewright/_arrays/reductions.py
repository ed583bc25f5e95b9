"""The libraries' functions that work along an axis: reductions, scans and sorts."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tilewright import _native
from tilewright._arrays.arithmetic import apply, working_dtype
from tilewright._arrays.array import Array
from tilewright._arrays.calls import Call, Function
from tilewright._arrays.rules import LANGUAGE, NUMPY
from tilewright._arrays.shapes import flattened
from tilewright._language.operations.reductions import root
from tilewright._language.tensor import converted
from tilewright._language.trace import error
from tilewright._native import DType, Value


def _reduced_axes(call: Call, x: Value, axis: Any, keepdims: object) -> list[int]:
    """The axes to reduce, last first, so that dropping one does not renumber the rest."""
    if not isinstance(keepdims, bool):
        raise error(call.name, "in a kernel, the arguments after the axis must be given by keyword")
    if not x.shape or (isinstance(axis, list | tuple) and not axis and call.rules is not NUMPY):
        # PyTorch accepts axis 0 of a 0-d tensor, and takes [] to mean all axes. Asking for the
        # dtype runs the library on samples, so it raises if the library refuses this axis.
        call.dtype(x.dtype)
        axis = None
    return sorted(call.axes(axis, len(x.shape)), reverse=True)


def _refuse_empty(call: Call, x: Value, axes: list[int]) -> None:
    if any(x.shape[axis].constant() == 0 for axis in axes):
        raise error(call.name, "an axis of size 0 has no greatest or least element")


def _total_dtype(call: Call, x: Any, *, is_mean: bool = False) -> DType:
    """The dtype in which a sum, a product or a mean of `x` accumulates.

    With `out=` and no `dtype=`, PyTorch takes the dtype of `out`. NumPy promotes that with the
    operand's, or for a mean with the float dtype that the result would otherwise have.
    """
    array, out = call.array(x), call.out
    if not isinstance(out, Array) or call.kwargs.get("dtype") is not None or call.rules is LANGUAGE:
        return call.dtype(array._dtype)
    dtype = out._dtype
    if call.rules is NUMPY:
        own = call.try_out() if is_mean else call.sample_of(array)
        dtype = NUMPY.promote(call.name, [own, call.sample_of(out)])
    return replace(call, kwargs={**call.kwargs, "dtype": call.rules.spell(dtype)}).dtype(dtype)


def reduction(combine: Callable[[Value, int, bool], Value], *, of_truths: bool = False) -> Function:
    """Makes a reduction over any set of axes. `of_truths` is for `any` and `all`."""

    def function(
        call: Call, x: Any, axis: Any = None, keepdims: bool = False, *, dtype: Any = None
    ) -> Array:
        value = call.value(x)
        # Unlike PyTorch's other reductions, `any` and `all` take [] to mean no axis.
        is_none = of_truths and isinstance(axis, list | tuple) and not axis
        axes = [] if is_none else _reduced_axes(call, value, axis, keepdims)
        if combine in (_native.sum, _native.prod):
            own = _total_dtype(call, x)
        else:
            own = call.dtype(DType.BOOL if of_truths else value.dtype)
        value = converted(value, DType.BOOL if of_truths else own)
        if combine in (_native.amax, _native.amin) and not of_truths:
            _refuse_empty(call, value, axes)
        is_any = value.dtype is DType.BOOL and combine is _native.sum
        value = converted(value, working_dtype(value.dtype))
        for one in axes:
            value = (_native.amax if is_any else combine)(value, one, keepdims)
        return call.result(converted(value, DType.BOOL) if of_truths else value, own)

    return function


def count_nonzero(call: Call, x: Any, axis: Any = None, keepdims: bool = False) -> Array:
    value = converted(converted(call.value(x), DType.BOOL), DType.INT64)
    for one in _reduced_axes(call, value, axis, keepdims):
        value = _native.sum(value, one, keepdims)
    return call.result(value)


def mean(
    call: Call, x: Any, axis: Any = None, keepdims: bool = False, *, dtype: Any = None
) -> Array:
    value = call.value(x)
    axes, own = _reduced_axes(call, value, axis, keepdims), _total_dtype(call, x, is_mean=True)
    if not _native.is_float(own):
        raise error(call.name, "a kernel computes a mean only in floats")
    return call.result(_native.mean(converted(value, own), axes, keepdims))


def spread(takes_root: bool, usual_correction: int) -> Function:
    """Makes `var`, or `std` if it `takes_root`. By default it divides by n - `usual_correction`."""

    def function(
        call: Call,
        x: Any,
        axis: Any = None,
        *,
        correction: float | None = None,
        keepdims: bool = False,
        dtype: Any = None,
    ) -> Array:
        value = call.value(x)
        axes, own = _reduced_axes(call, value, axis, keepdims), call.dtype(value.dtype)
        lost = usual_correction if correction is None else correction
        variance = _native.var(converted(value, working_dtype(own)), axes, float(lost), keepdims)
        return call.result(root(variance) if takes_root else variance, own)

    return function


def vector_norm(
    call: Call, x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False
) -> Array:
    value = call.value(x)
    axes, own = _reduced_axes(call, value, axis, keepdims), call.dtype(value.dtype)
    if ord not in (None, 1, 2, math.inf) or (ord is not None and len(axes) > 1):
        raise error(call.name, "a kernel has the norms 1, 2 and inf of vectors, and Frobenius's")
    value = apply("abs", converted(value, working_dtype(own)))
    value = value if ord in (1, math.inf) else apply("mul", value, value)
    for one in axes:
        value = (_native.amax if ord == math.inf else _native.sum)(value, one, keepdims)
    return call.result(value if ord in (1, math.inf) else root(value), own)


def position(find: Callable[[Value, int, bool], Value]) -> Function:
    """Makes `argmax` or `argmin`. With no axis, the position is in the flattened array."""

    def function(call: Call, x: Any, axis: Any = None, keepdims: bool = False) -> Array:
        value = call.value(x)
        axes = _reduced_axes(call, value, axis, keepdims)
        _refuse_empty(call, value, axes)
        if len(axes) == 1:
            return call.result(find(value, axes[0], keepdims), DType.INT64)
        call.dtype(DType.INT64)
        ones = [_native.Index(1)] * len(value.shape) if keepdims else []
        return call.result(_native.reshape(find(flattened(value), 0, True), ones), DType.INT64)

    return function


def scan(combine: Callable[[Value, int], Value]) -> Function:
    def function(call: Call, x: Any, axis: Any = None, *, dtype: Any = None) -> Array:
        value = converted(call.value(x), _total_dtype(call, x))
        if axis is None:
            return call.result(combine(flattened(value), 0))
        return call.result(combine(value, call.axis(axis, len(value.shape))))

    return function


def sorted_with_order(call: Call, x: Any, axis: Any, descending: bool) -> tuple[Array, Array]:
    value = call.value(x)
    value, axis = (
        (flattened(value), 0) if axis is None else (value, call.axis(axis, len(value.shape)))
    )
    order = _native.argsort(value, axis, descending, None)
    return call.result(_native.gather(value, axis, order, call.name)), call.result(
        order, DType.INT64
    )


def sort(part: int) -> Function:
    """Makes `sort` if `part` is 0, or `argsort` if it is 1.

    Our sort is always stable, which satisfies any `kind` or `stable`, so those are ignored.
    """

    def function(
        call: Call,
        x: Any,
        axis: Any = -1,
        *,
        descending: bool = False,
        stable: Any = None,
        kind: Any = None,
    ) -> Array:
        return sorted_with_order(call, x, axis, descending)[part]

    return function
