"""Kernels that break the rules of the 950, and those of pools and row functions.

They are written as in faulty_kernels.py.
"""

from faulty_kernels import TWO, Fault, warning

PRELUDE_950 = """
using namespace MicroAPI;
using U = __ubuf__ float*;
template <class T = float> __ubuf__ T* ub(LocalTensor<float> t) { return (__ubuf__ T*)t.GetPhyAddr(); }
float* gm(GlobalTensor<float> t) { return (float*)t.GetPhyAddr(); }
#define REGISTERS RegTensor<float> r, s; RegTensor<uint32_t> index; MaskReg all = CreateMask<float>(); UnalignReg carry; \\
  U from = ub(a), to = ub(b);
#define THREADS(count) Simt::VF_CALL<threads>(Simt::Dim3(count), gm(x), gm(y), ub(a));
"""


def in_registers(rule, name, statements, after="", before="", **options):
    body = f"{before} __VEC_SCOPE__ {{ REGISTERS\n{statements}\n}} {after}"
    return Fault(rule, name, body, **options)


def in_threads(rule, name, statements, body="THREADS(64)", **options):
    """`t` is the thread's index, `x` and `y` point to global memory, and `a` to local memory."""
    function = f"""__simt_vf__ LAUNCH_BOUND(64) inline void threads(float* x, float* y, U a) {{
      int t = threadIdx.x;\n{statements}\n}}"""
    return Fault(rule, name, body, declarations=function, **options)


WARNING = {"level": "warning"}
LOAD = "LoadAlign(r, from);"
LOOP = "SetLoopModePara({2, 1, 64, <:0|64:>, 0, 0}, DataCopyMVType::OUT_TO_UB);"
RESET = "ResetLoopModePara(DataCopyMVType::OUT_TO_UB);"

