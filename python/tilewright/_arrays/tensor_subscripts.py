"""`x[...]` on a tensor of the language. A box keeps PyPTO's meaning, and the rest has NumPy's."""

from typing import Any

from tilewright import _native
from tilewright._arrays import subscripts
from tilewright._arrays.calls import as_tensors, make_call
from tilewright._arrays.rules import LANGUAGE
from tilewright._language.operations import subscript
from tilewright._language.operations.subscript import spelled_out, step_of
from tilewright._language.scalars import to_index
from tilewright._language.sharing import note_slice
from tilewright._language.tensor import Tensor, value_of
from tilewright._language.trace import builder_for, error

_WHOLE = slice(None)


def _parts(key: Any) -> tuple[Any, ...]:
    return key if isinstance(key, tuple) else (key,)


def _is_array(part: Any) -> bool:
    return isinstance(part, Tensor | list) or bool(getattr(part, "ndim", 0))


def _is_a_box(key: Any) -> bool:
    """Whether a subscript is one that PyPTO has: integers, slices with no step, or a gather."""
    if isinstance(key, slice) and isinstance(key.stop, Tensor):
        return True
    return all(
        part is not None and not _is_array(part) and step_of(part) == 1 for part in _parts(key)
    )


def _sliced(tensor: Tensor, key: Any) -> Tensor:
    """Applies the slices of a subscript. One with a step counts only valid elements."""
    parts = [part for part in spelled_out(key, tensor.shape) if part is not None]
    box = [part if isinstance(part, slice) and step_of(part) == 1 else _WHOLE for part in parts]
    value = value_of("subscript", subscript.read(tensor, tuple(box)))
    for axis, part in enumerate(parts):
        if step_of(part) != 1:
            start, stop = (
                None if end is None else to_index("subscript", end)
                for end in (part.start, part.stop)
            )
            value = _native.slice(value, axis, start, stop, step_of(part))
    return Tensor._of(_native.as_copy(value))


def read(tensor: Tensor, key: Any) -> Any:
    if _is_a_box(key):
        return subscript.read(tensor, key)
    key = as_tensors(key)
    rest = tuple(_WHOLE if isinstance(part, slice) else part for part in _parts(key))
    picked = make_call(
        LANGUAGE, "subscript", subscripts.read, None, (_sliced(tensor, key), rest), {}
    )
    if not any(map(_is_array, rest)):
        note_slice(picked, tensor, [])  # NumPy would have given a view.
    return picked


def write(tensor: Tensor, key: Any, value: Any) -> None:
    if _is_a_box(key):
        return subscript.write(tensor, key, value)
    key, source = as_tensors((key, value))
    if isinstance(source, Tensor) and not source._is_number and source.dtype is not tensor.dtype:
        raise error(
            "assign",
            f"cannot store {source.dtype.value} in a tensor of {tensor.dtype.value}; cast it first",
        )
    if isinstance(source, float) and not _native.is_float(tensor._contents("assign").dtype):
        raise error("assign", f"the float {source} cannot stand for {tensor.dtype.value}")
    same = builder_for("assign").same
    for held in (one._current("assign") for one in (tensor, source) if isinstance(one, Tensor)):
        # An axis of size 1, as in `x[:1]`, is ragged only if it is empty.
        sizes = zip(held.shape, held.valid_shape, strict=True)
        if not all(size.constant() == 1 or same(size, valid) for size, valid in sizes):
            raise error(
                "assign",
                "a write with a step, None or an index cannot take a ragged tensor; "
                "write one row at a time, or the whole tensor at once",
            )
    make_call(LANGUAGE, "assign", subscripts.write, None, (tensor, key, source), {})
    return None
