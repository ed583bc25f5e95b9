"""Lowers reductions and scans."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import torch

from tilewright import _native
from tilewright._arrays.arithmetic import apply
from tilewright._language.operations.reductions import root
from tilewright._native import Index, Value
from tilewright._torch.lowerings.tables import FOR_INFERENCE, lowers
from tilewright._torch.values import Site, Tensor, cast, computed_as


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


def shifted_exponentials(site: Site, x: Value, dim: Any) -> tuple[Value, Value]:
    """Returns `exp(x - peak)` and the peak. A row of -inf has the peak 0, and so gives zeros."""
    lowest, zero = site.promoted(-math.inf, 0.0)
    peak = _reduced(_native.amax, x, dim)
    peak = apply("where", apply("eq", peak, lowest), zero, peak)
    return apply("exp", apply("sub", x, peak)), peak


def inverse_total(site: Site, weights: Value, dim: int) -> Value:
    """What a softmax multiplies its exponentials by. For a row of zeros, that is 1."""
    zero, one = site.promoted(0.0, 1.0)
    total = _reduced(_native.sum, weights, dim)
    return apply("div", one, apply("where", apply("eq", total, zero), one, total))


@lowers("_safe_softmax")
def _safe_softmax(site: Site, x: Tensor, dim: int, dtype: Any = None) -> Value:
    weights, _ = shifted_exponentials(site, site.promoted(x)[0], dim)
    return apply("mul", weights, inverse_total(site, weights, dim))


@lowers("logsumexp")
def _log_sum_exp(site: Site, x: Tensor, dim: Any, keepdim: bool = False) -> Value:
    wide, highest = site.promoted(x, math.inf)
    weights, peak = shifted_exponentials(site, wide, dim)
    result = apply("add", apply("log", _reduced(_native.sum, weights, dim)), peak)
    return apply("where", apply("eq", peak, highest), peak, result)


@lowers("linalg_vector_norm")
def _vector_norm(
    site: Site, x: Tensor, ord: Any = 2, dim: Any = None, *_keepdim: Any, **_options: Any
) -> Value:
    wide, zero, power = site.promoted(x, 0.0, float(ord))
    size = apply("abs", wide)
    if math.isinf(ord):
        return _reduced(_native.amax if ord > 0 else _native.amin, size, dim)
    if ord == 0:
        return _reduced(_native.sum, cast(apply("ne", wide, zero), computed_as(site.dtype)), dim)
    if ord == 1:
        return _reduced(_native.sum, size, dim)
    if ord == 2:
        return root(_reduced(_native.sum, apply("mul", wide, wide), dim))
    total = _reduced(_native.sum, apply("pow", size, power), dim)
    return apply("pow", total, *site.promoted(1 / ord))


def _scan(combine: Any, site: Site, x: Tensor, dim: int, dtype: Any = None) -> Value:
    scanned: Value = combine(site.operand(x, site.dtype), dim)
    return scanned


lowers("cumsum", FOR_INFERENCE)(partial(_scan, _native.cumsum))
lowers("cumprod", FOR_INFERENCE)(partial(_scan, _native.cumprod))
