"""Register calls give NumPy's values, on every dtype that they take and under partial masks."""

import numpy as np
import pytest

from core_support import same
from register_support import (
    BF16,
    C_TYPES,
    F16,
    F32,
    INTS,
    REALS,
    SIGNED,
    WIDE,
    RegisterCases,
    active,
    mask_for,
    masks,
    values,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
rng = np.random.default_rng(22)
FLOATS = [*REALS, BF16]
ALL = list(C_TYPES)
S32, S64, U32, U64 = map(np.dtype, ("i4", "i8", "u4", "u8"))
REFUSED = {(80, "error")}


def exactly(formula):
    """Computes floats in FP64 and integers without limit. The caller then rounds or wraps once."""
    return lambda *xs: formula(*(x.astype(object if x.dtype.kind in "iu" else "f8") for x in xs))


def fit(result, dtype):
    if dtype.kind in "iu":
        return np.array([int(x) % 2**64 for x in result], "u8").astype(dtype)
    return np.asarray(result, "f8").astype(dtype)


def larger(a, b):
    return np.where(a == b, np.where(np.signbit(a.astype("f8")), b, a), np.maximum(a, b))


def smaller(a, b):
    return np.where(a == b, np.where(np.signbit(a.astype("f8")), a, b), np.minimum(a, b))


def quotient(a, b):
    if a.dtype != object:
        return a / b
    return [
        0 if y == 0 else abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)
        for x, y in zip(a, b, strict=True)
    ]


def shifted_left(a, counts):
    """A signed number keeps its sign bit."""
    top = np.iinfo(a.dtype).max
    return [
        int(x) << int(n) & top | (int(x) & ~top if a.dtype.kind == "i" else 0)
        for x, n in zip(a, counts, strict=True)
    ]


def bits_of(x):
    return x.view(f"u{x.itemsize}")


