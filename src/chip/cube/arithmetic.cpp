#include "chip/cube/arithmetic.h"

#include <cmath>
#include <cstring>

#include "chip/instructions/instruction.h"
#include "runtime/host.h"

namespace tilewright::npu {
namespace {

constexpr Type kInteger{DType::Int32, 32};

template <class T>
T element_of(const char* row, std::int64_t j) {
  T value;
  std::memcpy(&value, row + j * sizeof value, sizeof value);
  return value;
}

template <class T, class Change>
void change_each(Matrix& matrix, const Change& change) {
  for (std::int64_t i = 0; i < matrix.rows; ++i) {
    char* const row = matrix.writable_row(i);
    for (std::int64_t j = 0; j < matrix.bytes / std::int64_t{sizeof(T)}; ++j) {
      const T value = change(element_of<T>(row, j), j);
      std::memcpy(row + j * sizeof value, &value, sizeof value);
    }
  }
}

/// Rounds FP32 elements to `fraction_bits` bits of fraction, as the cube does in HF32 mode.
Matrix shortened(const Matrix& floats, ShortFloats rounding, int fraction_bits) {
  const int dropped = 23 - fraction_bits;
  Matrix result = floats.owned_copy();
  change_each<std::uint32_t>(result, [&](std::uint32_t bits, std::int64_t) {
    if (std::isnan(std::bit_cast<float>(bits))) return bits;
    const std::uint32_t tie = rounding.ties_go_to_even ? bits >> dropped & 1U : 1;
    return (bits + (1U << (dropped - 1)) - 1 + tie) >> dropped << dropped;
  });
  return result;
}

/// For each line, the origin of some garbage in it, or 0.
std::vector<Origin> spoiled_lines(const Factor& factor, std::int64_t lines, std::int64_t depth,
                                  std::int64_t element_bytes) {
  std::vector<Origin> origins(lines);
  const bool by_rows = factor.has_lines_as_rows;
  for (std::int64_t i = 0; !factor.matrix.is_clean() && i < (by_rows ? lines : depth); ++i) {
    for (const auto& [bytes, mark] : factor.matrix.stains(i)) {
      const Range elements =
          common({bytes.first / element_bytes, divide_up(bytes.last, element_bytes)},
                 {0, by_rows ? depth : lines});
      if (is_empty(elements)) continue;
      const Range spoiled = by_rows ? Range{i, i + 1} : elements;
      std::fill(origins.begin() + spoiled.first, origins.begin() + spoiled.last, mark.origin);
    }
  }
  return origins;
}

/// Marks as garbage each sum whose row or column has an origin other than 0.
void spoil_sums(Matrix& sums, const std::vector<Origin>& rows, const std::vector<Origin>& columns) {
  for (std::int64_t first = 0, last = 0; first < std::ssize(columns); first = last) {
    while (last < std::ssize(columns) && columns[last] == columns[first]) ++last;
    for (std::int64_t i = 0; i < sums.rows && columns[first] != 0; ++i)
      sums.spoil(i, {first * kSumBytes, last * kSumBytes}, columns[first]);
  }
  for (std::int64_t i = 0; i < sums.rows; ++i) sums.spoil(i, {0, sums.bytes}, rows[i]);
}

/// The step between a factor's lines, and the one along its depth, in elements.
std::pair<std::int64_t, std::int64_t> strides_of(const Factor& factor, std::int64_t element_bytes) {
  const std::int64_t pitch = factor.matrix.pitch / element_bytes;
  return factor.has_lines_as_rows ? std::pair(pitch, std::int64_t{1})
                                  : std::pair(std::int64_t{1}, pitch);
}

/// Rounds a scaled sum to a byte. Bits 37 to 45 of `scale` are a signed offset to add, and bit 46
/// says whether the result saturates as a signed byte or as an unsigned one.
std::int8_t quantised(float value, std::uint64_t scale) {
  constexpr float kReach = 256;  // The product is first cut to 9 bits.
  const auto offset = static_cast<int>(static_cast<std::int64_t>(scale << 18U) >> 55U);
  const int sum =
      offset + (std::isnan(value)
                    ? 0
                    : static_cast<int>(std::nearbyint(std::clamp(value, -kReach, kReach - 1))));
  const bool is_signed = (scale >> 46U & 1U) != 0;
  return static_cast<std::int8_t>(is_signed ? std::clamp(sum, -128, 127) : std::clamp(sum, 0, 255));
}

}  // namespace

std::optional<Type> sum_type_for(Type operands) {
  if (operands.dtype == DType::Int8) return kInteger;
  constexpr Types kFloatFactors = kReals | kBF16 | kFloat8s | only(Encoding::HiFloat8);
  return (only(operands) & kFloatFactors) != 0 ? std::optional(kFloatType) : std::nullopt;
}

bool can_multiply(Type left, Type right) {
  return only(left) == only(right) || (only(left) | only(right)) == kFloat8s;
}

Matrix multiply(Type type, Factor left, Factor right, std::int64_t m, std::int64_t n,
                std::int64_t k, ShortFloats rounding, int short_fraction_bits) {
  static const runtime::Host kHost = runtime::detect_host();
  if (type.is_narrow_float()) {
    constexpr Type kExact{DType::BFloat16, 16};  // It holds every value of each 8-bit float.
    for (Factor* factor : {&left, &right}) {
      const Encoding own = factor->encoding == Encoding::Plain ? type.encoding : factor->encoding;
      factor->matrix = converted(factor->matrix, {type.dtype, type.bits, own}, kExact);
    }
    type = kExact;
  }
  const std::int64_t bytes = type.bytes();
  for (Matrix* matrix : {&left.matrix, &right.matrix}) {
    if (type.bits == 4) *matrix = converted(*matrix, type, {DType::Int8, 8});
    if (type.dtype == DType::Float32 && rounding.are_on)
      *matrix = shortened(*matrix, rounding, short_fraction_bits);
  }
  const auto [row_stride, left_step] = strides_of(left, bytes);
  const auto [column_stride, right_step] = strides_of(right, bytes);
  const prelude::Multiplier& multiplier = kHost.multiplier_for(type.dtype);
  const prelude::DepthAxis depth{k, left_step};
  const std::int64_t pitch = round_up(n, multiplier.panel_columns);
  // The multiplier writes whole register tiles, so its sums need room to spare.
  std::vector<float> block((std::min(m, tiling::kMostRows) + prelude::kSpareRows) * pitch);
  Matrix sums(m, n * kSumBytes);
  for (std::int64_t first = 0; first < m && k > 0; first += tiling::kMostRows) {
    const std::int64_t rows = std::min(m - first, tiling::kMostRows);
    multiplier.multiply(
        {block.data(),
         pitch,
         rows,
         n,
         k,
         {left.matrix.row(0) + first * row_stride * bytes, row_stride, rows, 0, &depth, 1},
         {right.matrix.row(0), column_stride, right_step, false}});
    for (std::int64_t i = 0; i < rows; ++i)
      std::memcpy(sums.writable_row(first + i), &block[i * pitch], sums.bytes);
  }
  spoil_sums(sums, spoiled_lines(left, m, k, bytes), spoiled_lines(right, n, k, bytes));
  return sums;
}

void add_to(Matrix& sums, const Matrix& addend, Type type) {
  const Loop add = loops().elementwise(Op::Add, type.dtype);
  for (std::int64_t i = 0; i < sums.rows; ++i) {
    const std::int64_t from = addend.rows == 1 ? 0 : i;
    const std::array inputs{Input{sums.row(i), type.bits}, Input{addend.row(from), type.bits}};
    run_loop(add, sums.writable_row(i), type.bits, inputs, sums.bytes / kSumBytes);
    for (const Stain& stain : addend.stains(from))
      sums.spoil(i, common(stain.bytes, {0, sums.bytes}), stain.mark.origin);
  }
}

Matrix converted(const Matrix& matrix, Type from, Type to) {
  const std::int64_t count = 8 * matrix.bytes / from.bits;
  Matrix result(matrix.rows, count * to.bytes());
  for (std::int64_t i = 0; i < matrix.rows; ++i) {
    convert(result.writable_row(i), to, matrix.row(i), from, count);
    for (const auto& [bytes, mark] : matrix.stains(i)) {
      result.spoil(i,
                   {8 * bytes.first / from.bits * to.bytes(),
                    divide_up(8 * bytes.last, from.bits) * to.bytes()},
                   mark.origin);
    }
  }
  return result;
}

bool has_nan(const Matrix& matrix, Type type) {
  if (type.dtype == DType::Int8) return false;
  const Matrix floats = converted(matrix, type, kFloatType);
  for (std::int64_t i = 0; i < floats.rows; ++i) {
    for (std::int64_t j = 0; j < floats.bytes / kSumBytes; ++j) {
      if (std::isnan(element_of<float>(floats.row(i), j)) &&
          (floats.is_clean() || floats.origins(i)[j * kSumBytes] == 0))
        return true;
    }
  }
  return false;
}

float factor_in(std::uint64_t scale) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(scale) & 0xffffe000U);
}

