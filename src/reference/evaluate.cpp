#include "reference/evaluate.h"

#include <algorithm>
#include <map>
#include <numeric>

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

  [[nodiscard]] Scalar at(const Point& point) const {
    std::int64_t flat = 0;
    for (size_t axis = 0; axis < extents.size(); ++axis) {
      check(point[axis] >= 0 && point[axis] < extents[axis], "a read lies outside a valid box");
      flat = flat * extents[axis] + point[axis];
    }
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
      tensors_.emplace_back(locals_.emplace_back(volume(shape)).data(), local.dtype,
                            std::span(shape));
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
    for_each_point(box.extents, [&](const Point& point) {
      box.elements.push_back(node.op == Op::Reshape
                                 ? values_[node.args[0]].elements.at(box.elements.size())
                                 : element(node, point));
    });
    values_[define.value] = std::move(box);
  }

  void run(const Store& store) {
    const Box& box = values_[store.value];
    const Point offsets = values_of(store.offsets);
    for_each_point(box.extents, [&](const Point& point) {
      void* address = address_in(tensors_[store.buffer], shifted(point, offsets));
      check(address != nullptr, "a store lies outside its buffer");
      box.at(point).store(address);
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
            [&](const View& view) { return operand().at(shifted(point, values_of(view.offsets))); },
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
            [&](const Reduce& reduce) { return fold(reduce, operand(), dtype, point); },
        },
        node.attributes);
  }

  /// Float sums and products accumulate in long double, and round once.
  [[nodiscard]] Scalar fold(const Reduce& reduce, const Box& box, DType dtype, Point point) const {
    const std::int64_t length = box.extents[reduce.axis];
    const std::int64_t run = reduce.chunk == 0 ? length : value_of(reduce.chunk);
    const bool inexact =
        is(dtype, kFloats) && (reduce.combine == Op::Add || reduce.combine == Op::Mul);
    Scalar result = identity_of(reduce.combine, dtype);
    long double total = result.real();
    std::int64_t& position = point[reduce.axis];
    const std::int64_t end = std::min((position + 1) * run, length);
    for (position *= run; position < end; ++position) {
      const Scalar next = box.at(point);
      if (inexact) {
        total = reduce.combine == Op::Add ? total + next.real() : total * next.real();
      } else {
        result = compute(reduce.combine, std::array{result, next});
      }
    }
    return inexact ? Scalar::from_real(dtype, total) : result;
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
