"""The element-wise API, Compare and Select: their values, and the addresses that masks reach."""

import numpy as np
import pytest
import scipy.special

from core_support import IMAGE_BYTES, Cases, image_of, same, view

DTYPES = {
    "half": "f2",
    "float": "f4",
    "int16_t": "i2",
    "uint16_t": "u2",
    "int32_t": "i4",
    "uint32_t": "u4",
}
REALS, SHORTS = ["half", "float"], ["int16_t", "uint16_t"]
NUMBERS, BITS = [*REALS, "int16_t", "int32_t"], [*SHORTS, "int32_t", "uint32_t"]
A, B, D = 0, 16384, 32768
COUNT = 1003


def relu(x):
    return np.maximum(x, 0)


def keep_sign(a, shifted):
    sign = np.array(np.iinfo(a.dtype).min).astype(a.dtype)
    return shifted & ~sign | a & sign


# The call, its dtypes, and its result from a, b, the old d, and 3. Floats are given as float64.
EXACT = [
    ("Add(d, a, b, n)", NUMBERS, lambda a, b, d: a + b),
    ("Sub(d, a, b, n)", NUMBERS, lambda a, b, d: a - b),
    ("Mul(d, a, b, n)", NUMBERS, lambda a, b, d: a * b),
    ("Div(d, a, b, n)", REALS, lambda a, b, d: a / b),
    ("Max(d, a, b, n)", NUMBERS, lambda a, b, d: np.maximum(a, b)),
    ("Min(d, a, b, n)", NUMBERS, lambda a, b, d: np.minimum(a, b)),
    ("Adds<T>(d, a, 3, n)", NUMBERS, lambda a, b, d: a + 3),
    ("Muls(d, a, 3, n)", NUMBERS, lambda a, b, d: a * 3),
    ("Maxs(d, a, 3, n)", NUMBERS, lambda a, b, d: np.maximum(a, 3)),
    ("Mins(d, a, 3, n)", NUMBERS, lambda a, b, d: np.minimum(a, 3)),
    ("Abs(d, a, n)", REALS, lambda a, b, d: abs(a)),
    ("Sqrt(d, a, n)", REALS, lambda a, b, d: np.sqrt(a)),
    ("Relu(d, a, n)", [*REALS, "int32_t"], lambda a, b, d: relu(a)),
    ("LeakyRelu(d, a, 3, n)", REALS, lambda a, b, d: np.where(a < 0, a * 3, a)),
    ("AddRelu(d, a, b, n)", [*REALS, "int16_t"], lambda a, b, d: relu(a + b)),
    ("SubRelu(d, a, b, n)", [*REALS, "int16_t"], lambda a, b, d: relu(a - b)),
    ("Not(d, a, n)", SHORTS, lambda a, b, d: ~a),
    ("And(d, a, b, n)", SHORTS, lambda a, b, d: a & b),
    ("Or(d, a, b, n)", SHORTS, lambda a, b, d: a | b),
    ("Xor(d, a, b, n)", SHORTS, lambda a, b, d: a ^ b),
    ("ShiftLeft(d, a, 3, n)", BITS, lambda a, b, d: keep_sign(a, a << 3)),
    ("ShiftRight(d, a, 3, n)", BITS, lambda a, b, d: a >> 3),
    ("Duplicate(d, 3, n)", DTYPES, lambda a, b, d: np.full(a.shape, 3)),
    ("CreateVecIndex(d, 3, n)", NUMBERS, lambda a, b, d: 3 + np.arange(a.size)),
    ("ArithProgression(d, -3, 2, n)", NUMBERS, lambda a, b, d: 2 * np.arange(a.size) - 3),
    ("d.SetSize(n); d = a - b", NUMBERS, lambda a, b, d: a - b),
    ("Floor(d, a, n)", REALS, lambda a, b, d: np.floor(a)),
    ("Ceil(d, a, at<uint8_t>(49152), n)", REALS, lambda a, b, d: np.ceil(a)),
    ("a.SetSize(n); Trunc(d, a)", REALS, lambda a, b, d: np.trunc(a)),
    ("a.SetSize(n); Round(d, a, at<uint8_t>(49152))", REALS, lambda a, b, d: np.round(a)),
    ("Frac(d, a, n)", REALS, lambda a, b, d: a - np.trunc(a)),
    ("Fmod(d, a, b, n)", REALS, lambda a, b, d: np.fmod(a, b)),
    ("ClampMin(d, a, 3, n)", REALS, lambda a, b, d: np.maximum(a, 3)),
    ("ClampMax(d, a, at<uint8_t>(49152), 3, n)", REALS, lambda a, b, d: np.minimum(a, 3)),
    ("Power(d, a, 3, n)", ["int32_t"], lambda a, b, d: a**3),
]
CLOSE = [
    ("Axpy(d, a, 3, n)", lambda a, b, d: d + a * 3),
    ("MulAddDst(d, a, b, n)", lambda a, b, d: d + a * b),
    ("FusedMulAdd(d, a, b, n)", lambda a, b, d: a * d + b),
    ("FusedMulAddRelu(d, a, b, n)", lambda a, b, d: relu(a * d + b)),
    ("Power(d, a, b, n)", lambda a, b, d: a**b),
    ("Power(d, 3, b, n)", lambda a, b, d: 3**b),
    ("Adds(a, a, 1, n); Acosh(d, a, n)", lambda a, b, d: np.arccosh(a + 1)),
    *[
        (f"{name}(d, a, n)", lambda a, b, d, f=function: f(a))
        for name, function in {
            "Exp": np.exp, "Ln": np.log, "Log": np.log, "Log2": np.log2, "Log10": np.log10,
            "Reciprocal": np.reciprocal, "Rsqrt": lambda a: a**-0.5, "Sign": np.sign,
            "Sin": np.sin, "Cos": np.cos, "Tan": np.tan, "Asin": np.arcsin, "Acos": np.arccos,
            "Atan": np.arctan, "Asinh": np.arcsinh, "Atanh": np.arctanh, "Sinh": np.sinh,
            "Cosh": np.cosh, "Tanh": np.tanh, "Erf": scipy.special.erf,
            "Erfc": scipy.special.erfc, "Sigmoid": scipy.special.expit,
        }.items()
    ],
]  # fmt: skip

