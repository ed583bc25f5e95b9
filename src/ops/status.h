// The C API returns a status, and keeps the text of the error for whoever asks.
#pragma once

#include <cstdarg>
#include <cstdint>

#include "base/text.h"

namespace tilewright::ops {

enum class Severity : std::uint8_t { Debug, Info, Warning, Error };

/// This thread's.
std::string& latest_error();

/// Prints what is at least as severe as TILEWRIGHT_LOG, and keeps an error as the latest.
void log(Severity severity, const std::string& message);
void log(Severity severity, const char* who, const char* format, va_list values);

template <class... Args>
int fail(int status, std::string_view pattern, const Args&... args) {
  log(Severity::Error, text(pattern, args...));
  return status;
}

}  // namespace tilewright::ops
