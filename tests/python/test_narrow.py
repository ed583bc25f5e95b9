"""The 8- and 4-bit dtypes, the microscaling operations, and random numbers."""

import itertools

import ml_dtypes
import numpy as np
import pytest
import torch

import tilewright as tw
from support import assert_same, kernel_of

rng = np.random.default_rng(0)
E4M3, E5M2, E8M0, E2M1 = (
    getattr(ml_dtypes, name)
    for name in ("float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu", "float4_e2m1fn")
)
NAMED = {
    tw.DT_FP8E4M3: E4M3,
    tw.DT_FP8E5M2: E5M2,
    tw.DT_FP8E8M0: E8M0,
    tw.DT_FP4_E2M1: E2M1,
    tw.DT_INT4: ml_dtypes.int4,
}
FOUR_BITS = (tw.DT_FP4_E2M1, tw.DT_FP4_E1M2, tw.DT_INT4)


def hifloat8(code):
    """Follows the format's description, bit by bit."""
    bits = f"{code:08b}"
    sign, rest = -1 if bits[0] == "1" else 1, bits[1:]
    if rest in ("0000000", "1101111"):
        return {0x00: 0, 0x80: np.nan}.get(code, sign * np.inf)
    if rest.startswith("0000"):
        return sign * 2.0 ** (int(rest, 2) - 23)
    prefix, width = next(
        one
        for one in [("11", 4), ("10", 3), ("01", 2), ("001", 1), ("0001", 0)]
        if rest.startswith(one[0])
    )
    field, fraction = rest[len(prefix) :][:width], rest[len(prefix) + width :]
    exponent = int("1" + field[1:], 2) * (-1 if field[0] == "1" else 1) if field else 0
    return sign * 2.0**exponent * (1 + int(fraction, 2) / 2 ** len(fraction))


def values_of(dtype):
    """What each code stands for."""
    codes = np.arange(16 if dtype in FOUR_BITS else 256, dtype="u1")
    if dtype in NAMED:
        return codes.view(NAMED[dtype]).astype("f4")
    return np.float32(
        [*map(hifloat8, codes)]
        if dtype is tw.DT_HF8
        else (codes % 8) * np.where(codes < 8, 0.25, -0.25)
    )


def packed(codes):
    return codes[..., ::2] & 15 | codes[..., 1::2] << 4


def cast(x, dtype, *how, annotation=None, target="cpu"):
    @tw.jit(target=target)
    def kernel(x: tw.Tensor([], annotation)):
        return tw.cast(x, dtype, *how)

    return kernel(x)


def around(dtype):
    """Each finite value, each point halfway between two, their neighbours, and the extremes."""
    values = np.unique(values_of(dtype)[np.isfinite(values_of(dtype))])
    points = np.concatenate(
        [values, values[1:] / 2 + values[:-1] / 2, values[[0, -1]] * 0.51, values[[0, -1]] / 4 * 5]
    )
    points = np.concatenate([points, np.nextafter(points, np.inf), np.nextafter(points, -np.inf)])
    return np.concatenate([points, points, np.float32([3e38, -3e38, np.inf, -np.inf, -0.0, 1e-45])])


@pytest.mark.parametrize("target", ["cpu", "ascendc"])
@pytest.mark.parametrize("dtype", [*NAMED, tw.DT_HF8, tw.DT_FP4_E1M2])
def test_every_code_is_read(dtype, target):
    wanted = values_of(dtype)
    codes = np.arange(len(wanted), dtype="u1")
    assert_same(
        cast(
            packed(codes) if dtype in FOUR_BITS else codes,
            tw.DT_FP32,
            annotation=dtype,
            target=target,
        ),
        wanted,
    )


@pytest.mark.parametrize("dtype", NAMED)
def test_an_array_of_ml_dtypes_needs_no_annotation(dtype):
    wanted = values_of(dtype)
    assert_same(cast(np.arange(len(wanted), dtype="u1").view(NAMED[dtype]), tw.DT_FP32), wanted)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("target", ["cpu", "ascendc"])
@pytest.mark.parametrize("dtype", [tw.DT_FP8E4M3, tw.DT_FP8E5M2, tw.DT_FP4_E2M1, tw.DT_FP8E8M0])
def test_a_cast_rounds_as_ml_dtypes_does(dtype, target):
    x = around(dtype)
    x = x[x >= 2.0**-126] if dtype is tw.DT_FP8E8M0 else x
    wanted = x.astype(NAMED[dtype]).view("u1")
    assert_same(
        cast(x, dtype, target=target).view("u1"), packed(wanted) if dtype in FOUR_BITS else wanted
    )


