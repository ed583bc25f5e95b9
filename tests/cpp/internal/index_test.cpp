#include <gtest/gtest.h>

#include <array>
#include <random>

#include "base/polynomial.h"
#include "tiling/tiling.h"

namespace tilewright {
namespace {

Index size() { return index_of({Symbol::Kind::Size, 0}); }
Index element() { return index_of({Symbol::Kind::Read, 0}); }

TEST(Index, EqualExpressionsCompareEqual) {
  const Index i = element();
  EXPECT_EQ(((i + 1) * 8 - i * 8).constant(), 8);
  EXPECT_TRUE((i + size()) * (i - size()) == i * i - size() * size());
  EXPECT_TRUE(min(i, size()) == min(size(), i));
  EXPECT_TRUE((i * 6 + 3) / 3 == i * 2 + 1);
}

TEST(Index, OnlySizesAreKnownNotToBeNegative) {
  EXPECT_TRUE(max(size(), 0) == size());
  EXPECT_FALSE(max(element(), 0) == element());
  EXPECT_TRUE(provably_at_most(min(max(element(), 0), 64), 64));
}

TEST(Index, PrintsAsCpp) {
  EXPECT_EQ(to_text(min(size() - element() * 8, 8) + 1), "min(n0 - 8 * r0, 8) + 1");
}

/// An expression, and its value by plain integer arithmetic.
std::pair<Index, std::int64_t> draw(std::mt19937& random, int depth, std::int64_t n,
                                    std::int64_t r) {
  if (depth == 0) {
    const std::int64_t constant = static_cast<std::int64_t>(random() % 9) - 3;
    return std::array<std::pair<Index, std::int64_t>, 3>{
        {{size(), n}, {element(), r}, {constant, constant}}}[random() % 3];
  }
  const auto [a, x] = draw(random, depth - 1, n, r);
  const auto [b, y] = draw(random, static_cast<int>(random() % depth), n, r);
  switch (random() % 9) {
    case 0: return {a + b, x + y};
    case 1: return {a - b, x - y};
    case 2: return {a * b, x * y};
    case 3: return {a / b, y == 0 ? 0 : x / y};
    case 4: return {a % b, y == 0 ? 0 : x % y};
    case 5: return {min(a, b), std::min(x, y)};
    case 6: return {max(a, b), std::max(x, y)};
    case 7: return {less(a, b), x < y ? 1 : 0};
    default: return {equal(a, b), x == y};
  }
}

TEST(Index, SimplifyingKeepsTheValue) {
  for (unsigned seed = 0; seed < 20000; ++seed) {
    std::mt19937 random(seed);
    const std::int64_t n = seed % 7;
    const std::int64_t r = static_cast<std::int64_t>(seed % 11) - 5;
    const auto [index, value] = draw(random, 4, n, r);
    ASSERT_EQ(
        evaluate(index, [&](Symbol symbol) { return symbol.kind == Symbol::Kind::Size ? n : r; }),
        value)
        << "seed " << seed;
    ASSERT_EQ(
        substitute(substitute(index, *as_symbol(size()), n), *as_symbol(element()), r).constant(),
        value)
        << "seed " << seed;
  }
}

TEST(Tiling, SharesCoverEveryTaskOnceAndEvenly) {
  for (const std::int64_t tasks : {0, 1, 7, 48, 1001}) {
    for (const int cores : {1, 2, 7, 48}) {
      std::int64_t next = 0;
      for (int core = 0; core < cores; ++core) {
        const auto [first, last] = tiling::share_of(tasks, cores, core);
        EXPECT_EQ(first, next);
        EXPECT_LE(last - first, tasks / cores + 1);
        next = last;
      }
      EXPECT_EQ(next, tasks);
    }
  }
}

TEST(Tiling, TilesAreAlignedAndFit) {
  EXPECT_EQ(tiling::tile_length(1000, 12, 32), 64);
  EXPECT_EQ(tiling::tile_length(10, 12, 32), 32);
  EXPECT_EQ(tiling::balance(1030, 1024, 32), 544);
}

}  // namespace
}  // namespace tilewright