cases = Cases()


def case(name, body):
    return cases.add(
        f"using T = {name}; auto a = at<T>({A}), b = at<T>({B}), d = at<T>({D}); int n = {COUNT}; {body}"
    )


def operands(name):
    rng = np.random.default_rng(3)
    if name not in REALS:
        return rng.integers(0, 2**32, (3, COUNT)).astype(DTYPES[name])
    values = np.round(rng.normal(0, 9, (3, COUNT)) * 64) / 64 + 2**-7 * rng.integers(0, 2, COUNT)
    values[values == 0] = 1
    values[0, :6], values[1, 5:9] = (
        [np.nan, np.inf, -np.inf, 0.5, 2.5, -1.5],
        [np.nan, np.inf, 0, 1e-7],
    )
    return values.astype(DTYPES[name])


@pytest.mark.parametrize(
    ("run", "name", "formula"),
    [
        pytest.param(case(n, call), n, f, id=f"{call}-{n}")
        for call, names, f in EXACT
        for n in names
    ],
)
def test_exact_operations(run, name, formula):
    a, b, d = values = operands(name)
    image = image_of(**{f"at{A}": a, f"at{B}": b, f"at{D}": d})
    after = image[D + d.nbytes :].copy()
    run(image)
    with np.errstate(all="ignore"):
        same(
            view(image, D, d.dtype, COUNT),
            formula(*values.astype("f8" if name in REALS else d.dtype)),
        )
    assert (image[D + d.nbytes :] == after).all()


@pytest.mark.parametrize(
    ("run", "name", "formula"),
    [pytest.param(case(n, call), n, f, id=f"{call}-{n}") for call, f in CLOSE for n in REALS],
)
def test_rounded_operations(run, name, formula):
    a, b, d = values = (np.random.default_rng(4).integers(1, 1000, (3, COUNT)) / 1024).astype(
        DTYPES[name]
    )
    image = image_of(**{f"at{A}": a, f"at{B}": b, f"at{D}": d})
    run(image)
    wanted = formula(*values.astype("f8"))
    ulps = abs(view(image, D, d.dtype, COUNT) - wanted) / np.spacing(abs(wanted).astype(d.dtype))
    assert ulps.max() <= (3.5 if name == "float" else 0.51)


