// Printing and assertions.
#pragma once

#include "tilewright_kernel/tensors.h"

namespace tilewright::compat {

#if defined(ASCENDC_DUMP) && ASCENDC_DUMP == 0
constexpr bool kIsSilent = true;
#else
constexpr bool kIsSilent = false;
#endif

/// Takes an assertion's arguments: its condition, and perhaps a message.
template <class Condition, class... Message>
constexpr bool holds(const Condition& condition, const char* format = "", Message... values) {
  if (condition) return true;
  print(format, {printed(values)...}, kIsSilent);
  return false;
}

}  // namespace tilewright::compat

namespace AscendC {

template <typename... Values>
int printf(const char* format, Values... values) {
  return tw_::print(format, {tw_::printed(values)...}, tw_::kIsSilent);
}
template <typename... Values>
int PRINTF(const char* format, Values... values) {
  return AscendC::printf(format, values...);
}

template <template <typename> class Tensor, typename T>
void DumpTensor(const Tensor<T>& tensor, uint32_t tag, uint32_t count, const ShapeInfo& info = {},
                TW_SITE) {
  if (tw_::kIsSilent) return;
  tw_::dump(tensor.tw_view,
            {tw_::type_of<T>(), tag, count, info.shapeDim == 0 ? 0 : info.shape[info.shapeDim - 1]},
            site);
}

inline void Trap(TW_SITE) { tw_::fail_assertion(TW_CALL, "", true); }

}  // namespace AscendC

using AscendC::PRINTF;

#define TILEWRIGHT_ASSERT(name, stops, ...) \
  (::tilewright::compat::holds(__VA_ARGS__) \
       ? void()                             \
       : ::tilewright::npu::fail_assertion({name, {__FILE__, __LINE__}}, #__VA_ARGS__, stops))
#ifndef ASSERT
#define ASSERT(...) TILEWRIGHT_ASSERT("ASSERT", false, __VA_ARGS__)
#endif
#define ascendc_assert(...) TILEWRIGHT_ASSERT("ascendc_assert", true, __VA_ARGS__)
#define ASCENDC_ASSERT(condition, ...)                                                        \
  do {                                                                                        \
    if (!(condition)) {                                                                       \
      ::tilewright::npu::fail_assertion({"ASCENDC_ASSERT", {__FILE__, __LINE__}}, #condition, \
                                        false);                                               \
      __VA_ARGS__;                                                                            \
    }                                                                                         \
  } while (false)
#define KERNEL_LOG(level, ...) (::AscendC::printf(__VA_ARGS__), ::AscendC::printf("\n"))

#include <cassert>  // Ours, which sees the macros above.
