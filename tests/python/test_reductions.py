import numpy as np
import pytest
import torch

import tilewright as tw
from support import BOOL, DTYPES, FLOATS, assert_same, both_ways, check, kernel_of

# Between them they take every traversal, with and without tails, and in two steps.
CASES = [
    ((70,), 0),
    ((5, 1024), 1),
    ((101, 3), 1),
    ((3, 101), 0),
    ((50, 300), 0),
    ((3, 40, 5), 1),
    ((2, 19, 2, 70), -3),
    ((7, 1, 9), 1),
    ((2, 70_001), 1),
    ((9000, 67), 0),
]


def exact_reductions(x, axis, dynamic=False):
    names = ["amax", "amin", "argmax", "argmin"] + ([] if x.dtype == BOOL else ["sum"])
    wide = x.astype(np.float64) if x.dtype in FLOATS else x
    expected = [
        getattr(np, name)(wide, axis, keepdims=True).astype(np.int32 if "arg" in name else x.dtype)
        for name in names
    ]
    formula = lambda x: [getattr(tw, name)(x, axis, keepdim=True) for name in names]  # noqa: E731
    for results in both_ways(formula, [x], expected, dynamic):
        for name, result, wanted in zip(names, results, expected, strict=True):
            assert_same(result, wanted, name)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(("shape", "axis"), CASES, ids=str)
def test_every_traversal(shape, axis, dynamic):
    rng = np.random.default_rng(0)
    x = rng.integers(-50, 50, shape).astype(np.float32)
    x.flat[rng.integers(0, x.size, 2)] = np.nan
    exact_reductions(x, axis, dynamic)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("axis", [0, 1])
def test_every_dtype(dtype, axis):
    x = np.random.default_rng(1).integers(0, 2 if dtype == BOOL else 120, (19, 75)).astype(dtype)
    exact_reductions(x, axis)


def test_64_bit_integers_do_not_pass_through_floats():
    x = np.int64([[2**62 + 1, 2**62 + 2, 2**62, 2**62 - 1, 5]])
    exact_reductions(x, 1)


@pytest.mark.parametrize("axis", [0, 1])
def test_prod(axis):
    rng = np.random.default_rng(2)
    x = rng.uniform(0.5, 1.5, (37, 45)).astype(np.float32)
    check(lambda x: tw.prod(x, axis), [x], x.astype(float).prod(axis).astype(np.float32), rtol=2e-6)
    odd = rng.integers(-9, 9, (37, 45), np.int32) * 2 + 1
    check(lambda x: tw.prod(x, axis), [odd], odd.prod(axis, np.int32))


def test_a_vector_reduces_to_shape_one():
    def shapes(x, out):
        assert tw.sum(x, 0).shape == [1]
        out[:] = x.sum(0)

    out = np.zeros((), np.float32)
    kernel_of(shapes, 2)(np.float32([1, 2, 3]), out)
    assert out == 6


def test_signed_zeros_are_ordered():
    x = np.float32([[0.0, -0.0] * 20, [-0.0] * 40])
    check(lambda x: tw.amax(x, 1), [x], np.float32([0.0, -0.0]))
    check(lambda x: tw.amin(-x, 1), [x], np.float32([-0.0, 0.0]))


@pytest.mark.parametrize("dynamic", [False, True])
def test_an_empty_axis_gives_the_identity(dynamic):
    x = np.zeros((3, 0), np.float32)
    for reduce, identity in [(tw.sum, 0), (tw.prod, 1), (tw.amax, -np.inf), (tw.amin, np.inf)]:
        check(lambda x, f=reduce: f(x, 1), [x], np.full(3, identity, np.float32), dynamic)


@pytest.mark.parametrize(
    ("shape", "axis"),
    [((1, 3_000_001), 1), ((40, 100_000), 1), ((300_000, 20), 0), ((20, 5000, 40), 1)],
    ids=str,
)
def test_the_error_of_a_sum_does_not_grow_with_its_length(shape, axis):
    x = np.full(shape, 0.1, np.float32)
    out = np.empty_like(x.sum(axis))
    kernel_of(lambda x, out: out.move(tw.sum(x, axis)), 2)(x, out)
    np.testing.assert_allclose(out, float(np.float32(0.1)) * shape[axis], rtol=8 * 2.0**-24)


def test_a_long_sum_keeps_infinities():
    x = np.ones((3, 5000), np.float32)
    x[0, 7], x[1, 9], x[1, 4000], x[2] = np.inf, np.inf, -np.inf, 3e38
    check(lambda x: tw.sum(x, 1), [x], np.float32([np.inf, np.nan, np.inf]))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(("shape", "axis"), CASES[1:], ids=str)
def test_softmax(shape, axis, dynamic):
    x = torch.randn(shape, generator=torch.manual_seed(0)) * 3
    x[x < -5] = -torch.inf
    expected = torch.softmax(x.double(), axis).float().numpy()
    check(lambda x: tw.softmax(x, axis), [x.numpy()], expected, dynamic, rtol=3e-6)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("dtype", "rtol"), [*zip(FLOATS, [1e-6, 1e-14, 1e-3, 8e-3], strict=True)], ids=str
)
def test_rms_norm(dtype, rtol, dynamic):
    rng = np.random.default_rng(0)
    x, gamma = (
        (rng.standard_normal((6, 333)) * 100).astype(dtype),
        rng.uniform(1, 2, 333).astype(dtype),
    )
    wide = [torch.from_numpy(array.astype(float)) for array in (x, gamma)]
    expected = torch.rms_norm(wide[0], [333], wide[1], 1e-6).numpy().astype(dtype)
    check(tw.rms_norm, [x, gamma], expected, dynamic, rtol=rtol)


def test_reductions_over_alternating_axes():
    def normalise(x, total):
        for step in range(6):
            x = x / total(x, step % 2)
        return x

    x = np.random.default_rng(0).uniform(1, 2, (33, 33))
    expected = normalise(x, lambda x, axis: x.sum(axis, keepdims=True))
    check(lambda x: normalise(x, lambda x, axis: tw.sum(x, axis, True)), [x], expected, rtol=1e-13)
