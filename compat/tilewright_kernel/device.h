// The macros that tell a kernel what it is built for. Host code must not see them.
#pragma once

#include "graph/c_types.h"

#ifndef __NPU_ARCH__
#define __NPU_ARCH__ 2201
#endif
#ifndef __CCE_AICORE__
#define __CCE_AICORE__ 220
#endif
#if __CCE_AICORE__ == 220 && !defined(__DAV_C220_VEC__)
#define __DAV_C220_VEC__ 1
#endif
#if __CCE_AICORE__ == 310 && !defined(__DAV_C310__)
#define __DAV_C310__ 1
#endif
// Sources often hide their <<<>>> launches from the vendor's CPU mode. So a build that stands for
// the device's own must not claim to be in that mode.
#ifndef TILEWRIGHT_AS_DEVICE
#ifndef ASCENDC_CPU_DEBUG
#define ASCENDC_CPU_DEBUG 1
#endif
#ifndef __CCE_KT_TEST__
#define __CCE_KT_TEST__ 1
#endif
#endif

// In a constant expression, such as that of `if constexpr`, the core counts as a vector core.
#define ASCEND_IS_AIC (!__builtin_is_constant_evaluated() && ::tilewright::npu::is_cube_core())
#define ASCEND_IS_AIV (!ASCEND_IS_AIC)
#define ASCEND_IS_NOT_AIV ASCEND_IS_AIC
#define ASCEND_IS_NOT_AIC ASCEND_IS_AIV

#define DT_FLOAT C_DT_FLOAT
#define DT_FLOAT16 C_DT_FLOAT16
#define DT_INT8 C_DT_INT8
#define DT_INT32 C_DT_INT32
#define DT_UINT8 C_DT_UINT8
#define DT_INT16 C_DT_INT16
#define DT_UINT16 C_DT_UINT16
#define DT_UINT32 C_DT_UINT32
#define DT_INT64 C_DT_INT64
#define DT_UINT64 C_DT_UINT64
#define DT_DOUBLE C_DT_DOUBLE
#define DT_BOOL C_DT_BOOL
#define DT_COMPLEX64 C_DT_COMPLEX64
#define DT_COMPLEX128 C_DT_COMPLEX128
#define DT_BF16 C_DT_BF16
#define DT_UNDEFINED C_DT_UNDEFINED
#define DT_INT4 C_DT_INT4
#define DT_COMPLEX32 C_DT_COMPLEX32
#define DT_HIFLOAT8 C_DT_HIFLOAT8
#define DT_FLOAT8_E5M2 C_DT_FLOAT8_E5M2
#define DT_FLOAT8_E4M3FN C_DT_FLOAT8_E4M3FN
#define DT_FLOAT8_E8M0 C_DT_FLOAT8_E8M0
#define DT_FLOAT4_E2M1 C_DT_FLOAT4_E2M1
#define DT_FLOAT4_E1M2 C_DT_FLOAT4_E1M2

#define FORMAT_NCHW C_FORMAT_NCHW
#define FORMAT_NHWC C_FORMAT_NHWC
#define FORMAT_ND C_FORMAT_ND
#define FORMAT_NC1HWC0 C_FORMAT_NC1HWC0
#define FORMAT_FRACTAL_Z C_FORMAT_FRACTAL_Z
#define FORMAT_HWCN C_FORMAT_HWCN
#define FORMAT_NDHWC C_FORMAT_NDHWC
#define FORMAT_FRACTAL_NZ C_FORMAT_FRACTAL_NZ
#define FORMAT_NCDHW C_FORMAT_NCDHW
#define FORMAT_NDC1HWC0 C_FORMAT_NDC1HWC0
#define FORMAT_FRACTAL_Z_3D C_FORMAT_FRACTAL_Z_3D
#define FORMAT_NC C_FORMAT_NC
#define FORMAT_NCL C_FORMAT_NCL
