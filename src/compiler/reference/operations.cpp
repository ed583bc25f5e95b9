#include "compiler/reference/operations.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "base/check.h"

namespace tilewright::reference {
namespace {

using namespace ir;

/// A reduction in progress. Float sums and products accumulate in long double, and round once.
class Fold {
 public:
  Fold(Op combine, DType dtype)
      : combine_(combine),
        is_inexact_(is(dtype, kFloats) && (combine == Op::Add || combine == Op::Mul)),
        exact_(identity_of(combine, dtype)),
        total_(exact_.real()) {}

  void add(const Scalar& next) {
    if (is_inexact_) {
      total_ = combine_ == Op::Add ? total_ + next.real() : total_ * next.real();
    } else {
      exact_ = compute(combine_, std::array{exact_, next});
    }
  }

  [[nodiscard]] Scalar result() const {
    return is_inexact_ ? Scalar::from_real(exact_.dtype(), total_) : exact_;
  }

 private:
  Op combine_;
  bool is_inexact_;
  Scalar exact_;
  long double total_;
};

/// Gives the elements of one node, which must be asked for in row-major order.
class Elements {
 public:
  Elements(const Node& node, std::span<const Box* const> operands, const ValueOfIndex& value_of)
      : node_(node), dtype_(node.type.dtype), operands_(operands), value_of_(value_of) {
    if (const auto* view = std::get_if<View>(&node.attributes))
      offsets_ = values_of(view->offsets, value_of);
    if (const auto* strided = std::get_if<Strided>(&node.attributes)) {
      offsets_ = values_of(strided->offsets, value_of);
      steps_ = values_of(strided->steps, value_of);
    }
  }

  Scalar next(const Point& point) {
    return std::visit([&](const auto& attributes) { return element(attributes, point); },
                      node_.attributes);
  }

 private:
  [[nodiscard]] const Box& operand(int i = 0) const { return *operands_[i]; }

  Scalar element(std::monostate, const Point& point) {
    if (node_.op == Op::Reshape) return operand().elements.at(reshaped_++);
    if (node_.op == Op::Matmul) return dot(point);
    std::array<Scalar, 3> scalars;
    for (int i = 0; i < count(operands_); ++i) scalars[i] = operand(i).at(point);
    return compute(node_.op, std::span(scalars).first(operands_.size()));
  }

  static Scalar element(const Scalar& constant, const Point&) { return constant; }

  static Scalar element(const Load&, const Point&) { internal_error("a load has no operands"); }

  [[nodiscard]] Scalar element(const Iota& iota, const Point& point) const {
    const std::int64_t position = iota.axis == kNoAxis ? 0 : point[iota.axis];
    return Scalar::from_integer(dtype_, Wide{value_of_(iota.start)} + position);
  }

  [[nodiscard]] Scalar element(const View&, const Point& point) const {
    const Point source = shifted(point, offsets_);
    return node_.op == Op::Window && !operand().contains(source) ? Scalar::from_integer(dtype_, 0)
                                                                 : operand().at(source);
  }

  [[nodiscard]] Scalar element(const Indexed& indexed, const Point& point) const {
    if (node_.op == Op::Scatter) return operand().at(point);
    return operand().at(*redirect(node_, operand(1), point, operand().extents[indexed.axis]));
  }

  [[nodiscard]] Scalar element(const Arrange& arrange, const Point& point) const {
    Point source(operand().extents.size());
    for (int axis = 0; axis < count(point); ++axis) {
      if (arrange.sources[axis] != kNoAxis) source[arrange.sources[axis]] = point[axis];
    }
    return operand().at(source);
  }

  [[nodiscard]] Scalar element(const Strided& strided, const Point& point) const {
    Point source = offsets_;
    for (int axis = 0; axis < count(point); ++axis)
      source[strided.sources[axis]] += point[axis] * steps_[axis];
    return operand().at(source);
  }

  Scalar element(const Concat& concat, Point point) {
    if (piece_ends_.empty()) {
      for (const Box* piece : operands_)
        piece_ends_.push_back(piece->extents[concat.axis] +
                              (piece_ends_.empty() ? 0 : piece_ends_.back()));
    }
    const auto end = std::ranges::upper_bound(piece_ends_, point[concat.axis]);
    const Box& piece = operand(static_cast<int>(end - piece_ends_.begin()));
    point[concat.axis] -= *end - piece.extents[concat.axis];
    return piece.at(point);
  }

