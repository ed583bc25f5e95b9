"""Operator folders in the styles that are published, from Python and from C++."""

import ml_dtypes
import numpy as np
import pytest
import torch

import tilewright as tw
from op_support import OPERATORS, write_folder
from test_cc import COMPILERS
from test_command import run, tilewright
from tilewright._chip.op_folder import OperatorFolder

# Several operators in one file, macro-style tiling, and headers from elsewhere.
PROJECT = {
    "include/log/log.h": "#define OP_LOGE(...) own_log()\ninline void own_log() {}\n",
    "ops/common/op_kernel/tools.h": """#include "kernel_operator.h"
template <class T> AscendC::GlobalTensor<T> Global(GM_ADDR at) { AscendC::GlobalTensor<T> g; g.SetGlobalBuffer((T*)at); return g; }
""",
    "ops/several/op_host/several.cpp": """
#include "log/log.h"
#include "register/op_def.h"
#include "register/tilingdata_base.h"
#include "tiling/tiling_api.h"
using namespace AscendC; using namespace ge; using namespace std;
static uint32_t Ceil(uint32_t a, uint32_t b) { return (a + b - 1) / b; }
namespace optiling {
BEGIN_TILING_DATA_DEF(Sizes)
TILING_DATA_FIELD_DEF(bool, flag) TILING_DATA_FIELD_DEF(int64_t, count) TILING_DATA_FIELD_DEF_ARR(float, 3, terms)
TILING_DATA_FIELD_DEF_STRUCT(UnPadTiling, unpad) TILING_DATA_FIELD_DEF(uint16_t, last)
END_TILING_DATA_DEF
REGISTER_TILING_DATA_CLASS(RMSMix, Sizes)
REGISTER_TILING_DATA_CLASS(Im2Keep, Sizes)
static graphStatus Tile(gert::TilingContext* context) {
  Sizes sizes;
  sizes.set_count(context->GetInputTensor(0)->GetShapeSize());
  UnPadTilingFunc(ge::Shape({4, 5}), 0, 4, sizes.unpad);
  if (const gert::RuntimeAttrs* attrs = context->GetAttrs(); attrs->GetAttrNum() > 0) {
    if (*attrs->GetAttrPointer<int32_t>(0) < 0) { OP_LOGE("refused"); return GRAPH_FAILED; }
    float terms[] = {float(*attrs->GetInt(0)), float(attrs->GetListInt(1)->GetData()[1] + strlen(attrs->GetAttrPointer<char>(2))),
                     float(context->GetRequiredInputTensor(3)->GetData<int64_t>()[0])};
    sizes.set_terms(terms);
    sizes.set_flag(context->GetOptionalInputShape(2) != nullptr);
    sizes.set_last(context->GetComputeNodeInputNum());
  }
  sizes.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
  context->GetRawTilingData()->SetDataSize(sizes.GetDataSize());
  context->SetTilingKey(Ceil(5, 2));
  return context->SetBlockDim(1);
}
}
namespace ops {
struct RMSMix : OpDef { explicit RMSMix(const char* name) : OpDef(name) {
  this->Input("acc").DataType({DT_FLOAT}).Format({FORMAT_ND}).UnknownShapeFormat({FORMAT_ND});
  this->Input("list").ParamType(DYNAMIC).DataType({DT_FLOAT}).Format({FORMAT_ND});
  this->Attr("n").Int();
  this->Input("bias").ParamType(OPTIONAL).DataTypeList({DT_INT32, DT_INT8}).FormatList({FORMAT_ND});
  this->Input("offsets").DataType({DT_INT64}).Format({FORMAT_ND}).ValueDepend(REQUIRED);
  this->Input("default").Scalar().To("acc");
  this->Attr("pair").AttrType(OPTIONAL).ListInt({0, 100});
  this->Attr("word").AttrType(OPTIONAL).String("ab");
  this->Output("acc").DataType({DT_FLOAT}).Format({FORMAT_ND});
  this->Output("seen").DataType({DT_INT32}).Format({FORMAT_ND}).InitValue(7);
  this->AICore().SetTiling(optiling::Tile).AddConfig("ascend310b").AddConfig("ascend910_93");
}};
OP_ADD(RMSMix);
struct Im2Keep : OpDef { explicit Im2Keep(const char* name) : OpDef(name) {
  this->Input("x").DataType({DT_INT32}).Format({FORMAT_ND});
  this->Output("y").Follow("x").OutputShapeDependOnCompute();
  OpAICoreConfig config;
  config.DynamicShapeSupportFlag(true).ExtendCfgInfo("opFile.value", "positive");
  this->AICore().SetTiling(optiling::Tile).AddConfig("ascend910b", config);
}};
OP_ADD(Im2Keep);
}
""",
    "ops/several/op_kernel/rms_mix.cpp": """static_assert(sizeof(Sizes) == 40);
#include "tools.h"
static_assert(ORIG_DTYPE_ACC_REF == DT_FLOAT && FORMAT_ACC == FORMAT_ND && sizeof(DTYPE_ACC_REF) == 4);
extern "C" __global__ __aicore__ void rms_mix(GM_ADDR acc, GM_ADDR list, GM_ADDR bias, GM_ADDR, GM_ADDR scalar, GM_ADDR out, GM_ADDR seen, GM_ADDR workspace, GM_ADDR tiling) {
  GET_TILING_DATA(sizes, tiling);
  if (workspace == nullptr || acc != out || !TILING_KEY_IS(3) || sizes.flag != (bias != nullptr)) return;
  AscendC::ListTensorDesc members(list);
  float sum = sizes.terms[0] + sizes.terms[1] + sizes.terms[2] + *(float*)scalar + (bias ? *(DTYPE_BIAS*)bias : 0);
  for (uint32_t i = 0; i < members.GetSize(); ++i) sum += *members.GetDataPtr<float>(i);
  for (int i = 0; i < sizes.count; ++i) ((float*)out)[i] += sum;
  *(int*)seen = sizes.last * 100 + sizes.unpad.srcHeight * 10 + sizes.unpad.srcWidth;
}""",
    "ops/several/op_kernel/positive.cpp": """#include "tools.h"
extern "C" __global__ __aicore__ void im2_keep(GM_ADDR x, GM_ADDR y, GM_ADDR shape, GM_ADDR, GM_ADDR tiling) {
  GET_TILING_DATA(sizes, tiling);
  uint64_t kept = 0;
  for (int i = 0; i < sizes.count; ++i) if (int v = Global<int>(x).GetValue(i); v > 0) ((int*)y)[kept++] = v;
  ((uint64_t*)shape)[0] = 1 | 1U << 31; ((uint64_t*)shape)[1] = kept;
}""",
    "main.cpp": f"""#include "{OPERATORS}/device.h"
#include "aclnnop/aclnn_rms_mix.h"
#include "aclnn/aclnn_im2_keep.h"
int main() {{
  DeviceTensor<float> acc(ACL_FLOAT, {{2}}, {{1, 2}}), member(ACL_FLOAT, {{1}}, {{1000}});
  DeviceTensor<int> seen(ACL_INT32, {{2}}, {{0, 0}}), x(ACL_INT32, {{2}}, {{-1, 4}});
  const aclTensor* members[] = {{member.Get()}}; int64_t numbers[] = {{20, 300}}; int half = 5;
  aclIntArray* array = aclCreateIntArray(numbers, 2);
  Call(aclnnRMSMixGetWorkspaceSize, aclnnRMSMix, acc.Get(), aclCreateTensorList(members, 1), nullptr, array, aclCreateScalar(&half, ACL_INT32), 1, array, "abc", seen.Get());
  Print("acc", acc.Values()); Print("seen", seen.Values());
  Call(aclnnIm2KeepGetWorkspaceSize, aclnnIm2Keep, x.Get(), seen.Get());
  int64_t* dims; uint64_t rank; aclGetViewShape(seen.Get(), &dims, &rank);
  Print("kept", std::vector<int64_t>{{dims[0], seen.Values()[0]}});
  aclOpExecutor* executor;
  std::printf("%d %d\\n", aclnnIm2KeepGetWorkspaceSize(acc.Get(), seen.Get(), &rank, &executor), aclnnIm2KeepGetWorkspaceSize(nullptr, seen.Get(), &rank, &executor));
}}""",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("project") / "a 项目", PROJECT)


