#include "base/dtypes.h"

namespace tilewright {

std::string_view name_of(DType dtype) { return info(dtype).name; }
int bytes_of(DType dtype) { return info(dtype).bytes; }

bool holds_all(DType wide, DType narrow) {
  if (info(wide).digits < info(narrow).digits) return false;
  if (is(narrow, kFloats)) return info(wide).max_exponent >= info(narrow).max_exponent;
  return !is(narrow, kSignedIntegers) || is(wide, kSignedIntegers | kFloats);
}

}  // namespace tilewright