@pytest.mark.parametrize("dtype", [tw.DT_FP8E4M3, tw.DT_FP8E5M2, tw.DT_HF8, tw.DT_FP4_E1M2])
def test_each_mode_gives_the_neighbour_that_it_names(dtype):
    modes = [tw.CastMode[f"CAST_{name}"] for name in ("FLOOR", "CEIL", "TRUNC", "ROUND")]

    @tw.jit
    def there_and_back(x: tw.Tensor()):
        return [
            tw.cast(tw.cast(x, dtype, mode, tw.SaturationMode.ON), tw.DT_FP32) for mode in modes
        ]

    values = np.unique(values_of(dtype)[np.isfinite(values_of(dtype))])
    x = around(dtype)
    inside = x.clip(values[0], values[-1]).astype(float)
    below, above = (
        values[np.searchsorted(values, inside, "right") - 1],
        values[np.searchsorted(values, inside)],
    )
    gap = (above - inside) - (inside - below)
    nearest = np.where(gap == 0, np.where(x > 0, above, below), np.where(gap > 0, below, above))
    np.testing.assert_array_equal(
        there_and_back(x), [below, above, np.where(x > 0, below, above), nearest]
    )


def test_the_special_values():
    x = np.float32([np.nan, np.inf, -np.inf, 40960, 40959, -0.0, 17, 2.0**-23])
    assert cast(x, tw.DT_HF8).tolist() == [0x80, 0x6F, 0xEF, 0x6F, 0x6E, 0, 0x40, 1]
    assert np.isnan(cast(x, tw.DT_FP8E4M3)[:4].astype("f4")).all()
    assert cast(x[:4], tw.DT_FP4_E2M1X2).tolist() == [0x70, 0x7F]
    whole = np.float16([2.9, -2.9, 7, -8, 9, -20])
    assert_same(cast(whole, tw.DT_INT4), packed(np.int8([2, -2, 7, -8, 9, -20]).view("u1")))
    assert cast(whole, tw.DT_INT4, tw.CastMode.CAST_RINT, tw.SaturationMode.ON).tolist() == [
        0xD3,
        0x87,
        0x87,
    ]


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2])
def test_narrow_tensors_can_be_moved_and_carried(dtype):
    @tw.jit
    def shuffle(x: tw.Tensor([tw.DYNAMIC, 4]), out: tw.Tensor([tw.DYNAMIC, 4])):
        previous = tw.full([1, 4], 1.5, x.dtype)
        for i in tw.loop(x.shape[0]):
            out[i : i + 1] = previous
            previous = x[i : i + 1]
        return tw.concat([x.T, out.T]), tw.where(x.float() > 0, x, 0), tw.cast(x.float() * 2, dtype)

    x, out = torch.randn(2, 5, 4).to(dtype)
    wide = x.float()
    shifted = torch.cat([torch.full((1, 4), 1.5), wide[:-1]])
    for run in (shuffle, shuffle.eager):
        results = run(x, out)
        assert {one.dtype for one in results} == {dtype}
        wanted = [torch.cat([wide.T, shifted.T]), wide.relu(), wide * 2]
        torch.testing.assert_close([one.float() for one in results], wanted, rtol=0, atol=0)


def test_four_bit_arguments_are_bytes_whose_last_axis_is_doubled():
    @tw.jit
    def place(
        x: tw.Tensor([2, 8], tw.DT_FP4_E2M1),
        pairs: tw.Tensor([2, 4], tw.DT_FP4_E2M1X2),
        out: tw.Tensor([2, 8], tw.DT_FP4_E2M1X2),
    ):
        assert (x.shape, pairs.shape, out.shape) == ([2, 8], [2, 4], [2, 8])
        for i in tw.loop(2):
            tw.assemble(x[i : i + 1, 0:3], [i, 1], out)
        tw.assemble(pairs[:, 3:], [0, 5], out)

    codes, old = rng.integers(0, 16, (2, 2, 8), "u1")
    out = torch.from_numpy(packed(old))
    place(packed(codes), torch.from_numpy(packed(codes)).view(torch.float4_e2m1fn_x2), out)
    old[:, 1:4], old[:, 5:7] = codes[:, :3], codes[:, 6:]
    assert_same(out.numpy(), packed(old))


