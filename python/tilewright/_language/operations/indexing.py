"""Operations that take positions from a tensor. One that is out of range fails the call."""

from collections.abc import Sequence

from tilewright import _core
from tilewright._language.enums import DataType, ScatterMode
from tilewright._language.operations.apply import Operand, apply, result
from tilewright._language.operations.layout import (
    Shape,
    axis_of,
    clone,
    fillpad,
    full,
    positions,
    reshape,
    unsqueeze,
    view,
    volume,
    zeros,
)
from tilewright._language.scalars import to_indices
from tilewright._language.tensor import Tensor, expect_tensor, value_of
from tilewright._language.trace import error

_REDUCTIONS = {None: ScatterMode.NONE, "add": ScatterMode.ADD, "multiply": ScatterMode.MULTIPLY}


def _repeat(operation: str, x: Tensor, before: Shape, after: Shape) -> Tensor:
    """`x` with new axes on either side, along which it repeats."""
    value = value_of(operation, x)
    for axis in [0] * len(before) + [-1] * len(after):
        value = _core.unsqueeze(value, axis)
    return Tensor._of(_core.expand(value, to_indices(operation, [*before, *x.shape, *after])))


def take(operation: str, input: Tensor, axis: int, index: Tensor) -> Tensor:
    value = _core.gather(value_of(operation, input), axis, value_of(operation, index), operation)
    return Tensor._of(value)


def gather(input: Tensor, dim: int, index: Tensor) -> Tensor:
    axis = axis_of("gather", input, dim)
    return result(
        "gather", value_of("gather", take("gather", input, axis, index)), input, index, axis=axis
    )


def select(operation: str, input: Tensor, dim: int, index: Tensor) -> Tensor:
    axis = axis_of(operation, input, dim)
    before, (length, *after) = input.shape[:axis], input.shape[axis:]
    *extra, _ = expect_tensor(operation, index).shape
    table = value_of(operation, input)
    for _ in extra:
        table = _core.unsqueeze(table, axis)
    table = _core.expand(table, to_indices(operation, [*before, *extra, length, *after]))
    spread = _repeat(operation, index, before, after)
    return take(operation, Tensor._of(table), axis + len(extra), spread)


def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """The axis `dim` is replaced by the axes of `index`."""
    return select("index_select", input, dim, index)


def _put(
    operation: str,
    target: Tensor,
    axis: int,
    index: Tensor,
    source: Tensor,
    mode: ScatterMode = ScatterMode.NONE,
    skip_negative: bool = False,
) -> Tensor:
    values = value_of(operation, index), value_of(operation, source)
    target._writable(operation).scatter(
        axis, *values, _core.ScatterMode[mode.name], skip_negative, operation
    )
    return target


def scatter_(
    input: Tensor, dim: int, index: Tensor, src: Operand, *, reduce: str | ScatterMode | None = None
) -> Tensor:
    """Updates `input` and returns it. Where positions repeat, the last one wins."""
    axis = axis_of("scatter", input, dim)
    mode = reduce if isinstance(reduce, ScatterMode) else _REDUCTIONS.get(reduce)
    if mode is None:
        raise error("scatter", f"reduce must be 'add' or 'multiply', but it is {reduce!r}")
    if not isinstance(src, Tensor):
        shape = expect_tensor("scatter", index).shape
        src = _repeat("scatter", full([], src, input.dtype), shape, [])
    return _put("scatter", input, axis, index, src, mode)


def scatter(
    input: Tensor, dim: int, index: Tensor, src: Operand, *, reduce: str | ScatterMode | None = None
) -> Tensor:
    return scatter_(clone(input), dim, index, src, reduce=reduce)


def _flattened(operation: str, tensor: Tensor, axes: int) -> Tensor:
    """A name for the tensor's memory in which its first axes are one."""
    shape = tensor.shape
    tensor._writable(operation)
    return (
        tensor
        if axes == 1
        else tensor._alias(to_indices(operation, [volume(shape[:axes]), *shape[axes:]]))
    )


def _listed(rows: Tensor, source: Tensor, axes: int) -> tuple[Tensor, Tensor]:
    """Flattens `rows`, and the first axes of `source`. What either lacks gets row -1."""
    count, valid = volume(rows.shape), source.valid_shape
    is_given = full(source.shape[:axes], 1, DataType.DT_BOOL, valid_shape=valid[:axes])
    listed = reshape(fillpad(rows, value=-1), [count])
    return (
        apply("where", reshape(is_given, [count]), listed, -1),
        reshape(source, [count, *source.shape[axes:]], valid_shape=[count, *valid[axes:]]),
    )


