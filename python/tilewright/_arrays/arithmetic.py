"""The libraries' functions that compute: element-wise ones, reductions and products."""

import functools
import math
import sys
from collections.abc import Callable
from typing import Any

from tilewright import _native
from tilewright._arrays.array import Array
from tilewright._arrays.calls import Call, is_number
from tilewright._arrays.rules import LANGUAGE, NUMPY, PYTORCH
from tilewright._language.enums import FOUR_BIT_DTYPES, dtype_from
from tilewright._language.floats import is_run_time_float
from tilewright._language.operations.matmul import product_of_any_rank
from tilewright._language.operations.reductions import root
from tilewright._language.scalars import ONE, origin_of, to_number
from tilewright._language.tensor import converted
from tilewright._language.trace import error
from tilewright._native import DType, Number, Value

Function = Callable[..., Any]
Formula = Callable[..., Value]
_HALVES = (DType.FP16, DType.BF16)


def apply(name: str, *operands: Value | Number | float) -> Value:
    given = [Number(one) if isinstance(one, int | float) else one for one in operands]
    return _native.elementwise(name, given)


def _working(dtype: DType) -> DType:
    """The dtype to compute in: FP32 for 16-bit floats, so as to round once, and UINT8 for BOOL."""
    return DType.FP32 if dtype in _HALVES else DType.UINT8 if dtype is DType.BOOL else dtype


def _operand(call: Call, given: Any, dtype: DType, working: DType) -> Value:
    """Converts an operand to its promoted `dtype`, and then to the `working` dtype.

    PyTorch does not round a number or a 0-d tensor to a 16-bit float, so under its rules those go
    straight to `working`.
    """
    if is_number(given) and not is_run_time_float(given) and not _native.is_float(dtype):
        # Unlike a cast, this refuses an integer that is out of range.
        whole = converted(call.value(0), working)
        try:
            return apply("add", whole, to_number(call.name, given))
        except _native.UserError:
            raise error(call.name, f"{given} is out of range for {working.name}") from None
    is_weak = is_number(given) or getattr(given, "ndim", 1) == 0
    value = call.value(given)
    return converted(
        value if is_weak and call.rules.widens_numbers else converted(value, dtype), working
    )


def elementwise(formula: str | Formula, count: int) -> Function:
    """Makes our version of an element-wise function of `count` operands.

    `formula` is the name of a builder's operation, or a function of values. The operands are first
    promoted to the dtype that the library gives the result.
    """

    def function(call: Call, x: Any, *others: Any, dtype: Any = None) -> Array:
        if len(others) != count - 1:
            raise error(call.name, f"takes {count} operands in a kernel, but got {len(others) + 1}")
        given = [x, *others]
        # A list becomes an Array, or else NumPy would be tried on the whole list and not on a
        # sample of one element.
        if call.rules is NUMPY:
            call.args = given = [
                call.array(one) if isinstance(one, list | tuple) else one for one in given
            ]
        own = call.dtype(DType.FP32)
        operands = [_operand(call, one, own, _working(own)) for one in given]
        return call.result(
            apply(formula, *operands) if isinstance(formula, str) else formula(*operands), own
        )

    return function


def comparison(name: str) -> Function:
    def function(call: Call, x: Any, other: Any) -> Array:
        given = [call.array(one) if isinstance(one, list | tuple) else one for one in (x, other)]
        dtype = call.rules.promote(call.name, [*map(call.sample_of, given)])
        kinds = {getattr(one, "_dtype", None) for one in given}
        if (
            DType.UINT64 in kinds
            and _native.is_float(dtype)
            and not any(_native.is_float(k or dtype) for k in kinds)
        ):
            raise error(call.name, "cannot compare uint64 with signed integers exactly; cast one")
        operands = [converted(_operand(call, one, dtype, _working(dtype)), dtype) for one in given]
        return call.result(apply(name, *(converted(one, _working(dtype)) for one in operands)))

    return function


def predicate(name: str) -> Function:
    """A function that gives BOOL, whatever the dtypes of its operands."""

    def function(call: Call, x: Any, *others: Any) -> Array:
        values = [call.value(one) for one in (x, *others)]
        return call.result(apply(name, *(converted(one, _working(one.dtype)) for one in values)))

    return function


