// What CUDA source takes for granted, for the host compiler. A block is a thread of the host.
#pragma once

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
#define __host__
#define __device__
#define __global__
#define __forceinline__ inline
#define __noinline__ inline
#define __shared__ static thread_local
#define __launch_bounds__(...)

namespace model {

struct Place {
  unsigned x;
};
Place thread();
Place block();
Place grid();
/// What the thread of this warp whose number differs by `bits` gave.
unsigned long exchange(unsigned long given, int bits);

}  // namespace model

#define threadIdx model::thread()
#define blockIdx model::block()
#define gridDim model::grid()

void __syncthreads();
void __nanosleep(unsigned nanoseconds);

template <class T>
T __shfl_xor_sync(unsigned /*everyone*/, T x, int bits) {
  unsigned long word = 0;
  __builtin_memcpy(&word, &x, sizeof x);
  word = model::exchange(word, bits);
  __builtin_memcpy(&x, &word, sizeof x);
  return x;
}

inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence_system() { __threadfence(); }
inline unsigned atomicAdd(unsigned* word, unsigned x) {
  return __atomic_fetch_add(word, x, __ATOMIC_RELAXED);
}
inline unsigned atomicExch(unsigned* word, unsigned x) {
  return __atomic_exchange_n(word, x, __ATOMIC_RELAXED);
}
inline int atomicCAS(int* word, int expected, int x) {
  return __sync_val_compare_and_swap(word, expected, x);
}

inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fsub_rn(float a, float b) { return a - b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline float __fmaf_rn(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline float __fsqrt_rn(float x) { return __builtin_sqrtf(x); }
inline double __dadd_rn(double a, double b) { return a + b; }
inline double __dsub_rn(double a, double b) { return a - b; }
inline double __dmul_rn(double a, double b) { return a * b; }
inline double __fma_rn(double a, double b, double c) { return __builtin_fma(a, b, c); }
inline double __dsqrt_rn(double x) { return __builtin_sqrt(x); }
inline int __clzll(long long x) { return __builtin_clzll(x); }

// Declared here, since parsing <cmath> would take as long as a kernel.
extern "C" {
double floor(double), ceil(double), trunc(double), rint(double), fabs(double), exp2(double),
    sinh(double), sin(double), cos(double), tan(double), asin(double), acos(double), erf(double),
    erfc(double);
double fmod(double, double), pow(double, double), atan2(double, double), hypot(double, double);
void* memcpy(void*, const void*, unsigned long);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
