"""The ascendc target agrees with the reference evaluator, and the checker finds nothing in it."""

import itertools
import re

import numpy as np
import pytest
import torch
from ml_dtypes import bfloat16

import support
import tilewright as tw
from random_programs import VectorProgram, check_approximate_program, check_exact_program
from support import (
    DTYPES,
    FLOATS,
    TW,
    assert_same,
    awkward,
    edge_values,
    kernel_of,
    run_fenced,
    ulp_errors,
)
from test_command import tilewright
from tile_kernels.ragged_batch import mean_pool

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

NARROW = [dtype for dtype in DTYPES if dtype.itemsize < 8 and dtype != np.uint32]
rng = np.random.default_rng(0)


def kernel_for(formula, inputs, outputs, **options):
    return support.kernel_for(
        formula, [*inputs, *outputs], len(inputs), target="ascendc", **options
    )


def compare(kernel, inputs, outputs, tolerance=0):
    expected = [out.copy() for out in outputs]
    kernel.reference(*inputs, *expected)
    report = kernel(*inputs, *outputs)
    assert not report.findings, report
    assert not any(core.full_barriers for core in report.cores)
    for i, (actual, wanted) in enumerate(zip(outputs, expected, strict=True)):
        if tolerance:
            np.testing.assert_allclose(
                actual.astype(float), wanted.astype(float), tolerance, tolerance
            )
        else:
            assert_same(actual, wanted, f"output {i}")
    return report


def agree(formula, inputs, outputs, tolerance=0, **options):
    return compare(kernel_for(formula, inputs, outputs, **options), inputs, outputs, tolerance)


def normal(*shape, dtype="f4"):
    return rng.standard_normal(shape).astype(dtype)


def standardise(x, scale):
    centred = x - tw.sum(x, -1, True) / x.shape[-1]
    return centred * tw.rsqrt(tw.sum(centred * centred, -1, True) / x.shape[-1] + 1e-3) * scale


@pytest.mark.parametrize(
    ("formula", "shapes", "result"),
    [
        (lambda x, y: tw.erf(x) * y, [(999, 1001)] * 2, (999, 1001)),
        (lambda x: tw.softmax(x, -1), [(20_000, 11)], (20_000, 11)),
        (lambda x: tw.softmax(x, -1), [(100, 8192)], (100, 8192)),
        (lambda x: tw.softmax(x, 0), [(300, 4000)], (300, 4000)),
        (standardise, [(200, 4096), (1, 4096)], (200, 4096)),
        (lambda x: tw.amax(x, 0, True), [(5000, 200)], (1, 200)),
    ],
)
def test_large_tensors_move_once_on_every_core(formula, shapes, result):
    inputs, out = [normal(*shape) for shape in shapes], normal(*result)
    report = agree(formula, inputs, [out], 1e-5)
    assert report.traffic["t0"] == (inputs[0].nbytes, 0)
    assert report.traffic[f"t{len(inputs)}"] == (0, out.nbytes)
    assert len(report.cores) == 48 or result[0] == 1
    assert all(core.bytes_loaded and not core.calls["GetValue"] for core in report.cores)


@pytest.mark.parametrize("axis", [0, 1])
def test_one_build_serves_every_size(axis):
    def formula(x):
        return [tw.softmax(x, axis), tw.argmax(x, axis, True), tw.prod(x * 1e-3 + 1, axis, True)]

    kernel = None
    for length, others in [
        (5, 7),
        (1, 1),
        (0, 3),
        (3, 0),
        (65, 700),
        (2100, 9),
        (9000, 2),
        (70_001, 3),
    ]:
        shape, kept = (
            ((length, others), (1, others)) if axis == 0 else ((others, length), (others, 1))
        )
        x, outputs = normal(*shape), [normal(*shape), np.zeros(kept, "i4"), normal(*kept)]
        kernel = kernel or kernel_for(formula, [x], outputs, dynamic=True)
        compare(kernel, [x], outputs, 1e-4)


