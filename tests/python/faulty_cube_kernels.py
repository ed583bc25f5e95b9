"""As faulty_kernels.py, for the cube unit. Each product is of 16 by 16 matrices of floats."""

from faulty_kernels import MIXED, TYPE, Fault, warning

CUBE_PRELUDE = """\
#include "lib/matmul_intf.h"
template <class T, bool transposes = false, bool isShared = false>
using InGM = MatmulType<TPosition::GM, CubeFormat::ND, T, transposes, LayoutMode::NONE, isShared>;
template <class A = InGM<float>, class B = InGM<float>, class C = InGM<float>, const auto& config = CFG_NORM>
using Served = matmul::Matmul<A, B, C, InGM<float>, config>;
using Direct = matmul::MatmulImpl<InGM<float>, InGM<float>, InGM<float>>;
constexpr MatmulConfig kLongStrides = GetNormalConfig(true);
TCubeTiling Tiling(int rows = 16) {
  TCubeTiling t;
  t.M = t.singleCoreM = rows;
  t.N = t.Ka = t.Kb = t.singleCoreN = t.singleCoreK = t.baseM = t.baseN = t.baseK = 16;
  t.usedCoreNum = t.depthA1 = t.depthB1 = t.stepM = t.stepN = t.stepKa = t.stepKb = 1;
  return t;
}
#define REGISTER REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), mm, &t)
#define OPERANDS mm.SetTensorA(x); mm.SetTensorB(x);
"""
START = "TPipe pipe; TCubeTiling t = Tiling(); auto c = y[256 * core];"
SERVED = f"{START} Served<> mm; REGISTER\n"
ASKED = "mm.IterateAll<false>(c, 0, false, true);"
LOW_LEVEL = f"""{TYPE}(KERNEL_TYPE_AIC_ONLY);
    TPipe pipe; TBuf<TPosition::A1> b1, n1; TBuf<TPosition::A2> ba, na; TBuf<TPosition::B2> bb; TBuf<TPosition::CO1> bc;
    pipe.InitBuffer(b1, 1024); pipe.InitBuffer(n1, 1024); pipe.InitBuffer(ba, 1024); pipe.InitBuffer(na, 1024);
    pipe.InitBuffer(bb, 1024); pipe.InitBuffer(bc, 2048);
    auto l1 = b1.Get<float>(), a = ba.Get<float>(), b = bb.Get<float>(), c = bc.Get<float>();
    const LoadData2DParams two(0, 2, 1, 0, 0, false, 0); const MmadParams fresh(16, 16, 16, 0, false, true);
    FixpipeParamsV220 out(16, 16, 16, 16, false);
    DataCopy(l1, x, 256); Order<MTE2_MTE1>(); LoadData(a, l1, two); LoadData(b, l1, two); Order<MTE1_M>();
    """
STORE = "Order<M_FIX>(); Fixpipe(y, c, out);"


def error(*args, **options):
    return Fault(*args, bare=True, **options)


def doubt(*args, **options):
    return warning(*args, bare=True, **options)