def scatter_update(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """Row (i, j) of `src` replaces row `index[i, j]` of a paged cache, unless that is negative."""
    name = "scatter_update"
    ranks = [expect_tensor(name, tensor).dim for tensor in (input, index, src)]
    if dim != -2 or ranks not in ([2, 2, 2], [4, 2, 4]):
        shapes = f"{input.shape}, {index.shape} and {src.shape}"
        raise error(
            name, f"needs dim=-2, and ranks of 2, 2 and 2 or 4, 2 and 4, but got {dim}, {shapes}"
        )
    result(name, value_of(name, src), index)
    rows, source = _listed(index._cast(DataType.DT_INT64), src, src.dim - 1)
    width = input.shape[-1]
    cache = _flattened(name, input, input.dim - 1)
    _put(name, cache, 0, _repeat(name, rows, [], [width]), source, skip_negative=True)
    return input


def index_put_(
    input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False
) -> None:
    """`input[indices] = values`, or `+=`. A negative index counts from the valid end."""
    name = "index_put_"
    shape = expect_tensor(name, input).shape
    indices = [indices] if isinstance(indices, Tensor) else indices
    if not 1 <= len(indices) <= len(shape):
        raise error(name, f"{len(indices)} index tensors do not suit the shape {shape}")
    rows = zeros(1, dtype=DataType.DT_INT64)
    for index, size, end in zip(indices, shape, input.valid_shape, strict=False):
        if _core.is_float(value_of(name, index).dtype) or index.dtype is DataType.DT_BOOL:
            raise error(name, f"the indices must be integers, but one is {index.dtype.value}")
        wide = index._cast(DataType.DT_INT64)
        wrapped = apply("where", apply("logical_and", wide < 0, wide >= -end), wide + end, wide)
        # Looking each up in a range checks it against its own axis.
        axis = full([size], 0, DataType.DT_BOOL, valid_shape=[end])
        rows = select(name, positions(axis, 0), 0, wrapped) + rows * size
    everywhere = full([*rows.shape, *shape[len(indices) :]], 1, DataType.DT_BOOL)
    source = apply("where", everywhere, values, values)
    if rows.dim > 1:
        rows, source = _listed(rows, source, rows.dim)
    spread = _repeat(name, rows, [], shape[len(indices) :])
    mode = ScatterMode.ADD if accumulate else ScatterMode.NONE
    _put(name, _flattened(name, input, len(indices)), 0, spread, source, mode, skip_negative=True)


def index_add_(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Operand = 1
) -> Tensor:
    axis = axis_of("index_add", input, dim)
    if expect_tensor("index_add", index).dim != 1:
        raise error("index_add", f"the index must have one axis, but its shape is {index.shape}")
    shape = expect_tensor("index_add", source).shape
    spread = _repeat("index_add", index, shape[:axis], shape[axis + 1 :])
    scaled = source if isinstance(alpha, int | float) and alpha == 1 else source * alpha
    return _put("index_add", input, axis, spread, scaled, ScatterMode.ADD)


index_add = index_add__ub = index_add_


def index_add_ub(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Operand = 1
) -> Tensor:
    """Like `index_add_`, but leaves `input` alone."""
    return index_add_(clone(input), dim, index, source, alpha=alpha)


def one_hot(input: Tensor, num_classes: int) -> Tensor:
    index = unsqueeze(input, -1)
    valid: Shape = [*input.valid_shape, num_classes]
    blank = full([*input.shape, num_classes], 0, DataType.DT_INT64, valid_shape=valid)
    result("one_hot", value_of("one_hot", blank), input)
    return _put("one_hot", blank, -1, index, full(index.shape, 1, DataType.DT_INT64))


def paged_rows(
    operation: str, table: Tensor, indices: Tensor, block_table: Tensor, block_size: int
) -> Tensor:
    tokens = expect_tensor(operation, indices)._cast(DataType.DT_INT64)
    if tokens.dim != 2 or (isinstance(tokens.shape[0], int) and tokens.shape[0] != 1):
        raise error(operation, f"the indices must have the shape [1, k], not {tokens.shape}")
    blocks = take(operation, block_table, 1, tokens // block_size)._cast(DataType.DT_INT64)
    rows = blocks * block_size + tokens % block_size
    valid = rows.valid_shape[0] * rows.valid_shape[1]
    return select(
        operation,
        table,
        0,
        reshape(view(rows, [1, rows.shape[1]], [0, 0]), [-1], valid_shape=[valid]),
    )
