"""The element-wise operations. The C++ builder defines them, and this gives each a signature."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from tilewright import _native
from tilewright._language.enums import DataType, PrecisionType, native_dtype
from tilewright._language.operations.apply import Operand, apply, result
from tilewright._language.scalars import to_int
from tilewright._language.tensor import Tensor, value_of
from tilewright._language.trace import error
from tilewright._native import CastMode, SaturationMode

_HIGH = PrecisionType.HIGH_PRECISION
_Function = TypeVar("_Function")


class _Unary(Protocol):
    def __call__(self, input: Tensor, precision_type: PrecisionType = ...) -> Tensor: ...
    def __get__(self, input: Any, owner: Any, /) -> Callable[..., Tensor]: ...


class _Binary(Protocol):
    def __call__(
        self, input: Operand, other: Operand, precision_type: PrecisionType = ...
    ) -> Tensor: ...
    def __get__(self, input: Any, owner: Any, /) -> Callable[..., Tensor]: ...


def _named(name: str, function: _Function) -> _Function:
    function.__name__ = function.__qualname__ = name  # type: ignore[attr-defined]
    function.__doc__ = f"Element-wise {name}."
    return function


def _unary(name: str) -> _Unary:
    def operation(input: Tensor, precision_type: PrecisionType = _HIGH) -> Tensor:
        return apply(name, input)

    return _named(name, operation)


def _binary(name: str) -> _Binary:
    def operation(input: Operand, other: Operand, precision_type: PrecisionType = _HIGH) -> Tensor:
        return apply(name, input, other)

    return _named(name, operation)


acos = _unary("acos")
acosh = _unary("acosh")
asin = _unary("asin")
asinh = _unary("asinh")
atan = _unary("atan")
atanh = _unary("atanh")
bitwise_not = _unary("bitwise_not")
cbrt = _unary("cbrt")
ceil = _unary("ceil")
cos = _unary("cos")
cosh = _unary("cosh")
erf = _unary("erf")
erfc = _unary("erfc")
exp = _unary("exp")
exp2 = _unary("exp2")
expm1 = _unary("expm1")
floor = _unary("floor")
isfinite = _unary("isfinite")
isinf = _unary("isinf")
isnan = _unary("isnan")
log = _unary("log")
log10 = _unary("log10")
log1p = _unary("log1p")
log2 = _unary("log2")
logical_not = _unary("logical_not")
relu = _unary("relu")
rsqrt = _unary("rsqrt")
sigmoid = _unary("sigmoid")
sign = _unary("sign")
signbit = _unary("signbit")
sin = _unary("sin")
sinh = _unary("sinh")
sqrt = _unary("sqrt")
tan = _unary("tan")
tanh = _unary("tanh")
trunc = _unary("trunc")

bitwise_and = _binary("bitwise_and")
bitwise_left_shift = _binary("bitwise_left_shift")
bitwise_or = _binary("bitwise_or")
bitwise_right_shift = _binary("bitwise_right_shift")
bitwise_xor = _binary("bitwise_xor")
ceil_div = _binary("ceil_div")
copysign = _binary("copysign")
div = _binary("div")
eq = _binary("eq")
expand_exp_dif = _binary("expand_exp_dif")
floor_div = _binary("floor_div")
floor_divide = _binary("floor_divide")
fmod = _binary("fmod")
gcd = _binary("gcd")
ge = _binary("ge")
gt = _binary("gt")
hypot = _binary("hypot")
le = _binary("le")
logical_and = _binary("logical_and")
logical_or = _binary("logical_or")
logical_xor = _binary("logical_xor")
lt = _binary("lt")
maximum = _binary("maximum")
minimum = _binary("minimum")
ne = _binary("ne")
remainder = _binary("remainder")
greater = gt


def add(input_tensor: Operand, other: Operand) -> Tensor:
    return apply("add", input_tensor, other)


def sub(input_tensor: Operand, other: Operand) -> Tensor:
    return apply("sub", input_tensor, other)


def mul(input_tensor: Operand, other: Operand) -> Tensor:
    return apply("mul", input_tensor, other)


def neg(a: Tensor) -> Tensor:
    return apply("neg", a)


def abs(a: Tensor) -> Tensor:
    return apply("abs", a)


def reciprocal(a: Tensor, precision_type: PrecisionType = _HIGH) -> Tensor:
    return apply("reciprocal", a)


def pow(base: Operand, other: Operand, precision_type: PrecisionType = _HIGH) -> Tensor:
    return apply("pow", base, other)


def atan2(y: Operand, x: Operand) -> Tensor:
    return apply("atan2", y, x)


def where(condition: Tensor, input: Operand, other: Operand) -> Tensor:
    """`input` where the BOOL `condition` holds, else `other`. Two numbers give FP32."""
    return apply("where", condition, input, other)


def clip(input: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """Limits `input` to the range from `min` to `max`. Where `min > max`, the result is `max`."""
    if min is None:
        return +input if max is None else apply("minimum", input, max)
    return apply("maximum", input, min) if max is None else apply("clip", input, min, max)


def axpy_(y: Tensor, x: Tensor, alpha: Operand = 1.0) -> Tensor:
    """Adds `alpha * x` to `y`, and returns `y`."""
    y.move(y + x * alpha)
    return y


def lrelu(other: Tensor, negative_slope: Operand = 0.01) -> Tensor:
    return apply("lrelu", other, negative_slope)


def prelu(self: Tensor, weight: Tensor) -> Tensor:
    """Like `lrelu`, with one slope for all of `self`, or one for each position along axis 1."""
    value = _native.prelu(value_of("prelu", self), value_of("prelu", weight))
    return result("prelu", value, self, weight)


def round(input: Tensor, decimals: int = 0) -> Tensor:
    """Rounds to `decimals` places, with ties going to the even digit."""
    value = _native.round(value_of("round", input), to_int("round", decimals, bits=16))
    return result("round", value, input)


def cast(
    input: Tensor,
    dtype: DataType,
    mode: CastMode = CastMode.CAST_NONE,
    satmode: SaturationMode = SaturationMode.OFF,
) -> Tensor:
    """Converts to `dtype`.

    By default, a float is truncated when it becomes an integer, and an integer that overflows
    wraps.
    """
    if not isinstance(mode, CastMode) or not isinstance(satmode, SaturationMode):
        raise error("cast", f"needs a CastMode and a SaturationMode, not {mode!r} and {satmode!r}")
    value = _native.cast(value_of("cast", input), native_dtype("cast", dtype), mode, satmode)
    return result("cast", value, input, like=input)
