// Each operation of the language that is not element-wise, built through the public headers.
#include "operations.h"

#include <cmath>

namespace tilewright {
namespace {

TEST_F(Operations, FullAndLocal) {
  EXPECT_EQ(elements_of(concat(
                {builder.full({2}, 7, DType::Int8), builder.local(DType::Int8, {1}).load()}, 0)),
            Floats({7, 7, 0}));
}

TEST_F(Operations, Reductions) {
  EXPECT_EQ(elements_of(concat({sum(x, 1), prod(x, 1), amax(x, 1), amin(x, -1)}, 0)),
            Floats({10, 26, 24, 1680, 4, 8, 1, 5}));
}

TEST_F(Operations, PositionsOfExtremes) {
  // x % 3 is [[1, 2, 0, 1], [2, 0, 1, 2]].
  EXPECT_EQ(elements_of(concat({argmax(x % 3, 1), argmin(x % 3, 1)}, 0)), Floats({1, 0, 2, 1}));
}

TEST_F(Operations, Argsort) {
  EXPECT_EQ(elements_of(argsort(x % 3, 1)), Floats({2, 0, 3, 1, 1, 2, 0, 3}));
}

TEST_F(Operations, Softmax) {
  const Floats shares = elements_of(softmax(x, 0));
  EXPECT_FLOAT_EQ(shares[0], 1 / (1 + std::exp(4.0F)));
  EXPECT_FLOAT_EQ(shares[7], 1 / (1 + std::exp(-4.0F)));
}

TEST_F(Operations, RmsNorm) {
  // The mean square of [1, 2, 3, 4] is 7.5, and the root of 7.5 + 8.5 is 4.
  EXPECT_EQ(elements_of(rms_norm(row(0), row(1), 8.5)), Floats({1.25, 3, 5.25, 8}));
}

TEST_F(Operations, MeanAndSlice) {
  EXPECT_EQ(elements_of(slice(mean(x, {0}), 0, {}, {}, -2)), Floats({6, 4}));
}

TEST_F(Operations, StridedStore) {
  const Buffer local = builder.local(DType::Int32, {5});
  local.store_strided(builder.range(1, 4), {4}, {-2});
  EXPECT_EQ(elements_of(local.load()), Floats({3, 0, 2, 0, 1}));
}

TEST_F(Operations, NarrowFloats) {
  // With two bits of fraction, 9 and 11 lie halfway between neighbours, and go to the even one.
  EXPECT_EQ(elements_of(cast(row(1) + 4, DType::Float8E5M2)), Floats({8, 10, 12, 12}));
}

TEST_F(Operations, Microscaling) {
  const auto [a, a_scales] = quant_mx(x * 1024, DType::Float8E4M3);
  const auto [b, b_scales] =
      quant_mx(builder.full({4, 1}, 2, DType::Float32), DType::Float8E4M3, false, -2);
  EXPECT_EQ(elements_of(scaled_mm(a, b, DType::Float32, a_scales, b_scales)),
            Floats({10 * 2048, 26 * 2048}));
}

TEST_F(Operations, PhiloxOfZeros) {
  const Value zero = builder.full({1}, 0, DType::UInt32);
  const Value word = philox({zero, zero, zero, zero}, {zero, zero})[0];
  EXPECT_EQ(
      elements_of(concat({word % 0x10000, elementwise("bitwise_right_shift", {word, 16})}, 0)),
      Floats({0xe8d5, 0x6627}));
}

TEST(Results, AreDescribedAndThenPassed) {
  Builder builder("tail");
  const Buffer x = builder.argument("x", DType::Float32, {kDynamic});
  builder.result("y", slice(x.load(), 0, 1, {}));
  const Kernel kernel(builder.finish());
  Floats input{1, 2, 3};
  const TensorRef given(input.data(), DType::Float32, {3});
  TensorRef result = kernel.describe_results(std::array{given}).at(0);
  Floats output(result.shape[0]);
  result.data = output.data();
  kernel.reference(std::array{given, result});
  EXPECT_EQ(output, Floats({2, 3}));
}

TEST_F(Operations, Cumprod) { EXPECT_EQ(elements_of(cumprod(row(0), 0)), Floats({1, 2, 6, 24})); }

TEST_F(Operations, RoundToTens) {
  EXPECT_EQ(elements_of(round(row(0) * 5, -1)), Floats({0, 10, 20, 20}));
}

TEST_F(Operations, CastWithAMode) {
  EXPECT_EQ(elements_of(cast(row(0) * 50.25, DType::Int8, CastMode::Ceil, Overflow::Saturate)),
            Floats({51, 101, 127, 127}));
}

TEST_F(Operations, Expand) {
  EXPECT_EQ(elements_of(expand(unsqueeze(backwards(), 1), {2, 3})), Floats({1, 1, 1, 0, 0, 0}));
}

TEST_F(Operations, Permute) {
  EXPECT_EQ(elements_of(permute(reshape(x, {2, 2, 2}), {2, 0, 1})),
            Floats({1, 3, 5, 7, 2, 4, 6, 8}));
}

// These three are Python's `pack`, `unpack` and `fillpad`.
TEST_F(Operations, ReinterpretAsBytes) {
  EXPECT_EQ(elements_of(reinterpret(cast(row(0) + 256, DType::Int16), DType::UInt8)),
            Floats({1, 1, 2, 1, 3, 1, 4, 1}));
}
TEST_F(Operations, ReinterpretBytes) {
  EXPECT_EQ(elements_of(reinterpret(cast(row(0), DType::UInt8), DType::Int16)),
            Floats({513, 1027}));
}
TEST_F(Operations, PadWithNoMargins) {
  EXPECT_EQ(elements_of(pad(view(row(0), {4}, {2}), {}, 9)), Floats({3, 4, 9, 9}));
}

TEST_F(Operations, Gather) {
  EXPECT_EQ(elements_of(gather(x, 1, unsqueeze(backwards(), 1))), Floats({2, 5}));
}

TEST_F(Operations, Scatter) {
  const Value positions = unsqueeze(backwards(), 1);
  memory.scatter(1, positions, builder.full({2, 1}, 20, DType::Float32));
  memory.scatter(1, positions, x, {.mode = ScatterMode::Multiply});
  EXPECT_EQ(elements_of(memory.load()), Floats({1, 20, 3, 4, 100, 6, 7, 8}));
}

// Python's `assemble` and `atomic_add`.
TEST_F(Operations, StoreAndAccumulate) {
  memory.store(-x, {1, 2});
  memory.accumulate(x, {0, 3});
  EXPECT_EQ(elements_of(memory.load()), Floats({1, 2, 3, 5, 5, 6, -1, 3}));
}

TEST_F(Operations, TransposedBatchMatmul) {
  const Value rows = transpose(reshape(x, {1, 2, 4}), 0, 1);
  EXPECT_EQ(elements_of(transpose(matmul(rows, reshape(x, {2, 4, 1})), 0, 1)), Floats({30, 174}));
}

TEST_F(Operations, Arange) {
  EXPECT_EQ(
      elements_of(concat(
          {cast(builder.arange(7, 0, -3), DType::Float32), builder.arange(0.0, 1.0, 0.5)}, 0)),
      Floats({7, 4, 1, 0, 0.5}));
}

TEST_F(Operations, Var) {
  EXPECT_EQ(elements_of(concat({var(x, {0}), reshape(var(x, {0, 1}, 0), {1})}, 0)),
            Floats({8, 8, 8, 8, 5.25}));
}

TEST_F(Operations, Topk) {
  const auto [values, positions] = topk(row(1), 2, 0);
  EXPECT_EQ(elements_of(concat({values, cast(positions, DType::Float32)}, 0)),
            Floats({8, 7, 3, 2}));
}

TEST_F(Operations, CumsumKeepsItsDtype) {
  const Value sums = cumsum(cast(row(1) * 10, DType::Int8), 0);
  EXPECT_EQ(sums.dtype(), DType::Int8);
  EXPECT_EQ(elements_of(sums), Floats({50, 110, -76, 4}));
}

TEST_F(Operations, Pad) {
  EXPECT_EQ(elements_of(pad(view(row(0), {3}, {2}), {{1, 1}}, 9)), Floats({9, 3, 4, 9, 9}));
}
TEST_F(Operations, Tril) { EXPECT_EQ(elements_of(tril(x)), Floats({1, 0, 0, 0, 5, 6, 0, 0})); }
TEST_F(Operations, Triu) { EXPECT_EQ(elements_of(triu(x, 2)), Floats({0, 0, 3, 4, 0, 0, 0, 8})); }
TEST_F(Operations, Transpose) {
  EXPECT_EQ(elements_of(transpose(x, 0, -1)), Floats({1, 5, 2, 6, 3, 7, 4, 8}));
}
TEST_F(Operations, Gathermask) { EXPECT_EQ(elements_of(gathermask(x, 5)), Floats({3, 7})); }
TEST_F(Operations, Interleave) {
  EXPECT_EQ(elements_of(interleave(row(0), row(1))[1]), Floats({3, 7, 4, 8}));
}
TEST_F(Operations, Deinterleave) {
  EXPECT_EQ(elements_of(deinterleave(x)[1]), Floats({2, 4, 6, 8}));
}
TEST_F(Operations, Prelu) {
  EXPECT_EQ(elements_of(prelu(x - 4, row(0))), Floats({-3, -4, -3, 0, 1, 2, 3, 4}));
}
TEST_F(Operations, IndexSelect) {
  EXPECT_EQ(elements_of(index_select(x, 1, backwards())), Floats({2, 1, 6, 5}));
}
TEST_F(Operations, OneHot) {
  EXPECT_EQ(elements_of(one_hot(backwards(), 3)), Floats({0, 1, 0, 1, 0, 0}));
}

TEST_F(Operations, GatherPages) {
  const Value tokens = unsqueeze(builder.arange(0, 4, 3), 0);
  EXPECT_EQ(elements_of(gather_pages(reshape(x, {8, 1}), tokens, unsqueeze(backwards(), 0), 2)),
            Floats({3, 2}));
}

TEST_F(Operations, IndexAdd) {
  index_add(memory, 0, backwards(), x * 10);
  EXPECT_EQ(elements_of(memory.load()), Floats({51, 62, 73, 84, 15, 26, 37, 48}));
}

TEST_F(Operations, IndexPut) {
  index_put(memory, {backwards(), backwards() - 1}, builder.arange(20.0, 22.0));
  EXPECT_EQ(elements_of(memory.load()), Floats({1, 2, 3, 21, 20, 6, 7, 8}));
}

TEST_F(Operations, ScatterUpdate) {
  scatter_update(memory, unsqueeze(backwards() * 2 - 1, 0), -x);
  EXPECT_EQ(elements_of(memory.load()), Floats({1, 2, 3, 4, -1, -2, -3, -4}));
}

TEST_F(Operations, Quantize) {
  EXPECT_EQ(elements_of(quantize(x, builder.arange(0.5, 21.0, 19.5), DType::Int8, -1)),
            Floats({0, 1, 2, 2, 100, 120, 127, 127}));
}

TEST_F(Operations, Dequantize) {
  EXPECT_EQ(elements_of(dequantize(cast(x, DType::Int8), row(0), DType::Float32, -2, -row(0))),
            Floats({0, 0, 0, 0, 4, 8, 12, 16}));
}

TEST_F(Operations, MatmulWithAnEpilogue) {
  // The product is [[30, 70], [70, 174]].
  const MatmulOptions options{
      .transpose_b = true, .bias = builder.arange(-50.0, 1.0, 50.0), .scale = 2, .relu = true};
  EXPECT_EQ(elements_of(matmul(x, x, DType::UInt8, options)), Floats({0, 140, 40, 255}));
}

TEST_F(Operations, Conv) {
  const Value weight = reshape(view(x, {2, 2}, {0, 0}), {1, 2, 2});  // [[1, 2], [5, 6]]
  const ConvOptions options{.sliding = {.strides = {2}, .paddings = {{1, 1}}},
                            .bias = builder.full({1}, -40, DType::Float32),
                            .relu = true};
  // The sums are 32, 80 and 44.
  EXPECT_EQ(elements_of(conv(unsqueeze(x, 0), weight, DType::Float32, options)),
            Floats({0, 40, 4}));
}

TEST_F(Operations, MaxPool) {
  EXPECT_EQ(elements_of(max_pool(reshape(-x, {1, 1, 2, 4}), {2, 2})), Floats({-1, -2, -3}));
}

TEST_F(Operations, AvgPoolThatDoesNotCountItsPadding) {
  const Sliding sliding{.strides = {2}, .paddings = {{1, 1}}};
  EXPECT_EQ(elements_of(avg_pool(unsqueeze(x, 0), {2}, sliding, false)),
            Floats({1, 2.5, 4, 5, 6.5, 8}));
}

TEST_F(Operations, MistakesAreRefused) {
  EXPECT_THROW(builder.arange(3, 3), UserError);
  EXPECT_THROW(pad(x, {{}, {}, {}}), UserError);
  EXPECT_THROW(gathermask(x, 8), UserError);
  EXPECT_THROW(index_put(memory, {row(0)}, x), UserError);
  EXPECT_THROW(quantize(x, row(0), DType::Int8, 0), UserError);
  const MatmulOptions float_scales{.transpose_b = true, .column_scales = builder.arange(1.0, 3.0)};
  EXPECT_THROW(matmul(x, x, DType::Float32, float_scales), UserError);
  EXPECT_THROW(gather_pages(x, unsqueeze(backwards(), 0), unsqueeze(backwards(), 0), 0), UserError);
  EXPECT_THROW(check_limits(VectorOperation{"sum", {x}, x, 2}, {{2, 8}}, "910B"), UserError);
}

std::vector<std::string> rules_of(const std::vector<Breach>& breaches) {
  std::vector<std::string> rules;
  for (const Breach& breach : breaches) rules.push_back(breach.rule);
  return rules;
}

TEST_F(Operations, DeviceLimits) {
  using Rules = std::vector<std::string>;
  const VectorOperation summing{"sum", {x}, sum(x, 1, true), 1};
  EXPECT_EQ(rules_of(check_limits(summing, {{2, 8}}, "910B")), Rules());
  EXPECT_EQ(rules_of(check_limits(summing, {{2, 3}}, "910B")), Rules({"vector-alignment"}));
  const CubeOperation product{x, transpose(x, 0, 1), DType::Float32};
  const CubeTiles tiles{{256, 256}, {64, 64, 64}, {256, 256}};
  EXPECT_EQ(rules_of(check_limits(product, tiles, "910B")), Rules({"cube-capacity"}));
  EXPECT_EQ(rules_of(check_limits(product, tiles, "950")), Rules());
}

}  // namespace
}  // namespace tilewright
