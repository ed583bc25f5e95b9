#include "aclnn/vendor_types.h"

#include "base/text.h"

namespace tilewright::ops {

std::vector<std::string> implied_dtype_flags(const std::vector<std::string>& flags) {
  std::vector<std::string> implied;
  for (const std::string& flag : flags) {
    const size_t equals = flag.find('=');
    if (!flag.starts_with("-DDTYPE_") || equals == std::string::npos) continue;
    const std::string start = "-DORIG_" + flag.substr(2, equals - 1);
    const auto* const type =
        std::ranges::find(kVendorTypes, flag.substr(equals + 1), &VendorType::in_kernels);
    const auto is_given = [&](const std::string& other) { return other.starts_with(start); };
    if (type == kVendorTypes.end() || std::ranges::any_of(flags, is_given)) continue;
    implied.push_back(text("{}DT_{}", start, type->name));
  }
  return implied;
}

}  // namespace tilewright::ops