def test_every_kind_of_parameter(project):
    op = tw.load_op(project / "ops/several", "rms_mix", include=[project / "include"])
    assert (op.name, op.chip, op.attributes) == ("RMSMix", "910C", ("n", "pair", "word"))
    whole, seen = torch.zeros(4), torch.zeros(2, dtype=torch.int32)
    acc, members = whole[::2], [torch.tensor([1000.0]), torch.full((2, 2), 2000.0)]
    results = op(acc, members, None, [20], 0.5, n=1, out=[None, seen])
    assert results[0] is acc
    assert whole.tolist() == [3123.5, 0, 3123.5, 0]
    assert seen.tolist() == [545, 7]
    op(acc, members[:1], np.int8(-3), [0], 0, 0, (0, 0), word="", out=[None, seen])
    assert whole[0] == 3123.5 + 997

    given = (acc, members, None, [20], 0.5)
    for options, message in [
        ({"n": 1}, "infers no shape for 'seen'"),
        ({"out": [None, seen]}, "'n' is missing"),
        ({"n": 1.5}, "'n' must be an integer"),
        ({"m": 1}, "takes acc, list, bias"),
        ({"n": 1, "out": [None, whole]}, "no row with the dtypes"),
    ]:
        with pytest.raises(tw.UserError, match=message):
            op(*given, **options)
    with pytest.raises(tw.ascendc.Refusal, match="the tiling of RMSMix refuses"):
        op(*given, n=-1, out=[None, seen])
    assert whole[0] == 3123.5 + 997


