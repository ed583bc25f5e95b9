// The names that the device's compiler provides without any #include.
#pragma once

#include "tilewright/npu/harness.h"
#include "tilewright_kernel/qualifiers.h"
