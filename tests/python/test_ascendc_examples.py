"""The example kernels give NumPy's values, and have no finding."""

import ml_dtypes
import numpy as np
import pytest
import scipy.special

import tilewright as tw
from ascendc import run
from core_support import build, same
from op_support import OPERATORS

BF16 = ml_dtypes.bfloat16
rng = np.random.default_rng(8)


@pytest.mark.parametrize("dtype", ["f4", "i2"])
def test_add(dtype):
    for size, blocks in [(0, 2), (1, 8), (77, 3), (100_003, 5)]:
        x, y = rng.normal(0, 9999, (2, size)).astype(dtype)
        out = np.empty_like(x)
        assert not run.add(x, y, out, blocks).findings
        same(out, x + y)


@pytest.mark.parametrize(
    ("softmax", "least"), [(run.softmax, 1e-44), (run.softmax_in_registers, 2**-126)]
)
def test_softmax(softmax, least):
    """The 950 flushes subnormal results to zero."""
    for shape in [(1, 1), (3, 7), (50, 1000), (9, 8192)]:
        x = rng.normal(0, 30, shape).astype("f4")
        out = np.empty_like(x)
        assert not softmax(x, out).findings
        shifted = (x - x.max(1, keepdims=True)).astype("f8")
        np.testing.assert_allclose(out, scipy.special.softmax(shifted, 1), rtol=2e-6, atol=least)


def test_scatter_add():
    for count in [0, 1, 1025, 50_000]:
        indices, values = rng.integers(0, 300, (2, count), "i4")
        sums = np.ones(300, "f4")
        assert not run.scatter_add(sums, indices, values.astype("f4")).findings
        same(sums, 1 + np.bincount(indices, values, 300))


PRODUCT_SHAPES = [(1, 1, 1), (1, 40, 300), (17, 5, 33), (128, 256, 256), (300, 515, 150)]


@pytest.mark.parametrize("multiply", [run.matmul, run.mmad])
def test_products(multiply):
    for m, n, k in PRODUCT_SHAPES:
        a, b = (rng.integers(-9, 9, shape).astype("f2") for shape in [(m, k), (k, n)])
        out = np.empty((m, n), "f4")
        report = multiply(a, b, out)
        assert not report.findings, report
        same(out, a.astype("f8") @ b.astype("f8"))


def test_an_operator_with_a_product():
    linear = tw.load_op(OPERATORS / "linear")
    for m, n, k in [*PRODUCT_SHAPES, (1500, 1100, 20)]:
        x, weight = (rng.integers(-9, 9, shape).astype("f2") for shape in [(m, k), (n, k)])
        bias = rng.integers(-99, 99, n).astype("f4")
        result = linear.launch(x, weight, bias, strict=True)
        assert not result.report.findings, result.report
        same(result.outputs[0], np.maximum(x.astype("f8") @ weight.T.astype("f8") + bias, 0))


def check_power(base, exponent, dtype, blocks):
    out = np.empty(np.broadcast_shapes(np.shape(base), np.shape(exponent)), dtype)
    assert not run.power(base, exponent, out, blocks).findings
    if out.dtype.kind in "iu":
        x, y = np.asarray(base, "i8"), np.asarray(exponent, "i8")
        return same(out, np.where((y < 0) & (abs(x) != 1), 0, x ** abs(y)))
    with np.errstate(all="ignore"):
        wanted = (np.asarray(base).astype("f8") ** np.asarray(exponent).astype("f8")).astype(dtype)
    tolerance = float(ml_dtypes.finfo(dtype).eps) * (2 if out.itemsize == 4 else 1)
    np.testing.assert_allclose(out.astype("f8"), wanted.astype("f8"), rtol=tolerance)
    return same(np.signbit(out[out == out]), np.signbit(wanted[out == out]))


def operand(dtype, shape):
    values = rng.integers(0 if dtype == "u1" else -6, 12, shape).astype(dtype)
    return (
        values
        if values.dtype.kind in "iu"
        else (values / rng.choice([1, 1, -2], shape)).astype(dtype)
    )


@pytest.mark.parametrize(
    "dtypes",
    [
        *[(dtype,) * 3 for dtype in ["f4", "f2", BF16, "i4", "i2", "i1", "u1"]],
        ("i1", "u1", "i2"),
        ("i4", BF16, BF16),
        ("u1", "f2", "f2"),
        ("f2", "i2", "f4"),
    ],
    ids=lambda dtypes: "-".join(np.dtype(dtype).name for dtype in dtypes),
)
def test_power(dtypes):
    for base, exponent, blocks in [
        ((20_001,), (20_001,), 3),
        ((1,), (1,), 4),
        ((5, 1), (2500,), 7),
        ((2, 1, 3, 1, 2, 1, 2, 1, 2, 3), (1, 2, 1, 2, 1, 2, 1, 3, 2, 1), 5),
    ]:
        check_power(operand(dtypes[0], base), operand(dtypes[1], exponent), dtypes[2], blocks)
    if len(set(dtypes)) == 1:
        check_power(operand(dtypes[0], (9001,)), 3, dtypes[0], 2)
        check_power(3 if dtypes[0] == "u1" else -2, operand(dtypes[0], (9001,)), dtypes[0], 2)


def test_a_last_round_with_an_empty_mask_is_no_fault():
    folder = OPERATORS.parent / "ascendc"
    source = (folder / "950/softmax.cpp").read_text().replace('"../', f'"{folder}/')
    longer = source.replace("CeilDivision(columns, kLanes)", "columns / kLanes + 1")
    assert longer != source
    x, out = rng.random((2, 6, 128), "f4")
    kernel = build(longer, chip="950")
    assert not kernel(x, out, tiling=np.uint32(x.shape)).findings
    np.testing.assert_allclose(out, scipy.special.softmax(x, 1), rtol=2e-6)
