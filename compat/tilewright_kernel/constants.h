// Constants that kernels use although they are not documented. Their types matter to templates.
//
// A name in a namespace called `tilewright_yielding` gives way if the kernel declares the same name
// itself: see src/toolchain/yielding.h.
#pragma once

#include <cfloat>
#include <climits>
#include <cstdint>

// The device has no macros of these names, so some kernels declare them as constants.
#undef INT_MAX
#undef INT_MIN
#undef FLT_MAX
#undef FLT_MIN

inline namespace tilewright_yielding {
constexpr int INT_MAX = __INT_MAX__;
constexpr int INT_MIN = -__INT_MAX__ - 1;
constexpr float FLT_MAX = __FLT_MAX__;
constexpr float FLT_MIN = __FLT_MIN__;
}  // namespace tilewright_yielding

namespace AscendC {
inline namespace tilewright_yielding {

#ifndef FULL_MASK
constexpr uint64_t FULL_MASK = ~uint64_t{0};
#endif
#ifndef PI
constexpr float PI = 3.14159265358979323846F;
#endif
#ifndef TWO
constexpr uint32_t TWO = 2;
#endif

constexpr int32_t MAX_REPEAT_TIMES = 255;
constexpr int32_t DEFAULT_BLK_NUM = 8;
constexpr int32_t DEFAULT_BLOCK_SIZE = 256;
constexpr int32_t DEFAULT_C0_SIZE = 32;
constexpr int32_t BLOCK_CUBE = 16;
constexpr int32_t ONE_BYTE_BIT_SIZE = 8;
constexpr int32_t FULL_MASK_LEN = 128;
constexpr int32_t HALF_MASK_LEN = 64;
constexpr int32_t HALF_FACTOR = 2;
constexpr int32_t DOUBLE_FACTOR = 2;
constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = 16;
constexpr int32_t K_MAX_DIM = 8;
constexpr int32_t TOTAL_VEC_LOCAL_SIZE = (__NPU_ARCH__ == 2201 ? 184 : 248) * 1024;

constexpr uint32_t ONE_REPEAT_FLOAT_SIZE = 64;
constexpr uint32_t FLOAT_REPEAT_SIZE = 64;
constexpr uint32_t ONE_REPEAT_HALF_SIZE = 128;
constexpr uint32_t HALF_REPEAT_SIZE = 128;
constexpr uint32_t ONE_BLK_FLOAT_NUM = 8;
constexpr uint32_t ONE_BLK_HALF_NUM = 16;
constexpr uint32_t MAX_REPEAT_FLOAT_SIZE = 255 * 64;
constexpr uint32_t MAX_REPEAT_HALF_SIZE = 255 * 128;
constexpr uint32_t INT4_TWO = 2;
constexpr uint32_t F32_INF = 0x7F800000;
constexpr uint32_t F32_NEG_INF = 0xFF800000;
constexpr uint32_t F32_NAN = 0x7FC00000;
constexpr uint32_t TMP_UB_SIZE = 8192;
constexpr uint32_t TMP_UB_OFFSET = TOTAL_VEC_LOCAL_SIZE;
constexpr uint32_t TOTAL_UB_SIZE = TMP_UB_OFFSET + (__NPU_ARCH__ >= 3510 ? 0 : TMP_UB_SIZE);

#if __NPU_ARCH__ >= 3510
constexpr uint32_t VECTOR_REG_WIDTH = 256;
constexpr uint32_t VECTOR_REG_WIDTH_2XVL = 512;
constexpr uint32_t ONE_BLOCK_SIZE = 32;
constexpr uint32_t B64_DATA_NUM_PER_REPEAT = 32;
#endif

constexpr uint8_t HALF_DEFAULT_REPEAT_STRIDE = 4;
constexpr uint8_t ONE_FOURTH_DEFAULT_REPEAT_STRIDE = 2;
constexpr uint8_t B8_BYTE_SIZE = 1;
constexpr uint8_t B64_BYTE_SIZE = 8;
constexpr uint8_t MRG_SORT_ELEMENT_LEN = 4;
constexpr uint8_t DEFAULT_DATA_COPY_NBURST = 1;
constexpr uint8_t DEFAULT_DATA_COPY_STRIDE = 0;

}  // namespace tilewright_yielding
}  // namespace AscendC
