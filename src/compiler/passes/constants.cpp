// The passes that do ahead of time what depends on constant arguments alone.
#include <algorithm>
#include <map>
#include <set>

#include "base/check.h"
#include "compiler/ir/print.h"
#include "compiler/passes/boxes.h"
#include "compiler/passes/operands.h"
#include "compiler/passes/passes.h"

namespace tilewright::passes {

using namespace ir;

namespace {

/// With no more rows than this, a product reads its right operand once, as fast as memory allows.
constexpr std::int64_t kMostRowsForStreaming = 4;

bool has_constants(const Program& program) {
  return std::ranges::any_of(program.buffers, &Buffer::is_constant);
}

/// Rewrites a product's right operand to read from a Pack. The operand may be a view or a broadcast
/// of a constant. In that case the constant itself is packed, and the view is applied to the Pack.
class ConstantPacker {
 public:
  ConstantPacker(Rewriter& edit, const std::vector<bool>& is_constant, Panels panels)
      : edit_(edit), is_constant_(is_constant), panels_(panels) {}

  /// Returns the packed equivalent of `value`, or nothing if it cannot or should not be packed. If
  /// `transposes`, the result has the last two axes of `value` swapped.
  std::optional<ValueId> pack(ValueId value, bool transposes) {
    if (value >= count(is_constant_)) return std::nullopt;
    const Node node = edit_.node(value);
    const auto oriented = [&](auto list) {
      if (transposes) std::swap(list.end()[-2], list.back());
      return list;
    };
    // Matrices that repeat along a batch are packed once.
    if (node.op == Op::Arrange && edit_.type_of(node.args[0]).rank() >= 2) {
      const int rank = edit_.type_of(node.args[0]).rank();
      std::vector<int> sources = oriented(node.get<Arrange>().sources);
      const auto matrix = std::span(sources).last(2);
      if (std::ranges::is_permutation(matrix, std::array{rank - 2, rank - 1})) {
        const auto packed = pack(node.args[0], matrix[0] > matrix[1]);
        std::ranges::sort(matrix);
        if (!packed) return std::nullopt;
        return edit_.add(Op::Arrange, {node.type.dtype, oriented(node.type.dims)}, {*packed},
                         Arrange{sources});
      }
    }
    if (is_constant_[value]) {
      if (find_sources(edit_.program(), value).bytes == 0 ||
          is_large_expansion(edit_.program(), value))
        return std::nullopt;
      const ValueId matrices = transposes ? edit_.transpose(value) : value;
      return edit_.add(Op::Pack, edit_.type_of(matrices), {matrices}, panels_);
    }
    if (node.op != Op::View) return std::nullopt;
    const Box box{oriented(node.get<View>().offsets), oriented(node.type.dims)};
    const auto packed = pack(node.args[0], transposes);
    if (!packed || !suits_panels(box, edit_.type_of(*packed), panels_)) return std::nullopt;
    return edit_.view(*packed, box);
  }

 private:
  Rewriter& edit_;
  const std::vector<bool>& is_constant_;
  Panels panels_;
};

/// Finds the constant values that are worth keeping from call to call.
std::vector<bool> choose_kept_values(const Program& program, const Layout& layout) {
  const std::vector<bool> is_constant = find_constants(program, layout);
  // How each call needs a value: not at all, only as a step toward a constant that is too large to
  // keep, or as an operand of work that is not constant. Of two needs, the later in this list wins.
  enum class Need : std::uint8_t { None, InsideExpansion, Direct };
  std::vector<Need> needs(program.nodes.size());
  std::vector<const Statement*> statements;
  walk(program.body, [&](const Statement& statement) { statements.push_back(&statement); });
  std::vector<bool> is_kept(program.nodes.size());
  std::ranges::reverse(statements);
  for (const Statement* statement : statements) {
    if (const auto* store = std::get_if<Store>(&statement->kind))
      needs[store->value] = Need::Direct;
    const auto* define = std::get_if<Define>(&statement->kind);
    if (define == nullptr || needs[define->value] == Need::None) continue;
    const ValueId value = define->value;
    const Node& node = program.nodes[value];
    Need passed_on = is_constant[value] ? needs[value] : Need::Direct;
    if (is_constant[value] && !node.args.empty() && !is_layout(node.op)) {
      const Sources sources = find_sources(program, value);
      // Keeping a value pays only if it is small, or not much larger than what it is made from,
      // since each call must read it. A single cast is not worth keeping: it fuses with the load
      // for free.
      const bool is_cheap_to_read =
          memory_for(node.type) <= kSmallBytes ||
          (needs[value] == Need::Direct && memory_for(node.type) <= 1.5 * sources.bytes);
      const bool saves_work = sources.bytes > 0 && (node.op != Op::Cast || sources.operations > 1);
      is_kept[value] = node.op == Op::Pack || (is_cheap_to_read && saves_work);
      passed_on = is_kept[value] ? Need::None : Need::InsideExpansion;
    }
    for (const ValueId arg : node.args) needs[arg] = std::max(needs[arg], passed_on);
  }
  return is_kept;
}

/// Adds kept buffers, and the statements that fill each of them when its flag is set.
class Setup {
 public:
  explicit Setup(Program& program) : program_(program) {
    flags_ = add_buffer("flags", {DType::UInt8, {}});
    walk(program.body, [&](const Statement& statement) {
      if (const auto* read = std::get_if<Read>(&statement.kind))
        next_read_ = std::max(next_read_, read->symbol.id + 1);
    });
  }

