"""Times plain functions as kernels: a norm's two passes, and the smallest calls."""

import statistics
import timeit
from collections.abc import Callable

import numpy as np
import torch

import tilewright as tw
from timing import Call, best_medians, prepare

Tensor = torch.Tensor


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    return x * torch.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6) * weight


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    centred = x - x.mean(-1, keepdim=True)
    return centred * torch.rsqrt((centred * centred).mean(-1, keepdim=True) + 1e-5) * weight + bias


def both_passes(function: Callable[..., Tensor], inputs: list[Tensor], seed: Tensor) -> Call:
    return lambda: torch.autograd.grad(function(*inputs), inputs, seed)


def norms() -> None:
    print("Forward and backward passes, in ms. The ratio is Inductor's time over ours.")
    ratios = []
    for norm, vectors in ((rms_norm, 1), (layer_norm, 2)):
        for rows, width in ((256, 768), (2048, 1024), (4096, 4096)):
            torch.compiler.reset()
            inputs = [torch.randn(rows, width), *(torch.randn(width) for _ in range(vectors))]
            inputs, seed = [one.requires_grad_() for one in inputs], torch.randn(rows, width)
            versions = {"ours": tw.jit(norm), "Inductor": torch.compile(norm), "eager": norm}
            calls = {name: both_passes(one, inputs, seed) for name, one in versions.items()}
            for call in calls.values():
                torch.testing.assert_close(call(), calls["eager"](), rtol=1e-3, atol=1e-3)
            seconds = best_medians(calls)
            ratios.append(seconds["Inductor"] / seconds["ours"])
            times = ", ".join(f"{name} {one * 1e3:.2f}" for name, one in seconds.items())
            print(f"{norm.__name__} of {rows} x {width}: {times}: {ratios[-1]:.2f}")
    print(f"geometric mean: {statistics.geometric_mean(ratios):.2f}")


@tw.jit
def softmax(x: tw.Tensor) -> tw.Tensor:
    """The README's first kernel."""
    e = tw.exp(x - x.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def small_calls() -> None:
    x = torch.randn(1024)
    array = x.numpy()
    calls: dict[str, Call] = {
        "our softmax": lambda: softmax(x),
        "our softmax, of NumPy's array": lambda: softmax(array),
        "torch.softmax": lambda: torch.softmax(x, -1),
        "torch.exp": lambda: torch.exp(x),
        "torch.add": lambda: torch.add(x, x),
        "np.exp": lambda: np.exp(array),
    }
    print("A warm call on 1,024 elements that returns its result, in microseconds.")
    turns = [
        [timeit.timeit(call, number=2000) / 2000 for call in calls.values()] for _ in range(40)
    ]
    for name, seconds in zip(calls, zip(*turns, strict=True), strict=True):
        print(f"{name}: {min(seconds) * 1e6:.2f}")


if __name__ == "__main__":
    with prepare():
        small_calls()
        norms()
