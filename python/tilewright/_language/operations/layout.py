"""Making tensors, viewing and rearranging them, and writing them into others."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

from tilewright import _core
from tilewright._language.enums import DataType, bytes_of, core_dtype
from tilewright._language.operations.apply import apply, result
from tilewright._language.scalars import (
    Element,
    Integer,
    origin_of,
    simplified,
    to_indices,
    to_int,
    to_number,
)
from tilewright._language.scalars import max as larger
from tilewright._language.tensor import Tensor, expect_tensor, filled, value_of
from tilewright._language.trace import error
from tilewright._language.unusable import refuse_if_unusable

Shape = Sequence[Integer]


def volume(shape: Shape) -> Integer:
    return functools.reduce(operator.mul, shape, 1)


def axis_of(operation: str, tensor: Tensor, dim: int) -> int:
    """Checks an axis, and counts it from the front."""
    axis, shape = to_int(operation, dim), expect_tensor(operation, tensor).shape
    if not -len(shape) <= axis < len(shape):
        raise error(operation, f"there is no axis {axis} in {tensor.dtype.value}{shape}")
    return axis % len(shape)


def _narrowed(operation: str, value: _core.Value, valid_shape: Shape | None) -> _core.Value:
    if valid_shape is None:
        return value
    return _core.view(
        value, value.shape, origin_of(value.shape), to_indices(operation, valid_shape)
    )


def full(
    size: Shape,
    fill_value: "float | Element | Integer | Tensor",
    dtype: DataType,
    *,
    valid_shape: Shape | None = None,
) -> Tensor:
    target = core_dtype("full", dtype)
    if isinstance(fill_value, Tensor) and fill_value._is_number:
        everywhere = full(size, 1, DataType.DT_BOOL, valid_shape=valid_shape)
        return apply("where", everywhere, fill_value._cast(dtype), 0)
    own = core_dtype("full", fill_value.dtype) if isinstance(fill_value, Element) else target
    value: object = fill_value.value if isinstance(fill_value, Element) else fill_value
    if isinstance(value, float) and value.is_integer() and not _core.is_float(own):
        value = int(value)
    made = filled("full", to_indices("full", size), to_number("full", value), target, own)
    return result("full", _narrowed("full", made, valid_shape))


def _filled(size: tuple[Any, ...], value: int, dtype: DataType | None) -> Tensor:
    is_list = len(size) == 1 and isinstance(size[0], list | tuple)
    return full(size[0] if is_list else size, value, dtype or DataType.DT_FP32)


def zeros(*size: "Integer | Shape", dtype: DataType | None = None) -> Tensor:
    return _filled(size, 0, dtype)


def ones(*size: "Integer | Shape", dtype: DataType | None = None) -> Tensor:
    return _filled(size, 1, dtype)


def positions(like: Tensor, axis: int) -> Tensor:
    return Tensor._of(_core.positions_in(value_of("arange", like), axis))


def arange(*bounds: float) -> Tensor:
    """`arange(end)` or `arange(start, end[, step])`: INT32, or FP32 if any of them is a float."""
    if not 1 <= len(bounds) <= 3:
        raise error("arange", f"takes an end, or a start, an end and perhaps a step, not {bounds}")
    given = [b if isinstance(b, float) else to_int("arange", b, bits=32) for b in bounds]
    start, end, step = [0, *given, 1] if len(given) == 1 else [*given, 1][:3]
    if step == 0 or not 0 < (end - start) / step < 2**59:
        raise error("arange", f"there is no range from {start} to {end} in steps of {step}")
    is_real = any(isinstance(bound, float) for bound in given)
    counts = positions(zeros(math.ceil((end - start) / step)), 0)
    if is_real:
        return (counts._cast(DataType.DT_FP64) * step + start)._cast(DataType.DT_FP32)
    return counts._cast(DataType.DT_INT32) * step + start


def clone(input: Tensor) -> Tensor:
    """A tensor that later writes to `input` do not change."""
    return Tensor._of(_core.as_copy(value_of("clone", input)))


def _reinterpret(input: Tensor, dtype: DataType) -> Tensor:
    target = core_dtype("view", dtype)
    *rows, last = input.shape
    size = last * bytes_of(input.dtype)
    if isinstance(size, int) and size % bytes_of(dtype):
        raise error("view", f"rows of {size} bytes cannot be read as {dtype.value}")
    if not input._is_argument:
        return Tensor._of(_core.reinterpret(value_of("view", input), target))
    shape = to_indices("view", [*rows, size // bytes_of(dtype)])
    return Tensor._of(input._storage("view").alias(target, shape).load())


def view(
    input: Tensor,
    shape: Shape | None = None,
    offsets: Shape | None = None,
    *,
    valid_shape: Shape | None = None,
    dtype: DataType | None = None,
) -> Tensor:
    """The box of size `shape` at `offsets`, as a value; or, with `dtype`, the same bytes.

    What overhangs the end of `input` is outside the valid shape, unless that is given.
    """
    expect_tensor("view", input)
    if dtype is not None:
        return _reinterpret(input, dtype)
    valid = None if valid_shape is None else to_indices("view", valid_shape)
    for extent, size in zip(valid_shape or (), input.shape, strict=False):
        if isinstance(extent, int) and isinstance(size, int) and extent > size:
            raise error("view", f"the valid shape {valid_shape} exceeds the input's, {input.shape}")
    box = to_indices("view", shape), to_indices("view", offsets)
    viewed = Tensor._of(_core.view(value_of("view", input), *box, valid))
    viewed.format = input.format
    return viewed


def reshape(
    input: Tensor, shape: Shape, *, valid_shape: Shape | None = None, inplace: bool = False
) -> Tensor:
    """Row-major, over the whole shape. With `inplace`, a second name for the same memory."""
    expect_tensor("reshape", input)
    to_indices("reshape", shape)
    sizes = [simplified(size) for size in shape]
    unknown = [axis for axis, size in enumerate(sizes) if isinstance(size, int) and size == -1]
    if len(unknown) == 1:
        sizes[unknown[0]] = volume(input.shape) // larger(-volume(shape), 1)
    if inplace and valid_shape is not None:
        raise error("reshape", "valid_shape cannot be given with inplace=True")
    if inplace:
        reshaped = input._alias(to_indices("reshape", sizes))
    else:
        value = _core.reshape(value_of("reshape", input), to_indices("reshape", sizes))
        reshaped = Tensor._of(_narrowed("reshape", value, valid_shape), like=input)
    reshaped.format = input.format
    return reshaped


def unsqueeze(input: Tensor, dim: int) -> Tensor:
    value = _core.unsqueeze(value_of("unsqueeze", input), to_int("unsqueeze", dim, bits=32))
    return Tensor._of(value, like=input)


def permute(input_tensor: Tensor, dims: Sequence[int]) -> Tensor:
    axes = [axis_of("permute", input_tensor, dim) for dim in dims]
    return result("permute", _core.permute(value_of("permute", input_tensor), axes), input_tensor)


def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    a, b = axis_of("transpose", input, dim0), axis_of("transpose", input, dim1)
    axes = [{a: b, b: a}.get(axis, axis) for axis in range(input.dim)]
    return result("transpose", _core.permute(value_of("transpose", input), axes), input)


def expand_clone(input: Tensor, shape: Shape, *, valid_shape: Shape | None = None) -> Tensor:
    """Repeats the axes of size 1. The result is valid throughout, unless `valid_shape` is given."""
    value = _core.expand(value_of("expand_clone", input), to_indices("expand_clone", shape))
    whole = _narrowed("expand_clone", _core.reshape(value, value.shape), valid_shape)
    return result("expand_clone", whole, input, like=input)


def concat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    refuse_if_unusable(tensors)
    if not isinstance(tensors, list | tuple) or not tensors:
        raise error("concat", f"needs a list of tensors, but got {tensors!r}")
    values = [value_of("concat", tensor) for tensor in tensors]
    return result("concat", _core.concat(values, to_int("concat", dim, bits=32)), *tensors)


def _pad(
    operation: str, x: Tensor, margins: list[tuple[int, int]], mode: str, value: Any
) -> Tensor:
    if mode != "constant":
        raise error(operation, f"the only mode is 'constant', not {mode!r}")
    shape = [size + sum(margin) for size, margin in zip(x.shape, margins, strict=True)]
    offsets = to_indices(operation, [-before for before, _ in margins])
    sizes = to_indices(operation, shape)
    padded = Tensor._of(_core.view(_core.as_copy(value_of(operation, x)), sizes, offsets, sizes))
    filler = full([1] * x.dim, value, x.dtype)
    for axis, (extent, (before, _)) in enumerate(zip(x.valid_shape, margins, strict=True)):
        place = positions(padded, axis) - before
        padded = apply("where", apply("logical_and", place >= 0, place < extent), padded, filler)
    return padded


def fillpad(x: Tensor, mode: str = "constant", value: Any = 0) -> Tensor:
    """The same shape, valid throughout, with `value` outside the valid box of `x`."""
    return _pad("fillpad", x, [(0, 0)] * expect_tensor("fillpad", x).dim, mode, value)


def pad(x: Tensor, padding: Sequence[int], mode: str = "constant", value: Any = 0) -> Tensor:
    """`padding` is (left, right, top, bottom, ...), from the last axis on."""
    if len(padding) % 2 or len(padding) > 2 * expect_tensor("pad", x).dim:
        raise error("pad", f"{padding} is not a pair for each of the last axes of {x.shape}")
    margins = list(zip(padding[::2], padding[1::2], strict=True))[::-1]
    return _pad("pad", x, [(0, 0)] * (x.dim - len(margins)) + margins, mode, value)


def _triangle(operation: str, input: Tensor, diagonal: Integer, comparison: str) -> Tensor:
    rows = positions(input, axis_of(operation, input, -2))
    kept = apply(comparison, positions(input, -1) - rows, diagonal)
    return apply("where", kept, input, 0)


def tril(input: Tensor, diagonal: Integer = 0) -> Tensor:
    return _triangle("tril", input, diagonal, "le")


def triu(input: Tensor, diagonal: Integer = 0) -> Tensor:
    return _triangle("triu", input, diagonal, "ge")


def pack(input: Tensor) -> Tensor:
    """The bytes, as a flat UINT8 tensor."""
    return reshape(view(input, dtype=DataType.DT_UINT8), [-1])


def unpack(input: Tensor, dtype: DataType) -> Tensor:
    return view(input, dtype=dtype)


def _every(operation: str, input: Tensor, period: int, phase: int) -> Tensor:
    """Element `phase` of each `period` along the last axis."""
    *rows, length = expect_tensor(operation, input).shape
    *valid_rows, valid = input.valid_shape
    if isinstance(length, int) and length % period:
        raise error(operation, f"the last axis of {input.shape} must be a multiple of {period}")
    groups = reshape(input, [*rows, length // period, period])
    picked = view(groups, [*rows, length // period, 1], [0] * input.dim + [phase])
    valid_shape = [*valid_rows, (valid - phase + period - 1) // period]
    return reshape(picked, [*rows, length // period], valid_shape=valid_shape)


def gathermask(self: Tensor, pattern_mode: int) -> Tensor:
    """1 and 2 keep even and odd positions, 3 to 6 one of every four, and 7 all."""
    patterns = {1: (2, 0), 2: (2, 1), 3: (4, 0), 4: (4, 1), 5: (4, 2), 6: (4, 3), 7: (1, 0)}
    if pattern_mode not in patterns:
        raise error("gathermask", f"the pattern must be from 1 to 7, but it is {pattern_mode!r}")
    return _every("gathermask", self, *patterns[pattern_mode])


def interleave(input: Tensor, other: Tensor) -> list[Tensor]:
    """Alternates the two along the last axis, and gives the two halves of that."""
    *rows, length = shape = expect_tensor("interleave", input).shape
    valid_shape = [*input.valid_shape[:-1], 2 * input.valid_shape[-1]]
    pairs = concat([unsqueeze(input, -1), unsqueeze(other, -1)], -1)
    both = reshape(pairs, [*rows, 2 * length], valid_shape=valid_shape)
    return [clone(view(both, shape, [0] * len(rows) + [start])) for start in (0, length)]


def deinterleave(input: Tensor, other: Tensor | None = None) -> list[Tensor]:
    both = input if other is None else concat([input, other], -1)
    return [_every("deinterleave", both, 2, phase) for phase in (0, 1)]


def assemble(
    src: Tensor | Sequence[tuple[Tensor, Shape]],
    offsets: Shape | Tensor | None = None,
    dst: Tensor | None = None,
    parallel: bool = False,
) -> None:
    """Copies the valid box of `src` into `dst` at `offsets`, less whatever would fall outside.

    `assemble([(src, offsets), ...], dst)` copies several, in order.
    """
    pieces: Sequence[Any] = [(src, offsets)]
    if isinstance(src, list | tuple):
        pieces = src
        dst = offsets if isinstance(offsets, Tensor) else dst
    for piece in pieces:
        if not isinstance(piece, list | tuple) or len(piece) != 2:
            raise error("assemble", f"needs pairs of a tensor and its offsets, but got {piece!r}")
        expect_tensor("assemble", dst).assemble(*piece)


def atomic_add(src: Tensor, offsets: Shape, dst: Tensor) -> None:
    """Like `assemble`, but adds."""
    value = value_of("atomic_add", src)
    memory = expect_tensor("atomic_add", dst)._writable("atomic_add")
    memory.accumulate(value, to_indices("atomic_add", offsets))
