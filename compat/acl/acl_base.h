// The runtime's basic types and status codes.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "graph/c_types.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef int aclError;
typedef void* aclrtStream;
typedef void* aclrtContext;
typedef uint16_t aclFloat16;

static const int ACL_SUCCESS = 0;
static const int ACL_ERROR_NONE = 0;
static const int ACL_ERROR_INVALID_PARAM = 100000;
static const int ACL_ERROR_REPEAT_INITIALIZE = 100002;
static const int ACL_ERROR_BAD_ALLOC = 200000;
static const int ACL_ERROR_FAILURE = 500001;

typedef enum {
  ACL_DT_UNDEFINED = -1,
  ACL_FLOAT = C_DT_FLOAT,
  ACL_FLOAT16 = C_DT_FLOAT16,
  ACL_INT8 = C_DT_INT8,
  ACL_INT32 = C_DT_INT32,
  ACL_UINT8 = C_DT_UINT8,
  ACL_INT16 = C_DT_INT16,
  ACL_UINT16 = C_DT_UINT16,
  ACL_UINT32 = C_DT_UINT32,
  ACL_INT64 = C_DT_INT64,
  ACL_UINT64 = C_DT_UINT64,
  ACL_DOUBLE = C_DT_DOUBLE,
  ACL_BOOL = C_DT_BOOL,
  ACL_COMPLEX64 = C_DT_COMPLEX64,
  ACL_COMPLEX128 = C_DT_COMPLEX128,
  ACL_BF16 = C_DT_BF16,
  ACL_INT4 = C_DT_INT4,
  ACL_COMPLEX32 = C_DT_COMPLEX32,
  ACL_HIFLOAT8 = C_DT_HIFLOAT8,
  ACL_FLOAT8_E5M2 = C_DT_FLOAT8_E5M2,
  ACL_FLOAT8_E4M3FN = C_DT_FLOAT8_E4M3FN,
  ACL_FLOAT8_E8M0 = C_DT_FLOAT8_E8M0,
  ACL_FLOAT4_E2M1 = C_DT_FLOAT4_E2M1,
  ACL_FLOAT4_E1M2 = C_DT_FLOAT4_E1M2,
  ACL_STRING = C_DT_STRING,
  ACL_UINT1 = C_DT_UINT1,
} aclDataType;

typedef enum {
  ACL_FORMAT_UNDEFINED = -1,
  ACL_FORMAT_NCHW = C_FORMAT_NCHW,
  ACL_FORMAT_NHWC = C_FORMAT_NHWC,
  ACL_FORMAT_ND = C_FORMAT_ND,
  ACL_FORMAT_NC1HWC0 = C_FORMAT_NC1HWC0,
  ACL_FRACTAL_Z_3D = C_FORMAT_FRACTAL_Z_3D,
  ACL_FORMAT_FRACTAL_Z = C_FORMAT_FRACTAL_Z,
  ACL_FORMAT_HWCN = C_FORMAT_HWCN,
  ACL_FORMAT_NDHWC = C_FORMAT_NDHWC,
  ACL_FORMAT_FRACTAL_NZ = C_FORMAT_FRACTAL_NZ,
  ACL_FORMAT_NCDHW = C_FORMAT_NCDHW,
  ACL_FORMAT_NDC1HWC0 = C_FORMAT_NDC1HWC0,
  ACL_FORMAT_NC = C_FORMAT_NC,
  ACL_FORMAT_NCL = C_FORMAT_NCL,
} aclFormat;

typedef enum { ACL_DEBUG, ACL_INFO, ACL_WARNING, ACL_ERROR } aclLogLevel;

/* 0 for a dtype whose elements are not whole bytes. */
size_t aclDataTypeSize(aclDataType dataType);
aclFloat16 aclFloatToFloat16(float value);
float aclFloat16ToFloat(aclFloat16 value);

/* The text of this thread's latest error. */
const char* aclGetRecentErrMsg(void);
const char* aclrtGetSocName(void);
void aclAppLog(aclLogLevel level, const char* function, const char* file, uint32_t line,
               const char* format, ...);

#ifdef __cplusplus
}
#endif
