// The prelude against the C library and plain loops. It needs no test framework, so that any
// compiler builds it for any processor.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdio>
#include <limits>
#include <numeric>
#include <random>
#include <vector>

#define TW_OUTLINE_MATH
#include "prelude/cpu.h"
#include "prelude/cpu/sort.h"
#include "prelude/cpu/transpose.h"
#include "prelude/lines.h"
#include "prelude/special.h"
#include "prelude/trigonometry.h"

namespace tilewright::prelude {
namespace {

constexpr int kLanes = 2 * kFewestLanes;
int failures = 0;

void expect(bool holds, const char* what, double example = 0) {
  if (!holds && ++failures <= 20) std::printf("wrong: %s, at %a\n", what, example);
}

/// Special values, any bits at all, and the range where the functions do their work.
template <class T>
std::vector<T> samples(unsigned seed) {
  std::vector<T> values{0,         -T{0},      1,    -1,
                        kInfinity, -kInfinity, kNaN, std::numeric_limits<T>::denorm_min()};
  std::mt19937_64 random(seed);
  while (values.size() < 4096) {
    values.push_back(std::bit_cast<T>(static_cast<Unsigned<kBytes<T>>>(random())));
    values.push_back(std::ldexp(std::uniform_real_distribution<T>(-1, 1)(random),
                                static_cast<int>(random() % 8)));
  }
  if (seed != 0) std::shuffle(values.begin(), values.end(), random);
  return values;
}

template <class T>
bool is_within(T result, long double exact, double ulps) {
  const auto rounded = static_cast<T>(exact);
  if (std::isnan(rounded)) return std::isnan(result);
  if (std::signbit(result) != std::signbit(rounded)) return false;
  const int exponent = std::max(std::ilogb(rounded), std::numeric_limits<T>::min_exponent - 1);
  return result == rounded ||
         (std::isfinite(rounded) &&
          std::abs(result - exact) <= ulps * std::ldexp(1.0L, exponent - Format<T>::kFraction));
}

template <class T>
void check_function(const char* name, double ulps,
                    Vec<T, kLanes> (*ours)(Vec<T, kLanes>, Vec<T, kLanes>),
                    long double (*exact)(long double, long double)) {
  const std::vector<T> xs = samples<T>(0);
  const std::vector<T> ys = samples<T>(1);
  for (size_t i = 0; i < xs.size(); i += kLanes) {
    const auto result = ours(load(&xs[i], Lanes<kLanes>{}), load(&ys[i], Lanes<kLanes>{}));
    for (int lane = 0; lane < kLanes; ++lane)
      expect(is_within(result[lane], exact(xs[i + lane], ys[i + lane]), ulps), name, xs[i + lane]);
  }
}

#define TW_CHECK(ulps, ours, exact)                                                          \
  check_function<T>(                                                                         \
      #ours, ulps, [](Vec<T, kLanes> x, [[maybe_unused]] Vec<T, kLanes> y) { return ours; }, \
      [](long double x, [[maybe_unused]] long double y) { return exact; })
#define TW_UNARY(ulps, name) TW_CHECK(ulps, name(x), std::name(x))

template <class T>
void check_functions() {
  TW_UNARY(0, floor);
  TW_UNARY(0, ceil);
  TW_UNARY(0, trunc);
  TW_UNARY(0.501, sqrt);
  TW_UNARY(2, exp);
  TW_UNARY(2, log);
  TW_UNARY(3.5, expm1);
  TW_UNARY(3.5, log1p);
  TW_UNARY(3.5, sin);
  TW_UNARY(3.5, cos);
  TW_UNARY(3.5, tan);
  TW_UNARY(3.5, acos);
  TW_UNARY(3.5, cosh);
  TW_UNARY(3.5, tanh);
  TW_UNARY(3.5, erf);
  TW_CHECK(0, round(x), std::nearbyint(x));
  TW_CHECK(3.5, sigmoid(x), 1 / (1 + std::exp(-x)));
  TW_CHECK(3.5, atan2(x, y), std::atan2(x, y));
  TW_CHECK(2, pow(abs(x), y * 0.125F),
           std::pow(std::abs(x), static_cast<long double>(static_cast<T>(y * 0.125F))));
  TW_CHECK(0, maximum(x, y), std::isnan(x) || std::isnan(y) ? x + y : std::max(x, y));
}

/// Every value comes back, and the one halfway to the next goes to whichever is even.
template <class H, int Fraction>
void check_halves() {
  constexpr int kBias = (1 << (14 - Fraction)) - 1;
  const auto value_of = [](int bits) {
    const int exponent = std::max(bits >> Fraction, 1);
    return static_cast<f32>(
        std::ldexp(bits - ((exponent - 1) << Fraction), exponent - kBias - Fraction));
  };
  for (int bits = 0; bits + 1 < (2 * kBias + 1) << Fraction; ++bits) {
    const Vec<f32, kLanes> value = decode<H>(Vec<u16, kLanes>(bits));
    const f32 halfway = value_of(bits) + (value_of(bits + 1) - value_of(bits)) / 2;
    expect(value[bits % kLanes] == value_of(bits), "decode", bits);
    expect(encode<H>(-value)[bits % kLanes] == (bits | 0x8000), "encode", bits);
    expect(encode<H>(Vec<f32, kLanes>(halfway))[bits % kLanes] == bits + bits % 2, "a tie", bits);
  }
}

template <class T>
void check_lanes() {
  constexpr int kMany = 4 * kFewestLanes;
  std::array<T, 3 * kMany> from;
  std::iota(from.begin(), from.end(), T{1});
  for (int length = 1; length <= kMany; ++length) {
    const Lanes<kMany, kAnyTail> lanes{length};
    std::array<T, kMany> copied{};
    std::array<T, kMany> gathered{};
    copied.fill(99);
    store(copied.data(), convert<T>(convert<f64>(load(from.data(), lanes))), lanes);
    scatter(&gathered.back(), -1, gather(from.data(), 2, lanes), lanes);
    for (int i = 0; i < kMany; ++i) {
      expect(copied[i] == (i < length ? from[i] : T{99}), "a tail", length);
      expect(gathered[kMany - 1 - i] == (i < length ? from[2 * i] : T{0}), "a strided tail",
             length);
    }
    const auto second = gather_near<2>(from.data(), lanes);
    const auto third = gather_near<3>(from.data(), lanes);
    for (int i = 0; i < length; ++i)
      expect(second[i] == from[2 * i] && third[i] == from[3 * i], "a short stride", length);
    Fold<Minimum, Vec<T, kMany>> least;
    least.add(lanes.fill(load(&from[1], lanes), least.kIdentity));
    expect(least.all_lanes()[0] == 2, "a minimum", length);
  }
}

template <class T, int Length>
void check_transpose() {
  constexpr int kLines = 37;
  std::vector<T> rows(kLines * Length);
  std::iota(rows.begin(), rows.end(), T{1});
  std::vector<T> columns(rows.size());
  std::vector<T> back(rows.size());
  transpose<0, Length>(columns.data(), kLines, rows.data(), Length, kLines, Length);
  transpose<Length, 0>(back.data(), Length, columns.data(), kLines, Length, kLines);
  for (int i = 0; i < kLines * Length; ++i)
    expect(columns[i % Length * kLines + i / Length] == rows[i], "a transpose", i);
  expect(back == rows, "a transpose back");
}

void check_sums_and_sorts() {
  LongSum<Vec<f32, kLanes>, 4> total;
  total.add(0x1p26F);
  for (int i = 0; i < 1027; ++i) total.add(i < 3 ? 0 : 0.25F);
  expect(total.each_lane()[0] == 0x1p26F + 256, "a long sum keeps what a plain one loses");

  std::array<f32, 5> values{2, kNaN, 7, 2, 1};
  std::array<i32, 4> order{};
  sort_line<true, f32>({order.data(), 1}, {values.data(), 1}, 4, 5);
  expect(order == std::array{1, 2, 0, 3}, "a sort keeps ties in order");
  order = {};
  sort_line_in_vectors<true, f32>({order.data(), 1}, {values.data(), 1}, 4, 5);
  expect(order == std::array{1, 2, 0, 3}, "a sort in vectors keeps ties in order");
}

}  // namespace
}  // namespace tilewright::prelude

int main() {
  using namespace tilewright::prelude;
  check_functions<f32>();
  check_functions<f64>();
  check_halves<f16, 10>();
  check_halves<bf16, 7>();
  check_lanes<u8>();
  check_lanes<i16>();
  check_lanes<f32>();
  check_lanes<i64>();
  check_transpose<u8, 19>();
  check_transpose<f32, 3>();
  check_transpose<f64, 10>();
  check_sums_and_sorts();
  std::printf("%d-bit vectors: %d wrong\n", 8 * kVectorBytes, failures);
  return failures == 0 ? 0 : 1;
}
