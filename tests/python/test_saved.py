"""tw.save and tw.load. NumPy and PyTorch judge the values, and a C compiler the header."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn
from torch.export import Dim, export
from torch.testing import assert_close

import tilewright as tw
from saved.save_minilm import Embedder
from small_models import MODELS, text
from support import run_script
from test_command import ROOT

CXX = tw._native.Toolchain().compiler


@tw.jit
def project(
    table: tw.Tensor([tw.DYNAMIC, 8], constant=True),
    rows: tw.Tensor([tw.DYNAMIC]),
    weights: tw.Tensor(constant=True),
    out: tw.Tensor([tw.DYNAMIC, 5]),
    scale=1.0,
):
    out[:] = tw.index_select(table, 0, rows) @ weights * scale


TABLE, WEIGHTS = np.random.default_rng(0).random((2, 8, 8), np.float32)
WEIGHTS = WEIGHTS[:, :5]


def save_projection(path, scale=2.0, **options):
    tw.save(
        project,
        path,
        TABLE,
        np.arange(3),
        WEIGHTS,
        np.zeros((3, 5), np.float32),
        scale=scale,
        **options,
    )


def projected(kernel, rows):
    kernel(rows, out := np.zeros((len(rows), 5), np.float32))
    return out


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    save_projection(path := tmp_path_factory.mktemp("saved") / '2 "odd" é\'s,name.so')
    return path


def test_a_kernel_keeps_its_constants_and_its_dynamic_sizes(saved):
    kernel = pickle.loads(pickle.dumps(tw.load(saved)))
    all_rows = [np.arange(size)[::-1] % 8 for size in (0, 1, 7, 40_000)]
    with ThreadPoolExecutor(3) as pool:
        for rows, out in zip(
            all_rows, pool.map(lambda rows: projected(kernel, rows), all_rows), strict=True
        ):
            np.testing.assert_allclose(out, TABLE[rows] @ WEIGHTS * 2, rtol=1e-5)


OUT = np.zeros((3, 5), np.float32)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.arange(3),), r"takes \(rows, out\): missing the argument 'out'"),
        ((np.ones(3), OUT), r"'rows' must be INT64\[DYNAMIC\], but it is FP64\[3\]"),
        ((np.arange(4), OUT), r"rows.shape\[0\] is 4 and out.shape\[0\] is 3"),
        ((np.arange(3), OUT.T.copy().T), "'out' must be contiguous"),
        ((np.arange(3), np.broadcast_to(OUT, OUT.shape)), "'out' is read-only"),
        ((OUT.ravel()[:6].view(np.int64), OUT), "'out' is written, so it may not share memory"),
        ((np.array([0, 8, 1]), OUT.copy()), "index 8 is out of range for an axis of size 8"),
        (([0, 1, 2], OUT), "'rows' must be a tensor or an array"),
    ],
)
def test_a_bad_call(saved, arguments, message):
    with pytest.raises(tw.UserError, match=message):
        tw.load(saved)(*arguments)


def test_loading_needs_no_pytorch_and_no_compiler(saved, tmp_path):
    source = f"""
        import sys, numpy as np, tilewright as tw
        tw.load({str(saved)!r})(np.arange(8), out := np.zeros((8, 5), np.float32))
        print(round(float(out.sum())), "torch" in sys.modules)
    """
    assert (
        run_script(tmp_path, source, PATH="", CXX="")
        == f"{round((TABLE @ WEIGHTS).sum() * 2)} False\n"
    )


def test_the_header_is_c_and_the_library_stands_alone(tmp_path):
    save_projection(tmp_path / "p.so", isa="baseline")
    (tmp_path / "main.c").write_text("""
        #include <stdio.h>
        #include "p.h"
        int main(void) {
          int64_t rows[] = {6};
          float out[5];
          tilewright_tensor tensors[] = {{rows, TILEWRIGHT_INT64, 1, {1}}, {out, TILEWRIGHT_FP32, 2, {1, 5}}};
          if (p_run(tensors, 1) == TILEWRIGHT_BAD_ARGUMENT) puts(p_error());
          if (p_run(tensors, p_tensor_count) == TILEWRIGHT_OK) printf("%f", out[4]);
        }
    """)
    command = [*CXX, "-Wall", "-Werror", "-xc", "main.c", "-xnone", "p.so", "-Wl,-rpath,$ORIGIN"]
    subprocess.run(command, cwd=tmp_path, check=True)
    error, value = subprocess.check_output(tmp_path / "a.out", env={}, text=True).splitlines()
    assert error == "project: takes 2 tensors, but got 1"
    assert float(value) == pytest.approx(TABLE[6] @ WEIGHTS[:, 4] * 2, rel=1e-5)
    assert b"libtilewright" not in subprocess.check_output(["ldd", tmp_path / "p.so"])


def test_saving_again(tmp_path, monkeypatch):
    save_projection(path := tmp_path / "p.so")
    first, files = tw.load(path), {file: file.read_bytes() for file in tmp_path.iterdir()}
    with monkeypatch.context() as patch:
        patch.setenv("TILEWRIGHT_CXX", "false")
        with pytest.raises(tw.CompilerError):
            save_projection(path, 6.0)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == files

    save_projection(path, 6.0)
    np.testing.assert_allclose(
        projected(tw.load(path), np.arange(8)), projected(first, np.arange(8)) * 3, rtol=1e-6
    )


def test_a_file_for_a_cpu_that_this_is_not(tmp_path):
    """Few processors have both of these."""
    errors = []
    for isa in ("amx", "avx2_vnni"):
        try:
            save_projection(tmp_path / f"{isa}.so", isa=isa)
            out = projected(tw.load(tmp_path / f"{isa}.so"), np.arange(8))
            np.testing.assert_allclose(out, TABLE @ WEIGHTS * 2, rtol=1e-5)
        except tw.UserError as error:
            errors.append(str(error))
    if not errors or "isa must be" in errors[0]:
        pytest.skip("this CPU has both, or is not x86")
    assert all("which this CPU lacks; save it again with isa=" in error for error in errors)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("missing/p.so", {}, "its folder does not exist"),
        ("p.h", {}, "that is the name of its header"),
        ("mine.so", {}, "it is not from an earlier save"),
        ("p.so", {"isa": "sse9"}, "isa must be 'baseline', .* but it is 'sse9'"),
    ],
)
def test_a_bad_save(name, options, message, tmp_path):
    (tmp_path / "mine.h").write_text("int mine;")
    with pytest.raises(tw.UserError, match=message):
        save_projection(tmp_path / name, **options)
    assert [file.name for file in tmp_path.iterdir()] == ["mine.h"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda whole: whole[: len(whole) // 2], "is cut short"),
        (lambda _: b"text", "is not a shared object"),
    ],
)
def test_a_damaged_file(saved, damage, message, tmp_path):
    (tmp_path / "p.so").write_bytes(damage(saved.read_bytes()))
    with pytest.raises(tw.UserError, match=message):
        tw.load(tmp_path / "p.so")


# Version 1 of the format, spelled out with no help from our header. It must never be edited.
VERSION_1 = r"""
    struct Tensor { void* data; int dtype, rank; long shape[10]; };
    struct Parameter { const char* name; int role, dtype, rank; long shape[10]; };
    const Parameter parameters[] = {{"x", 0, 11, 1, {-1}}, {"result0", 2, 4, 0, {}}};
    int succeed() { return 0; }
    int describe(Tensor* t, int) { t[1].dtype = 4; t[1].rank = 0; return 0; }
    int run(const Tensor* t, int) { *(long*)t[1].data = t[0].shape[0] * 100 + t[0].dtype; return 0; }
    const char* error() { return ""; }
    void release() {}
    struct Interface { int version, count; const void *parameters, *nesting, *functions[5]; };
    Interface tilewright_saved = {VERSION, 2, parameters,
        R"({"arguments": {"x": 0}, "results": [0, {"value": null}]})",
        {(void*)succeed, (void*)describe, (void*)run, (void*)error, (void*)release}};
