#include "reference/evaluate.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "base/check.h"

namespace tilewright::reference {
namespace {

using namespace ir;
using Point = std::vector<std::int64_t>;

std::int64_t volume(const Point& extents) {
  return std::accumulate(extents.begin(), extents.end(), std::int64_t{1}, std::multiplies());
}

/// Visits the points of a box in row-major order.
void for_each_point(const Point& extents, const std::function<void(const Point&)>& visit) {
  Point point(extents.size());
  for (std::int64_t left = volume(extents); left > 0; --left) {
    visit(point);
    for (int axis = count(point) - 1; axis >= 0 && ++point[axis] == extents[axis]; --axis)
      point[axis] = 0;
  }
}

Point shifted(Point point, const Point& offsets) {
  std::ranges::transform(point, offsets, point.begin(), std::plus());
  return point;
}

/// The valid box of a value.
struct Box {
  Point extents;
  std::vector<Scalar> elements;

  [[nodiscard]] bool contains(const Point& point) const {
    return std::ranges::equal(point, extents,
                              [](auto index, auto extent) { return index >= 0 && index < extent; });
  }

  [[nodiscard]] Scalar at(const Point& point) const {
    check(contains(point), "a read lies outside a valid box");
    std::int64_t flat = 0;
    for (size_t axis = 0; axis < extents.size(); ++axis) flat = flat * extents[axis] + point[axis];
    return elements[flat];
  }
};

/// Null if the tensor has no such element.
void* address_in(const TensorRef& tensor, const Point& point) {
  std::int64_t offset = 0;
  for (int axis = 0; axis < tensor.rank; ++axis) {
    if (point[axis] < 0 || point[axis] >= tensor.shape[axis]) return nullptr;
    offset += point[axis] * tensor.strides[axis];
  }
  return static_cast<char*>(tensor.data) + offset * bytes_of(tensor.dtype);
}

class Evaluator {
 public:
  Evaluator(const Program& program, std::span<const TensorRef> arguments,
            std::span<const std::int64_t> sizes)
      : program_(program),
        tensors_(arguments.begin(), arguments.end()),
        values_(program.nodes.size()) {
    for (int id = 0; id < count(sizes); ++id) symbols_[{Symbol::Kind::Size, id}] = sizes[id];
    for (const Buffer& local : std::span(program.buffers).subspan(arguments.size())) {
      const Point shape = values_of(local.shape);
      void* data =
          local.base ? tensors_[*local.base].data : locals_.emplace_back(volume(shape)).data();
      tensors_.emplace_back(data, local.dtype, std::span(shape));
    }
  }

  void run(const Block& block) {
    for (const Statement& statement : block)
      std::visit([&](const auto& kind) { run(kind); }, statement.kind);
  }

 private:
  [[nodiscard]] std::int64_t value_of(const Index& index) const {
    return tilewright::evaluate(index, [&](Symbol symbol) { return symbols_.at(symbol); });
  }

  [[nodiscard]] Point values_of(const std::vector<Index>& indices) const {
    Point point;
    for (const Index& index : indices) point.push_back(value_of(index));
    return point;
  }

  void run(const Define& define) {
    const Node& node = program_.nodes[define.value];
    Box box{values_of(node.type.extents()), {}};
    std::map<Point, Point> orders;
    for_each_point(box.extents, [&](const Point& point) {
      switch (node.op) {
        case Op::Reshape:
          return box.elements.push_back(values_[node.args[0]].elements.at(box.elements.size()));
        case Op::Scan: return box.elements.push_back(running(node, point));
        case Op::Sort: return box.elements.push_back(sorted(node, point, orders));
        default: return box.elements.push_back(element(node, point));
      }
    });
    values_[define.value] = std::move(box);
  }

  void run(const Store& store) {
    if (program_.nodes[store.value].op == Op::Scatter) return scatter(store);
    const Box& box = values_[store.value];
    const Point offsets = values_of(store.offsets);
    for_each_point(box.extents, [&](const Point& point) {
      void* address = address_in(tensors_[store.buffer], shifted(point, offsets));
      check(address != nullptr, "a store lies outside its buffer");
      box.at(point).store(address);
    });
  }

  /// Where the positions of a Gather or a Scatter send a point.
  [[nodiscard]] std::optional<Point> redirect(const Node& node, Point point,
                                              std::int64_t limit) const {
    const auto& indexed = node.get<Indexed>();
    const Wide position = values_[node.args[1]].at(point).integer();
    if (position < 0 && indexed.allows_negative) return std::nullopt;
    if (position < 0 || position >= limit) throw index_error(node, position, limit);
    point[indexed.axis] = static_cast<std::int64_t>(position);
    return point;
  }

  void scatter(const Store& store) {
    const Node& node = program_.nodes[store.value];
    const auto& indexed = node.get<Indexed>();
    const TensorRef& tensor = tensors_[store.buffer];
    for_each_point(values_[store.value].extents, [&](const Point& point) {
      const auto target = redirect(node, point, tensor.shape[indexed.axis]);
      if (!target) return;
      void* address = address_in(tensor, *target);
      const std::array both{Scalar::load(tensor.dtype, address), values_[store.value].at(point)};
      (indexed.combine ? compute(*indexed.combine, both) : both[1]).store(address);
    });
  }

  void run(const Read& read) {
    const TensorRef& tensor = tensors_[read.buffer];
    const void* address = address_in(tensor, values_of(read.position));
    symbols_[read.symbol] =
        address == nullptr
            ? 0
            : static_cast<std::int64_t>(Scalar::load(tensor.dtype, address).integer());
  }