FAULTS_950 = [
    in_registers(
        80,
        "dtype",
        "RegTensor<<:int8_t|int16_t:>> i; Duplicate(i, 1);\nMul(i, i, i, CreateMask<int8_t>()); //!",
    ),
    in_registers(
        80, "merging", f"{LOAD} <:Sub|Add:><float, MaskMergeMode::MERGING>(r, r, r, all); //!"
    ),
    in_registers(
        80,
        "cast",
        f"""{LOAD} RegTensor<<:int8_t|int16_t:>> i;
        static constexpr CastTrait how{{RegLayout::ZERO, SatMode::SAT, MaskMergeMode::ZEROING, CAST_RINT}};
        Cast<<:int8_t|int16_t:>, float, how>(i, r, all); //!""",
    ),
    Fault(
        81,
        "register call outside",
        "<:|__VEC_SCOPE__:> { RegTensor<float> r; Duplicate(r, 1); } //!",
    ),
    in_registers(81, "tensor call inside", "<:AscendC::Abs(b, a, 8)|:>; //!"),
    in_registers(81, "global memory", "LoadAlign(r, <:gm(x)|from:>); //!"),
    Fault(81, "thread call outside", "<:asc_syncthreads()|:>; //!"),
    in_registers(82, "load", "LoadAlign(r, from + <:4|8:>); //!"),
    in_registers(82, "store", f"{LOAD}\nStoreAlign(to + <:1|8:>, r, all); //!"),
    in_registers(
        83,
        "tail",
        f"{LOAD} uint32_t n = <:33|32:>;\nStoreAlign(to + 224, r, UpdateMask<float>(n)); //!",
    ),
    in_registers(83, "plain pointer", f"{LOAD} to[<:300|200:>] = 1; //!"),
    in_registers(
        83,
        "scatter",
        f"{LOAD} Arange((RegTensor<int>&)index, <:193|192:>);\nScatter(to, r, index, all); //!",
    ),
    Fault(
        84,
        "span",
        """LocalTensor<float> top(TPosition::VECCALC, 248 * 1024 - <:128|256:>, 32); Duplicate(top, 1, 32);
        __VEC_SCOPE__ { RegTensor<float> r; LoadAlign(r, ub(top)); } //!""",
        bare=True,
    ),
    in_registers(
        85,
        "accumulator",
        f"{LOAD} <:|Duplicate(s, 0);:>\nAdd(s, s, r, all); //!\nStoreAlign(to, s, all);",
        "emit(b, 64);",
    ),
    in_registers(
        86,
        "wide mask",
        "RegTensor<half> h; Duplicate(h, 1);\nAbs(h, h, CreateMask<<:float|half:>>()); //!",
        launch={"enable": [86]},
        **WARNING,
    ),
    in_registers(
        87,
        "load after store",
        f"{LOAD} StoreAlign(to, r, all); <:|LocalMemBar<MemType::VEC_STORE, MemType::VEC_LOAD>();:>\nLoadAlign(s, to); //!\nStoreAlign(to + 64, s, all);",
        "emit(b, 128);",
    ),
    in_registers(
        87,
        "store after load",
        f"{LOAD} Duplicate(s, 1); <:|LocalMemBar<MemType::VEC_LOAD, MemType::VEC_STORE>();:>\nStoreAlign(from, s, all); //!",
        **WARNING,
    ),
    in_registers(
        88, "jump", "LoadUnAlignPre(carry, from + <:1|17:>);\nLoadUnAlign(r, carry, from + 17); //!"
    ),
    in_registers(
        89,
        "no flush",
        f"{LOAD}\nStoreUnAlign(to, r, carry, 3); //!\n<:|StoreUnAlignPost(to, carry, 0);:>",
    ),
    in_registers(
        89,
        "gap",
        f"{LOAD} StoreUnAlign(to, r, carry, 3); to += <:1|0:>;\nStoreUnAlign(to, r, carry, 3); //!\nStoreUnAlignPost(to, carry, 0);",
    ),
    in_registers(
        90,
        "not cleared",
        f"""{LOAD} <:|Reg::ClearSpr<SpecialPurposeReg::AR>();:> Squeeze<float, GatherMaskMode::STORE_REG>(s, r, all);
        StoreUnAlign(to, s, carry); //!
        StoreUnAlignPost(to, carry);""",
    ),
    in_registers(
        90,
        "not stored",
        f"{LOAD}\nSqueeze<float, GatherMaskMode::<:|NO_:>STORE_REG>(s, r, all); //!",
    ),
    in_registers(
        91,
        "equal indices",
        f"{LOAD} <:Duplicate|Arange:>((RegTensor<int>&)index, 1);\nScatter(to, r, index, all); //!",
    ),
    in_registers(
        91, "negative shift", "Duplicate(index, 1);\nShiftLefts(index, index, <:-1|1:>, all); //!"
    ),
    in_registers(
        92,
        "overflow",
        """Duplicate(r, 1e6); RegTensor<int16_t> i;
        static constexpr CastTrait how{RegLayout::ZERO, SatMode::NO_SAT, MaskMergeMode::ZEROING, CAST_RINT};
        Cast<int16_t, float, how>(i, r, all); //!""",
        "SetCtrlSpr<60, 60>(1);",
        "<:|SetCtrlSpr<60, 60>(0);:>",
        **WARNING,
    ),
    in_threads(93, "over the bound", "", "THREADS(<:65|64:>) //!"),
    in_threads(93, "none", "", "THREADS(<:0|1:>) //!"),
    in_threads(
        94,
        "no room for the cache",
        "",
        "TBuf<> big; pipe.InitBuffer(big, <:212|211:> * 1024);\nTHREADS(1) //!",
    ),
    in_threads(
        94,
        "more than declared",
        "",
        "THREADS(1) //!",
        launch={"local_bytes": 4096},
        corrected_launch={"local_bytes": 5120},
    ),
    in_threads(
        95, "two barriers", "if (t < <:32|64:>) asc_syncthreads(); //!\nelse asc_syncthreads();"
    ),
    in_threads(95, "ended", "if (t == <:9|99:>) return;\nasc_syncthreads(); //!", **WARNING),
    in_threads(96, "lost update", "<:y[0] += x[t]|asc_atomic_add(y, x[t]):>; //!"),
    in_threads(
        96, "reader runs last", "a[t] = -t; <:|asc_syncthreads();:>\nif (t == 63) y[0] = a[0]; //!"
    ),
    in_threads(
        96, "reader runs first", "if (t == 0) y[0] = a[63]; <:|asc_syncthreads();:>\na[t] = -t; //!"
    ),
    in_threads(
        96,
        "in global memory",
        "a[t] = y[t / 2 + 32]; <:|asc_syncthreads();:>\nif (t == 63) y[32] = 1; //!",
    ),
    in_threads(96, "unequal values", "y[0] = <:t|5:>; //!"),
    in_threads(
        96,
        "an atomic and a load",
        "asc_atomic_add(a, 1.0f); <:|asc_syncthreads();:>\nif (t == 63) y[0] = a[0]; //!",
    ),
    in_threads(97, "inactive source", "if (t < 8) y[t] = asc_shfl(x[t], <:8|7:>); //!"),
    in_threads(97, "width", "y[t] = asc_shfl_down(x[t], 1, <:12|16:>); //!"),
    in_threads(98, "short vector", "if (t == 0) y[0] = ((float4*)(a + <:2|4:>))->x; //!"),
    in_threads(98, "null", "if (t == 0) y[0] = *<:(float*)(uintptr_t)y[1]|x:>; //!"),
    in_threads(99, "64 bits in local memory", "asc_atomic_add((int64_t*)<:a|y:>, 1); //!"),
    in_threads(
        99, "a half's result", "<:y[t] = (half)|:>asc_atomic_add((half*)a, 1); //!", **WARNING
    ),
    in_threads(
        100,
        "stale",
        """
        if (a[0] > 0 && blockIdx.x == 0) a[8] = <:y[0]|asc_ldcg(y):>; //!
        if (a[0] < 0 && blockIdx.x == 1) y[0] = 7;""",
        "for (int i = 0; i < 3; ++i) { a.SetValue(0, i == 1 ? -1 : 1); PipeBarrier<PIPE_ALL>(); THREADS(1) PipeBarrier<PIPE_ALL>(); SyncAll(); }",
        launch=TWO,
        **WARNING,
    ),
    warning(
        101,
        "left on",
        f"SetLoopModePara({{1, 1, 0, 0, 0, 0}}, DataCopyMVType::OUT_TO_UB); //!\n<:|{RESET}:>",
    ),
    Fault(102, "written twice", f"{LOOP}\nDataCopy(a, x, 16); //!\n{RESET}"),
    Fault(102, "field", "DataCopy<float, 1>(a, x, {{{1}, {<:1 << 20|1:>}, {1}}}); //!"),
    warning(103, "nothing to do", "Abs(b, a, <:0|1:>); //!", launch={"enable": [103]}),
    Fault(104, "never unlocked", "Mutex::Lock<PIPE_V>(1); //!\n<:|Mutex::Unlock<PIPE_V>(1);:>"),
    Fault(104, "another pipe", "Mutex::Lock<PIPE_V>(1);\nMutex::Unlock<PIPE_<:MTE2|V:>>(1); //!"),
    Fault(104, "id", "Mutex::Lock<PIPE_V>(<:28|27:>); //!\n<:|Mutex::Unlock<PIPE_V>(27);:>"),
    # The older rules hold for registers and threads too.
    in_registers(
        32,
        "registers race with a copy",
        f"{LOAD} //!",
        before="DataCopy(a, x, 64); <:|Order<MTE2_V>();:>",
    ),
    Fault(
        32,
        "no mutex",
        """Mutex::Lock<PIPE_MTE2>(0); DataCopy(a, x, 64); Mutex::Unlock<PIPE_MTE2>(0); Mutex::Lock<PIPE_V>(<:1|0:>);
        Abs(b, a, 64); //!
        Mutex::Unlock<PIPE_V>(<:1|0:>);""",
    ),
    in_threads(6, "a thread stores past the end", "y[t + <:2000|0:>] = 1; //!"),
    in_threads(
        32,
        "threads race with a copy",
        "y[t] = a[t]; //!",
        "DataCopy(a, x, 64); <:|Order<MTE2_V>();:> THREADS(64)",
    ),
    in_threads(
        39, "threads of two cores", "y[t + <:0|64 * blockIdx.x:>] = blockIdx.x; //!", launch=TWO
    ),
]

