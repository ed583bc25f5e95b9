"""The libraries' element-wise functions and casts."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from tilewright import _native
from tilewright._arrays.array import Array
from tilewright._arrays.calls import Call, Function, is_number
from tilewright._arrays.rules import LANGUAGE, NUMPY, PYTORCH
from tilewright._language.enums import FOUR_BIT_DTYPES, dtype_from
from tilewright._language.floats import is_run_time_float
from tilewright._language.scalars import origin_of, to_number
from tilewright._language.tensor import converted
from tilewright._language.trace import error
from tilewright._native import DType, Number, Value

Formula = Callable[..., Value]
_HALVES = (DType.FP16, DType.BF16)


def apply(name: str, *operands: Value | Number | float) -> Value:
    given = [Number(one) if isinstance(one, int | float) else one for one in operands]
    return _native.elementwise(name, given)


def working_dtype(dtype: DType) -> DType:
    """The dtype to compute in: FP32 for 16-bit floats, so as to round once, and UINT8 for BOOL."""
    return DType.FP32 if dtype in _HALVES else DType.UINT8 if dtype is DType.BOOL else dtype


def _operand(call: Call, given: Any, dtype: DType, working: DType) -> Value:
    """Converts an operand to its promoted `dtype`, and then to the `working` dtype.

    PyTorch does not round a number or a 0-d tensor to a 16-bit float, so under its rules those go
    straight to `working`.
    """
    if is_number(given) and not is_run_time_float(given) and not _native.is_float(dtype):
        # Unlike a cast, this refuses an integer that is out of range.
        zero, number = converted(call.value(0), working), to_number(call.name, given)
        try:
            return apply("add", zero, number)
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
        operands = [_operand(call, one, own, working_dtype(own)) for one in given]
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
        operands = [
            converted(_operand(call, one, dtype, working_dtype(dtype)), dtype) for one in given
        ]
        return call.result(apply(name, *(converted(one, working_dtype(dtype)) for one in operands)))

    return function


def predicate(name: str) -> Function:
    """A function that gives BOOL, whatever the dtypes of its operands."""

    def function(call: Call, x: Any, *others: Any) -> Array:
        values = [call.value(one) for one in (x, *others)]
        return call.result(
            apply(name, *(converted(one, working_dtype(one.dtype)) for one in values))
        )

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
    choices = [
        converted(_operand(call, one, dtype, working_dtype(dtype)), dtype) for one in (x, other)
    ]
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
    value = _operand(call, x, dtype, working_dtype(dtype))
    for name, beyond, bound in (("maximum", "lt", min), ("minimum", "gt", max)):
        if bound is None:
            continue
        limit = _operand(call, bound, dtype, working_dtype(dtype))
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
