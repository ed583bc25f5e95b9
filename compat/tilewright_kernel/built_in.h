// What the device's compiler knows before any #include.
#pragma once

#include "tilewright/npu/harness.h"
#include "tilewright_kernel/qualifiers.h"