def invert(call: Call, x: Any) -> Array:
    return call.result(apply("bitwise_not", converted(call.value(x), call.dtype(DType.BOOL))))


def power(call: Call, x: Any, exponent: Any) -> Array:
    # Both libraries take a square root for this, which differs from pow at -0 and -inf.
    if type(exponent) is float and exponent == 0.5:
        return elementwise(lambda base, _: apply("sqrt", base), 2)(call, x, exponent)  # type: ignore[no-any-return]
    return elementwise("pow", 2)(call, x, exponent)  # type: ignore[no-any-return]


def sign_or_nan(x: Value) -> Value:
    return apply("where", apply("isnan", x), x, apply("sign", x))


def of_tensors(name: str) -> Formula:
    """Makes a maximum or a minimum whose two operands share the gradient when they are equal.

    If one operand is a constant, the builder gives the other no gradient in a tie, because `relu`
    needs that. Wrapping each operand in a view keeps the builder from seeing the constant.
    """
    return lambda *pair: apply(
        name, *(_native.view(x, x.shape, origin_of(x.shape), None) for x in pair)
    )


def ignoring_nan(name: str) -> Formula:
    def formula(a: Value, b: Value) -> Value:
        unless_b = apply("where", apply("isnan", b), a, apply(name, a, b))
        return apply("where", apply("isnan", a), b, unless_b)

    return formula


def log_add_exp(a: Value, b: Value) -> Value:
    rest = apply("log1p", apply("exp", apply("neg", apply("abs", apply("sub", a, b)))))
    larger = of_tensors("maximum")(a, b)
    return apply("add", larger, apply("where", apply("isinf", larger), 0.0, rest))


def where(call: Call, condition: Any, x: Any, other: Any) -> Array:
    dtype = call.dtype(DType.FP32)
    choices = [converted(_operand(call, one, dtype, _working(dtype)), dtype) for one in (x, other)]
    return call.result(apply("where", converted(call.value(condition), DType.BOOL), *choices))


@functools.cache
def _clamp_passes_gradient_at_bound() -> bool:
    """Whether `clamp` has the gradient 1 at a bound itself. That depends on PyTorch's version."""
    torch = sys.modules["torch"]
    with torch.inference_mode(False), torch.enable_grad():
        x = torch.zeros((), requires_grad=True, device="cpu")
        return bool(torch.autograd.grad(x.clamp(min=0), x)[0] == 1)


def clip(call: Call, x: Any, min: Any = None, max: Any = None) -> Array:
    dtype = call.dtype(DType.FP32)
    value = _operand(call, x, dtype, _working(dtype))
    for name, beyond, bound in (("maximum", "lt", min), ("minimum", "gt", max)):
        if bound is None:
            continue
        limit = _operand(call, bound, dtype, _working(dtype))
        if call.rules is PYTORCH and _clamp_passes_gradient_at_bound():
            is_out = apply("logical_or", apply(beyond, value, limit), apply("isnan", limit))
            value = apply("where", is_out, limit, value)
        else:
            value = apply(name, value, limit)
    return call.result(value, dtype)


def round_(call: Call, x: Any, decimals: int = 0) -> Array:
    value = call.value(x)
    dtype = call.dtype(value.dtype)
    return call.result(_native.round(converted(value, dtype), decimals))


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


def reduction(combine: Callable[[Value, int, bool], Value], *, of_truths: bool = False) -> Function:
    """Makes a reduction over any set of axes. `of_truths` is for `any` and `all`."""

    def function(
        call: Call, x: Any, axis: Any = None, keepdims: bool = False, *, dtype: Any = None
    ) -> Array:
        value = call.value(x)
        # Unlike PyTorch's other reductions, `any` and `all` take [] to mean no axis.
        is_none = of_truths and isinstance(axis, list | tuple) and not axis
        axes = [] if is_none else _reduced_axes(call, value, axis, keepdims)
        own = call.dtype(DType.BOOL if of_truths else value.dtype)
        value = converted(value, DType.BOOL if of_truths else own)
        if combine in (_native.amax, _native.amin) and not of_truths:
            _refuse_empty(call, value, axes)
        is_any = value.dtype is DType.BOOL and combine is _native.sum
        value = converted(value, _working(value.dtype))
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
    axes, own = _reduced_axes(call, value, axis, keepdims), call.dtype(value.dtype)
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
        variance = _native.var(converted(value, _working(own)), axes, float(lost), keepdims)
        return call.result(root(variance) if takes_root else variance, own)

    return function


