// Template tiling keys. A kernel that is given its template arguments needs nothing from them.
#pragma once

#include "graph/c_types.h"

#define ASCENDC_TPL_ARGS_DECL(...)
#define ASCENDC_TPL_SEL(...)
