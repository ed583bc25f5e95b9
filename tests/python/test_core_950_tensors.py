"""What the 950 adds to the calls on tensors, and where it differs from the 910B."""

import ml_dtypes
import numpy as np
import pytest

from core_support import Cases, build, image_of, same, view
from register_support import C_TYPES, F16, F32, values

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
rng = np.random.default_rng(95)
cases = Cases("950")
OUT = 8192
I8, I16, I32, I64, U8, U32 = map(np.dtype, ["i1", "i2", "i4", "i8", "u1", "u4"])


def on_tensors(statement, dtype):
    names = {"a": 0, "b": 2048, "c": 4096, "d": OUT, "e": OUT + 4096}
    tensors = ", ".join(f"{name} = at<T>({byte})" for name, byte in names.items())
    return cases.add(f"using T = {C_TYPES[dtype]}; auto {tensors}; {statement}")


def flushed(x):
    return np.where(abs(x) < np.finfo(x.dtype).tiny, x * 0, x)


# A statement, the dtypes to try, and the start of `d`.
CALLS = [
    ("Add(d, a, b, 100)", [I8, U8, I64, U32], lambda a, b, c: a + b),
    ("Mul(d, a, b, 100)", [I64, np.dtype(ml_dtypes.bfloat16)], lambda a, b, c: a * b),
    ("And(d, a, b, 100)", [I8, I32, I64], lambda a, b, c: a & b),
    ("Neg(d, a, 100)", [I8, I64, F16], lambda a, b, c: -a),
    ("AbsSub(d, a, b, 100)", [F16, F32], lambda a, b, c: abs(a - b)),
    ("Prelu(d, a, b, 100)", [F32], lambda a, b, c: np.where(a < 0, a * b, a)),
    ("Truncate<T, CAST_FLOOR>(d, a, 100)", [F16, F32], lambda a, b, c: np.floor(a)),
    ("Mull(e, d, a, b, 100)", [I32], lambda a, b, c: a.astype("i8") * b >> 32),
    ("Subs(d, T(3), a, 100)", [I16, F32], lambda a, b, c: 3 - a),
    ("Adds(d, a, b, 100)", [I32, F32], lambda a, b, c: a + b[0]),
    ("Ors(d, a, T(5), 100)", [I16], lambda a, b, c: a | 5),
    ("Interleave(d, d[128], a, b, 128)", [I16, F32], lambda a, b, c: np.c_[a, b].ravel()),
    ("DeInterleave(e, d, a, b, 128)", [I8, F32], lambda a, b, c: np.r_[a[:128], b[:128]][1::2]),
    ("Clamp(d, a, T(-1), T(2), 100)", [I32], lambda a, b, c: a.clip(-1, 2)),
    (
        "Copy(d, b, 100); PipeBarrier<PIPE_V>(); Clamp(d, a, c, d, 100)",
        [I32],
        lambda a, b, c: np.minimum(np.maximum(a, c), b),
    ),
    (
        "Copy(d, a, 100); PipeBarrier<PIPE_V>(); Mull(b, d, d, b, 100)",
        [I32],
        lambda a, b, c: a.astype("i8") * b >> 32,
    ),
    (
        "Duplicate(e, T(0), 100); PipeBarrier<PIPE_V>(); Adds(c, e, T(2), 100); PipeBarrier<PIPE_V>(); SinCos(c, d, c, 100)",
        [F16],
        lambda a, b, c: np.full(100, np.cos(2)),
    ),
    ("Fma(d, a, b, c, 100)", [F16], lambda a, b, c: a.astype("f8") * b + c),
    (
        "IsFinite(at<bool>(4096), a, 100); PipeBarrier<PIPE_V>(); Where(d, a, T(7), at<bool>(4096), 100)",
        [F16, F32],
        lambda a, b, c: np.where(np.isfinite(a), a, 7),
    ),
    (
        "Compare(at<uint8_t>(4096), a, b, CMPMODE::NE, 128); Select(d, at<uint8_t>(4096), T(1), b, VSEL_TENSOR_SCALAR_MODE, 100)",
        [F32],
        lambda a, b, c: np.where(a != b, 1, b),
    ),
    ("Sort(d, a, 100)", [I8, I64, U32], lambda a, b, c: np.sort(a[:100])),
    (
        "static constexpr SortConfig down{SortType::RADIX_SORT, true}; Sort<T, false, down>(e, at<uint32_t>(8192), a, 100)",
        [I32],
        lambda a, b, c: np.argsort(-a[:100].astype("i8"), kind="stable"),
    ),
    (
        "ReduceMax(d, a, LocalTensor<T>(), 100)",
        [I16, I64],
        lambda a, b, c: a[:100].max(keepdims=True),
    ),
    (
        "BlockReduceMax(d, a, 1, 9, 1, 1, 8)",
        [I32],
        lambda a, b, c: np.r_[a[:8].max(), a[8], [-(2**31)] * 6],
    ),
    (
        "ReduceRepeat<ReduceType::SUM>(d, at<int16_t>(0), 100, 1, 1, 1, 8)",
        [I32],
        lambda a, b, c: a.view("i2")[:100].sum(keepdims=True),
    ),
    (
        "SetCtrlSpr<53, 53>(1); Add(d, a, b, 100); SetCtrlSpr<53, 53>(0)",
        [I16],
        lambda a, b, c: (a.astype("i4") + b).clip(-32768, 32767),
    ),
]
RUNS = [
    pytest.param(on_tensors(statement, dtype), dtype, judge, id=f"{statement[:24]}-{dtype}")
    for statement, dtypes, judge in CALLS
    for dtype in dtypes
]


