// The whole public API. docs/cpp.md introduces it.
#pragma once

#include "tilewright/ascendc.h"
#include "tilewright/builder.h"
#include "tilewright/cuda.h"
#include "tilewright/device_limits.h"
#include "tilewright/kernel.h"
#include "tilewright/ops.h"
