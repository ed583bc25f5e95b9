"""A matrix product whose depth is split among ranks, and summed inside the kernel.

torchrun --standalone --nproc-per-node 4 matmul_all_reduce.py
"""

import torch
import torch.distributed as dist

import tilewright as tw
from tilewright import distributed

ROWS, DEPTH, COLUMNS = 96, 512, 256
ADD = tw.AtomicType.ADD


@tw.jit
def matmul_all_reduce(x: tw.Tensor(), weights: tw.Tensor(), group: str, ranks: int) -> tw.Tensor:
    """Each rank adds its partial product to every rank's total, and counts that it has."""
    partial = x @ weights
    total = distributed.create_shmem_tensor(group, ranks, partial.dtype, partial.shape)
    me = distributed.my_symbolic_pe(group)
    for step in tw.loop(ranks):
        peer = (me + step) % ranks  # So that the ranks do not all queue for the same one.
        distributed.shmem_put(partial, [0, 0], total, peer, put_op=ADD)
        distributed.shmem_signal(total, peer, 1, target_pe=peer, sig_op=ADD)
    distributed.shmem_wait_until(total, me, ranks)
    return distributed.shmem_get(total, me)


if __name__ == "__main__":
    dist.init_process_group("gloo")
    rank, ranks = dist.get_rank(), dist.get_world_size()
    torch.manual_seed(0)
    x, weights = torch.randn(ROWS, DEPTH), torch.randn(DEPTH, COLUMNS)
    share = x.chunk(ranks, 1)[rank], weights.chunk(ranks)[rank]
    product = matmul_all_reduce(*share, dist.group.WORLD.group_name, ranks)
    torch.testing.assert_close(product, x @ weights, rtol=1e-4, atol=1e-4)
    print(f"rank {rank} of {ranks} matches one process")
    dist.destroy_process_group()
