"""The cube unit gives NumPy's values: through the Matmul API, and through the low-level calls.

Operands are small whole numbers, so that every sum is exact.
"""

import numpy as np
import pytest
import torch
from ml_dtypes import bfloat16

import tilewright as tw
from core_support import build, same

rng = np.random.default_rng(0)
CASES = {}
HEADER = """#include "lib/matmul_intf.h"
using enum CubeFormat;
template <class T, bool transposes = false, CubeFormat format = ND, LayoutMode layout = LayoutMode::NONE>
using GM = MatmulType<TPosition::GM, format, T, transposes, layout>;
template <class T> GlobalTensor<T> at(GM_ADDR start) { GlobalTensor<T> t; t.SetGlobalBuffer((T*)start); return t; }
template <class T> LocalTensor<T> in(TPosition place, int byte = 0) { return LocalTensor<T>(place, byte, (place == TPosition::C2 ? 512 : 16384) / sizeof(T)); }
#define SERVE(...) TPipe pipe; matmul::Matmul<__VA_ARGS__> mm; REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), mm, &t); if (GetBlockIdx() == 1) return;
#define STEP PipeBarrier<PIPE_ALL>();
constexpr auto A1 = TPosition::A1, A2 = TPosition::A2, B2 = TPosition::B2, CO1 = TPosition::CO1;
"""


def case(body):
    """In the body, a, b, extra and c are the arrays' addresses, and t is the tiling."""
    index = CASES.setdefault(body, len(CASES))

    def run(a, b, c, extra=None, chip="910B", **fields):
        source = HEADER + "".join(
            f"void case{i}(GM_ADDR a, GM_ADDR b, GM_ADDR extra, GM_ADDR c, TCubeTiling t) {{ {text} }}\n"
            for text, i in CASES.items()
        )
        source += f"""__global__ void run(GM_ADDR a, GM_ADDR b, GM_ADDR extra, GM_ADDR c, int which, int* f) {{
          TCubeTiling t;
          t.M = t.singleCoreM = f[0]; t.N = t.singleCoreN = f[1]; t.Ka = t.Kb = t.singleCoreK = f[2];
          t.isBias = f[3]; t.iterateOrder = f[4]; t.baseM = t.baseN = t.baseK = 32;
          t.usedCoreNum = t.depthA1 = t.depthB1 = t.stepM = t.stepN = t.stepKa = t.stepKb = 1;
          decltype(&case0) cases[] = {{{", ".join(f"case{i}" for i in range(len(CASES)))}}};
          cases[which](a, b, extra, c, t); }}"""
        numbers = np.array([fields.get(name, 0) for name in ("m", "n", "k", "bias", "order")], "i4")
        operands = [None if x is None else np.ascontiguousarray(x) for x in (a, b, extra)]
        report = build(source, chip=chip).launch(*operands, c, index, numbers)
        assert not report.findings, report
        return c

    return run


def whole(*shape, dtype="f2"):
    return rng.integers(-7, 8, shape).astype(dtype)


def product(a, b):
    return a.astype("f8") @ b.astype("f8")


def nz(x, width=None):
    """The strips of a matrix, padded with zeros to whole fractals."""
    width = width or 32 // x.itemsize
    x = np.pad(x, [(0, -x.shape[0] % 16), (0, -x.shape[1] % width)])
    return x.reshape(len(x), -1, width).transpose(1, 0, 2)


def scale_word(factor, offset=0, signed=True):
    bits = np.asarray(factor, "f4").view("u4").astype("u8")
    return bits | np.uint64((offset % 512) << 37 | signed << 46)


NAMES = {"f2": "half", bfloat16: "bfloat16_t", "f4": "float", "i1": "int8_t", "i4": "int32_t"}
PLAIN = {
    (given, result, left, right): case(
        f"""SERVE(GM<{NAMES[given]}, {left}>, GM<{NAMES[given]}, {right}>, GM<{NAMES[result]}>, GM<{NAMES[bias]}>)
        mm.SetTensorA(at<{NAMES[given]}>(a), {left}); mm.SetTensorB(at<{NAMES[given]}>(b), {right});
        mm.SetBias(at<{NAMES[bias]}>(extra)); mm.IterateAll(at<{NAMES[result]}>(c));"""
    )
    for given, result, bias, left, right in [
        ("f2", "f4", "f4", 0, 0),
        ("f2", "f2", "f4", 1, 0),
        (bfloat16, bfloat16, "f4", 0, 1),
        ("f4", "f4", "f4", 1, 1),
        ("i1", "i4", "i4", 0, 1),
    ]
}


