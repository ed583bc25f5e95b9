"""The 950's casts, in registers and on tensors. NumPy and ml_dtypes are the judges."""

import itertools
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from core_support import Cases, image_of, same, view
from register_support import C_TYPES, MASK, OUT, PRELUDE, active, masks, packed, values

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
rng = np.random.default_rng(24)
DTYPES = {name: dtype for dtype, name in C_TYPES.items()}
cases = Cases(
    "950",
    PRELUDE
    + f"""
template <class D, class S, int layout, RoundMode mode, SatMode saturation = SatMode::SAT, const RegTrait& to = RegTraitNumOne, const RegTrait& from = RegTraitNumOne>
__simd_vf__ void Convert() {{
  static constexpr CastTrait trait{{RegLayout(layout), saturation, MaskMergeMode::ZEROING, mode}};
  RegTensor<S, from> a; RegTensor<D, to> d; MaskReg m; LoadAlign(m, ub<uint8_t>({MASK})); LoadAlign(a, ub<S>(0));
  Cast<D, S, trait>(d, a, m); StoreAlign(ub<D>({OUT}), d, CreateMask<uint8_t>()); }}
""",
)
FIVE = ["RINT", "FLOOR", "CEIL", "ROUND", "TRUNC"]
ROUNDED = {
    "float": "half bfloat16_t int16_t int32_t int64_t",
    "half": "bfloat16_t int8_t uint8_t int16_t int32_t",
    "bfloat16_t": "half int32_t",
    "int16_t": "half",
    "int32_t": "float",
    "int64_t": "float",
}
EXACT = {
    "half": "float",
    "bfloat16_t": "float",
    "int8_t": "int16_t int32_t half",
    "uint8_t": "uint16_t uint32_t half",
    "int16_t": "float uint8_t int32_t uint32_t",
    "uint16_t": "uint8_t uint32_t",
    "int32_t": "uint8_t int16_t uint16_t int64_t",
    "uint32_t": "uint8_t int16_t uint16_t",
    "int64_t": "int32_t",
}


def ratio_of(source, target):
    sizes = DTYPES[source].itemsize, DTYPES[target].itemsize
    return max(sizes) // min(sizes)


# The layouts take turns with the modes, so that each pair has all of both.
PAIRS = {
    (source, target): [
        (
            i % ratio_of(source, target),
            mode,
            cases.add(
                f"Convert<{target}, {source}, {i % ratio_of(source, target)}, CAST_{mode}>()"
            ),
        )
        for i, mode in enumerate(FIVE if table is ROUNDED else ["NONE"] * ratio_of(source, target))
    ]
    for table in (ROUNDED, EXACT)
    for source, targets in table.items()
    for target in targets.split()
}


def choose(x, below, above, mode, is_below_even):
    """Rounds a number that lies between two others."""
    if mode in ("FLOOR", "CEIL", "TRUNC"):
        return below if mode == "FLOOR" or (mode == "TRUNC" and x > 0) else above
    if x - below == above - x:
        return below if (x < 0 if mode == "ROUND" else is_below_even) else above
    return below if x - below < above - x else above


