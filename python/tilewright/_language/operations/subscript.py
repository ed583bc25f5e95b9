"""What `x[...]` means for a box, for reading and for writing. `_arrays` has other subscripts."""

import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tilewright import _native
from tilewright._language.floats import is_run_time_float
from tilewright._language.operations.indexing import gather, scatter_
from tilewright._language.operations.layout import full, reshape, unsqueeze, view
from tilewright._language.scalars import (
    ONE,
    ZERO,
    SymbolicScalar,
    from_index,
    negation,
    to_index,
    to_indices,
    to_int,
)
from tilewright._language.sharing import note_slice
from tilewright._language.store_checks import check_slice_store
from tilewright._language.tensor import Tensor, TensorLike
from tilewright._language.trace import builder_for, error, warn_if
from tilewright._language.unusable import refuse_if_unusable
from tilewright._native import Index


@dataclass
class _Box:
    """The part of a tensor that a subscript selects, as a start and a stop for each axis."""

    sizes: list[Index]  # The shape of the whole tensor.
    starts: list[Index]
    stops: list[Index]
    dropped: list[int]  # The axes indexed by an integer, which the result does not have.
    open_ended: list[int]  # The axes sliced with a start and no stop, as in `a:`.

    @classmethod
    def parse(cls, tensor: Tensor, key: object) -> "_Box":
        shape = tensor.shape
        parts = spelled_out(key, shape)
        box = cls(to_indices("subscript", shape), [], [], [], [])
        for axis, (part, size) in enumerate(zip(parts, box.sizes, strict=True)):
            if isinstance(part, slice):
                box.starts.append(ZERO if part.start is None else _position(part.start, size))
                box.stops.append(size if part.stop is None else _position(part.stop, size))
                box.open_ended += [axis] if part.start is not None and part.stop is None else []
                continue
            start = _position(part, size)
            if (
                not isinstance(part, SymbolicScalar)
                and size.constant() is not None
                and _is_outside(start, size).constant() == 1
            ):
                raise error("subscript", f"{part} is out of range for axis {axis} of {shape}")
            box.starts.append(start)
            box.stops.append(start.add(ONE))
            box.dropped.append(axis)
        return box

    def check_positions(self) -> None:
        is_negative = is_past_the_end = ZERO
        for axis, (start, size) in enumerate(zip(self.starts, self.sizes, strict=True)):
            is_negative = is_negative.max(start.less(ZERO))
            if axis in self.dropped:
                is_past_the_end = is_past_the_end.max(negation(start.less(size)))
        warn_if(
            is_negative,
            "a subscript was negative at run time. It lies before the tensor, where reads give "
            "zeros and writes are dropped, but NumPy counts it from the end; add the size to it, "
            "or test it with an `if`",
        )
        warn_if(
            is_past_the_end,
            "a subscript was past the end of its axis, where reads give zeros and writes are "
            "dropped, but NumPy refuses it; test it with an `if`",
        )


def _is_outside(position: Index, size: Index) -> Index:
    return position.less(ZERO).max(negation(position.less(size)))


def _parts(key: object) -> list[object]:
    return list(key) if isinstance(key, tuple) else [key]


def spelled_out(
    key: object, shape: Sequence[Any], width: Callable[[Any], int] = lambda _: 1
) -> list[Any]:
    """The parts of a subscript, with a full slice for each axis that it leaves out.

    `width` says how many axes a part takes, unless that is None or `...`.
    """
    parts = _parts(key)
    dots = [i for i, part in enumerate(parts) if part is ...] or [len(parts)]
    missing = len(shape) - sum(
        width(part) for part in parts if part is not ... and part is not None
    )
    if missing < 0 or len(dots) > 1:
        raise error("subscript", f"{key!r} does not suit a tensor of shape {[*shape]}")
    parts[dots[0] : dots[0] + 1] = [slice(None)] * missing
    return parts


def step_of(part: object) -> int:
    return (
        to_int("subscript", part.step) if isinstance(part, slice) and part.step is not None else 1
    )


def _position(index: Any, size: Index) -> Index:
    if isinstance(index, SymbolicScalar):
        return index._index
    refuse_if_unusable(index)
    if isinstance(index, bool | Tensor) or not hasattr(index, "__index__"):
        raise error("subscript", f"needs integers and slices, but got {index!r}")
    position = to_index("subscript", index)
    return position.add(size) if index.__index__() < 0 else position


