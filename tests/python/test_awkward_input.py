"""Odd names, paths and encodings work; a user's text stays text; limits are met quickly."""

import os
import runpy
import shutil

import numpy as np
import pytest

import tilewright as tw
from support import kernel_of, run_script
from test_command import ROOT, run, tilewright

ODD = '算子 it\'s "odd" $(touch x);<b>'


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (odd := tmp_path / ODD).mkdir()
    monkeypatch.setenv("TILEWRIGHT_CACHE_DIR", str(odd / "cache"))
    return odd


def as_on_windows(text):
    return text.replace("\n", "\r\n").encode("utf-8-sig")


def test_a_python_kernel(folder):
    source = """import tilewright as tw
@tw.jit
def 加一(输入: tw.Tensor(), launch: tw.Tensor()):  # 注释
    for i in tw.loop(输入.shape[0]):
        launch[i:] = 输入[i : i + 1] + 1
"""
    (script := folder / f"{ODD}.py").write_bytes(as_on_windows(source))
    x, out = np.arange(16, dtype="f4").reshape(2, 8), np.zeros((2, 8), "f4")
    kernel = runpy.run_path(str(script))["加一"]
    for runnable in (kernel, tw.jit(kernel.__wrapped__, target="ascendc")):
        runnable(x, out)
        np.testing.assert_array_equal(out, x + 1)
        out[:] = 0


def test_a_name_never_becomes_code():
    def body(x: tw.Tensor(name="*/ injected(); //")):
        x[:] = x + 1

    body.__name__ = "\\\n#error injected(); \"'"
    kernel, x = tw.jit(body), np.zeros(8, "f4")
    kernel(x)
    assert x.all()
    for target in ("cpu", "cuda", "ascendc"):
        assert "injected(" not in kernel.source(x, target=target)


def test_an_ascend_c_program(folder):
    for source in (ROOT / "examples/ascendc").glob("*.*"):
        (folder / source.name).write_bytes(as_on_windows(source.read_text()))
    tilewright("cc", folder / "add_main.cpp", "-o", folder / ODD)
    run(folder / ODD, TILEWRIGHT_REPORT=str(folder / "report.html"))
    assert ";<b>" not in (folder / "report.html").read_text()


def test_an_operator_folder(folder):
    shutil.copytree(
        ROOT / "examples/operators",
        folder,
        dirs_exist_ok=True,
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    for path in folder.rglob("*.*"):
        path.write_bytes(as_on_windows(path.read_text()))
    tilewright("op", "check", folder / "adds")


def test_a_local_tensor_too_large_for_memory():
    def body(at, out):
        local = tw.Tensor([1 << 25, 1 << 25])
        local[at[0] :, 0:] = out
        out[:] = tw.view(local, [1, 1], [at[1], 0])

    out = np.ones((1, 1), "f4")
    with pytest.raises(tw.Error, match=r"out of memory: the kernel's temporaries need \d+ bytes"):
        kernel_of(body, 2)(np.zeros(2, "i4"), out)
    assert out.all()


def test_a_million_warm_calls_take_no_memory(tmp_path):
    source = """
        import numpy as np, torch, tilewright as tw

        @tw.jit
        def add(x: tw.Tensor(), out: tw.Tensor(), amount=1):
            out[:] = out + x * amount

        def pages_after(calls):
            for _ in range(calls):
                add(x, out, amount=1)
            return int(open("/proc/self/statm").read().split()[1])

        x, out = np.ones(4), torch.zeros(4, dtype=torch.float64)
        print(-pages_after(1000) + pages_after(1_000_000), int(out[0]))
    """
    pages, total = map(int, run_script(tmp_path, source).split())
    assert total == 1_001_000
    assert pages * os.sysconf("SC_PAGESIZE") < 1 << 20
