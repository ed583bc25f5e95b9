// Builds a softmax for any number of rows, runs it, and checks it. No Python takes part.
#include <tilewright/tilewright.h>

#include <array>
#include <cmath>
#include <iostream>
#include <vector>

namespace tw = tilewright;

namespace {

constexpr std::int64_t kColumns = 1000;

tw::Kernel make_softmax() {
  tw::Builder builder("softmax");
  const tw::Buffer x = builder.argument("x", tw::DType::Float32, {tw::kDynamic, kColumns});
  const tw::Buffer out = builder.argument("out", tw::DType::Float32, {tw::kDynamic, kColumns});
  const tw::Value e = exp(x.load() - amax(x.load(), -1, true));
  out.assign(e / sum(e, -1, true));
  return tw::Kernel(builder.finish());
}

}  // namespace

int main() try {
  const std::int64_t rows = 64;
  std::vector<float> x(rows * kColumns);
  std::vector<float> out(x.size());
  for (size_t i = 0; i < x.size(); ++i) x[i] = std::sin(static_cast<float>(i));

  const tw::Kernel softmax = make_softmax();
  const std::array arguments{tw::TensorRef(x.data(), tw::DType::Float32, {rows, kColumns}),
                             tw::TensorRef(out.data(), tw::DType::Float32, {rows, kColumns})};
  softmax(arguments);
  std::cout << softmax.explain(arguments);

  for (size_t row = 0; row < x.size(); row += kColumns) {
    double total = 0;
    for (size_t i = row; i < row + kColumns; ++i) total += std::exp(x[i]);
    for (size_t i = row; i < row + kColumns; ++i) {
      if (!(std::abs(out[i] * total / std::exp(x[i]) - 1) < 1e-6)) return 1;
    }
  }
  std::cout << "The result matches a plain loop.\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