def rounded(x, dtype, mode):
    x = int(x) if isinstance(x, np.integer) else float(x)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        if x != x or abs(x) > 2**64:
            return 0 if x != x else limits.min if x < 0 else limits.max
        below = int(Fraction(x) // 1)
        whole = below if below == x else choose(Fraction(x), below, below + 1, mode, below % 2 == 0)
        return min(max(whole, limits.min), limits.max)
    near = np.array(float(x)).astype(dtype)[()]
    if x != x or float(near) == x:
        return near
    other = np.nextafter(near, dtype.type(np.inf if float(near) < x else -np.inf))
    below, above = sorted([near, other])
    exact = [Fraction(float(one)) for one in (below, above)]
    is_even = np.array(below).view(f"u{dtype.itemsize}") % 2 == 0
    return below if choose(Fraction(x), *exact, mode, is_even) == exact[0] else above


def cast(run, a, bits, dtype, size=256, **options):
    run(image := image_of(at0=a, **{f"at{MASK}": packed(bits)}), **options)
    return image[OUT:][:size].view(dtype)


@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_casts_keep_each_lane_in_its_place(source, target):
    dtype, ratio = DTYPES[target], ratio_of(source, target)
    for (layout, mode, run), bits in itertools.product(PAIRS[source, target], masks(rng)[:2]):
        a = values(DTYPES[source], rng)
        converted = np.array([rounded(x, dtype, mode) for x in a], dtype)
        converted[~active(bits, a.size)] = 0
        expected = np.zeros(256 // dtype.itemsize, dtype)
        if dtype.itemsize < a.itemsize:
            expected[layout::ratio] = converted
        else:
            expected[:] = converted[layout::ratio]
        same(cast(run, a, bits, dtype), expected)


TO_PAIR = cases.add("Convert<int64_t, int32_t, -1, CAST_NONE, SatMode::SAT, RegTraitNumTwo>()")
FROM_PAIR = cases.add(
    "Convert<float, int64_t, -1, CAST_RINT, SatMode::SAT, RegTraitNumOne, RegTraitNumTwo>()"
)


def test_a_pair_has_as_many_lanes_as_a_register_of_32_bits():
    bits = masks(rng)[1]
    a, wide = values(np.dtype("i4"), rng), values(np.dtype("i8"), rng, 512)
    same(cast(TO_PAIR, a, bits, "i8", 512), a * active(bits, 64))
    same(cast(FROM_PAIR, wide, bits, "f4"), np.where(active(bits, 64), wide.astype("f4"), 0))


OWN_MODE = "SetCtrlSpr<60, 60>(0); "
WRAPPING = "Convert<int16_t, float, 0, CAST_TRUNC, SatMode::NO_SAT>()"
OVERFLOWS = [
    (cases.add(OWN_MODE + WRAPPING), "i2", [4464, -4464, 32767, 0], set()),
    (cases.add(WRAPPING), "i2", [32767, -32768, 32767, 0], {(92, "warning")}),
    (
        cases.add("SetCtrlSpr<59, 59>(1); Convert<int16_t, float, 0, CAST_TRUNC>()"),
        "i2",
        [4464, -4464, 32767, 0],
        set(),
    ),
    (
        cases.add("Convert<half, float, 0, CAST_RINT>()"),
        "f2",
        [np.inf, -np.inf, np.inf, np.nan],
        set(),
    ),
    (
        cases.add(OWN_MODE + "Convert<half, float, 0, CAST_RINT>()"),
        "f2",
        [65504, -65504, 65504, 0],
        set(),
    ),
    (
        cases.add(OWN_MODE + "ResetCtrlSpr<60, 60>(); Convert<half, float, 0, CAST_ODD>()"),
        "f2",
        [65504, -65504, np.inf, np.nan],
        set(),
    ),
]


def test_the_control_register_says_whose_saturation_counts():
    a = np.tile(np.array([70000, -70000, np.inf, np.nan], "f4"), 16)
    for run, dtype, expected, findings in OVERFLOWS:
        same(cast(run, a, masks(rng)[0], dtype, expect=findings)[:8:2], expected)


FUSED = cases.add(f"""__VEC_SCOPE__ {{ RegTensor<half> a, b, h; RegTensor<float> x, y, d; MaskReg m, all = CreateMask<uint8_t>();
    LoadAlign(m, ub<uint8_t>({MASK})); LoadAlign(a, ub<half>(0)); LoadAlign(b, ub<half>(256)); LoadAlign(x, ub<float>(512)); LoadAlign(y, ub<float>(768));
    ExpSub<float, half, RegLayout::ONE>(d, a, b, m); StoreAlign(ub<float>({OUT}), d, all);
    FusedExpSub(d, x, y, m); StoreAlign(ub<float>({OUT} + 256), d, all);
    MulsCast(h, x, 4.0F, m); StoreAlign(ub<half>({OUT} + 512), h, all);
    FusedMulsCast<half, float, float, RegLayout::ONE>(h, x, 4.0F, m); StoreAlign(ub<half>({OUT} + 768), h, all); }}""")


def test_calls_with_a_cast_in_them():
    (a, b), (x, y) = halves, floats = (
        rng.normal(size=(2, 128)).astype("f2"),
        rng.normal(size=(2, 64)).astype("f4"),
    )
    bits = masks(rng)[1]
    FUSED(image := image_of(at0=halves, at512=floats, **{f"at{MASK}": packed(bits)}))
    differences = np.r_[(a.astype("f4") - b)[1::2], x - y].astype("f8")
    expected = np.exp(differences) * np.r_[bits[2::4], bits[::4]]
    np.testing.assert_array_max_ulp(view(image, OUT, "f4", 128), expected.astype("f4"), 1)
    scaled = np.where(bits[::4], [rounded(4 * one, np.dtype("f2"), "ROUND") for one in x], 0)
    same(
        view(image, OUT + 512, "f2", 256),
        np.r_[np.kron(scaled, [1, 0]), np.kron(scaled, [0, 1])] + 0.0,
    )


def hifloat8_value(code):
    """From the format's definition, as no library here has it."""
    special = {0: 0.0, 0x80: np.nan, 0x6F: np.inf, 0xEF: -np.inf}
    if code in special:
        return special[code]
    sign, digits = -1 if code >= 128 else 1, f"{code % 128:07b}"
    for prefix, length in [("11", 4), ("10", 3), ("01", 2), ("001", 1), ("0001", 0)]:
        if digits.startswith(prefix):
            field, fraction = digits[len(prefix) :][:length], digits[len(prefix) + length :]
            exponent = int("1" + field[1:], 2) * (-1 if field[0] == "1" else 1) if field else 0
            return sign * 2.0**exponent * int("1" + fraction, 2) / 2 ** len(fraction)
    return sign * 2.0 ** (code % 128 - 23)


CODES = np.arange(256, dtype="u1")
NIBBLES = np.stack([CODES & 15, CODES >> 4], 1).ravel()
# The type that each is read as, and the values of all 256 bytes.
NARROW = {
    "fp8_e4m3fn_t": ("float", CODES.view(ml_dtypes.float8_e4m3fn)),
    "fp8_e5m2_t": ("float", CODES.view(ml_dtypes.float8_e5m2)),
    "fp8_e8m0_t": ("bfloat16_t", CODES.view(ml_dtypes.float8_e8m0fnu)),
    "hifloat8_t": ("float", np.array([hifloat8_value(code) for code in range(256)])),
    "fp4x2_e2m1_t": ("bfloat16_t", NIBBLES.view(ml_dtypes.float4_e2m1fn)),
    "fp4x2_e1m2_t": ("bfloat16_t", np.where(NIBBLES < 8, 1, -1) * (NIBBLES % 8 / 4)),
    "int4x2_t": ("bfloat16_t", NIBBLES.view(ml_dtypes.int4)),
}
DECODERS = {
    name: [
        cases.add(f"Convert<{wide}, {name}, {layout}, CAST_NONE>()")
        for layout in range(2 if "e8m0" in name else 4)
    ]
    for name, (wide, _) in NARROW.items()
}


@pytest.mark.parametrize("name", NARROW)
def test_every_encoding_is_read(name):
    wide, expected = NARROW[name]
    runs = DECODERS[name]
    by_byte = expected.astype("f4").reshape(256, -1)
    for layout, run in enumerate(runs):
        same(cast(run, CODES, masks(rng)[0], DTYPES[wide]), by_byte[layout :: len(runs)])


def on_tensors(target, source, mode, before=""):
    run = cases.add(f"{before}Cast(at<{target}>(32768), at<{source}>(0), CAST_{mode}, p[0])")

    def convert(x, dtype="u1", count=None):
        run(image := image_of(at0=x), x.size)
        return view(image, 32768, dtype, count or x.size)

    return convert


def around(known):
    """Each finite value, each midpoint, their neighbours, and what lies beyond."""
    finite = np.unique(known[np.isfinite(known)].astype("f4"))
    points = np.r_[
        finite,
        (finite[1:] + finite[:-1]) / 2,
        finite[-1] * np.array([1.03, 1.04, 1.07, 1.08, 1.25, 9], "f4"),
    ]
    return np.r_[
        points,
        np.nextafter(points, np.inf),
        np.nextafter(points, -np.inf),
        np.array([-0.0, np.inf, -np.inf, np.nan], "f4"),
    ]


SATURATING = "SetCtrlSpr<48, 48>(0); "
ENCODERS = {
    name: [
        on_tensors(name, "float", "RINT", before)
        for before in ("", SATURATING, SATURATING + "SetCtrlSpr<50, 50>(1); ")
    ]
    for name in ("fp8_e4m3fn_t", "fp8_e5m2_t")
}


@pytest.mark.parametrize("name", ENCODERS)
def test_floats_round_to_8_bits(name):
    known = NARROW[name][1]
    x, dtype = around(known), known.dtype
    plain, saturating, keeping_nan = (encode(x, dtype) for encode in ENCODERS[name])
    same(plain, x.astype(dtype))
    largest = np.float32(ml_dtypes.finfo(dtype).max)
    same(keeping_nan, x.clip(-largest, largest).astype(dtype))
    same(saturating, np.nan_to_num(x.clip(-largest, largest)).astype(dtype))


TO_NIBBLES = {
    (name, mode): on_tensors(name, "bfloat16_t", mode)
    for name in ("fp4x2_e2m1_t", "fp4x2_e1m2_t")
    for mode in FIVE
}


@pytest.mark.parametrize(("name", "mode"), TO_NIBBLES)
def test_bfloat16_rounds_to_4_bits(name, mode):
    known = NARROW[name][1].astype("f8")[:32:2]
    x = np.r_[np.arange(-1024, 1024) / 128, np.inf, np.nan].astype(ml_dtypes.bfloat16)
    codes = TO_NIBBLES[name, mode](x, count=x.size // 2)
    result = known[np.stack([codes & 15, codes >> 4], 1).ravel()]
    for given, actual in zip(
        np.nan_to_num(x.astype("f8")).clip(known.min(), known.max()), result, strict=True
    ):
        below, above = known[known <= given].max(), known[known >= given].min()
        assert actual == choose(given, below, above, mode, list(known).index(below) % 2 == 0)
    if (name, mode) == ("fp4x2_e2m1_t", "RINT"):
        same(result[:-2], x[:-2].astype(ml_dtypes.float4_e2m1fn))


NIBBLES_IN_PLACE = cases.add("Convert<fp4x2_e2m1_t, bfloat16_t, 2, CAST_RINT>()")
TO_SCALES = cases.add("Convert<fp8_e8m0_t, bfloat16_t, 1, CAST_NONE>()")


def test_narrow_results_keep_their_place():
    bits, a = masks(rng)[1], rng.normal(0, 2, 128).astype(ml_dtypes.bfloat16)
    codes = a.astype(ml_dtypes.float4_e2m1fn).view("u1")
    same(
        cast(NIBBLES_IN_PLACE, a, bits, "u1"),
        np.kron((codes[::2] | codes[1::2] << 4) * bits[::4], [0, 0, 1, 0]),
    )
    for exponents in np.arange(256).reshape(2, 128):
        a = (exponents << 7 | 5).astype("u2")
        same(cast(TO_SCALES, a, bits, "u1"), np.kron(exponents * bits[::2], [0, 1]))


TO_HIFLOAT = {mode: on_tensors("hifloat8_t", "float", mode) for mode in ("ROUND", "HYBRID")}


def test_floats_round_to_hifloat8():
    known = NARROW["hifloat8_t"][1]
    x = np.r_[around(known), rng.lognormal(0, 5, 999).astype("f4")]
    steps = np.r_[np.unique(known[np.isfinite(known) & (known >= 0)]), 49152]
    size = np.minimum(abs(x).astype("f8"), 49151)
    place = np.minimum(np.searchsorted(steps, size, "right") - 1, len(steps) - 2)
    beyond = (size - steps[place]) / np.diff(steps)[place]
    at_random = (beyond > 0) & (beyond * 2**14 >= x.view("u4") % 2**14) | (abs(x) > 49151)
    ups = {
        "ROUND": beyond >= 0.5,
        "HYBRID": np.where((size >= 1 / 8) & (size < 16), beyond >= 0.5, at_random),
    }
    for mode, up in ups.items():
        expected = np.copysign(np.r_[steps[:-1], np.inf][place + up], x)
        np.testing.assert_array_equal(
            known[TO_HIFLOAT[mode](x)], np.where(np.isnan(x), np.nan, expected)
        )


TO_DOUBLE, FROM_DOUBLE = (
    on_tensors("double", "int64_t", "RINT"),
    on_tensors("float", "double", "RINT"),
)


def test_doubles():
    x = values(np.dtype("i8"), rng)
    same(TO_DOUBLE(x, "f8"), x)
    same(FROM_DOUBLE(x / 7, "f4"), x / 7)
