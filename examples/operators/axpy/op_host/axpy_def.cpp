// y = x1 + alpha * x2, with broadcasting, and rounded once in FP32.
#include "infershape_broadcast_util.h"
#include "register/op_def_registry.h"

namespace ops {

class Axpy : public OpDef {
 public:
  explicit Axpy(const char* name) : OpDef(name) {
    Input("x1")
        .DataType({ge::DT_BF16, ge::DT_FLOAT16, ge::DT_FLOAT, ge::DT_INT32})
        .FormatList({ge::FORMAT_ND});
    Input("x2").Follow("x1", FollowType::DTYPE);
    Attr("alpha").AttrType(REQUIRED).Float();
    Output("y").Follow("x1", FollowType::DTYPE);
    AICore().AddConfig("ascend950");
  }
};

OP_ADD(Axpy);
IMPL_OP_INFERSHAPE(Axpy).InferShape(Ops::Base::InferShape4Broadcast);

}  // namespace ops
