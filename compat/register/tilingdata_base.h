#pragma once

#include "tilewright_kernel/tiling_struct.h"