@pytest.mark.parametrize("kind", PLAIN, ids=str)
@pytest.mark.parametrize(("m", "n", "k"), [(1, 1, 1), (37, 70, 129), (300, 3, 5)])
def test_dtypes_and_transpositions(kind, m, n, k):
    given, result, left, right = kind
    a, b = whole(m, k, dtype=given), whole(k, n, dtype=given)
    bias = whole(n, dtype="i4" if given == "i1" else "f4")
    c = PLAIN[kind](
        a.T if left else a,
        b.T if right else b,
        np.zeros((m, n), result),
        bias,
        m=m,
        n=n,
        k=k,
        bias=1,
    )
    same(c, (product(a, b) + bias).astype("f4"))


STRIDED = case("""SERVE(GM<half>, GM<half>, GM<float>) mm.SetOrgShape(50, 60, 70, 70, 80); mm.SetSingleShape(9, 11, 13);
    mm.SetTensorA(at<half>(a)[71]); mm.SetTensorB(at<half>(b)[62]); mm.IterateAll(at<float>(c)[3], 2);""")


def test_strides_and_an_atomic_maximum():
    a, b, before = whole(50, 70), whole(70, 60), whole(50, 80, dtype="f4")
    expected = before.copy()
    expected[:9, 3:14] = np.maximum(before[:9, 3:14], product(a[1:10, 1:14], b[1:14, 2:13]))
    same(STRIDED(a, b, before, m=1, n=1, k=1), expected)


FRACTALS = case("""SERVE(GM<half, false, NZ>, GM<half, true, NZ>, GM<float, false, NZ>)
    mm.SetTensorA(at<half>(a)); mm.SetTensorB(at<half>(b), true); mm.IterateAll(at<float>(c));""")


def test_nz_operands_and_result():
    a, b = whole(48, 64), whole(64, 80)
    c = FRACTALS(nz(a), nz(b.T), np.zeros(48 * 80, "f4"), m=48, n=80, k=64)
    same(c, nz(product(a, b), 16))


TILES = case("""SERVE(GM<half>, GM<half>, GM<float>) mm.SetTensorA(at<half>(a)); mm.SetTensorB(at<half>(b));
    for (int i = 0; mm.Iterate(); ++i) mm.GetTensorC(at<float>(c)[1024 * i], 0, true);""")


@pytest.mark.parametrize("order", [0, 1])
def test_tiles_come_in_the_tiling_s_order(order):
    a, b = whole(40, 9), whole(9, 70)
    c = TILES(a, b, np.zeros((6, 1024), "f4"), m=40, n=70, k=9, order=order)
    corners = sorted(np.ndindex(2, 3), key=lambda at: at if order else at[::-1])
    for actual, (i, j) in zip(c, corners, strict=True):
        tile = product(a, b)[32 * i :][:32, 32 * j :][:, :32]
        same(actual[: tile.size], tile)


PARTIAL = case("""SERVE(GM<half>, GM<half>, GM<float>) mm.SetTail(-1, -1, 8);
    for (int i = 0; i < 3; ++i) { mm.SetTensorA(at<half>(a)[8 * i]); mm.SetTensorB(at<half>(b)[8 * i * t.N]); mm.Iterate(i > 0); }
    mm.GetTensorC(at<float>(c));""")
LOCAL = case("""SERVE(MatmulType<TPosition::VECOUT, ND, half>, GM<half>, MatmulType<TPosition::VECIN, ND, float>)
    LocalTensor<half> left(TPosition::VECOUT, 0, 24 * 24); LocalTensor<float> sums(TPosition::VECIN, 4096, 24 * 24);
    DataCopy(left, at<half>(a), 24 * 24); STEP
    mm.SetTensorA(left); mm.SetTensorB(at<half>(b)); mm.IterateAll(sums); STEP DataCopy(at<float>(c), sums, 24 * 24);""")
