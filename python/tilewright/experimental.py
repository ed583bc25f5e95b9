"""The operations of `pypto.experimental`."""

from tilewright._language.enums import DataType
from tilewright._language.operations.indexing import paged_rows
from tilewright._language.operations.layout import transpose, view
from tilewright._language.operations.matmul import matmul
from tilewright._language.operations.unsupported import unsupported
from tilewright._language.options import get_operation_options, set_operation_options
from tilewright._language.tensor import Tensor, expect_tensor
from tilewright._language.trace import error
from tilewright.distributed import shmem_get as shmem_load
from tilewright.distributed import shmem_put as shmem_store

__all__ = [
    "gather_in_l1",
    "gather_in_ub",
    "get_operation_options",
    "online_softmax",
    "online_softmax_update",
    "set_operation_options",
    "shmem_load",
    "shmem_store",
    "transposed_batchmatmul",
]

online_softmax = unsupported("experimental.online_softmax")
online_softmax_update = unsupported("experimental.online_softmax_update")


def gather_in_ub(
    param: Tensor, indices: Tensor, block_table: Tensor, block_size: int, axis: int
) -> Tensor:
    """The rows of a paged cache for the tokens in `indices`."""
    if axis not in (-2, 0):
        raise error("gather_in_ub", f"the axis must be -2, but it is {axis}")
    return paged_rows("gather_in_ub", param, indices, block_table, block_size)


def gather_in_l1(
    src: Tensor,
    indices: Tensor,
    block_table: Tensor,
    block_size: int,
    size: int,
    is_b_matrix: bool,
    is_trans: bool,
) -> Tensor:
    """Like `gather_in_ub`, but keeps the first `size` columns. The two flags are ignored."""
    columns = view(src, [expect_tensor("gather_in_l1", src).shape[0], size], [0, 0])
    return paged_rows("gather_in_l1", columns, indices, block_table, block_size)


def transposed_batchmatmul(tensor_a: Tensor, tensor_b: Tensor, out_dtype: DataType) -> Tensor:
    """Multiplies [M, B, K] by [B, K, N] to give [M, B, N], where B is the batch axis."""
    return transpose(matmul(transpose(tensor_a, 0, 1), tensor_b, out_dtype), 0, 1)
