"""The libraries' functions that make, view, join and rearrange arrays."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, cast

from tilewright import _native
from tilewright._arrays import array as arrays
from tilewright._arrays.array import Array, sharing_of
from tilewright._arrays.calls import Call, Function
from tilewright._arrays.rules import LANGUAGE
from tilewright._arrays.views import Axis
from tilewright._language.enums import dtype_from
from tilewright._language.scalars import ONE, ZERO, SymbolicScalar, to_index, to_indices, to_int
from tilewright._language.tensor import converted
from tilewright._language.trace import builder_for, error
from tilewright._native import DType, Index, Value

_COPYING_PADS = ("edge", "reflect", "symmetric", "wrap")


def listed(given: Sequence[Any]) -> list[Any]:
    """The libraries take `f(2, 3)` for `f((2, 3))`."""
    return [*given[0]] if len(given) == 1 and isinstance(given[0], Sequence) else [*given]


def _product(sizes: Sequence[Index]) -> Index:
    return functools.reduce(Index.mul, sizes, ONE)


def flattened(value: Value) -> Value:
    return _native.reshape(value, [_product(value.shape)])


def reshape(call: Call, x: Any, *sizes: Any, shape: Any = None) -> Array:
    array = call.array(x)
    wanted = to_indices(call.name, listed(sizes if shape is None else [shape]))
    unknown = [axis for axis, size in enumerate(wanted) if size.constant() == -1]
    if len(unknown) == 1:
        wanted[unknown[0]] = _product(array._shape).div(ZERO.sub(_product(wanted)).max(ONE))
    return array._perhaps_viewed(_native.reshape(array._read(), wanted), is_reshape=True)


def ravel(call: Call, x: Any) -> Array:
    return reshape(call, x, -1)


def flatten(call: Call, x: Any, start_dim: int = 0, end_dim: int = -1) -> Array:
    shape = [*call.array(x).shape] or [1]
    first, last = (call.axis(one, len(shape)) for one in (start_dim, end_dim))
    merged = SymbolicScalar(_product(to_indices(call.name, shape[first : last + 1])))
    return reshape(call, x, [*shape[:first], merged, *shape[last + 1 :]])


def contiguous(call: Call, x: Any) -> Array:
    return reshape(call, x, call.array(x).shape)


def copy(call: Call, x: Any) -> Array:
    return call.result(call.value(x))


def permute(call: Call, x: Any, *order: Any, axis: Any = None) -> Array:
    """With no order, it reverses the axes."""
    array = call.array(x)
    given = listed(order) if order and order != (None,) else axis
    axes = call.axes(range(array.ndim)[::-1] if given is None else given, array.ndim)
    if len(axes) != array.ndim:
        raise error(call.name, f"{given} does not name each of the {array.ndim} axes")
    return array._viewed(array._view.with_axes([array._view.axes[one] for one in axes]))


def swapaxes(call: Call, x: Any, dim0: int, dim1: int) -> Array:
    order = [*range(call.array(x).ndim)]
    first, second = (call.axis(one, len(order)) for one in (dim0, dim1))
    order[first], order[second] = second, first
    return permute(call, x, order)


def matrix_transpose(call: Call, x: Any) -> Array:
    return swapaxes(call, x, -2, -1)


def moveaxis(call: Call, x: Any, source: Any, destination: Any) -> Array:
    rank = call.array(x).ndim
    moved, places = call.axes(source, rank), call.axes(destination, rank)
    if len(moved) != len(places):
        raise error(call.name, f"{source} and {destination} differ in length")
    order = [axis for axis in range(rank) if axis not in moved]
    for place, axis in sorted(zip(places, moved, strict=True)):
        order.insert(place, axis)
    return permute(call, x, order)


def expand_dims(call: Call, x: Any, axis: Any = 0) -> Array:
    array = call.array(x)
    axes = [*array._view.axes]
    for place in sorted(call.axes(axis, len(axes) + len(listed([axis])))):
        axes.insert(place, Axis(None, ONE))
    return array._viewed(array._view.with_axes(axes))


def squeeze(is_strict: bool) -> Function:
    """Unless it `is_strict`, a named axis of another size than 1 just stays."""

    def function(call: Call, x: Any, axis: Any = None) -> Array:
        array = call.array(x)
        named = call.axes(axis, array.ndim)
        if any(array._shape[one].constant() is None for one in named):
            raise error(
                call.name, "whether a dynamic axis has size 1 is not known; name the others"
            )
        units = [one for one in named if array._shape[one].constant() == 1]
        if is_strict and axis is not None and units != named:
            raise error(call.name, f"the axis {axis} of {[*array.shape]} does not have size 1")
        kept = [one for place, one in enumerate(array._view.axes) if place not in units]
        return array._viewed(array._view.with_axes(kept))

    return function


def flip(call: Call, x: Any, *which: Any, axis: Any = None) -> Array:
    array = call.array(x)
    view = array._view
    for place in call.axes(listed(which) if which and which != (None,) else axis, array.ndim):
        view = view.sliced(place, None, None, -1)
    return array._viewed(view)


def broadcast_to(call: Call, x: Any, shape: Any) -> Array:
    array, wanted = call.array(x), to_indices(call.name, listed([shape]))
    if len(wanted) < array.ndim:
        raise error(call.name, f"cannot broadcast {[*array.shape]} to {shape}")
    made = array._perhaps_viewed(arrays.broadcast_to(array._read(), wanted))
    sharing_of(made._tensor).is_read_only = True
    return made


def pieces(call: Call, x: Any, axis: int, cuts: Sequence[Any]) -> list[Array]:
    array = call.array(x)
    place = call.axis(axis, array.ndim)
    ends = [None, *to_indices(call.name, [*cuts]), None]
    return [array._viewed(array._view.sliced(place, *pair, 1)) for pair in itertools.pairwise(ends)]


def split(call: Call, x: Any, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    if isinstance(indices_or_sections, Sequence):
        return pieces(call, x, axis, indices_or_sections)
    count, array = to_int(call.name, indices_or_sections), call.array(x)
    size = to_int(call.name, array.shape[call.axis(axis, array.ndim)])
    if count < 1 or size % count:
        raise error(call.name, f"cannot split {size} elements into {count} equal parts")
    return pieces(call, x, axis, [size // count * i for i in range(1, count)])


def unstack(call: Call, x: Any, axis: int = 0) -> tuple[Array, ...]:
    return tuple(moveaxis(call, x, axis, 0))


def _promoted(call: Call, given: Sequence[Any]) -> list[Value]:
    if not isinstance(given, list | tuple) or not given:
        raise error(call.name, f"needs a list of arrays, but got {given!r}")
    listed_arrays = [call.array(one) for one in given]
    values = [one._read() for one in listed_arrays]
    if call.rules is LANGUAGE or len({value.dtype for value in values}) == 1:
        return values
    dtype = values[0].dtype
    for value in values[1:]:
        dtype = call.rules.promote(
            call.name, [call.rules.sample(one, 1) for one in (dtype, value.dtype)]
        )
    return [converted(value, dtype) for value in values]


def concat(call: Call, tensors: Sequence[Any], axis: int | None = 0) -> Array:
    values = _promoted(call, tensors)
    if axis is None:
        return call.result(_native.concat([*map(flattened, values)], 0))
    return call.result(_native.concat(values, call.axis(axis, len(values[0].shape))))


def stack(call: Call, tensors: Sequence[Any], axis: int = 0) -> Array:
    values = _promoted(call, tensors)
    place = call.axis(axis, len(values[0].shape) + 1)
    return call.result(_native.concat([_native.unsqueeze(one, place) for one in values], place))


def _with_rank(value: Value, rank: int) -> Value:
    while len(value.shape) < rank:
        value = _native.unsqueeze(value, 0)
    return value


def hstack(call: Call, tensors: Sequence[Any]) -> Array:
    values = [_with_rank(one, 1) for one in _promoted(call, tensors)]
    return call.result(_native.concat(values, min(len(values[0].shape) - 1, 1)))


def vstack(call: Call, tensors: Sequence[Any]) -> Array:
    return call.result(_native.concat([_with_rank(one, 2) for one in _promoted(call, tensors)], 0))


def roll(call: Call, x: Any, shift: Any, axis: Any = None) -> Array:
    whole = call.value(x)
    value = flattened(whole) if axis is None else whole
    axes, shifts = listed([0 if axis is None else axis]), listed([shift])
    if len(shifts) not in (1, len(axes)):
        raise error(call.name, f"needs one shift, or one for each axis, but got {shift} for {axis}")
    for given, distance in zip(axes, itertools.cycle(shifts)):
        place = call.axis(given, len(value.shape))
        size = value.shape[place]
        cut = size.sub(
            to_index(call.name, distance).mod(size.max(ONE)).add(size).mod(size.max(ONE))
        )
        if _native.Builder.is_known_at_launch(cut):
            halves = [
                _native.slice(value, place, start, stop, 1)
                for start, stop in ((cut, None), (None, cut))
            ]
            value = _native.concat(halves, place)
        else:  # The halves would have no sizes before the run.
            start = [cut if axis == place else ZERO for axis in range(len(value.shape))]
            value = _native.view(
                _native.concat([value, value], place), value.shape, start, value.shape
            )
    return call.result(_native.reshape(value, whole.shape))


def repeat(call: Call, x: Any, repeats: int, axis: int | None = None) -> Array:
    value = call.value(x)
    value, place = (
        (flattened(value), 0) if axis is None else (value, call.axis(axis, len(value.shape)))
    )
    return call.result(_native.stretched(value, place, Index(to_int(call.name, repeats))))


def tile(call: Call, x: Any, *repeats: Any) -> Array:
    counts = to_indices(call.name, listed(repeats))
    value = _with_rank(call.value(x), len(counts))
    for axis, count in enumerate(counts, len(value.shape) - len(counts)):
        before, (size, *after) = value.shape[:axis], value.shape[axis:]
        copies = _native.expand(_native.unsqueeze(value, axis), [*before, count, size, *after])
        value = _native.reshape(copies, [*before, count.mul(size), *after])
    return call.result(value)


def triangle(keep: Any) -> Function:
    def function(call: Call, x: Any, k: int = 0, *, diagonal: int = 0) -> Array:
        return call.result(keep(call.value(x), to_index(call.name, k + diagonal)))

    return function


def diff(call: Call, x: Any, n: int = 1, axis: int = -1) -> Array:
    value = call.value(x)
    place = call.axis(axis, len(value.shape))
    for _ in range(n):
        later, earlier = (
            _native.slice(value, place, start, stop, 1)
            for start, stop in ((ONE, None), (None, Index(-1)))
        )
        value = _native.elementwise("ne" if value.dtype is DType.BOOL else "sub", [later, earlier])
    return call.result(value)


def pad(
    call: Call, x: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0
) -> Array:
    import numpy as np

    value, filler = call.value(x), call.value(constant_values)
    pairs = np.broadcast_to(pad_width, (len(value.shape), 2))
    if (pairs < 0).any() or filler.shape or mode not in ("constant", *_COPYING_PADS):
        raise error(
            call.name,
            f"a kernel pads with one constant or by the modes {', '.join(_COPYING_PADS)}, and by "
            "widths that are not negative",
        )
    if mode != "constant":
        for axis, (before, after) in enumerate(pairs):
            size = to_int(call.name, SymbolicScalar(value.shape[axis]))
            sources = np.pad(np.arange(size), (before, after), cast(Any, mode)).tolist()
            lines = [
                _native.slice(value, axis, Index(at), Index(at + 1), 1)
                for at in sources[:before] + sources[before + size :]
            ]
            value = _native.concat([*lines[:before], value, *lines[before:]], axis)
        return call.result(value)
    margins = [(to_index(call.name, before), to_index(call.name, after)) for before, after in pairs]
    return call.result(_native.pad(value, margins, converted(filler, value.dtype)))


def take(call: Call, x: Any, indices: Any, axis: int | None = None) -> Any:
    array: Any = call.array(x) if axis is not None else call.result(flattened(call.value(x)))
    return copy(
        call, array[(*[slice(None)] * call.axis(axis or 0, array.ndim), call.array(indices))]
    )


def take_along_axis(call: Call, x: Any, indices: Any, axis: int = -1) -> Array:
    value, index = call.value(x), call.value(indices)
    place = call.axis(axis, len(value.shape))
    if len(index.shape) != len(value.shape) or _native.is_float(index.dtype):
        raise error(call.name, "the indices must be integers, with as many axes as the array")
    shape = [b if a.constant() == 1 else a for a, b in zip(value.shape, index.shape, strict=True)]
    value, index = (
        _native.expand(one, [*shape[:place], one.shape[place], *shape[place + 1 :]])
        for one in (value, converted(index, DType.INT64))
    )
    is_negative = _native.elementwise("lt", [index, _native.Number(0)])
    wrapped = _native.elementwise("add", [index, _native.Number(value.shape[place])])
    index = _native.elementwise("where", [is_negative, wrapped, index])
    return call.result(_native.gather(value, place, index, call.name))


def filled(call: Call, shape: Sequence[Any], fill: Any, dtype: DType) -> Array:
    sizes = to_indices(call.name, [*shape])
    builder_for(call.name)
    made = call.result(arrays.broadcast_to(converted(call.value(fill), dtype), sizes))
    made._is_scalar = False
    return made


def full_like(
    call: Call, x: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None, device: Any = None
) -> Array:
    array = call.array(x)
    own = array._dtype if dtype is None else dtype_from(call.name, dtype)
    return filled(call, array.shape if shape is None else listed([shape]), fill_value, own)


def filled_like(number: int) -> Function:
    def function(
        call: Call, x: Any, dtype: Any = None, *, shape: Any = None, device: Any = None
    ) -> Array:
        return full_like(call, x, number, dtype, shape=shape)

    return function
