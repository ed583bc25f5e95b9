"""Small whole numbers multiply exactly in any order, so most of these compare to the bit."""

import shutil

import numpy as np
import pytest

import tilewright as tw
from support import FLOATS, TW, assert_same, check, fenced, kernel_of

rng = np.random.default_rng(0)
INT8 = np.dtype("i1")
ANY = tw.Tensor([tw.DYNAMIC, tw.DYNAMIC])


def whole(dtype, *shape):
    reach = 128 if dtype == INT8 else 5
    return np.random.default_rng(sum(shape)).integers(-reach, reach, shape).astype(dtype)


def accumulated(dtype):
    return np.dtype("i4" if dtype == INT8 else "f8" if dtype == np.float64 else "f4")


def product(a, b):
    return (a.astype(float) @ b.astype(float) + 0).astype(accumulated(a.dtype))


def check_every_size(dtype, a_trans, b_trans):
    def body(a, b, out):
        out[:] = tw.matmul(a, b, out.dtype, a_trans=a_trans, b_trans=b_trans)

    kernel = kernel_of(body, [ANY] * 3)
    for m, k, n in [
        (1, 1, 1),
        (1, 1100, 1100),
        (3, 0, 5),
        (4, 70, 33),
        (5, 9, 130),
        (7, 0, 5),
        (48, 256, 128),
        (301, 530, 150),
    ]:
        a, b = whole(dtype, m, k), whole(dtype, k, n)
        out = fenced(np.ones((m, n), accumulated(dtype)))
        kernel(fenced(a.T if a_trans else a), fenced(b.T if b_trans else b), out)
        assert_same(out, product(a, b), (m, k, n))


@pytest.mark.parametrize(("a_trans", "b_trans"), [(False, False), (False, True), (True, False)])
@pytest.mark.parametrize("dtype", [*FLOATS, INT8], ids=str)
def test_every_size_with_one_build(dtype, a_trans, b_trans):
    check_every_size(dtype, a_trans, b_trans)


@pytest.mark.parametrize(
    ("variable", "value"), [("TILEWRIGHT_ISA", "baseline"), ("TILEWRIGHT_CXX", "clang++")]
)
@pytest.mark.parametrize("dtype", [FLOATS[0], FLOATS[1], INT8], ids=str)
def test_other_toolchains(dtype, variable, value, monkeypatch):
    if value == "clang++" and not shutil.which(value):
        pytest.skip("needs clang++")
    monkeypatch.setenv(variable, value)
    check_every_size(dtype, a_trans=False, b_trans=True)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    ("m", "k", "n"),
    [(1, 50, 700), (2, 33, 9), (3, 8, 64), (90, 40, 1), (1, 9, 1), (13, 1, 21), (280, 20, 140)],
)
def test_static_sizes(m, k, n, transposed):
    a, b = whole("f4", m, k), whole("f4", n, k).T if transposed else whole("f4", k, n)
    check(lambda a, b: a @ b, [a, b], product(a, b))


def test_strided_operands_and_batches():
    a, b = whole("f4", 2, 1, 18, 40)[..., ::2, ::2], whole("f4", 1, 3, 40, 66)[..., ::2, ::-2]
    check(lambda a, b: a @ b, [a, b], product(a, b))


def test_transposed_batchmatmul():
    a, b = whole("f2", 5, 3, 20), whole("f2", 3, 20, 7)
    expected = product(a.transpose(1, 0, 2), b).transpose(1, 0, 2)
    check(lambda a, b: tw.experimental.transposed_batchmatmul(a, b, tw.DT_FP32), [a, b], expected)


def test_halves_accumulate_in_fp32_and_round_once():
    a = np.ones((1, 4098), np.float16)
    check(lambda a: tw.matmul(a, a, tw.DT_FP32, b_trans=True), [a], np.float32([[4098]]))
    check(lambda a: tw.matmul(a, a, tw.DT_FP16, b_trans=True), [a], np.float16([[4096]]))


def test_only_the_valid_depth_counts():
    def formula(a, b):
        left = tw.view(a, [8, 32], [0, 0], valid_shape=[8, a.shape[1] - 3])
        return tw.matmul(left, tw.view(b, [32, 5], [0, 0]), tw.DT_FP32)

    a, b = whole("f4", 8, 20), whole("f4", 20, 5)
    a[:, 17:] = b[17:] = np.nan
    check(formula, [a, b], product(a[:, :17], b[:17]), dynamic=True)


def test_an_epilogue_and_two_products_share_a_nest():
    def body(x, w, u, bias, out):
        out[:] = tw.relu(x @ w + bias) * (x @ u) + out

    x, w, u, bias, out = (
        whole("f4", *s) for s in [(20, 30), (30, 50), (30, 50), (1, 50), (20, 50)]
    )
    expected = np.maximum(x @ w + bias, 0) * (x @ u) + out
    kernel = kernel_of(body, 5)
    assert "1 nest" in kernel.explain(x, w, u, bias, out)
    kernel(x, w, u, bias, out)
    np.testing.assert_array_equal(out, expected)