@pytest.mark.parametrize(
    "text",
    [
        "x + x",
        "x > 0",
        "x.amax(0)",
        "x.sum(0)",
        "x @ x",
        "tw.argsort(x)",
        "tw.logical_not(x) + x",
        "tw.atomic_add(x, [0, 0], x)",
    ],
)
def test_nothing_computes_in_a_narrow_dtype(text):
    with pytest.raises(tw.UserError, match=r"FP8E4M3|BOOL"):
        kernel_of(lambda x: eval(text), 1)(np.ones((2, 2), E4M3))


def quantised(x, element, rounds_up):
    """Along the last axis. Gives the elements as floats, and the scales' codes."""
    length, most = x.shape[-1], float(ml_dtypes.finfo(element).max)
    runs = np.pad(x.astype(float), [(0, 0)] * (x.ndim - 1) + [(0, -length % 64)]).reshape(
        *x.shape[:-1], -1, 32
    )
    peak = abs(runs).max(-1, keepdims=True)
    with np.errstate(divide="ignore", invalid="ignore"):
        exponent = (
            np.ceil(np.log2(peak / most))
            if rounds_up
            else np.floor(np.log2(peak)) - np.floor(np.log2(most))
        )
        codes = np.where(np.isnan(peak), 255, np.clip(exponent + 127, 0, 254)).astype("u1")
        elements = (runs / codes.view(E8M0).astype(float)).clip(-most, most).astype("f4")
    elements = elements if element is not E2M1 else np.nan_to_num(elements)
    return elements.astype(element).astype("f4").reshape(*x.shape[:-1], -1)[
        ..., :length
    ], codes.reshape(*x.shape[:-1], -1, 2)


@pytest.mark.parametrize("mode", [tw.ROUND_DOWN, tw.ROUND_UP])
@pytest.mark.parametrize(
    ("dtype", "element", "axis"),
    [(tw.DT_FP8E4M3, E4M3, -1), (tw.DT_FP4_E2M1X2, E2M1, -1), (tw.DT_FP8E5M2, E5M2, -2)],
)
def test_quant_mx(dtype, element, axis, mode):
    @tw.jit
    def kernel(x: tw.Tensor([tw.DYNAMIC, tw.DYNAMIC])):
        elements, scales = tw.quant_mx(x, dtype, mode, axis)
        return tw.cast(elements, tw.DT_FP32), scales

    for length in (64, 70, 160):
        x = (rng.standard_normal((10, length)) * 10.0 ** rng.integers(-40, 37, (10, 1))).astype(
            "f4"
        )
        x[0], x[1, 3], x[2, 40], x[3], x[4] = 0, np.nan, np.inf, 448, 6
        wanted, codes = quantised(x, element, mode is tw.ROUND_UP)
        elements, scales = kernel(x.T if axis == -2 else x)
        np.testing.assert_array_equal(elements, wanted.T if axis == -2 else wanted)
        assert_same(scales.view("u1"), codes.swapaxes(0, 1) if axis == -2 else codes)


@pytest.mark.parametrize("flags", [(0, 0, 0, 0), (1, 0, 0, 1), (0, 1, 1, 0)])
@pytest.mark.parametrize("dtypes", [(tw.DT_FP8E4M3, tw.DT_FP8E5M2), (tw.DT_FP4_E2M1,) * 2])
def test_scaled_mm(dtypes, flags):
    names = dict(
        zip(["a_trans", "b_trans", "scale_a_trans", "scale_b_trans"], map(bool, flags), strict=True)
    )

    @tw.jit
    def product(
        a: tw.Tensor([], dtypes[0]),
        b: tw.Tensor([], dtypes[1]),
        scale_a: tw.Tensor(),
        scale_b: tw.Tensor(),
        bias: tw.Tensor(),
    ):
        return tw.scaled_mm(
            a, b, tw.DT_FP32, scale_a, scale_b, extend_params={"bias_tensor": bias}, **names
        )

    m, k, n = 6, 160, 10
    a, b = (
        rng.standard_normal(shape).astype(NAMED[one])
        for shape, one in zip([(m, k), (k, n)], dtypes, strict=True)
    )
    scale_a, scale_b = (
        rng.integers(124, 130, shape, "u1").view(E8M0) for shape in [(m, 3, 2), (3, n, 2)]
    )
    bias, depth = np.arange(n, dtype="f4")[None], np.arange(k)
    left = a.astype(float) * scale_a[:, depth // 64, depth // 32 % 2].astype(float)
    right = b.astype(float) * scale_b[depth // 64, :, depth // 32 % 2].astype(float)
    given = [
        one.swapaxes(0, 1).copy() if flag else one
        for one, flag in zip([a, b, scale_a, scale_b], flags, strict=True)
    ]
    given[:2] = [packed(one.view("u1")) if one.dtype == E2M1 else one for one in given[:2]]
    np.testing.assert_allclose(product(*given, bias), left @ right + bias, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "tw.scaled_mm(q, q, tw.DT_FP32, s, s, b_trans=True)",
            r"must be \[2, 1, 2\], but they are \[1, 2, 2\]",
        ),
        ("tw.scaled_mm(x, x, tw.DT_FP32, s, s)", "must both be FP8, or both FP4_E2M1"),
        ("tw.scaled_mm(q, q, tw.DT_FP32, x, x)", "FP8E8M0 scales"),
        ("tw.quant_mx(x, tw.DT_INT8)", "but not INT8"),
        ("tw.quant_mx(x[None], axis=0)", "must be -1 or -2"),
        ("tw.cast(x[:, :3], tw.DT_FP4_E2M1X2)", "must be even"),
        ("tw.uniform([2], [1], [0, 0], [2], tw.DT_FP32)", "alg must be"),
        ("tw.normal([2], 1, [0, 0], [1], tw.DT_FP32)", "key must be a list of 1"),
        ("tw.uniform([2], [1], [0, 0], [1], tw.DT_INT32)", "but not INT32"),
    ],
)
def test_mistakes(text, message):
    def body(x):
        q, s = tw.quant_mx(x)
        eval(text, {"tw": tw, "x": x, "q": q, "s": s})

    with pytest.raises(tw.UserError, match=message):
        kernel_of(body, 1)(np.ones((2, 64), "f4"))


