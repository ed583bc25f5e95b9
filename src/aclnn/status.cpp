#include "aclnn/status.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <utility>

#include "chip/instructions/print.h"
#include "runtime/settings.h"

namespace tilewright::ops {
namespace {

constexpr std::array<std::string_view, 5> kLevels{"debug", "info", "warning", "error", "off"};
/// The most bytes of error text to keep, so that it stays bounded in a program that never fetches
/// it.
constexpr size_t kMostKept = 1 << 12;

thread_local std::string errors;
thread_local bool are_taken = true;
thread_local ErrorTrap* trap = nullptr;

bool is_printed(Severity severity) {
  const auto* least = std::ranges::find(kLevels, runtime::setting("TILEWRIGHT_LOG"));
  if (least == kLevels.end()) return severity == Severity::Error;
  return static_cast<int>(severity) >= least - kLevels.begin();
}

}  // namespace

ErrorTrap::ErrorTrap() : outer_(std::exchange(trap, this)) {}
ErrorTrap::~ErrorTrap() { trap = outer_; }

const std::string& take_errors() {
  are_taken = true;
  return errors;
}

bool is_logged(Severity severity) { return severity == Severity::Error || is_printed(severity); }

void log(Severity severity, const std::string& message) {
  if (severity == Severity::Error) {
    if (trap != nullptr) return void(trap->lines += "\n" + message);
    const bool starts_afresh = std::exchange(are_taken, false) || errors.size() > kMostKept;
    errors = starts_afresh ? message : errors + "\n" + message;
  }
  if (!is_printed(severity)) return;
  const std::string line = text("[{}] {}\n", kLevels.at(static_cast<size_t>(severity)), message);
  static_cast<void>(std::fputs(line.c_str(), stderr));
}

void log_values(Severity severity, const char* who, const char* format,
                std::initializer_list<npu::Printed> values) {
  const std::string message = npu::format_printed(format, values);
  log(severity, who == nullptr || *who == 0 ? message : text("{}: {}", who, message));
}

}  // namespace tilewright::ops