@pytest.mark.parametrize("chip", ["910B", "950"])
@pytest.mark.parametrize("rank", range(1, 11))
def test_broadcasts(rank, chip):
    """On aligned and unaligned rows, with a short last tile."""
    full = np.array([131, *[2] * 9][:rank])
    kernel = None
    for full[-1] in (16, 5):
        shapes = [np.where(np.arange(rank) % 2 == side, full, 1) for side in (0, 1)]
        inputs, outputs = [normal(*shape) for shape in [*shapes, full]], [normal(*full)]
        kernel = kernel or kernel_for(
            lambda a, b, c: a / b + c, inputs, outputs, dynamic=True, chip=chip
        )
        report = compare(kernel, inputs, outputs)
    calls = set(re.findall(r"BroadcastExtend<float,(\d)>", kernel.source(*inputs, *outputs)))
    assert calls == ({str(min(rank, 9))} if chip == "950" and rank > 1 else set())
    assert report.cores[0].calls["Broadcast" if rank > 1 else "Duplicate"]


@pytest.mark.parametrize("source", [*NARROW, np.dtype("i8")], ids=str)
def test_casts(source):
    ties = np.array([2**24 + 2**16 + 1, 2**30 + 2**22 - 1, 65519, 65520, 2049, 257, 2**31 - 1])
    x = np.concatenate(
        [
            edge_values(source),
            awkward(rng, 200, source),
            ties.astype(source),
            (-ties).astype(source),
        ]
    )
    hows = [(mode, tw.SaturationMode.OFF) for mode in tw.CastMode]
    if source != "i8":
        hows.append((tw.CastMode.CAST_RINT, tw.SaturationMode.ON))
    targets = [dtype for dtype in [*NARROW, np.dtype("i8")] if source != "i8" or dtype.kind != "b"]
    pairs = [
        (to, *how) for to in targets for how in (hows if to in FLOATS else hows[:1] + hows[-2:])
    ]
    agree(
        lambda x: [tw.cast(x, TW[to], *how) for to, *how in pairs],
        [x],
        [np.zeros(x.shape, to) for to, *_ in pairs],
    )


@pytest.mark.parametrize("dtype", NARROW[:-1], ids=str)
def test_exact_operations(dtype):
    names = "add sub mul maximum minimum remainder fmod"
    names += (
        " div copysign"
        if dtype in FLOATS
        else " floor_div pow bitwise_xor bitwise_left_shift bitwise_right_shift"
    )
    a, b = (
        np.append(x, awkward(rng, 3000, dtype))
        for x in np.meshgrid(edge_values(dtype), edge_values(dtype))
    )
    if dtype == "i4":
        a[-2000:], b[-2000:] = rng.integers(-(2**31), 2**31, (2, 2000)) >> rng.integers(
            0, 31, (2, 2000)
        )
    tests = ["lt", "le", "eq", "ne"]
    outputs = [np.zeros_like(a) for _ in names.split()] + [np.zeros(a.shape, bool) for _ in tests]
    agree(lambda a, b: [getattr(tw, name)(a, b) for name in names.split() + tests], [a, b], outputs)


def test_composed_functions_keep_their_accuracy():
    unary = {
        "log1p": np.log1p,
        "expm1": np.expm1,
        "atanh": np.arctanh,
        "cbrt": np.cbrt,
        "exp2": np.exp2,
    }
    binary = {"hypot": np.hypot, "atan2": np.arctan2}
    spread = rng.choice([-1, 1], (2, 20_000)) * np.exp(rng.uniform(-20, 5, (2, 20_000)))
    x, y = np.append(
        spread, np.reshape(np.meshgrid(*[edge_values(FLOATS[0])] * 2), (2, -1)), 1
    ).astype("f4")

    def formula(x, y):
        return [getattr(tw, name)(x) for name in unary] + [
            getattr(tw, name)(x, y) for name in binary
        ]

    outputs = [np.zeros_like(x) for _ in unary | binary]
    assert not kernel_for(formula, [x, y], outputs)(x, y, *outputs).findings
    for (name, exact), result in zip((unary | binary).items(), outputs, strict=True):
        assert ulp_errors(result, exact(*np.float64([x, y][: 1 + (name in binary)]))).max() < 3.5, (
            name
        )


def test_a_size_rounds_once_to_bfloat16():
    length = 2**24 + 2**16 + 1
    kernel = kernel_of(
        lambda x, out: out.move(out * 0 + x.shape[0]),
        [tw.Tensor([tw.DYNAMIC]), tw.Tensor()],
        target="ascendc",
    )
    compare(kernel, [np.zeros(length, bool)], [np.zeros(3, bfloat16)])


