// The vendor's dtype numbers, beside our own dtypes.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/dtypes.h"
#include "base/visibility.h"
#include "graph/c_types.h"

namespace tilewright::ops {

struct VendorType {
  int number;
  std::string_view name;  ///< After "DT_".
  int bits;
  std::string_view in_kernels = {};
  std::string_view in_numpy = {};
  std::optional<DType> dtype = {};  ///< If we can compute with it.
};

constexpr VendorType computable(int number, std::string_view name, DType dtype) {
  const DTypeInfo& own = info(dtype);
  return {number, name, 8 * own.bytes, own.ascendc_name, own.numpy_name, dtype};
}

inline constexpr auto kVendorTypes = std::to_array<VendorType>({
    computable(C_DT_FLOAT, "FLOAT", DType::Float32),
    computable(C_DT_FLOAT16, "FLOAT16", DType::Float16),
    computable(C_DT_BF16, "BF16", DType::BFloat16),
    computable(C_DT_DOUBLE, "DOUBLE", DType::Float64),
    computable(C_DT_BOOL, "BOOL", DType::Bool),
    computable(C_DT_INT8, "INT8", DType::Int8),
    computable(C_DT_INT16, "INT16", DType::Int16),
    computable(C_DT_INT32, "INT32", DType::Int32),
    computable(C_DT_INT64, "INT64", DType::Int64),
    computable(C_DT_UINT8, "UINT8", DType::UInt8),
    computable(C_DT_UINT16, "UINT16", DType::UInt16),
    computable(C_DT_UINT32, "UINT32", DType::UInt32),
    computable(C_DT_UINT64, "UINT64", DType::UInt64),
    {C_DT_INT4, "INT4", 4, "int4b_t"},
    {C_DT_COMPLEX32, "COMPLEX32", 32, "complex32"},
    {C_DT_COMPLEX64, "COMPLEX64", 64, "complex64", "complex64"},
    {C_DT_COMPLEX128, "COMPLEX128", 128},
    {C_DT_QINT8, "QINT8", 8},
    {C_DT_QINT16, "QINT16", 16},
    {C_DT_QINT32, "QINT32", 32},
    {C_DT_QUINT8, "QUINT8", 8},
    {C_DT_QUINT16, "QUINT16", 16},
    {C_DT_UINT1, "UINT1", 1},
    {C_DT_INT2, "INT2", 2},
    {C_DT_UINT2, "UINT2", 2},
    {C_DT_HIFLOAT8, "HIFLOAT8", 8, "hifloat8_t"},
    {C_DT_FLOAT8_E5M2, "FLOAT8_E5M2", 8, "fp8_e5m2_t", "float8_e5m2"},
    {C_DT_FLOAT8_E4M3FN, "FLOAT8_E4M3FN", 8, "fp8_e4m3fn_t", "float8_e4m3fn"},
    {C_DT_FLOAT8_E8M0, "FLOAT8_E8M0", 8, "fp8_e8m0_t", "float8_e8m0fnu"},
    {C_DT_FLOAT6_E3M2, "FLOAT6_E3M2", 6},
    {C_DT_FLOAT6_E2M3, "FLOAT6_E2M3", 6},
    {C_DT_FLOAT4_E2M1, "FLOAT4_E2M1", 4, "fp4x2_e2m1_t"},
    {C_DT_FLOAT4_E1M2, "FLOAT4_E1M2", 4, "fp4x2_e1m2_t"},
});

/// Null for a number that names no type with a size.
inline const VendorType* find_type(int number) {
  const auto* const type = std::ranges::find(kVendorTypes, number, &VendorType::number);
  return type == kVendorTypes.end() ? nullptr : type;
}

/// For each flag -DDTYPE_X=T, the -DORIG_DTYPE_X that goes with it, unless that is among them.
/// In an #if, a code that is left undefined would pass for DT_FLOAT.
TW_FOR_BINDINGS std::vector<std::string> implied_dtype_flags(const std::vector<std::string>& flags);

}  // namespace tilewright::ops
