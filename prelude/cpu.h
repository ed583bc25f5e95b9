// What every kernel for the CPU includes. It must be compiled with -fwrapv, -ffp-contract=off and
// -fno-strict-aliasing.
#pragma once

#include "cast.h"
#include "cpu/caches.h"
#include "cpu/launch.h"
#include "reduce.h"
