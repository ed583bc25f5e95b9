"""What products promise besides their values: little memory, skipped work and repeatable bits.

random_products.py checks their values.
"""

import math
import re

import numpy as np
import pytest

import tilewright as tw
from support import kernel_of, run_script
from test_matmul import softmax_in_numpy

MIB = 1 << 20
rng = np.random.default_rng(0)


def bytes_in(explanation):
    """The temporaries that a call on two threads needs, by the kernel's own account."""
    return sum(map(int, re.findall(r"(\d+) bytes (?:of temporaries|more)", explanation)))


def temporary_bytes(body, *shapes, dtypes=None):
    arrays = [*map(np.empty, shapes, dtypes or ["f4"] * len(shapes))]
    return bytes_in(kernel_of(body, len(arrays)).explain(*arrays))


def causal(rows, columns):
    return columns <= rows


def attend(q, k, v, is_visible):
    rows, columns = tw.arange(q.shape[1]).unsqueeze(1), tw.arange(k.shape[1])
    scores = tw.matmul(q, k, tw.DT_FP32, b_trans=True)
    return tw.softmax(tw.where(is_visible(rows, columns), scores, -math.inf), -1) @ v


def test_attention_takes_memory_in_proportion_to_its_length():
    def body(q, k, v, projection, out):
        merged = tw.reshape(tw.transpose(attend(q, k, v, causal), 0, 1), out.shape)
        out[:] = merged @ projection

    short, long = (
        temporary_bytes(body, *[(8, tokens, 64)] * 3, (512, 512), (tokens, 512))
        for tokens in (4096, 16384)
    )
    assert 0 < long <= 4 * short
    assert long < 64 * MIB


@pytest.mark.parametrize(("dtype", "width"), [("f2", 64), ("i1", 64), ("f4", 512)])
@pytest.mark.parametrize("dynamic", [False, True])
def test_so_does_attention_with_a_narrow_cache_or_a_wide_head(dtype, width, dynamic):
    def body(q, k, v, out):
        k, v = (tw.cast(x, tw.DT_FP32) * 0.125 for x in (k, v))
        out[:] = tw.softmax(tw.matmul(q, k, tw.DT_FP32, b_trans=True), -1) @ v

    q, k, v = (rng.integers(-2, 3, (1, 4500, width)).astype(one) for one in ("f4", dtype, dtype))
    kernel = kernel_of(body, [tw.Tensor([1, tw.DYNAMIC if dynamic else 4500, width])] * 4)
    out = np.empty_like(q)
    assert bytes_in(kernel.explain(q, k, v, out)) < 4500**2 * 4
    kernel(q, k, v, out)
    expected = softmax_in_numpy(q[0, ::500].astype(float) @ k[0].T / 8) @ v[0] / 8
    np.testing.assert_allclose(out[0, ::500], expected, atol=1e-5)


@pytest.mark.parametrize("dtype", ["i4", "i8"])
def test_a_mask_with_any_bound_that_is_read_at_run_time(dtype):
    def body(q, k, v, reach, out):
        out[:] = attend(q, k, v, lambda r, c: tw.cast(c - r, tw.DT_INT64) < reach[0])

    q, k, v = rng.standard_normal((3, 1, 700, 8), "f4")
    kernel, distances = kernel_of(body, 5), np.arange(700) - np.arange(700)[:, None]
    for reach in (1, 300, np.iinfo(dtype).max):
        kernel(q, k, v, np.array([reach], dtype), out := np.empty_like(q))
        scores = np.where(distances < reach, q[0].astype(float) @ k[0].T, -np.inf)
        np.testing.assert_allclose(out[0], softmax_in_numpy(scores) @ v[0], atol=2e-5)


def test_a_factor_that_keeps_the_sum_in_range_stays_in_it():
    x, weights = np.full((2, 1024), 100, "f4"), np.full((1024, 1024), 80, "f4")
    factors, out = np.exp(-weights[:1]), np.empty_like(x)
    kernel_of(lambda x, w, f, out: out.move(x @ (w.exp() * f)), 4)(x, weights, factors, out)
    np.testing.assert_allclose(out, 102400, rtol=1e-4)