DIRECT = case("""KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
    TPipe pipe; matmul::MatmulImpl<GM<half>, GM<half>, GM<float>> mm; mm.SetSubBlockIdx(0); mm.Init(&t, &pipe);
    if ASCEND_IS_AIC { mm.SetTensorA(at<half>(a)); mm.SetTensorB(at<half>(b)); mm.IterateAll(at<float>(extra)); CrossCoreSetFlag<2, PIPE_FIX>(8); }
    if ASCEND_IS_AIV { LocalTensor<float> u(TPosition::VECCALC, 0, 288); const int own = 288 * GetSubBlockIdx();
      CrossCoreWaitFlag(8); DataCopy(u, at<float>(extra)[own], 288); STEP DataCopy(at<float>(c)[own], u, 288); }""")

AHEAD = case("""SERVE(GM<half>, GM<half>, MatmulType<TPosition::VECIN, ND, float>) mm.SetWorkspace(at<float>(extra));
    mm.SetTensorA(at<half>(a)); mm.SetTensorB(at<half>(b)); LocalTensor<float> u(TPosition::VECIN, 0, 576);
    while (mm.Iterate<false>()) mm.GetTensorC<false>(u, 0, true);
    STEP DataCopy(at<float>(c), u, 576);""")
THROUGH_L1 = case("""SERVE(MatmulType<TPosition::TSCM, NZ, half>, GM<half>, MatmulType<TPosition::VECIN, ND, float>)
    TSCM<TPosition::GM, 1> staged; pipe.InitBuffer(staged, 1, 2048); TQue<TPosition::VECOUT, 1> out; pipe.InitBuffer(out, 1, 2304);
    for (int i = 0; i < 2; ++i) {
      auto left = staged.AllocTensor<half>(); DataCopy(left, at<half>(a), {1, 24, 24, 0, 24, 32, 1, 0}); staged.EnQue(left); left = staged.DeQue<half>();
      auto sums = out.AllocTensor<float>(); mm.SetTensorA(left); mm.SetTensorB(at<half>(b)); mm.IterateAll(sums); // tilewright: allow 63
      staged.FreeTensor(left); out.EnQue(sums); sums = out.DeQue<float>(); DataCopy(at<float>(c), sums, 576); out.FreeTensor(sums); }""")
WAYS = {"partial sums": PARTIAL, "local": LOCAL, "direct": DIRECT, "ahead": AHEAD, "L1": THROUGH_L1}


@pytest.mark.parametrize("chip", ["910B", "950"])
@pytest.mark.parametrize("run", WAYS.values(), ids=WAYS)
def test_other_ways_to_the_same_product(run, chip):
    a, b, (c, scratch) = whole(24, 24), whole(24, 24), np.zeros((2, 24, 24), "f4")
    same(run(a, b, c, scratch, chip, m=24, n=24, k=24), product(a, b))


AHEAD_BY_COLUMNS = case("""SERVE(GM<half>, GM<half>, MatmulType<TPosition::GM, CubeFormat::COLUMN_MAJOR, float>) mm.SetWorkspace(at<float>(extra));
    mm.SetTensorA(at<half>(a)); mm.SetTensorB(at<half>(b)); while (mm.Iterate<false>()) mm.GetTensorC<false>(at<float>(c));""")


def test_columns_come_through_the_workspace_as_columns():
    a, b, (c, scratch) = whole(16, 24), whole(24, 32), np.zeros((2, 32, 16), "f4")
    same(AHEAD_BY_COLUMNS(a, b, c, scratch, "950", m=16, n=32, k=24), product(a, b).T)


BATCH = case("""SERVE(GM<half, false, ND, LayoutMode::NORMAL>, GM<half, false, ND, LayoutMode::NORMAL>, GM<float, false, ND, LayoutMode::NORMAL>)
    mm.SetTensorA(at<half>(a)); mm.SetTensorB(at<half>(b)); mm.IterateBatch(at<float>(c), 6, 2, false);""")


def test_a_batch_that_shares_right_operands():
    a, b = whole(2, 3, 5, 7), whole(2, 1, 7, 9)
    same(BATCH(a, b, np.zeros((6, 5, 9), "f4"), m=5, n=9, k=7), product(a, b))


