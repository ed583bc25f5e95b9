// The host's side of the high-level kernel API.
#pragma once

#include "tilewright_host/high_level_tilings.h"
#include "tilewright_host/matmul_tiling.h"
#include "tilewright_host/scratch_sizes.h"
