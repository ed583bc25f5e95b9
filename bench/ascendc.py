"""Times the core model, and the compilation of its kernels, each beside a peer."""

import functools
import struct
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

import tilewright as tw
from tilewright import _native
from timing import best_medians, prepare

EXAMPLES = Path(__file__).parents[1] / "examples/ascendc"
KERNELS = ["add_main.cpp", "softmax.cpp"]


def time_add() -> None:
    x, y = torch.randn(2, 1 << 24)
    out = torch.empty_like(x)
    add = tw.ascendc.load(EXAMPLES / "add.cpp", template=[x.dtype])
    launch = {"blocks": 48, "tiling": struct.pack("Q", x.numel())}
    for check in (False, True):
        add(x, y, out.zero_(), check=check, **launch)
        torch.testing.assert_close(out, x + y, rtol=0, atol=0)
    times = best_medians(
        {
            "torch.add": lambda: torch.add(x, y, out=out),
            "unchecked": lambda: add(x, y, out, check=False, **launch),
            "checked": lambda: add(x, y, out, **launch),
        }
    )
    for name, peer in [("unchecked", "torch.add"), ("checked", "unchecked")]:
        print(
            f"add of 16M, {name:10}{times[name] * 1e3:7.2f} ms,"
            f" {times[name] / times[peer]:.2f} times {peer} ({times[peer] * 1e3:.2f} ms)"
        )


def time_matmul() -> None:
    @tw.jit
    def on_cpu(a: tw.Tensor(), b: tw.Tensor(), out: tw.Tensor()) -> None:
        out[:] = tw.matmul(a, b, out.dtype)

    a, b = torch.randint(-3, 4, (2, 2048, 2048)).half()
    out = torch.empty(a.shape)
    served = tw.ascendc.load(EXAMPLES / "matmul.cpp", template=[a.dtype, out.dtype])
    launch = {"blocks": 24, "tiling": tw.ascendc.matmul_tiling(2048, 2048, 2048, a.dtype, cores=48)}
    runs = {
        "our CPU matmul": lambda: on_cpu(a, b, out),
        "unchecked": lambda: served(a, b, out, check=False, **launch),
        "checked": lambda: served(a, b, out, **launch),
    }
    for run in runs.values():
        out.zero_()
        run()
        torch.testing.assert_close(out, a.float() @ b.float(), rtol=0, atol=0)
    times = best_medians(runs)
    peer = times.pop("our CPU matmul")
    for name, seconds in times.items():
        print(
            f"Matmul of 2048, {name:10}{seconds * 1e3:7.2f} ms, "
            f"{seconds / peer:.2f} times our CPU matmul ({peer * 1e3:.2f} ms)"
        )


def time_registers() -> None:
    x = torch.randn(1024, 2048)
    out = torch.empty_like(x)
    launch = {"blocks": 48, "tiling": struct.pack("II", *x.shape)}
    kernels = {
        style: tw.ascendc.load(EXAMPLES / path, chip="950")
        for style, path in [("tensors", "softmax.cpp"), ("registers", "950/softmax.cpp")]
    }
    for check in (False, True):
        runs = {
            style: functools.partial(kernel, x, out, check=check, **launch)
            for style, kernel in kernels.items()
        }
        for run in runs.values():
            out.zero_()
            run()
            torch.testing.assert_close(out, x.softmax(1))
        ours, peer = (times := best_medians(runs))["registers"], times["tensors"]
        print(
            f"softmax in registers, {'checked' if check else 'unchecked':10}{ours * 1e3:7.2f} ms, "
            f"{ours / peer:.2f} times that on tensors ({peer * 1e3:.2f} ms)"
        )


def time_threads() -> None:
    count = 1 << 20
    indices = np.random.default_rng(0).integers(0, count // 16, count, np.int32)
    values = np.ones(count, np.float32)
    sums = np.zeros(count // 16, np.float32)
    scatter = tw.ascendc.load(EXAMPLES / "950/scatter_add.cpp", chip="950")
    runs = {
        "np.add.at": lambda: np.add.at(sums, indices, values),
        "threads": lambda: scatter(sums, indices, values, count, blocks=48),
    }
    runs["threads"]()
    np.testing.assert_array_equal(sums, np.bincount(indices, minlength=len(sums)))
    ours, peer = (times := best_medians(runs))["threads"], times["np.add.at"]
    print(
        f"SIMT scatter of 1M, checked {ours * 1e3:7.2f} ms, "
        f"{ours / peer:.2f} times np.add.at ({peer * 1e3:.2f} ms)"
    )


def time_compiling(scratch: Path) -> None:
    ordinary = scratch / "ordinary.cpp"
    ordinary.write_text("#include <iostream>\n#include <vector>\n")
    commands = {"peer": [*_native.Toolchain().compiler, ordinary]}
    commands |= {name: ["tilewright", "cc", EXAMPLES / name] for name in KERNELS}
    best = dict.fromkeys(commands, float("inf"))
    for name, command in [*commands.items()] * 7:
        start = time.perf_counter()
        subprocess.run([*command, "-c", "-o", scratch / "out.o"], check=True)
        best[name] = min(best[name], time.perf_counter() - start)
    for name in KERNELS:
        ours, peer = best[name], best["peer"]
        print(f"compiling {name:13}{ours:7.2f} s, {ours / peer:.2f} times the peer ({peer:.2f} s)")


if __name__ == "__main__":
    with prepare(), tempfile.TemporaryDirectory() as folder:
        time_add()
        time_matmul()
        time_registers()
        time_threads()
        time_compiling(Path(folder))
