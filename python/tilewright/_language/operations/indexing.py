"""Operations that take their indices from a tensor. An index out of range fails the call."""

from collections.abc import Sequence

from tilewright import _native
from tilewright._language.enums import ScatterMode
from tilewright._language.operations.apply import Operand, result
from tilewright._language.operations.layout import (
    axis_of,
    clone,
    full,
)
from tilewright._language.scalars import to_index, to_indices
from tilewright._language.tensor import Tensor, expect_tensor, value_of
from tilewright._language.trace import error

_REDUCTIONS = {None: ScatterMode.NONE, "add": ScatterMode.ADD, "multiply": ScatterMode.MULTIPLY}


def gather(input: Tensor, dim: int, index: Tensor) -> Tensor:
    axis = axis_of("gather", input, dim)
    value = _native.gather(value_of("gather", input), axis, value_of("gather", index), "gather")
    return result("gather", value, input, index, axis=axis)


def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """Picks slices along `dim`. In the result's shape, the axes of `index` replace that axis."""
    name = "index_select"
    axis = axis_of(name, input, dim)
    return Tensor._of(
        _native.index_select(value_of(name, input), axis, value_of(name, index), name)
    )


def scatter_(
    input: Tensor, dim: int, index: Tensor, src: Operand, *, reduce: str | ScatterMode | None = None
) -> Tensor:
    """Updates `input` and returns it. Where positions repeat, the last one wins."""
    axis = axis_of("scatter", input, dim)
    mode = reduce if isinstance(reduce, ScatterMode) else _REDUCTIONS.get(reduce)
    if mode is None:
        raise error("scatter", f"reduce must be 'add' or 'multiply', but it is {reduce!r}")
    if not isinstance(src, Tensor) or src._is_number:
        src = full(expect_tensor("scatter", index).shape, src, input.dtype)
    values = value_of("scatter", index), value_of("scatter", src)
    input._writable("scatter").scatter(
        axis, *values, _native.ScatterMode[mode.name], False, "scatter"
    )
    return input


def scatter(
    input: Tensor, dim: int, index: Tensor, src: Operand, *, reduce: str | ScatterMode | None = None
) -> Tensor:
    return scatter_(clone(input), dim, index, src, reduce=reduce)


def scatter_update(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """Writes rows into the paged cache `input`, in place.

    Row (i, j) of `src` replaces row `index[i, j]` of the cache. A negative index skips its row.
    """
    name = "scatter_update"
    if dim != -2:
        raise error(name, f"needs dim=-2, but got {dim}")
    slots, source = value_of(name, index), value_of(name, src)
    _native.scatter_update(expect_tensor(name, input)._writable(name), slots, source)
    result(name, source, index)
    return input


def index_put_(
    input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False
) -> None:
    """Does `input[indices] = values`, or `+=` with `accumulate`.

    A negative index counts back from the end of the valid shape.
    """
    name = "index_put_"
    given = [
        value_of(name, index) for index in ([indices] if isinstance(indices, Tensor) else indices)
    ]
    if not isinstance(values, Tensor):
        values = full([1], values, expect_tensor(name, input).dtype)
    source, valid = value_of(name, values), to_indices(name, expect_tensor(name, input).valid_shape)
    _native.index_put(input._writable(name), given, source, bool(accumulate), valid)
    result(name, source, values)


def index_add_(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Operand = 1
) -> Tensor:
    name = "index_add"
    axis = axis_of(name, input, dim)
    is_scaled = not isinstance(alpha, int | float) or alpha != 1
    scaled = expect_tensor(name, source) * alpha if is_scaled else source
    values = value_of(name, index), value_of(name, scaled)
    _native.index_add(input._writable(name), axis, *values)
    return input


index_add = index_add__ub = index_add_


def index_add_ub(
    input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Operand = 1
) -> Tensor:
    """Like `index_add_`, but leaves `input` alone."""
    return index_add_(clone(input), dim, index, source, alpha=alpha)


def one_hot(input: Tensor, num_classes: int) -> Tensor:
    value = _native.one_hot(value_of("one_hot", input), to_index("one_hot", num_classes))
    return result("one_hot", value, input)


def paged_rows(
    operation: str, table: Tensor, indices: Tensor, block_table: Tensor, block_size: int
) -> Tensor:
    """The rows of the paged cache `table` for the token positions in `indices`.

    Tokens are grouped in blocks of `block_size`, and `block_table` gives the page of each block.
    """
    cache, tokens, pages = (value_of(operation, x) for x in (table, indices, block_table))
    return result(
        operation,
        _native.gather_pages(cache, tokens, pages, to_index(operation, block_size), operation),
    )
