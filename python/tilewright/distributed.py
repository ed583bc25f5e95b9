"""Tensors that the ranks of a job share. A rank, or PE, is a process of `torch.distributed`.

The operations take effect in the order of the source, and a wait blocks. So `pred`, which lists
tensors to wait for, is always satisfied, and the tokens that they return are only zeros.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tilewright import _native
from tilewright._language.enums import AtomicType, DataType, OpType, native_dtype
from tilewright._language.operations.layout import Shape, zeros
from tilewright._language.operations.unsupported import unsupported
from tilewright._language.scalars import (
    Integer,
    SymbolicScalar,
    from_index,
    kind_of,
    origin_of,
    to_index,
    to_indices,
)
from tilewright._language.tensor import Tensor, value_of
from tilewright._language.trace import builder_for, error

__all__ = [
    "ShmemTensor",
    "create_shmem_signal",
    "create_shmem_tensor",
    "my_symbolic_pe",
    "shmem_barrier_all",
    "shmem_clear_data",
    "shmem_clear_signal",
    "shmem_get",
    "shmem_put",
    "shmem_signal",
    "shmem_view",
    "shmem_wait_until",
]

_Tokens = Sequence[Tensor] | None


class ShmemTensor:
    """A tensor with a copy on each rank, or a region of one. It lasts for one call."""

    def __init__(self, region: _native.SharedTensor) -> None:
        self._region = region

    @property
    def shape(self) -> list[Integer]:
        return [*map(from_index, self._region.shape)]

    @property
    def dtype(self) -> DataType:
        return DataType(self._region.dtype.name)


def _name(operation: str, group_name: object) -> str:
    if not isinstance(group_name, str | None):
        raise error(
            operation, f"needs a group's name, or None for all ranks, but got {kind_of(group_name)}"
        )
    return group_name or ""


def _region(
    operation: str,
    src: object,
    shape: Shape | None = None,
    offsets: Shape | None = None,
    valid_shape: Shape | None = None,
) -> _native.SharedTensor:
    builder_for(operation)
    if not isinstance(src, ShmemTensor):
        raise error(operation, f"needs a ShmemTensor, but got {kind_of(src)}")
    sizes = src._region.shape if shape is None else to_indices(operation, shape)
    starts = origin_of(sizes) if offsets is None else to_indices(operation, offsets)
    valid = None if valid_shape is None else to_indices(operation, valid_shape)
    return src._region.part(operation, sizes, starts, valid)


def _adds(operation: str, how: object) -> bool:
    if not isinstance(how, AtomicType):
        raise error(operation, f"needs AtomicType.SET or AtomicType.ADD, but got {how!r}")
    return how is AtomicType.ADD


def _token() -> Tensor:
    return zeros(1, 1, dtype=DataType.DT_INT32)


def _create(
    operation: str, group_name: object, n_pes: Integer, dtype: DataType, shape: Shape
) -> ShmemTensor:
    details = (
        to_index(operation, n_pes),
        native_dtype(operation, dtype),
        to_indices(operation, shape),
    )
    return ShmemTensor(
        _native.SharedTensor(
            builder_for(operation), operation, _name(operation, group_name), *details
        )
    )


def create_shmem_tensor(
    group_name: str | None, n_pes: Integer, dtype: DataType, shape: Shape
) -> ShmemTensor:
    """Zeros on each of the `n_pes` ranks of a group, with counters. All of them must get here."""
    return _create("create_shmem_tensor", group_name, n_pes, dtype, shape)


def create_shmem_signal(group_name: str | None, n_pes: Integer) -> ShmemTensor:
    """The same, for when only the counters are needed."""
    return _create("create_shmem_signal", group_name, n_pes, DataType.DT_INT32, [1, 1])


def my_symbolic_pe(group_name: str | None) -> SymbolicScalar:
    """This process's rank in the group. It is known at run time, so all ranks share one build."""
    name = _name("my_symbolic_pe", group_name)
    return SymbolicScalar(_native.own_rank(builder_for("my_symbolic_pe"), name))


def shmem_view(
    src: ShmemTensor, shape: Shape, offsets: Shape, *, valid_shape: Shape | None = None
) -> ShmemTensor:
    """A region of `src`. Writes to it reach `src`."""
    return ShmemTensor(_region("shmem_view", src, shape, offsets, valid_shape))


def shmem_put(
    src: Tensor,
    offsets: Shape,
    dst: ShmemTensor,
    dst_pe: Integer,
    *,
    put_op: AtomicType = AtomicType.SET,
    pred: _Tokens = None,
) -> Tensor:
    """Stores the valid part of `src` at `offsets` on `dst_pe`, or atomically adds it."""
    name = "shmem_put"
    _region(name, dst).put(
        value_of(name, src), to_indices(name, offsets), to_index(name, dst_pe), _adds(name, put_op)
    )
    return _token()


def shmem_get(
    src: ShmemTensor,
    src_pe: Integer,
    shape: Shape | None = None,
    offsets: Shape | None = None,
    *,
    valid_shape: Shape | None = None,
    pred: _Tokens = None,
) -> Tensor:
    """A region of the copy on `src_pe`, as it is now."""
    return Tensor._of(
        _region("shmem_get", src, shape, offsets, valid_shape).get(to_index("shmem_get", src_pe))
    )


def shmem_signal(
    src: ShmemTensor,
    src_pe: Integer,
    signal: Integer,
    shape: Shape | None = None,
    offsets: Shape | None = None,
    *,
    target_pe: Integer,
    sig_op: AtomicType = AtomicType.SET,
    pred: _Tokens = None,
) -> Tensor:
    """Sets or adds to the counter for `src_pe` and a region, on `target_pe` or on all for -1."""
    name = "shmem_signal"
    sender, number, target = to_indices(name, [src_pe, signal, target_pe])
    _region(name, src, shape, offsets).signal(sender, number, target, _adds(name, sig_op))
    return _token()


def shmem_wait_until(
    src: ShmemTensor,
    src_pe: Integer,
    cmp_value: Integer = 0,
    shape: Shape | None = None,
    offsets: Shape | None = None,
    *,
    cmp: OpType = OpType.EQ,
    clear_signal: bool = False,
    pred: _Tokens = None,
) -> Tensor:
    """Blocks until this rank's counter for `src_pe` and a region compares so with `cmp_value`."""
    name = "shmem_wait_until"
    if not isinstance(cmp, OpType):
        raise error(name, f"cmp must be an OpType, but it is {cmp!r}")
    sender, number = to_indices(name, [src_pe, cmp_value])
    _region(name, src, shape, offsets).wait(
        sender, _native.Comparison[cmp.name], number, bool(clear_signal)
    )
    return _token()


def shmem_barrier_all(src: ShmemTensor, pred: _Tokens = None) -> Tensor:
    """Blocks until every rank of the tensor's group has reached a barrier."""
    _region("shmem_barrier_all", src).barrier()
    return _token()


def shmem_clear_data(
    src: ShmemTensor,
    shape: Shape | None = None,
    offsets: Shape | None = None,
    *,
    pred: _Tokens = None,
) -> Tensor:
    """Zeros a region of this rank's copy."""
    _region("shmem_clear_data", src, shape, offsets).clear_data()
    return _token()


def shmem_clear_signal(src: ShmemTensor, *, pred: _Tokens = None) -> Tensor:
    """Zeros all this rank's counters for the tensor."""
    _region("shmem_clear_signal", src).clear_signals()
    return _token()


if not TYPE_CHECKING:  # A type checker should go on refusing an unknown name.

    def __getattr__(name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        return unsupported(f"distributed.{name}")