# Each has its dtypes, and its value from a, b and d.
LANEWISE = {
    "Add(d, a, b, m)": (ALL, exactly(lambda a, b, d: a + b)),
    "Sub(d, a, b, m)": (ALL, exactly(lambda a, b, d: a - b)),
    "Mul(d, a, b, m)": (WIDE + FLOATS, exactly(lambda a, b, d: a * b)),
    "Div(d, a, b, m)": (WIDE + REALS, exactly(lambda a, b, d: quotient(a, b))),
    "Max(d, a, b, m)": (ALL, lambda a, b, d: larger(a, b)),
    "Min(d, a, b, m)": (ALL, lambda a, b, d: smaller(a, b)),
    "Adds(d, a, s, m)": (ALL, exactly(lambda a, b, d: a + b[0])),
    "Muls(d, a, s, m)": (WIDE + REALS, exactly(lambda a, b, d: a * b[0])),
    "Maxs(d, a, s, m)": (ALL, lambda a, b, d: np.maximum(a, b[0])),
    "Mins(d, a, s, m)": (ALL, lambda a, b, d: np.minimum(a, b[0])),
    "Abs(d, a, m)": (SIGNED + REALS, exactly(lambda a, b, d: abs(a))),
    "Neg(d, a, m)": (SIGNED + REALS, exactly(lambda a, b, d: -a)),
    "Relu(d, a, m)": ([S32, S64, *REALS], lambda a, b, d: larger(a, np.zeros_like(a))),
    "LeakyRelu(d, a, s, m)": (REALS, exactly(lambda a, b, d: np.where(a < 0, a * b[0], a))),
    "Prelu(d, a, b, m)": (REALS, exactly(lambda a, b, d: np.where(a < 0, a * b, a))),
    "And(d, a, b, m)": (INTS, lambda a, b, d: a & b),
    "Or(d, a, b, m)": (INTS, lambda a, b, d: a | b),
    "Xor(d, a, b, m)": (INTS, lambda a, b, d: a ^ b),
    "Not(d, a, m)": (INTS + REALS, lambda a, b, d: (~bits_of(a)).view(a.dtype)),
    "ShiftLefts(d, a, int16_t(3), m)": (INTS, lambda a, b, d: shifted_left(a, [3] * a.size)),
    "ShiftRights(d, a, int16_t(5), m)": (INTS, exactly(lambda a, b, d: a >> 5)),
    "ShiftRights(d, a, int16_t(300), m)": (INTS, exactly(lambda a, b, d: a >> 300)),
    "MulAddDst(d, a, b, m)": (WIDE + FLOATS, exactly(lambda a, b, d: a * b + d)),
    "MulDstAdd(d, a, b, m)": (FLOATS, exactly(lambda a, b, d: d * a + b)),
    "FusedMulDstAdd(d, a, b, m)": (FLOATS, exactly(lambda a, b, d: d * a + b)),
    "Axpy(d, a, s, m)": ([*REALS, S64, U64], exactly(lambda a, b, d: a * b[0] + d)),
    "AbsSub(d, a, b, m)": ([*REALS, S64], lambda a, b, d: abs(a - b)),
    "FusedAbsSub(d, a, b, m)": ([*REALS, S64], lambda a, b, d: abs(a - b)),
    "Truncate<T, CAST_RINT>(d, a, m)": (FLOATS, exactly(lambda a, b, d: np.rint(a))),
    "Truncate<T, CAST_FLOOR>(d, a, m)": (FLOATS, exactly(lambda a, b, d: np.floor(a))),
    "Truncate<T, CAST_CEIL>(d, a, m)": (FLOATS, exactly(lambda a, b, d: np.ceil(a))),
    "Truncate<T, CAST_TRUNC>(d, a, m)": (FLOATS, exactly(lambda a, b, d: np.trunc(a))),
    "Truncate<T, CAST_ROUND>(d, a, m)": (
        FLOATS,
        exactly(lambda a, b, d: np.trunc(a + np.copysign(0.5, a))),
    ),
    "Duplicate(d, s, m)": (ALL, lambda a, b, d: np.full_like(a, b[0])),
    "Duplicate(d, a, m)": (ALL, lambda a, b, d: np.full_like(a, a[0])),
}
MERGING = "T, MaskMergeMode::MERGING"
MERGED = {
    f"Add<{MERGING}>(d, a, b, m)": LANEWISE["Add(d, a, b, m)"],
    f"Max<{MERGING}>(d, a, b, m)": LANEWISE["Max(d, a, b, m)"],
    f"Min<{MERGING}>(d, a, b, m)": LANEWISE["Min(d, a, b, m)"],
    f"Duplicate<{MERGING}>(d, s, m)": LANEWISE["Duplicate(d, s, m)"],
    f"Mul<{MERGING}>(d, a, b, m)": ([], None),
    "Move(d, a, m)": (ALL, lambda a, b, d: a),
    "Copy(d, a, m)": (ALL, lambda a, b, d: a),
    "Select(d, a, d, m)": (ALL, lambda a, b, d: a),
}
APPROXIMATE = {
    "Exp": np.exp,
    "Sqrt": np.sqrt,
    "Ln": np.log,
    "Log": np.log,
    "Log2": np.log2,
    "Log10": np.log10,
}
RELATIONS = {
    "LT": np.less,
    "GT": np.greater,
    "EQ": np.equal,
    "LE": np.less_equal,
    "GE": np.greater_equal,
    "NE": np.not_equal,
}
COMPARISONS = {
    f"{name}<T, CMPMODE::{mode}>(n, a, {other}, m)": (relation, other == "s")
    for mode, relation in RELATIONS.items()
    for name, other in [("Compare", "b"), ("Compares" if mode < "L" else "CompareScalar", "s")]
}
SUM = "std::conditional_t<sizeof(T) == 2 && std::is_integral_v<T>, std::conditional_t<std::is_signed_v<T>, int, unsigned>, T>"
REDUCTIONS = {
    f"Reduce<ReduceType::SUM>((RegTensor<{SUM}, trait>&)d, a, m)": ("sum", "all"),
    f"ReduceSum((RegTensor<{SUM}, trait>&)d, a, m)": ("sum", "all"),
    "Reduce<ReduceType::MAX>(d, a, m)": ("max", "all"),
    "ReduceMax(d, a, m)": ("max", "all"),
    "ReduceMin(d, a, m)": ("min", "all"),
    f"ReduceSumWithDataBlock((RegTensor<{SUM}, trait>&)d, a, m)": ("sum", "block"),
    "ReduceMaxWithDataBlock(d, a, m)": ("max", "block"),
    "ReduceDataBlock<ReduceType::MIN>(d, a, m)": ("min", "block"),
    "ReduceMinWithDataBlock(d, a, m)": ("min", "block"),
    "PairReduceElem(d, a, m)": ("sum", "pair"),
}
AS_UNSIGNED = "(RegTensor<U, trait>&)b"
OTHERS = [
    f"ShiftLeft(d, a, {AS_UNSIGNED}, m); ShiftRight(e, a, {AS_UNSIGNED}, m)",
    "Arange(d, s); Arange<T, IndexOrder::DECREASE_ORDER>(e, s)",
    "Duplicate(d, s); Move(e, a)",
    "Interleave(d, e, a, b)",
    "DeInterleave(a, e, a, b); d = a",
    f"Gather(d, a, {AS_UNSIGNED})",
    "Squeeze(d, a, m); GatherMask(e, a, m)",
    "Unsqueeze(d, m); PrefixSum(e, m)",
    "Mull(d, e, a, b, m)",
    "Add(n, d, a, b, m)",
    "Sub(n, d, a, b, m)",
    "Compare<T, CMPMODE::LT>(n, d, a, all); AddC(n, d, a, b, n, m)",
    "Compare<T, CMPMODE::LT>(n, d, a, all); SubC(n, d, a, b, n, m)",
]
CASES = RegisterCases(
    [
        *LANEWISE,
        *MERGED,
        *(f"{name}(d, a, m)" for name in APPROXIMATE),
        *COMPARISONS,
        *REDUCTIONS,
        *OTHERS,
        SATURATING := "SetCtrlSpr<53, 53>(1); Add(d, a, b, m); SetCtrlSpr<53, 53>(0)",
    ],
    pairs=[S64, U64],
)


