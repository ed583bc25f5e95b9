#include <npu_cpp_extension.h>
#include <torch/extension.h>

namespace {

at::Tensor scale_add(const at::Tensor& x, const at::Tensor& y, double scale) {
  const at::Tensor z = at::empty(x.sizes(), x.options());
  EXEC_NPU_CMD_EXT(aclnnScaleAdd, x, y, scale, z);
  return z;
}

at::Tensor row_sum(const at::Tensor& x) {
  const at::Tensor y = at::empty({x.size(0)}, x.options());
  EXEC_NPU_CMD_EXT(aclnnRowSum, x, y);
  return y;
}

}  // namespace

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module) {
  module.def("scale_add", scale_add).def("row_sum", row_sum);
}