def test_a_shape_that_the_kernel_decides(project):
    with pytest.raises(tw.UserError, match="name one: Im2Keep, RMSMix"):
        tw.load_op(project / "ops/several")
    keep = tw.load_op(project / "ops/several", "Im2Keep", include=project / "include")
    assert keep(np.array([[3, -1], [0, 9]], "i4")).tolist() == [3, 9]
    assert keep.launch(np.zeros(0, "i4")).report is None


@pytest.mark.parametrize("compiler", COMPILERS)
def test_the_generated_api(project, tmp_path, compiler):
    words = ["--op", project / "ops/several", "-I", project / "include", project / "main.cpp"]
    tilewright("cc", *words, "-o", tmp_path / "a", TILEWRIGHT_CXX=compiler)
    expected = "acc: 1330 1331\nseen: 445 7\nkept: 1 4\n161002 161001\n"
    assert run(tmp_path / "a", TILEWRIGHT_LOG="off", TILEWRIGHT_CXX=compiler) == expected


# A folder for each chip, class-style tiling, template keys, and most kinds of node.
GRAPH = {
    "math/blend/CMakeLists.txt": """set(CHIPS "ascend910b" "ascend950")  # ACLNNTYPE none
add_all_modules_sources(OPTYPE blend ACLNNTYPE aclnn_exclude COMPUTE_UNIT ${CHIPS} TILING_DIR "old" "arch35")""",
    "math/blend/op_host/old/blend_tiling.cpp": """#include "register/op_impl_registry.h"
#include "op_common/log/log.h"
IMPL_OP_OPTILING(Blend).Tiling([](gert::TilingContext* context) {
  OP_LOGE_FOR_INVALID_SHAPE_WITH_REASON(context->GetNodeName(), "x", Ops::Base::ToString(context->GetInputShape(0)->GetOriginShape()), "too old");
  OP_LOGE(context, "%s and %d", 1.5, std::string("text"));
  return ge::GRAPH_FAILED; });""",
    "math/blend/op_host/blend_def.cpp": """#include "register/op_def_registry.h"
#include "op_host/infershape_broadcast_util.h"
namespace ops {
struct Blend : OpDef { explicit Blend(const char* name) : OpDef(name) {
  for (const char* input : {"x", "y", "s"}) Input(input).DataType({ge::DT_FLOAT, ge::DT_BF16, ge::DT_INT64}).FormatList({ge::FORMAT_ND});
  Attr("mode").AttrType(OPTIONAL).Int(30);
  Output("z").Follow("x", FollowType::DTYPE); Output("copy").Follow("x", FollowType::DTYPE);
  AICore().AddConfig("ascend950").AddConfig("ascend910b");
}};
OP_ADD(Blend);
static ge::graphStatus Infer(gert::InferShapeContext* c) { auto status = Ops::Base::InferShape4Broadcast(c); *c->GetOutputShape(1) = *c->GetOutputShape(0); return status; }
IMPL_OP_INFERSHAPE(Blend).InferShape(Infer).InferDataType([](gert::InferDataTypeContext* c) { return c->SetOutputDataType(0, ge::DT_INT8); });
}""",
    "math/blend/op_kernel/arch35/blend_dag.h": """#include "atvoss/util/vec.h"
#include "atvoss/broadcast/broadcast_base_struct.h"
namespace BlendOp {
using namespace Ops::Base; using namespace AscendC;
template <class T> struct Magnitude : Vec::ElemwiseUnaryOP<T, T> {
  __aicore__ inline Magnitude(LocalTensor<T>& dst, LocalTensor<T>& src, uint32_t count) {
#ifdef __CCE_AICORE__
    auto *from = (__ubuf__ T*)src.GetPhyAddr(), *to = (__ubuf__ T*)dst.GetPhyAddr();
    __VEC_SCOPE__ { MicroAPI::RegTensor<T> r;
      for (uint16_t i = 0, rounds = CeilDivision(count, 64); i < rounds; ++i) {
        MicroAPI::MaskReg m = MicroAPI::UpdateMask<T>(count);
        MicroAPI::DataCopy(r, from + 64 * i); MicroAPI::Abs(r, r, m); MicroAPI::DataCopy(to + 64 * i, r, m); } }
#endif
  } };
template <class T> struct Graph {
  using X = Bind<Vec::Cast<float, T, 1>, Bind<Vec::CopyInBrc<T>, Placeholder::In0<T>>>;
  using RawY = Bind<Vec::Brc<T>, Bind<Vec::CopyIn<T>, Placeholder::In1<T>>>;
  using Y = Bind<Vec::Cast<float, T, 1>, RawY>;
  using S = Bind<Vec::Cast<float, T, 1>, Bind<Vec::CopyIn<T>, Placeholder::In2<T, Placeholder::ScalarAttr<true>>>>;
  using Half = MAKE_CONST(float, -0.5);
  using Scale = Bind<Vec::Muls<float>, S, Half>;
  using Mask = Bind<Vec::Compare<uint8_t, float, 1>, X, Y>;
  using Chosen = Bind<Vec::Select<uint8_t, float, 1>, Mask, Bind<Vec::Subs<float>, Scale, Bind<Magnitude<float>, X>>, Placeholder::Var<float, 1>>;
  using Sum = Bind<Vec::FusedMulAdd<float>, Chosen, Y, Bind<Vec::Duplicate<float>, Placeholder::Var<float, 0>>>;
  using Dag = DAGSch<Elems<Bind<Vec::CopyOut<T>, Placeholder::Out0<T>, Bind<Vec::Cast<T, float, 1>, Sum>>, Bind<Vec::CopyOut<T>, Placeholder::Out1<T>, RawY>>, void, MemOptCfg<MemLevel::LEVEL_2>>;
  static_assert(Dag::InputSize == 3 && Dag::OutputSize == 2 && Dag::VarSize == 2 && Dag::MinDtypeBytes == 1);
};
ASCENDC_TPL_ARGS_DECL(Blend, ASCENDC_TPL_UINT_DECL(mode, ASCENDC_TPL_2_BW, ASCENDC_TPL_UI_MIX, 1, 10, 11, 30), ASCENDC_TPL_BOOL_DECL(flag, 0, 1),
  BRC_NDDMA_SCH_MODE_KEY_DECL(schMode),);
ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_KERNEL_TYPE_SEL(ASCENDC_TPL_AIV_ONLY), ASCENDC_TPL_UINT_SEL(mode, ASCENDC_TPL_UI_LIST, 30),
  ASCENDC_TPL_BOOL_SEL(flag, 1), BRC_NDDMA_SCH_MODE_KEY_SEL(schMode)),);
}""",
    "math/blend/op_host/arch35/blend_tiling.cpp": """#include "math/blend/op_kernel/arch35/blend_dag.h"
#include "op_host/math_tiling_templates_registry.h"
#include "op_host/tiling_base_util.h"
#include "tiling/broadcast/broadcast_tiling.h"
using namespace BlendOp;
struct Info { uint64_t ub; };
template <bool capable> struct Tiling : TilingBaseClass {
  using TilingBaseClass::TilingBaseClass;
  ge::graphStatus GetShapeAttrsInfo() override { return memset_s(&mode, 8, 0, 8) == EOK ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED; }
  ge::graphStatus GetPlatformInfo() override { return context_->GetCompileInfo<Info>()->ub == 248 << 10 ? 0 : ge::GRAPH_FAILED; }
  bool IsCapable() override { return capable && IsRegbaseSocVersion(context_); }
  ge::graphStatus DoOpTiling() override {
    BroadcastBaseTiling<Graph<int64_t>::Dag> tiling(context_, static_cast<uint32_t>(BROADCAST_KERNEL_TYPE::KERNEL_TYPE_NDDMA));
    tiling.SetScalar(2.0f); const auto status = tiling.DoTiling(); tiling.SetScalar(7.0f);
    mode = tiling.GetSchMode(); return status; }
  ge::graphStatus DoLibApiTiling() override { return 0; }
  ge::graphStatus GetWorkspaceSize() override { return 0; }
  ge::graphStatus PostTiling() override { return 0; }
  uint64_t GetTilingKey() const override { return GET_TPL_TILING_KEY(*context_->GetAttrs()->GetInt(0), true, mode); }
  uint64_t mode;
};
REGISTER_OPS_TILING_TEMPLATE(Blend, Tiling<true>, 2);
REGISTER_OPS_TILING_TEMPLATE(Blend, Tiling<false>, 1);
static ge::graphStatus Tile(gert::TilingContext* c) { return Ops::Math::OpTiling::TilingRegistry::GetInstance().DoTilingImpl(c); }
static ge::graphStatus Parse(gert::TilingParseContext* c) { c->GetCompiledInfo<Info>()->ub = GetUbSize(c); return 0; }
IMPL_OP_OPTILING(Blend).Tiling(Tile).TilingParse<Info>(Parse);""",
    "math/blend/op_kernel/blend_apt.cpp": """#include "kernel_operator.h"
#include "arch35/blend_dag.h"
#include "atvoss/broadcast/broadcast_sch.h"
using namespace Ops::Base;
template <int mode, bool flag, uint64_t schMode, int spare = 5>
__global__ __aicore__ void blend(GM_ADDR x, GM_ADDR y, GM_ADDR s, GM_ADDR z, GM_ADDR copy, GM_ADDR, GM_ADDR tiling) {
  static_assert(mode == 30 && flag && spare == 5);
  BroadcastSch<schMode, typename BlendOp::Graph<DTYPE_X>::Dag> sch(tiling);
  sch.Process(x, y, s, z, copy);
}""",
}