SCALED = case("""SERVE(GM<int8_t>, GM<int8_t>, GM<int8_t>, GM<int32_t>) mm.SetQuantVector(at<uint64_t>(extra));
    mm.SetTensorA(at<int8_t>(a)); mm.SetTensorB(at<int8_t>(b)); mm.IterateAll(at<int8_t>(c));""")


def test_a_scale_for_each_column():
    a, b, factors = whole(20, 50, dtype="i1"), whole(50, 6, dtype="i1"), 2.0 ** -np.arange(6)
    c = SCALED(a, b, np.zeros((20, 6), "i1"), scale_word(factors, -3), m=20, n=6, k=50)
    same(c, np.clip(np.rint(product(a, b) * factors) - 3, -128, 127))


SHORT = case("""SERVE(GM<float>, GM<float>, GM<float>) mm.SetHF32(true, t.iterateOrder);
    mm.SetTensorA(at<float>(a)); mm.SetTensorB(at<float>(b)); mm.IterateAll(at<float>(c));""")


@pytest.mark.parametrize(("chip", "bits"), [("910B", 11), ("950", 10)])
def test_hf32_rounds_the_operands(chip, bits):
    steps = np.arange(40) / 4
    a, one = (1 + steps * 2.0**-bits).astype("f4"), np.ones(1, "f4")
    for mode, rounded in enumerate([np.rint(steps), np.floor(steps + 0.5)]):
        same(
            SHORT(a, one, np.zeros(40, "f4"), chip=chip, m=40, n=1, k=1, order=mode),
            1 + rounded * 2.0**-bits,
        )


def low_level(body):
    return case(f"KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIC_ONLY); {body}")


# The left operand goes through the unfolding load, as a 1 by 1 convolution of one row of pixels.
SQUARES = {
    dtype: low_level(f"""using T = {NAMES[dtype]}; using Sum = {NAMES[wide]}; constexpr int kSide = sizeof(T) == 1 ? 32 : 16, kParts = sizeof(T) == 2 ? 1 : 2;
        DataCopy(in<T>(A1), at<T>(a), Nd2NzParams(1, 32, kSide, 0, kSide, 32, 1, 0));
        DataCopy(in<T>(A1, 16384), at<T>(b), Nd2NzParams(1, kSide, kSide, 0, kSide, kSide, 1, 0));
        DataCopy(in<Sum>(A1, 32768), at<Sum>(extra), kSide); STEP
        LoadData3DParamsV2<T> all; all.l1H = 1; all.l1W = all.mExtension = 32; all.channelSize = all.kExtension = kSide;
        LoadData(in<T>(A2), in<T>(A1), all);
        LoadDataWithTranspose(in<T>(B2), in<T>(A1, 16384), {{0, 1, 1, kParts - 1, 0}});
        DataCopy(in<Sum>(TPosition::C2), in<Sum>(A1, 32768), {{1, kSide / 16, 0, 0}}); STEP
        Mmad(in<Sum>(CO1), in<T>(A2), in<T>(B2), in<Sum>(TPosition::C2), {{32, kSide, kSide, 0, false, false}}); STEP
        Fixpipe(at<Sum>(c), in<Sum>(CO1), FixpipeParamsV220(kSide, 32, 32, kSide, true));""")
    for dtype, wide in [("i1", "i4"), ("f2", "f4"), ("f4", "f4")]
}


@pytest.mark.parametrize("dtype", SQUARES)
def test_a_transposing_load_a_bias_and_a_relu(dtype):
    side, wide = (32, "i4") if dtype == "i1" else (16, "f4")
    a, b, bias = (
        whole(32, side, dtype=dtype),
        whole(side, side, dtype=dtype),
        whole(side, dtype=wide),
    )
    same(
        SQUARES[dtype](a, b, np.zeros((32, side), wide), bias), np.maximum(product(a, b) + bias, 0)
    )


