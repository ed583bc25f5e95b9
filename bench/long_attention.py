"""Measures the memory that causal attention takes beyond its arguments, beside PyTorch's.

Each contender runs in a new process, since the measure is how far the process's peak rises.
"""

import math
import re
import subprocess
import sys
from pathlib import Path

import torch
from torch.nn import functional

import tilewright as tw

HEADS, TOKENS, WIDTH = 8, 16384, 64
ANY = tw.Tensor()


@tw.jit
def ours(q: ANY, k: ANY, v: ANY, projection: ANY, out: ANY) -> None:
    scores = tw.matmul(q, k, tw.DT_FP32, b_trans=True) * WIDTH**-0.5
    is_visible = tw.arange(TOKENS) <= tw.arange(TOKENS).unsqueeze(1)
    mixed = tw.softmax(tw.where(is_visible, scores, -math.inf), -1) @ v
    out[:] = tw.reshape(tw.transpose(mixed, 0, 1), out.shape) @ projection


def theirs(*tensors: torch.Tensor) -> None:
    *heads, projection, out = tensors
    mixed = functional.scaled_dot_product_attention(*(x[None] for x in heads), is_causal=True)
    torch.mm(mixed[0].transpose(0, 1).reshape(out.shape), projection, out=out)


CONTENDERS = {"PyTorch": theirs, "Tilewright": ours}


def peak_mebibytes() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure(who: str) -> None:
    torch.manual_seed(0)
    side = HEADS * WIDTH
    out = torch.ones(TOKENS, side)
    arguments = *torch.randn(3, HEADS, TOKENS, WIDTH), torch.randn(side, side), out
    before = peak_mebibytes()
    CONTENDERS[who](*arguments)
    print(f"{who}: {peak_mebibytes() - before:.0f} MiB; the result's norm is {out.norm():.1f}")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        measure(sys.argv[1])
    else:
        for contender in CONTENDERS:
            subprocess.run([sys.executable, __file__, contender], check=True)
