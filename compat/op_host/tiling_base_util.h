// These have a header of their own, because operators that do not include it define them
// themselves.
#pragma once

#include "util/platform_util.h"

namespace Ops::Base {

inline const gert::Shape& EnsureNotScalar(const gert::Shape& shape) {
  static const gert::Shape one{1};
  return shape.IsScalar() ? one : shape;
}

inline bool IsRegbaseSocVersion(const gert::ExtendedKernelContext* context) {
  return platform_ascendc::PlatformAscendC(context->GetPlatformInfo()).GetCurNpuArch() ==
         NpuArch::DAV_3510;
}

}  // namespace Ops::Base

namespace Ops::Math::OpTiling {
using Base::EnsureNotScalar;
using Base::IsRegbaseSocVersion;
}  // namespace Ops::Math::OpTiling
