#include "ops/status.h"

#include <algorithm>
#include <array>
#include <cstdio>

#include "runtime/host.h"

namespace tilewright::ops {

std::string& latest_error() {
  thread_local std::string message;
  return message;
}

void log(Severity severity, const std::string& message) {
  constexpr std::array<std::string_view, 5> kLevels{"debug", "info", "warning", "error", "off"};
  const auto* least = std::ranges::find(kLevels, runtime::setting("TILEWRIGHT_LOG"));
  if (least == kLevels.end()) least = &kLevels[static_cast<size_t>(Severity::Error)];
  const auto* const own = &kLevels.at(static_cast<size_t>(severity));
  if (severity == Severity::Error) latest_error() = message;
  if (own >= least) static_cast<void>(std::fputs(text("[{}] {}\n", *own, message).c_str(), stderr));
}

void log(Severity severity, const char* who, const char* format, va_list values) {
  std::array<char, 2048> message{};
  static_cast<void>(std::vsnprintf(message.data(), message.size(), format, values));
  log(severity, who == nullptr || *who == 0 ? message.data() : text("{}: {}", who, message.data()));
}

}  // namespace tilewright::ops
