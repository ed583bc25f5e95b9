"""What each of three ranks runs for test_distributed.py. It prints what it has passed."""

import os
import sys
import time

import pytest
import torch
import torch.distributed as dist
import torch_npu  # noqa: F401

import tilewright as tw
from tilewright.distributed import (
    create_shmem_signal,
    create_shmem_tensor,
    my_symbolic_pe,
    shmem_barrier_all,
    shmem_clear_data,
    shmem_clear_signal,
    shmem_get,
    shmem_put,
    shmem_signal,
    shmem_view,
    shmem_wait_until,
)

RANKS, RANK, ADD = 3, int(sys.argv[1]), tw.AtomicType.ADD
dist.init_process_group("hccl", f"file://{sys.argv[2]}/meeting", world_size=RANKS, rank=RANK)
GROUP = dist.group.WORLD._get_backend(torch.device("npu")).get_hccl_comm_name(RANK)


def collectives_take_npu_tensors():
    x = torch.full((4,), RANK + 1.0).npu()
    dist.all_reduce(x)
    assert x.tolist() == [6] * 4
    parts = [torch.empty(1).npu() for _ in range(RANKS)]
    dist.all_gather(parts, torch.tensor([float(RANK)]).npu())
    assert torch.cat(parts).tolist() == [0, 1, 2]
    dist.barrier()


def all_gather_by_regions():
    @tw.jit
    def gather(x: tw.Tensor([tw.DYNAMIC, 4]), group):
        rows, me = x.shape[0], my_symbolic_pe(group)
        shared = create_shmem_tensor(group, RANKS, x.dtype, [RANKS * rows, 4])
        for peer in range(RANKS):
            token = tw.experimental.shmem_store(x, [me * rows, 0], shared, peer)
        shmem_signal(shared, me, 7, [rows, 4], [me * rows, 0], target_pe=-1, pred=[token])
        for peer in tw.loop(RANKS, parallel=True):
            shmem_wait_until(shared, peer, 7, [rows, 4], [peer * rows, 0], clear_signal=True)
        return tw.experimental.shmem_load(shared, me)

    for run in (gather, gather.reference, gather.eager):
        for rows in (2, 0, 300):
            whole = torch.arange(RANKS * rows * 4).view(RANKS, 4, rows).bfloat16().mT
            assert run(whole[RANK].npu(), GROUP).cpu().equal(whole.reshape(-1, 4))


def adds_are_atomic_and_each_step_starts_from_zero():
    @tw.jit
    def count(out: tw.Tensor()):
        for step in tw.loop(out.shape[0]):
            shared = create_shmem_tensor(None, RANKS, tw.DT_INT32, [1, out.shape[1]])
            for _ in tw.loop(20):
                shmem_put(
                    tw.full(shared.shape, step + 1, tw.DT_INT32), [0, 0], shared, 0, put_op=ADD
                )
            shmem_barrier_all(shared)
            out[step : step + 1] = shmem_get(shared, 0)

    count(out := torch.zeros(3, 50_000, dtype=torch.int32))
    assert (out == torch.tensor([[60], [120], [180]])).all()


def views_clip_and_clearing_is_local():
    @tw.jit
    def kernel(x: tw.Tensor()):
        me = my_symbolic_pe(None)
        shared = create_shmem_tensor(None, RANKS, x.dtype, [3, 4])
        shmem_put(x, [-1, 1], shmem_view(shared, [3, 3], [0, 1], valid_shape=[2, 3]), me)
        if me == 1:
            shmem_clear_data(shared, [1, 1], [0, 2])
        shmem_signal(shared, me, 5, target_pe=me)
        shmem_clear_signal(shared)
        shmem_wait_until(shared, me, 1, cmp=tw.OpType.LT)
        shmem_barrier_all(shared)
        return shmem_get(shared, 0), shmem_get(shared, 1, [2, 4], [0, 2])

    whole, overhanging = kernel(torch.arange(16.0).view(4, 4))
    assert whole.tolist() == [[0, 0, 4, 5], [0, 0, 8, 9], [0, 0, 0, 0]]
    assert overhanging.tolist() == [[0, 5], [8, 9]]


def a_subgroup_has_its_own_ranks():
    group = dist.new_group([0, 2])

    @tw.jit
    def swap(x: tw.Tensor(), name):
        shared = create_shmem_tensor(name, 2, x.dtype, x.shape)
        shmem_put(x, [0], shared, 1 - my_symbolic_pe(name))
        shmem_barrier_all(shared)
        return shmem_get(shared, my_symbolic_pe(name))

    if RANK != 1:
        assert swap(torch.tensor([RANK]), group.group_name).item() == 2 - RANK


@tw.jit
def stuck(x: tw.Tensor(), mistake: tw.Scalar):
    me, flags = my_symbolic_pe(None), create_shmem_signal(None, RANKS)
    if me == 0:
        shmem_wait_until(flags, 0, 1)  # The first wait.
    if me == 1:
        shmem_barrier_all(flags)  # The second wait.
    if (me == 2) & (mistake != 0):
        shmem_signal(flags, 0, 1, target_pe=mistake)
    return x + 1


def line_of(text):
    with open(__file__) as file:  # noqa: PTH123
        return next(number for number, line in enumerate(file, 1) if line.endswith(f"# {text}\n"))


def a_wait_that_cannot_end_names_the_ranks_and_lines():
    if RANK == 2:
        assert stuck(torch.ones(1), 0) == 2
        return
    with pytest.raises(tw.UserError, match="this wait can never end") as raised:
        stuck(torch.ones(1), 0)
    assert f"rank 0 waits at {__file__}:{line_of('The first wait.')}: shmem_wait_until" in str(
        raised.value
    )
    assert f"rank 1 waits at {__file__}:{line_of('The second wait.')}: shmem_barrier_all" in str(
        raised.value
    )
    assert "rank 2 has finished its kernel" in str(raised.value)


def one_rank_s_mistake_ends_the_others_calls():
    with pytest.raises(tw.UserError, match="there is no rank 5 in a group of 3"):
        stuck(torch.ones(1), 5)


def the_ranks_must_agree_on_a_tensor():
    kernel = tw.jit(
        lambda n, ranks: shmem_get(create_shmem_tensor(None, ranks, tw.DT_FP32, [n]), 0)
    )
    with pytest.raises(tw.UserError, match=r"a shared tensor of FP32\[\d\]"):
        kernel.reference(1 + RANK // 2, RANKS)
    with pytest.raises(tw.UserError, match="n_pes is 2, but the group has 3 ranks"):
        kernel.reference(1, 2)
    assert kernel.reference(1, RANKS) == 0


def a_rank_that_dies_ends_the_others():
    dist.barrier()
    if RANK == 2:
        time.sleep(0.3)
        os._exit(0)
    with pytest.raises(tw.UserError, match="the process of rank 2 has ended"):
        stuck(torch.ones(1), 0)


for case in [
    collectives_take_npu_tensors,
    all_gather_by_regions,
    adds_are_atomic_and_each_step_starts_from_zero,
    views_clip_and_clearing_is_local,
    a_subgroup_has_its_own_ranks,
    a_wait_that_cannot_end_names_the_ranks_and_lines,
    one_rank_s_mistake_ends_the_others_calls,
    the_ranks_must_agree_on_a_tensor,
    a_rank_that_dies_ends_the_others,
]:
    case()
print("all passed", flush=True)
os._exit(0)
