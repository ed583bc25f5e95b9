// y = x + value, with the sum taken in FP32.
#include "infershape_elewise_util.h"
#include "register/op_def_registry.h"

namespace ops {

class Adds : public OpDef {
 public:
  explicit Adds(const char* name) : OpDef(name) {
    Input("x")
        .DataType(
            {ge::DT_FLOAT16, ge::DT_BF16, ge::DT_FLOAT, ge::DT_INT16, ge::DT_INT32, ge::DT_INT64})
        .FormatList({ge::FORMAT_ND});
    Attr("value").AttrType(REQUIRED).Float();
    Output("y").Follow("x");
    AICore().AddConfig("ascend950");
  }
};

OP_ADD(Adds);
IMPL_OP_INFERSHAPE(Adds).InferShape(Ops::Base::InferShape4Elewise);

}  // namespace ops