CONVOLUTION = low_level("""DataCopy(in<half>(A1), at<half>(a), 2 * 6 * 7 * 16); DataCopy(in<half>(A1, 16384), at<half>(b), 288 * 16); STEP
    LoadData(in<half>(A2), in<half>(A1), LoadData3DParamsV2<half>({1, 1, 2, 0}, 6, 7, 32, 288, 16, 0, 0, 2, 1, 3, 3, 1, 2, false, false, 0));
    LoadData(in<half>(B2), in<half>(A1, 16384), {0, 18, 1, 0, 0, false, 0}); STEP
    Mmad(in<float>(CO1), in<half>(A2), in<half>(B2), {16, 16, 288, 0, false, true}); STEP
    FixpipeParamsV220 out(16, 16, 16, 16, false); out.quantPre = F322F16;
    Fixpipe<half, float, CFG_NZ>(at<half>(c), in<float>(CO1), out);""")


def test_a_convolution_through_the_unfolding_load():
    image, weight = whole(2, 6, 7, 16), whole(16, 2, 3, 3, 16)
    c = CONVOLUTION(image, nz(weight.reshape(16, -1)), np.zeros((16, 16), "f2"))
    padded = np.pad(np.moveaxis(image, -1, 1).reshape(32, 6, 7), [(0, 0), (2, 0), (1, 1)])
    operands = (padded, np.moveaxis(weight, -1, 2).reshape(16, 32, 3, 3))
    expected = torch.conv2d(
        *(torch.tensor(x.astype("f8")) for x in operands), None, (1, 2), 0, (2, 1)
    )
    same(c, expected.numpy().reshape(16, 16).T)


BOXES = low_level("""Fill(in<half>(A1), {1, 64, 0, half(2)}); STEP
    DataCopy(in<half>(A1), at<half>(a), Nd2NzParams(1, 20, 32, 0, 32, 32, 1, 0));
    DataCopy(in<half>(A1, 16384), at<half>(b), Nd2NzParams(1, 32, 48, 0, 48, 32, 1, 0)); STEP
    LoadData(in<half>(A2), in<half>(A1), LoadData2DParamsV2(0, 0, 2, 2, 2, 2, false, 0));
    LoadData(in<half>(B2), in<half>(A1, 16384), LoadData2DParamsV2(0, 0, 2, 3, 2, 3, true, 0)); STEP
    Mmad(in<float>(CO1), in<half>(A2), in<half>(B2), {32, 48, 32, 0, false, true}); STEP
    Fixpipe<float, float, CFG_COLUMN_MAJOR>(at<float>(c), in<float>(CO1), FixpipeParamsArch3510<CO2Layout::COLUMN_MAJOR>(48, 32, 32, 32));""")


def test_the_950_s_loads_and_columns():
    a, b = whole(20, 32), whole(32, 48)
    c = BOXES(a, b, np.zeros((48, 32), "f4"), chip="950")
    same(c, product(np.vstack([a, np.full((12, 32), 2)]), b).T)


def test_tilings_are_valid():
    for _ in range(300):
        m, n, k = (int(2 ** rng.uniform(0, 17)) for _ in range(3))
        dtype, cores = np.dtype(rng.choice(["f2", "f4", "i1"])), int(rng.integers(1, 49))
        t = tw.ascendc.matmul_tiling(m, n, k, dtype, cores=cores, bias=True)
        assert (t.M, t.N, t.Ka, t.Kb, t.singleCoreK, t.isBias) == (m, n, k, k, k, 1)
        assert t.singleCoreM <= m
        assert t.singleCoreN <= n
        assert t.usedCoreNum == -(-m // t.singleCoreM) * -(-n // t.singleCoreN) <= cores
        assert t.baseM % 16 == t.baseN % 16 == t.baseK % max(16, 32 // dtype.itemsize) == 0
        depth = t.baseK * dtype.itemsize
        assert max(t.baseM * t.dbL0A, t.baseN * t.dbL0B) * depth <= 64 << 10
        assert t.baseM * t.baseN * 4 * t.dbL0C <= 128 << 10
        assert (t.depthA1 * t.baseM + t.depthB1 * t.baseN) * depth + t.baseN * 4 <= 512 << 10
    with pytest.raises(tw.UserError, match="must be positive"):
        tw.ascendc.matmul_tiling(0, 1, 1, np.float16)
    with pytest.raises(tw.UserError, match="and not int32_t"):
        tw.ascendc.matmul_tiling(1, 1, 1, np.int32)
