"""Convolution and pooling on every target, and their mistakes. PyTorch is the judge.

random_products.py covers their sizes and settings on the CPU.
"""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import tilewright as tw
from support import assert_same, check, kernel_for

rng = np.random.default_rng(0)


def whole(*shape):
    return rng.integers(-4, 5, shape).astype("f4")


IMAGE = whole(2, 6, 9, 11)
CASES = {
    "conv": (
        [IMAGE, whole(4, 3, 3, 2)],
        lambda x, w: tw.conv(x, w, tw.DT_FP32, [2, 1], [1, 1, 0, 0], [1, 2], groups=2),
        lambda x, w: F.conv2d(x, w, None, [2, 1], [1, 0], [1, 2], 2),
    ),
    "depthwise": (
        [IMAGE, whole(6, 1, 3, 3)],
        lambda x, w: tw.conv(x, w, tw.DT_FP32, paddings=[1] * 4, groups=6),
        lambda x, w: F.conv2d(x, w, padding=1, groups=6),
    ),
    "max_pool": (
        [IMAGE],
        lambda x: tw.max_pool(x, [3, 3], [2, 2], [1] * 4),
        lambda x: F.max_pool2d(x, 3, 2, 1),
    ),
    "avg_pool": ([IMAGE], lambda x: tw.avg_pool(x, [2, 2]), lambda x: F.avg_pool2d(x, 2)),
}


def run_case(name, run, **options):
    inputs, formula, judge = CASES[name]
    expected = judge(*map(torch.tensor, inputs)).numpy()
    out = np.full_like(expected, 77)
    run(kernel_for(formula, [*inputs, out], len(inputs), **options), *inputs, out)
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("name", CASES)
def test_compiled_evaluated_and_eager(name):
    run_case(name, lambda kernel, *arrays: kernel(*arrays))
    run_case(name, lambda kernel, *arrays: kernel.reference(*arrays))
    run_case(name, lambda kernel, *arrays: kernel.eager(*arrays))


@pytest.mark.parametrize("name", CASES)
def test_on_cuda(name, gpu):
    run_case(name, gpu.run)


@pytest.mark.parametrize("name", ["depthwise", "max_pool", "avg_pool"])
def test_as_ascend_c(name):
    def run(kernel, *arrays):
        assert not kernel(*arrays).findings

    run_case(name, run, target="ascendc")


def test_a_nan_wins_its_windows_and_no_other():
    x = whole(1, 3, 40)
    x[0, 1, 7] = np.nan
    check(lambda x: tw.max_pool(x, [3], [2]), [x], F.max_pool1d(torch.tensor(x), 3, 2).numpy())


def test_int8_sums_are_exact_and_then_saturate():
    x, w = np.full((1, 300, 5), -128, "i1"), np.full((2, 300, 3), -128, "i1")
    w[1] = 127
    sums = np.int32([128 * 128 * 900, -128 * 127 * 900]).repeat(3).reshape(1, 2, 3)
    check(lambda x, w: tw.conv(x, w, tw.DT_INT32), [x, w], sums)
    check(lambda x, w: tw.conv(x, w, tw.DT_INT8), [x, w], sums.clip(-128, 127).astype("i1"))


def test_a_dynamic_image_that_is_too_small_is_refused_before_it_runs():
    out = np.full((2, 6, 8, 10), 77, "f4")
    kernel = kernel_for(lambda x: tw.max_pool(x, [2, 2], [1, 1]), [IMAGE, out], 1, dynamic=True)
    with pytest.raises(tw.UserError, match=r"max_pool: a window that spans 2 does not fit"):
        kernel(IMAGE[:, :, :1], out[:, :, :0])
    assert_same(out, np.full_like(out, 77))


def convolve(x, w, **settings):
    return tw.conv(x, w, tw.DT_FP32, **settings)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (lambda x, w: convolve(x, w, groups=2), "as many channels"),
        (lambda x, w: convolve(x, w, groups=0), "at least one group"),
        (lambda x, w: convolve(x, w[:, 0:2], groups=3), "groups must divide"),
        (lambda x, w: convolve(x, w[0]), "one rank"),
        (lambda x, w: convolve(x, tw.cast(w, tw.DT_FP16)), "one dtype"),
        (lambda x, w: convolve(x, w, strides=[1]), "1 strides"),
        (lambda x, w: convolve(x, w, strides=2), "strides must be a list"),
        (lambda x, w: convolve(x, w, strides=[0, 1]), "must be from 1 to"),
        (lambda x, w: convolve(x, w, paddings=[1, 1, 1]), "a before and an after"),
        (lambda x, w: convolve(x, w, paddings=[-1, 0, 0, 0]), "cannot be negative"),
        (lambda x, w: convolve(x, w, paddings=[1, 1]), "1 pairs of paddings"),
        (lambda x, w: convolve(x, w, dilations=[9, 1]), "does not fit an axis of 9"),
        (lambda x, w: convolve(x, w, transposed=True), "transposed"),
        (lambda x, w: convolve(x, w, extend_params={"bias": w}), "no key 'bias'"),
        (lambda x, w: convolve(x, w, extend_params={"bias_tensor": w}), "the bias needs"),
        (lambda x, w: tw.max_pool(x, [2]), "a window size for each"),
        (lambda x, w: tw.max_pool(x, [0, 2]), r"window \[0, 2\] is empty"),
        (lambda x, w: tw.avg_pool(tw.cast(x, tw.DT_INT8), [2, 2]), "needs floats"),
    ],
)
def test_mistakes(formula, message):
    arrays = IMAGE, whole(4, 6, 3, 3), whole(2, 4, 7, 9)
    with pytest.raises(tw.UserError, match=message):
        kernel_for(formula, arrays, 2)(*arrays)
