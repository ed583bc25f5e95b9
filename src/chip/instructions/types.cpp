#include "chip/instructions/types.h"

#include <vector>

#include "base/dtypes.h"
#include "base/text.h"

namespace tilewright::npu {

std::string to_text(Type type) {
  constexpr std::array kNarrowNames{"fp8_e4m3fn_t", "fp8_e5m2_t",   "hifloat8_t",
                                    "fp8_e8m0_t",   "fp4x2_e2m1_t", "fp4x2_e1m2_t"};
  if (type.is_narrow_float()) return kNarrowNames[static_cast<size_t>(type.encoding) - 1];
  if (type.encoding == Encoding::Complex) return text("complex{}", type.bits);
  return type.bits == 4 ? "int4b_t" : std::string(info(type.dtype).ascendc_name);
}

std::string names_of(Types types) {
  std::vector<std::string_view> names;
  for (const DTypeInfo& row : kDTypes) {
    if ((only(row.dtype) & types) != 0) names.push_back(row.ascendc_name);
  }
  return join(names);
}

}  // namespace tilewright::npu
