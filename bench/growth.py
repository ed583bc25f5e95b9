"""How the time to build a kernel, and the size of its code, grow when it is 10 times larger.

The time is that of tracing, the passes and writing the source, without the host compiler.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

import tilewright as tw

T = tw.Tensor()


def views_at_offsets_from_a_table(n: T, x: T, size: int) -> None:
    x[0:, 0:] = sum(tw.view(x, [8, 64], [n[k], 0]) for k in range(size))


def softmaxes_in_a_row(n: T, x: T, size: int) -> None:
    y = x
    for _ in range(size):
        y = tw.softmax(y, -1)
    x[:] = y


def views_of_views(n: T, x: T, size: int) -> None:
    y = x
    for _ in range(size):
        y = tw.view(y, [64, 64], [n[0], 0])
    x[0:, 0:] = y


def branches_in_a_row(n: T, x: T, size: int) -> None:
    total = 0
    for k in range(size):
        if n[0] > k:
            total = total + k
    n[1] = total


def branches_that_choose_a_tensor(n: T, x: T, size: int) -> None:
    y = x + 1
    for k in range(size):
        if n[0] > k:
            y = y * 2
    x[:] = y


def loops_in_a_row(n: T, x: T, size: int) -> None:
    y = x + 1
    for _ in range(size):
        for _ in tw.loop(n[0]):
            y = y * 2
    x[:] = y


def _nest(depth: int, trips: Any, total: tw.Tensor) -> tw.Tensor:
    if depth == 0:
        return total + 1
    for _ in tw.loop(trips):
        total = _nest(depth - 1, trips, total)
    return total


def nested_loops(n: T, x: T, size: int) -> None:
    x[:] = _nest(size, n[0], x + 1)


class _Layer:
    peers: list["_Layer"]


def references_among_objects(n: T, x: T, size: _Layer) -> None:
    x[:] = x + 1


def _layers(references: int) -> _Layer:
    layers = [_Layer() for _ in range(round(references**0.5))]
    for layer in layers:
        layer.peers = list(layers)
    return layers[0]


CASES: list[tuple[Callable[..., None], int]] = [
    (views_at_offsets_from_a_table, 50),
    (softmaxes_in_a_row, 30),
    (views_of_views, 50),
    (branches_in_a_row, 400),
    (branches_that_choose_a_tensor, 200),
    (loops_in_a_row, 100),
    (nested_loops, 6),
    (references_among_objects, 4000),
]


def build(body: Callable[..., None], size: int) -> tuple[float, int]:
    """The least seconds of three builds, and the characters of code, less its indentation."""
    tensors = np.zeros(4096, np.int32), np.ones((64, 64), np.float32)
    constant = _layers(size) if body is references_among_objects else size
    times = []
    for _ in range(3):
        start = time.process_time()
        source = tw.jit(body).source(*tensors, constant)
        times.append(time.process_time() - start)
    return min(times), sum(len(line.strip()) for line in source.splitlines())


def main() -> None:
    print(f"{'Case':32}{'Size':>6}{'ms':>8}{'Time at 10x':>13}{'Code at 10x':>13}")
    for body, size in CASES:
        (seconds, code), (more_seconds, more_code) = build(body, size), build(body, 10 * size)
        name = body.__name__.replace("_", " ")
        ratios = f"{more_seconds / seconds:13.1f}{more_code / code:13.1f}"
        print(f"{name:32}{size:6}{seconds * 1e3:8.1f}{ratios}", flush=True)


if __name__ == "__main__":
    main()
