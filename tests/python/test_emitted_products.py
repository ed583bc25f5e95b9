"""The ascendc target's products, gathers, scatters and long rows. NumPy and PyTorch judge."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import tilewright as tw
from random_products import check_random_product
from support import assert_same, kernel_for
from test_command import tilewright
from test_operations import CASES
from tile_kernels.flash_attention import flash_attention
from tile_kernels.gated_ffn import gated_ffn

rng = np.random.default_rng(0)


def whole(*shape, dtype="f4"):
    return rng.integers(-4, 5, shape).astype(dtype)


def emitted(formula, inputs, expected, **options):
    """Asserts that the formula gives `expected` with no finding, and returns the report."""
    out = np.full(expected.shape, 77).astype(expected.dtype)
    kernel = kernel_for(formula, [*inputs, out], len(inputs), target="ascendc", **options)
    report = kernel(*inputs, out)
    assert not report.findings, report
    assert_same(out, expected, "the result")
    return report


def test_random_products(request):
    def run(kernel, *arguments):
        report = kernel(*arguments)
        assert not report.findings, report

    first, count = map(request.config.getoption, ["first_seed", "programs"])
    refused = []
    for seed in range(first, first + count // 3):
        try:
            check_random_product(seed, [run], target="ascendc", chip=["910B", "950"][seed % 3 // 2])
        except tw.UserError as refusal:
            refused.append(str(refusal))
    assert all("FP64" in one for one in refused), refused
    assert len(refused) < count / 9


def test_a_depth_that_is_empty_at_launch():
    for formula, added in [(lambda a, b: a @ b, 0), (lambda a, b: a @ b + 1, 1)]:
        for depth in (0, 3):
            a, b = whole(200, depth), whole(depth, 300)
            emitted(formula, [a, b], a @ b + added, dynamic=True)


def test_more_kinds_of_product_than_there_are_objects():
    def formula(x, y):
        ways = [{"a_trans": a, "b_trans": b} for a in (False, True) for b in (False, True)]
        floats = [tw.matmul(x, x, tw.DT_FP32, **way) for way in ways]
        integers = [tw.cast(tw.matmul(y, y, tw.DT_INT32, **way), tw.DT_FP32) for way in ways]
        return sum(one * (i + 1) for i, one in enumerate(floats + integers))

    x, y = whole(2, 40, 40)
    products = [a @ b for one in (x, y) for a in (one, one.T) for b in (one, one.T)]
    emitted(formula, [x, y.astype("i1")], sum(one * (i + 1) for i, one in enumerate(products)))


def test_one_row_keeps_every_cube_core_busy():
    x, weight = whole(1, 64, dtype="f2"), whole(64, 1536, dtype="f2")
    report = emitted(lambda x, w: x @ w, [x, weight], x @ weight)
    assert sum("M" in pipes for pipes in report.timeline().cores.values()) == 24


def test_fp64_products_are_refused():
    with pytest.raises(tw.UserError, match=r"matmul: .* the cube unit has no FP64"):
        emitted(lambda x: x @ x, [np.eye(3)], np.eye(3))


@pytest.mark.parametrize(
    "name", [one for one in CASES if one.startswith(("gather ", "scatter", "index"))]
)
def test_gathers_and_scatters(name):
    inputs, formula, expected = CASES[name]
    emitted(formula, [x.numpy() for x in inputs], expected.numpy())


def test_int64_arithmetic_for_positions():
    x, y = rng.integers(-(2**63), 2**63, (2, 5, 301))
    y[0] = x[0]

    def formula(x, y, library=tw):
        picked = library.where(x <= y, x * y + 7, library.maximum(x, y) - library.minimum(x, y))
        return library.where(x != y, picked, x + 1)

    emitted(formula, [x, y], formula(x, y, np))


def test_rows_are_moved_whole_and_repeated_positions_apply_in_order():
    table, positions = whole(50, 3000, dtype="f2"), rng.integers(0, 50, 200)
    report = emitted(
        lambda x, i: tw.index_select(x, 0, i), [table, positions], table[positions], dynamic=True
    )
    assert sum(core.calls["DataCopyPad"] for core in report.cores) == 2 * 200

    rows, expected = whole(200, 3000, dtype="f2"), table.copy()
    np.add.at(expected, positions, rows)
    report = emitted(
        lambda x, i, y: tw.index_add_ub(x, 0, i, y),
        [table, positions, rows],
        expected,
        dynamic=True,
    )
    assert len(report.cores) == 48


@pytest.mark.parametrize("position", [-1, 5])
def test_a_position_out_of_range_stops_the_kernel(position):
    x = whole(5, 8)
    with pytest.raises(tw.ascendc.CheckError, match="out of range"):
        emitted(lambda x, i: tw.index_select(x, 0, i), [x, np.array([0, position])], x[:2])


@pytest.mark.parametrize("axis", [0, 1])
def test_a_few_long_dynamic_rows_use_many_cores(axis):
    def formula(x):
        centred = x - tw.amax(x, axis, True)
        return centred * 2 + tw.sum(centred, axis, True)

    for shape in [(2, 300_001), (3, 40), (200, 20_000)]:
        x = whole(*shape[:: 1 if axis else -1])
        centred = x - x.max(axis, keepdims=True)
        report = emitted(formula, [x], centred * 2 + centred.sum(axis, keepdims=True), dynamic=True)
        assert (sum(core.bytes_loaded > 0 for core in report.cores) > 40) == (x.size > 1000)


LINEAR = """
import tilewright as tw
M, N, K = map(tw.frontend.dynamic, "mnk")
@tw.jit
def linear(x: tw.Tensor([M, K], tw.DT_FP16), w: tw.Tensor([N, K], tw.DT_FP16),
           bias: tw.Tensor([N], tw.DT_FP32), out: tw.Tensor([M, N], tw.DT_FP16)):
    y = tw.matmul(x, w, tw.DT_FP32, b_trans=True) + bias
    out[:] = tw.cast(y * tw.sigmoid(y), tw.DT_FP16)