  void run(const Loop& loop) {
    const std::int64_t trips = value_of(loop.trips);
    for (std::int64_t trip = 0; trip < trips; ++trip) {
      symbols_[loop.counter] = trip;
      run(loop.body);
    }
  }

  void run(const Branch& branch) {
    run(value_of(branch.condition) != 0 ? branch.then : branch.otherwise);
  }

  [[nodiscard]] Scalar element(const Node& node, const Point& point) const {
    const DType dtype = node.type.dtype;
    const auto operand = [&](int i = 0) -> const Box& { return values_[node.args[i]]; };
    return std::visit(
        Overloaded{
            [&](std::monostate) {
              if (node.op == Op::Matmul) return dot(operand(0), operand(1), dtype, point);
              std::array<Scalar, 3> operands;
              for (int i = 0; i < count(node.args); ++i) operands[i] = operand(i).at(point);
              return compute(node.op, std::span(operands).first(node.args.size()));
            },
            [&](const Scalar& constant) { return constant; },
            [&](const Iota& iota) {
              return Scalar::from_integer(dtype, Wide{value_of(iota.start)} +
                                                     (iota.axis == kNoAxis ? 0 : point[iota.axis]));
            },
            [&](const Load& load) {
              return Scalar::load(dtype, address_in(tensors_[load.buffer], point));
            },
            [&](const View& view) {
              const Point source = shifted(point, values_of(view.offsets));
              return node.op == Op::Window && !operand().contains(source)
                         ? Scalar::from_integer(dtype, 0)
                         : operand().at(source);
            },
            [&](const Indexed& indexed) {
              return operand().at(node.op == Op::Scatter
                                      ? point
                                      : *redirect(node, point, operand().extents[indexed.axis]));
            },
            [](const Sort&) -> Scalar { internal_error("a sort is not evaluated by elements"); },
            [&](const Arrange& arrange) {
              Point source(operand().extents.size());
              for (int axis = 0; axis < count(point); ++axis) {
                if (arrange.sources[axis] != kNoAxis) source[arrange.sources[axis]] = point[axis];
              }
              return operand().at(source);
            },
            [&](const Cast& cast) {
              return operand().at(point).cast(dtype, cast.mode, cast.overflow);
            },
            [&](const Reduce& reduce) {
              const std::int64_t length = operand().extents[reduce.axis];
              const std::int64_t run = reduce.chunk == 0 ? length : value_of(reduce.chunk);
              const std::int64_t first = point[reduce.axis] * run;
              return fold(node, point, first, std::min(first + run, length));
            },
        },
        node.attributes);
  }

  /// Float sums and products accumulate in long double, and round once.
  [[nodiscard]] Scalar fold(const Node& node, Point point, std::int64_t first,
                            std::int64_t end) const {
    const auto& reduce = node.get<Reduce>();
    const Box& box = values_[node.args[0]];
    const DType dtype = node.type.dtype;
    const bool inexact =
        is(dtype, kFloats) && (reduce.combine == Op::Add || reduce.combine == Op::Mul);
    Scalar result = identity_of(reduce.combine, dtype);
    long double total = result.real();
    std::int64_t& position = point[reduce.axis];
    for (position = first; position < end; ++position) {
      const Scalar next = box.at(point);
      if (inexact) {
        total = reduce.combine == Op::Add ? total + next.real() : total * next.real();
      } else {
        result = compute(reduce.combine, std::array{result, next});
      }
    }
    return inexact ? Scalar::from_real(dtype, total) : result;
  }

  [[nodiscard]] Scalar running(const Node& node, const Point& point) const {
    return fold(node, point, 0, point[node.get<Reduce>().axis] + 1);
  }

  static Scalar dot(const Box& a, const Box& b, DType dtype, const Point& point) {
    Point left = point;
    Point right = point;
    long double total = 0;  // It holds any sum of 8-bit products exactly.
    for (std::int64_t k = 0; k < a.extents.back(); ++k) {
      left.back() = right.end()[-2] = k;
      total += static_cast<long double>(a.at(left).real()) * b.at(right).real();
    }
    return is(dtype, kFloats) ? Scalar::from_real(dtype, total)
                              : Scalar::from_integer(dtype, static_cast<Wide>(total));
  }

  /// `orders` remembers the order of each line, by its first point.
  [[nodiscard]] Scalar sorted(const Node& node, Point point, std::map<Point, Point>& orders) const {
    const auto& sort = node.get<Sort>();
    const Box& box = values_[node.args[0]];
    const std::int64_t place = std::exchange(point[sort.axis], 0);
    Point& order = orders[point];
    if (order.empty()) {
      order.resize(box.extents[sort.axis]);
      std::iota(order.begin(), order.end(), 0);
      const auto key = [&](std::int64_t position) {
        point[sort.axis] = position;
        const Scalar x = box.at(point);
        const bool is_nan = std::isnan(x.real());
        return std::tuple(is_nan, is_nan ? 0 : x.real(), is(x.dtype(), kFloats) ? 0 : x.integer());
      };
      std::ranges::stable_sort(order, [&](auto i, auto j) {
        return sort.descending ? key(j) < key(i) : key(i) < key(j);
      });
    }
    return Scalar::from_integer(DType::Int32, order[place]);
  }

  const Program& program_;
  std::vector<TensorRef> tensors_;  ///< By BufferId.
  std::vector<std::vector<std::uint64_t>> locals_;
  std::vector<Box> values_;
  std::map<Symbol, std::int64_t> symbols_;
};

}  // namespace

void evaluate(const ir::Program& program, std::span<const TensorRef> arguments,
              std::span<const std::int64_t> sizes) {
  Evaluator(program, arguments, sizes).run(program.body);
}

}  // namespace tilewright::reference