# The known answers for philox4x32-10 that its authors publish with Random123: counter, key, result.
PUBLISHED = [
    "00000000 00000000 00000000 00000000 00000000 00000000 6627e8d5 e169c58d bc57ac4c 9b00dbd8",
    "ffffffff ffffffff ffffffff ffffffff ffffffff ffffffff 408f276d 41c83b0e a20bc7c6 6d5451fd",
    "243f6a88 85a308d3 13198a2e 03707344 a4093822 299f31d0 d16cfe09 94fdcceb 5001e420 24126ea1",
]
VECTORS = np.uint32([[int(word, 16) for word in line.split()] for line in PUBLISHED]).T


def philox(counter, key):
    (a, b, c, d), (k0, k1) = counter, key
    for _ in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = second >> 32 ^ b ^ k0, second % 2**32, first >> 32 ^ d ^ k1, first % 2**32
        k0, k1 = (k0 + 0x9E3779B9) % 2**32, (k1 + 0xBB67AE85) % 2**32
    return [a, b, c, d]


def test_philox_gives_its_published_answers():
    @tw.jit
    def blocks(words: tw.Tensor()):
        values = tw._native.philox([words[i]._current("read") for i in range(6)])
        return tw.stack([*map(tw.Tensor._of, values)])

    assert_same(blocks(VECTORS[:6]), VECTORS[6:])
    for vector in VECTORS.T.tolist():
        assert philox(vector[:4], vector[4:6]) == vector[6:]


def stream(count, key, counter):
    blocks = (
        philox([i, 0, counter % 2**32, counter >> 32], [key % 2**32, key >> 32])
        for i in itertools.count()
    )
    return np.array([*itertools.islice(itertools.chain.from_iterable(blocks), count)])


@pytest.mark.parametrize(("dtype", "bits"), [(tw.DT_FP32, 23), (tw.DT_FP16, 10), (tw.DT_BF16, 7)])
def test_uniform_is_the_low_bits_of_the_stream(dtype, bits):
    key, counter = 0xFEDCBA9876543210, 0x123456789

    @tw.jit
    def draw():
        return tw.uniform([5, 7], [key], [0, counter], [1], dtype)

    np.testing.assert_array_equal(
        draw().astype(float).ravel(), stream(35, key, counter) % 2**bits / 2**bits
    )


def test_normal_pairs_up_the_stream_and_takes_a_run_time_key():
    @tw.jit
    def draw(x: tw.Tensor([tw.DYNAMIC]), key: tw.Scalar):
        return tw.normal(x.shape, [key], [0, 3], [3], tw.DT_FP32)

    for count, key in [(1, 0), (1001, 2**40 + 5)]:
        a, b = (stream(count + 1, key, 3) % 2**23 / 2**23).reshape(-1, 2).T
        radius = np.sqrt(-2 * np.log(np.maximum(a, 1e-7)))
        wanted = np.stack(
            [radius * np.sin(2 * np.pi * b), radius * np.cos(2 * np.pi * b)], 1
        ).ravel()
        np.testing.assert_allclose(draw(np.ones(count), key), wanted[:count], atol=3e-6)