def vector_norm(
    call: Call, x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False
) -> Array:
    value = call.value(x)
    axes, own = _reduced_axes(call, value, axis, keepdims), call.dtype(value.dtype)
    if ord not in (None, 1, 2, math.inf) or (ord is not None and len(axes) > 1):
        raise error(call.name, "a kernel has the norms 1, 2 and inf of vectors, and Frobenius's")
    value = apply("abs", converted(value, _working(own)))
    value = value if ord in (1, math.inf) else apply("mul", value, value)
    for one in axes:
        value = (_native.amax if ord == math.inf else _native.sum)(value, one, keepdims)
    return call.result(value if ord in (1, math.inf) else root(value), own)


def flattened(value: Value) -> Value:
    return _native.reshape(value, [functools.reduce(_native.Index.mul, value.shape, ONE)])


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
        value = call.value(x)
        value = converted(value, call.dtype(value.dtype))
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


def matmul(call: Call, x: Any, other: Any) -> Array:
    a, b = call.value(x), call.value(other)
    dtype = call.dtype(a.dtype)
    if not _native.is_float(dtype) and dtype is not DType.INT8:
        raise error(
            call.name, f"a kernel multiplies matrices of floats or INT8, not of {dtype.name}"
        )
    return call.result(product_of_any_rank(converted(a, dtype), converted(b, dtype)), dtype)


def dot(call: Call, x: Any, other: Any) -> Array:
    ranks = [len(call.value(one).shape) for one in (x, other)]
    if ranks[1] > 2:
        raise error(call.name, "a kernel has it for a vector or a matrix on the right; use `@`")
    return (elementwise("mul", 2) if 0 in ranks else matmul)(call, x, other)


def outer(call: Call, x: Any, other: Any) -> Array:
    dtype = call.dtype(DType.FP32)
    a, b = (converted(flattened(call.value(one)), _working(dtype)) for one in (x, other))
    return call.result(apply("mul", _native.unsqueeze(a, 1), b), dtype)


def vecdot(call: Call, x: Any, other: Any, *, axis: int = -1) -> Array:
    a, b = call.value(x), call.value(other)
    dtype = call.dtype(a.dtype)
    # Each operand has its own `axis`, and only the other axes broadcast.
    a, b = (
        _last(converted(one, _working(dtype)), call.axis(axis, len(one.shape))) for one in (a, b)
    )
    if a.shape[-1].equal(b.shape[-1]).constant() == 0 and call.rules is NUMPY:
        raise error(call.name, "the vectors must have one length")
    total = _native.amax if dtype is DType.BOOL else _native.sum
    return call.result(total(apply("mul", a, b), -1, False), dtype)


def _last(value: Value, axis: int) -> Value:
    """Moves an axis to the end, and keeps the order of the others."""
    for place in range(axis, len(value.shape) - 1):
        value = _native.transpose(value, place, place + 1)
    return value


def refuse_if_unpacked(name: str, dtype: DType) -> None:
    """Refuses the dtypes that an Array cannot have: the 4-bit ones and FP8E8M0."""
    if dtype in FOUR_BIT_DTYPES or dtype is DType.FP8E8M0:
        raise error(
            name,
            f"a kernel has rules of its own for {dtype.name}, so annotate its parameters as Tensor",
        )


def astype(call: Call, x: Any, dtype: Any, *, copy: bool = True) -> Array:
    array, wanted = call.array(x), dtype_from(call.name, dtype)
    if wanted is array._dtype or call.rules is LANGUAGE:
        return array if not copy and wanted is array._dtype else call.result(array._read(), wanted)
    refuse_if_unpacked(call.name, wanted)
    value = array._read()
    if wanted is DType.FP8E4M3 and call.rules is PYTORCH:
        # Whether what is too large becomes NaN or the greatest number depends on the version.
        huge = (call.rules.sample(DType.FP32, 0) * 1e9).to(call.rules.spell(wanted))
        if not huge.float().isnan():
            value = _native.cast(
                value, wanted, _native.CastMode.CAST_NONE, _native.SaturationMode.ON
            )
    return call.result(value, wanted)
