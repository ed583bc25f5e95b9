// The older way to define tiling data. Here it is a plain struct, which a test can also fill.
#pragma once

#include <stdint.h>

#include <cstddef>
#include <cstring>

namespace optiling {

/// Each registration declares an overload on TilewrightRank<__COUNTER__>. Overload resolution
/// prefers the nearest base class, so a use finds the latest registration before it.
template <int N>
struct TilewrightRank : TilewrightRank<N - 1> {};
template <>
struct TilewrightRank<0> {};

}  // namespace optiling

#define BEGIN_TILING_DATA_DEF(Struct)                                        \
  struct Struct {                                                            \
    size_t GetDataSize() const { return sizeof *this; }                      \
    void SaveToBuffer(void* buffer, size_t capacity) const {                 \
      if (capacity >= sizeof *this) std::memcpy(buffer, this, sizeof *this); \
    }
#define TILING_DATA_FIELD_DEF(Type, name)       \
  Type name{};                                  \
  void set_##name(Type given) { name = given; } \
  Type get_##name() const { return name; }
#define TILING_DATA_FIELD_DEF_ARR(Type, count, name)                            \
  Type name[count]{};                                                           \
  void set_##name(const Type* given) { std::memcpy(name, given, sizeof name); } \
  Type* get_##name() { return name; }
#define TILING_DATA_FIELD_DEF_STRUCT(Struct, name) Struct name;
#define END_TILING_DATA_DEF \
  }                         \
  ;
#define REGISTER_TILING_DATA_CLASS(Op, Struct) \
  Struct* tilewright_tiling_struct(::optiling::TilewrightRank<__COUNTER__>);
