// Softmax in its several forms, and the norms.
#include <cmath>
#include <cstring>
#include <numeric>

#include "chip/instructions/rows.h"
#include "tilewright/npu/row_functions.h"

namespace tilewright::npu {
namespace {

/// An optional tensor with one value for each row, such as a softmax's sums. With `fills_blocks`,
/// each value is repeated to fill a 32-byte block.
class Statistic {
 public:
  Statistic(RowFunction& function, const Operand* tensor, bool fills_blocks)
      : function_(function),
        tensor_(tensor != nullptr && function.check_operand(tensor->view, "operand") ? tensor
                                                                                     : nullptr),
        copies_(tensor != nullptr && fills_blocks ? kBlockBytes / tensor->type.bytes() : 1) {}

  explicit operator bool() const { return tensor_ != nullptr; }
  [[nodiscard]] Row load(std::int64_t row) const {
    return function_.load(*tensor_, row * copies_, 1);
  }
  void store(std::int64_t row, double value, std::initializer_list<Piece> sources) const {
    if (tensor_ == nullptr) return;
    function_.store(*tensor_, row * copies_, std::vector(copies_, static_cast<float>(value)),
                    sources);
  }

 private:
  RowFunction& function_;
  const Operand* tensor_;
  std::int64_t copies_;
};

bool has_rows(RowFunction& function, Type type, Rows rows) {
  if (!function.accepts(type, kReals)) return false;
  function.require_whole_blocks(type, rows.count, rows.pitch);
  if (rows.length > 0 && rows.length <= rows.pitch) return true;
  function.core.error(Rule::RowShape, "{} is given rows of {} elements that lie {} apart",
                      function.name, rows.length, rows.pitch);
  function.core.forgive_garbage();
  return false;
}

/// Stores a row, and zeros in its padding. The device computes on the padding too, so a kernel
/// cannot rely on what was there before.
void store_padded(RowFunction& function, const Operand& to, std::int64_t first, Rows rows,
                  std::span<const float> values, std::initializer_list<Piece> sources) {
  function.store(to, first, values, sources);
  if (rows.pitch > rows.length && function.is_sound())
    function.store(to, first + rows.length, std::vector<float>(rows.pitch - rows.length), {});
}

}  // namespace

void softmax(const Call& call, const Operand& to, const Operand& from, const Softmax& what,
             Rows rows, Scratch scratch) {
  using enum Softmax::Form;
  RowFunction function(call, {to, from}, scratch, kRepeatBytes);
  if (!has_rows(function, from.type, rows)) return;
  const auto statistic = [&](const Operand* tensor) {
    return Statistic(function, tensor, what.fills_blocks);
  };
  const Statistic sums = statistic(what.sum);
  const Statistic maxima = statistic(what.maximum);
  const Statistic rescales = statistic(what.rescale);
  const Statistic given_sums = what.form == FromStatistics ? sums : statistic(what.earlier_sum);
  const Statistic given_maxima =
      what.form == FromStatistics ? maxima : statistic(what.earlier_maximum);
  const bool has_given = given_sums && given_maxima;
  for (std::int64_t i = 0; i < rows.count && function.is_sound(); ++i) {
    Row row = function.load(from, i * rows.pitch, rows.length);
    const Piece all = as_one(row.piece);
    const Row given_sum = has_given ? given_sums.load(i) : Row{{0}, all};
    const Row given_maximum = has_given ? given_maxima.load(i) : Row{{-INFINITY}, all};
    const std::initializer_list<Piece> sources{all, given_sum.piece, given_maximum.piece};
    const bool computes = what.form != FromStatistics;
    const float maximum =
        computes ? std::max(std::ranges::max(row), given_maximum[0]) : given_maximum[0];
    for (float& x : row) x = std::exp(x - maximum);
    const double rescale = has_given ? std::exp(given_maximum[0] - maximum) : 0;
    const double sum =
        computes ? std::accumulate(row.begin(), row.end(), rescale * given_sum[0]) : given_sum[0];
    for (float& x : row) {
      if (what.form != FlashUndivided) x = static_cast<float>(x / sum);
      if (what.form == Logarithm) x = std::log10(x);
    }
    rescales.store(i, what.form == Flash ? rescale * given_sum[0] / sum : rescale, sources);
    if (computes) {
      sums.store(i, sum, sources);
      maxima.store(i, maximum, {all, given_maximum.piece});
    }
    store_padded(function, to, i * rows.pitch, rows, row, sources);
  }
}

void softmax_gradient(const Call& call, const Operand& to, const Operand& gradient,
                      const Operand& y, Rows rows, bool only_sums, Scratch scratch) {
  RowFunction function(call, {to, gradient, y}, scratch, kRepeatBytes);
  if (!has_rows(function, y.type, rows)) return;
  for (std::int64_t i = 0; i < rows.count && function.is_sound(); ++i) {
    Row row = function.load(gradient, i * rows.pitch, rows.length);
    const Row weights = function.load(y, i * rows.pitch, rows.length);
    const std::initializer_list<Piece> sources{as_one(row.piece), as_one(weights.piece)};
    const double sum = std::inner_product(row.begin(), row.end(), weights.begin(), 0.0);
    if (only_sums) {
      Statistic(function, &to, true).store(i, sum, sources);
      continue;
    }
    for (size_t j = 0; j < row.size(); ++j)
      row[j] = static_cast<float>((row[j] - sum) * weights[j]);
    store_padded(function, to, i * rows.pitch, rows, row, sources);
  }
}

bool fill_marked_rows(const Call& call, const Operand& to, const Operand& maximum,
                      std::uint32_t marker, const Operand& value, Rows rows) {
  RowFunction function(call, {to, maximum}, {}, 0);
  if (!has_rows(function, to.type, rows)) return false;
  bool has_filled = false;
  for (std::int64_t i = 0; i < rows.count && function.is_sound(); ++i) {
    const Piece own = piece_of(maximum.view, i * kBlockBytes, maximum.type.bytes());
    if (!function.read(own)) break;
    if (std::memcmp(function.at(own), &marker, own.bytes) != 0) continue;
    function.store(to, i * rows.pitch, std::vector(rows.pitch, value_of(value)), {});
    has_filled = true;
  }
  return has_filled;
}

void normalise(const Call& call, const Operand& to, const Operand& from, const Norm& what,
               Rows rows, Scratch scratch) {
  RowFunction function(
      call,
      {to, from, what.gamma != nullptr ? *what.gamma : to, what.beta != nullptr ? *what.beta : to},
      scratch, std::min<std::int64_t>(4 * (rows.pitch + 8), kRepeatBytes));
  if (!has_rows(function, from.type, rows)) return;
  const Statistic means(function, what.mean, false);
  const Statistic variances(function, what.variance, false);
  const Statistic inverse_deviations(function, what.inverse_deviation, false);
  const auto length = static_cast<double>(rows.length);
  for (std::int64_t i = 0; i < rows.count && function.is_sound(); ++i) {
    Row row = function.load(from, i * rows.pitch, rows.length);
    const auto load_or = [&](const Operand* tensor, float neutral) {
      return tensor != nullptr ? function.load(*tensor, 0, rows.length)
                               : Row{std::vector(row.size(), neutral), row.piece};
    };
    const Row gamma = load_or(what.gamma, 1);
    const Row beta = load_or(what.beta, 0);
    const double mean = what.centres ? std::accumulate(row.begin(), row.end(), 0.0) / length : 0;
    double variance = 0;
    for (const float x : row) variance += (x - mean) * (x - mean) / length;
    const double scale = 1 / std::sqrt(variance + what.epsilon);
    for (size_t j = 0; j < row.size(); ++j)
      row[j] = static_cast<float>((row[j] - mean) * scale * gamma[j] + beta[j]);
    const Piece all = as_one(row.piece);
    means.store(i, mean, {all});
    variances.store(i, variance, {all});
    inverse_deviations.store(i, scale, {all});
    store_padded(function, to, i * rows.pitch, rows, row, {all, gamma.piece, beta.piece});
  }
}

}  // namespace tilewright::npu
