"""What the machine can do at best, measured in the same run as the cases."""

import functools

import torch

import tilewright as tw
from timing import best_medians


@tw.jit
def copy(x: tw.Tensor([tw.DYNAMIC]), out: tw.Tensor([tw.DYNAMIC])) -> None:
    out[:] = x


def seconds_to_move(size: int, device: str) -> float:
    """The faster of PyTorch's copy and ours, reading and writing `size` bytes in all."""
    x, out = torch.ones(2, max(size // 8, 1), device=device)
    calls = {"theirs": lambda: out.copy_(x), "ours": lambda: copy(x, out)}
    return min(best_medians(calls, device).values())


CHAINS, STEPS = 96, 8


@tw.jit
def multiply_and_add(x: tw.Tensor(), out: tw.Tensor()) -> None:
    sums = [x + chain for chain in range(CHAINS)]
    for _ in range(STEPS):
        sums = [total * x + x for total in sums]
    out[:] = sum(sums)


@functools.cache
def fma_rate(device: str) -> float:
    """FP32 multiply-adds in a second, from short chains of them that overlap."""
    x, out = torch.zeros(2, 1 << (18 if device == "cpu" else 24), device=device)
    seconds = best_medians({"": lambda: multiply_and_add(x, out)}, device)[""]
    return x.numel() * CHAINS * (STEPS + 2) / seconds  # An addition takes the same slot.
