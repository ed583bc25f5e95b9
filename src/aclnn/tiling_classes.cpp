// Packs tiling data that was defined with BEGIN_TILING_DATA_DEF, in the layout that a compiler
// gives to the kernel's plain struct.
#include "aclnn/registry.h"
#include "base/check.h"
#include "base/integers.h"

namespace tilewright::ops {
namespace {

using optiling::TilingDef;

const char* place_of(const TilingDef& object, const TilingDef::Field& field) {
  return reinterpret_cast<const char*>(&object) + field.place;
}

const TilingDef* nested_in(const TilingDef& object, const TilingDef::Field& field) {
  return field.type.empty() ? reinterpret_cast<const TilingDef*>(place_of(object, field)) : nullptr;
}

struct Packed {
  void align(size_t to) {
    bytes.resize(round_up(count(bytes), static_cast<std::int64_t>(to)));
    alignment = std::max(alignment, to);
  }

  std::string bytes;
  size_t alignment = 1;
};

Packed pack(const TilingDef& object) {
  Packed whole;
  for (const TilingDef::Field& field : object.tw_fields) {
    const TilingDef* const nested = nested_in(object, field);
    const Packed part =
        nested != nullptr
            ? pack(*nested)
            : Packed{{place_of(object, field), field.bytes * std::max<size_t>(field.count, 1)},
                     field.bytes};
    whole.align(part.alignment);
    whole.bytes += part.bytes;
  }
  whole.align(whole.alignment);
  return whole;
}

void define(const TilingDef& object, TilingStruct& result) {
  std::string members;
  for (const TilingDef::Field& field : object.tw_fields) {
    const TilingDef* const nested = nested_in(object, field);
    if (nested != nullptr) define(*nested, result);
    members += text(" {} {}{};", nested != nullptr ? nested->tw_name : field.type, field.name,
                    field.count == 0 ? "" : text("[{}]", field.count));
  }
  result.definitions.emplace_back(object.tw_name,
                                  text("struct {} {{} };", object.tw_name, members));
}

}  // namespace

bool add_tiling_class(const char* name, const TilingDef& sample) {
  define(sample,
         Library::current().tiling_structs.emplace_back(TilingStruct{name, sample.tw_name, {}}));
  return true;
}

}  // namespace tilewright::ops

size_t optiling::TilingDef::GetDataSize() const {
  return tilewright::ops::pack(*this).bytes.size();
}

void optiling::TilingDef::SaveToBuffer(void* buffer, size_t capacity) const {
  const std::string bytes = tilewright::ops::pack(*this).bytes;
  if (buffer != nullptr && bytes.size() <= capacity)
    bytes.copy(static_cast<char*>(buffer), bytes.size());
}
