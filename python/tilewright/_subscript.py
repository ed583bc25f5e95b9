"""What `x[...]` means, for reading and for writing."""

from dataclasses import dataclass
from typing import Any

from tilewright._indexing import gather, scatter_
from tilewright._layout import full, reshape, unsqueeze, view
from tilewright._scalars import Integer, SymbolicScalar, from_index, to_index, to_indices
from tilewright._tensor import Tensor
from tilewright._trace import builder_for, error


@dataclass
class _Box:
    starts: list[Integer]
    stops: list[Integer]
    dropped: list[int]  # The axes that were given an integer.

    @classmethod
    def parse(cls, tensor: Tensor, key: object) -> "_Box":
        shape = tensor.shape
        parts = _parts(key)
        dots = [i for i, part in enumerate(parts) if part is ...] or [len(parts)]
        missing = len(shape) - sum(part is not ... for part in parts)
        if missing < 0 or len(dots) > 1:
            raise error("subscript", f"{key!r} does not suit a tensor of shape {shape}")
        parts[dots[0] : dots[0] + 1] = [slice(None)] * missing

        box = cls([], [], [])
        for axis, (part, size) in enumerate(zip(parts, shape, strict=True)):
            if not isinstance(part, slice):
                box.dropped.append(axis)
                start = _position(part, size)
                if isinstance(start, int) and isinstance(size, int) and not 0 <= start < size:
                    raise error("subscript", f"{part} is out of range for axis {axis} of {shape}")
                part = slice(SymbolicScalar(start), SymbolicScalar(start + 1))
            if not isinstance(part.step, int | None) or part.step not in (None, 1):
                raise error("subscript", f"a slice's step must be 1, but it is {part.step}")
            box.starts.append(0 if part.start is None else _position(part.start, size))
            box.stops.append(size if part.stop is None else _position(part.stop, size))
        return box


def _parts(key: object) -> list[object]:
    return list(key) if isinstance(key, tuple) else [key]


def _position(index: object, size: Integer) -> Integer:
    if isinstance(index, SymbolicScalar):
        return from_index(index._index)
    if isinstance(index, bool | Tensor) or not hasattr(index, "__index__"):
        raise error("subscript", f"needs integers and slices, but got {index!r}")
    position: int = index.__index__()
    return position + size if position < 0 else position


def _is_whole(key: object) -> bool:
    return all(
        part is ... or (isinstance(part, slice) and part.start is part.stop is part.step is None)
        for part in _parts(key)
    )


def read(tensor: Tensor, key: object) -> Any:
    """A tensor, or an integer if the key names one element."""
    if isinstance(key, slice) and isinstance(key.stop, Tensor):
        return gather(tensor, key.start or 0, key.stop)
    box = _Box.parse(tensor, key)
    if _is_whole(key):
        return tensor
    if len(box.dropped) == len(box.starts):
        return from_index(tensor._read_element(to_indices("subscript", box.starts)))
    shape = [stop - start for start, stop in zip(box.starts, box.stops, strict=True)]
    if not all(
        builder_for("subscript").is_known_at_launch(to_index("subscript", n)) for n in shape
    ):
        raise error(
            "subscript",
            f"the lengths {shape} must reduce to constants; for a ragged box, "
            "use view with valid_shape",
        )
    if not box.dropped:
        return view(tensor, shape, box.starts)
    kept = [length for axis, length in enumerate(shape) if axis not in box.dropped]
    return reshape(view(tensor, shape, box.starts), kept)


def write(tensor: Tensor, key: object, value: Any) -> None:
    if isinstance(key, slice) and isinstance(key.stop, Tensor):
        scatter_(tensor, key.start or 0, key.stop, value)
    elif _is_whole(key):
        tensor.move(value)
    else:
        box = _Box.parse(tensor, key)
        if len(box.dropped) == len(box.starts) and not isinstance(value, Tensor):
            value = full([1] * len(box.starts), value, tensor.dtype)
        elif isinstance(value, Tensor) and value.dim == len(box.starts) - len(box.dropped):
            for axis in box.dropped:
                value = unsqueeze(value, axis)
        tensor.assemble(value, box.starts)
