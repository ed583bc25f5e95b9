"""Times Tilewright beside PyTorch, torch.compile and JAX, in one process and with cold caches.

    python bench/run.py [WORD ...]     # only the cases whose names hold one of the words

Every call allocates its result. Each contender's result is checked against eager PyTorch's first.
"""

import statistics
import sys
import time
from typing import Any

import jax
import torch
from rich.console import Console
from rich.table import Table

import tilewright as tw
from cases import CASES, Case
from timing import Call, best_medians, prepare

PEERS = ["PyTorch", "torch.compile", "JAX"]
OURS = "Tilewright"


def our_call(case: Case, inputs: list[torch.Tensor], like: torch.Tensor) -> Call:
    any_tensor = tw.Tensor([tw.DYNAMIC] * like.dim() if case.dynamic else [])

    def one(a: any_tensor, out: any_tensor) -> None:
        out[:] = case.ours(a)

    def two(a: any_tensor, b: any_tensor, out: any_tensor) -> None:
        out[:] = case.ours(a, b)

    def three(a: any_tensor, b: any_tensor, c: any_tensor, out: any_tensor) -> None:
        out[:] = case.ours(a, b, c)

    kernel = tw.jit([one, two, three][len(inputs) - 1])

    def call() -> torch.Tensor:
        kernel(*inputs, out := torch.empty_like(like))
        return out

    return call


def contenders(case: Case, inputs: list[torch.Tensor], like: torch.Tensor) -> dict[str, Call]:
    torch.compiler.reset()
    compiled = torch.compile(case.in_torch, dynamic=False)
    jitted = jax.jit(case.in_jax)
    # JAX has no strides, so it is given dense copies.
    arrays = [jax.numpy.from_dlpack(x.contiguous()) for x in inputs]
    return {
        "PyTorch": lambda: case.in_torch(*inputs),
        "torch.compile": lambda: compiled(*inputs),
        "JAX": lambda: jitted(*arrays).block_until_ready(),
        OURS: our_call(case, inputs, like),
    }


def check(result: Any, expected: torch.Tensor) -> None:
    """Loosely: the tests hold results to the contract, and this only guards the timing."""
    rounding = torch.finfo(expected.dtype).eps if expected.is_floating_point() else 0
    tolerance = max(2 * rounding, 1e-5)
    # A quantised value may fall on either side of a tie.
    floor = 1 if expected.dtype == torch.int8 else tolerance * expected.abs().max().item()
    torch.testing.assert_close(torch.from_dlpack(result), expected, rtol=tolerance, atol=floor)


def measure(case: Case) -> tuple[dict[str, float], dict[str, float]]:
    """Seconds for each contender's first call, and its best median over alternating turns."""
    torch.manual_seed(0)
    inputs = case.inputs()
    expected = case.in_torch(*inputs)
    calls = contenders(case, inputs, expected)
    first = {}
    for name, call in calls.items():
        start = time.perf_counter()
        result = call()
        first[name] = time.perf_counter() - start
        check(result, expected)
    return first, best_medians(calls)


def main(words: list[str]) -> None:
    cases = [case for case in CASES if not words or any(word in case.name for word in words)]
    if not cases:
        sys.exit(f"no case is named by any of {words}")
    jax.config.update("jax_enable_x64", True)
    console = Console(width=100)
    table = Table("microseconds", box=None)
    for heading in [*PEERS, OURS, "ratio"]:
        table.add_column(heading, justify="right")
    ratios, first_calls = [], []
    for case in cases:
        with console.status(case.name):
            first, steady = measure(case)
        # torch.compile only calls a library for a lone matmul, and compiles nothing.
        if "matmul" not in case.name:
            first_calls.append(first)
        ratios.append(min(steady[peer] for peer in PEERS) / steady[OURS])
        table.add_row(case.name, *(f"{s * 1e6:.1f}" for s in steady.values()), f"{ratios[-1]:.2f}")
    console.print(table)
    console.print(f"Geometric mean of the ratios: {statistics.geometric_mean(ratios):.2f}")
    # The first case also pays for starting each framework's compiler.
    if later := first_calls[1:]:
        for peer in PEERS[1:]:
            shares = [first[OURS] / first[peer] for first in later]
            console.print(
                f"Our first call over that of {peer}: "
                f"median {statistics.median(shares):.2f}, worst {max(shares):.2f}"
            )


if __name__ == "__main__":
    with prepare():
        main(sys.argv[1:])
