"""What the machine can do at best, measured in the same run as the cases."""

import ctypes
import functools
import os
import subprocess
import tempfile
from pathlib import Path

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


@functools.cache
def plain_loops() -> ctypes.CDLL:
    source = Path(__file__).with_name("machine.cpp")
    flags = ["-O2", "-march=native", "-ffp-contract=fast", "-fopenmp", "-shared", "-fPIC"]
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/machine.so"
        subprocess.run([os.environ.get("CXX", "c++"), *flags, source, "-o", library], check=True)
        loops = ctypes.CDLL(library)
    loops.multiply_and_add.argtypes = ctypes.c_int64, ctypes.c_float, ctypes.c_void_p
    loops.multiply_and_add.restype = ctypes.c_int64
    loops.read_memory.argtypes = ctypes.c_void_p, ctypes.c_int64
    return loops


def seconds_to_read(size: int) -> float:
    """Reading `size` bytes again and again, from whichever level of memory holds them."""
    x = torch.rand(size // 4)
    return best_medians({"": lambda: plain_loops().read_memory(x.data_ptr(), x.numel())})[""]


CHAINS, STEPS = 96, 8


@tw.jit
def multiply_and_add(x: tw.Tensor(), out: tw.Tensor()) -> None:
    sums = [x + chain for chain in range(CHAINS)]
    for _ in range(STEPS):
        sums = [total * x + x for total in sums]
    out[:] = sum(sums)


@functools.cache
def fma_rate(device: str) -> float:
    """FP32 multiply-adds in a second, from chains of them that overlap."""
    if device == "cpu":
        result = ctypes.pointer(ctypes.c_float())
        call = functools.partial(plain_loops().multiply_and_add, 1 << 20, 0.5, result)
        return call() / best_medians({"": call})[""]
    x, out = torch.zeros(2, 1 << 24, device=device)
    seconds = best_medians({"": lambda: multiply_and_add(x, out)}, device)[""]
    return x.numel() * CHAINS * (STEPS + 2) / seconds  # An addition takes the same slot.
