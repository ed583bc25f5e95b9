// The prelude as a library, at the width that the build's own flags give.
#include <gtest/gtest.h>

#include <array>
#include <cmath>

#include "prelude/cpu.h"
#include "prelude/cpu/matmul.h"
#include "prelude/lines.h"

namespace tilewright::prelude {
namespace {

TEST(Prelude, ATailLeavesTheRestAlone) {
  const std::array<f32, 3> x{0, 1, 2};
  std::array<f32, 16> y{};
  const Lanes<16, kAnyTail> lanes{3};
  store(y.data(), exp(load(x.data(), lanes)), lanes);
  EXPECT_FLOAT_EQ(y[2], std::exp(2.0F));
  EXPECT_EQ(y[3], 0);
}

TEST(Prelude, ALongSumKeepsWhatAPlainOneLoses) {
  LongSum<Vec<f32, 8>, 4> total;
  total.add(0x1p26F);
  for (int i = 0; i < 1027; ++i) total.add(i < 3 ? 0 : 0.25F);
  EXPECT_EQ(total.each_lane()[0], 0x1p26F + 256);
}

TEST(Prelude, ASortKeepsTiesInOrder) {
  std::array<f32, 5> values{2, kNaN, 7, 2, 1};
  std::array<i32, 4> order{};
  sort_line<true>(Line<i32>{order.data(), 1}, Line<f32>{values.data(), 1}, 4, 5);
  EXPECT_EQ(order, (std::array{1, 2, 0, 3}));
}

TEST(Prelude, AProductOfBytesIsExact) {
  const std::array<i8, 2> row{-128, 127};
  std::array<i32, 12 * 64> tile{};
  multiply<0, Dense::AlongDepth>(tile.data(), 64, Factor<i8>{row.data(), 2, 1},
                                 Factor<i8>{row.data(), 2, 1}, 1, 1, 2);
  EXPECT_EQ(tile[0], 128 * 128 + 127 * 127);
}

}  // namespace
}  // namespace tilewright::prelude