POOLS = (
    "TBufPool<TPosition::VECCALC> first, second; TBuf<> one, other; pipe.InitBufPool(first, 256);"
)
ROWS = "SoftMaxTiling(), {2, <:12|16:>, 2, 12}"

# These rules hold on every chip.
LIBRARY_FAULTS = [
    Fault(105, "length", f"{POOLS}\nfirst.InitBuffer(one, <:288|256:>); //!"),
    Fault(105, "shared", f"{POOLS}\npipe.InitBufPool(second, <:288|256:>, first); //!"),
    Fault(
        106,
        "no reset",
        f"""{POOLS} pipe.InitBufPool(second, 256, first); first.InitBuffer(one, 64); one.Get<float>(); <:|first.Reset();:>
        second.InitBuffer(other, 64); other.Get<float>(); //!""",
    ),
    warning(
        107,
        "overlap",
        "LocalTensor<float> t(TPosition::VECCALC, <:0|8192:>, 8); //!\nDuplicate(t, 1, 8);",
    ),
    Fault(
        108,
        "sum",
        "<:|ReduceSum(b, a, blank, 64);:>\ny.SetValue(0, GetAccVal<float>()); //!",
        also=(41,),
    ),
    Fault(
        109,
        "overlap",
        "SoftMax(b, a, <:b|blank:>.ReinterpretCast<uint8_t>(), SoftMaxTiling(), {2, 16, 2, 16}); //!",
    ),
    Fault(110, "pitch", f"SoftMax(b, a, bits, {ROWS}); //!"),
]