def trials(dtypes):
    """Operands of each dtype, in pairs of registers too, under each kind of mask."""
    for dtype in dtypes:
        for size in [256, 512] if dtype.itemsize == 8 else [256]:
            for bits in masks(rng):
                a, b, d = (values(dtype, rng, size) for _ in range(3))
                yield a, b, d, bits, active(bits, a.size)


def test_a_saturating_sum_under_each_mask():
    for a, b, d, bits, is_active in trials([np.dtype("i2"), np.dtype("i4")]):
        limits = np.iinfo(a.dtype)
        sums = (a.astype("i8") + b).clip(limits.min, limits.max)
        same(CASES.run(SATURATING, a, b, d, bits)[0], np.where(is_active, sums, 0))


def check_refusals(statement, dtypes):
    for dtype in C_TYPES.keys() - dtypes:
        CASES.run(statement, *[values(dtype, rng)] * 3, np.ones(256, bool), expect=REFUSED)


@pytest.mark.parametrize("statement", LANEWISE | MERGED)
def test_lane_by_lane(statement):
    dtypes, formula = (LANEWISE | MERGED)[statement]
    for a, b, d, bits, on in trials(dtypes):
        result = formula(a, b, d)
        result = result if getattr(result, "dtype", None) == a.dtype else fit(result, a.dtype)
        same(
            CASES.run(statement, a, b, d, bits)[0],
            np.where(on, result, d if statement in MERGED else np.zeros_like(d)),
        )
    check_refusals(statement, dtypes)


@pytest.mark.parametrize("name", APPROXIMATE)
def test_functions_are_within_an_ulp(name):
    for a, b, d, bits, on in trials(REALS):
        exact = APPROXIMATE[name](a.astype("f8"))
        exact[abs(exact) < np.finfo(a.dtype).smallest_normal] *= 0
        expected = np.where(on, exact, 0).astype(a.dtype)
        result = CASES.run(f"{name}(d, a, m)", a, b, d, bits)[0]
        np.testing.assert_array_max_ulp(result, expected, 1)
    check_refusals(f"{name}(d, a, m)", REALS)


@pytest.mark.parametrize("statement", COMPARISONS)
def test_comparisons(statement):
    relation, has_scalar = COMPARISONS[statement]
    for a, b, d, bits, on in trials(ALL):
        a[::5] = b[0] if has_scalar else b[::5]
        expected = mask_for(on & relation(a, b[0] if has_scalar else b))
        assert (CASES.run(statement, a, b, d, bits)[2] == expected).all()


