#include "compiler/ir/verify.h"

#include <algorithm>
#include <set>

#include "base/check.h"
#include "compiler/ir/print.h"
#include "tilewright/tensor_ref.h"

namespace tilewright::ir {
namespace {

bool provably_exceeds(const Index& a, const Index& b) { return (a - b).constant().value_or(0) > 0; }

class Verifier {
 public:
  Verifier(const Program& program, std::string_view stage) : program_(program), stage_(stage) {}

  void verify_block(const Block& block) {
    for (const Statement& statement : block) {
      std::visit([&](const auto& kind) { verify(kind); }, statement.kind);
    }
    for (const Statement& statement : block) {
      if (const auto* define = std::get_if<Define>(&statement.kind)) values_.erase(define->value);
      if (const auto* read = std::get_if<Read>(&statement.kind)) symbols_.erase(read->symbol);
    }
  }

 private:
  void expect(bool holds, std::string_view rule) const {
    if (!holds)
      internal_error(text("after {}, near %{}: {}\n{}", stage_, current_, rule, program_));
  }

  void expect_in_scope(const Index& index) const {
    const auto unknown = [&](Symbol symbol) {
      return symbol.kind != Symbol::Kind::Size && !symbols_.contains(symbol);
    };
    expect(!any_symbol(index, unknown), "a symbol is used outside its scope");
  }

  [[nodiscard]] const Type& type_of(ValueId value) const {
    expect(values_.contains(value), "a value is used outside its scope");
    return program_.nodes[value].type;
  }

  [[nodiscard]] const Buffer& addressed(BufferId id, const std::vector<Index>& position) const {
    const Buffer& buffer = program_.buffers.at(id);
    expect(position.size() == buffer.shape.size(), "a position has one entry for each axis");
    for (const Index& index : position) expect_in_scope(index);
    return buffer;
  }

  void verify(const Define& define) {
    current_ = define.value;
    Node node = program_.nodes.at(define.value);
    for_each_index(node, [&](Index& index) { expect_in_scope(index); });
    expect(count(node.args) == info(node.op).arity || info(node.op).arity == kAnyArity,
           "the number of operands is wrong");
    expect(node.type.rank() <= kMaxRank, "the rank is too high");
    for (const Dim& dim : node.type.dims) {
      expect(!provably_exceeds(dim.extent, dim.capacity), "an extent exceeds its capacity");
    }
    if (is_primitive(node.op)) {
      verify_primitive(node);
    } else if (node.op == Op::Concat) {
      verify_concat(node);
    } else if (node.args.empty()) {
      verify_source(node);
    } else if (node.args.size() == 2) {
      verify_binary(node, type_of(node.args[0]), type_of(node.args[1]));
    } else {
      verify_unary(node, type_of(node.args[0]));
    }
    expect(values_.insert(define.value).second, "a value is defined twice");
  }

  void expect_covers(const Type& operand, const Type& result) const {
    expect(operand.rank() == result.rank(), "an operand has another rank");
    for (int axis = 0; axis < result.rank(); ++axis) {
      expect(!provably_exceeds(result.dims[axis].extent, operand.dims[axis].extent),
             "an operand is too small");
    }
  }

  void verify_primitive(const Node& node) const {
    const OpInfo& row = info(node.op);
    const DType dtype = type_of(node.args.back()).dtype;
    expect(is(dtype, row.dtypes), "the primitive does not take this dtype");
    expect(node.type.dtype == (row.signature == Signature::Compare ? DType::Bool : dtype),
           "the result's dtype is wrong");
    for (int i = 0; i < count(node.args); ++i) {
      const Type& operand = type_of(node.args[i]);
      const bool condition = row.signature == Signature::Select && i == 0;
      expect(operand.dtype == (condition ? DType::Bool : dtype), "an operand's dtype is wrong");
      expect_covers(operand, node.type);
    }
  }

  void verify_concat(const Node& node) const {
    expect(!node.args.empty(), "a concat has an operand");
    for (const ValueId arg : node.args) {
      Type across = node.type;
      across.dims.at(node.get<Concat>().axis).extent = 0;
      expect(type_of(arg).dtype == node.type.dtype, "the dtype changes");
      expect_covers(type_of(arg), across);
    }
  }

