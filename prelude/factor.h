// The operands of a matrix product.
#pragma once

#include "types.h"

namespace tilewright::prelude {

/// The rows of A, or the columns of B. Each of these lines runs along the depth.
template <class T>
struct Factor {
  const T* first;
  i64 line_stride;
  i64 depth_stride;

  TW_INLINE const T* at(i64 line, i64 depth) const {
    return first + line * line_stride + depth * depth_stride;
  }
};

/// What products of T are added up in.
template <class T>
using SumOf = Choose<kSame<T, i8>, i32, Choose<Half<T>, f32, T>>;

}  // namespace tilewright::prelude
