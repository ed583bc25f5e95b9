// A fixture for testing operations on inputs small enough to check by eye.
#pragma once

#include <gtest/gtest.h>
#include <tilewright/tilewright.h>

#include <numeric>

namespace tilewright {

using Floats = std::vector<float>;

/// Each test has x = [[1, 2, 3, 4], [5, 6, 7, 8]], and gets the elements of one value.
struct Operations : testing::Test {
  static constexpr std::int64_t kRoom = 32;

  Floats elements_of(const Value& value) {
    const Shape shape = value.shape();
    const Index length = std::accumulate(shape.begin(), shape.end(), Index(1), std::multiplies());
    out.store(cast(reshape(value, {length}), DType::Float32), {0});
    Floats input(8);
    std::iota(input.begin(), input.end(), 1);
    Floats output(kRoom);
    Kernel(builder.finish())
        .reference(std::array{TensorRef(input.data(), DType::Float32, {2, 4}),
                              TensorRef(output.data(), DType::Float32, {kRoom})});
    output.resize(*length.constant());
    return output;
  }

  Value row(int index) { return reshape(view(x, {1, 4}, {index, 0}), {4}); }
  /// The INT32 positions 1 and 0.
  Value backwards() { return builder.arange(1, -1, -1); }

  Builder builder{"test"};
  Buffer memory = builder.argument("x", DType::Float32, {2, 4});
  Buffer out = builder.argument("out", DType::Float32, {kRoom});
  Value x = memory.load();
};

}  // namespace tilewright
