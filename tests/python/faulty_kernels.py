"""For each rule, kernels that break it. `<:faulty|corrected:>` gives each one its twin.

The line that ends in `//!` is the one to blame. Each body runs after SETUP, unless it is `bare`.
"""

from dataclasses import dataclass, field

SETUP = """\
TPipe pipe;
TQue<TPosition::VECIN, 1> inQ; TQue<TPosition::VECOUT, 1> outQ; TBuf<> bufA, bufB, bufC;
pipe.InitBuffer(inQ, 1, 1024); pipe.InitBuffer(outQ, 1, 1024);
pipe.InitBuffer(bufA, 1024); pipe.InitBuffer(bufB, 1024); pipe.InitBuffer(bufC, 1024);
auto a = bufA.Get<float>(), b = bufB.Get<float>(), blank = bufC.Get<float>();
auto bits = blank.ReinterpretCast<uint8_t>();
DataCopy(a, x, 256); DataCopy(b, x, 256); PipeBarrier<PIPE_ALL>();
auto emit = [&](LocalTensor<float> t, int n) { Order<V_MTE3>(); DataCopy(y, t, n); };
"""


@dataclass
class Fault:
    rule: int
    name: str
    body: str
    level: str = "error"
    also: tuple[int, ...] = ()
    bare: bool = False
    declarations: str = ""
    launch: dict = field(default_factory=dict)
    corrected_launch: dict = field(default_factory=dict)


def warning(*args, **options):
    return Fault(*args, level="warning", **options)


TWO = {"blocks": 2}
TYPE = "KERNEL_TASK_TYPE_DEFAULT"
MIXED = f"{TYPE}(KERNEL_TYPE_MIX_AIC_1_2);"
SIGNAL = "CrossCoreSetFlag<2, PIPE_MTE3>"
FLUSH = "DataCacheCleanAndInvalid<float, CacheLine::ENTIRE_DATA_CACHE>(y);"

