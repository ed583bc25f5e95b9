// What the 950 adds to the scalar unit: atomics, which threads share, mutexes and limits.
#pragma once

#include <limits>

#include "tilewright/npu/only_950.h"
#include "tilewright/npu/threads.h"
#include "tilewright_950/short_vectors.h"
#include "tilewright_kernel/events.h"

namespace tilewright::compat {

/// The result of an atomic operation on a 16-bit float. The old value that the device returns is
/// unreliable, so the checker reports a kernel that uses it. Discarding it is fine.
template <class T>
struct UnreliableResult {
  operator T() const {
    use_unreliable_result(call);
    return value;
  }
  operator float() const { return this->operator T(); }

  T value;
  Call call;
};

template <class Pointee, class T = std::remove_cv_t<Pointee>>
auto atomically(const Call& call, AtomicOp op, Pointee* address, As<T> value, As<T> expected = {}) {
  using Element = typename ElementsOf<T>::Type;
  const T old = from_bits<T>(update_atomically(call, op, type_of<Element>(),
                                               const_cast<T*>(address), bits_of(value),
                                               bits_of(expected), sizeof(T) / sizeof(Element)));
  if constexpr (std::is_class_v<T> && sizeof(T) == 2) {
    return UnreliableResult<T>{old, call};
  } else {
    return old;
  }
}

}  // namespace tilewright::compat

/// Expands `Form(Name, c_name, op)` for each atomic that takes one value.
#define TW_EACH_ATOMIC(Form)                                                               \
  Form(AtomicAdd, add, Add) Form(AtomicSub, sub, Sub) Form(AtomicMax, max, Max)            \
      Form(AtomicMin, min, Min) Form(AtomicExch, exch, Exchange) Form(AtomicAnd, and, And) \
          Form(AtomicOr, or, Or) Form(AtomicXor, xor, Xor) Form(AtomicInc, inc, Increment) \
              Form(AtomicDec, dec, Decrement)
#define TW_ATOMIC(Name, op)                                                                    \
  template <typename T>                                                                        \
  auto Name(T* address, ::tilewright::compat::As<std::remove_cv_t<T>> value, TW_SITE) {        \
    return ::tilewright::compat::atomically(TW_CALL, ::tilewright::npu::AtomicOp::op, address, \
                                            value);                                            \
  }
#define TW_COMPARE_AND_SWAP(Name)                                                                 \
  template <typename T>                                                                           \
  auto Name(T* address, ::tilewright::compat::As<std::remove_cv_t<T>> expected,                   \
            ::tilewright::compat::As<std::remove_cv_t<T>> value, TW_SITE) {                       \
    return ::tilewright::compat::atomically(TW_CALL, ::tilewright::npu::AtomicOp::CompareAndSwap, \
                                            address, value, expected);                            \
  }

#define TW_C_STYLE(Name, c_name, op) TW_ATOMIC(asc_atomic_##c_name, op)
TW_EACH_ATOMIC(TW_C_STYLE)
TW_COMPARE_AND_SWAP(asc_atomic_cas)
#undef TW_C_STYLE

namespace AscendC {
inline namespace tilewright_yielding {

#define TW_NAMED(Name, c_name, op) TW_ATOMIC(Name, op)
TW_EACH_ATOMIC(TW_NAMED)
TW_COMPARE_AND_SWAP(AtomicCas)
#undef TW_NAMED
#undef TW_COMPARE_AND_SWAP
#undef TW_ATOMIC
#undef TW_EACH_ATOMIC

using MutexID = uint8_t;
inline MutexID AllocMutexID(TW_SITE) { return tw_::allocate_mutex(TW_CALL); }
inline void ReleaseMutexID(MutexID id) { tw_::release_mutex(id); }
struct Mutex {
  template <pipe_t pipe>
  static void Lock(int64_t id, TW_SITE) {
    tw_::lock_mutex(TW_CALL, static_cast<tw_::Pipe>(pipe), id);
  }
  template <pipe_t pipe>
  static void Unlock(int64_t id, TW_SITE) {
    tw_::unlock_mutex(TW_CALL, static_cast<tw_::Pipe>(pipe), id);
  }
};

template <typename T>
struct NumericLimits {
  static constexpr T Max() { return std::numeric_limits<T>::max(); }
  static constexpr T Min() { return std::numeric_limits<T>::min(); }
  static constexpr T Lowest() { return std::numeric_limits<T>::lowest(); }
  static constexpr T Infinity() { return std::numeric_limits<T>::infinity(); }
  static constexpr T NegativeInfinity() { return -Infinity(); }
  static constexpr T QuietNaN() { return std::numeric_limits<T>::quiet_NaN(); }
  static constexpr T DeNormMin() { return std::numeric_limits<T>::denorm_min(); }
};

constexpr uint32_t GetUBSizeInBytes() { return 248 * 1024; }
inline uint32_t GetRuntimeUBSize() { return tw_::granted_local_bytes(); }

}  // namespace tilewright_yielding
}  // namespace AscendC