CUBE_FAULTS = [
    error(
        4,
        "L0C",
        f"{LOW_LEVEL} TBuf<TPosition::CO1> big; pipe.InitBuffer(big, <:127|126:> * 1024); //!",
    ),
    error(
        49,
        "served",
        f"{TYPE}(KERNEL_TYPE_<:AIV_ONLY|MIX_AIC_1_2:>); {START} Served<> mm;\nREGISTER //!",
    ),
    doubt(53, "an answer", f"{SERVED} OPERANDS {ASKED} //!\n<:|mm.WaitIterateAll();:>"),
    error(
        54,
        "answers",
        f"""{SERVED} for (int i = 0; i < <:16|15:>; ++i) {{ OPERANDS {ASKED} }} //!
        for (int i = 0; i < <:16|15:>; ++i) mm.WaitIterateAll();""",
    ),
    error(
        56,
        "a direct product",
        f"""{MIXED} {START} Direct mm; mm.Init(&t, &pipe);
        if ASCEND_IS_AIC {{ OPERANDS mm.IterateAll(w); CrossCoreSetFlag<2, <:PIPE_M|PIPE_FIX:>>(0); return; }}
        LocalTensor<float> u(TPosition::VECCALC, 0, 8); CrossCoreWaitFlag(0);
        DataCopy(u, w, 8); //!
        Order<MTE2_MTE3>(); DataCopy(c, u, 8);""",
    ),
    doubt(
        58,
        "too small",
        f"{START} Served<> mm;\nREGIST_MATMUL_OBJ(&pipe, <:y.GetPhyAddr(0)|GetSysWorkSpacePtr():>, mm, &t); //!",
    ),
    error(59, "not registered", f"{START} Served<> mm; <:|REGISTER:>\nmm.SetTensorA(x); //!"),
    doubt(
        59,
        "after InitBuffer",
        f"{START} Served<> mm; TBuf<> u; <:pipe.InitBuffer(u, 32);|:>\nREGISTER //!",
    ),
    doubt(
        59,
        "one core leaves",
        f"{MIXED} {START} Served<> mm; if (core == <:1|2:>) return;\nREGISTER //!",
    ),
    error(60, "empty tile", f"{START} Served<> mm; t.baseK = <:0|16:>;\nREGISTER //!"),
    doubt(60, "L0A", f"{START} Served<> mm; t.baseK = <:2048|1024:>;\nREGISTER //!"),
    error(
        61,
        "not permitted",
        f"{START} Served<InGM<float, <:false|true:>>> mm; REGISTER\nmm.SetTensorA(x, true); //!",
    ),
    doubt(
        62,
        "long rows",
        f"""{START} Served<InGM<float>, InGM<float>, InGM<float>, <:CFG_NORM|kLongStrides:>> mm; REGISTER
        mm.SetOrgShape(1, 16, 70000, 16); mm.SetTail(1); OPERANDS
        mm.IterateAll(c); //!""",
    ),
    error(
        63,
        "rows of C",
        f"{SERVED} mm.SetOrgShape(16, 16, 16, 16, <:8|16:>); OPERANDS\nmm.IterateAll(c); //!",
    ),
    doubt(63, "empty", f"{SERVED} mm.SetTail(<:0|1:>); OPERANDS\nmm.IterateAll(c); //!"),
    error(64, "no B", f"{SERVED} mm.SetTensorA(x); <:|mm.SetTensorB(x);:>\nmm.IterateAll(c); //!"),
    doubt(
        64,
        "order",
        f"{SERVED} <:OPERANDS|:>\nmm.SetOrgShape(16, 16, 16); //!\nOPERANDS mm.IterateAll(c);",
    ),
    error(
        65,
        "C is read",
        f"""{SERVED} LocalTensor<float> u(TPosition::VECCALC, 0, 8); OPERANDS {ASKED} <:|mm.WaitIterateAll();:>
        DataCopy(u, c, 8); //!
        Order<MTE2_MTE3>(); DataCopy(y[512 + 8 * core], u, 8); <:mm.WaitIterateAll();|:>""",
    ),
    doubt(
        65,
        "C is read, and not used",
        f"""{SERVED} LocalTensor<float> u(TPosition::VECCALC, 0, 8); OPERANDS {ASKED} <:|mm.WaitIterateAll();:>
        DataCopy(u, c, 8); //!
        <:mm.WaitIterateAll();|:>""",
    ),
    error(
        65,
        "A is overwritten",
        f"""{SERVED} LocalTensor<float> u(TPosition::VECCALC, 0, 256); auto own = w[256 * core];
        DataCopy(u, x, 256); Order<MTE2_MTE3>(); DataCopy(own, u, 256); PipeBarrier<PIPE_MTE3>();
        mm.SetTensorA(own); mm.SetTensorB(x); {ASKED} <:|mm.WaitIterateAll();:>
        DataCopy(own, u[8], 8); //!
        <:mm.WaitIterateAll();|:>""",
    ),
    error(
        66,
        "no answer",
        f"{SERVED} OPERANDS mm.IterateAll<false>(c, 0, false, <:false|true:>);\nmm.WaitIterateAll(); //!",
    ),
    error(67, "no tile", f"{SERVED} OPERANDS <:|mm.Iterate();:>\nmm.GetTensorC(c); //!"),
    doubt(
        67,
        "a tile is lost",
        f"""{START} Served<> mm; t = Tiling(32); REGISTER if (core == 1) return;
        OPERANDS mm.Iterate(); <:|mm.GetTensorC(c);:>
        mm.Iterate(); //!
        mm.GetTensorC(c);""",
    ),
    doubt(
        67,
        "a small workspace",
        f"""{SERVED} G room; room.SetGlobalBuffer(w.GetPhyAddr(256 * core), <:8|256:>); mm.SetWorkspace(room); OPERANDS
        mm.Iterate<false>(); //!
        mm.GetTensorC<false>(c);""",
    ),
    error(
        65,
        "later tiles are on their way",
        f"""{START} Served<> mm; t = Tiling(32); REGISTER if (core == 1) return;
        LocalTensor<float> u(TPosition::VECCALC, 0, 256); mm.SetWorkspace(w);
        mm.SetTensorA(y); mm.SetTensorB(x); mm.Iterate<false>(); mm.GetTensorC<false>(u, 0, true);
        Order<MTE2_MTE3>(); DataCopy(y[<:256|0:>], u, 8); //!
        Order<MTE3_MTE2>(); mm.Iterate<false>(); mm.GetTensorC<false>(u, 0, true);""",
    ),
    error(
        68,
        "not cleared",
        f"""{SERVED} if (core == 1) return; OPERANDS
        mm.IterateAll(w, <:1|0:>); //!
        LocalTensor<float> u(TPosition::VECCALC, 0, 8); DataCopy(u, w, 8); Order<MTE2_MTE3>(); DataCopy(y, u, 8);""",
    ),
    error(
        68,
        "cleared too late",
        f"""{SERVED} if (core == 0) InitGlobalMemory(y, 256, 0); <:|SyncAll();:> OPERANDS
        mm.IterateAll(y, 1); //!""",
    ),
    error(69, "bias", f"{START} Served<> mm; t.isBias = <:0|1:>; REGISTER\nmm.SetBias(x); //!"),
    error(
        69,
        "scale",
        f"""{START} Served<InGM<int8_t>, InGM<int8_t>, InGM<half>> mm; t.baseK = 32; REGISTER
        mm.SetTensorA(x.ReinterpretCast<int8_t>()); mm.SetTensorB(x.ReinterpretCast<int8_t>()); <:|mm.SetQuantScalar(0x3c000000);:>
        mm.IterateAll(c.ReinterpretCast<half>()); //!""",
    ),
    error(
        70,
        "an idle core",
        f"""{START} Served<InGM<float>, InGM<float, false, true>, InGM<float>, CFG_IBSHARE_NORM> mm; REGISTER OPERANDS
        if (<:core == 0|true:>) mm.IterateAll(c, 0, false, false, core == 1); //!""",
    ),
    doubt(
        71,
        "left on",
        f"{SERVED} mm.SetHF32(true); //!\n<:|mm.SetHF32(false);:>",
        launch={"enable": [71]},
    ),
    error(72, "memory", f"{LOW_LEVEL} Mmad(c, <:l1|a:>, b, fresh); //!"),
    error(72, "alignment", f"{LOW_LEVEL} Mmad(c[<:16|256:>], a, b, fresh); //!"),
    doubt(
        73,
        "a second band",
        f"{LOW_LEVEL} Mmad(c, a, b, {{<:17|16:>, 16, 16, 0, false, true}}); //!",
    ),
    error(
        74,
        "transposing floats",
        f"{LOW_LEVEL} Order<M_MTE1>(); LoadData(na.Get<float>(), l1, {{0, 2, 1, 0, 0, <:true|false:>, 0}}); //!",
    ),
    error(
        74,
        "repeats",
        f"{LOW_LEVEL} LoadData(na.Get<float>(), l1, {{0, <:257|1:>, 1, 0, 0, false, 0}}); //!",
    ),
    error(
        75,
        "strips",
        f"{LOW_LEVEL} DataCopy(n1.Get<float>(), x, Nd2NzParams(1, 16, 16, 0, 16, <:8|16:>, 1, 0)); //!",
    ),
    error(
        76,
        "not started",
        f"{LOW_LEVEL} Mmad(c, a, b, {{16, 16, 16, 0, false, <:false|true:>}}); //!\n{STORE}",
    ),
    error(
        77,
        "FIX",
        f"{LOW_LEVEL} Mmad(c, a, b, fresh); <:|Order<M_FIX>();:>\nFixpipe(y, c, out); //!",
    ),
    error(
        77,
        "small products",
        f"""{LOW_LEVEL} Mmad(c, a, b, fresh); <:|PipeBarrier<PIPE_M>();:>
        Mmad(c, a, b, {{16, 16, 16, 0, false, false}}); //!
        {STORE}""",
    ),
    error(
        78,
        "one side",
        f"{LOW_LEVEL} Mmad(c, a, b, {{16, 16, 16, <:0|3:>, false, true}}); out.unitFlag = 3;\nFixpipe(y, c, out); //!",
    ),
    error(
        79,
        "narrowing",
        f"""{LOW_LEVEL} Mmad(c, a, b, fresh); Order<M_FIX>(); out.quantPre = <:NoQuant|F322F16:>;
        Fixpipe(y.ReinterpretCast<half>(), c, out); //!""",
    ),
]
