#pragma once

#include <string>

#include "base/visibility.h"

namespace tilewright::runtime {

/// The value of an environment variable, or "" if it is not set.
TW_FOR_BINDINGS std::string setting(const char* name);
/// A setting that must be a positive number, if it is given.
double numeric_setting(const char* name, double otherwise);

}  // namespace tilewright::runtime
