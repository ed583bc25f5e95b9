"""NumPy's and PyTorch's subscripts: slices and integers give views, and arrays select."""

from dataclasses import dataclass
from typing import Any

from tilewright import _native
from tilewright._arrays.arithmetic import apply
from tilewright._arrays.array import Array, broadcast_to
from tilewright._arrays.calls import Call
from tilewright._arrays.constants import constant_value, is_concrete_array
from tilewright._arrays.rules import NUMPY
from tilewright._arrays.views import Axis, View
from tilewright._language.operations.subscript import spelled_out, step_of
from tilewright._language.scalars import ONE, ZERO, SymbolicScalar, negation, to_index
from tilewright._language.tensor import converted, with_an_axis
from tilewright._language.trace import builder_for, error, warn_if
from tilewright._native import DType, Index, Value

_MASK_ERROR = (
    "how many elements a mask selects is not known while the kernel is built; use `where`, or "
    "assign one number, as in `x[mask] = 0`"
)


@dataclass
class _Selection:
    """A view, and the arrays that select along some of its axes. Those axes are neighbours."""

    view: View
    first: int
    indices: list[Value]
    picks_one: bool  # Whether it has an integer for each axis, and nothing else.


def _as_value(call: Call, part: Any) -> Any:
    """An array in a subscript becomes its value. Anything else is unchanged."""
    if isinstance(part, list | tuple):
        import numpy as np

        return constant_value(np.array(part, None if part else np.int64))
    if isinstance(part, bool):
        raise error("subscript", "a kernel cannot follow True or False in a subscript")
    is_array = isinstance(part, Array) or (
        is_concrete_array(part) and (part.ndim or part.dtype == bool)
    )
    return call.value(part) if is_array else part


def _position(part: Any, size: Index) -> Index:
    given = to_index("subscript", part)
    position = given.add(size.mul(given.less(ZERO)))
    is_outside = position.less(ZERO).max(negation(position.less(size)))
    if is_outside.constant() == 1:
        raise error(
            "subscript", f"{part} is out of range for an axis of size {SymbolicScalar(size)}"
        )
    warn_if(
        is_outside,
        "a subscript was outside its axis, where reads give zeros and writes are dropped, but "
        "NumPy refuses it; test it with an `if`",
    )
    return position


def _parts_of(call: Call, array: Array, key: Any) -> list[Any]:
    given = tuple(_as_value(call, part) for part in (key if isinstance(key, tuple) else (key,)))

    def width(part: Any) -> int:
        return len(part.shape) if _is_mask(part) else 1

    return spelled_out(given, array.shape, width)


def _is_mask(part: Any) -> bool:
    return isinstance(part, Value) and part.dtype is DType.BOOL


def _select(call: Call, array: Array, key: Any, parts: list[Any]) -> _Selection:
    if any(map(_is_mask, parts)):
        raise error("subscript", _MASK_ERROR)
    view, place = array._view, 0
    indexed: dict[int, Value] = {}
    for part in parts:
        if part is None:
            view = view.with_axes([*view.axes[:place], Axis(None, ONE), *view.axes[place:]])
        elif isinstance(part, slice):
            ends = (
                None if end is None else to_index("subscript", end)
                for end in (part.start, part.stop)
            )
            view = view.sliced(place, next(ends), next(ends), step_of(part))
        elif isinstance(part, Value):
            if part.dtype is DType.UINT8 and call.rules.widens_numbers:
                raise error("subscript", "PyTorch takes uint8 for a mask; cast it to bool or int64")
            indexed[place] = part
        else:
            view = view.moved(place, _position(part, view.shape[place]))
            view = view.with_axes([*view.axes[:place], *view.axes[place + 1 :]])
            continue
        place += 1
    given = key if isinstance(key, tuple) else (key,)
    if not indexed:
        return _Selection(view, 0, [], not view.axes and all(part is not ... for part in given))
    # If something stands between the arrays, their axes go to the front. NumPy counts an integer as
    # an array for this, and an ellipsis even if it is empty.
    if call.rules is NUMPY:
        places = [
            i
            for i, part in enumerate(given)
            if not isinstance(part, slice | None) and part is not ...
        ]
    else:
        places = [*indexed]
    first = min(indexed) if places[-1] - places[0] == len(places) - 1 else 0
    others = [axis for i, axis in enumerate(view.axes) if i not in indexed]
    axes = [*others[:first], *(view.axes[i] for i in indexed), *others[first:]]
    is_moved = first != min(indexed) or max(indexed) - first != len(indexed) - 1
    return _Selection(view.with_axes(axes) if is_moved else view, first, [*indexed.values()], False)