@pytest.fixture(scope="module")
def blend(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("repository"), GRAPH) / "math/blend"


@pytest.mark.parametrize(
    ("dtype", "compiler"), list(zip(["f4", "i8", ml_dtypes.bfloat16], COMPILERS * 3, strict=False))
)
def test_a_graph_on_random_broadcasts(blend, dtype, compiler, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CXX", compiler)
    op = tw.load_op(blend, chip="950")
    rng = np.random.default_rng(0)
    for _ in range(40):
        shape = rng.choice(
            [1, 2, 3, 5, 33, 700], rng.integers(0, 9), p=[0.2, 0.3, 0.2, 0.1, 0.1, 0.1]
        )
        while shape.prod() > 300_000:
            shape = shape[1:]
        x, y = (
            rng.integers(-9, 9, np.where(rng.random(shape.size) < 0.4, 1, shape)).astype(dtype)
            for _ in "xy"
        )
        result = op.launch(x, y, np.array([6], dtype), strict=True)
        assert not result.report.findings, result.report
        assert result.tiling.key == 2 + 4
        a, b = np.broadcast_arrays(x.astype("f4"), y.astype("f4"))
        assert np.array_equal(result.outputs[0], np.where(a > b, -3 - abs(a), 7) + 2 * b)
        assert np.array_equal(result.outputs[1], b)


def test_a_chip_s_own_definition_replaces_the_shared_one(tmp_path):
    files = {"op_host/all.cpp": "OP_ADD(Own);", "op_host/arch35/own_def.cpp": "OP_ADD(Own);"}
    folder = write_folder(tmp_path, files)
    for chip, wanted in [("910B", "all.cpp"), ("950", "own_def.cpp")]:
        assert [one.name for one in OperatorFolder(folder, chip).host_sources()] == [wanted]


def test_keys_and_chips(blend):
    x = np.ones(1, "f4")
    with pytest.raises(tw.UserError, match="key is 5, and ASCENDC_TPL_SEL selects no such"):
        tw.load_op(blend, chip="950")(x, x, x, mode=11)
    with pytest.raises(
        tw.ascendc.Refusal, match=r"x cannot be \[1\]: too old\nBlend: 1.500000 and text"
    ):
        tw.load_op(blend)(x, x, x)


def test_torch_tensors_come_back_as_torch_tensors():
    x, y = torch.randn(2, 50, 3).bfloat16()
    result = tw.load_op(OPERATORS / "axpy")(x.T, y[:, 0], alpha=2)
    assert torch.equal(result, (x.T.float() + 2 * y[:, 0].float()).bfloat16())
