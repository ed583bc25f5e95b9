// The public API alone, and above all its extents, loops and branches.
#include <gtest/gtest.h>
#include <tilewright/tilewright.h>

#include <algorithm>
#include <numeric>

namespace tilewright {
namespace {

// Their bool would say whether two expressions are the same, not two values.
static_assert(!std::equality_comparable<Index> && !std::convertible_to<bool, Index>);

using Ints = std::vector<std::int32_t>;
constexpr DType kInt = DType::Int32;

Ints counting(std::int64_t length) {
  Ints values(length);
  std::iota(values.begin(), values.end(), 1);
  return values;
}

TensorRef vector_of(Ints& values) { return {values.data(), kInt, {std::ssize(values)}}; }

/// Runs a kernel of two vectors, compiled and then evaluated, and checks the second.
void expect_output(const Kernel& kernel, Ints x, const Ints& expected) {
  Ints out(expected.size());
  kernel({vector_of(x), vector_of(out)});
  EXPECT_EQ(out, expected);
  std::ranges::fill(out, 0);
  kernel.reference(std::array{vector_of(x), vector_of(out)});
  EXPECT_EQ(out, expected);
}

TEST(Constants, ArePackedUntilTheyMoveOrAreRefreshed) {
  constexpr std::int64_t kSide = 8;
  Builder builder("square");
  const Buffer x = builder.argument("x", DType::Float32, {kSide, kSide});
  const Buffer weights = builder.constant("weights", DType::Float32, {kSide, kSide});
  builder.argument("out", DType::Float32, {kSide, kSide}).assign(matmul(x.load(), weights.load()));
  const Kernel kernel(builder.finish());

  using Matrix = std::vector<float>;
  const auto filled = [](float value) { return Matrix(kSide * kSide, value); };
  const auto times_ones = [&](Matrix& right) {
    Matrix left = filled(1);
    Matrix out = filled(0);
    const auto refer = [](Matrix& m) {
      return TensorRef(m.data(), DType::Float32, {kSide, kSide});
    };
    kernel({refer(left), refer(right), refer(out)});
    return out;
  };
  Matrix first = filled(2);
  EXPECT_EQ(times_ones(first), filled(16));
  std::ranges::fill(first, 3);
  EXPECT_EQ(times_ones(first), filled(16));
  kernel.refresh_constants();
  EXPECT_EQ(times_ones(first), filled(24));
  Matrix second = filled(4);
  EXPECT_EQ(times_ones(second), filled(32));
}

struct Kernels : testing::Test {
  Builder builder{"test"};
  Buffer x = builder.argument("x", kInt, {kDynamic});
  Buffer out = builder.argument("out", kInt, {kDynamic});
};

TEST_F(Kernels, ALoopCarriesASumOverRaggedTiles) {
  const Buffer total = builder.local(kInt, {1});
  builder.loop(0, x.shape()[0], 16, [&](const Index& i) {
    total.assign(total.load() + sum(view(x.load(), {16}, {i}) + 1, 0, true));
  });
  out.assign(total.load());
  const Kernel kernel(builder.finish());
  for (const int n : {0, 1, 16, 37}) expect_output(kernel, counting(n), {n * (n + 1) / 2 + n});
}

TEST_F(Kernels, AnElementDecidesABranchAndATripCount) {
  const Index first = x.read({0});
  builder.branch(
      less(first, 0), [&] { out.assign(-out.load() - 1); },
      [&] {
        builder.loop(first, 0, -2,
                     [&](const Index& i) { out.store(builder.full({1}, i, kInt), {i}); });
      });
  const Kernel kernel(builder.finish());
  expect_output(kernel, {-1}, {-1, -1, -1, -1});
  expect_output(kernel, {5}, {0, 1, 0, 3});
  expect_output(kernel, {}, {0, 0, 0, 0});
}

TEST_F(Kernels, AValueKeepsWhatItsBufferHeld) {
  out.assign(x.load());
  const Value before = out.load();
  builder.loop(0, 3, 1, [&](const Index&) { out.assign(out.load() + before); });
  expect_output(Kernel(builder.finish()), {1, 2, 3}, {4, 8, 12});
}

TEST_F(Kernels, AViewPastTheEndIsEmptyOrZero) {
  const Value missing = view(x.load(), {1}, {x.read({0})});
  out.assign(x.load() + missing);
  const Kernel kernel(builder.finish());
  expect_output(kernel, {1, 5}, {6, 10});
  expect_output(kernel, {1 << 30, 5}, {1 << 30, 5});
  expect_output(kernel, {-1, 5}, {-1, 5});
}

TEST_F(Kernels, ReshapeAndPermute) {
  out.assign(permute(reshape(x.load(), {2, 3}), {1, 0}));
  expect_output(Kernel(builder.finish()), counting(6), {1, 4, 2, 5, 3, 6});
}

TEST_F(Kernels, AProductOfGatheredRows) {
  const Value matrix = reshape(cast(x.load(), DType::Int8), {2, 2});
  const Value swapped = gather(matrix, 0, 1 - positions_in(matrix, 0));
  out.assign(matmul(swapped, matrix));
  expect_output(Kernel(builder.finish()), counting(4), {15, 22, 7, 10});
}

TEST_F(Kernels, MistakesThrowUserError) {
  std::optional<Value> inner;
  Index counter;
  builder.loop(0, 2, 1, [&](const Index& i) {
    inner = x.load();
    counter = i;
  });
  EXPECT_THROW(out.assign(*inner), UserError);
  EXPECT_THROW(out.store(x.load(), {counter}), UserError);
  EXPECT_THROW(elementwise("no_such_operation", {x.load()}), UserError);
  EXPECT_THROW(builder.argument("late", kInt, {1}), UserError);
  out.assign(x.load());
  const Kernel kernel(builder.finish());
  EXPECT_THROW((void)x.load(), UserError);

  Ints values = counting(2);
  const Ints fixed = counting(2);
  EXPECT_THROW(kernel({vector_of(values)}), UserError);
  EXPECT_THROW(kernel({vector_of(values), {fixed.data(), kInt, {2}}}), UserError);
  EXPECT_THROW(kernel({vector_of(values), {values.data(), DType::Float32, {2}}}), UserError);
}

}  // namespace
}  // namespace tilewright