def _is_whole(key: object) -> bool:
    return all(
        part is ... or (isinstance(part, slice) and part.start is part.stop is part.step is None)
        for part in _parts(key)
    )


def read(tensor: Tensor, key: object) -> Any:
    """Evaluates `tensor[key]`: a tensor, or a SymbolicScalar if the key selects one integer."""
    if isinstance(key, slice) and isinstance(key.stop, Tensor):
        return gather(tensor, key.start or 0, key.stop)
    box = _Box.parse(tensor, key)
    if _is_whole(key):
        return tensor
    box.check_positions()
    if len(box.dropped) == len(box.starts):
        if _native.is_float(tensor._contents("read").dtype):
            starts = [SymbolicScalar(start) for start in box.starts]
            return reshape(view(tensor, [1] * len(starts), starts), [1])
        return SymbolicScalar(tensor._read_element(box.starts))
    lengths = [stop.sub(start) for start, stop in zip(box.starts, box.stops, strict=True)]
    shape = [from_index(length) for length in lengths]
    if not all(map(builder_for("subscript").is_known_at_launch, lengths)):
        raise error(
            "subscript",
            f"the lengths {shape} must reduce to constants; for a ragged box, "
            "use view with valid_shape",
        )
    part = view(tensor, shape, [SymbolicScalar(start) for start in box.starts])
    if box.dropped:
        part = _without_axes(part, box.dropped)
    note_slice(part, tensor, list(zip(box.starts, box.stops, strict=True)))
    return part


def _without_axes(part: Tensor, dropped: list[int]) -> Tensor:
    """Removes the `dropped` axes. The whole result is valid, with zeros where `part` was not."""
    builder, ragged = builder_for("subscript"), part._current("subscript")
    kept = [axis for axis in range(part.dim) if axis not in dropped]
    padded = reshape(part, [part.shape[axis] for axis in kept])
    for place, axis in enumerate(kept):
        if not builder.same(ragged.shape[axis], ragged.valid_shape[axis]):
            builder.warn_of_padding(
                padded._current("subscript"),
                place,
                ragged.valid_shape[axis],
                "this slice overhangs the end of its tensor. Beside an integer subscript it is "
                "padded with zeros, where NumPy shortens it, and the zeros reached a result; take "
                "the integer first, as in `x[i][a:b]`, which leaves the overhang out",
            )
    return padded


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real | SymbolicScalar) or is_run_time_float(value)


def write(tensor: Tensor, key: object, value: Any) -> None:
    value = value._as_tensor() if isinstance(value, TensorLike) else value
    if isinstance(key, slice) and isinstance(key.stop, Tensor):
        scatter_(tensor, key.start or 0, key.stop, value)
    elif _is_whole(key):
        # A local that is given a run-time float becomes that float, as it would any other tensor.
        if _is_number(value) and (tensor._is_argument or not isinstance(value, Tensor)):
            value = full(tensor.shape, value, tensor.dtype, valid_shape=tensor.valid_shape)
        tensor.move(value)
    else:
        _write_box(tensor, _Box.parse(tensor, key), value)


def _write_box(tensor: Tensor, box: _Box, value: Any) -> None:
    given = value
    if len(box.dropped) == len(box.starts) and not isinstance(value, Tensor):
        value = full([1] * len(box.starts), value, tensor.dtype)
    elif _is_number(value):
        lengths = [
            stop.sub(start).max(ZERO) for start, stop in zip(box.starts, box.stops, strict=True)
        ]
        value = full([*map(from_index, lengths)], value, tensor.dtype)
    elif (
        isinstance(value, Tensor)
        and len(box.dropped) == len(box.starts)
        and value.dim < len(box.starts)
    ):
        value = reshape(value, [1] * len(box.starts))
    elif isinstance(value, Tensor) and value.dim == len(box.starts) - len(box.dropped):
        for axis in box.dropped:
            value = unsqueeze(value, axis)
        # Keep the identity, so that `sharing.py` recognises `x[0] = row` as storing a slice back.
        value._state.identity = given._state.identity
    tensor.assemble(value, [SymbolicScalar(start) for start in box.starts])
    box.check_positions()
    stops = [None if axis in box.open_ended else stop for axis, stop in enumerate(box.stops)]
    check_slice_store(box.sizes, box.starts, stops, value._current("assemble").valid_shape)
