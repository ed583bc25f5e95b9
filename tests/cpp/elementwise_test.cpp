// Each element-wise operation of the language, by its name, against the standard library.
#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "operations.h"

namespace tilewright {
namespace {

template <class Function>
using Judges = std::map<std::string_view, Function>;

/// Applies an operation to constants, and gives the result as a double.
double result_of(std::string_view name, DType dtype, const std::vector<Number>& numbers) {
  Builder builder("test");
  const Buffer out = builder.argument("out", DType::Float64, {1});
  std::vector<Operand> operands;
  for (const Number& number : numbers) operands.emplace_back(builder.full({1}, number, dtype));
  out.assign(cast(elementwise(name, operands), DType::Float64));
  double result = 0;
  Kernel(builder.finish()).reference(std::array{TensorRef(&result, DType::Float64, {1})});
  return result;
}

void expect_close(std::string_view name, const std::vector<Number>& numbers, double expected) {
  const double result = result_of(name, DType::Float64, numbers);
  if (std::isnan(expected)) {
    EXPECT_TRUE(std::isnan(result)) << name;
  } else {
    EXPECT_DOUBLE_EQ(result, expected) << name;
  }
}

TEST(Elementwise, OfOneFloat) {
  // clang-format off
  const Judges<double (*)(double)> judges{
      {"abs", std::fabs}, {"acos", std::acos}, {"acosh", std::acosh}, {"asin", std::asin},
      {"asinh", std::asinh}, {"atan", std::atan}, {"atanh", std::atanh}, {"cbrt", std::cbrt},
      {"ceil", std::ceil}, {"cos", std::cos}, {"cosh", std::cosh}, {"erf", std::erf},
      {"erfc", std::erfc}, {"exp", std::exp}, {"exp2", std::exp2}, {"expm1", std::expm1},
      {"floor", std::floor}, {"log", std::log}, {"log10", std::log10}, {"log1p", std::log1p},
      {"log2", std::log2}, {"round", std::nearbyint}, {"sin", std::sin}, {"sinh", std::sinh},
      {"sqrt", std::sqrt}, {"tan", std::tan}, {"tanh", std::tanh}, {"trunc", std::trunc},
      {"neg", [](double x) { return -x; }},
      {"reciprocal", [](double x) { return 1 / x; }},
      {"relu", [](double x) { return std::max(x, 0.0); }},
      {"rsqrt", [](double x) { return 1 / std::sqrt(x); }},
      {"sigmoid", [](double x) { return 1 / (1 + std::exp(-x)); }},
      {"sign", [](double x) { return std::copysign(1, x); }},
  };
  // clang-format on
  for (const auto& [name, judge] : judges) {
    for (const double x : {-0.75, 2.5}) expect_close(name, {x}, judge(x));
  }
}

TEST(Elementwise, OfTwoFloats) {
  // clang-format off
  const Judges<double (*)(double, double)> judges{
      {"atan2", std::atan2}, {"copysign", std::copysign}, {"fmod", std::fmod}, {"hypot", std::hypot},
      {"maximum", std::fmax}, {"minimum", std::fmin}, {"pow", std::pow},
      {"add", [](double a, double b) { return a + b; }},
      {"sub", [](double a, double b) { return a - b; }},
      {"mul", [](double a, double b) { return a * b; }},
      {"div", [](double a, double b) { return a / b; }},
      {"floor_div", [](double a, double b) { return std::floor(a / b); }},
      {"remainder", [](double a, double b) { return a - b * std::floor(a / b); }},
      {"lrelu", [](double a, double b) { return a > 0 ? a : a * b; }},
      {"expand_exp_dif", [](double a, double b) { return std::exp(a - b); }},
  };
  // clang-format on
  for (const auto& [name, judge] : judges) {
    expect_close(name, {2.5, -0.75}, judge(2.5, -0.75));
    expect_close(name, {-1.5, 2.0}, judge(-1.5, 2.0));
  }
}

TEST(Elementwise, OfTwoIntegers) {
  const Judges<std::function<int(int, int)>> judges{
      {"eq", std::equal_to()},
      {"ne", std::not_equal_to()},
      {"lt", std::less()},
      {"le", std::less_equal()},
      {"gt", std::greater()},
      {"greater", std::greater()},
      {"ge", std::greater_equal()},
      {"logical_and", std::logical_and()},
      {"logical_or", std::logical_or()},
      {"bitwise_and", std::bit_and()},
      {"bitwise_or", std::bit_or()},
      {"bitwise_xor", std::bit_xor()},
      {"bitwise_left_shift", [](int a, int b) { return a << b; }},
      {"bitwise_right_shift", [](int a, int b) { return a >> b; }},
      {"gcd", std::gcd<int, int>},
      {"ceil_div", [](int a, int b) { return (a + b - 1) / b; }},
  };
  for (const auto& [name, judge] : judges) {
    for (const int a : {0, 3, 46})
      EXPECT_EQ(result_of(name, DType::Int32, {a, 3}), judge(a, 3)) << name << " of " << a;
  }
}

TEST(Elementwise, TestsAndNegations) {
  const double nan = std::nan("");
  const auto of_both = [](std::string_view name, double first, double second) {
    return std::pair(result_of(name, DType::Float32, {first}),
                     result_of(name, DType::Float32, {second}));
  };
  const std::pair only_the_first(1.0, 0.0);
  EXPECT_EQ(of_both("isnan", nan, 1), only_the_first);
  EXPECT_EQ(of_both("isfinite", 1, nan), only_the_first);
  EXPECT_EQ(of_both("signbit", -0.0, 0.0), only_the_first);
  EXPECT_EQ(of_both("logical_not", 0, 0.5), only_the_first);
  EXPECT_EQ(result_of("bitwise_not", DType::Int32, {5}), -6);
}

TEST_F(Operations, ClipAndWhere) {
  EXPECT_EQ(elements_of(where(x < 8, elementwise("clip", {x, 2, 6}), -x)),
            Floats({2, 2, 3, 4, 5, 6, 6, -8}));
}

}  // namespace
}  // namespace tilewright
