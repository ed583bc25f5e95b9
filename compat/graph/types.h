// Dtypes, formats and statuses, as host code names them. `tilewright cc` treats any source that
// includes this header as host code.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "graph/c_types.h"

namespace ge {

enum DataType : int {
  DT_FLOAT = C_DT_FLOAT,
  DT_FLOAT16 = C_DT_FLOAT16,
  DT_INT8 = C_DT_INT8,
  DT_INT32 = C_DT_INT32,
  DT_UINT8 = C_DT_UINT8,
  DT_INT16 = C_DT_INT16,
  DT_UINT16 = C_DT_UINT16,
  DT_UINT32 = C_DT_UINT32,
  DT_INT64 = C_DT_INT64,
  DT_UINT64 = C_DT_UINT64,
  DT_DOUBLE = C_DT_DOUBLE,
  DT_BOOL = C_DT_BOOL,
  DT_STRING = C_DT_STRING,
  DT_DUAL_SUB_INT8 = C_DT_DUAL_SUB_INT8,
  DT_DUAL_SUB_UINT8 = C_DT_DUAL_SUB_UINT8,
  DT_COMPLEX64 = C_DT_COMPLEX64,
  DT_COMPLEX128 = C_DT_COMPLEX128,
  DT_QINT8 = C_DT_QINT8,
  DT_QINT16 = C_DT_QINT16,
  DT_QINT32 = C_DT_QINT32,
  DT_QUINT8 = C_DT_QUINT8,
  DT_QUINT16 = C_DT_QUINT16,
  DT_RESOURCE = C_DT_RESOURCE,
  DT_STRING_REF = C_DT_STRING_REF,
  DT_DUAL = C_DT_DUAL,
  DT_VARIANT = C_DT_VARIANT,
  DT_BF16 = C_DT_BF16,
  DT_UNDEFINED = C_DT_UNDEFINED,
  DT_INT4 = C_DT_INT4,
  DT_UINT1 = C_DT_UINT1,
  DT_INT2 = C_DT_INT2,
  DT_UINT2 = C_DT_UINT2,
  DT_COMPLEX32 = C_DT_COMPLEX32,
  DT_HIFLOAT8 = C_DT_HIFLOAT8,
  DT_FLOAT8_E5M2 = C_DT_FLOAT8_E5M2,
  DT_FLOAT8_E4M3FN = C_DT_FLOAT8_E4M3FN,
  DT_FLOAT8_E8M0 = C_DT_FLOAT8_E8M0,
  DT_FLOAT6_E3M2 = C_DT_FLOAT6_E3M2,
  DT_FLOAT6_E2M3 = C_DT_FLOAT6_E2M3,
  DT_FLOAT4_E2M1 = C_DT_FLOAT4_E2M1,
  DT_FLOAT4_E1M2 = C_DT_FLOAT4_E1M2,
  DT_MAX = C_DT_MAX,
};

enum Format : int {
  FORMAT_NCHW = C_FORMAT_NCHW,
  FORMAT_NHWC = C_FORMAT_NHWC,
  FORMAT_ND = C_FORMAT_ND,
  FORMAT_NC1HWC0 = C_FORMAT_NC1HWC0,
  FORMAT_FRACTAL_Z = C_FORMAT_FRACTAL_Z,
  FORMAT_HWCN = C_FORMAT_HWCN,
  FORMAT_NDHWC = C_FORMAT_NDHWC,
  FORMAT_FRACTAL_NZ = C_FORMAT_FRACTAL_NZ,
  FORMAT_NCDHW = C_FORMAT_NCDHW,
  FORMAT_NDC1HWC0 = C_FORMAT_NDC1HWC0,
  FORMAT_FRACTAL_Z_3D = C_FORMAT_FRACTAL_Z_3D,
  FORMAT_NC = C_FORMAT_NC,
  FORMAT_RESERVED = C_FORMAT_RESERVED,
  FORMAT_NCL = C_FORMAT_NCL,
  FORMAT_MAX = C_FORMAT_MAX,
};

enum UnknowShapeOpType {
  DEPEND_IN_SHAPE = 1,
  DEPEND_CONST_VALUE,
  DEPEND_SHAPE_RANGE,
  DEPEND_COMPUTE
};

using char_t = char;
using graphStatus = uint32_t;
using Status = uint32_t;
constexpr graphStatus GRAPH_SUCCESS = 0;
constexpr graphStatus GRAPH_FAILED = 0xFFFFFFFF;
constexpr graphStatus GRAPH_PARAM_INVALID = 50331649;
constexpr Status SUCCESS = GRAPH_SUCCESS;
constexpr Status FAILED = GRAPH_FAILED;

constexpr int64_t UNKNOWN_DIM = -1;
constexpr int64_t UNKNOWN_DIM_NUM = -2;

/// The size of an element in bytes. For a type that is not whole bytes it is 1000 plus the bits,
/// and for an unknown type it is -1.
int GetSizeByDataType(DataType type);
int64_t GetSizeInBytes(int64_t count, DataType type);

constexpr int32_t GetPrimaryFormat(int32_t format) { return format & 0xff; }

struct TypeUtils {
  static bool GetDataTypeLength(DataType type, uint32_t& bytes);
  static std::string DataTypeToSerialString(DataType type);
  static std::string FormatToSerialString(Format format);
};

class AscendString {
 public:
  AscendString(const char* text = "") : text_(text) {}
  const char* GetString() const { return text_.c_str(); }
  size_t GetLength() const { return text_.size(); }

 private:
  std::string text_;
};

}  // namespace ge