Matrix finished(Matrix sums, Type type, const Finish& how) {
  const bool is_integer = type.dtype == DType::Int32;
  if (how.has_relu && is_integer)
    change_each<std::int32_t>(sums, [](auto x, auto) { return std::max(x, 0); });
  if (how.has_relu && !is_integer)
    change_each<float>(sums, [](float x, auto) { return x < 0 ? 0 : x; });
  if (how.scales.empty())
    return type.dtype == how.type.dtype ? std::move(sums) : converted(sums, type, how.type);

  const auto scale_of = [&](std::int64_t column) {
    return how.scales[how.scales.size() == 1 ? 0 : column];
  };
  if (is_integer) {
    change_each<std::int32_t>(sums, [&](std::int32_t x, std::int64_t j) {
      // Bit 36 of the scale asks for a right shift, by one more than the number in bits 32 to 35.
      if (!how.may_shift || (scale_of(j) >> 36U & 1U) == 0) return x;
      return std::clamp<std::int32_t>(x >> (1 + (scale_of(j) >> 32U & 15U)), INT16_MIN, INT16_MAX);
    });
    sums = converted(sums, type, kFloatType);
  }
  change_each<float>(sums, [&](float x, std::int64_t j) { return x * factor_in(scale_of(j)); });
  Matrix result = converted(sums, kFloatType, how.type);
  for (std::int64_t i = 0; i < result.rows && (only(how.type) & kBytes) != 0; ++i) {
    for (std::int64_t j = 0; j < result.bytes; ++j)
      result.writable_row(i)[j] =
          static_cast<char>(quantised(element_of<float>(sums.row(i), j), scale_of(j)));
  }
  return result;
}

}  // namespace tilewright::npu