# x and y are GlobalTensors of 1000 floats, w is a workspace, and `core` is the block's index.
VECTOR_FAULTS = [
    Fault(1, "vector operand", "Abs(b, a[<:3|8:>], 8); //!"),
    Fault(1, "copy", "DataCopy(a[<:4|8:>], x, 8); //!"),
    Fault(1, "block reduction", "BlockReduceSum(b[<:4|8:>], a, 1, 64, 1, 1, 8); //!"),
    Fault(2, "count", "Duplicate(a, 1, <:1000000|256:>); //!"),
    Fault(2, "scalar", "y.SetValue(0, a.GetValue(<:-100000|0:>)); //!"),
    Fault(3, "damage is read", "Duplicate(a, 1, <:264|256:>); //!\nemit(b, 8);"),
    Fault(3, "excess is stored", "Abs(blank, a[8], <:256|248:>); //!\nemit(blank, <:256|248:>);"),
    warning(3, "damage is not read", "Duplicate(a, 1, <:264|256:>); //!\nemit(a, 256);"),
    warning(3, "excess is dropped", "Abs(blank, a[8], <:256|248:>); //!\nemit(blank, 248);"),
    Fault(4, "bytes", "TBuf<> big; pipe.InitBuffer(big, <:188|187:> * 1024); //!"),
    Fault(4, "number", "TBuf<> t; for (int i = 0; i < <:60|59:>; ++i) pipe.InitBuffer(t, 32); //!"),
    Fault(
        5,
        "select",
        """TBuf<> big; pipe.InitBuffer(big, <:180|179:> * 1024);
        Compare(bits, a, b, CMPMODE::LT, 64);
        Select(a, bits, a, b, VSEL_TENSOR_TENSOR_MODE, 64); //!""",
    ),
    Fault(
        5, "borrowed", "TBuf<> big; pipe.InitBuffer(big, <:187|180:> * 1024);\nSin(b, a, 8); //!"
    ),
    Fault(
        5,
        "Xor",
        "auto h = a.ReinterpretCast<int16_t>();\n"
        "Xor(b.ReinterpretCast<int16_t>(), h, h[128], bits[<:992|0:>], 128); //!",
    ),
    Fault(
        5,
        "Transpose",
        "TBuf<> t; pipe.InitBuffer(t, <:1024|2048:>);\n"
        "Transpose(b, a, t.Get<uint8_t>(), {1, 2, 1, 8, TransposeType::TRANSPOSE_NCHW2NHWC}); //!",
    ),
    Fault(
        11,
        "repeated merge",
        "MrgSort(blank, {a, a[<:32|16:>], a[32], a[48]}, {{8, 8, 8, 8}, false, 15, 2}); //!",
    ),
    warning(1, "Sort32", "Sort32(blank[<:8|0:>], a, b.ReinterpretCast<uint32_t>(), 1); //!"),
    Fault(
        12,
        "a call that the chip lacks",
        "Duplicate(b, 0, 8); auto offsets = b.ReinterpretCast<uint32_t>();\n"
        "<:Scatter|Gather:>(blank, a, offsets, 0, 1); //!",
    ),
    Fault(
        18,
        "divisor",
        "a.SetValue(0, 1);\nconst int n = 7 / (core + <:0|1:>); //!\na.SetValue(0, n);",
    ),
    warning(
        19,
        "padded rows",
        """Abs(blank, a, <:5|8:>); Order<V_MTE3>();
        for (int i = 0; i < 1000; i += 8) DataCopy(y[i], blank, 8); //!""",
    ),
    Fault(
        19,
        "a short count is not padding",
        "Abs(blank, a, <:5|6:>);\nOrder<V_MTE3>(); DataCopyPad(y, blank, {1, 24, 0, 0, 0}); //!",
    ),
    warning(
        40,
        "a running maximum",
        """SetAtomicMax<float>(); if (<:true|false:>) DataCopy(a, y, 8); //!
        Order<MTE2_MTE3>(); DataCopy(y, a, 8); SetAtomicNone();""",
        launch=TWO,
    ),
    warning(
        39,
        "equal fills that are added to later",
        """if (<:true|core == 0:>) InitGlobalMemory(y, 8, 0); //!
        SyncAll(); SetAtomicAdd<float>(); DataCopy(y, a, 8); SetAtomicNone();""",
        launch=TWO,
    ),
    warning(
        40,
        "a race in what may be padding",
        """if (core == 0) DataCopyPad(w[1], a, {1, 28, 0, 0, 0}); <:|SyncAll();:>
        if (core == 1) { DataCopy(a, w[0], 8); //!
        Order<MTE2_MTE3>(); DataCopy(w[8], a, 8); }""",
        launch=TWO,
    ),
    Fault(
        40,
        "a race that is stored much later",
        """if (core == 0) DataCopy(y, a, 8); <:|SyncAll();:>
        if (core == 1) { DataCopy(a, y, 8); //!
        for (int i = 0; i < 20000; ++i) Duplicate(b, 1, 8);
        Order<MTE2_MTE3>(); DataCopy(y[8], a, 8); }""",
        launch=TWO,
    ),
    Fault(5, "given", "Sin(b, a, bits[<:992|0:>], 64); //!"),
    Fault(5, "reduction", "ReduceMax(b, a, blank[<:248|232:>], 256, true); //!"),
    Fault(6, "far", "DataCopy(y[<:1000|744:>], a, 256); //!"),
    warning(6, "into the rounding", "DataCopy(y[992], a, <:16|8:>); //!"),
    Fault(6, "scalar", "y.SetValue(<:-1|0:>, 1); //!"),
    Fault(
        6,
        "null",
        "GlobalTensor<float> g; g.SetGlobalBuffer(<:nullptr|y.GetPhyAddr():>);\nDataCopy(g, a, 8); //!",
    ),
    Fault(7, "far", "DataCopy(a, x[<:5000|0:>], 8); //!"),
    Fault(
        7, "excess is stored", "DataCopy(a, x[<:996|992:>], 8); //!\nOrder<MTE2_V>(); emit(a, 8);"
    ),
    warning(
        7, "excess is dropped", "DataCopy(a, x[992], <:256|8:>); //!\nOrder<MTE2_V>(); emit(a, 8);"
    ),
    warning(
        8,
        "size",
        "x.SetGlobalBuffer(x.GetPhyAddr(), <:4|8:>);\nDataCopy(a, x, 8); //!",
        launch={"enable": [8]},
    ),
    warning(9, "count", "DataCopy(y, a, <:20|24:>); //!"),
    Fault(
        10,
        "offset",
        """x.SetGlobalBuffer((float*)((char*)x.GetPhyAddr() + <:2|4:>));
        DataCopy(a, x, 8); //!""",
    ),
    Fault(11, "repeats", "Abs(b, a, 64, <:256|255:>, {1, 1, 0, 0}); //!"),
    Fault(11, "stride", "Add(blank, a, b, 64, 1, {1, 1, 1, <:256|8:>, 8, 8}); //!"),
    Fault(11, "block stride", "Abs(b, a, 64, 1, {<:0|1:>, 1, 8, 8}); //!"),
    Fault(
        11,
        "length",
        "DataCopyPad(y, a, DataCopyParams{1, <:65536 + |:>4 * sizeof(float), 0, 0}); //!",
    ),
    Fault(11, "padding", "DataCopyPad(a, x, {1, 4, 0, 0, 0}, {true, 0, <:9|8:>, 0}); //!"),
    Fault(11, "shift", "auto i = a.ReinterpretCast<int>();\nShiftLeft(i, i, <:33|32:>, 8); //!"),
    Fault(
        12, "bfloat16", "auto h = a.ReinterpretCast<<:bfloat16_t|half:>>();\nAdd(h, h, h, 8); //!"
    ),
    Fault(12, "and", "auto i = a.ReinterpretCast<<:int32_t|int16_t:>>();\nAnd(i, i, i, 8); //!"),
    Fault(
        12,
        "compare",
        "auto i = a.ReinterpretCast<int>();\nCompare(bits, i, i, CMPMODE::<:LT|EQ:>, 64); //!",
    ),
    Fault(13, "pair", "Cast(b, a.ReinterpretCast<<:int8_t|int16_t:>>(), CAST_NONE, 8); //!"),
    Fault(13, "mode", "Cast(b.ReinterpretCast<int>(), a, <:CAST_NONE|CAST_RINT:>, 8); //!"),
    Fault(
        13,
        "scale",
        "<:|SetDeqScale(half(1));:>\nCast(b.ReinterpretCast<half>(), a.ReinterpretCast<int>(), CAST_NONE, 8); //!",
    ),
    warning(14, "tail is unused", "Compare(bits, a, b, CMPMODE::LT, <:72|128:>); //!"),
    Fault(
        14,
        "tail is used",
        """Duplicate(blank, 0, 256);
        Compare(bits, a, b, CMPMODE::LT, <:72|128:>); //!
        Select(a, bits, a, b, VSEL_TENSOR_TENSOR_MODE, 72); emit(a, 72);""",
    ),
    warning(
        15,
        "first bits",
        "Compare(bits, a, b, CMPMODE::LT, 128);\nSelect(a, bits, a, b, VSEL_CMPMASK_SPR, <:128|64:>); //!",
    ),
    warning(
        15,
        "scalar",
        """Compare(bits, a, b, CMPMODE::LT, 64);
        Select(a, bits, a, 0.F, <:VSEL_TENSOR_TENSOR_MODE|VSEL_TENSOR_SCALAR_MODE:>, 64); //!""",
    ),
    Fault(16, "within a repeat", "Abs(a[<:8|64:>], a, 64); //!"),
    Fault(16, "across repeats", "Abs(<:a[64], a|a, a[64]:>, 128); //!"),
    Fault(
        16,
        "accumulating",
        "Add(a, <:a, b, 64, 4, {1, 1, 1, 0, 0, 8}|b, a, 64, 4, {1, 1, 1, 0, 8, 0}:>); //!",
    ),
    Fault(16, "widening", "Cast(a, a.ReinterpretCast<half>()[<:0|256:>], CAST_NONE, 256); //!"),
    Fault(16, "brcb", "Brcb(<:a|b:>, a, 1, {}); //!"),
    warning(16, "in place", "Tanh(<:a|b:>, a, 8); //!"),
    Fault(
        17,
        "indices",
        "CreateVecIndex(b.ReinterpretCast<int>(), 0, 8); <:|Muls(b.ReinterpretCast<int>(), b.ReinterpretCast<int>(), 4, 8);:>\nGather(blank, a, b.ReinterpretCast<uint32_t>(), 0, 8); //!",
    ),
    Fault(
        17,
        "range",
        "Duplicate(b, 0, 8);\nGather(blank, a, b.ReinterpretCast<uint32_t>(), <:1024|1020:>, 8); //!",
    ),
    warning(18, "domain", "Duplicate(a, <:2|1:>, 8);\nAsin(b, a, 8); //!\nemit(b, 8);"),
    warning(
        18,
        "index",
        """TBuf<> big; pipe.InitBuffer(big, 140000); auto h = big.Get<half>(), r = a.ReinterpretCast<half>();
        Duplicate(h, 0, 70000); h.SetValue(<:65536|65535:>, 1);
        ReduceMax(r, h, h, 70000, true); //!""",
    ),
    Fault(19, "stored", "Add(a, a, <:blank|b:>, 8); //!\nemit(a, 8);"),
    Fault(
        19,
        "summed",
        "Duplicate(blank, 1, <:60|64:>);\nReduceSum(a, blank, b, 64); //!\nemit(a, 8);",
    ),
    warning(19, "branch", "if (<:blank|a:>.GetValue(0) > 1e9) Abs(a, a, 8); //!"),
    warning(
        19,
        "scalar arithmetic",
        "float s = <:blank|a:>.GetValue(0); //!\nAdds(a, a, s + 1, 8); emit(a, 8);",
    ),
    Fault(
        19,
        "masked",
        "Duplicate(b.ReinterpretCast<int16_t>(), <:1|0:>, 16);\nAnd(bits.ReinterpretCast<int16_t>(), bits.ReinterpretCast<int16_t>(), b.ReinterpretCast<int16_t>(), 16); //!\nemit(blank, 8);",
    ),
    Fault(
        19,
        "scalar operand",
        "float s = <:blank|a:>.GetValue(0); //!\nAdds(a, a, s, 8); emit(a, 8);",
    ),
    Fault(
        19,
        "address",
        "<:|Duplicate(blank, 0, 8);:>\nGather(b, a, blank.ReinterpretCast<uint32_t>(), 0, 8); //!",
    ),
    Fault(
        19,
        "padding",
        "DataCopyPad(a, x, {1, 4, 0, 0, 0}, {<:false|true:>, 0, 7, 0}); //!\nOrder<MTE2_V>(); emit(a, 8);",
    ),
    Fault(
        19, "scratch", "Sin(blank, a, b.ReinterpretCast<uint8_t>(), 64); //!\nemit(<:b|blank:>, 8);"
    ),
    Fault(
        19,
        "workspace",
        "<:|DataCopy(w, b, 8); PipeBarrier<PIPE_ALL>();:>\nDataCopy(a, w, 8); //!\nOrder<MTE2_V>(); emit(a, 8);",
    ),
    warning(
        20,
        "unread",
        "<:|emit(a, 256); Order<MTE3_V>();:>\nDuplicate(a, 1, 8); //!",
        launch={"enable": [20]},
    ),
    Fault(
        21,
        "queue",
        "TQue<TPosition::VECIN, 1> q; <:|pipe.InitBuffer(q, 1, 32);:>\nauto t = q.AllocTensor<float>(); //!\nDuplicate(t, 0, 8); <:|q.FreeTensor(t);:>",
    ),
    Fault(21, "reset", "<:pipe.Reset();|:>\nAbs(bufA.Get<float>(), b, 8); //!"),
    Fault(21, "local", "LocalTensor<float> t<:| = b:>;\nAbs(t, a, 8); //!"),
    Fault(21, "global", "GlobalTensor<float> g<:| = y:>;\nDataCopy(g, a, 8); //!"),
    Fault(22, "second", "<:|pipe.Destroy();:>\nTPipe other; //!"),
    Fault(
        23,
        "leak",
        "for (int i = 0; i < 3; ++i) {\nauto t = inQ.AllocTensor<float>(); //!\n<:|inQ.FreeTensor(t);:> }",
    ),
    Fault(
        23,
        "all enqueued",
        "inQ.EnQue(inQ.AllocTensor<float>()); <:|inQ.FreeTensor(inQ.DeQue<float>());:>\ninQ.FreeTensor(inQ.AllocTensor<float>()); //!",
    ),
    Fault(
        24,
        "queues",
        """TQue<TPosition::VECIN, 1> qs[9];
        for (auto& q : qs) { pipe.InitBuffer(q, 1, 32);
        q.FreeTensor(q.AllocTensor<float>()); //!
        <:|q.FreeAllEvent();:> } auto t = qs[8].AllocTensor<float>(); qs[0].FreeAllEvent(); qs[8].FreeTensor(t);""",
    ),
    Fault(24, "ids", "for (int i = 0; i < <:9|8:>; ++i) pipe.AllocEventID<V_S>(); //!"),
    Fault(
        25,
        "depth",
        """TQue<TPosition::VECIN, <:1|2:>> q; pipe.InitBuffer(q, 2, 32);
        for (int i = 0; i < 2; ++i) q.EnQue(q.AllocTensor<float>()); //!
        for (int i = 0; i < 2; ++i) q.FreeTensor(q.DeQue<float>());""",
    ),
    Fault(
        26,
        "empty",
        "<:|inQ.EnQue(inQ.AllocTensor<float>());:>\ninQ.FreeTensor(inQ.DeQue<float>()); //!",
    ),
    Fault(
        27,
        "enqueue",
        """auto t = outQ.AllocTensor<float>();
        outQ.EnQue(<:a|t:>); //!
        outQ.DeQue<float>(); outQ.FreeTensor(t);""",
    ),
    Fault(
        27,
        "free",
        "auto t = outQ.AllocTensor<float>(); outQ.FreeTensor(t);\n<:outQ.FreeTensor(a);|:> //!",
    ),
    warning(
        27,
        "another queue",
        "for (int i = 0; i < 2; ++i)\n<:outQ|inQ:>.FreeTensor(inQ.AllocTensor<float>()); //!",
    ),
    Fault(
        28,
        "use",
        "auto t = inQ.AllocTensor<float>(); <:inQ.FreeTensor(t);|:>\nAbs(t, a, 8); //!\n<:|inQ.FreeTensor(t);:>",
    ),
    Fault(
        29,
        "twice",
        "auto t = inQ.AllocTensor<float>(); <:inQ.FreeTensor(t);|:>\ninQ.FreeTensor(t); //!",
    ),
    warning(30, "leak", "auto t = inQ.AllocTensor<float>(); //!\n<:|inQ.FreeTensor(t);:>"),
    warning(
        31,
        "touch",
        """auto t = inQ.AllocTensor<float>(); inQ.EnQue(t); <:|inQ.DeQue<float>();:>
        Abs(t, a, 8); //!
        <:inQ.DeQue<float>();|:> inQ.FreeTensor(t);""",
    ),
    Fault(32, "load then compute", "DataCopy(a, x, 8); <:|Order<MTE2_V>();:>\nAbs(b, a, 8); //!"),
    Fault(32, "compute then store", "Abs(b, a, 8); <:|Order<V_MTE3>();:>\nDataCopy(y, b, 8); //!"),
    Fault(
        32, "store then load", "DataCopy(y, a, 8); <:|Order<MTE3_MTE2>();:>\nDataCopy(a, x, 8); //!"
    ),
    Fault(32, "global", "DataCopy(y, a, 8); <:|Order<MTE3_MTE2>();:>\nDataCopy(b, y, 8); //!"),
    Fault(
        32,
        "flag too early",
        "<:SetFlag<MTE2_V>(0);|:> DataCopy(a, x, 8); <:|SetFlag<MTE2_V>(0);:> WaitFlag<MTE2_V>(0);\nAbs(b, a, 8); //!",
    ),
    Fault(
        32,
        "wrong queue",
        """<:|TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> inQ; pipe.InitBuffer(inQ, 1, 32);:>
        auto t = inQ.AllocTensor<float>(); DataCopy(t, x, 8); inQ.EnQue(t); t = inQ.DeQue<float>();
        DataCopy(y, t, 8); //!
        inQ.FreeTensor(t);""",
    ),
    Fault(
        33, "loads", "DataCopy(a, x, 8); <:|PipeBarrier<PIPE_MTE2>();:>\nDataCopy(a, x[8], 8); //!"
    ),
    Fault(
        33,
        "stores",
        "DataCopy(y, a, 16); <:|PipeBarrier<PIPE_MTE3>();:>\nDataCopy(y[8], a, 8); //!",
    ),
    warning(
        33,
        "equal",
        "DataCopy(y, a, 16); <:|PipeBarrier<PIPE_MTE3>();:>\nDataCopy(y[8], a[8], 8); //!",
    ),
    Fault(
        34,
        "vector",
        "Abs(b, a, 8); <:|PipeBarrier<PIPE_V>();:>\nAbs(a, b, 8); //!",
        launch={"strict": True},
    ),
    Fault(
        34, "get", "Abs(b, a, 8); <:|Order<V_S>();:>\nb.GetValue(0); //!", launch={"strict": True}
    ),
    Fault(
        34,
        "set",
        "a.SetValue(0, 1); <:|Order<S_MTE3>();:>\nDataCopy(y, a, 8); //!",
        launch={"strict": True},
    ),
    Fault(35, "never set", "<:|SetFlag<V_S>(1);:>\nWaitFlag<V_S>(1); //!"),
    Fault(
        35,
        "other route",
        "set_flag(PIPE_V, PIPE_S, EVENT_ID0);\nwait_flag(<:PIPE_S, PIPE_V|PIPE_V, PIPE_S:>, EVENT_ID0); //!",
        also=(36,),
    ),
    Fault(36, "left up", "SetFlag<V_S>(1); //!\n<:|WaitFlag<V_S>(1);:>"),
    Fault(
        37,
        "twice",
        "SetFlag<V_S>(1); <:|WaitFlag<V_S>(1);:>\nSetFlag<V_S>(1); //!\nWaitFlag<V_S>(1);",
    ),
    Fault(38, "range", "SetFlag<V_S>(<:8|5:>); //!\nWaitFlag<V_S>(<:8|5:>);"),
    Fault(38, "barrier", "PipeBarrier<<:PIPE_S|PIPE_V:>>(); //!"),
    warning(38, "reserved", "SetFlag<V_S>(<:6|5:>); //!\nWaitFlag<V_S>(<:6|5:>);"),
    warning(
        38,
        "held",
        """inQ.FreeTensor(inQ.AllocTensor<float>()); auto id = <:0|pipe.FetchEventID(V_MTE2):>;
        SetFlag<V_MTE2>(id); //!
        WaitFlag<V_MTE2>(id);""",
    ),
    Fault(39, "tails", "DataCopy(y[core * <:6|8:>], a, 8); //!", launch=TWO),
    Fault(
        39,
        "barrier",
        "if (core == 0) DataCopy(y, a, 8);\n<:|SyncAll();:> if (core == 1) DataCopy(y, a[8], 8); //!",
        launch=TWO,
    ),
    Fault(
        39,
        "atomic",
        "<:|SetAtomicAdd<float>();:>\nDataCopy(y, a[8 * core], 8); //!\nSetAtomicNone();",
        launch=TWO,
    ),
    warning(39, "equal", "if (<:true|core == 0:>) DataCopy(y, a, 8); //!", launch=TWO),
    Fault(
        40,
        "copy",
        """if (core == 1) DataCopy(y[64], a, 8); <:|SyncAll();:>
        if (core == 0) DataCopy(b, y[64], 8); //!
        Order<MTE2_V>(); if (core == 0) { Abs(a, b, 8); emit(a, 8); }""",
        launch=TWO,
    ),
    Fault(
        40,
        "scalar",
        """if (core == 0) { DataCopy(y, a, 8); <:|IBSet(flags, a.ReinterpretCast<int>(), 0, 1);:> return; }
        <:|IBWait(flags, a.ReinterpretCast<int>(), 0, 1);:>
        y.SetValue(64, y.GetValue(0)); //!""",
        launch=TWO,
    ),
    Fault(41, "line", "y.SetValue(core * <:15|16:>, 1); //!", launch=TWO),
    Fault(
        41,
        "barrier alone",
        f"if (core == 0) y.SetValue(0, 1);\n<:|{FLUSH}:> SyncAll(); if (core == 1) y.SetValue(1, 1); //!",
        launch=TWO,
    ),
    Fault(42, "own copy", f"y.SetValue(0, 1); <:|{FLUSH}:>\nDataCopy(a, y, 8); //!"),
    Fault(42, "write-back", f"y.SetValue(0, 1); <:|{FLUSH}:>\nDataCopy(y[8], a, 8); //!"),
    Fault(42, "reread", f"y.GetValue(0); DataCopy(y, a, 8); <:|{FLUSH}:>\ny.GetValue(0); //!"),
    Fault(
        42,
        "unflushed",
        f"if (core == 0) y.SetValue(0, 1); <:|{FLUSH}:> SyncAll();\nif (core == 1) y.GetValue(0); //!",
        launch=TWO,
    ),
    Fault(
        42,
        "changed by another core",
        f"""y.GetValue(0); SyncAll(); if (core == 0) DataCopy(y, a, 8); SyncAll(); <:|{FLUSH}:>
        if (core == 1) y.GetValue(0); //!""",
        launch=TWO,
    ),
    warning(43, "left on", "SetAtomicAdd<float>(); //!\n<:|DisableDmaAtomic();:>"),
    warning(
        43, "dtype", "SetAtomicMax<<:half|float:>>();\nDataCopy(y, a, 8); //!\nSetAtomicNone();"
    ),
    warning(
        43,
        "target",
        "<:|InitOutput(w, 8);:> SetAtomicAdd<float>();\nDataCopy(w, a, 8); //!\nSetAtomicNone();",
    ),
    warning(44, "counter", "SetMaskCount(); //!\n<:|SetMaskNorm();:>"),
    warning(44, "mask", "SetVectorMask<float>(0, 5); //!\n<:|ResetMask();:>"),
    warning(
        44, "call", "SetMaskCount(); <:|SetMaskNorm();:>\nAbs(b, a, 64, 2, {}); //!\nSetMaskNorm();"
    ),
    Fault(45, "idle core", "if (<:core == 0|true:>) SyncAll(); //!", launch=TWO),
    Fault(45, "too many", "SyncAll(); //!", launch={"blocks": 49}, corrected_launch={"blocks": 48}),
    Fault(
        45,
        "dirty flags",
        "SyncAll(<:x.ReinterpretCast<int>()|flags:>, a.ReinterpretCast<int>()); //!",
        launch=TWO,
    ),
    Fault(
        45,
        "no signal",
        "<:|IBSet(flags, a.ReinterpretCast<int>(), 0, 0);:>\nIBWait(flags, a.ReinterpretCast<int>(), 0, 0); //!",
    ),
    Fault(45, "polling", "while (y.GetValue(0) <:==|!=:> 0) {} //!", launch={"check": False}),
    warning(
        46,
        "late",
        "TPipe pipe; TBuf<> t; <:pipe.InitBuffer(t, 32);|:>\nInitGlobalMemory(y, 8, 0); //!",
        bare=True,
        launch={"enable": [46]},
    ),
    Fault(47, "key", "if (TILING_KEY_IS(<:1|3:>)) {} //!", bare=True, launch={"tiling_key": 3}),
    Fault(48, "ASSERT", 'ASSERT(core <:>|==:> 0 && "why"); //!'),
    Fault(
        48,
        "with a log",
        'ASCENDC_ASSERT(core <:>|==:> 0, { KERNEL_LOG(KERNEL_ERROR, "%d", core); }); //!',
    ),
    Fault(48, "assert", 'assert(core <:>|==:> 0, "core %d\\n", core); //!'),
    Fault(48, "Trap", "if (core <:==|>:> 0) Trap(); //!"),
    Fault(
        49, "barrier", f"{TYPE}(KERNEL_TYPE_<:AIV_ONLY|MIX_AIV_1_0:>);\nSyncAll(); //!", bare=True
    ),
    Fault(
        50,
        "groups",
        f"{MIXED} SyncAll<false>(); //!",
        bare=True,
        launch={"blocks": 25},
        corrected_launch={"blocks": 24},
    ),
    warning(
        51,
        "vector work",
        f"{MIXED} LocalTensor<float> t(TPosition::VECCALC, 0, 8);\n"
        "<:|if ASCEND_IS_AIV:> Duplicate(t, 1, 8); //!",
        bare=True,
        launch={"enable": [51]},
    ),
    Fault(
        52,
        "an idle sender",
        f"{MIXED} if ASCEND_IS_AIV {{ if (core <:==|>=:> 0) {SIGNAL}(3); }}\n"
        "if ASCEND_IS_AIC CrossCoreWaitFlag(3); //!",
        bare=True,
        also=(53,),
    ),
    warning(
        53,
        "no wait",
        f"{MIXED} if ASCEND_IS_AIV {SIGNAL}(3); //!\n<:|if ASCEND_IS_AIC CrossCoreWaitFlag(3);:>",
        bare=True,
    ),
    Fault(
        54,
        "a sender runs ahead",
        f"{MIXED} for (int i = 0; i < <:16|15:>; ++i) {{ if ASCEND_IS_AIV {SIGNAL}(3); //!\n"
        "if ASCEND_IS_AIC CrossCoreWaitFlag(3); }",
        bare=True,
    ),
    warning(
        55,
        "a taken id",
        f"{MIXED} if ASCEND_IS_AIV {SIGNAL}(<:12|3:>); //!\n"
        "if ASCEND_IS_AIC CrossCoreWaitFlag(<:12|3:>);",
        bare=True,
    ),
    Fault(
        56,
        "a flag overtakes a store",
        f"""{MIXED} if ASCEND_IS_AIC return;
        LocalTensor<float> t(TPosition::VECCALC, 0, 8);
        if (core == 0) {{ Duplicate(t, 1, 8); Order<V_MTE3>(); DataCopy(w, t, 8); }}
        CrossCoreSetFlag<1, <:PIPE_V|PIPE_MTE3:>>(0); CrossCoreWaitFlag(0);
        if (core == 1) DataCopy(t, w, 8); //!""",
        bare=True,
    ),
    Fault(
        32,
        "a flag that answers nothing",
        f"""{MIXED} if ASCEND_IS_AIC {{ <:|CrossCoreWaitFlag(0);:> CrossCoreSetFlag<2, PIPE_FIX>(1); <:CrossCoreWaitFlag(0);|:> return; }}
        LocalTensor<float> t(TPosition::VECCALC, 0, 8);
        Duplicate(t, 1, 8); Order<V_MTE3>(); DataCopy(w[16 * core], t, 8); {SIGNAL}(0); CrossCoreWaitFlag(1);
        Duplicate(t, 2, 8); //!""",
        bare=True,
    ),
    Fault(
        57,
        "no cubes",
        f"{TYPE}(KERNEL_TYPE_MIX_AIV_1_0);\nSyncAll<<:false|true:>>(); //!",
        bare=True,
    ),
]

