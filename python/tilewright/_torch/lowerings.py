"""The operators that we lower. Each gives a value, which is then cast to the result's dtype."""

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
FREE: dict[Any, Lowering] = {}
"""Views and constants, which each of their readers makes for itself."""
CHECKS_NUMBERS = {
    aten.clamp.default,
    aten.clamp_max.default,
    aten.clamp_min.default,
    aten.full.default,
    aten.full_like.default,
    aten.pow.Tensor_Scalar,
    aten.scalar_tensor.default,
}
"""PyTorch ignores or refuses an integer that these cannot hold, where other operators wrap it."""


def _lowers(names: str, table: dict[Any, Lowering] = COMPUTED) -> Callable[[Lowering], Lowering]:
    def register(lowering: Lowering) -> Lowering:
        for name in names.split():
            packet, _, overload = name.removeprefix("prims::").partition(".")
            space = prims if name.startswith("prims::") else aten
            table[getattr(getattr(space, packet), overload or "default")] = lowering
        return lowering

    return register


def _apply(name: str, *operands: Value) -> Value:
    return _native.elementwise(name, list(operands))


def _plain(name: str, site: Site, *operands: Any) -> Value:
    return _apply(name, *site.promoted(*operands))


def _compared(name: str, site: Site, a: Tensor, b: Any) -> Value:
    other = b.fake if isinstance(b, Tensor) else 1 if isinstance(b, torch.SymInt) else b
    dtype = torch.result_type(a.fake, other)
    return _apply(name, *(cast(site.operand(x, dtype), computed_as(dtype)) for x in (a, b)))


def _as_given(name: str, _site: Site, x: Tensor) -> Value:
    return _apply(name, cast(x.value, computed_as(x.fake.dtype)))


def _on_bits(name: str, site: Site, *operands: Any) -> Value:
    return _apply(name, *(site.operand(one, site.dtype) for one in operands))


_SAME = """abs acos acosh asin asinh atan atan2 atanh ceil copysign.Tensor cos cosh erf erfc exp
exp2 expm1 floor hypot log log10 log1p log2 maximum minimum neg pow.Scalar
pow.Tensor_Tensor reciprocal relu round rsqrt sigmoid sign sin sinh sqrt tan tanh trunc"""
for _name in _SAME.split():
    _lowers(_name)(partial(_plain, _name.partition(".")[0]))
_lowers("clamp_min clamp_min.Tensor")(partial(_plain, "maximum"))
_lowers("clamp_max clamp_max.Tensor")(partial(_plain, "minimum"))
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    _lowers(f"{_name}.Tensor {_name}.Scalar")(partial(_compared, _name))
for _name in ("and", "or", "xor"):
    _lowers(f"bitwise_{_name}.Tensor bitwise_{_name}.Scalar logical_{_name}")(
        partial(_on_bits, f"bitwise_{_name}")
    )
_lowers("bitwise_not logical_not")(partial(_on_bits, "bitwise_not"))
for _name in ("isnan", "signbit"):
    _lowers(_name)(partial(_as_given, _name))


def _by_factor(name: str, site: Site, a: Any, b: Any) -> Value:
    # PyTorch does not round a lone factor, such as a loss scale, to 16 bits.
    is_lone = isinstance(b, Tensor) and all(expression_of(size) == 1 for size in b.fake.shape)
    return _plain(name, site, a, b.value if is_lone and site.dtype.is_floating_point else b)


_lowers("mul.Tensor mul.Scalar")(partial(_by_factor, "mul"))
_lowers("div.Tensor div.Scalar prims::div")(partial(_by_factor, "div"))


def _scaled(name: str, site: Site, a: Any, b: Any, alpha: Any = 1) -> Value:
    x, y, scale = site.promoted(a, b, alpha)
    is_one = isinstance(alpha, int | float) and alpha == 1
    return _apply(name, x, y if is_one else _apply("mul", y, scale))


_lowers("add.Tensor add.Scalar")(partial(_scaled, "add"))
_lowers("sub.Tensor sub.Scalar")(partial(_scaled, "sub"))


@_lowers("pow.Tensor_Scalar")
def _power(site: Site, x: Tensor, exponent: Any) -> Value:
    # PyTorch takes these for roots, whose special values differ, except in FP16 on the CPU.
    takes_roots = not (site.dtype == torch.float16 and site.result.is_cpu)
    if takes_roots and isinstance(exponent, float) and abs(exponent) == 0.5:
        return _plain("sqrt" if exponent > 0 else "rsqrt", site, x)
    return _plain("pow", site, x, exponent)


@_lowers("isinf")
def _is_infinite(site: Site, x: Tensor) -> Value:
    dtype = torch.promote_types(x.fake.dtype, torch.float32)
    return _apply("eq", _apply("abs", cast(x.value, dtype)), site.operand(math.inf, dtype))


@_lowers("where.self")
def _where(site: Site, condition: Tensor, a: Tensor, b: Tensor) -> Value:
    return _apply(
        "where", cast(condition.value, torch.bool), *(site.operand(x, site.dtype) for x in (a, b))
    )


@_lowers("clamp clamp.Tensor")
def _clamp(site: Site, x: Tensor, min: Any = None, max: Any = None) -> Value:
    (value,) = site.promoted(x)
    for name, bound in [("maximum", min), ("minimum", max)]:
        value = value if bound is None else _apply(name, value, *site.promoted(bound))
    return value


