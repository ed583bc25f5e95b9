"""Lowers the element-wise operators."""

import math
from functools import partial
from typing import Any

import torch

from tilewright import _native
from tilewright._arrays.arithmetic import apply
from tilewright._native import Value
from tilewright._torch.lowerings.tables import aten, lowers
from tilewright._torch.values import (
    Site,
    Tensor,
    cast,
    computed_as,
    expression_of,
    holds_numbers,
    is_on_host,
)

CHECKS_NUMBERS = {
    aten.clamp.default,
    aten.clamp_max.default,
    aten.clamp_min.default,
    aten.fill.Scalar,
    aten.scatter.value,
    aten.full.default,
    aten.full_like.default,
    aten.new_full.default,
    aten.pow.Tensor_Scalar,
    aten.scalar_tensor.default,
}
"""The operators in which PyTorch ignores or refuses an integer argument that is out of range.

Other operators wrap such an integer to the dtype, as our kernels do.
"""


def _promote_and_apply(name: str, site: Site, *operands: Any) -> Value:
    return apply(name, *site.promoted(*operands))


def _comparison(name: str, site: Site, a: Tensor, b: Any) -> Value:
    other = b.fake if isinstance(b, Tensor) else 1 if isinstance(b, torch.SymInt) else b
    dtype = torch.result_type(a.fake, other)
    return apply(name, *(cast(site.operand(x, dtype), computed_as(dtype)) for x in (a, b)))


def _predicate(name: str, _site: Site, x: Tensor) -> Value:
    return apply(name, cast(x.value, computed_as(x.fake.dtype)))


def _bitwise(name: str, site: Site, *operands: Any) -> Value:
    return apply(name, *(site.operand(one, site.dtype) for one in operands))


# The element-wise operators that have the same name in PyTorch and in the builder.
_SAME_NAME = """abs acos acosh asin asinh atan atan2 atanh ceil copysign.Tensor cos cosh erf erfc
exp exp2 expm1 floor hypot log log10 log1p log2 maximum minimum neg pow.Scalar
pow.Tensor_Tensor reciprocal relu round rsqrt sigmoid sign sin sinh sqrt tan tanh trunc"""
for _name in _SAME_NAME.split():
    lowers(_name)(partial(_promote_and_apply, _name.partition(".")[0]))
lowers("clamp_min clamp_min.Tensor")(partial(_promote_and_apply, "maximum"))
lowers("clamp_max clamp_max.Tensor")(partial(_promote_and_apply, "minimum"))
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    lowers(f"{_name}.Tensor {_name}.Scalar")(partial(_comparison, _name))
for _name in ("and", "or", "xor"):
    lowers(f"bitwise_{_name}.Tensor bitwise_{_name}.Scalar logical_{_name}")(
        partial(_bitwise, f"bitwise_{_name}")
    )
for _name, _short in [("left", "__lshift__"), ("right", "__rshift__")]:
    _overloads = f"{_short}.Scalar {_short}.Tensor bitwise_{_name}_shift.Tensor"
    lowers(f"{_overloads} bitwise_{_name}_shift.Tensor_Scalar")(
        partial(_bitwise, f"bitwise_{_name}_shift")
    )
lowers("bitwise_not logical_not")(partial(_bitwise, "bitwise_not"))
for _name in ("isnan", "signbit"):
    lowers(_name)(partial(_predicate, _name))


def _mul_or_div(name: str, site: Site, a: Any, b: Any) -> Value:
    # PyTorch does not round a one-element second operand, such as a loss scale, to 16 bits. Passing
    # the bare Value makes `Site.promoted` skip that rounding too.
    is_one_element = isinstance(b, Tensor) and all(
        expression_of(size) == 1 for size in b.fake.shape
    )
    return _promote_and_apply(
        name, site, a, b.value if is_one_element and site.dtype.is_floating_point else b
    )


lowers("mul.Tensor mul.Scalar")(partial(_mul_or_div, "mul"))
lowers("div.Tensor div.Scalar true_divide.Tensor prims::div")(partial(_mul_or_div, "div"))


