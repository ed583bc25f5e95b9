#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "tilewright/dtype.h"

#pragma GCC visibility push(default)

namespace tilewright {

inline constexpr int kMaxRank = 10;

/// An argument of a kernel: memory that the caller owns, and its layout.
struct TensorRef {
  TensorRef() = default;
  /// A dense, row-major tensor. Through a pointer to const, it is read-only.
  TensorRef(void* data, DType dtype, std::initializer_list<std::int64_t> shape);
  TensorRef(const void* data, DType dtype, std::initializer_list<std::int64_t> shape);
  /// With no strides, the tensor is dense and row-major.
  TensorRef(void* data, DType dtype, std::span<const std::int64_t> shape,
            std::span<const std::int64_t> strides = {});

  void* data = nullptr;  ///< The element whose indices are all 0.
  DType dtype = DType::Float32;
  bool writable = true;
  int rank = 0;
  std::array<std::int64_t, kMaxRank> shape{};
  std::array<std::int64_t, kMaxRank> strides{};  ///< In elements. They may be zero or negative.
};

}  // namespace tilewright

#pragma GCC visibility pop
