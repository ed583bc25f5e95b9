#pragma once

#include <string>

#include "tilewright/npu/printed.h"

namespace tilewright::npu {

/// What printf would print.
std::string format_printed(const char* format, std::initializer_list<Printed> values);

}  // namespace tilewright::npu