"""


def test_format_versions(tmp_path):
    for version in (1, 2):
        command = [
            *CXX,
            "-shared",
            "-fPIC",
            f"-DVERSION={version}",
            "-xc++",
            "-",
            "-o",
            f"{version}.so",
        ]
        subprocess.run(command, input=VERSION_1, text=True, cwd=tmp_path, check=True)
    assert tw.load(tmp_path / "1.so")(np.ones(3, np.float32)) == (311, None)
    with pytest.raises(tw.UserError, match="has format version 2"):
        tw.load(tmp_path / "2.so")


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


class Nested(nn.Module):
    def __init__(self):
        super().__init__()
        self.inward, self.outward = nn.Linear(4, 6), nn.Linear(6, 4)

    def forward(self, pair, scale, *, counts):
        counts.add_(1)
        y = self.outward(self.inward(torch.cat(pair)).relu()) * scale
        return {"rows": y.T, "rest": [y.sum().bfloat16(), None, pair[0]]}


def test_an_exported_program(tmp_path):
    model, counts = Nested(), torch.zeros(2)
    rows = {"pair": ({0: Dim("rows", max=9)}, None), "scale": None, "counts": None}
    program = export(
        model, ((torch.ones(3, 4), torch.ones(2, 4)), 3), {"counts": counts}, dynamic_shapes=rows
    )
    tw.save(program, tmp_path / "nested.so")
    loaded, pair = tw.load(tmp_path / "nested.so"), (torch.randn(4, 7).T, torch.randn(2, 4))
    expected = model(pair, 3, counts=counts.clone())
    assert_close(loaded(pair, 3, counts=counts), expected)
    assert counts.tolist() == [1, 1]

    in_numpy = loaded([one.numpy() for one in pair], counts=np.zeros(2, np.float32))
    np.testing.assert_allclose(in_numpy["rows"], expected["rows"].detach(), rtol=1e-5, atol=1e-6)
    with pytest.raises(tw.UserError, match="'scale' was 3 when the model was saved"):
        loaded(pair, 4, counts=counts)
    with pytest.raises(tw.UserError, match=r"exported for .* <= 9: in this call, .* is 10"):
        loaded((torch.ones(10, 4), pair[1]), 3, counts=counts)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (nn.ConvTranspose1d(3, 3, 2), "1 of aten.convolution.default: it is transposed"),
        (nn.Dropout(), "aten.native_dropout.default: it has no lowering"),
        (nn.BatchNorm1d(3), "the model writes its own 'running_mean'"),
        (Function(lambda x: x.transpose_(0, 1) + 1), "changes the shape of an input"),
    ],
)
def test_a_program_that_cannot_be_saved(model, message, tmp_path):
    with pytest.raises(tw.UserError, match=message):
        tw.save(export(model, (torch.ones(2, 3, 4),)), tmp_path / "model.so")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "size", "refused"),
    [
        (lambda x: x * 2 if x.shape[0] % 2 == 0 else x * 3, Dim.AUTO, 5),
        (lambda x: x.squeeze().sum(0), Dim("n"), 1),
        (lambda x: x.view(-1, 6).exp()[:, 1:] * x.shape[0], 2 * Dim("n"), 7),
        (lambda x: x[1:] - x[:-1], Dim("n", min=3) + 1, 2),
    ],
)
def test_the_assumptions_of_a_program_from_a_file(function, size, refused, tmp_path):
    program = export(Function(function), (torch.ones(6, 3),), dynamic_shapes=[{0: size}])
    torch.export.save(program, tmp_path / "program.pt2")
    tw.save(torch.export.load(tmp_path / "program.pt2"), tmp_path / "model.so")
    loaded, x = tw.load(tmp_path / "model.so"), torch.randn(10, 3)
    assert_close(loaded(x), function(x))
    with pytest.raises(tw.UserError, match=r"x.shape\[0\].* is "):
        loaded(x[:refused])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["bert", "resnet", "dinov2"])
@torch.no_grad()
def test_a_saved_model_takes_other_sizes(name, tmp_path):
    make, make_inputs = MODELS[name]
    model, inputs = make(), make_inputs()
    sizes = {key: {0: Dim.DYNAMIC, 1: Dim.AUTO} for key in inputs}
    tw.save(export(model, (), inputs, dynamic_shapes=sizes), tmp_path / "model.so")
    for inputs in (make_inputs(1), text(3, 30) if name == "bert" else make_inputs(3)):
        result, expected = tw.load(tmp_path / "model.so")(**inputs), model(**inputs)
        assert_close(result._asdict(), dict(expected), rtol=1e-4, atol=1e-5)


@pytest.mark.slow
@torch.no_grad()
def test_the_example_in_cpp(tmp_path):
    example = ROOT / "examples/saved"
    MODELS["bert"][0]().save_pretrained(tmp_path / "model")
    subprocess.run([sys.executable, example / "save_minilm.py", "model"], cwd=tmp_path, check=True)
    command = [*CXX, "-I.", example / "embed.cpp", "minilm.so", "-Wl,-rpath,$ORIGIN", "-o", "embed"]
    subprocess.run(command, cwd=tmp_path, check=True)
    printed = subprocess.check_output([tmp_path / "embed", "4", "98", "17"], env={"PATH": ""})
    expected = Embedder(tmp_path / "model")(torch.tensor([[4, 98, 17]]))[0]
    assert_close(torch.tensor([*map(float, printed.split())]), expected)


def test_mistakes_in_saving_a_program(tmp_path):
    x = torch.ones(2, 3)
    with pytest.raises(tw.UserError, match="one tensor was the example for two inputs"):
        tw.save(export(nn.PairwiseDistance(), (x, x)), tmp_path / "model.so")
    with pytest.raises(tw.UserError, match="no option or input named 'isaa'"):
        tw.save(export(nn.ReLU(), (x,)), tmp_path / "model.so", isaa="avx2")
