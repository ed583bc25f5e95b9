#include "../../device.h"
#include "aclnnInner_adds.h"

template <typename T>
std::vector<T> Adds(aclDataType dtype, T element, double value) {
  const DeviceTensor<T> x(dtype, {1}, {element});
  const DeviceTensor<T> y(dtype, {1}, {0});
  Call(aclnnInnerAddsGetWorkspaceSize, aclnnInnerAdds, x.Get(), value, y.Get());
  return y.Values();
}

int main() {
  Check(aclInit(nullptr));
  const aclFloat16 sum = Adds(ACL_FLOAT16, aclFloatToFloat16(2048), 1)[0];
  Print("FP16 2048 + 1", std::vector{aclFloat16ToFloat(sum)});
  const uint32_t bits = Adds<uint16_t>(ACL_BF16, 0x4380, 3)[0] << 16;
  Print("BF16 256 + 3", std::vector{__builtin_bit_cast(float, bits)});
  Print("FP32 1.5 + 0.25", Adds(ACL_FLOAT, 1.5F, 0.25));
  Print("INT16 32767 + 1", Adds<int16_t>(ACL_INT16, 32767, 1));
  Print("INT32 16777217 + 0", Adds(ACL_INT32, 16777217, 0));
  Print("INT32 -3 + 0.5", Adds(ACL_INT32, -3, 0.5));
  Print("INT64 2**40 + 1 + 0", Adds(ACL_INT64, (int64_t{1} << 40) + 1, 0));
  return aclFinalize();
}
