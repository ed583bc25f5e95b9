// This has a header of its own, because operators that do not include it define IsRegBase
// themselves.
#pragma once

#include "opdev/make_op_executor.h"

namespace op {

inline bool IsRegBase(NpuArch architecture = GetCurrentPlatformInfo().GetCurNpuArch()) {
  return architecture == NpuArch::DAV_3510;
}

}  // namespace op