@pytest.mark.parametrize("statement", REDUCTIONS)
def test_reductions(statement):
    kind, group = REDUCTIONS[statement]
    dtypes = REALS if group == "pair" else WIDE + REALS
    for a, b, d, bits, on in trials(dtypes):
        if a.dtype.kind == "f" and (kind == "sum" or not bits.all()):
            a[~np.isfinite(a)] = 7
        limits = (
            (-np.inf, np.inf)
            if a.dtype.kind == "f"
            else (np.iinfo(a.dtype).min, np.iinfo(a.dtype).max)
        )
        identity = {"sum": 0, "max": limits[0], "min": limits[1]}[kind]
        lanes = np.where(on, a, a.dtype.type(identity))
        if kind == "sum" and a.dtype.kind in "iu" and a.itemsize == 2:
            lanes = lanes.astype(a.dtype.kind + "4")
        level = lanes.reshape(-1, {"all": a.size, "block": 32 // a.itemsize, "pair": 2}[group])
        while level.shape[1] > 1:
            level = {"sum": np.add, "max": larger, "min": smaller}[kind](
                level[:, ::2], level[:, 1::2]
            )
        result = CASES.run(statement, a, b, d, bits)[0].view(lanes.dtype)
        expected = np.zeros_like(result)
        expected[: len(level)] = level[:, 0]
        if kind != "sum" and group == "all":
            bits_of(expected)[1] = np.argmax(on & ((lanes == level[0]) | (lanes != lanes)))
        same(result, expected)
    check_refusals(statement, dtypes)


def test_shifts_by_lanes():
    for a, _, d, bits, on in trials(INTS):
        counts = rng.integers(0, 70, a.size).astype(a.dtype)
        left, right, _ = CASES.run(OTHERS[0], a, counts, d, bits)
        same(left, on * fit(shifted_left(a, counts), a.dtype))
        same(right, on * fit(a.astype(object) >> counts.astype(object), a.dtype))


def test_filling():
    for a, b, d, bits, _ in trials(SIGNED + REALS):
        up, down, _ = CASES.run(OTHERS[1], a, b, d, bits)
        expected = fit(exactly(lambda x: x[0] + np.arange(x.size).astype(x.dtype))(b), a.dtype)
        same(up, expected)
        same(down, expected[::-1])
    for a, b, d, bits, _ in trials(ALL):
        filled, moved, _ = CASES.run(OTHERS[2], a, b, d, bits)
        same(filled, np.full_like(a, b[0]))
        same(moved, a)


def test_moves_across_lanes():
    for a, b, d, bits, on in trials(ALL):
        same(np.concatenate(CASES.run(OTHERS[3], a, b, d, bits)[:2]), np.stack([a, b], 1))
        same(
            np.concatenate(CASES.run(OTHERS[4], a, b, d, bits)[:2]),
            np.concatenate([a, b]).reshape(-1, 2).T,
        )
        same(CASES.run(OTHERS[5], a, b, d, bits)[0], a[bits_of(b).astype("u8") % a.size])
        for squeezed in CASES.run(OTHERS[6], a, b, d, bits)[:2]:
            same(squeezed, np.concatenate([a[on], np.zeros((~on).sum(), a.dtype)]))
        if a.dtype.kind in "iu" and a.itemsize < 8:
            for counts in CASES.run(OTHERS[7], a, b, d, bits)[:2]:
                same(counts, np.cumsum(on) - on)


def test_wide_products_and_carries():
    for a, b, d, bits, on in trials([S32, U32]):
        product = a.astype(object) * b.astype(object)
        low, high, _ = CASES.run(OTHERS[8], a, b, d, bits)
        same(low, on * fit(product, a.dtype))
        same(high, on * fit(product >> 32, a.dtype))
        x, y = bits_of(a).astype("i8"), bits_of(b).astype("i8")
        totals = [x + y, x + 2**32 - y, x + y + (d < a), x + 2**32 - 1 - y + (d < a)]
        for statement, total in zip(OTHERS[9:], totals, strict=True):
            result, _, carry = CASES.run(statement, a, b, d, bits)
            same(result, on * total.astype(a.dtype))
            assert (carry == mask_for(on & (total >= 2**32))).all()


PATTERNS = {
    "ALL": 256,
    "ALLF": 0,
    "H": -2,
    "Q": -4,
    **{f"VL{n}": n for n in (1, 2, 3, 4, 8, 16, 32, 64, 128)},
}
OTHER_MASK = "MaskReg x, y; LoadAlign(x, (uint8_t*)ub<T>(0)); LoadAlign(y, (uint8_t*)ub<T>(1024)); "


def in_groups(bits, width):
    return bits.reshape(-1, width)


# Each gives the bits of `n` from x, y, m and the lanes' width.
MASK_CALLS = {
    **{
        f"n = CreateMask<T, MaskPattern::{name}>()": lambda x, y, m, w, n=n: mask_for(
            np.arange(256 // w) < (n if n >= 0 else 256 // w // -n)
        )
        for name, n in PATTERNS.items()
    },
    "n = CreateMask<T, MaskPattern::M3>()": lambda x, y, m, w: mask_for(
        np.arange(256 // w) % 3 == 0
    ),
    "n = CreateMask<T, MaskPattern::M4>()": lambda x, y, m, w: mask_for(
        np.arange(256 // w) % 4 == 0
    ),
    "uint32_t left = 256 / sizeof(T) + 5; UpdateMask<T>(left); n = UpdateMask<T>(left); if (left) n = all": lambda x, y, m, w: (
        mask_for(np.arange(256 // w) < 5)
    ),
    **{
        f"{OTHER_MASK}{name}{rest}": formula
        for names, rest, formula in [
            ("And MaskAnd", "(n, x, y, m)", lambda x, y, m, w: x & y & m),
            ("Or MaskOr", "(n, x, y, m)", lambda x, y, m, w: (x | y) & m),
            ("Xor MaskXor", "(n, x, y, m)", lambda x, y, m, w: (x ^ y) & m),
            ("Not MaskNot", "(n, x, m)", lambda x, y, m, w: ~x & m),
            ("Move MaskMov", "(n, x, m)", lambda x, y, m, w: x & m),
            ("Move MaskMov", "(n, x)", lambda x, y, m, w: x),
            ("Select MaskSel", "(n, x, y, m)", lambda x, y, m, w: np.where(m, x, y)),
            (
                "Interleave MaskInterleave",
                "<T>(x, n, x, y)",
                lambda x, y, m, w: np.stack([in_groups(x, w), in_groups(y, w)], 1).ravel()[256:],
            ),
            (
                "DeInterleave MaskDeInterleave",
                "<T>(x, n, x, y)",
                lambda x, y, m, w: in_groups(np.r_[x, y], w)[1::2].ravel(),
            ),
            ("Pack MaskPack", "(n, x)", lambda x, y, m, w: np.r_[x[::2], [False] * 128]),
            (
                "Pack",
                "<HighLowPart::HIGHEST>(n, x)",
                lambda x, y, m, w: np.r_[[False] * 128, x[::2]],
            ),
            ("UnPack MaskUnPack", "(n, x)", lambda x, y, m, w: mask_for(x[:128])),
            ("UnPack", "<HighLowPart::HIGHEST>(n, x)", lambda x, y, m, w: mask_for(x[128:])),
        ]
        for name in names.split()
    },
    "LoadAlign<T, MaskDist::DIST_US>(n, ub<T>(16))": lambda x, y, m, w: x[128:].repeat(2),
    "MaskReg x; LoadAlign(x, ub<T>(0)); StoreAlign<T, MaskDist::DIST_PACK>(ub<T>(8192), x); StoreAlign<T, MaskDist::DIST_PACK>(ub<T>(8208), m);"
    "LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD>(); DataCopy(n, ub<T>(8192))": lambda x, y, m, w: (
        np.r_[x[::2], m[::2]]
    ),
}
MORE_MASK_CALLS = [
    "MaskGenWithRegTensor<T, 1>(n, a)",
    "DataCopy<T, MaskDist::DIST_DS>(n, ub<T>(0))",
]
MASK_CASES = RegisterCases([*MASK_CALLS, *MORE_MASK_CALLS], [np.dtype("u1"), F16, F32, S64])


def unpacked(x):
    return np.unpackbits(x.view("u1"), bitorder="little").astype(bool)


@pytest.mark.parametrize("dtype", [np.dtype("u1"), F16, F32, S64], ids=str)
def test_masks(dtype):
    a, b = rng.integers(0, 256, (2, 256), "u1").view(dtype)
    m, width = rng.random(256) < 0.6, dtype.itemsize
    for statement, formula in MASK_CALLS.items():
        expected = formula(unpacked(a)[:256], unpacked(b)[:256], m, width)
        assert (MASK_CASES.run(statement, a, b, a, m)[2] == expected).all(), statement
    assert (MASK_CASES.run(MORE_MASK_CALLS[1], a, b, a, m)[2] == unpacked(a)[:512:2]).all()
    if width in (2, 4):
        expected = unpacked(a)[a.size : 2 * a.size].repeat(width)
        assert (MASK_CASES.run(MORE_MASK_CALLS[0], a, b, a, m)[2] == expected).all()
