// Sets of element types, in which the tables of what each call takes are written.
#pragma once

#include <string>

#include "tilewright/npu/operands.h"

namespace tilewright::npu {

/// A bit for each type.
using Types = std::uint32_t;

constexpr Types only(DType dtype) { return 1U << static_cast<unsigned>(dtype); }
inline constexpr Types kInt4 = 1U << 16U;
constexpr Types only(Encoding narrow) { return kInt4 << static_cast<unsigned>(narrow); }
constexpr Types only(Type type) {
  if (type.is_narrow_float()) return only(type.encoding);
  return type.bits == 4 ? kInt4 : only(type.dtype);
}

inline constexpr Types kF16 = only(DType::Float16);
inline constexpr Types kBF16 = only(DType::BFloat16);
inline constexpr Types kF32 = only(DType::Float32);
inline constexpr Types kF64 = only(DType::Float64);
inline constexpr Types kS8 = only(DType::Int8);
inline constexpr Types kS16 = only(DType::Int16);
inline constexpr Types kS32 = only(DType::Int32);
inline constexpr Types kS64 = only(DType::Int64);
inline constexpr Types kU8 = only(DType::UInt8);
inline constexpr Types kU16 = only(DType::UInt16);
inline constexpr Types kU32 = only(DType::UInt32);
inline constexpr Types kU64 = only(DType::UInt64);

inline constexpr Types kReals = kF16 | kF32;
inline constexpr Types kBytes = kS8 | kU8;
inline constexpr Types kShorts = kS16 | kU16;
inline constexpr Types kInts = kS32 | kU32;
inline constexpr Types kLongs = kS64 | kU64;
inline constexpr Types kSignedIntegers = kS8 | kS16 | kS32 | kS64;
inline constexpr Types kWideIntegers = kShorts | kInts | kLongs;
inline constexpr Types kEveryInteger = kBytes | kWideIntegers;
inline constexpr Types kEveryNumber = kEveryInteger | kReals | kBF16;
inline constexpr Types kTwoOrFourBytes = kReals | kBF16 | kShorts | kInts;
inline constexpr Types kFloat8s = only(Encoding::E4M3) | only(Encoding::E5M2);
inline constexpr Types kFloat4s = only(Encoding::E2M1) | only(Encoding::E1M2);
inline constexpr Types kAnyType = ~Types{0};

/// The type into which the 950 sums another.
constexpr Types sum_type_of(Type type) {
  return only(type) == kS16 ? kS32 : only(type) == kU16 ? kU32 : only(type);
}

inline constexpr Type kFloatType{DType::Float32, 32};

/// The type's name in Ascend C, such as "half".
std::string to_text(Type type);
/// "half, float".
std::string names_of(Types types);

}  // namespace tilewright::npu
