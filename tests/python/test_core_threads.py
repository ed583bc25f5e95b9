"""The 950's SIMT threads give the values that NumPy does."""

import numpy as np
import pytest
import scipy.special
from ml_dtypes import bfloat16

from core_support import build, rules_of, same
from test_cc import COMPILERS
from test_command import run, tilewright

rng = np.random.default_rng(5)
BODIES = []
HEADER = """#include "simt_api/asc_simt.h"
__ubuf__ float outside[64];
__simt_callee__ float warp_sum(float v) { for (int n = 16; n > 0; n /= 2) v += asc_shfl_xor(v, n); return v; }
"""


def threads(body, source="float", target="float"):
    """In the body, `t` is the thread's number, `x` and `y` are the arrays, and `n` is x's size."""
    BODIES.append((body, source, target))
    which = len(BODIES) - 1

    def launch(x, y, extent=None, expect=frozenset(), **options):
        functions = "".join(
            f"""__simt_vf__ __aicore__ LAUNCH_BOUND(2048) inline void f{i}(__gm__ {s}* x, __gm__ {t}* y, int n) {{
              using namespace Simt; int t = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
              {text}; }}\n"""
            for i, (text, s, t) in enumerate(BODIES)
        )
        calls = "".join(
            f"if (which == {i}) asc_vf_call<f{i}>(dim3(a, b, c), ({s}*)x, ({t}*)y, n);\n"
            for i, (_, s, t) in enumerate(BODIES)
        )
        entry = "__global__ void run(GM_ADDR x, GM_ADDR y, int n, int which, int a, int b, int c)"
        kernel = build(f"{HEADER}{functions}{entry} {{ {calls} }}", chip="950")
        report = kernel.launch(x, y, x.size, which, *(extent or (len(x), 1, 1)), **options)
        assert rules_of(report) == expect, report
        return y

    return launch


INDICES = threads(
    """int* own = y + 10 * (t + 60 * blockIdx.x); own[0] = GetThreadIdx<0>(); own[1] = GetThreadIdx<1>(); own[2] = GetThreadIdx<2>();
    own[3] = GetThreadNum<1>(); own[4] = Simt::GetBlockIdx(); own[5] = gridDim.x; own[6] = laneid(); own[7] = __popc(lanemask_le());
    own[8] = __isGlobal(x) + 2 * __isUbuf(outside) + 4 * __isLocal(&t) + 8 * __isUbuf(x); own[9] = warpSize""",
    target="int",
)


def test_indices():
    seen = INDICES(np.zeros(1, "f4"), np.zeros((2, 3, 4, 5, 10), "i4"), (5, 4, 3), blocks=2)
    for block, z, y, x in np.ndindex(seen.shape[:-1]):
        lane = (x + 5 * y + 20 * z) % 32
        assert seen[block, z, y, x].tolist() == [x, y, z, 4, block, 2, lane, lane + 1, 7, 32]


TREE = threads("""__ubuf__ float shared[2048]; shared[t] = x[t];
    for (int half = n / 2; half > 0; half /= 2) { ThreadBarrier(); if (t < half) shared[t] += shared[t + half]; }
    if (t == 0) y[blockIdx.x * 16] = shared[0]""")
REVERSE = threads("outside[t] = x[t]; asc_syncthreads(); y[t] = outside[n - 1 - t]")


@pytest.mark.parametrize("check", [True, False])
def test_barriers_and_shared_arrays(check):
    for size in [1, 64, 2048]:
        x = rng.integers(-99, 99, size).astype("f4")
        same(TREE(x, np.zeros(48, "f4"), blocks=3, check=check)[::16], [x.sum()] * 3)
    same(REVERSE(x[:50], np.zeros(50, "f4"), check=check), x[:50][::-1])


