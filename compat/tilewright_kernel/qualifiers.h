// The device compiler's keywords, which mean nothing on a host.
#pragma once

#include <cstdint>

// An empty attribute list, by which `tilewright cc` finds entries in preprocessed source.
#ifndef __global__
#define __global__ __attribute__((, ))
#endif
#ifndef __aicore__
#define __aicore__
#endif
#ifndef __host__
#define __host__
#endif
#ifndef __gm__
#define __gm__
#endif
// These qualifiers say how many cube and vector cores a kernel uses. They leave an attribute, which
// Tilewright's source rewriting turns into a declaration of the kernel's type. -1 stands for a kind
// of core that takes no part at all.
#ifdef TILEWRIGHT_REWRITES
#define __mix__(cube, vector) __attribute__((tilewright_cores(cube, vector)))
#define __cube__ __mix__(1, -1)
#ifndef __vector__
#define __vector__ __mix__(-1, 1)
#endif
#else
#define __mix__(cube, vector)
#define __cube__
#ifndef __vector__
#define __vector__
#endif
#endif
// The 950's qualifiers leave markers too, for src/toolchain/watching.cpp.
#if defined(__NPU_ARCH__) && __NPU_ARCH__ >= 3510
#ifdef TILEWRIGHT_REWRITES
#define TW_MARKER(...) __attribute__((__VA_ARGS__))
#else
#define TW_MARKER(...)
#endif
#undef __aicore__
#define __aicore__ TW_MARKER(tilewright_device)
#define __ubuf__ TW_MARKER(tilewright_local)
#define __simd_vf__ TW_MARKER(tilewright_vector_function)
#define __simd_callee__
#define __simt_vf__ TW_MARKER(tilewright_threads)
#define __simt_callee__ TW_MARKER(tilewright_thread_callee)
#define __launch_bounds__(threads) TW_MARKER(tilewright_bound(threads))
#define LAUNCH_BOUND(threads) __launch_bounds__(threads)
#else
#define __ubuf__
#endif
#define __host_aicore__
#define __schedmode__(mode)
#define __local_mem__ __ubuf__
#define __callee__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define __fbuf__
#define __tiling_data_ptr__
#ifndef __forceinline__
#define __forceinline__ inline
#endif

using std::int16_t;
using std::int32_t;
using std::int64_t;
using std::int8_t;
using std::uint16_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;
