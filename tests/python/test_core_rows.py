"""The high-level calls that work on rows, against NumPy in FP64."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from core_support import Cases, build, image_of, same, view

CASES = Cases()
ROWS, PITCH, LENGTH = 5, 32, 27
F = "at<float>"
X, OUT, A, B, C = (f"{F}({byte})" for byte in (0, 4096, 8192, 9216, 10240))
TMP = "LocalTensor<uint8_t>(TPosition::VECCALC, 65536, 16384)"  # Outside the image.
SHAPE = f"{{{ROWS}, {PITCH}, {ROWS}, {LENGTH}}}"


def run(case, x, *numbers, **more):
    case(image := image_of(at0=x, **more), *numbers)
    return image


def matrix(image, byte=4096, dtype=np.float32, pitch=PITCH, length=LENGTH):
    return view(image, byte, dtype, ROWS * pitch).reshape(ROWS, pitch)[:, :length]


def statistic(image, byte):
    blocks = matrix(image, byte, pitch=8, length=8)
    assert (blocks == blocks[:, :1]).all()
    return blocks[:, :1]


def close(actual, expected):
    assert_allclose(actual, expected, rtol=1e-5, atol=1e-6)


@pytest.fixture
def x():
    return np.random.default_rng(1).standard_normal((ROWS, PITCH), np.float32)


BY_PATTERN = {
    (name, axis): CASES.add(
        f"uint32_t shape[] = {{{ROWS}, {LENGTH}}};"
        f"Reduce{name.title()}<float, Pattern::Reduce::{pattern}>({OUT}, {X}, {TMP}, shape, true)"
    )
    for name in ("sum", "max", "min", "mean", "prod", "any", "all")
    for axis, pattern in enumerate(["RA", "AR"])
}


@pytest.mark.parametrize(("name", "axis"), BY_PATTERN)
def test_reductions_by_pattern(name, axis, x):
    if name in ("any", "all"):
        x = np.float32(x > (1.8 if name == "any" else -1.8))
    expected = getattr(np, name)(x[:, :LENGTH].astype(float), axis)
    close(view(run(BY_PATTERN[name, axis], x), 4096, np.float32, expected.size), expected)


MEAN = CASES.add(f"Mean({OUT}, {X}, {TMP}, {{{ROWS}, {PITCH}, {LENGTH}}})")
CUMULATIVE = [
    CASES.add(
        f"static constexpr CumSumConfig config{{{along_rows}, false, true}};"
        f"CumSum<float, config>({OUT}, {A}, {X}, {TMP}, {{{ROWS}, {PITCH}}})"
    )
    for along_rows in (0, 1)
]


def test_means_and_running_sums(x):
    close(view(run(MEAN, x), 4096, np.float32, ROWS), x[:, :LENGTH].mean(1, float))
    for axis, case in enumerate(CUMULATIVE):
        image, expected = run(case, x), x.cumsum(axis, float)
        close(matrix(image, length=PITCH), expected)
        close(view(image, 8192, np.float32, PITCH), expected[-1])


SOFTMAX = CASES.add(
    f"SoftMax({OUT}, {A}, {B}, {X}, {TMP}, SoftMaxTiling(), {SHAPE});"
    f"SimpleSoftMax({F}(12288), {A}, {B}, {X}, {TMP}, SoftMaxTiling(), {SHAPE});"
    f"SoftmaxGrad({F}(16384), {X}, {OUT}, {TMP}, SoftMaxTiling(), false, {SHAPE})"
)
FLASH = CASES.add(
    f"SoftmaxFlashV2<float, false>({OUT}, {A}, {B}, {X}, {C}, {A}, {B}, {TMP}, {{}}, {SHAPE});"
    f"SoftmaxFlashV2<float, true>({OUT}, {A}, {B}, {F}(2048), {C}, {A}, {B}, {TMP}, {{}}, {SHAPE})"
)


def test_softmax(x):
    image, x = run(SOFTMAX, x), x[:, :LENGTH].astype(float)
    powers = np.exp(x - x.max(1, keepdims=True))
    y = powers / powers.sum(1, keepdims=True)
    close(matrix(image), y)
    close(matrix(image, 12288), y)
    close(statistic(image, 8192), powers.sum(1, keepdims=True))
    close(statistic(image, 9216), x.max(1, keepdims=True))
    close(matrix(image, 16384), (x - (x * y).sum(1, keepdims=True)) * y)


def test_flash_softmax_carries_its_statistics(x):
    image = run(FLASH, x, at2048=x[::-1].copy())
    both = np.hstack([x[:, :LENGTH], x[::-1, :LENGTH]]).astype(float)
    top = both.max(1, keepdims=True)
    close(matrix(image), np.exp(both[:, LENGTH:] - top))
    close(statistic(image, 8192), np.exp(both - top).sum(1, keepdims=True))
    close(statistic(image, 10240), np.exp(both[:, :LENGTH].max(1, keepdims=True) - top))


NORM_TILING = f"{{1, {ROWS}, {PITCH}, {LENGTH}}}"
RMS = CASES.add(f"RmsNorm({OUT}, {X}, {F}(2048), {TMP}, 0.25f, {NORM_TILING})")
LAYER = CASES.add(
    f"LayerNorm({OUT}, {A}, {B}, {X}, {F}(2048), {X}, {TMP}, 0.25f, LayerNormTiling{NORM_TILING})"
)


def test_norms(x):
    gamma, rows = x[1, :LENGTH], x[:, :LENGTH].astype(float)
    expected = rows / np.sqrt((rows**2).mean(1, keepdims=True) + 0.25) * gamma
    close(matrix(run(RMS, x, at2048=gamma)), expected)
    image = run(LAYER, x, at2048=gamma)
    centred = rows - rows.mean(1, keepdims=True)
    close(matrix(image), centred / np.sqrt(rows.var(1, keepdims=True) + 0.25) * gamma + rows[0])
    close(view(image, 8192, np.float32, ROWS), rows.mean(1))
    close(view(image, 9216, np.float32, ROWS), rows.var(1))


def logistic(x):
    return 1 / (1 + np.exp(-x))


def gelu(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


ACTIVATIONS = {
    call: (CASES.add(call.format(f"{OUT}, {X}", f"{F}(2048)", TMP)), function)
    for call, function in {
        "Gelu({0}, {2}, 160)": lambda a, b: gelu(a),
        "FasterGelu({0}, {2}, 160)": lambda a, b: a * logistic(1.702 * a),
        "Silu({0}, 160)": lambda a, b: a * logistic(a),
        "Swish({0}, 160, 1.5f)": lambda a, b: a * logistic(1.5 * a),
        "SwiGLU({0}, {1}, 1.5f, {2}, 160)": lambda a, b: a * b * logistic(1.5 * b),
        "GeGLU({0}, {1}, {2}, 160)": lambda a, b: a * gelu(b),
        "ReGlu({0}, {1}, {2}, 160)": lambda a, b: a * np.maximum(b, 0),
    }.items()
}


@pytest.mark.parametrize("call", ACTIVATIONS)
def test_activations(call, x):
    case, function = ACTIVATIONS[call]
    image = run(case, x, at2048=x[::-1].copy())
    close(matrix(image, length=PITCH), function(x.astype(float), x[::-1].astype(float)))


QUANTISE = CASES.add(
    f"AscendQuant(at<int8_t>(4096), {X}, {TMP}, 64.0f, 0.5f, 160);"
    "auto weights = at<int8_t>(4096); weights.SetSize(160);"
    f"AscendAntiQuant<int8_t, half, false>(at<half>(8192), weights, half(2), half(0.25), {TMP}, 5, {{}});"
)
DEQUANTISE = CASES.add(
    f"AscendDequant({OUT}, at<int>(0), {F}(2048), {TMP}, {{{ROWS}, {PITCH}, {PITCH}}})"
)


def test_quantisation(x):
    integers = np.int32(x * 1000)
    same(matrix(run(DEQUANTISE, integers, at2048=x[0]), length=PITCH), np.float32(integers) * x[0])
    image = run(QUANTISE, x)
    expected = np.rint(np.float16(x) * np.float16(64) + np.float16(0.5)).clip(-128, 127)
    same(matrix(image, dtype=np.int8, length=PITCH), expected)
    same(matrix(image, 8192, np.float16, length=PITCH), (expected + 2) / 4)


SORT = CASES.add(
    f"LocalTensor<float> joined; Concat(joined, {X}, {F}(32768), 10);"
    f"Sort<float, true>({F}(16384), joined, at<uint32_t>(2048), {TMP}.ReinterpretCast<float>(), 5);"
    f"Extract({OUT}, at<uint32_t>(8192), {F}(16384), 5)"
)
TOP_K = CASES.add(
    f"TopK({OUT}, at<int>(8192), {X}, {{}}, {{}}, {TMP}, 3, {{}}, {{{ROWS}, {PITCH}, {LENGTH}}}, p[0])"
)


def test_sorts_are_stable(x):
    x = x.round() + 0
    image = run(SORT, x, at2048=np.arange(x.size, dtype=np.uint32))
    order = np.argsort(-x.ravel(), kind="stable")
    same(view(image, 4096, np.float32, x.size), x.ravel()[order])
    same(view(image, 8192, np.uint32, x.size), order)
    for largest, sign in enumerate([1, -1]):
        image = run(TOP_K, x, largest)
        order = np.argsort(sign * x[:, :LENGTH], kind="stable")[:, :3]
        same(matrix(image, 8192, np.int32, 8, 3), order)
        same(matrix(image, pitch=8, length=3), np.take_along_axis(x, order, 1))


REGISTER = CASES.add(
    f"Compare({X}, {F}(256), CMPMODE::LT, 64, {{}}); SetVectorMask<float>(64);"
    f"Select<float, VSEL_CMPMASK_SPR>({OUT}, {X}, {F}(256), 1, {{}}); ResetMask();"
    f"ReduceSum({A}, {X}, {B}, 100); {C}.SetValue(0, GetAccVal<float>())"
)
BLOCKS = CASES.add(f"Gatherb({OUT}, {X}, at<uint32_t>(2048), 1, {{1, 8}})")


def test_registers_and_gathered_blocks(x):
    image, flat = run(REGISTER, x), x.ravel()
    same(view(image, 4096, np.float32, 64), np.minimum(flat[:64], flat[64:128]))
    close(view(image, 10240, np.float32, 1), flat[:100].sum(dtype=float))
    blocks = np.uint32([7, 0, 3, 3, 19, 1, 2, 5])
    same(view(run(BLOCKS, x, at2048=blocks * 32), 4096, np.float32, 64), x.reshape(-1, 8)[blocks])


def test_a_kernel_s_own_names_win_over_the_api_s():
    kernel = build("""
        constexpr int INT_MAX = 7, FULL_MASK = 3;
        constexpr float kTurn = 2 * PI;
        struct RmsNorm { static constexpr int value = 5; };
        __global__ void run(float* out) {
          const float values[] = {INT_MAX, FULL_MASK, RmsNorm::value, ONE_REPEAT_FLOAT_SIZE, kTurn, AscendC::FULL_MASK > 3};
          for (int i = 0; i < 6; ++i) out[i] = values[i];
        }""")
    kernel(out := np.zeros(6, np.float32))
    same(out, [7, 3, 5, 64, 2 * np.pi, 1])


def test_pools_that_lie_over_each_other():
    kernel = build("""__global__ void run(int64_t* out) {
        TPipe pipe; TBufPool<TPosition::VECCALC> first, second; TBuf<> before, a, b, c;
        pipe.InitBuffer(before, 64); pipe.InitBufPool(first, 256); pipe.InitBufPool(second, 128, first);
        first.InitBuffer(a, 40); first.InitBuffer(b, 32);
        auto show = [&](TBuf<>& one) { *out++ = uint32_t(uint64_t(one.Get<float>().GetPhyAddr())); };
        show(a); show(b); first.Reset(); second.InitBuffer(c, 32); show(c);
    }""")
    kernel(out := np.zeros(3, np.int64))
    assert out.tolist() == [64, 128, 64]