  void verify_source(const Node& node) const {
    if (node.op == Op::Constant) {
      expect(node.get<Scalar>().dtype() == node.type.dtype, "the constant has another dtype");
    } else if (node.op == Op::Iota) {
      expect(is(node.type.dtype, kIntegers) && node.get<Iota>().axis < node.type.rank(),
             "an iota counts in integers along an axis that it has");
    } else {
      const Buffer& buffer = program_.buffers.at(node.get<Load>().buffer);
      expect(node.type == Type::full(buffer.dtype, buffer.shape), "a load has its buffer's type");
    }
  }

  void verify_binary(const Node& node, const Type& first, const Type& second) const {
    const int rank = node.type.rank();
    expect(first.rank() == rank && second.rank() == rank, "an operand has another rank");
    if (node.op == Op::Matmul) {
      expect(rank >= 2 && first.dtype == second.dtype, "a product is of matrices of one dtype");
    } else {
      expect(first.dtype == node.type.dtype && is(second.dtype, kIntegers),
             "positions are integers");
      expect_covers(second, node.type);
    }
  }

  void verify_unary(const Node& node, const Type& operand) const {
    expect(node.op == Op::Cast || node.op == Op::Sort || node.type.dtype == operand.dtype,
           "the dtype changes");
    if (node.op == Op::Reshape) {
      expect(!provably_exceeds(product(node.type.extents()), product(operand.extents())),
             "a reshape makes no elements");
    } else if (node.op == Op::Arrange) {
      const auto& sources = node.get<Arrange>().sources;
      expect(count(sources) == node.type.rank(), "each axis has a source");
      for (int axis = 0; axis < operand.rank(); ++axis) {
        const auto uses = std::ranges::count(sources, axis);
        expect(uses == 1 || (uses == 0 && operand.dims[axis].extent == 1),
               "only a unit axis can be dropped");
      }
    } else if (node.op == Op::Strided) {
      const auto& [sources, steps, offsets] = node.get<Strided>();
      expect(count(sources) == node.type.rank() && steps.size() == sources.size() &&
                 count(offsets) == operand.rank(),
             "each axis has a source and a step, and each source an offset");
    } else if (node.op == Op::Exchange) {
      expect(operand.rank() == 1 && node.type.rank() == 1, "an exchange is of flat tensors");
    } else if (node.op == Op::Window) {
      expect(count(node.get<View>().offsets) == operand.rank(), "each axis has an offset");
    } else if (node.op == Op::Reduce || node.op == Op::Scan) {
      const auto& reduce = node.get<Reduce>();
      expect(reduce.axis >= 0 && reduce.axis < operand.rank() && node.type.rank() == operand.rank(),
             "a reduction keeps an axis that it has");
      expect(is(operand.dtype, kNumbers) && !is_half(operand.dtype),
             "a reduction cannot accumulate in this dtype");
    } else {
      expect_covers(operand, node.type);
    }
  }

  void verify(const Store& store) const {
    const Buffer& buffer = addressed(store.buffer, store.offsets);
    const Type& type = type_of(store.value);
    expect(type.dtype == buffer.dtype, "a store has its buffer's dtype");
    if (program_.nodes[store.value].op != Op::Scatter)
      expect_covers(Type::full(buffer.dtype, buffer.shape), type);
  }

  void verify(const Read& read) {
    expect(is(addressed(read.buffer, read.position).dtype, kIntegers), "only integers can be read");
    symbols_.insert(read.symbol);
  }

  void verify(const Warn& warn) const { expect_in_scope(warn.condition); }

  void verify(const Loop& loop) {
    expect_in_scope(loop.trips);
    symbols_.insert(loop.counter);
    verify_block(loop.body);
    symbols_.erase(loop.counter);
  }

  void verify(const Branch& branch) {
    expect_in_scope(branch.condition);
    verify_block(branch.then);
    verify_block(branch.otherwise);
  }

  const Program& program_;
  std::string_view stage_;
  std::set<ValueId> values_;
  std::set<Symbol> symbols_;
  ValueId current_ = 0;
};

}  // namespace

void verify(const Program& program, std::string_view stage) {
  Verifier(program, stage).verify_block(program.body);
}

}  // namespace tilewright::ir