MIXED = case(
    "float", f"Axpy(d, at<half>({A}), half(3), n); MulAddDst(d, at<half>({A}), at<half>({B}), n)"
)
SATURATED = case(
    "half",
    """SetSaturationFlag<SaturationMode::FLOAT>(true); Mul(d, a, b, 3);
    Duplicate(b, 6e4, 16); Sum(d[16], b, {1, 16, 2}); using Half = std::numeric_limits<half>;
    static_assert(Half::digits10 == 3 && Half::max_digits10 == 5);
    static_assert(Half::max_exponent10 == 4 && Half::min_exponent10 == -4)""",
)
ROUNDING_SHIFT = case("int16_t", "ShiftRight(d, a, 2, 4, 1, {}, true)")
BYTE_AND = case("uint8_t", "And(d, a, b, 16)")


def test_halves_accumulate_into_floats():
    a, b, d = np.random.default_rng(5).integers(-300, 300, (3, COUNT))
    image = image_of(
        **{f"at{A}": a.astype("f2"), f"at{B}": b.astype("f2"), f"at{D}": d.astype("f4")}
    )
    MIXED(image)
    same(view(image, D, "f4", COUNT), d + 3 * a + a * b)


def test_small_print():
    image = image_of(
        **{f"at{A}": np.array([6e4, -6e4, np.nan], "f2"), f"at{B}": np.full(3, 2, "f2")}
    )
    SATURATED(image)
    same(view(image, D, "f2", 3), [65504, -65504, 0])
    same(view(image, D + 32, "f2", 1), [65504])
    image = image_of(at0=np.array([5, 6, -6, -7], "i2"))
    ROUNDING_SHIFT(image)
    same(view(image, D, "i2", 4), [1, 2, -1, -2])
    BYTE_AND(image)
    same(image[D : D + 32], image[A : A + 32] & image[B : B + 32])


COMPARISONS = [np.less, np.greater, np.equal, np.less_equal, np.greater_equal, np.not_equal]


@pytest.mark.parametrize(
    ("name", "run"),
    [
        (n, case(n, """auto bits = at<uint8_t>(49152); Compare(bits, a, b, CMPMODE(p[0]), 896);
            Compares(bits[128], a, 1, CMPMODE(p[0]), 896); a.SetSize(896); bits[256] = a <= b;
            Select(d, bits, a, b, VSEL_TENSOR_TENSOR_MODE, 891);
            Select(d[1024], bits, a, 7, VSEL_TENSOR_SCALAR_MODE, 891)"""))
        for n in REALS
    ],
)  # fmt: skip
def test_compare_and_select(name, run):
    a, b = (
        np.random.default_rng(6).choice([-1, -0.0, 0, 1, 2, np.nan], (2, 896)).astype(DTYPES[name])
    )
    for mode, holds in enumerate(COMPARISONS):
        image = image_of(**{f"at{A}": a, f"at{B}": b})
        run(image, mode)
        truth = holds(a, b) & (a == a) & (b == b)
        for offset, bits in [(0, truth), (128, holds(a, 1) & (a == a)), (256, a <= b)]:
            same(view(image, 49152 + offset, "u1", 112), np.packbits(bits, bitorder="little"))
        same(view(image, D, a.dtype, 891), np.where(truth, a, b)[:891])
        same(view(image, D, a.dtype)[1024:][:891], np.where(truth, a, 7)[:891])


