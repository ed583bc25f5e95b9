"""Trains on two ranks, which share one cache of kernels, and compares with one process."""

import os
import tempfile
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

import tilewright as tw
from operators import softmax, softmax_kernel

RANKS = 2


def train(rank: int, ranks: int) -> torch.Tensor:
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(16, 32), nn.LayerNorm(32), nn.GELU(), nn.Linear(32, 4))
    x, target = torch.randn(64, 16).chunk(ranks)[rank], torch.rand(64, 4).chunk(ranks)[rank]
    wrapped = nn.parallel.DistributedDataParallel(model) if ranks > 1 else model
    forward = torch.compile(wrapped, backend="tilewright")
    optimiser = torch.optim.SGD(model.parameters(), lr=0.5)
    for _ in range(10):
        optimiser.zero_grad()
        (softmax(forward(x)) - target).square().mean().backward()
        optimiser.step()
    return nn.utils.parameters_to_vector(model.parameters()).detach()


def work(rank: int, folder: Path, kernel: tw.Kernel) -> None:
    """The kernel has come from the parent, as any function would."""
    dist.init_process_group("gloo", f"file://{folder}/meeting", world_size=RANKS, rank=rank)
    weights = train(rank, RANKS)
    shares = torch.empty(1, len(weights))
    kernel(weights[None], shares)
    torch.save((weights, shares[0]), folder / f"{rank}.pt")
    dist.destroy_process_group()


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with tempfile.TemporaryDirectory() as scratch:
        torch.multiprocessing.spawn(work, (Path(scratch), softmax_kernel), RANKS)
        alone = train(0, 1)
        for rank in range(RANKS):
            torch.testing.assert_close(
                torch.load(f"{scratch}/{rank}.pt"), (alone, alone.softmax(0))
            )
    print("two ranks match one process")
