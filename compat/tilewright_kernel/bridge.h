// Turns the API's typed arguments into the core model's operands.
#pragma once

#include <cstring>

#include "tilewright/npu/instructions.h"
#include "tilewright_kernel/qualifiers.h"
#include "tilewright_kernel/scalars.h"

#ifndef GM_ADDR
#define GM_ADDR __gm__ uint8_t*
#endif

/// The last parameter of each API function that can cause a finding. It captures the caller's file
/// and line.
#define TW_SITE ::tilewright::npu::Site site = ::tilewright::npu::here()
#define TW_CALL (::tilewright::npu::Call{__func__, site})

/// The type of a template parameter that takes a constant struct. The device's is a reference, but
/// GCC 12 crashes on a reference to a constant that is local to a function template.
#if __cpp_nontype_template_args >= 201911
#define TW_CONSTANT(Struct) Struct
#else
#define TW_CONSTANT(Struct) const Struct&
#endif

/// A high-level function has one overload that takes a scratch tensor, `tmp`, and one that does
/// not. This expands `Form(parameter, scratch)` for each. `parameter` is the declaration of `tmp`
/// or nothing, in parentheses that TW_LIST removes. `scratch` points to the view of `tmp`, or is
/// null.
#define TW_WITH_AND_WITHOUT_TMP(Form) \
  Form((const LocalTensor<uint8_t>& tmp, ), &tmp.tw_view) Form((), nullptr)
#define TW_LIST(...) __VA_ARGS__

namespace tilewright::compat {

using namespace npu;

template <class T>
struct Identity {
  using Type = T;
};
/// Keeps a parameter out of template deduction, so that it accepts anything that converts to the
/// tensors' element type.
template <class T>
using As = typename Identity<T>::Type;

template <class T>
inline constexpr bool kIsNarrowFloat = false;
template <Encoding kind>
inline constexpr bool kIsNarrowFloat<NarrowFloat<kind>> = true;

template <class Qualified>
constexpr Type type_of() {
  using T = std::remove_cv_t<Qualified>;
  constexpr auto kBits = static_cast<std::int16_t>(8 * sizeof(T));
  constexpr int kStep = kBits == 8 ? 0 : kBits == 16 ? 1 : kBits == 32 ? 2 : 3;
  if constexpr (kIsNarrowFloat<T>) return T::kType;
  if (std::is_same_v<T, complex32>) return {DType::UInt32, 32, Encoding::Complex};
  if (std::is_same_v<T, complex64>) return {DType::UInt64, 64, Encoding::Complex};
  if (std::is_same_v<T, bool>) return {DType::Bool, 8};
  if (std::is_same_v<T, int4b_t>) return {DType::Int8, 4};
  if (std::is_same_v<T, half>) return {DType::Float16, 16};
  if (std::is_same_v<T, bfloat16_t>) return {DType::BFloat16, 16};
  if (std::is_same_v<T, float>) return {DType::Float32, 32};
  if (std::is_same_v<T, double>) return {DType::Float64, 64};
  const DType narrowest = std::is_signed_v<T> ? DType::Int8 : DType::UInt8;
  return {static_cast<DType>(static_cast<int>(narrowest) + kStep), kBits};
}

template <class T>
std::uint64_t bits_of(const T& value) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value < sizeof bits ? sizeof value : sizeof bits);
  return bits;
}

template <class T>
T from_bits(std::uint64_t bits) {
  T value;
  std::memcpy(static_cast<void*>(&value), &bits, sizeof value);
  return value;
}

template <class T>
Operand scalar(const T& value) {
  return {{}, type_of<T>(), 0, 0, true, bits_of(value)};
}

/// An integer parameter that accepts any number, with no narrowing error inside braces. It keeps
/// all 64 bits, so that the checker can see a value that is out of range.
struct Integer {
  template <class T, class = std::enable_if_t<std::is_convertible_v<T, double>>>
  constexpr Integer(T given) : value(static_cast<std::int64_t>(given)) {}
  constexpr operator std::int64_t() const { return value; }
  std::int64_t value;
};

/// A mask argument: a number of leading lanes, or a pointer to bits. It is one type because a
/// literal 0 would be ambiguous between two overloads.
struct Mask {
  template <class T, class = std::enable_if_t<std::is_convertible_v<T, double>>>
  Mask(T lanes) : length(static_cast<std::uint64_t>(lanes)) {}
  Mask(const std::uint64_t* words) : bits(words) {}

  [[nodiscard]] Span repeated(std::int64_t repeats, bool sets_mask = true) const {
    return {bits != nullptr ? Span::Form::LaneBits : Span::Form::LeadingLanes, length, bits,
            repeats, sets_mask};
  }

  std::uint64_t length = 0;
  const std::uint64_t* bits = nullptr;
};

/// Reports the call if the launch's chip lacks it. Instructions make this check themselves, so it
/// is for the other calls. The 910B has all of those, so a build for that chip skips the check.
inline void check_on_other_chips([[maybe_unused]] const Call& call) {
#if defined(__NPU_ARCH__) && __NPU_ARCH__ != 2201
  check_chip_has(call);
#endif
}

inline Span counted(std::int64_t count, bool sets_mask = true) {
  return {Span::Form::Count, static_cast<std::uint64_t>(count), nullptr, 1, sets_mask};
}

}  // namespace tilewright::compat

namespace AscendC {
// Kernels say `using namespace AscendC` and add their own names to it, so this alias is the only
// name of ours in it.
namespace tw_ = ::tilewright::compat;
}  // namespace AscendC