# p is the form, the mask's two words, the repeats, and then block and repeat strides for d, a and b.
UNARY, BINARY = "{p[4], p[6], p[5], p[7]}", "{p[4], p[6], p[8], p[5], p[7], p[9]}"
BIT_TENSOR = "at<uint8_t>(49152)"
MASKED = {
    "Sub": ("f4 f4 f4", f"Sub<T, S>(d, a, b, MASK, {BINARY})", lambda a, b, bit, i: a - b),
    "Max": (
        "f2 f2 f2",
        f"Max<T, S>(d, a, b, MASK, {BINARY})",
        lambda a, b, bit, i: np.maximum(a, b),
    ),
    "Abs": ("f2 f2", f"Abs<T, S>(d, a, MASK, {UNARY})", lambda a, bit, i: abs(a)),
    "Adds": ("i4 i4", f"Adds<T, S>(d, a, 3, MASK, {UNARY})", lambda a, bit, i: a + 3),
    "Copy": ("u2 u2", f"Copy<T, S>(d, a, MASK, {UNARY})", lambda a, bit, i: a),
    "Duplicate": ("f4", "Duplicate<T, S>(d, 3, MASK, p[4], p[5])", lambda bit, i: 3),
    "widen": (
        "f4 f2",
        f"Cast<T, half, S>(d, at<half>(0), CAST_NONE, MASK, {UNARY})",
        lambda a, bit, i: a,
    ),
    "narrow": (
        "f2 f4",
        f"Cast<T, float, S>(d, at<float>(0), CAST_RINT, MASK, {UNARY})",
        lambda a, bit, i: a,
    ),
    "Select": (
        "f4 f4 f4",
        f"Select<T, uint8_t, S>(d, {BIT_TENSOR}, a, b, VSEL_TENSOR_TENSOR_MODE, MASK, {BINARY})",
        lambda a, b, bit, i: np.where(bit, a, b),
    ),
}
FORMS = ["leading lanes", "lane bits", "register", "counter"]


def masked_case(dtypes, call):
    def form(mask, sets):
        return call.replace("MASK", f"{mask}, p[3]").replace(", S>", f", {sets}>")

    name = next(name for name, dtype in DTYPES.items() if dtype == dtypes[:2])
    return case(
        name,
        f"""uint64_t words[] = {{uint64_t(p[1]), uint64_t(p[2])}};
        if (p[0] == 0) {form("p[1]", "true")};
        if (p[0] == 1) {form("words", "true")};
        if (p[0] == 2) SetVectorMask<T>(p[2], p[1]);
        if (p[0] == 3) {{ SetMaskCount(); SetVectorMask<T, MaskMode::COUNTER>(p[1]); }}
        if (p[0] >= 2) {form("0", "false")};
        SetMaskNorm(); ResetMask()""",
    )


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("dtypes", "run", "formula"),
    [
        pytest.param(d.split(), masked_case(d, call), f, id=name)
        for name, (d, call, f) in MASKED.items()
    ],
)
def test_masks_reach_the_addresses_of_the_formula(dtypes, run, formula, form):
    rng = np.random.default_rng(FORMS.index(form))
    lanes = 256 // max(int(dtype[1]) for dtype in dtypes)
    for _ in range(40):
        image = image_of()
        for base, dtype in zip([A, B], dtypes[1:], strict=False):
            view(image, base, dtype, 16384 // int(dtype[1]))[:] = rng.integers(
                1, 99, 16384 // int(dtype[1])
            )
        repeats = int(rng.integers(0, 12))
        strides = rng.choice([0, 1, 1, 1, 2, 5], 3), rng.choice([0, 1, 4, 8, 8, 8, 33], 3)
        strides[0][0] = max(strides[0][0], 1)
        words = [int(word) for word in rng.integers(0, 2**64, 2, np.uint64)]
        repeat, lane = np.divmod(np.arange((12 if form == "counter" else repeats) * lanes), lanes)
        if form == "leading lanes":
            words[0] = int(rng.choice([0, lanes, lanes + 9, *rng.integers(1, lanes, 5)]))
            enabled = lane < words[0]
        elif form == "counter":
            words[0] = int(rng.integers(0, 12 * lanes))
            enabled = repeat * lanes + lane < words[0]
        else:
            enabled = np.array([words[j // 64] >> j % 64 & 1 for j in lane.tolist()], bool)
        repeat, lane = repeat[enabled], lane[enabled]

        wanted = image.copy()
        places = []
        for base, dtype, block, step in zip([D, A, B], dtypes, *strides, strict=False):
            size = int(dtype[1])
            address = (
                base
                + 32 * (repeat * step + lane // (32 // size) * block)
                + lane % (32 // size) * size
            )
            places.append((wanted.view(dtype), address // size))
        index = repeat * lanes + lane
        bits = np.unpackbits(image[49152:IMAGE_BYTES], bitorder="little")[index]
        places[0][0][places[0][1]] = formula(
            *(memory[at] for memory, at in places[1:]), bits, index
        )
        run(image, FORMS.index(form), *words, repeats, *np.ravel(strides, "F"))
        same(image, wanted)
