#include "runtime/settings.h"

#include <charconv>
#include <cstdlib>

#include "base/check.h"

namespace tilewright::runtime {

std::string setting(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value == nullptr ? "" : value;
}

double numeric_setting(const char* name, double otherwise) {
  const std::string given = setting(name);
  if (given.empty()) return otherwise;
  double value = 0;
  const char* end = given.data() + given.size();
  if (std::from_chars(given.data(), end, value).ptr != end || !(value > 0 && value < 1e9)) {
    throw UserError(text("{} must be a positive number below 1e9, but it is '{}'", name, given));
  }
  return value;
}

}  // namespace tilewright::runtime