def _add_or_sub(name: str, site: Site, a: Any, b: Any, alpha: Any = 1) -> Value:
    x, y, scale = site.promoted(a, b, alpha)
    is_one = isinstance(alpha, int | float) and alpha == 1
    return apply(name, x, y if is_one else apply("mul", y, scale))


lowers("add.Tensor add.Scalar")(partial(_add_or_sub, "add"))
lowers("sub.Tensor sub.Scalar")(partial(_add_or_sub, "sub"))


def _divisor(site: Site, b: Any) -> Any:
    # PyTorch raises an error for an integer division by zero, and a kernel cannot.
    is_nonzero = isinstance(b, int | torch.SymInt) and expression_of(b).is_nonzero
    if not site.dtype.is_floating_point and not (is_nonzero and holds_numbers(site.dtype, [b])):
        raise _native.UserError("its integer divisor may be zero")
    return site.operand(b, site.dtype)


def _remainder(name: str, site: Site, a: Any, b: Any) -> Value:
    return _promote_and_apply(name, site, site.operand(a, site.dtype), _divisor(site, b))


lowers("remainder.Tensor remainder.Scalar remainder.Scalar_Tensor")(
    partial(_remainder, "remainder")
)
lowers("fmod.Tensor fmod.Scalar")(partial(_remainder, "fmod"))


@lowers("floor_divide div.Tensor_mode div.Scalar_mode")
def _divide(site: Site, a: Any, b: Any, rounding_mode: str | None = "floor") -> Value:
    if rounding_mode is None:
        return _mul_or_div("div", site, a, b)
    if computed_as(site.dtype) != site.dtype:
        raise _native.UserError("PyTorch rounds its 16-bit steps in ways of its own")
    x, y = site.operand(a, site.dtype), _divisor(site, b)
    if rounding_mode == "floor":
        return apply("floor_divide", x, y)
    if site.dtype.is_floating_point:
        return apply("trunc", apply("div", x, y))
    return apply("floor_div", apply("sub", x, apply("fmod", x, y)), y)


@lowers("prims::fma")
def _multiply_add(site: Site, a: Any, b: Any, c: Any) -> Value:
    x, y, z = site.promoted(a, b, c)
    return apply("add", apply("mul", x, y), z)


@lowers("pow.Tensor_Scalar")
def _power(site: Site, x: Tensor, exponent: Any) -> Value:
    # PyTorch computes `x ** 0.5` and `x ** -0.5` as sqrt and rsqrt, except in FP16 on the CPU. They
    # differ from pow at -0 and -inf.
    takes_roots = not (site.dtype == torch.float16 and is_on_host(site.result))
    if takes_roots and isinstance(exponent, float) and abs(exponent) == 0.5:
        return _promote_and_apply("sqrt" if exponent > 0 else "rsqrt", site, x)
    return _promote_and_apply("pow", site, x, exponent)


@lowers("isinf")
def _is_infinite(site: Site, x: Tensor) -> Value:
    dtype = torch.promote_types(x.fake.dtype, torch.float32)
    return apply("eq", apply("abs", cast(x.value, dtype)), site.operand(math.inf, dtype))


@lowers("where.self")
def _where(site: Site, condition: Tensor, a: Tensor, b: Tensor) -> Value:
    return apply(
        "where", cast(condition.value, torch.bool), *(site.operand(x, site.dtype) for x in (a, b))
    )


@lowers("clamp clamp.Tensor")
def _clamp(site: Site, x: Tensor, min: Any = None, max: Any = None) -> Value:
    (value,) = site.promoted(x)
    for name, bound in [("maximum", min), ("minimum", max)]:
        value = value if bound is None else apply(name, value, *site.promoted(bound))
    return value


@lowers("clone lift_fresh_copy _to_copy prims::convert_element_type prims::copy_strided")
def _convert(_site: Site, x: Tensor, *_how: Any, **_options: Any) -> Value:
    return x.value


@lowers("copy fill.Tensor")
def _copy(site: Site, _old: Tensor, source: Tensor, non_blocking: bool = False) -> Value:
    return site.broadcast(source.value)
