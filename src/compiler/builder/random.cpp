// Random numbers from Philox 4x32-10, as Salmon, Moraes, Dror and Shaw define it in "Parallel
// random numbers: as easy as 1, 2, 3". Each block of four random words depends only on its counter
// and the key, so the generator is ordinary element-wise work.
#include <cmath>
#include <numbers>

#include "compiler/builder/layout.h"
#include "tilewright/ops.h"

namespace tilewright {
namespace {

/// The low and the high 32 bits of a 64-bit integer.
std::array<Value, 2> words_of(const Value& wide) {
  return {cast(wide, DType::UInt32),
          cast(elementwise("bitwise_right_shift", {wide, 32}), DType::UInt32)};
}

/// Enough Philox blocks to fill a tensor of this shape, at four elements for each block. A block's
/// counter is its position, followed by `stream`.
std::array<Value, 4> blocks_for(std::string_view operation, Draft& draft, const Shape& shape,
                                const Index& key, const Index& stream, DType dtype) {
  if (!is(dtype, kFloats) || dtype == DType::Float64)
    draft.fail(operation, "gives FP32, FP16 or BF16, but not {}", dtype);
  const Index blocks = ceil_div(product(draft.resolve_shape(operation, shape)), 4);
  const auto place = words_of(positions_in(draft.full({blocks}, 0, DType::Bool), 0));
  const auto upper = words_of(draft.scalar(operation, stream, DType::Int64));
  return philox({place[0], place[1], upper[0], upper[1]},
                words_of(draft.scalar(operation, key, DType::Int64)));
}

/// Turns random words into FP32 numbers in [0, 1). It keeps only as many low bits as the fraction
/// of `dtype` has, so that a later cast to `dtype` is exact and cannot round up to 1.
Value fraction_of(const Value& word, DType dtype) {
  const int bits = info(dtype).digits - 1;
  const Value digits = cast(elementwise("bitwise_and", {word, (1 << bits) - 1}), DType::Int32);
  return cast(digits, DType::Float32) * std::ldexp(1.0, -bits);
}

/// Interleaves the lists: the first element of each, then the second of each, and so on. The result
/// is cut to fit `shape`.
Value dealt(std::vector<Value> lists, const Shape& shape, DType dtype) {
  const Index length = lists[0].shape()[0] * count(lists);
  for (Value& list : lists) list = unsqueeze(cast(list, dtype), 1);
  const Value all = reshape(concat(lists, 1), {length});
  return reshape(crop(all, {ir::Dim::full(product(shape))}, {0}), shape);
}

}  // namespace

std::array<Value, 4> philox(const std::array<Value, 4>& counter, const std::array<Value, 2>& key) {
  const auto mixed = [](const Value& a, const Value& b, const Value& c) {
    return elementwise("bitwise_xor", {elementwise("bitwise_xor", {a, b}), c});
  };
  std::array<Value, 4> x = counter;
  for (std::uint32_t round = 0; round < 10; ++round) {
    const auto [low0, high0] = words_of(cast(x[0], DType::UInt64) * 0xD2511F53U);
    const auto [low2, high2] = words_of(cast(x[2], DType::UInt64) * 0xCD9E8D57U);
    x = {mixed(high2, x[1], key[0] + round * 0x9E3779B9U), low2,
         mixed(high0, x[3], key[1] + round * 0xBB67AE85U), low0};
  }
  return x;
}

Value Builder::uniform(const Shape& shape, const Index& key, const Index& stream, DType dtype) {
  std::vector<Value> lists;
  for (const Value& word : blocks_for("uniform", *draft_, shape, key, stream, dtype))
    lists.push_back(fraction_of(word, dtype));
  return dealt(lists, shape, dtype);
}

Value Builder::normal(const Shape& shape, const Index& key, const Index& stream, DType dtype) {
  const std::array<Value, 4> words = blocks_for("normal", *draft_, shape, key, stream, dtype);
  std::vector<Value> lists;
  // Box and Muller's method makes two normal numbers of two uniform ones.
  for (const size_t first : {0, 2}) {
    const Value radius = sqrt(-2 * log(maximum(fraction_of(words[first], DType::Float32), 1e-7)));
    const Value angle = fraction_of(words[first + 1], DType::Float32) * (2 * std::numbers::pi);
    lists.insert(lists.end(), {radius * sin(angle), radius * cos(angle)});
  }
  return dealt(lists, shape, dtype);
}

}  // namespace tilewright
