"""Fusion happens, `explain` and `source` tell the truth about it, and no big temporary is made."""

import re
import subprocess

import numpy as np
import pytest

import tilewright as tw
from support import assert_same, kernel_of, run_script


def layer_norm(x):
    centred = x - tw.sum(x, -1, True) / x.shape[-1]
    return centred * tw.rsqrt(tw.sum(centred * centred, -1, True) / x.shape[-1] + 1e-5)


def storing(formula, annotations=2):
    return kernel_of(lambda x, out: out.move(formula(x)), annotations)


def figures(explanation):
    nests = int(re.search(r"(\d+) nests?", explanation)[1])
    return nests, *map(int, re.findall(r"\d+", explanation.splitlines()[-1]))


@pytest.mark.parametrize("annotation", [tw.Tensor(), tw.Tensor([tw.DYNAMIC] * 3)])
@pytest.mark.parametrize(
    "formula",
    [
        lambda x: x * tw.tanh(tw.log1p(tw.exp(x))),
        lambda x: tw.softmax(x, -1),
        lambda x: tw.softmax(x, 0),
        lambda x: tw.softmax(x, 1),
        lambda x: tw.rms_norm(tw.softmax(layer_norm(x), -1)),
        lambda x: x + tw.cast(tw.argmax(x, -1, True), x.dtype),
    ],
)
def test_a_chain_is_one_pass_over_memory(formula, annotation):
    x, out = np.zeros((2, 20, 30, 400), np.float32)
    kernel = storing(formula, [annotation] * 2)
    assert figures(kernel.explain(x, out)) == (1, x.nbytes, x.nbytes, 0)
    assert figures(kernel.explain(x, x)) == (1, x.nbytes, x.nbytes, 0)


def test_row_statistics_are_stored_by_the_same_nest():
    def body(x, mean, out, top):
        average = tw.sum(x, 1, True) / 64
        mean[:] = average
        out[:] = x - average
        top[:] = tw.amax(x, 1)

    x, out = np.zeros((2, 64, 64), np.float32)
    arguments = x, np.zeros((64, 1), np.float32), out, np.zeros(64, np.float32)
    assert figures(kernel_of(body, 4).explain(*arguments)) == (1, x.nbytes, x.nbytes + 512, 0)


def test_only_an_overlap_costs_a_temporary():
    x = np.zeros((100, 128), np.float32)
    kernel = storing(lambda x: x + 1)
    assert figures(kernel.explain(x[:, :64], x[:, 64:]))[-1] == 0
    assert figures(kernel.explain(x[:, :64], x[:, 63:127]))[-1] == 100 * 64 * 4


def test_storing_a_buffer_onto_itself_costs_nothing():
    x = np.zeros(100)
    assert figures(storing(lambda x: x).explain(x, x)) == (0, 0, 0, 0)


def test_explain_names_the_operations_their_lines_and_the_tiles():
    x, out = np.zeros((2, 512, 1024), np.float32)
    explanation = storing(layer_norm).explain(x, out)
    first = layer_norm.__code__.co_firstlineno
    assert f"test_fusion.py, lines {first + 1} to {first + 2}" in explanation
    assert re.search(r"fused: +sum, .*sub, mul, sum, .*rsqrt, mul", explanation)
    assert "512 rows of 1024, each in 3 sweeps" in explanation
    tasks, rows = re.search(r"(\d+) tasks of (\d+) rows", explanation).groups()
    assert int(tasks) * int(rows) == 512


def test_the_source_compiles_as_it_stands_and_needs_no_compiler(tmp_path, monkeypatch):
    toolchain = tw._native.Toolchain()
    monkeypatch.setenv("TILEWRIGHT_CXX", "no-such-compiler")
    source = storing(layer_norm).source(*np.zeros((2, 8, 100), np.float32), target="cpu")
    assert "rsqrt(" in source
    assert len(source.splitlines()) < 80
    (tmp_path / "kernel.cpp").write_text(source)
    include = tw._native.installation() / "include"
    command = [*toolchain.compiler, *toolchain.flags, "-I", include, "kernel.cpp"]
    assert subprocess.run(command, cwd=tmp_path, check=False).returncode == 0


def test_names_never_become_code():
    def body(task: tw.Tensor(), 输入: tw.Tensor(), 输出: tw.Tensor(), int: tw.Tensor()):
        输出[:] = task + 输入 + int

    body.__name__ = "k\n#error injected \\"
    x, out = np.ones((2, 3), np.float32)
    tw.jit(body)(x, x, out, x)
    assert_same(out, 3 * x)


def test_a_very_long_chain():
    def chain(x):
        for step in range(700):
            x = (x + step) * 3
        return x

    x, out = np.arange(40, dtype=np.int32), np.zeros(40, np.int32)
    storing(chain)(x, out)
    assert_same(out, chain(x))


def test_memory_does_not_grow_with_the_tensors(tmp_path):
    source = """
        import resource
        import numpy as np
        import tilewright as tw

        ANY = tw.Tensor([tw.DYNAMIC, tw.DYNAMIC])

        def chain(x, out, dim):
            out[:] = tw.softmax(tw.tanh(x) * x + 1, dim)

        @tw.jit
        def static(x: tw.Tensor(), out: tw.Tensor(), dim):
            chain(x, out, dim)

        @tw.jit
        def dynamic(x: ANY, out: ANY, dim):
            chain(x, out, dim)

        x, out = np.ones((2, 1 << 24), np.float32)
        static(x[:9], out[:9], 0)
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        for kernel in (static, dynamic):
            for rows, dim in [(4096, 1), (4096, 0), (1, 1)]:
                kernel(x.reshape(rows, -1), out.reshape(rows, -1), dim)
        print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 / x.nbytes)
    """
    assert float(run_script(tmp_path, source)) < 0.1