def test_a_product_onto_its_own_operand():
    x = whole("f4", 140, 140)
    expected = product(x, x)
    kernel_of(lambda x: x.move(x @ x), 1)(x)
    assert_same(x, expected)


@pytest.mark.parametrize("out", [np.dtype("f2"), INT8], ids=str)
def test_bias_scale_and_relu(out):
    a, b, bias = whole(INT8, 9, 40), whole(INT8, 40, 24), whole("i4", 1, 24) * 1000
    cut = np.float32(float.fromhex("0x1.47cp-9"))
    scaled = np.maximum((product(a, b) + bias).astype("f4") * cut, 0)
    expected = (np.rint(scaled).clip(max=127) if out == INT8 else scaled).astype(out)
    given = np.float32(float.fromhex("0x1.47fff0p-9"))
    scales = np.full((1, 24), int(given.view("u4")) + (5 << 40), np.uint64)

    def formula(a, b, bias, **extras):
        return tw.matmul(
            a,
            b,
            TW[out],
            extend_params={"bias_tensor": bias, "relu_type": tw.ReLuType.RELU, **extras},
        )

    check(lambda *x: formula(*x, scale=float(given)), [a, b, bias], expected)
    check(lambda a, b, bias, s: formula(a, b, bias, scale_tensor=s), [a, b, bias, scales], expected)


@pytest.mark.parametrize(
    ("mode", "rounded"), [(tw.TransMode.CAST_RINT, 1), (tw.TransMode.CAST_ROUND, 1 + 2**-10)]
)
def test_trans_mode_shortens_the_operands(mode, rounded):
    a, b = np.float32([[1 + 2**-11]]), np.float32([[1]])
    check(
        lambda a, b: tw.matmul(a, b, tw.DT_FP32, extend_params={"trans_mode": mode}),
        [a, b],
        np.float32([[rounded]]),
    )


def attend(q, k, v):
    return tw.softmax(tw.matmul(q, k, tw.DT_FP32, b_trans=True) * 0.25, -1) @ v


def softmax_in_numpy(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("in_place", [False, True])
def test_attention_runs_in_blocks_of_rows(dynamic, in_place):
    @tw.jit
    def kernel(
        q: tw.Tensor([2, tw.DYNAMIC if dynamic else tw.STATIC, 16]),
        k: tw.Tensor(),
        v: tw.Tensor(),
        out: tw.Tensor([2, tw.DYNAMIC if dynamic else tw.STATIC, 16]),
    ):
        out[:] = attend(q, k, v) + q

    for rows in (301, 1, 0) if dynamic else (301,):
        q, k, v = (rng.standard_normal((2, n, 16)).astype("f4") for n in (rows, 600, 600))
        expected = softmax_in_numpy(q.astype(float) @ k.swapaxes(1, 2) / 4) @ v + q
        out = q if in_place else np.empty_like(q)
        kernel(q, k, v, out)
        np.testing.assert_allclose(out, expected, atol=1e-5)
        assert "in parallel" in kernel.explain(q, k, v, out)


def test_a_product_that_is_needed_whole_is_not_blocked():
    def twice(a, b, total, out):
        product = a @ b
        total[:] = tw.sum(product, 0, True)
        out[:] = product - tw.amax(product, 1, True)

    a, b = (rng.integers(-5, 5, shape).astype("f4") for shape in [(700, 9), (9, 500)])
    arguments = a, b, np.empty((1, 500), "f4"), np.empty((700, 500), "f4")
    (kernel := kernel_of(twice, 4))(*arguments)
    np.testing.assert_array_equal(arguments[2][0], (a @ b).sum(0))
    np.testing.assert_array_equal(arguments[3], a @ b - (a @ b).max(1, keepdims=True))
    assert kernel.explain(*arguments).count("fused:  matmul") == 1


def test_attention_with_merged_heads_runs_in_blocks_at_any_width():
    heads = tw.Tensor([tw.DYNAMIC] * 4)
    kernel = kernel_of(lambda *t: t[3].move(tw.permute(attend(*t[:3]), [0, 2, 1, 3])), [heads] * 4)
    q, k, v = (rng.standard_normal((2, 3, n, 20)).astype("f4") for n in (301, 70, 70))
    kernel(q, k, v, out := np.empty((2, 301, 3, 20), "f4"))
    expected = softmax_in_numpy(q.astype(float) @ k.swapaxes(2, 3) / 4) @ v
    np.testing.assert_allclose(out, expected.swapaxes(1, 2), atol=1e-5)
    assert kernel.explain(q, k, v, out).count("in parallel") == 2
