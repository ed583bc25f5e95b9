// Apart from the other helpers, because operators that do not include it define this name.
#pragma once

#include "opdev/make_op_executor.h"

namespace op {

inline bool IsRegBase(NpuArch architecture = GetCurrentPlatformInfo().GetCurNpuArch()) {
  return architecture == NpuArch::DAV_3510;
}

}  // namespace op
