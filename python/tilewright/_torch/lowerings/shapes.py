"""Lowers views, constants, and the operators that join, pad and repeat tensors."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from tilewright import _native
from tilewright._arrays.arithmetic import apply
from tilewright._native import Index, Value
from tilewright._torch.lowerings.tables import FOR_INFERENCE, FREE, lowers
from tilewright._torch.values import Site, Tensor, expression_of, holds_numbers


@lowers("view _unsafe_view reshape unsqueeze squeeze squeeze.dim squeeze.dims alias detach", FREE)
def _reshape(_site: Site, x: Tensor, *_how: Any) -> Value:
    return x.value  # Every result is then reshaped to its node's shape.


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


def start_of(site: Site, x: Tensor, dim: int, start: Any) -> Index:
    """Where a slice starts. A negative position counts from the end."""
    start = start or 0
    # The usual cases get no maximum, so that the builder can tell where the slice ends.
    if expression_of(start).is_nonnegative:
        return site.index(start)
    from_front = start + x.fake.shape[dim]
    if expression_of(start).is_negative and expression_of(from_front).is_nonnegative:
        return site.index(from_front)
    first = site.index(start)
    return first.add(x.value.shape[dim].mul(first.less(Index(0)))).max(Index(0))


@lowers("slice.Tensor", FREE)
def _slice(
    site: Site, x: Tensor, dim: int = 0, start: Any = None, end: Any = None, step: Any = 1
) -> Value:
    first, length = start_of(site, x, dim, start), site.index(site.result.shape[dim])
    return _native.checked_slice(x.value, dim, first, length, site.index(step))


@lowers("select.int", FREE)
def _select(site: Site, x: Tensor, dim: int, index: Any) -> Value:
    return _native.checked_slice(x.value, dim, start_of(site, x, dim, index), Index(1), Index(1))


@lowers("full full_like", FREE)
def _full(site: Site, _like: Any, fill_value: Any, **_options: Any) -> Value:
    return site.broadcast(site.operand(fill_value, site.dtype))


lowers("ones ones_like", FREE)(partial(_full, fill_value=1))
lowers("zeros zeros_like", FREE)(partial(_full, fill_value=0))


@lowers("fill.Scalar", FREE)
def _fill(site: Site, like: Any, value: Any) -> Value:
    return _full(site, like, value)


@lowers("new_full", FREE)
def _new_full(site: Site, like: Any, _shape: Any, fill_value: Any, **_options: Any) -> Value:
    return _full(site, like, fill_value)


lowers("new_ones", FREE)(partial(_new_full, fill_value=1))
lowers("new_zeros", FREE)(partial(_new_full, fill_value=0))
READS_NO_ELEMENT = {
    operator
    for operator, lower in FREE.items()
    if getattr(lower, "func", lower) in (_full, _fill, _new_full)
}
"""The operators that take a tensor only for its shape or its dtype."""


def _positions(site: Site) -> Value:
    """0, 1, 2 and so on, for a result with one axis."""
    return _native.positions_in(site.broadcast(site.operand(0, torch.bool)), 0)


@lowers("arange.start arange.start_step", FREE)
def _range(site: Site, start: Any, _end: Any, step: Any = 1, **_options: Any) -> Value:
    wide = torch.float64 if site.dtype.is_floating_point else torch.int64
    first, steps, stride = (site.operand(one, wide) for one in (start, _positions(site), step))
    return apply("add", first, apply("mul", steps, stride))


@lowers("arange", FREE)
def _range_from_zero(site: Site, _end: Any, **_options: Any) -> Value:
    return _positions(site)


@lowers("scalar_tensor", FREE)
def _scalar(site: Site, number: Any, **_options: Any) -> Value:
    return site.operand(number, site.dtype)


@lowers("cat", FOR_INFERENCE)
def _cat(site: Site, pieces: Sequence[Tensor], dim: int = 0) -> Value:
    values = [site.operand(piece, site.dtype) for piece in pieces]
    return values[0] if len(values) == 1 else _native.concat(values, dim)


@lowers("stack", FOR_INFERENCE)
def _stack(site: Site, pieces: Sequence[Tensor], dim: int = 0) -> Value:
    shape = site.shape()
    shape[dim] = Index(1)
    return _native.concat(
        [_native.reshape(site.operand(piece, site.dtype), shape) for piece in pieces], dim
    )


@lowers("repeat", FOR_INFERENCE)
def _repeat(site: Site, x: Tensor, repeats: Sequence[Any]) -> Value:
    # Each axis gets another before it, along which it repeats. The last reshape merges each pair.
    sizes = [1] * (len(repeats) - x.fake.ndim) + [*x.fake.shape]
    pairs = [
        pair for each in zip(repeats, sizes, strict=True) for pair in ((each[0], 1), (1, each[1]))
    ]
    pairs = [(count, size) for count, size in pairs if expression_of(count * size) != 1]
    spread = _native.reshape(x.value, site.shape([size for _, size in pairs]))
    return _native.expand(spread, site.shape([count * size for count, size in pairs]))


@lowers("roll", FOR_INFERENCE)
def _roll(site: Site, x: Tensor, shifts: Sequence[Any], dims: Sequence[int] = ()) -> Value:
    value = x.value if dims else _native.reshape(x.value, site.shape([x.fake.numel()]))
    for shift, dim in zip(shifts, dims or [0], strict=True):
        size = value.shape[dim]
        moved = site.index(shift).mod(size).add(size).mod(size)
        pieces = [(size.sub(moved), moved), (Index(0), size.sub(moved))]
        value = _native.concat(
            [_native.checked_slice(value, dim, *one, Index(1)) for one in pieces], dim
        )
    return value


@lowers("constant_pad_nd", FOR_INFERENCE)
def _pad(site: Site, x: Tensor, pad: Sequence[Any], value: Any = 0) -> Value:
    pairs = zip(pad[::2], pad[1::2], strict=True)
    margins = [(site.index(before), site.index(after)) for before, after in pairs]
    if all(one.constant() == 0 for pair in margins for one in pair):
        return x.value
    overflows = site.dtype.is_floating_point and torch.finfo(site.dtype).max < abs(value) < math.inf
    if overflows or not holds_numbers(
        site.dtype, [int(value) if float(value).is_integer() else value]
    ):
        raise _native.UserError("its dtype may not hold a number")
    return _native.pad(x.value, margins[::-1], site.operand(value, site.dtype))


def _triangle(keep: Any, site: Site, x: Tensor, diagonal: Any = 0) -> Value:
    kept: Value = keep(x.value, site.index(diagonal))
    return kept


lowers("tril", FOR_INFERENCE)(partial(_triangle, _native.tril))
lowers("triu", FOR_INFERENCE)(partial(_triangle, _native.triu))