  static Scalar element(const Panels&, const Point&) { internal_error("only a target packs"); }

  static Scalar element(const Exchange&, const Point&) { internal_error("an exchange is whole"); }

  [[nodiscard]] Scalar element(const Cast& cast, const Point& point) const {
    return operand().at(point).cast(dtype_, cast.mode, cast.overflow);
  }

  Scalar element(const Reduce& reduce, Point point) {
    std::int64_t& position = point[reduce.axis];
    if (node_.op == Op::Scan) {
      const Scalar next = operand().at(point);
      position = 0;
      Fold& line = scans_.try_emplace(point, reduce.combine, dtype_).first->second;
      line.add(next);
      return line.result();
    }
    const std::int64_t length = operand().extents[reduce.axis];
    const std::int64_t run = reduce.chunk == 0 ? length : value_of_(reduce.chunk);
    const std::int64_t end = std::min((position + 1) * run, length);
    Fold fold(reduce.combine, dtype_);
    for (position *= run; position < end; ++position) fold.add(operand().at(point));
    return fold.result();
  }

  Scalar element(const Sort& sort, Point point) {
    const std::int64_t place = std::exchange(point[sort.axis], 0);
    Point& order = orders_[point];
    if (order.empty()) {
      order.resize(operand().extents[sort.axis]);
      std::iota(order.begin(), order.end(), 0);
      const auto key = [&](std::int64_t position) {
        point[sort.axis] = position;
        const Scalar x = operand().at(point);
        const bool is_nan = std::isnan(x.real());
        return std::tuple(is_nan, is_nan ? 0 : x.real(), is(x.dtype(), kFloats) ? 0 : x.integer());
      };
      std::ranges::stable_sort(order, [&](auto i, auto j) {
        return sort.descending ? key(j) < key(i) : key(i) < key(j);
      });
    }
    return Scalar::from_integer(DType::Int32, order[place]);
  }

  [[nodiscard]] Scalar dot(const Point& point) const {
    Point left = point;
    Point right = point;
    long double total = 0;  // It holds any sum of 8-bit products exactly.
    for (std::int64_t k = 0; k < operand(0).extents.back(); ++k) {
      left.back() = right.end()[-2] = k;
      total += static_cast<long double>(operand(0).at(left).real()) * operand(1).at(right).real();
    }
    return is(dtype_, kFloats) ? Scalar::from_real(dtype_, total)
                               : Scalar::from_integer(dtype_, static_cast<Wide>(total));
  }

  const Node& node_;
  DType dtype_;
  std::span<const Box* const> operands_;
  const ValueOfIndex& value_of_;
  Point offsets_;  ///< Of a View, a Window or a Strided.
  Point steps_;
  Point piece_ends_;     ///< Of a Concat.
  size_t reshaped_ = 0;  ///< How many elements a Reshape has given.
  // The state of each line along the axis of a Scan or a Sort, by the line's first point.
  std::map<Point, Fold> scans_;
  std::map<Point, Point> orders_;
};

}  // namespace

Point values_of(const std::vector<Index>& indices, const ValueOfIndex& value_of) {
  Point point;
  for (const Index& index : indices) point.push_back(value_of(index));
  return point;
}

Box apply(const Node& node, std::span<const Box* const> operands, const ValueOfIndex& value_of) {
  Box box{values_of(node.type.extents(), value_of)};
  box.elements.reserve(volume(box.extents));
  Elements elements(node, operands, value_of);
  for_each_point(box.extents,
                 [&](const Point& point) { box.elements.push_back(elements.next(point)); });
  return box;
}

std::optional<Point> redirect(const Node& node, const Box& positions, Point point,
                              std::int64_t limit) {
  const auto& indexed = node.get<Indexed>();
  const Wide position = positions.at(point).integer();
  if (position < 0 && indexed.allows_negative) return std::nullopt;
  if (position < 0 || position >= limit) throw index_error(node, position, limit);
  point[indexed.axis] = static_cast<std::int64_t>(position);
  return point;
}

}  // namespace tilewright::reference
