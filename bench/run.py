"""Times Tilewright beside PyTorch, torch.compile and JAX, in one process and with cold caches.

Every call allocates its results. Each contender's are checked against eager PyTorch's first.
"""

import argparse
import inspect
import statistics
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import torch

import tilewright as tw
from cases import CASES, Case
from chart import draw
from limits import fma_rate, seconds_to_move
from timing import OURS, Call, best_medians, prepare, ratio_of


def listed(results: Any) -> list[Any]:
    return [*results] if isinstance(results, tuple | list) else [results]


def our_call(case: Case, inputs: list[torch.Tensor], likes: list[torch.Tensor]) -> Call:
    def body(*tensors: tw.Tensor) -> None:
        results = listed(case.ours(*tensors[: len(inputs)]))
        for out, result in zip(tensors[len(inputs) :], results, strict=True):
            out[:] = result

    def parameter(place: int, tensor: torch.Tensor) -> inspect.Parameter:
        axes = [tw.DYNAMIC if case.dynamic and n != 1 else tw.STATIC for n in tensor.shape]
        return inspect.Parameter(
            f"t{place}", inspect.Parameter.POSITIONAL_ONLY, annotation=tw.Tensor(axes)
        )

    body.__signature__ = inspect.Signature([parameter(*one) for one in enumerate(inputs + likes)])
    kernel = tw.jit(body)

    def call() -> list[torch.Tensor]:
        results = [*map(torch.empty_like, likes)]
        kernel(*inputs, *results)
        return results

    def call_for_one(like: torch.Tensor = likes[0]) -> torch.Tensor:
        kernel(*inputs, result := torch.empty_like(like))
        return result

    return call if len(likes) > 1 else call_for_one


def contenders(
    case: Case, inputs: list[torch.Tensor], likes: list[torch.Tensor]
) -> dict[str, Call]:
    torch.compiler.reset()
    compiled = torch.compile(case.in_torch, dynamic=False)
    calls = {"PyTorch": lambda: case.in_torch(*inputs), "torch.compile": lambda: compiled(*inputs)}
    if not inputs[0].is_cuda:
        jitted = jax.jit(case.in_jax)
        # JAX has no strides, so it is given dense copies.
        arrays = [jax.numpy.from_dlpack(x.contiguous()) for x in inputs]
        calls["JAX"] = lambda: jax.block_until_ready(jitted(*arrays))
    return calls | {OURS: our_call(case, inputs, likes)}


def check(result: Any, expected: torch.Tensor) -> None:
    """Loosely, on a sample: the tests hold results to the contract, and this guards the timing."""
    assert result.shape == expected.shape
    step = expected.numel() >> 21 | 1
    result, expected = torch.from_dlpack(result).flatten()[::step], expected.flatten()[::step]
    rounding = torch.finfo(expected.dtype).eps if expected.is_floating_point() else 0
    tolerance = max(2 * rounding, 1e-5)
    # A quantised value may fall on either side of a tie.
    floor = 1 if expected.dtype == torch.int8 else tolerance * expected.abs().max().item()
    torch.testing.assert_close(result, expected, rtol=tolerance, atol=floor)


@dataclass
class Row:
    first: dict[str, float]
    steady: dict[str, float]
    limit: float  # The seconds that its bytes or its multiply-adds alone would take.

    @property
    def ratio(self) -> float:
        return ratio_of(self.steady)


def measure(case: Case, device: str) -> Row:
    torch.manual_seed(0)
    with torch.device(device):
        inputs = case.inputs()
    expected = listed(case.in_torch(*inputs))
    calls = contenders(case, inputs, expected)
    first = {}
    for name, call in calls.items():
        start = time.perf_counter()
        results = call()
        first[name] = time.perf_counter() - start
        for pair in zip(listed(results), expected, strict=True):
            check(*pair)
    moving = seconds_to_move(sum(x.nbytes for x in inputs + expected), device)
    return Row(
        first, best_medians(calls, device), max(moving, case.multiply_adds / fma_rate(device))
    )


def summarise(rows: dict[str, Row]) -> None:
    ratios = [row.ratio for row in rows.values()]
    print(f"\nThe geometric mean of the ratios is {statistics.geometric_mean(ratios):.2f}.")
    # The first case also pays for starting each framework's compiler.
    later = [*rows.items()][1:]
    for peer in {"torch.compile", "JAX"} & set(later and later[0][1].first):
        shares = {name: row.first[OURS] / row.first[peer] for name, row in later}
        worst = max(shares, key=shares.__getitem__)
        print(
            f"Our first call over that of {peer}: median {statistics.median(shares.values()):.2f}, "
            f"worst {shares[worst]:.2f} ({worst})."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the cases whose names hold one of these")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the speeds in")
    options = parser.parse_args()
    cases = [case for case in CASES if any(word in case.name for word in options.words or [""])]
    if not cases:
        parser.error(f"no case is named by any of {options.words}")
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("there is no NVIDIA GPU")
    jax.config.update("jax_enable_x64", True)
    print(
        f"The machine does {fma_rate(options.device) / 1e9:.0f} billion multiply-adds a second.\n"
    )
    rows: dict[str, Row] = {}
    for case in cases:
        row = rows[case.name] = measure(case, options.device)
        if len(rows) == 1:
            print("| Case, in microseconds", *row.steady, "Ratio", "Of the limit |", sep=" | ")
            print("|---|" + "--:|" * (len(row.steady) + 2))
        times = [f"{s * 1e6:.{int(s < 1e-4)}f}" for s in row.steady.values()]
        share = f"{row.limit / row.steady[OURS]:.0%} |"
        print(f"| {case.name}", *times, f"{row.ratio:.2f}", share, sep=" | ", flush=True)
    summarise(rows)
    if options.chart:
        draw({name: row.steady for name, row in rows.items()}, options.chart)


if __name__ == "__main__":
    with prepare():
        main()
