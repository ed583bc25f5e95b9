// z = x * scale + y
#include "infershape_elewise_util.h"
#include "register/op_def_registry.h"

namespace ops {

class ScaleAdd : public OpDef {
 public:
  explicit ScaleAdd(const char* name) : OpDef(name) {
    // Entry i of every list makes row i, and the kernel is built once for each row.
    const std::vector<ge::DataType> dtypes{ge::DT_FLOAT, ge::DT_FLOAT16};
    const std::vector<ge::Format> formats{ge::FORMAT_ND, ge::FORMAT_ND};
    Input("x").ParamType(REQUIRED).DataType(dtypes).Format(formats).AutoContiguous();
    Input("y").ParamType(REQUIRED).DataType(dtypes).Format(formats).AutoContiguous();
    Attr("scale").AttrType(OPTIONAL).Float(2);
    Output("z").ParamType(REQUIRED).DataType(dtypes).Format(formats);
    AICore().AddConfig("ascend910b");
  }
};

OP_ADD(ScaleAdd);
IMPL_OP_INFERSHAPE(ScaleAdd).InferShape(Ops::Base::InferShape4Elewise);

}  // namespace ops