def _with_axes(indices: list[Value]) -> tuple[list[Value], list[Index]]:
    """Gives each 0-d index an axis, as the builder needs, and the shape that they broadcast to."""
    together = converted(indices[0], DType.INT64)
    for index in indices[1:]:
        together = apply("add", together, converted(index, DType.INT64))
    return [*map(with_an_axis, indices)], together.shape


def _shape_of(selection: _Selection, middle: list[Index]) -> list[Index]:
    shape, first = selection.view.shape, selection.first
    return [*shape[:first], *middle, *shape[first + len(selection.indices) :]]


def read(call: Call, x: Any, key: Any) -> Array:
    array = call.array(x)
    selection = _select(call, array, key, _parts_of(call, array, key))
    viewed = array._viewed(selection.view)
    if not selection.indices:
        is_copy = array._is_scalar or (selection.picks_one and call.rules.has_scalars)
        return call.result(viewed._read()) if is_copy else viewed
    indices, middle = _with_axes(selection.indices)
    taken = _native.index_along(viewed._read(), selection.first, indices)
    picked = _native.reshape(taken, _shape_of(selection, middle))
    # PyTorch takes an index with no axes for an integer, and so gives a view.
    return call.result(picked) if middle or call.rules is NUMPY else array._perhaps_viewed(picked)


def _write_where(call: Call, array: Array, parts: list[Any], value: Value) -> None:
    """Assigns one number through a boolean mask, as in `x[mask] = 0`, by way of `where`."""
    place = next(i for i, part in enumerate(parts) if _is_mask(part))
    mask: Value = parts[place]
    others = [*parts[:place], *parts[place + 1 :]]
    is_one_number = all(size.constant() == 1 for size in value.shape)
    if not is_one_number or not all(isinstance(part, slice) for part in others):
        raise error("subscript", _MASK_ERROR)
    box = [*parts[:place], *[slice(None)] * len(mask.shape), *parts[place + 1 :]]
    target = array._viewed(_select(call, array, tuple(box), box).view)
    covered = target._shape[place : place + len(mask.shape)]
    if any(a.equal(b).constant() == 0 for a, b in zip(covered, mask.shape, strict=True)):
        raise error(
            "subscript", f"the mask does not have the shape of its axes in {[*target.shape]}"
        )
    for _ in parts[place + 1 :]:
        mask = _native.unsqueeze(mask, -1)
    target._write(apply("where", mask, _native.reshape(value, []), target._read()))


def write(call: Call, x: Any, key: Any, source: Any) -> None:
    array = call.array(x)
    if array._is_scalar:
        raise error("assign", "a NumPy scalar cannot be written")
    parts = _parts_of(call, array, key)
    if any(map(_is_mask, parts)):
        return _write_where(call, array, parts, converted(call.value(source), array._dtype))
    selection = _select(call, array, key, parts)
    target = array._viewed(selection.view)
    if not selection.indices:
        return target._write(call.value(source))
    indices, middle = _with_axes(selection.indices)
    value = broadcast_to(converted(call.value(source), array._dtype), _shape_of(selection, middle))
    if selection.view.is_whole and len(indices) == 1 and target._as_tensor() is target._tensor:
        return _native.index_put_along(
            target._tensor._writable("assign"), selection.first, indices, value, False
        )
    copy = builder_for("assign").declare_local(array._dtype, target._shape)
    copy.assign(target._read())
    _native.index_put_along(copy, selection.first, indices, value, False)
    return target._write(copy.load())
