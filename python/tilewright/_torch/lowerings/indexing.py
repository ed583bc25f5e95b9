"""Lowers the operators that read or write a tensor at positions.

Those that write are functional here: each gives an updated copy of its first argument. Where that
copy ends up in a graph's input, `Site.updatable` gives the input itself, and nothing is copied.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from tilewright import _native
from tilewright._arrays.arithmetic import apply
from tilewright._arrays.array import broadcast_to
from tilewright._native import Index, ScatterMode, Value
from tilewright._torch.lowerings.shapes import start_of
from tilewright._torch.lowerings.tables import FOR_INFERENCE, lowers
from tilewright._torch.values import Site, Tensor, cast, expression_of

UPDATES: dict[Any, Any] = {}
"""The lowerings of the operators that write into a copy of their first argument."""


@lowers("embedding", FOR_INFERENCE)
def _embedding(_site: Site, table: Tensor, tokens: Tensor, *_for_gradients: Any) -> Value:
    return _native.index_select(table.value, 0, tokens.value, "embedding")


@lowers("index_select", FOR_INFERENCE)
def _index_select(_site: Site, x: Tensor, dim: int, index: Tensor) -> Value:
    return _native.index_select(x.value, dim, index.value, "index_select")


@lowers("gather", FOR_INFERENCE)
def _gather(_site: Site, x: Tensor, dim: int, index: Tensor, sparse_grad: bool = False) -> Value:
    return _native.gather(x.value, dim, index.value, "gather")


@lowers("flip", FOR_INFERENCE)
def _flip(site: Site, x: Tensor, dims: Sequence[int]) -> Value:
    value = x.value
    for dim in dims:
        last = site.operand(value.shape[dim].sub(Index(1)), torch.int64)
        value = _native.gather(
            value, dim, apply("sub", last, _native.positions_in(value, dim)), "flip"
        )
    return value


def _expect_equal(shape: Sequence[Any], wanted: Sequence[Any]) -> None:
    """Tracing lets some mismatches through. The real operator then gives the error."""
    if [*map(expression_of, shape)] != [*map(expression_of, wanted)]:
        raise _native.UserError("its shapes may not agree")


def _indexed_axes(indices: Sequence[Tensor | None]) -> dict[int, Tensor]:
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    if any(index.fake.dtype in (torch.bool, torch.uint8) for index in given.values()):
        raise _native.UserError("it is indexed by a mask")
    return given


@lowers("index.Tensor _unsafe_index.Tensor", FOR_INFERENCE)
def _index(_site: Site, x: Tensor, indices: Sequence[Tensor | None]) -> Value:
    given = _indexed_axes(indices)
    others = [axis for axis in range(x.fake.ndim) if axis not in given]
    # As in NumPy, the axes of the indices come first, unless the indexed axes are neighbours.
    first = min(given) if max(given) - min(given) < len(given) else 0
    gathered = _native.permute(x.value, [*others[:first], *given, *others[first:]])
    return _native.index_along(gathered, first, [index.value for index in given.values()])


@lowers("index_put _unsafe_index_put", UPDATES)
def _index_put(
    site: Site, x: Tensor, indices: Sequence[Any], values: Tensor, accumulate: bool = False
) -> Value:
    source, mask = site.operand(values, site.dtype), indices[0]
    if len(indices) == 1 and mask.fake.dtype == torch.bool and not (values.fake.ndim or accumulate):
        _expect_equal(mask.fake.shape, x.fake.shape[: mask.fake.ndim])
        sizes = [*mask.fake.shape, *[1] * (x.fake.ndim - mask.fake.ndim)]
        target = site.updatable(x)
        target.assign(
            apply("where", _native.reshape(mask.value, site.shape(sizes)), source, x.value)
        )
        return target.load()

    given, target = _indexed_axes(indices), site.updatable(x)
    first, last = min(given), max(given)
    picked = torch.broadcast_shapes(*(index.fake.shape for index in given.values()))
    before, after = x.fake.shape[:first], x.fake.shape[last + 1 :]
    if last - first >= len(given):
        raise _native.UserError("its indexed axes are not neighbours")
    source = broadcast_to(source, site.shape([*before, *picked, *after]))
    source = _native.reshape(source, site.shape([*before, *(picked or [1]), *after]))
    _native.index_put_along(
        target, first, [one.value for one in given.values()], source, accumulate
    )
    return target.load()


def _scatter(
    mode: ScatterMode, site: Site, x: Tensor, dim: int, index: Tensor, source: Any
) -> Value:
    value = site.operand(source, site.dtype)
    if not isinstance(source, Tensor):
        value = broadcast_to(value, index.value.shape)
    target = site.updatable(x)
    target.scatter(dim, index.value, value, mode, False, "scatter")
    return target.load()


lowers("scatter.src scatter.value", UPDATES)(partial(_scatter, ScatterMode.NONE))
lowers("scatter_add", UPDATES)(partial(_scatter, ScatterMode.ADD))


def _update_slices(
    mode: ScatterMode,
    site: Site,
    x: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    alpha: Any = 1,
) -> Value:
    if source.fake.ndim != x.fake.ndim or alpha != 1:
        raise _native.UserError("its source is a scalar, or is scaled")
    fitting = [*x.fake.shape] or [1]
    fitting[dim] = index.fake.numel()
    _expect_equal(source.fake.shape or [1], fitting)
    sizes = [Index(1)] * len(source.value.shape)
    sizes[dim] = index.value.shape[0]
    spread = _native.expand(_native.reshape(index.value, sizes), source.value.shape)
    target = site.updatable(x)
    name = "index_copy" if mode == ScatterMode.NONE else "index_add"
    target.scatter(dim, spread, source.value, mode, False, name)
    return target.load()


lowers("index_copy", UPDATES)(partial(_update_slices, ScatterMode.NONE))
lowers("index_add", UPDATES)(partial(_update_slices, ScatterMode.ADD))


@lowers("slice_scatter", UPDATES)
def _slice_scatter(
    site: Site,
    x: Tensor,
    source: Tensor,
    dim: int = 0,
    start: Any = None,
    end: Any = None,
    step: Any = 1,
) -> Value:
    if expression_of(step) != 1:
        raise _native.UserError("it has a step")
    return _with_part(site, x, source.value, dim, start)


@lowers("select_scatter", UPDATES)
def _select_scatter(site: Site, x: Tensor, source: Tensor, dim: int, index: Any) -> Value:
    sizes = x.value.shape
    sizes[dim] = Index(1)
    return _with_part(site, x, _native.reshape(source.value, sizes), dim, index)


def _with_part(site: Site, x: Tensor, part: Value, dim: int, start: Any) -> Value:
    offsets = [Index(0)] * x.fake.ndim
    offsets[dim] = start_of(site, x, dim, start)
    target = site.updatable(x)
    target.store(cast(part, site.dtype), offsets)
    return target.load()


FOR_INFERENCE.update(UPDATES)
