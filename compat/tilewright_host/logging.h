// The implementation of the logging macros in log/log.h and opdev/op_log.h.
#pragma once

#include <string>

#include "tilewright/npu/printed.h"

namespace tilewright::ops {

enum class Severity : std::uint8_t { Debug, Info, Warning, Error };

/// Whether a message needs formatting. Always true for errors, which are kept even when they are
/// not printed.
bool is_logged(Severity severity);
void log_values(Severity severity, const char* who, const char* format,
                std::initializer_list<npu::Printed> values);

inline const char* c_string(const std::string& text) { return text.c_str(); }
template <class T>
const T& c_string(const T& other) {
  return other;
}

inline const char* name_in(const char* name) { return name; }
template <class Context>
auto name_in(const Context* context) -> decltype(context->GetNodeName()) {
  return context != nullptr ? context->GetNodeName() : nullptr;
}
/// API code passes a status code where other code passes a name, and the message then has no name.
inline const char* name_in(std::int64_t /*status*/) { return nullptr; }

template <class Who, class Format, class... Values>
void log_for(Severity severity, const Who& who, const Format& format, const Values&... values) {
  log_values(severity, name_in(c_string(who)), c_string(format),
             {npu::printed(c_string(values))...});
}

}  // namespace tilewright::ops

#ifndef unlikely
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif

#define TW_LOG(severity, ...)                                                           \
  (::tilewright::ops::is_logged(::tilewright::ops::Severity::severity)                  \
       ? ::tilewright::ops::log_for(::tilewright::ops::Severity::severity, __VA_ARGS__) \
       : void())

#define TW_ON_FAILURE(failed, log, ...) \
  do {                                  \
    if (failed) {                       \
      log;                              \
      __VA_ARGS__;                      \
    }                                   \
  } while (false)
