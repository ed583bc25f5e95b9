// The vendor's functions for querying dtypes and formats.
#include "base/dtypes.h"

#include "aclnn/spelling.h"
#include "aclnn/vendor_types.h"
#include "log/log.h"
#include "tilewright_host/opdev_utils.h"

using tilewright::ops::find_type;

namespace {

struct FormatInfo {
  ge::Format format;
  const char* name;
  bool is_blocked = false;
};

constexpr auto kFormats = std::to_array<FormatInfo>({
    {ge::FORMAT_ND, "ND"},
    {ge::FORMAT_NCHW, "NCHW"},
    {ge::FORMAT_NHWC, "NHWC"},
    {ge::FORMAT_HWCN, "HWCN"},
    {ge::FORMAT_NDHWC, "NDHWC"},
    {ge::FORMAT_NCDHW, "NCDHW"},
    {ge::FORMAT_NC, "NC"},
    {ge::FORMAT_NCL, "NCL"},
    {ge::FORMAT_NC1HWC0, "NC1HWC0", true},
    {ge::FORMAT_NDC1HWC0, "NDC1HWC0", true},
    {ge::FORMAT_FRACTAL_Z, "FRACTAL_Z", true},
    {ge::FORMAT_FRACTAL_Z_3D, "FRACTAL_Z_3D", true},
    {ge::FORMAT_FRACTAL_NZ, "FRACTAL_NZ", true},
});

FormatInfo info(ge::Format format) {
  const auto* const found = std::ranges::find(kFormats, format, &FormatInfo::format);
  return found != kFormats.end() ? *found : FormatInfo{format, "RESERVED"};
}

enum class Category : std::uint8_t { Other, Bool, Integer, Floating, Complex };

Category category_of(ge::DataType dtype) {
  using namespace tilewright;
  const auto* const type = find_type(dtype);
  if (type == nullptr) return Category::Other;
  if (type->name.starts_with("COMPLEX")) return Category::Complex;
  if (!type->dtype) return Category::Other;
  if (*type->dtype == DType::Bool) return Category::Bool;
  return is(*type->dtype, kFloats) ? Category::Floating : Category::Integer;
}

bool is_wide_unsigned(ge::DataType dtype) {
  return op::CheckType(dtype, {ge::DT_UINT16, ge::DT_UINT32, ge::DT_UINT64});
}

}  // namespace

namespace ge {

int GetSizeByDataType(DataType type) {
  const auto* const found = find_type(type);
  if (found == nullptr) return -1;
  return found->bits % 8 == 0 ? found->bits / 8 : 1000 + found->bits;
}

int64_t GetSizeInBytes(int64_t count, DataType type) {
  const auto* const found = find_type(type);
  if (found == nullptr || count < 0 || count > INT64_MAX / 256) return -1;
  return (count * found->bits + 7) / 8;
}

bool TypeUtils::GetDataTypeLength(DataType type, uint32_t& bytes) {
  const int size = GetSizeByDataType(type);
  if (size > 0) bytes = size;
  return size > 0;
}

std::string TypeUtils::DataTypeToSerialString(DataType type) {
  const auto* const found = find_type(type);
  return tilewright::text("DT_{}", found != nullptr ? found->name : "UNDEFINED");
}

std::string TypeUtils::FormatToSerialString(Format format) { return info(format).name; }

}  // namespace ge

std::string Ops::Base::ToString(ge::DataType type) { return to_text(type); }
std::string Ops::Base::ToString(ge::Format format) { return info(format).name; }

namespace op {

bool IsComplexType(DataType dtype) { return category_of(dtype) == Category::Complex; }
bool IsFloatingType(DataType dtype) { return category_of(dtype) == Category::Floating; }
bool IsIntegralType(DataType dtype, bool includesBool) {
  return category_of(dtype) == Category::Integer || (includesBool && dtype == ge::DT_BOOL);
}
bool IsPrivateFormat(Format format) { return info(format).is_blocked; }

DataType PromoteType(DataType a, DataType b) {
  if (a == b) return a;
  if (std::pair(category_of(a), TypeSize(a)) < std::pair(category_of(b), TypeSize(b)))
    std::swap(a, b);
  if (category_of(b) == Category::Other) return ge::DT_UNDEFINED;
  if (IsComplexType(a)) {
    if (b == ge::DT_DOUBLE) return ge::DT_COMPLEX128;
    return a == ge::DT_COMPLEX32 && (b == ge::DT_FLOAT || b == ge::DT_BF16) ? ge::DT_COMPLEX64 : a;
  }
  if (is_wide_unsigned(a) || is_wide_unsigned(b)) return ge::DT_UNDEFINED;
  if (category_of(a) != category_of(b) || TypeSize(a) != TypeSize(b)) return a;
  return IsFloatingType(a) ? ge::DT_FLOAT : ge::DT_INT16;
}

bool CanCast(DataType from, DataType to) {
  // DT_UNDEFINED is what PromoteType gives for dtypes that have no common type.
  return from != ge::DT_UNDEFINED && category_of(from) <= category_of(to);
}

ge::AscendString ToString(DataType dtype) { return to_text(dtype).c_str(); }
ge::AscendString ToString(Format format) { return info(format).name; }
ge::AscendString ToString(const std::initializer_list<DataType>& dtypes) {
  return ("[" + tilewright::join(dtypes) + "]").c_str();
}

}  // namespace op
