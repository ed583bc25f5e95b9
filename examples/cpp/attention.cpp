// Causal attention over tiles, which never holds all the scores. It is checked against plain loops.
#include <tilewright/tilewright.h>

#include <array>
#include <cmath>
#include <iostream>
#include <vector>

namespace tw = tilewright;

namespace {

constexpr tw::DType kFloat = tw::DType::Float32;
constexpr std::int64_t kWidth = 32;
constexpr std::int64_t kQueries = 16;  // In a tile.
constexpr std::int64_t kKeys = 64;

tw::Kernel make_attention() {
  tw::Builder builder("attention");
  const tw::Buffer q = builder.argument("q", kFloat, {tw::kDynamic, kWidth});
  const tw::Buffer k = builder.argument("k", kFloat, {tw::kDynamic, kWidth});
  const tw::Buffer v = builder.argument("v", kFloat, {tw::kDynamic, kWidth});
  const tw::Buffer out = builder.argument("out", kFloat, {tw::kDynamic, kWidth});

  // A tile that overhangs the end of a tensor is valid only in part, so no tail needs its own code.
  builder.loop(0, q.shape()[0], kQueries, [&](const tw::Index& i) {
    const tw::Value queries = view(q.load(), {kQueries, kWidth}, {i, 0}) / std::sqrt(kWidth);
    // For each query: the greatest score so far, the sum of the weights, and the weighted values.
    const tw::Buffer top = builder.local(kFloat, {kQueries, 1});
    const tw::Buffer total = builder.local(kFloat, {kQueries, 1});
    const tw::Buffer mixed = builder.local(kFloat, {kQueries, kWidth});
    top.assign(builder.full({kQueries, 1}, -1e30, kFloat));

    builder.loop(0, min(k.shape()[0], i + kQueries), kKeys, [&](const tw::Index& j) {
      const tw::Value keys = view(k.load(), {kKeys, kWidth}, {j, 0});
      const tw::Value future = triu(builder.full({kQueries, kKeys}, -1e30, kFloat), i - j + 1);
      const tw::Value scores = matmul(queries, keys, kFloat, {.transpose_b = true}) + future;
      const tw::Value new_top = maximum(top.load(), amax(scores, -1, true));
      const tw::Value weights = exp(scores - new_top);
      const tw::Value decay = exp(top.load() - new_top);
      total.assign(total.load() * decay + sum(weights, -1, true));
      mixed.assign(mixed.load() * decay + matmul(weights, view(v.load(), {kKeys, kWidth}, {j, 0})));
      top.assign(new_top);
    });
    out.store(mixed.load() / total.load(), {i, 0});
  });
  return tw::Kernel(builder.finish());
}

using Matrix = std::vector<float>;

double plain_attention(const Matrix& q, const Matrix& k, const Matrix& v, std::int64_t row,
                       std::int64_t column) {
  double total = 0;
  double mixed = 0;
  for (std::int64_t key = 0; key <= row; ++key) {
    double score = 0;
    for (std::int64_t c = 0; c < kWidth; ++c) score += q[row * kWidth + c] * k[key * kWidth + c];
    const double weight = std::exp(score / std::sqrt(kWidth));
    total += weight;
    mixed += weight * v[key * kWidth + column];
  }
  return mixed / total;
}

}  // namespace

int main() try {
  const std::int64_t tokens = 150;
  std::array<Matrix, 4> matrices;
  std::vector<tw::TensorRef> arguments;
  float angle = 0;
  for (Matrix& matrix : matrices) {
    matrix.resize(tokens * kWidth);
    for (float& element : matrix) element = std::sin(angle += 0.7F);
    arguments.emplace_back(matrix.data(), kFloat, std::array{tokens, kWidth});
  }
  make_attention()(arguments);

  const auto& [q, k, v, out] = matrices;
  for (std::int64_t i = 0; i < tokens * kWidth; ++i) {
    if (!(std::abs(out[i] - plain_attention(q, k, v, i / kWidth, i % kWidth)) < 1e-5)) return 1;
  }
  std::cout << "The result matches plain loops.\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