lane = np.arange(32)
WARP_CALLS = {
    "asc_shfl(v, 13)": lambda v: v[lane * 0 + 13],
    "WarpShflSync(v, 13, 8)": lambda v: v[lane // 8 * 8 + 5],
    "asc_shfl_up(v, 3, 16)": lambda v: v[np.where(lane % 16 < 3, lane, lane - 3)],
    "WarpShflDownSync(v, 5)": lambda v: v[np.where(lane >= 27, lane, lane + 5)],
    "WarpShflXorSync(v, 9, 8)": lambda v: v[np.where(lane & 8, lane ^ 9, lane)],
    "warp_sum(v)": np.sum,
    "asc_reduce_add(v)": np.sum,
    "WarpReduceMaxSync(v)": np.max,
    "asc_reduce_min((half)v)": np.min,
    "WarpReduceAddSync((int)v)": np.sum,
    "asc_all(v > -90) + 2 * asc_any(v > 95)": lambda v: (v > -90).all() + 2 * (v > 95).any(),
    "asc_ballot(v > 0) >> 12": lambda v: (v > 0) @ 2**lane >> 12,
    "v > 0 ? asc_reduce_add(v) : 0": lambda v: np.where(v > 0, v[v > 0].sum(), 0),
}
WARP_CASES = {call: threads(f"float v = x[t]; y[t] = {call}") for call in WARP_CALLS}


@pytest.mark.parametrize("call", WARP_CALLS)
def test_warp_calls(call):
    x = rng.integers(-99, 99, (3, 32)).astype("f4")
    wanted = [np.broadcast_to(WARP_CALLS[call](warp), 32) for warp in x]
    same(WARP_CASES[call](x.ravel(), np.zeros(96, "f4")), wanted)


DIVERGING = threads(
    """int total = 0;
    for (int i = 0; i < x[t]; ++i) { if (i % 2 == t % 2) continue; total += asc_reduce_add(1); }
    if (t % 3 == 0) total += 100 * __popc(asc_activemask());
    y[t] = total + 10000 * __popc(WarpActiveMask())""",
    "int",
    "int",
)


def test_lanes_that_part_meet_again():
    laps = rng.integers(0, 6, 20).astype("i4")
    t = np.arange(20)
    present = [(i < laps) & (i % 2 != t % 2) for i in range(6)]
    wanted = sum(some * some.sum() for some in present) + 700 * (t % 3 == 0) + 200000
    same(DIVERGING(laps, np.zeros(20, "i4")), wanted)


STRAGGLER = threads(
    "if (t == 0) { for (int i = 0; i < 600; ++i) asc_atomic_add(y + 32, 1); }\n y[t] = asc_reduce_add(1)",
    target="int",
)


def test_a_warp_waits_for_a_lane_in_a_long_loop():
    assert STRAGGLER(np.zeros(32, "f4"), np.zeros(33, "i4")).tolist() == [32] * 32 + [600]


TYPES = {
    "int32_t": "i4",
    "uint32_t": "u4",
    "int64_t": "i8",
    "uint64_t": "u8",
    "float": "f4",
    "half": "f2",
    "bfloat16_t": bfloat16,
}
ATOMICS = {
    "add": np.add,
    "sub": np.subtract,
    "max": np.maximum,
    "min": np.minimum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
ATOMIC_CASES = {
    (name, c_type): threads(f"asc_atomic_{name}(y + t % 7, x[t])", c_type, c_type)
    for c_type in TYPES
    for name in list(ATOMICS)[: 7 if "int" in c_type else 4]
    if name != "sub" or np.dtype(TYPES[c_type]).itemsize > 2
}


@pytest.mark.parametrize(("name", "c_type"), ATOMIC_CASES)
def test_atomics(name, c_type):
    x = rng.integers(1, 8, 100).astype(TYPES[c_type])
    wanted = np.full(7, 5, x.dtype)
    result = ATOMIC_CASES[name, c_type](x, wanted.copy(), blocks=2)
    ATOMICS[name].at(wanted, np.tile(np.arange(100) % 7, 2), np.tile(x, 2))
    same(result, wanted)


TICKETS = threads(
    """y[4 + AtomicAdd(y, 1u)] = t; AtomicInc(y + 1, 6u); AtomicDec(y + 2, 6u);
    for (uint32_t seen = 0, old; (old = AtomicCas(y + 3, seen, seen + t)) != seen;) seen = old""",
    target="uint32_t",
)
HAND_OVER = threads(
    "if (t == 0) { while (asc_atomic_exch(y, 0) == 0) {} y[1] = 5; } else if (t == 40) asc_atomic_exch(y, 1)",
    target="int",
)


PAIRS = threads("asc_atomic_add((float2*)y, make_float2(1, x[t]))")


def test_an_atomic_adds_both_halves_of_a_pair():
    assert PAIRS(np.float32([2, 3]), np.float32([10, 10])).tolist() == [12, 15]


def test_atomics_return_the_old_value():
    y = TICKETS(np.zeros(100, "f4"), np.zeros(104, "u4"))
    assert y[:4].tolist() == [100, 100 % 7, -100 % 7, 4950]
    assert sorted(y[4:]) == list(range(100))


def test_a_thread_may_wait_for_a_later_one():
    assert HAND_OVER(np.zeros(64, "f4"), np.zeros(2, "i4")).tolist() == [0, 5]


MATH = {
    "Exp10(v)": lambda v: 10**v,
    "rsqrtf(v)": lambda v: v**-0.5,
    "Sinpi(v) + cospif(v + 1)": lambda v: (
        np.sin(np.pi * v) + np.cos(np.pi * (v.astype("f4") + 1).astype("f8"))
    ),
    "erfinvf(v)": scipy.special.erfinv,
    "erfcxf(v * 64)": lambda v: scipy.special.erfcx(v * 64),
    "Normcdf(v)": scipy.special.ndtr,
    "Simt::Floor(v * 8) + fmaxf(v, ASCRT_NAN_F)": lambda v: np.floor(v * 8) + v,
    "NextAfter(half(v), half(2)) - NextAfter(half(-v), half(2))": lambda v: (
        np.nextafter(v.astype("f2"), np.float16(2)) - np.nextafter(-v.astype("f2"), np.float16(2))
    ),
    "Fma<int64_t>((1L << 53) + 1, 1, -(1L << 53)) + v": lambda v: v + 1,
    "norm3df(v, 1, 2)": lambda v: np.sqrt(v * v + 5),
    "__half2float(__hmul(__float2half(v), half(3)))": lambda v: v.astype("f2") * np.float16(3),
    "__float2int_ru(v * 8) + __float2uint_rn(-v)": lambda v: np.ceil(v * 8),
    "Simt::Cast<int, float, CAST_FLOOR>(v * 1e20f)": lambda v: v * 0 + 2**31,
    "__float2half_rd(v) <= v && v <= __float2half_ru(v)": lambda v: v * 0 + 1,
    "make_float4(v, 1, 2, 3).w * asc_ldcg((float2*)x).y": lambda v: v * 0 + 3 * v[1],
}
MATH_CASES = {formula: threads(f"float v = x[t]; y[t] = {formula}") for formula in MATH}
BITS = threads(
    """uint32_t v = x[t], magic, shift; GetUintDivMagicAndShift(magic, shift, t + 1u); y += 6 * t;
    y[0] = UintDiv(v, magic, shift); y[1] = Clz(v); y[2] = __brev(v); y[3] = __umulhi(v, v); y[4] = __ffs(v); y[5] = __byte_perm(v, 0, 0x0123)""",
    "uint32_t",
    "uint32_t",
)


@pytest.mark.parametrize("formula", MATH)
def test_math(formula):
    x = rng.uniform(0.01, 0.99, 200).astype("f4")
    result = MATH_CASES[formula](x, np.zeros_like(x))
    np.testing.assert_allclose(result, MATH[formula](x.astype("f8")), rtol=3e-7, atol=2e-7)


def test_bits():
    x = rng.integers(1, 2**32, 200, "u4") >> rng.integers(0, 20, 200, "u4")
    for t, row in enumerate(BITS(x, np.zeros((200, 6), "u4")).tolist()):
        v = int(x[t])
        reversed_bits = int(f"{v:032b}"[::-1], 2)
        assert row == [
            v // (t + 1),
            32 - v.bit_length(),
            reversed_bits,
            v * v >> 32,
            (v & -v).bit_length(),
            x[t].byteswap(),
        ]


PURE = """__global__ __launch_bounds__(256) void turn(float* x, float* y) {
  extern __ubuf__ float row[];
  const int first = (blockIdx.x + gridDim.x * blockIdx.y) * blockDim.x;
  row[threadIdx.x] = x[first + threadIdx.x];
  asc_syncthreads();
  y[first + threadIdx.x] = row[blockDim.x - 1 - threadIdx.x];
}"""


def test_an_entry_that_is_the_threads_function():
    x = rng.random((3, 100), "f4")
    report = build(PURE, chip="950")(x, y := x * 0, blocks=3, threads=100, local_bytes=400)
    assert not report.findings, report
    same(y, x[:, ::-1])


@pytest.mark.parametrize("compiler", COMPILERS)
def test_a_program_launches_a_grid(compiler, tmp_path):
    (tmp_path / "a.cpp").write_text(f"""#include <cstdio>
        #include "acl/acl.h"
        #include "simt_api/asc_simt.h"
        {PURE}
        __global__ void race(float* y) {{ y[0] += threadIdx.x; }}
        int main(int count, char**) {{
          float* x; aclInit(nullptr); aclrtSetDevice(0); aclrtMalloc((void**)&x, 512, ACL_MEM_MALLOC_HUGE_FIRST);
          float host[128]; for (int i = 0; i < 128; ++i) host[i] = i;
          aclrtMemcpy(x, 512, host, 512, ACL_MEMCPY_HOST_TO_DEVICE);
          turn<<<dim3(2, 2), dim3(16), 64, nullptr>>>(x, x + 64);
          if (count > 1) race<<<dim3(1), dim3(8), 0, nullptr>>>(x);
          aclrtMemcpy(host, 512, x, 512, ACL_MEMCPY_DEVICE_TO_HOST);
          std::printf("%g %g\\n", host[64], host[127]); }}""")
    tilewright(
        "cc", "--chip", "950", tmp_path / "a.cpp", "-o", tmp_path / "a", TILEWRIGHT_CXX=compiler
    )
    assert run(tmp_path / "a") == "15 48\n"
    assert "[rule 96]" in run(tmp_path / "a", "race", status=1)


def test_each_of_several_sources_is_watched(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "plain.cpp").write_text("void go(float*); int main() { go(nullptr); }")
    (tmp_path / "race.cpp").write_text("""#include "acl/acl.h"
        #include "simt_api/asc_simt.h"
        __global__ void race(float* y) { y[0] += threadIdx.x; }
        void go(float* x) { aclInit(nullptr); aclrtSetDevice(0); aclrtMalloc((void**)&x, 512, ACL_MEM_MALLOC_HUGE_FIRST);
          aclrtMemset(x, 512, 0, 512); race<<<dim3(1), dim3(8), 0, nullptr>>>(x); }""")
    tilewright("cc", "--chip", "950", "-c", "race.cpp", "plain.cpp")
    tilewright("cc", "--chip", "950", "race.o", "plain.o", "-o", "both")
    assert "[rule 96]" in run(tmp_path / "both", status=1)


SHARED = [
    threads(f"{declaration}; {own} = x[t]; asc_syncthreads(); t = n - 1 - t; y[n - 1 - t] = {own}")
    for declaration, own in [
        ("__ubuf__ float a[64], *p, b[2][32]; p = a; p[t] = 0", "b[t / 32][t % 32]"),
        ("alignas(16) static __ubuf__ float a[64]", "a[t]"),
        ("float __ubuf__ a[64] __attribute__((aligned(32)))", "a[t]"),
        ("__ubuf__ std::conditional_t<true, float2, int> a[64]", "a[t].y"),
        ("struct S { float a[64]; }; __ubuf__ S s", "s.a[t]"),
    ]
]
COUNT = threads("""static __ubuf__ int count; if (t == 0) count = 0; asc_syncthreads();
    asc_atomic_add(&count, 1); asc_syncthreads(); if (t == 0) y[16 * blockIdx.x] = count""")
OVERRUN = threads("__ubuf__ float a[32]; __ubuf__ float b[32]; a[t % 32] = 1; b[t] = 2")


def test_every_spelling_of_a_local_variable_is_shared():
    x = np.arange(64, dtype="f4")
    for launch in SHARED:
        same(launch(x, np.zeros(64, "f4")), x[::-1])
    same(COUNT(x, np.zeros(128, "f4"), blocks=8)[::16], [64] * 8)
    OVERRUN(x, np.zeros(1, "f4"), expect={(3, "warning")})


BY_PARITY = "int s = 0; for (int i = 0; i < 2; ++i) { if (t % 2 == i) s += asc_reduce_add(1); }"
HEADER += f"__aicore__ inline int by_parity(int t) {{ {BY_PARITY} return s; }}\n"
PARTED = [
    threads("y[t] = by_parity(t)"),
    threads(f"auto count = [&] {{ {BY_PARITY} return s; }}; y[t] = count()"),
    threads("y[t] = t % 2 ? asc_reduce_add(1) : Simt::WarpReduceAddSync(100) / 100"),
]


def test_lanes_part_in_helpers_lambdas_and_expressions():
    for launch in PARTED:
        same(launch(np.zeros(64, "f4"), np.zeros(64, "f4")), [16] * 64)
    source = f"""{HEADER} __simt_callee__ int own() {{ return threadIdx.x; }}
        __global__ void run(int* y) {{ int t = own(); {BY_PARITY} y[t] = s; }}"""
    build(source, chip="950")(y := np.zeros(64, "i4"), threads=64)
    same(y, [16] * 64)


SWAPPING = threads(
    "int old = *y, seen; do { seen = old; old = asc_atomic_cas(y, seen, seen + t); } while (old != seen)",
    target="int",
)


def test_a_loop_of_compare_and_swap_is_no_race():
    assert SWAPPING(np.zeros(64, "f4"), np.zeros(1, "i4")) == sum(range(64))