@pytest.mark.parametrize(
    ("is_visible", "poisoned", "spared"),
    [
        (causal, -1, slice(0, 700)),
        (lambda r, c: tw.logical_and(c <= r, r - c < 100), 0, slice(400, None)),
    ],
    ids=["causal", "sliding"],
)
def test_what_a_mask_removes_is_not_read(is_visible, poisoned, spared):
    q, k, v = rng.standard_normal((3, 1, 1000, 16), "f4")
    kernel = kernel_of(lambda q, k, v, out: out.move(attend(q, k, v, is_visible)), 4)
    kernel(q, k, v, expected := np.empty_like(q))
    scores = q[0].astype(float) @ k[0].T
    rows, columns = np.ogrid[:1000, :1000]
    visible = (columns <= rows) & ((is_visible is causal) | (rows - columns < 100))
    weights = softmax_in_numpy(np.where(visible, scores, -np.inf))
    np.testing.assert_allclose(expected[0], weights @ v[0], atol=2e-5)

    v[0, poisoned] = np.nan  # Zero times NaN is NaN, so it spoils each row that reads it.
    kernel(q, k, v, out := np.empty_like(q))
    np.testing.assert_array_equal(out[0, spared], expected[0, spared])
    assert np.isnan(out[0, poisoned]).all()


@pytest.mark.parametrize("rows", [1, 3, 64])
def test_dequantised_weights_are_never_whole(rows):
    def bytes_(x, weights, scales, out):
        out[:] = tw.matmul(x, tw.cast(weights, tw.DT_FP32) * scales, tw.DT_FP32, b_trans=True)

    def nibbles(x, pairs, scales, out):
        halves = [tw.bitwise_and(pairs, 15), tw.bitwise_right_shift(pairs, 4)]
        whole = tw.reshape(tw.concat([one.unsqueeze(-1) for one in halves], -1), [4096, 64, 64])
        weights = tw.reshape((tw.cast(whole, tw.DT_FP32) - 8) * scales, [4096, 4096])
        out[:] = tw.matmul(x, weights, tw.DT_FP32, b_trans=True)

    for body, stored, dtype, scales in [
        (bytes_, (4096, 4096), "i1", (4096, 1)),
        (nibbles, (4096, 64, 32), "u1", (4096, 64, 1)),
    ]:
        shapes = (rows, 4096), stored, scales, (rows, 4096)
        assert temporary_bytes(body, *shapes, dtypes=["f4", dtype, "f4", "f4"]) < 4 * MIB


def test_a_convolution_makes_no_unfolded_copy():
    def body(x, weights, out):
        out[:] = tw.conv(x, weights, tw.DT_FP32, paddings=[2] * 4)

    image = 1, 64, 128, 128
    assert temporary_bytes(body, image, (64, 64, 5, 5), image) < 1.25 * 4 * math.prod(image)


def test_concat_and_a_sum_over_two_axes_need_no_temporary():
    def join(a, b, out):
        out[:] = tw.concat([a + 1, b], 1)

    assert temporary_bytes(join, (99, 40), (99, 30), (99, 70)) == 0
    assert temporary_bytes(lambda x, out: out.move(x.sum(3).sum(2)), (9, 40, 7, 7), (9, 40)) == 0


def test_a_long_depth_is_shared_and_its_bits_do_not_depend_on_the_threads(tmp_path):
    source = """
        import numpy as np, tilewright as tw

        @tw.jit
        def multiply(a: tw.Tensor(), b: tw.Tensor(), out: tw.Tensor()):
            out[:] = a @ b

        rng = np.random.default_rng(0)
        for rows in (1, 20):
            a, b = rng.standard_normal((rows, 200_003), "f4"), rng.random((200_003, 30), "f4")
            multiply(a, b, out := np.empty((rows, 30), "f4"))
            np.testing.assert_allclose(out, a.astype(float) @ b, atol=0.01)
            assert "in parallel" in multiply.explain(a, b, out)
            print(out.tobytes().hex())
    """
    assert len({run_script(tmp_path, source, OMP_NUM_THREADS=n) for n in "127"}) == 1


def test_a_long_product_of_one_row_that_may_be_empty():
    @tw.jit
    def dot(x: tw.Tensor([1, tw.DYNAMIC]), y: tw.Tensor([tw.DYNAMIC, 1]), rows: tw.Scalar):
        row = tw.view(x, x.shape, [0, 0], valid_shape=[rows, x.shape[1]])
        return tw.fillpad(tw.matmul(row, y, tw.DT_FP32), value=-1)

    x = np.ones((1, 200_000), "f4")
    for rows, wanted in [(1, 200_000), (0, -1)]:
        assert dot(x, x.T, rows).item() == wanted


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("rows", [1, 3, 40])
def test_a_short_product_sees_nothing_of_the_one_before(rows, dtype):
    @tw.jit
    def product(a: tw.Tensor([rows, tw.DYNAMIC]), b: tw.Tensor([5, tw.DYNAMIC])):
        return tw.matmul(a, b, a.dtype, b_trans=True)

    for depth in range(2, 35):
        product(np.full((rows, 64), np.nan, dtype), np.full((5, 64), np.nan, dtype))
        assert (product(np.ones((rows, depth), dtype), np.ones((5, depth), dtype)) == depth).all()