@pytest.mark.parametrize("dynamic", [False, True])
def test_masks_made_of_positions(dynamic):
    def formula(x):
        ragged = tw.view(x, x.shape, [3, 5])
        return [tw.tril(x), tw.triu(x, 2), tw.fillpad(ragged, value=7)]

    agree(formula, [normal(150, 301)], [normal(150, 301) for _ in range(3)], dynamic=dynamic)


def test_loops_over_views():
    kernel = tw.jit(mean_pool.__wrapped__, target="ascendc")
    inputs = [normal(60, 100, 40), rng.integers(0, 120, 60).astype("i4")]
    assert len(compare(kernel, inputs, [normal(60, 40)], 1e-5).cores) == 48


def test_what_cannot_be_expressed_is_refused_with_its_line():
    x = normal(8, 8)
    for formula, operation in [
        (lambda x: tw.cumsum(x, 0), "scan"),
        (lambda x: tw.cast(tw.cast(x, tw.DT_FP64) / 3, tw.DT_FP32), "cast"),
    ]:
        line = formula.__code__.co_firstlineno
        with pytest.raises(
            tw.UserError, match=f"ascendc.py:{line}: {operation}: the ascendc target cannot"
        ):
            agree(formula, [x], [x.copy()])


def is_expressed(seed, is_exact):
    def run(kernel, *arguments):
        report = run_fenced(kernel, arguments, at_end=seed % 4 < 2)
        assert not report.findings, f"seed {seed}: {report}"

    options = {"dtypes": NARROW, "target": "ascendc", "chip": ["910B", "950"][seed % 2]}
    try:
        if is_exact:
            check_exact_program(seed, [run], program=VectorProgram, **options)
        else:
            check_approximate_program(seed, [run], **options)
    except tw.UserError as refusal:
        if "cannot express" not in str(refusal):
            raise
        return False
    return True


def test_random_programs(request, capsys):
    first, count = map(request.config.getoption, ["first_seed", "programs"])
    seeds = range(first, first + count // 6)
    results = [*itertools.starmap(is_expressed, itertools.product(seeds, [True, False]))]
    with capsys.disabled():
        print(f"\nthe ascendc target refuses {results.count(False)} of {len(results)} programs")
    assert results.count(False) < len(results) / 4


SOURCE = """
import tilewright as tw
ROWS = tw.Tensor([tw.DYNAMIC, tw.DYNAMIC], tw.DT_FP32)
@tw.jit
def softmax(x: ROWS, out: ROWS):
    out[:] = tw.softmax(x, -1)
@tw.jit
def update(total: tw.Tensor([tw.DYNAMIC]), 数据: tw.Tensor([tw.DYNAMIC, 9], tw.DT_FP16), rate):
    total[:] = total + tw.sum(tw.cast(数据, tw.DT_FP32), 1) * rate
def judge(x):
    return x.softmax(-1)
"""


@pytest.mark.slow
def test_exported_folders(tmp_path):
    file = tmp_path / "kernels.py"
    file.write_text(SOURCE)
    tilewright("export", f"{file}:softmax", tmp_path / "softmax")
    output = tilewright(
        "op", "check", tmp_path / "softmax", "--strict", "--reference", f"{file}:judge"
    )
    assert re.search(r"SoftmaxCustom +910B +1 +\d\d +0 +0 +0 +ok$", output)
    assert "not empty" in tilewright("export", f"{file}:softmax", tmp_path / "softmax", status=1)
    keyword = ["export", f"{file}:softmax", tmp_path / "xor", "--name", "Xor"]
    assert "C++ needs the name 'xor'" in tilewright(*keyword, status=1)

    words = ["export", f"{file}:update", tmp_path / "update", "--chip", "950", "--set", "rate=0.5"]
    assert "'total' needs a dtype" in tilewright(*words, status=1)
    assert "'rate' is not annotated" in tilewright(*words, "--tensor", "rate=fp32:1", status=1)
    tilewright(*words, "--tensor", "total=fp32")
    update, total = tw.load_op(tmp_path / "update"), torch.ones(5000)
    update(total, torch.ones(5000, 9).half())
    assert (total == 5.5).all()
    with pytest.raises(tw.ascendc.Refusal, match=r"must have the shape \[any, 9\]"):
        update(total, torch.ones(5000, 8).half())
