"""Making tensors, viewing and rearranging them, and writing them into others."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

from tilewright import _native
from tilewright._language.enums import DataType, bytes_of, native_dtype
from tilewright._language.events import recording
from tilewright._language.operations.apply import apply, result, takes_numpy_keywords
from tilewright._language.scalars import (
    Element,
    Integer,
    is_run_time,
    origin_of,
    simplified,
    to_index,
    to_indices,
    to_int,
    to_number,
)
from tilewright._language.scalars import max as larger
from tilewright._language.tensor import Tensor, converted, expect_tensor, filled, value_of
from tilewright._language.trace import builder_for, error
from tilewright._language.unusable import refuse_if_unusable

Shape = Sequence[Integer]


def volume(shape: Shape) -> Integer:
    return functools.reduce(operator.mul, shape, 1)


def axis_of(operation: str, tensor: Tensor, dim: int) -> int:
    """Checks that `dim` is an axis of the tensor, and returns it as a non-negative number."""
    axis, shape = to_int(operation, dim), expect_tensor(operation, tensor).shape
    if not -len(shape) <= axis < len(shape):
        raise error(operation, f"there is no axis {axis} in {tensor.dtype.value}{shape}")
    return axis % len(shape)


def _with_valid_shape(
    operation: str, value: _native.Value, valid_shape: Shape | None
) -> _native.Value:
    if valid_shape is None:
        return value
    return _native.view(
        value, value.shape, origin_of(value.shape), to_indices(operation, valid_shape)
    )


def full(
    size: Shape,
    fill_value: "float | Element | Integer | Tensor",
    dtype: DataType,
    *,
    valid_shape: Shape | None = None,
) -> Tensor:
    target = native_dtype("full", dtype)
    if isinstance(fill_value, Tensor) and fill_value._is_number:
        everywhere = full(size, 1, DataType.DT_BOOL, valid_shape=valid_shape)
        return apply("where", everywhere, fill_value._cast(dtype), 0)
    own = native_dtype("full", fill_value.dtype) if isinstance(fill_value, Element) else target
    value: object = fill_value.value if isinstance(fill_value, Element) else fill_value
    if isinstance(value, float) and value.is_integer() and not _native.is_float(own):
        value = int(value)
    made = filled("full", to_indices("full", size), to_number("full", value), target, own)
    return result("full", _with_valid_shape("full", made, valid_shape))


def _filled(size: tuple[Any, ...], value: int, dtype: DataType | None) -> Tensor:
    is_list = len(size) == 1 and isinstance(size[0], list | tuple)
    return full(size[0] if is_list else size, value, dtype or DataType.DT_FP32)


def zeros(*size: "Integer | Shape", dtype: DataType | None = None) -> Tensor:
    return _filled(size, 0, dtype)


def ones(*size: "Integer | Shape", dtype: DataType | None = None) -> Tensor:
    return _filled(size, 1, dtype)


def arange(*bounds: "float | Integer", dtype: DataType | None = None) -> Tensor:
    """`arange(end)` or `arange(start, end[, step])`: INT32, or FP32 if any of them is a float."""
    if not 1 <= len(bounds) <= 3:
        raise error("arange", f"takes an end, or a start, an end and perhaps a step, not {bounds}")
    given: list[Any] = [
        b if isinstance(b, float) or is_run_time(b) else to_int("arange", b, bits=32)
        for b in bounds
    ]
    start, end, step = [0, *given, 1] if len(given) == 1 else [*given, 1][:3]
    builder = builder_for("arange")
    if any(map(is_run_time, given)):
        value = builder.range(
            to_index("arange", start), to_index("arange", end), to_int("arange", step)
        )
    elif any(isinstance(bound, float) for bound in given):
        value = builder.arange_of_floats(start, end, step)
    else:
        value = builder.arange_of_integers(start, end, step)
    return result("arange", converted(value, native_dtype("arange", dtype)) if dtype else value)


def clone(input: Tensor) -> Tensor:
    """A tensor that later writes to `input` do not change."""
    return Tensor._of(_native.as_copy(value_of("clone", input)))


def _reinterpret(input: Tensor, dtype: DataType) -> Tensor:
    target = native_dtype("view", dtype)
    if _native.is_narrow(target) or _native.is_narrow(value_of("view", input).dtype):
        return Tensor._of(_native.reinterpret(value_of("view", input), target))
    *rows, last = input.shape
    size = last * bytes_of(input.dtype)
    if isinstance(size, int) and size % bytes_of(dtype):
        raise error("view", f"rows of {size} bytes cannot be read as {target.name}")
    if not input._is_argument:
        return Tensor._of(_native.reinterpret(value_of("view", input), target))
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
    """The box of size `shape` at `offsets`, as a value.

    Any part of the box that lies past the end of `input` is left out of the valid shape, unless
    `valid_shape` is given. With `dtype`, the result is instead all of `input`, with its bytes
    reinterpreted as that dtype.
    """
    expect_tensor("view", input)
    if dtype is not None:
        return _reinterpret(input, dtype)
    valid = None if valid_shape is None else to_indices("view", valid_shape)
    for extent, size in zip(valid_shape or (), input.shape, strict=False):
        if isinstance(extent, int) and isinstance(size, int) and extent > size:
            raise error("view", f"the valid shape {valid_shape} exceeds the input's, {input.shape}")
    box = to_indices("view", shape), to_indices("view", offsets)
    viewed = Tensor._of(_native.view(value_of("view", input), *box, valid))
    viewed.format = input.format
    return viewed


def reshape(
    input: Tensor, shape: Shape, *, valid_shape: Shape | None = None, inplace: bool = False
) -> Tensor:
    """Reshapes in row-major order, including any elements outside the valid shape.

    With `inplace`, the result shares memory with `input`, so a write to either shows in both.
    """
    expect_tensor("reshape", input)
    to_indices("reshape", shape)
    sizes = [simplified(size) for size in shape]
    unknown = [axis for axis, size in enumerate(sizes) if isinstance(size, int) and size == -1]
    if len(unknown) == 1:
        sizes[unknown[0]] = volume(input.shape) // larger(-volume(shape), 1)
    if inplace and valid_shape is not None:
        raise error("reshape", "valid_shape cannot be given with inplace=True")
    if inplace:
        reshaped = input._reshaped_in_place(to_indices("reshape", sizes))
    else:
        value = _native.reshape(value_of("reshape", input), to_indices("reshape", sizes))
        reshaped = Tensor._of(_with_valid_shape("reshape", value, valid_shape), like=input)
    reshaped.format = input.format
    return reshaped


@takes_numpy_keywords
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    value = _native.unsqueeze(value_of("unsqueeze", input), to_int("unsqueeze", dim, bits=32))
    return Tensor._of(value, like=input)


def permute(input_tensor: Tensor, dims: Sequence[int]) -> Tensor:
    axes = [axis_of("permute", input_tensor, dim) for dim in dims]
    return result("permute", _native.permute(value_of("permute", input_tensor), axes), input_tensor)


def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    axes = axis_of("transpose", input, dim0), axis_of("transpose", input, dim1)
    return result("transpose", _native.transpose(value_of("transpose", input), *axes), input)


def expand_clone(input: Tensor, shape: Shape, *, valid_shape: Shape | None = None) -> Tensor:
    """Broadcasts axes of size 1 to `shape`. Without `valid_shape`, the whole result is valid."""
    value = _native.expand(value_of("expand_clone", input), to_indices("expand_clone", shape))
    whole = _with_valid_shape("expand_clone", _native.reshape(value, value.shape), valid_shape)
    return result("expand_clone", whole, input, like=input)


@takes_numpy_keywords
def concat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    refuse_if_unusable(tensors)
    if not isinstance(tensors, list | tuple) or not tensors:
        raise error("concat", f"needs a list of tensors, but got {tensors!r}")
    values = [value_of("concat", tensor) for tensor in tensors]
    return result("concat", _native.concat(values, to_int("concat", dim, bits=32)), *tensors)


def _pad(
    operation: str, x: Tensor, margins: list[tuple[int, int]], mode: str, value: Any
) -> Tensor:
    if mode != "constant":
        raise error(operation, f"the only mode is 'constant', not {mode!r}")
    pairs = [(to_index(operation, before), to_index(operation, after)) for before, after in margins]
    source = value_of(operation, x)
    with recording(None):
        filler = value_of(operation, full([1] * x.dim, value, x.dtype))
    return result(operation, _native.pad(source, pairs, filler), x)


def fillpad(x: Tensor, mode: str = "constant", value: Any = 0) -> Tensor:
    """Sets the elements outside the valid shape of `x` to `value`. The whole result is valid."""
    return _pad("fillpad", x, [], mode, value)


def pad(x: Tensor, padding: Sequence[int], mode: str = "constant", value: Any = 0) -> Tensor:
    """Pads with `value`. `padding` is (left, right, top, bottom, ...), last axis first."""
    if len(padding) % 2 or len(padding) > 2 * expect_tensor("pad", x).dim:
        raise error("pad", f"{padding} is not a pair for each of the last axes of {x.shape}")
    margins = list(zip(padding[::2], padding[1::2], strict=True))[::-1]
    return _pad("pad", x, margins, mode, value)


def tril(input: Tensor, diagonal: Integer = 0) -> Tensor:
    return result("tril", _native.tril(value_of("tril", input), to_index("tril", diagonal)), input)


def triu(input: Tensor, diagonal: Integer = 0) -> Tensor:
    return result("triu", _native.triu(value_of("triu", input), to_index("triu", diagonal)), input)


def pack(input: Tensor) -> Tensor:
    """The bytes of `input`, as a flat UINT8 tensor."""
    return reshape(view(input, dtype=DataType.DT_UINT8), [-1])


def unpack(input: Tensor, dtype: DataType) -> Tensor:
    return view(input, dtype=dtype)


def gathermask(self: Tensor, pattern_mode: int) -> Tensor:
    """Keeps some positions along the last axis, according to `pattern_mode`.

    Modes 1 and 2 keep `[0::2]` and `[1::2]`, modes 3 to 6 keep `[0::4]` to `[3::4]`, and mode 7
    keeps everything.
    """
    pattern = to_int("gathermask", pattern_mode, bits=32)
    return Tensor._of(_native.gathermask(value_of("gathermask", self), pattern))


def interleave(input: Tensor, other: Tensor) -> list[Tensor]:
    """Alternates the elements of two tensors along the last axis, and returns the two halves.

    For example, [a, b] and [x, y] give [a, x] and [b, y].
    """
    halves = _native.interleave(value_of("interleave", input), value_of("interleave", other))
    return [result("interleave", halves[0], input, other), Tensor._of(halves[1])]


def deinterleave(input: Tensor, other: Tensor | None = None) -> list[Tensor]:
    both = input if other is None else concat([input, other], -1)
    return [*map(Tensor._of, _native.deinterleave(value_of("deinterleave", both)))]


def assemble(
    src: Tensor | Sequence[tuple[Tensor, Shape]],
    offsets: Shape | Tensor | None = None,
    dst: Tensor | None = None,
    parallel: bool = False,
) -> None:
    """Copies the valid part of `src` into `dst` at `offsets`, clipped to fit.

    `assemble([(src, offsets), ...], dst)` copies several tensors, in order.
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
    """Like `assemble`, but adds `src` to what `dst` already holds."""
    value = value_of("atomic_add", src)
    memory = expect_tensor("atomic_add", dst)._writable("atomic_add")
    memory.accumulate(value, to_indices("atomic_add", offsets))
