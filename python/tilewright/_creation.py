"""Making tensors, and writing them into others."""

from collections.abc import Sequence
from typing import Any

from tilewright._enums import DataType, core_dtype
from tilewright._scalars import Element, Integer, to_indices, to_number
from tilewright._tensor import Tensor, value_of
from tilewright._trace import builder_for, error


def full(
    size: Sequence[Integer], fill_value: "float | Element | Integer", dtype: DataType
) -> Tensor:
    value = fill_value.value if isinstance(fill_value, Element) else fill_value
    if isinstance(value, float) and value.is_integer() and "INT" in str(dtype):
        value = int(value)
    number = to_number("full", value)
    shape = to_indices("full", size)
    return Tensor._of(builder_for("full").full(shape, number, core_dtype("full", dtype)))


def _filled(size: tuple[Any, ...], value: int, dtype: DataType | None) -> Tensor:
    is_list = len(size) == 1 and isinstance(size[0], list | tuple)
    return full(size[0] if is_list else size, value, dtype or DataType.DT_FP32)


def zeros(*size: "Integer | Sequence[Integer]", dtype: DataType | None = None) -> Tensor:
    return _filled(size, 0, dtype)


def ones(*size: "Integer | Sequence[Integer]", dtype: DataType | None = None) -> Tensor:
    return _filled(size, 1, dtype)


def clone(input: Tensor) -> Tensor:
    """A tensor that later writes to `input` do not change."""
    return Tensor._of(value_of("clone", input))


def assemble(
    src: Tensor | Sequence[tuple[Tensor, Sequence[Integer]]],
    offsets: Sequence[Integer] | Tensor | None = None,
    dst: Tensor | None = None,
    parallel: bool = False,
) -> None:
    """Copies `src` into `dst` at `offsets`, less whatever would fall outside it.

    `assemble([(src, offsets), ...], dst)` copies several, in order.
    """
    pieces: Sequence[Any] = [(src, offsets)]
    if isinstance(src, list | tuple):
        pieces = src
        dst = offsets if isinstance(offsets, Tensor) else dst
    if not isinstance(dst, Tensor):
        raise error("assemble", f"the destination must be a tensor, but got {type(dst).__name__}")
    for piece, position in pieces:
        dst.assemble(piece, position)