@pytest.mark.parametrize(("launch", "dtype", "judge"), RUNS)
def test_calls(launch, dtype, judge):
    a, b, c = (values(dtype, rng, 256 * dtype.itemsize) for _ in range(3))
    launch(image := image_of(at0=a, at2048=b, at4096=c))
    wanted = judge(a, b, c)[:100]
    same(view(image, OUT, dtype, len(wanted)), wanted)


DIVIDE = on_tensors(
    "static constexpr DivConfig exact{DivAlgo::PRECISION_0ULP_FTZ_FALSE}; Div(d, a, b, 64); Div<T, exact>(e, a, b, 64)",
    F32,
)
BAD_DTYPE = on_tensors("Mul(d, a, b, 64)", I8)


def test_subnormals_are_flushed_unless_asked_for():
    a = 2 ** rng.uniform(-140, -120, 64).astype("f4")
    DIVIDE(image := image_of(at0=a, at2048=np.full(64, 3, "f4")))
    same(view(image, OUT, F32, 64), flushed(flushed(a) / 3))
    same(view(image, OUT + 4096, F32, 64), a / 3)


def test_the_950_has_its_own_dtypes():
    BAD_DTYPE(image_of(), expect={(12, "error")})


IN = "DataCopyMVType::OUT_TO_UB"
x = np.arange(1, 1001, dtype="i4")
grid = x.reshape(20, 50)
# `t` is a local tensor of 1024 zeros. Each case gives how it then starts.
COPIES = {
    "DataCopyPad<int, PaddingMode::Compact>(t, x, {3, 20, 180, 0, 0}, {true, 0, 0, -1})": [
        *grid[:3, :5].ravel(),
        -1,
    ],
    "DataCopyPad(t, x, DataCopyExtParams{3, 32, -32, 0, 0}, {})": np.tile(x[:8], 3),
    f"SetLoopModePara({{2, 3, 200, 32, 800, 64}}, {IN}); DataCopy(t, x, 8); ResetLoopModePara({IN})": grid[
        [0, 1, 4, 5, 8, 9], :8
    ],
    "DataCopy<int, 2>(t, x, {{{50, 1}, {1, 7}, {7, 5}}})": grid[:7, :5].T,
    "DataCopy<int, 3>(t, x, {{{1, 0, 50}, {1, 3, 6}, {3, 2, 4}}})": np.repeat(grid[:4, :3], 2, 0),
    "DataCopy<int, 2>(t, x, {{{1, 50}, {1, 6}, {3, 2}, {1, 2}, {2, 0}}, 9})": np.pad(
        grid[:2, :3], [(2, 0), (1, 2)], constant_values=9
    ),
    "static constexpr NdDmaConfig edge{true, 1, 1}; DataCopy<int, 2, edge>(t, x, {{{1, 50}, {1, 5}, {3, 2}}})": np.pad(
        grid[:2, :3], 1, "edge"
    ),
}


@pytest.mark.parametrize("copy", COPIES)
def test_copies(copy):
    kernel = build(
        f"""__global__ void run(int* from, int* to, int which) {{
          GlobalTensor<int> x, y; x.SetGlobalBuffer(from); y.SetGlobalBuffer(to);
          LocalTensor<int> t(TPosition::VECCALC, 0, 1024); Duplicate(t, 0, 1024); PipeBarrier<PIPE_ALL>();
          {"".join(f"if (which == {i}) {{ {one}; }}" for i, one in enumerate(COPIES))}
          PipeBarrier<PIPE_ALL>(); DataCopy(y, t, 1024); }}""",
        chip="950",
    )
    report = kernel.launch(x, y := np.zeros(1024, "i4"), list(COPIES).index(copy))
    assert not report.findings, report
    wanted = np.ravel(COPIES[copy])
    same(y, np.pad(wanted, (0, 1024 - wanted.size)))


