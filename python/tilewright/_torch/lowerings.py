"""Lowers PyTorch's operators to the builder's operations.

A lowering takes a Site and the node's arguments, and returns a value. `region.py` then casts and
reshapes that value to the node's dtype and shape.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import torch

from tilewright import _native
from tilewright._native import Index, Value
from tilewright._torch.values import Site, Tensor, cast, computed_as, expression_of

aten, prims = torch.ops.aten, torch.ops.prims
Lowering = Callable[..., Value]

COMPUTED: dict[Any, Lowering] = {}
"""The lowerings of the operators that compute new values."""
FREE: dict[Any, Lowering] = {}
"""The lowerings of views and constants. These cost nothing, so each reader can repeat them."""
CHECKS_NUMBERS = {
    aten.clamp.default,
    aten.clamp_max.default,
    aten.clamp_min.default,
    aten.full.default,
    aten.full_like.default,
    aten.pow.Tensor_Scalar,
    aten.scalar_tensor.default,
}
"""The operators in which PyTorch ignores or refuses an integer argument that is out of range.

Other operators wrap such an integer to the dtype, as our kernels do.
"""


def lowers(names: str, table: dict[Any, Lowering] = COMPUTED) -> Callable[[Lowering], Lowering]:
    """Registers a lowering for operators named as in "sum sum.dim_IntList prims::sum"."""

    def register(lowering: Lowering) -> Lowering:
        for name in names.split():
            packet, _, overload = name.removeprefix("prims::").partition(".")
            space = prims if name.startswith("prims::") else aten
            table[getattr(getattr(space, packet), overload or "default")] = lowering
        return lowering

    return register


def apply(name: str, *operands: Value) -> Value:
    return _native.elementwise(name, list(operands))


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
lowers("div.Tensor div.Scalar prims::div")(partial(_mul_or_div, "div"))


def _add_or_sub(name: str, site: Site, a: Any, b: Any, alpha: Any = 1) -> Value:
    x, y, scale = site.promoted(a, b, alpha)
    is_one = isinstance(alpha, int | float) and alpha == 1
    return apply(name, x, y if is_one else apply("mul", y, scale))


lowers("add.Tensor add.Scalar")(partial(_add_or_sub, "add"))
lowers("sub.Tensor sub.Scalar")(partial(_add_or_sub, "sub"))


@lowers("pow.Tensor_Scalar")
def _power(site: Site, x: Tensor, exponent: Any) -> Value:
    # PyTorch computes `x ** 0.5` and `x ** -0.5` as sqrt and rsqrt, except in FP16 on the CPU. They
    # differ from pow at -0 and -inf.
    takes_roots = not (site.dtype == torch.float16 and site.result.is_cpu)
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


@lowers("clone _to_copy prims::convert_element_type prims::copy_strided")
def _convert(_site: Site, x: Tensor, *_how: Any, **_options: Any) -> Value:
    return x.value


@lowers("copy")
def _copy(site: Site, _old: Tensor, source: Tensor, non_blocking: bool = False) -> Value:
    return site.broadcast(source.value)


def _reduced(combine: Callable[[Value, int, bool], Value], value: Value, dim: Any) -> Value:
    rank = len(value.shape)
    axes = [dim] if isinstance(dim, int) else dim or range(rank)
    for axis in sorted({axis % rank for axis in axes}, reverse=True):
        value = combine(value, axis, True)
    return value


def _reduction(
    combine: Any, site: Site, x: Tensor, dim: Any = None, *_keepdim: Any, **_options: Any
) -> Value:
    return _reduced(combine, site.promoted(x)[0], dim)


@lowers("sum sum.dim_IntList prims::sum")
def _sum(site: Site, x: Tensor, *args: Any, **options: Any) -> Value:
    # A boolean sum is an "any". Booleans are computed as bytes, and adding 256 would wrap to 0.
    return _reduction(
        _native.amax if site.dtype == torch.bool else _native.sum, site, x, *args, **options
    )


lowers("prod prod.dim_int")(partial(_reduction, _native.prod))
lowers("amax max")(partial(_reduction, _native.amax))
lowers("amin min")(partial(_reduction, _native.amin))


def _any_or_all(
    combine: Any, _site: Site, x: Tensor, dim: Any = None, keepdim: bool = False
) -> Value:
    # Cast to bool explicitly, and not to the result's dtype: for a UINT8 input that is UINT8, which
    # would keep values other than 0 and 1.
    return _reduced(combine, cast(cast(x.value, torch.bool), torch.uint8), dim)


lowers("any any.dim")(partial(_any_or_all, _native.amax))
lowers("all all.dim")(partial(_any_or_all, _native.amin))


@lowers("mean mean.dim")
def _mean(site: Site, x: Tensor, dim: Any = None, *_keepdim: Any, **_options: Any) -> Value:
    sizes = [x.fake.shape[axis] for axis in dim] if dim and x.fake.ndim else x.fake.shape
    count = site.operand(math.prod(sizes), computed_as(site.dtype))
    return apply("div", _reduction(_native.sum, site, x, dim), count)


def _arg_reduction(
    find: Any, site: Site, x: Tensor, dim: int | None = None, keepdim: bool = False
) -> Value:
    value = (
        x.value if dim is not None else _native.reshape(x.value, [reduce(Index.mul, x.value.shape)])
    )
    return _reduced(find, value, dim)


lowers("argmax")(partial(_arg_reduction, _native.argmax))
lowers("argmin")(partial(_arg_reduction, _native.argmin))


@lowers("view _unsafe_view reshape unsqueeze squeeze squeeze.dim squeeze.dims alias detach", FREE)
def _reshape(_site: Site, x: Tensor, *_how: Any) -> Value:
    return x.value  # `region.py` reshapes every result to its node's shape.


@lowers("permute", FREE)
def _permute(_site: Site, x: Tensor, dims: Sequence[int]) -> Value:
    return _native.permute(x.value, [axis % len(dims) for axis in dims] or [0])


@lowers("transpose.int t", FREE)
def _transpose(site: Site, x: Tensor, first: int = 0, second: int = -1) -> Value:
    order = list(range(len(x.value.shape)))
    order[first], order[second] = order[second], order[first]
    return _permute(site, x, order)


@lowers("expand", FREE)
def _expand(site: Site, x: Tensor, *_sizes: Any, **_options: Any) -> Value:
    return site.broadcast(x.value)


@lowers("prims::broadcast_in_dim", FREE)
def _broadcast(site: Site, x: Tensor, shape: Sequence[Any], dims: Sequence[int]) -> Value:
    own = dict(zip(dims, x.value.shape, strict=False))
    sizes = [own.get(axis, Index(1)) for axis in range(max(len(shape), 1))]
    return site.broadcast(_native.reshape(x.value, sizes))


def _narrow(site: Site, x: Tensor, dim: int, start: Any, length: Any) -> Value:
    size, first = x.value.shape[dim], site.index(start)
    first = first.add(size.mul(first.less(Index(0)))).max(Index(0))
    shape, offsets = list(x.value.shape), [Index(0)] * len(x.value.shape)
    shape[dim], offsets[dim] = site.index(length), first
    return _native.view(x.value, shape, offsets, shape)


@lowers("slice.Tensor", FREE)
def _slice(
    site: Site, x: Tensor, dim: int = 0, start: Any = None, end: Any = None, step: Any = 1
) -> Value:
    return _narrow(site, x, dim, 0 if start is None else start, site.result.shape[dim])


@lowers("select.int", FREE)
def _select(site: Site, x: Tensor, dim: int, index: Any) -> Value:
    return _narrow(site, x, dim, index, 1)


@lowers("full full_like", FREE)
def _full(site: Site, _like: Any, fill_value: Any, **_options: Any) -> Value:
    return site.broadcast(site.operand(fill_value, site.dtype))


lowers("ones ones_like", FREE)(partial(_full, fill_value=1))
lowers("zeros zeros_like", FREE)(partial(_full, fill_value=0))


@lowers("scalar_tensor", FREE)
def _scalar(site: Site, number: Any, **_options: Any) -> Value:
    return site.operand(number, site.dtype)