# What is correct, though a simpler checker would object.
CORRECT = {
    "automatic order": "Abs(b, a, 8); Abs(a, b, 8); a.SetValue(0, a.GetValue(1)); DataCopy(y, a, 8);",
    "chain through the scalar unit": "DataCopy(a, x, 8); b.SetValue(0, a.GetValue(0)); Add(a, a, b, 8); emit(a, 8);",
    "a queue covers a TBuf": """DataCopy(a, x, 8); inQ.EnQue(inQ.AllocTensor<float>());
        auto t = inQ.DeQue<float>(); Abs(b, a, 8); inQ.FreeTensor(t);""",
    "hops": """TQueBind<TPosition::VECIN, TPosition::VECOUT, 1> q; pipe.InitBuffer(q, 1, 32);
        for (int i = 0; i < 3; ++i) {
          auto t = q.AllocTensor<float>(); DataCopy(t, x, 8); q.EnQue<TPosition::GM, TPosition::VECIN>(t);
          t = q.DeQue<TPosition::GM, TPosition::VECIN, float>(); Abs(t, t, 8);
          q.EnQue<TPosition::VECOUT, TPosition::GM, float>(t); t = q.DeQue<TPosition::VECOUT, TPosition::GM, float>();
          DataCopy(y[8 * i], t, 8); q.FreeTensor(t); }""",
    "garbage tail": """Duplicate(blank, 1, 5); Exp(a, blank, 64); Compare(b.ReinterpretCast<uint8_t>(), a, blank, CMPMODE::LT, 64);
        auto m = b.ReinterpretCast<uint16_t>(); Not(m, m, 4); Select(a, m, a, blank, VSEL_TENSOR_TENSOR_MODE, 64);
        Order<V_MTE3>(); DataCopyPad(y, a, {1, 20, 0, 0, 0});""",
    "garbage that is not selected": """Duplicate(b.ReinterpretCast<int>(), -1, 8);
        Select(a, b.ReinterpretCast<uint8_t>(), a, blank, VSEL_TENSOR_TENSOR_MODE, 64); emit(a, 64);""",
    "garbage tail through scalars": """Duplicate(blank, 1, 8);
        for (int i = 0; i < 16; ++i) a.SetValue(i, blank.GetValue(i) + b.GetValue(i)); DataCopy(y, a, 8);""",
    "garbage that is overwritten": "DataCopy(y, blank, 8); PipeBarrier<PIPE_MTE3>(); DataCopy(y, a, 8);",
    "garbage in the workspace": "DataCopy(w, blank, 8);",
    "integer garbage times zero": "auto i = blank.ReinterpretCast<int>(); Muls(i, i, 0, 8); emit(blank, 8);",
    "references": "for (int i = 0; i < 256; ++i) blank(i) = a(i) + blank.GetSize(); y(999) = blank.GetValue(3); DataCopy(y, blank, 256);",
    "raw pointers": """DataCopy(a, x, 8); auto* p = (__ubuf__ float*)a.GetPhyAddr(); auto* q = (float*)blank.GetPhyAddr();
        for (int i = 0; i < 8; ++i) q[i] = p[i]; DataCopy(y, blank, 8); DataCopy(y[8], a, 8);""",
    "atomic copies": "SetAtomicAdd<float>(); DataCopy(y, a, 8); DataCopy(y, b, 8); SetAtomicNone();",
    "compaction in place": "uint64_t kept; GatherMask(a, a, 1, false, 0, {1, 4, 8, 0}, kept); emit(a, kept);",
    "narrowing in place": "Cast(a.ReinterpretCast<half>(), a, CAST_NONE, 256); emit(a, 128);",
    "many queues": """TQue<TPosition::VECIN, 1> qs[12]; for (auto& q : qs) pipe.InitBuffer(q, 2, 32);
        qs[0].FreeTensor(qs[0].AllocTensor<float>());""",
    "scratch queues that are freed at the end": """TQue<TPosition::VECCALC, 1> qs[12];
        for (auto& q : qs) { pipe.InitBuffer(q, 1, 32); q.FreeTensor(q.AllocTensor<float>()); }""",
    "scratch queue": """TQue<TPosition::VECCALC, 1> q; pipe.InitBuffer(q, 1, 32);
        for (int i = 0; i < 3; ++i) { auto t = q.AllocTensor<float>(); Abs(t, a, 8); q.FreeTensor(t.ReinterpretCast<int>()); }""",
}

# The same, on two cores.
CORRECT_TOGETHER = {
    "tail read in place": """DataCopy(a, y[core * 5], 8); Order<MTE2_V>(); Abs(b, a, 8); Order<V_MTE3>();
        DataCopyPad(y[core * 5], b, {1, 20, 0, 0, 0});""",
    "software barrier": """DataCopy(w[8 * core], a, 8); SyncAll(flags, b.ReinterpretCast<int>());
        DataCopy(a, w, 16); Order<MTE2_MTE3>(); DataCopy(y[16 * core], a, 16);""",
    "fill, then add": """if (core == 0) InitGlobalMemory(w, 8, 0); SyncAll();
        SetAtomicAdd<float>(); DataCopy(w, a, 8); SetAtomicNone();""",
}