"""


def run_exported(folder, kernel, tensors, inputs, expected, *more):
    tilewright("export", kernel, folder, *(f"--tensor={one}" for one in tensors), *more)
    out = torch.empty(expected.shape, dtype=torch.half)
    report = tw.load_op(folder).launch(*inputs, out=out, strict=True).report
    assert not report.findings, report
    assert_close(out.float(), expected, rtol=2e-3, atol=2e-3)


def place_of(kernel):
    return f"{kernel.__wrapped__.__code__.co_filename}:{kernel.__name__}"


@pytest.mark.slow
def test_layers_export_as_operator_folders(tmp_path):
    torch.manual_seed(0)
    (tmp_path / "linear.py").write_text(LINEAR)
    x, bias = torch.randn(250, 72).half(), torch.randn(300)
    gate, up, down = ((torch.randn(s) / 12).half() for s in [(72, 300), (72, 300), (300, 72)])
    expected = F.silu(x.float() @ down.float().T + bias)
    run_exported(tmp_path / "linear", f"{tmp_path}/linear.py:linear", [], [x, down, bias], expected)

    tensors = [
        "x=FP16:?x72",
        "w_gate=FP16:72x300",
        "w_up=FP16:72x300",
        "w_down=FP16:300x72",
        "out=FP16:?x72",
    ]
    expected = (F.silu(x.float() @ gate.float()) * (x.float() @ up.float())) @ down.float()
    run_exported(tmp_path / "ffn", place_of(gated_ffn), tensors, [x, gate, up, down], expected)

    q, k, v = torch.randn(3, 3, 333, 40).half()
    tensors = [f"{name}=FP16:?x?x40" for name in ("q", "k", "v", "out")]
    expected = F.scaled_dot_product_attention(q.float(), k.float(), v.float(), is_causal=True)
    run_exported(
        tmp_path / "attention",
        place_of(flash_attention),
        tensors,
        [q, k, v],
        expected,
        "--set",
        "causal=True",
    )
