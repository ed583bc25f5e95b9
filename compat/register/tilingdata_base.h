// Tiling data that is defined with BEGIN_TILING_DATA_DEF. On the host, the macros make a class that
// records its fields. From that list we pack the values, and generate the plain struct that the
// kernel is built with.
#pragma once

#ifdef __CCE_AICORE__
#include "tilewright_kernel/tiling_struct.h"
#else

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <type_traits>
#include <vector>

#include "tilewright_host/unique_name.h"

namespace optiling {

class TilingDef {
 public:
  struct Field {
    const char* name;
    std::string type;  ///< Empty for a nested class.
    size_t bytes;
    size_t count;          ///< 0 unless it is an array.
    std::ptrdiff_t place;  ///< The field's byte offset from the TilingDef.
  };

  explicit TilingDef(const char* name) : tw_name(name) {}

  size_t GetDataSize() const;
  /// Writes nothing if the capacity is too small.
  void SaveToBuffer(void* buffer, size_t capacity) const;

  template <typename T>
  bool tw_add(const char* name, const T* value, size_t count) {
    if constexpr (std::is_base_of_v<TilingDef, T>) {
      tw_fields.push_back({name, "", 0, 0, place_of(static_cast<const TilingDef*>(value))});
    } else {
      static_assert(std::is_arithmetic_v<T>, "a field of tiling data is a number");
      const char* const family = std::is_floating_point_v<T> ? "float"
                                 : std::is_signed_v<T>       ? "int"
                                                             : "uint";
      std::string type = family + std::to_string(8 * sizeof(T)) + "_t";
      if (std::is_same_v<T, bool>) type = "bool";
      if (std::is_same_v<T, double>) type = "double";
      tw_fields.push_back({name, type, sizeof(T), count, place_of(value)});
    }
    return true;
  }

  const char* tw_name;
  std::vector<Field> tw_fields;

 private:
  std::ptrdiff_t place_of(const void* member) const {
    return static_cast<const char*>(member) - reinterpret_cast<const char*>(this);
  }
};

}  // namespace optiling

namespace tilewright::ops {

/// `name` is the operator's type, with _KEY after it if the class serves one tiling key.
bool add_tiling_class(const char* name, const optiling::TilingDef& sample);

}  // namespace tilewright::ops

#define TW_FIELD(name, address, count) bool tw_listed_##name = tw_add(#name, address, count);

#define BEGIN_TILING_DATA_DEF(Class)           \
  class Class : public ::optiling::TilingDef { \
   public:                                     \
    Class() : TilingDef(#Class) {}
#define TILING_DATA_FIELD_DEF(Type, name)          \
  Type name##_{};                                  \
  void set_##name(Type given) { name##_ = given; } \
  Type get_##name() const { return name##_; }      \
  TW_FIELD(name, &name##_, 0)
#define TILING_DATA_FIELD_DEF_ARR(Type, count, name)                                   \
  Type name##_[count]{};                                                               \
  void set_##name(const Type* given) { std::memmove(name##_, given, sizeof name##_); } \
  Type* get_##name() { return name##_; }                                               \
  TW_FIELD(name, +name##_, count)
#define TILING_DATA_FIELD_DEF_STRUCT(Class, name) \
  Class name;                                     \
  TW_FIELD(name, &name, 0)
#define END_TILING_DATA_DEF \
  }                         \
  ;
#define REGISTER_TILING_DATA_CLASS(Op, Class)         \
  [[maybe_unused]] static const bool TW_UNIQUE_NAME = \
      ::tilewright::ops::add_tiling_class(#Op, Class());

#endif
