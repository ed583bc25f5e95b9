"""Prints a table of modules, each timed under every engine and against the machine's limit."""

import argparse
import copy
import statistics
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import nn

from chart import draw
from engines import Inputs, contenders, widened
from limits import fma_rate, seconds_to_read
from timing import OURS, best_medians, prepare, ratio_of

COLUMNS = ["PyTorch", "Inductor", "ONNX Runtime", "OpenVINO", OURS]


class Row(NamedTuple):
    make: Callable[[], nn.Module]
    inputs: tuple[int, ...] | Callable[[], Inputs]
    """The shape of the one input, or a function that makes them."""
    multiply_adds: int
    dtype: torch.dtype = torch.float32


def bytes_read(module: nn.Module, inputs: Inputs) -> int:
    """A table of embeddings is left out, as a call reads only a few of its rows."""
    readers = [one for one in module.modules() if not isinstance(one, nn.Embedding)]
    weights = [x for one in readers for x in [*one.parameters(False), *one.buffers(False)]]
    return sum(x.nbytes for x in [*inputs, *weights])


def report(name: str, row: Row) -> dict[str, float]:
    """Prints one line of the table, and returns each contender's seconds."""
    torch.manual_seed(0)
    torch.compiler.reset()
    module = row.make().eval().to(row.dtype)
    inputs = row.inputs() if callable(row.inputs) else (torch.randn(row.inputs),)
    inputs = tuple(x.to(row.dtype) if x.is_floating_point() else x for x in inputs)
    exact = copy.deepcopy(module).float()(*widened(inputs))

    def error_of(result: Any) -> float:
        return ((torch.as_tensor(result) - exact).norm() / exact.norm()).item()

    allowed = 2 * error_of(module(*inputs)) + 1e-4
    calls = {
        who: call for who, call in contenders(module, inputs).items() if error_of(call()) < allowed
    }
    assert OURS in calls, f"our result for {name} is wrong"
    seconds = best_medians(calls, pause=0.1)
    limit = max(row.multiply_adds / fma_rate("cpu"), seconds_to_read(bytes_read(module, inputs)))
    times = [f"{seconds[who] * 1e3:.2f}" if who in seconds else "" for who in COLUMNS]
    share = f"{limit / seconds[OURS]:.0%} |"
    print(f"| {name}", *times, f"{ratio_of(seconds):.2f}", share, sep=" | ", flush=True)
    return seconds


@torch.no_grad()
@prepare()
def compare(heading: str, rows: Mapping[str, Row]) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("words", nargs="*", help="only the rows whose names hold one of these")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the speeds in")
    options = parser.parse_args()
    chosen = [name for name in rows if any(word in name for word in options.words or [""])]
    if not chosen:
        parser.error(f"no row is named by any of {options.words}")
    print(f"The machine does {fma_rate('cpu') / 1e9:.0f} billion multiply-adds a second.\n")
    print(f"| {heading}, in milliseconds", *COLUMNS, "Ratio", "Of the limit |", sep=" | ")
    print("|---|" + "--:|" * (len(COLUMNS) + 2))
    timed = {name: report(name, rows[name]) for name in chosen}
    mean = statistics.geometric_mean(map(ratio_of, timed.values()))
    print(f"\nThe geometric mean of the ratios is {mean:.2f}.")
    if options.chart:
        draw(timed, options.chart)