@_lowers("clone _to_copy prims::convert_element_type prims::copy_strided")
def _convert(_site: Site, x: Tensor, *_how: Any, **_options: Any) -> Value:
    return x.value


@_lowers("copy")
def _copy(site: Site, _old: Tensor, source: Tensor, non_blocking: bool = False) -> Value:
    return site.spread(source.value)


def _reduced(combine: Callable[[Value, int, bool], Value], value: Value, dim: Any) -> Value:
    rank = len(value.shape)
    axes = [dim] if isinstance(dim, int) else dim or range(rank)
    for axis in sorted({axis % rank for axis in axes}, reverse=True):
        value = combine(value, axis, True)
    return value


def _fold(
    combine: Any, site: Site, x: Tensor, dim: Any = None, *_keepdim: Any, **_options: Any
) -> Value:
    return _reduced(combine, site.promoted(x)[0], dim)


@_lowers("sum sum.dim_IntList prims::sum")
def _sum(site: Site, x: Tensor, *args: Any, **options: Any) -> Value:
    # Booleans are computed as bytes, whose sum would wrap to 0 at 256.
    return _fold(
        _native.amax if site.dtype == torch.bool else _native.sum, site, x, *args, **options
    )


_lowers("prod prod.dim_int")(partial(_fold, _native.prod))
_lowers("amax max")(partial(_fold, _native.amax))
_lowers("amin min")(partial(_fold, _native.amin))


def _truth(combine: Any, _site: Site, x: Tensor, dim: Any = None, keepdim: bool = False) -> Value:
    # The result's dtype will not do, being UINT8 for UINT8.
    return _reduced(combine, cast(cast(x.value, torch.bool), torch.uint8), dim)


_lowers("any any.dim")(partial(_truth, _native.amax))
_lowers("all all.dim")(partial(_truth, _native.amin))


@_lowers("mean mean.dim")
def _mean(site: Site, x: Tensor, dim: Any = None, *_keepdim: Any, **_options: Any) -> Value:
    sizes = [x.fake.shape[axis] for axis in dim] if dim and x.fake.ndim else x.fake.shape
    count = site.operand(math.prod(sizes), computed_as(site.dtype))
    return _apply("div", _fold(_native.sum, site, x, dim), count)


def _position(
    find: Any, site: Site, x: Tensor, dim: int | None = None, keepdim: bool = False
) -> Value:
    value = (
        x.value if dim is not None else _native.reshape(x.value, [reduce(Index.mul, x.value.shape)])
    )
    return _reduced(find, value, dim)


_lowers("argmax")(partial(_position, _native.argmax))
_lowers("argmin")(partial(_position, _native.argmin))


@_lowers("view _unsafe_view reshape unsqueeze squeeze squeeze.dim squeeze.dims alias detach", FREE)
def _reshape(_site: Site, x: Tensor, *_how: Any) -> Value:
    return x.value  # Every result is given its node's shape.


@_lowers("permute", FREE)
def _permute(_site: Site, x: Tensor, dims: Sequence[int]) -> Value:
    return _native.permute(x.value, [axis % len(dims) for axis in dims] or [0])


@_lowers("transpose.int t", FREE)
def _transpose(site: Site, x: Tensor, first: int = 0, second: int = -1) -> Value:
    order = list(range(len(x.value.shape)))
    order[first], order[second] = order[second], order[first]
    return _permute(site, x, order)


@_lowers("expand", FREE)
def _expand(site: Site, x: Tensor, *_sizes: Any, **_options: Any) -> Value:
    return site.spread(x.value)


@_lowers("prims::broadcast_in_dim", FREE)
def _broadcast(site: Site, x: Tensor, shape: Sequence[Any], dims: Sequence[int]) -> Value:
    own = dict(zip(dims, x.value.shape, strict=False))
    sizes = [own.get(axis, Index(1)) for axis in range(max(len(shape), 1))]
    return site.spread(_native.reshape(x.value, sizes))


def _part(site: Site, x: Tensor, dim: int, start: Any, length: Any) -> Value:
    size, first = x.value.shape[dim], site.index(start)
    first = first.add(size.mul(first.less(Index(0)))).max(Index(0))
    shape, offsets = list(x.value.shape), [Index(0)] * len(x.value.shape)
    shape[dim], offsets[dim] = site.index(length), first
    return _native.view(x.value, shape, offsets, shape)


@_lowers("slice.Tensor", FREE)
def _slice(
    site: Site, x: Tensor, dim: int = 0, start: Any = None, end: Any = None, step: Any = 1
) -> Value:
    return _part(site, x, dim, 0 if start is None else start, site.result.shape[dim])


@_lowers("select.int", FREE)
def _select(site: Site, x: Tensor, dim: int, index: Any) -> Value:
    return _part(site, x, dim, index, 1)


@_lowers("full full_like", FREE)
def _full(site: Site, _like: Any, fill_value: Any, **_options: Any) -> Value:
    return site.spread(site.operand(fill_value, site.dtype))


_lowers("ones ones_like", FREE)(partial(_full, fill_value=1))
_lowers("zeros zeros_like", FREE)(partial(_full, fill_value=0))


@_lowers("scalar_tensor", FREE)
def _scalar(site: Site, number: Any, **_options: Any) -> Value:
    return site.operand(number, site.dtype)
