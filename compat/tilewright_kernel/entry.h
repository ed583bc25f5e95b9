// Describes a kernel's entry to the loader, which includes this before the kernel's own source.
#pragma once

#include <utility>

#include "tilewright/npu/entry.h"
#include "tilewright_kernel/bridge.h"
#include "tilewright_kernel/tilings.h"

namespace tilewright::compat {

template <class T>
constexpr EntryParameter parameter_for() {
  using Kind = EntryParameter::Kind;
  using Pointee = std::remove_cv_t<std::remove_pointer_t<T>>;
  constexpr bool kIsNumber = std::is_convertible_v<Pointee, double> || std::is_enum_v<Pointee>;
  const Type type = type_of<std::conditional_t<kIsNumber, Pointee, std::uint8_t>>();
  return {std::is_pointer_v<T> ? Kind::Pointer
          : kIsNumber          ? Kind::Number
                               : Kind::Struct,
          type, sizeof(T)};
}

template <class T>
T argument(const void* bytes) {
  T value;
  std::memcpy(static_cast<void*>(&value), bytes, sizeof value);
  return value;
}

template <class... Parameters, std::size_t... I>
Entry entry_with(void (*kernel)(Parameters...), std::index_sequence<I...>) {
  static constexpr EntryParameter kParameters[] = {parameter_for<std::decay_t<Parameters>>()...,
                                                   {}};
  const auto call = [](void (*erased)(), [[maybe_unused]] const void* const* arguments) {
    reinterpret_cast<void (*)(Parameters...)>(erased)(
        argument<std::decay_t<Parameters>>(arguments[I])...);
  };
  return {kParameters, sizeof...(I), reinterpret_cast<void (*)()>(kernel), call};
}

template <class... Parameters>
Entry entry_for(void (*kernel)(Parameters...)) {
  return entry_with(kernel, std::index_sequence_for<Parameters...>{});
}

}  // namespace tilewright::compat

static_assert(true, "The loader's declarations go here.");
