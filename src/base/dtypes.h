#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "tilewright/dtype.h"

namespace tilewright {

/// A set of kinds of dtype.
using Kinds = unsigned;
inline constexpr Kinds kBools = 1;
inline constexpr Kinds kSignedIntegers = 2;
inline constexpr Kinds kUnsignedIntegers = 4;
inline constexpr Kinds kFloats = 8;
inline constexpr Kinds kNarrow = 16;  ///< Only the builder has these. In a program they are bytes.
inline constexpr Kinds kIntegers = kSignedIntegers | kUnsignedIntegers;
inline constexpr Kinds kNumbers = kIntegers | kFloats;
inline constexpr Kinds kAnyKind = kNumbers | kBools;

struct DTypeInfo {
  DType dtype;
  std::string_view name;
  std::string_view numpy_name;  ///< PyTorch and JAX have the same.
  std::string_view prelude_name;
  std::string_view ascendc_name;
  Kinds kind;
  int bytes;
  int digits;            ///< Bits of precision, without the sign.
  int max_exponent = 0;  ///< A float's finite values are below 2^(max_exponent + 1).
};

inline constexpr auto kDTypes = std::to_array<DTypeInfo>({
    {DType::Bool, "BOOL", "bool", "b8", "bool", kBools, 1, 1},
    {DType::Int8, "INT8", "int8", "i8", "int8_t", kSignedIntegers, 1, 7},
    {DType::Int16, "INT16", "int16", "i16", "int16_t", kSignedIntegers, 2, 15},
    {DType::Int32, "INT32", "int32", "i32", "int32_t", kSignedIntegers, 4, 31},
    {DType::Int64, "INT64", "int64", "i64", "int64_t", kSignedIntegers, 8, 63},
    {DType::UInt8, "UINT8", "uint8", "u8", "uint8_t", kUnsignedIntegers, 1, 8},
    {DType::UInt16, "UINT16", "uint16", "u16", "uint16_t", kUnsignedIntegers, 2, 16},
    {DType::UInt32, "UINT32", "uint32", "u32", "uint32_t", kUnsignedIntegers, 4, 32},
    {DType::UInt64, "UINT64", "uint64", "u64", "uint64_t", kUnsignedIntegers, 8, 64},
    {DType::Float16, "FP16", "float16", "f16", "half", kFloats, 2, 11, 15},
    {DType::BFloat16, "BF16", "bfloat16", "bf16", "bfloat16_t", kFloats, 2, 8, 127},
    {DType::Float32, "FP32", "float32", "f32", "float", kFloats, 4, 24, 127},
    {DType::Float64, "FP64", "float64", "f64", "double", kFloats, 8, 53, 1023},
});

/// The 8-bit and 4-bit dtypes, in the order of DType. No target knows of them, so they have no
/// names in emitted code. See compiler/builder/narrow.h.
inline constexpr auto kNarrowDTypes = std::to_array<DTypeInfo>({
    {DType::Float8E4M3, "FP8E4M3", "float8_e4m3fn", "", "", kNarrow, 1, 4},
    {DType::Float8E5M2, "FP8E5M2", "float8_e5m2", "", "", kNarrow, 1, 3},
    {DType::Float8E8M0, "FP8E8M0", "float8_e8m0fnu", "", "", kNarrow, 1, 1},
    {DType::HiFloat8, "HF8", "", "", "", kNarrow, 1, 4},
    {DType::Int4, "INT4", "int4", "", "", kNarrow, 1, 3},
    {DType::Float4E2M1, "FP4_E2M1", "float4_e2m1fn", "", "", kNarrow, 1, 2},
    {DType::Float4E1M2, "FP4_E1M2", "", "", "", kNarrow, 1, 3},
    {DType::Float4E2M1Pair, "FP4_E2M1X2", "float4_e2m1fn_x2", "", "", kNarrow, 1, 2},
    {DType::Float4E1M2Pair, "FP4_E1M2X2", "", "", "", kNarrow, 1, 3},
});

constexpr const DTypeInfo& info(DType dtype) {
  const auto row = static_cast<size_t>(dtype);
  return row < kDTypes.size() ? kDTypes[row] : kNarrowDTypes[row - kDTypes.size()];
}
constexpr bool is(DType dtype, Kinds kinds) { return (info(dtype).kind & kinds) != 0; }
constexpr bool is_half(DType dtype) { return is(dtype, kFloats) && info(dtype).bytes == 2; }

/// The dtype that operations on `dtype` compute in.
constexpr DType computed_as(DType dtype) { return is_half(dtype) ? DType::Float32 : dtype; }

/// The dtype that stands for `dtype` in the IR: UINT8 for a narrow dtype, and otherwise itself.
constexpr DType stored_as(DType dtype) { return is(dtype, kNarrow) ? DType::UInt8 : dtype; }

constexpr DType signed_integer_of(int bytes) {
  return bytes == 1   ? DType::Int8
         : bytes == 2 ? DType::Int16
         : bytes == 4 ? DType::Int32
                      : DType::Int64;
}

inline constexpr std::array kCastModeNames{"CAST_NONE", "CAST_RINT",  "CAST_ROUND", "CAST_FLOOR",
                                           "CAST_CEIL", "CAST_TRUNC", "CAST_ODD"};

/// Whether every value of `narrow` is a value of `wide`.
bool holds_all(DType wide, DType narrow);

inline std::string to_text(DType dtype) { return std::string(name_of(dtype)); }

}  // namespace tilewright
