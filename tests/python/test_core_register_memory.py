"""Loads and stores of registers move the bytes that NumPy's indexing does."""

import numpy as np
import pytest

from core_support import Cases, image_of, same, view
from register_support import MASK, OUT, PRELUDE, active, masks, packed

rng = np.random.default_rng(23)
cases = Cases("950", PRELUDE)
SOURCE, TARGET, INDICES = 8192, 32768, 16384
UNSIGNED = {1: "uint8_t", 2: "uint16_t", 4: "uint32_t", 8: "uint64_t"}


def case(width, body, trait="One"):
    """`x` points to the source and `y` to the target. `a` and `b` hold the source's first bytes."""
    return cases.add(f"""using T = {UNSIGNED[width]}; auto x = ub<T>({SOURCE}); auto y = ub<T>({TARGET});
        __VEC_SCOPE__ {{ RegTensor<T, RegTraitNum{trait}> a, b, d, e; MaskReg m, all = CreateMask<uint8_t>(); UnalignReg u, v;
        LoadAlign(m, ub<uint8_t>({MASK})); LoadAlign(a, x); LoadAlign(b, x + 256 / sizeof(T)); {body}; }}""")


def run(snippet, width, bits=None, *numbers, **arrays):
    """Returns the source, and the target before and after."""
    image = image_of(
        **{f"at{MASK}": packed(np.ones(256, bool) if bits is None else bits)}, **arrays
    )
    before = image.copy()
    snippet(image, *numbers)
    return (
        view(one, place, f"u{width}", 8192 // width)
        for one, place in [(before, SOURCE), (before, TARGET), (image, TARGET)]
    )


def widened(x, lanes, ratio):
    result = np.zeros(lanes, x.dtype)
    result[::ratio] = x[: lanes // ratio]
    return result


# The widths, and the lanes from the memory x and their number.
LOADS = {
    "BRC": ([1, 2, 4], lambda x, n: x[[0] * n]),
    "US": ([1, 2], lambda x, n: x[: n // 2].repeat(2)),
    "DS": ([1, 2], lambda x, n: x[: 2 * n : 2]),
    "UNPACK": ([1, 2, 4], lambda x, n: widened(x, n, 2)),
    "UNPACK4": ([1], lambda x, n: widened(x, n, 4)),
    "E2B": ([2, 4], lambda x, n: x[:8].repeat(n // 8)),
}
LOAD_CASES = {
    (f"{name}_B{8 * width}", width): formula
    for name, (widths, formula) in LOADS.items()
    for width in widths
} | {
    (name, width): formula
    for name, formula in [
        ("NORM", lambda x, n: x[:n]),
        ("BLK", lambda x, n: np.tile(x[: n // 8], 8)),
    ]
    for width in UNSIGNED
}
LOAD_RUNS = {
    (name, width): case(
        width,
        f"""LoadAlign<T, LoadDist::DIST_{name}>(d, x); StoreAlign(y, d, all);
        DataCopy<T, LoadDist::DIST_{name}>(d, x, CreateAddrReg<T>(1, 64, 2, 32)); DataCopy(y + 256, d, all)""",
    )
    for name, width in LOAD_CASES
}


@pytest.mark.parametrize(("name", "width"), LOAD_CASES)
def test_loads(name, width):
    x, _, y = run(LOAD_RUNS[name, width], width)
    lanes = 256 // width
    same(y[:lanes], LOAD_CASES[name, width](x, lanes))
    same(y[256:][:lanes], LOAD_CASES[name, width](x[128:], lanes))


# For each distribution and width, how many times narrower the stored elements are.
STORES = {("NORM", width): 1 for width in UNSIGNED} | {(f"NORM_B{8 * w}", w): 1 for w in (1, 2, 4)}
STORES |= {(f"PACK_B{8 * w}", w): 2 for w in (2, 4, 8)} | {("PACK4_B32", 4): 4}
STORE_RUNS = {
    (name, width): case(width, f"StoreAlign<T, StoreDist::DIST_{name}>(y, a, m)")
    for name, width in STORES
}


@pytest.mark.parametrize(("name", "width"), STORES)
def test_masked_stores(name, width):
    for bits in masks(rng):
        x, before, after = run(STORE_RUNS[name, width], width, bits)
        lanes, narrow = 256 // width, f"u{width // STORES[name, width]}"
        on = np.flatnonzero(active(bits, lanes))
        before.view(narrow)[on] = x[on].astype(narrow)
        same(after, before)


UNMASKED = {
    width: case(
        width,
        f"""DataCopy<T, LoadDist::DIST_DINTLV_B{8 * width}>(d, e, x); DataCopy(y, d, all); DataCopy(y + 256, e, all);
        DataCopy<T, StoreDist::DIST_INTLV_B{8 * width}>(y + 512, a, b, m);
        StoreAlign<T, StoreDist::DIST_FIRST_ELEMENT_B{8 * width}>(y + 1025, b, m)""",
    )
    for width in (1, 2, 4)
}


@pytest.mark.parametrize("width", UNMASKED)
def test_interleaving_and_single_elements_ignore_the_mask(width):
    x, expected, y = run(UNMASKED[width], width, np.zeros(256, bool))
    n = 256 // width
    expected[:n], expected[256:][:n] = x[: 2 * n : 2], x[1 : 2 * n : 2]
    expected[512:][: 2 * n] = x[: 2 * n].reshape(2, n).T.ravel()
    expected[1025] = x[n]
    same(y, expected)


UPDATE = "T, PostLiteral::POST_MODE_UPDATE"
STEPPED = {
    (width, trait): case(
        width,
        f"for (int i = 0; i < 3; ++i) {{ LoadAlign<{UPDATE}>(d, x, 32); StoreAlign<{UPDATE}>(y, d, 256, m); }}",
        trait,
    )
    for width, trait in [*((width, "One") for width in UNSIGNED), (8, "Two")]
}


@pytest.mark.parametrize(("width", "trait"), STEPPED)
def test_pointers_that_move_on(width, trait):
    bits = masks(rng)[1]
    x, expected, y = run(STEPPED[width, trait], width, bits)
    on = np.flatnonzero(active(bits, (512 if trait == "Two" else 256) // width))
    for i in range(3):
        expected[256 * i + on] = x[32 * i + on]
    same(y, expected)


HALVES = case(
    8,
    "StoreAlign((uint32_t*)y, as<uint32_t>(a.reg[0]), all); StoreAlign((uint32_t*)y + 64, as<uint32_t>(a.reg[1]), all)",
    "Two",
)


def test_a_pair_holds_low_halves_and_then_high_ones():
    x, _, y = run(HALVES, 4)
    same(y[:128], x[:128].reshape(64, 2).T)


BY_BLOCK = "T, DataCopyMode::DATA_BLOCK_COPY"
BLOCKS = {
    width: case(
        width,
        f"""LoadAlign<{BY_BLOCK}>(d, x, 3, m); StoreAlign(y, d, all); y += 512 / sizeof(T);
        DataCopy<{BY_BLOCK}>(y, a, 2, m); y += 512 / sizeof(T);
        for (int i = 0; i < 2; ++i) {{ LoadAlign<{BY_BLOCK}, PostLiteral::POST_MODE_UPDATE>(d, x, 2, 1, all);
          StoreAlign<{BY_BLOCK}, PostLiteral::POST_MODE_NORMAL>(y, d, 1, 8 * i, all); }}
        RegTensor<uint32_t> at; LoadAlign(at, ub<uint32_t>({INDICES})); GatherB(d, ub<T>({SOURCE}), at, m);
        DataCopyGatherB(e, ub<T>({SOURCE}), at, m); Move(d, e, m); StoreAlign(y + 512 / sizeof(T), d, all)""",
    )
    for width in UNSIGNED
}


@pytest.mark.parametrize("width", BLOCKS)
def test_blocks(width):
    bits, offsets = masks(rng)[1] & np.repeat(rng.random(8) < 0.6, 32), rng.integers(0, 99, 8)
    arrays = run(BLOCKS[width], width, bits, **{f"at{INDICES}": 32 * offsets.astype("u4")})
    x, expected, y = (one.reshape(256, -1) for one in arrays)
    on = active(bits, 256 // width).reshape(8, -1)
    expected[:8] = x[:24:3] * on.any(1, keepdims=True)
    expected[16:32:2][on] = x[:8][on]
    expected[32:40], expected[40:48] = x[:16:2], x[1:17:2]
    expected[48:56] = x[offsets] * on.any(1, keepdims=True)
    same(y, expected)


INDEXED = {
    (width, index, trait): case(
        width,
        f"""using Lane = Unsigned<{max(width, 2)}>; using I = {UNSIGNED[index]};
        RegTensor<I> at; RegTensor<Lane, RegTraitNum{trait}> got; LoadAlign(at, ub<I>({INDICES}));
        {old}Gather(got, x, at, m); StoreAlign((Lane*)y, got, all); {old}Scatter(y + 512, a, at, m)""",
        trait,
    )
    for width, index, trait, old in [
        (1, 2, "One", ""),
        (2, 2, "One", "DataCopy"),
        (4, 4, "One", ""),
        (8, 4, "One", ""),
        (8, 8, "One", "DataCopy"),
        (8, 4, "Two", ""),
    ]
}


@pytest.mark.parametrize(("width", "index", "trait"), INDEXED)
def test_gathers_and_scatters(width, index, trait):
    lanes = (512 if trait == "Two" else 256) // max(width, 2)
    for bits in masks(rng):
        places, on = rng.permutation(500)[:lanes], active(bits, lanes)
        x, expected, y = run(
            INDEXED[width, index, trait],
            width,
            bits,
            **{f"at{INDICES}": places.astype(f"u{index}")},
        )
        expected.view(f"u{max(width, 2)}")[:lanes] = x[places] * on
        expected[512 + places[on]] = x[:: 2 if width == 1 else 1][:lanes][on]
        same(y, expected)


def unaligned(width, load, store):
    return case(
        width,
        f"""constexpr int n = 256 / sizeof(T); auto from = x + p[0]; auto to = y + p[1]; {load}UnAlignPre(u, from);
        for (int i = 0; i < 3; ++i) {{ {load}UnAlign(d, u, from, n); {store}UnAlign(to, d, v, p[2]); }}
        {store}UnAlignPost(to, v, 0); Load(d, x + p[1]); Store(y + 4 * n + p[0], d, p[2]); Store(y + 6 * n + 1, d)""",
    )


UNALIGNED = {
    width: unaligned(width, *(("Load", "Store") if width % 4 else ("DataCopy",) * 2))
    for width in UNSIGNED
}


@pytest.mark.parametrize("width", UNALIGNED)
def test_unaligned_runs(width):
    n = 256 // width
    for first, start, count in [(0, 0, n), (3, 5, n), (7, 1, 11), (1, 2, 0)]:
        x, expected, y = run(UNALIGNED[width], width, None, first, start, count)
        expected[start:][: 3 * count] = x[first:][: 3 * n].reshape(3, n)[:, :count].ravel()
        expected[4 * n + first :][:count] = x[start:][:count]
        expected[6 * n + 1 :][:n] = x[start:][:n]
        same(y, expected)


APPEND = cases.add(f"""auto x = ub<float>({SOURCE}); auto y = ub<float>({TARGET}); auto bits = ub<uint32_t>({OUT});
    ClearSpr<SpecialPurposeReg::AR>();
    for (int half = 0; half < 2; ++half) __VEC_SCOPE__ {{
      RegTensor<float> a, d; MaskReg m, all = CreateMask<float>(); UnalignReg u, v;
      for (int i = 0; i < 3; ++i) {{
        LoadAlign(a, x + 192 * half + 64 * i); Compares<float, CMPMODE::GT>(m, a, 0, all);
        Squeeze<float, GatherMaskMode::STORE_REG>(d, a, m); StoreUnAlign(y, d, u); StoreUnAlign<uint32_t>(bits, m, v); }}
      StoreUnAlignPost(y, u); StoreUnAlignPost(bits, v, 0); }}
    p[0] = GetSpr<SpecialPurposeReg::AR>()""")


def test_appending_outlives_a_vector_function():
    x = rng.normal(size=384).astype("f4")
    image = image_of(**{f"at{SOURCE}": x})
    assert APPEND(image, 0)[0] == x[x > 0].nbytes
    same(view(image, TARGET, "f4", (x > 0).sum()), x[x > 0])
    same(image[OUT:][:48], packed(x > 0))


RESIZED = {
    (kind, width): case(
        width,
        f"""using N = {kind}int{8 * width}_t; using W = {kind}int{16 * width}_t; RegTensor<W> w;
        UnPack(w, as<N>(a)); StoreAlign((W*)y, w, all); UnPack<W, N, HighLowPart::HIGHEST>(w, as<N>(a)); StoreAlign((W*)(y + 256), w, all);
        Pack(d, as<W>(a)); StoreAlign(y + 512, d, all); Pack<T, W, HighLowPart::HIGHEST>(d, as<W>(a)); StoreAlign(y + 768, d, all)""",
    )
    for kind in ("", "u")
    for width in (1, 2, 4)
}


@pytest.mark.parametrize(("kind", "width"), RESIZED)
def test_packing(kind, width):
    x, _, y = run(RESIZED[kind, width], width)
    n, letter = 256 // width, kind or "i"
    for place, half in [(0, x[: n // 2]), (256, x[n // 2 : n])]:
        same(y[place:][:n].view(f"{letter}{2 * width}"), half.view(f"{letter}{width}"))
    zeros = np.zeros(n // 2, x.dtype)
    same(y[512:][:n], np.r_[x[:n:2], zeros])
    same(y[768:][:n], np.r_[zeros, x[:n:2]])


HISTOGRAMS = case(
    2,
    "".join(
        f"d = b; Histograms<uint8_t, T, HistogramsBinType::BIN{i % 2}, HistogramsType::{kind}>(d, as<uint8_t>(a), m); StoreAlign(y + 128 * {i}, d, all);"
        for i, kind in enumerate(["FREQUENCY"] * 2 + ["ACCUMULATE"] * 2)
    ),
)


def test_histograms():
    for bits in masks(rng):
        x, _, y = run(HISTOGRAMS, 2, bits)
        counts = np.bincount(x.view("u1")[:256][bits], minlength=256)
        same(y[:512], np.r_[counts, counts.cumsum()] + np.tile(x[128:256], 4))


FROM_TENSOR_MASK = cases.add(f"""SetVectorMask<half>(p[0], p[1]);
    __VEC_SCOPE__ {{ StoreAlign(ub<half>({OUT}), MoveMask<half>()); StoreAlign(ub<float>({OUT} + 32), MoveMask<float>()); }} ResetMask()""")


def test_the_tensor_calls_mask_becomes_a_register():
    bits, image = rng.random(128) < 0.5, image_of()
    FROM_TENSOR_MASK(image, *packed(bits).view("u8")[::-1])
    same(image[OUT:][:64], packed(np.r_[bits.repeat(2), bits[:64].repeat(4)]))


COMPLEX = cases.add(f"""auto x = ub<complex64>({SOURCE}); auto y = ub<complex64>({TARGET}); __VEC_SCOPE__ {{
    RegTensor<complex64, RegTraitNumTwo> a, b, d; RegTensor<float> size; MaskReg all = CreateMask<float>(); LoadAlign(a, x); LoadAlign(b, x + 64);
    Add(d, a, b, all); StoreAlign(y, d, all); Sub(d, a, b, all); StoreAlign(y + 64, d, all);
    Mul(d, a, b, all); StoreAlign(y + 128, d, all); Div(d, a, b, all); StoreAlign(y + 192, d, all);
    Muls(d, a, complex64{{1, 2}}, all); Adds(d, d, complex64{{3, 4}}, all); StoreAlign(y + 256, d, all);
    Abs(size, a, all); StoreAlign((float*)(y + 320), size, all); }}""")


def test_complex_numbers():
    a, b = x = rng.normal(size=(2, 128)).astype("f4").view("c8")
    COMPLEX(image := image_of(**{f"at{SOURCE}": x}))
    y = view(image, TARGET, "c8", 352)
    np.testing.assert_allclose(
        y[:320], np.r_[a + b, a - b, a * b, a / b, a * (1 + 2j) + (3 + 4j)], rtol=1e-6
    )
    np.testing.assert_allclose(y[320:].view("f4"), abs(a), rtol=2e-7)
