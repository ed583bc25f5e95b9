"""What the benchmarks share: a fair process to run in, and a way to take turns."""

import contextlib
import ctypes
import os
import statistics
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch

Call = Callable[[], Any]
OURS = "Tilewright"


@contextlib.contextmanager
def prepare() -> Iterator[None]:
    """Gives every compiler a cold cache, and makes glibc reuse freed memory.

    Otherwise each large result is mapped anew, and page faults swamp every contender.
    """
    trim_threshold, most_mappings, most_arenas = -1, -4, -8
    for option, value in [(trim_threshold, 2**31 - 1), (most_mappings, 0), (most_arenas, 1)]:
        ctypes.CDLL(None).mallopt(option, value)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["TILEWRIGHT_CACHE_DIR"] = f"{scratch}/tilewright"
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = f"{scratch}/inductor"
        yield


def _time_on_the_cpu(call: Call) -> float:
    repeats = max(3, int(0.03 / timeit.timeit(call, number=1)))
    return statistics.median(timeit.repeat(call, number=1, repeat=repeats))


def _time_on_a_gpu(call: Call) -> float:
    """Calls are queued back to back, so this is the longer of the launch and the kernel."""
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(50):
        call()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / 50


def best_medians(
    calls: dict[str, Call], device: str = "cpu", pause: float = 0.03
) -> dict[str, float]:
    """Seconds for each call: the best of five turns, each the median of about 30 ms of calls.

    Before each turn is a `pause`, for the last contender's threads to stop spinning.
    """
    take_turn = _time_on_the_cpu if device == "cpu" else _time_on_a_gpu
    best = dict.fromkeys(calls, float("inf"))
    for _ in range(5):
        for name, call in calls.items():
            time.sleep(pause)
            best[name] = min(best[name], take_turn(call))
    return best


def ratio_of(seconds: Mapping[str, float]) -> float:
    """The fastest peer's time over ours."""
    return min(taken for who, taken in seconds.items() if who != OURS) / seconds[OURS]