  BufferId keep(ValueId value) {
    const std::vector<ValueId> steps = steps_to(value);
    const std::string recipe = recipe_of(steps);
    if (buffers_.contains(recipe)) return buffers_.at(recipe);
    const Node node = program_.nodes[value];
    const BufferId buffer = buffers_[recipe] = add_buffer(recipe, node.type);
    if (node.op == Op::Pack) program_.buffers[buffer].panels = node.get<Panels>();

    const Symbol flag{Symbol::Kind::Read, next_read_++};
    Branch branch{index_of(flag), {}, {}};
    std::map<ValueId, ValueId> copies;
    for (const ValueId step : steps) {
      Node copy = program_.nodes[step];
      for (ValueId& arg : copy.args) arg = copies.at(arg);
      branch.then.push_back({Define{copies[step] = count(program_.nodes)}});
      program_.nodes.push_back(std::move(copy));
    }
    branch.then.push_back(
        {Store{buffer, std::vector<Index>(node.type.rank()), copies.at(value), node.where}});
    statements_.push_back({Read{flag, flags_, {*program_.buffers[buffer].kept}}});
    statements_.push_back({std::move(branch)});
    return buffer;
  }

  void finish() {
    program_.buffers[flags_].shape = {count(program_.recipes)};
    program_.body.insert(program_.body.begin(), statements_.begin(), statements_.end());
  }

 private:
  BufferId add_buffer(const std::string& recipe, const Type& type) {
    const int place = count(program_.recipes);
    program_.recipes.push_back(recipe);
    program_.buffers.push_back({.name = text("kept{}", place),
                                .dtype = type.dtype,
                                .shape = type.capacities(),
                                .kept = place});
    return count(program_.buffers) - 1;
  }

  /// The value and all that it is made from, operands first.
  [[nodiscard]] std::vector<ValueId> steps_to(ValueId value) const {
    std::vector<ValueId> steps;
    std::set<ValueId> done;
    for (std::vector pending{value}; !pending.empty();) {
      const std::vector<ValueId>& args = program_.nodes[pending.back()].args;
      const auto missing =
          std::ranges::find_if(args, [&](ValueId arg) { return !done.contains(arg); });
      if (missing != args.end()) {
        pending.push_back(*missing);
        continue;
      }
      done.insert(steps.emplace_back(pending.back()));
      pending.pop_back();
    }
    return steps;
  }

  /// The text of these operations, which identifies the kept buffer. Values and constants are
  /// numbered afresh, so that another build that computes the same thing gets the same text, and
  /// shares the buffer.
  [[nodiscard]] std::string recipe_of(const std::vector<ValueId>& steps) const {
    std::map<ValueId, int> numbers;
    return join(steps, "; ", [&](ValueId step) {
      numbers.emplace(step, count(numbers));
      const Node& node = program_.nodes[step];
      if (node.op == Op::Load) {
        const auto earlier =
            std::span(program_.buffers).first(program_.root_of(node.get<Load>().buffer));
        return text("{} constant {}", node.type,
                    std::ranges::count(earlier, true, &Buffer::is_constant));
      }
      return text("{} {} {}{}", node.type, node.op,
                  join(node.args, " ", [&](ValueId arg) { return to_text(numbers.at(arg)); }),
                  describe_attributes(program_, node));
    });
  }

  Program& program_;
  BufferId flags_;
  int next_read_ = 0;
  std::map<std::string, BufferId> buffers_;
  Block statements_;
};

}  // namespace

Program pack_constants(Program program, const Layout& layout, const PanelsFor& panels_for) {
  if (!has_constants(program)) return program;
  const std::vector<bool> is_constant = find_constants(program, layout);
  const auto rule = [&](const Node& matmul, Rewriter& edit) -> std::optional<ValueId> {
    if (matmul.op != Op::Matmul || is_constant[edit.current()] ||
        std::holds_alternative<Panels>(matmul.attributes))
      return std::nullopt;
    const std::vector<Index> shape = matmul.type.capacities();
    if (shape.back() == 1 ||
        provably_at_most(product(std::span(shape).first(shape.size() - 1)), kMostRowsForStreaming))
      return std::nullopt;
    const Panels panels = panels_for(edit.type_of(matmul.args[1]).dtype);
    const auto packed = ConstantPacker(edit, is_constant, panels).pack(matmul.args[1], false);
    if (!packed) return std::nullopt;
    return edit.add(Op::Matmul, matmul.type, {matmul.args[0], *packed}, panels);
  };
  return remove_unused(Rewriter::run(std::move(program), rule));
}

Program keep_constants(Program program, const Layout& layout) {
  if (!has_constants(program)) return program;
  const std::vector<bool> is_kept = choose_kept_values(program, layout);
  if (std::ranges::count(is_kept, true) == 0) return program;
  Setup setup(program);
  std::map<ValueId, BufferId> buffers;
  for (ValueId value = 0; value < count(is_kept); ++value) {
    if (is_kept[value]) buffers[value] = setup.keep(value);
  }
  setup.finish();
  return remove_unused(Rewriter::run(std::move(program), [&](const Node& node, Rewriter& edit) {
    const auto buffer = buffers.find(edit.current());
    return buffer == buffers.end() ? std::nullopt
                                   : std::optional(edit.load(buffer->second, node.type.dims));
  }));
}

}  // namespace tilewright::passes