DIRECT = """template <class T, class U> __global__ __mix__(1, 2) void run(GM_ADDR a, GM_ADDR b, float* c, int waits) {
  constexpr int kSide = 32, kC0 = 32 / sizeof(T), kAll = kSide * kSide;
  LocalTensor<T> left(TPosition::A1, 0, kAll), staged(TPosition::VECCALC, 8192, kAll); LocalTensor<U> right(TPosition::B1, 8192, kAll);
  LocalTensor<float> sums(TPosition::CO1, 0, kAll), half_of_them(TPosition::VECCALC, 0, kAll / 2);
  GlobalTensor<T> x; GlobalTensor<U> y; GlobalTensor<float> z; x.SetGlobalBuffer((T*)a); y.SetGlobalBuffer((U*)b); z.SetGlobalBuffer(c);
  if ASCEND_IS_AIV {
    if (GetSubBlockIdx() == 0) { DataCopy(staged, x, kAll); Order<MTE2_MTE3>(); DataCopy(left, staged, kAll); }
    CrossCoreSetFlag<2, PIPE_MTE3>(0);
    if (waits) CrossCoreWaitFlag<2, PIPE_V>(1);
    Adds(half_of_them, half_of_them, 1, kAll / 2); Order<V_MTE3>();
    DataCopy(z[GetSubBlockIdx() * kAll / 2], half_of_them, kAll / 2);
    if (!waits) CrossCoreWaitFlag<2, PIPE_V>(1);
  } else {
    LocalTensor<T> p(TPosition::A2, 0, kAll); LocalTensor<U> q(TPosition::B2, 0, kAll);
    DataCopy(right, y, Nd2NzParams{1, kSide, kSide, 0, kSide, kSide, 1, 0}); Order<MTE2_MTE1>();
    CrossCoreWaitFlag<2, PIPE_MTE1>(0);
    const LoadData2DParamsV2 whole{0, 0, 2, kSide / kC0, 2, 2, false, 0};
    LoadData(p, left, whole); LoadData(q, right, whole); Order<MTE1_M>();
    Mmad(sums, p, q, MmadParams{kSide, kSide, kSide, 0, false, true}); Order<M_FIX>();
    static constexpr FixpipeConfig to_local{CO2Layout::ROW_MAJOR, true};
    FixpipeParamsArch3510<CO2Layout::ROW_MAJOR> out{kSide, kSide, kSide, kSide}; out.dualDstCtrl = 1;
    Fixpipe<float, float, to_local>(half_of_them, sums, out);
    CrossCoreSetFlag<2, PIPE_FIX>(1);
  } }"""


@pytest.mark.parametrize(
    ("name", "dtype"), [("half", F16), ("fp8_e4m3fn_t", ml_dtypes.float8_e4m3fn)]
)
def test_a_product_takes_the_direct_paths(name, dtype):
    a, b = rng.integers(-8, 8, (2, 32, 32)).astype(dtype)
    blocked = np.ascontiguousarray(a.reshape(32, a.itemsize, -1).swapaxes(0, 1))
    kernel = build(DIRECT, chip="950", template=(name, name))
    operands = blocked.view("u1"), b.view("u1"), (c := np.zeros((32, 32), "f4"))
    report = kernel.launch(*operands, 1)
    assert not report.findings, report
    same(c, a.astype("f4") @ b.astype("f4").T + 1)
    assert kernel.launch(*operands, 0).errors


def test_each_operand_of_a_product_has_the_nans_of_its_own_dtype():
    kernel = build(DIRECT, chip="950", template=("fp8_e4m3fn_t", "fp8_e5m2_t"))
    ones = np.ones((32, 32), ml_dtypes.float8_e5m2).view("u1")
    odd = ones.copy()
    odd[3, 5] = 0x7D  # A NaN in E5M2, and 416 in E4M3.
    assert not kernel.launch(odd, ones, np.zeros((32, 32), "f4"), 1).findings
    assert "Mmad is given a NaN" in str(kernel.launch(ones, odd, np.zeros((32, 32), "f4"), 1))
