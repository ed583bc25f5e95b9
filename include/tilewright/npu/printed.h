// The arguments of a printf. Each carries its type, so a wrong conversion does no harm.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <type_traits>

#pragma GCC visibility push(default)

namespace tilewright::npu {

struct Printed {
  enum class Kind : std::uint8_t { Signed, Unsigned, Real, Text, Pointer };
  Kind kind = Kind::Signed;
  std::uint64_t integer = 0;
  int bytes = 8;
  double real = 0;
  const char* text = nullptr;
};

template <class T>
Printed printed(const T& value) {
  using Kind = Printed::Kind;
  if constexpr (std::is_convertible_v<const T&, const char*>) {
    const char* const text = value;
    return {Kind::Text, reinterpret_cast<std::uintptr_t>(text), 8, 0, text};
  } else if constexpr (std::is_pointer_v<std::decay_t<T>>) {
    return {Kind::Pointer, reinterpret_cast<std::uintptr_t>(value)};
  } else if constexpr (!std::is_convertible_v<T, double> && !std::is_enum_v<T>) {
    return printed("(an object)");
  } else if constexpr (std::is_floating_point_v<T> || (std::is_class_v<T> && sizeof(T) == 2)) {
    return {Kind::Real, 0, 8, static_cast<double>(value)};
  } else {
    const auto integer = static_cast<std::int64_t>(value);
    return {std::is_unsigned_v<T> ? Kind::Unsigned : Kind::Signed,
            static_cast<std::uint64_t>(integer), std::is_class_v<T> ? 8 : int{sizeof(T)},
            static_cast<double>(integer)};
  }
}

}  // namespace tilewright::npu

#pragma GCC visibility pop
