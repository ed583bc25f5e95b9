// The forward pass is built again in a new program, and each of its steps is then undone in reverse
// order. The compiler drops whatever of the forward pass the gradients do not need.
//
// A buffer's gradient is a value like any other. A load adds to it, and a store takes out of it the
// part that was overwritten.
#include "compiler/builder/gradients/gradients.h"

#include <algorithm>
#include <variant>

#include "compiler/builder/gradients/derivatives.h"
#include "compiler/builder/layout.h"
#include "tilewright/ops.h"

namespace tilewright {
namespace gradients {
namespace {

/// Each way through the run-time branches gets a backward pass of its own.
constexpr int kMostPaths = 64;

/// The forward pass along one way through the branches. Ids are those of the original program.
struct Path {
  std::map<ir::ValueId, Step> steps;
  std::map<Symbol, Index> reads;
  std::vector<std::variant<ir::Define, ir::Store>> done;
  // The values and buffers that *vary*: they depend on an input whose gradient is wanted.
  std::set<ir::ValueId> varying_values;
  std::set<ir::BufferId> varying_buffers;

  /// Replaces the original program's Read symbols with those of the new program.
  void translate(Index& index) const {
    for (const Symbol symbol : symbols_in(index)) {
      if (reads.contains(symbol)) index = substitute(index, symbol, reads.at(symbol));
    }
  }
};

/// Walks one Path from its last statement to its first, and builds the gradient of each value and
/// buffer that varies.
class BackwardPass {
 public:
  BackwardPass(const ir::Program& program, Draft& draft, const Path& path)
      : program_(program), draft_(draft), path_(path) {}

  void seed(ir::BufferId output, const Value& gradient) {
    of_buffers_.emplace(output, cast(gradient, computed_as(gradient.dtype())));
  }

  void run() {
    for (size_t i = path_.done.size(); i-- > 0;)
      std::visit([&](const auto& kind) { undo(kind); }, path_.done[i]);
  }

  [[nodiscard]] Value gradient_of(ir::BufferId input) const {
    const ir::Buffer& buffer = program_.buffers[input];
    return of_buffers_.contains(input) ? cast(of_buffers_.at(input), buffer.dtype)
                                       : draft_.full(buffer.shape, 0, buffer.dtype);
  }

 private:
  static void add(std::map<int, Value>& gradients, int id, const Value& more) {
    const auto [entry, is_first] = gradients.try_emplace(id, more);
    if (!is_first) entry->second = entry->second + more;
  }

  [[nodiscard]] Value fitted_to(ir::ValueId value, const Value& gradient) const {
    const std::vector<ir::Dim> dims = draft_.type_of(path_.steps.at(value).result).dims;
    return draft_.type_of(gradient).dims == dims ? gradient
                                                 : window(gradient, dims, Shape(dims.size()));
  }

  void add_to_value(ir::ValueId value, const Value& gradient) {
    if (path_.varying_values.contains(value)) add(of_values_, value, fitted_to(value, gradient));
  }

  /// The buffer whose gradient stands for this one's, which may be another name for it.
  [[nodiscard]] ir::BufferId root_of(ir::BufferId buffer) const {
    const ir::BufferId root = program_.root_of(buffer);
    if (program_.buffers[root].dtype != program_.buffers[buffer].dtype)
      draft_.fail("view", "bytes that are read as another dtype have no gradient");
    return root;
  }

  void undo(const ir::Define& define) {
    if (!of_values_.contains(define.value)) return;
    const Step& step = path_.steps.at(define.value);
    draft_.locate(step.node.where);
    const Value gradient = fitted_to(define.value, of_values_.at(define.value));
    if (step.node.op == ir::Op::Load) {
      const ir::BufferId root = root_of(step.node.get<ir::Load>().buffer);
      return add(of_buffers_, root, reshape(gradient, program_.buffers[root].shape));
    }
    for (int operand = 0; operand < count(step.operands); ++operand) {
      if (!step.varies[operand] || !is(step.operands[operand].dtype(), kFloats)) continue;
      if (const auto part = pull_back(step, operand, gradient))
        add_to_value(step.node.args[operand], *part);
    }
  }

  void undo(const ir::Store& store) {
    if (!of_buffers_.contains(program_.root_of(store.buffer))) return;
    draft_.locate(store.where);
    const ir::BufferId root = root_of(store.buffer);
    const Value after = reshape(of_buffers_.at(root), program_.buffers[store.buffer].shape);
    const Step& step = path_.steps.at(store.value);
    const bool scatters = step.node.op == ir::Op::Scatter;
    const auto [of_value, of_buffer] =
        scatters ? pull_back_scatter(step, after)
                 : pull_back_store(draft_.type_of(step.result), store.offsets, after);
    add_to_value(scatters ? step.node.args[0] : store.value, of_value);
    of_buffers_.erase(root);
    if (of_buffer) add(of_buffers_, root, reshape(*of_buffer, program_.buffers[root].shape));
  }

  const ir::Program& program_;
  Draft& draft_;
  const Path& path_;
  std::map<ir::ValueId, Value> of_values_;
  std::map<ir::BufferId, Value> of_buffers_;
};

/// Builds the backward program. It repeats the forward pass, forks at each run-time branch, and
/// ends each path with a BackwardPass.
class Differentiator {
 public:
  Differentiator(const ir::Program& program, const std::vector<int>& wanted)
      : program_(program),
        builder_(program.name + "_backward", program.where),
        draft_(Draft::of(builder_)) {
    declare_arguments(wanted);
    declare_other_buffers();
    // Use up the numbers of the original program's Read symbols, so that the new ones differ from
    // them. Otherwise `Path::translate` could take a new symbol for an old one, and replace it
    // again.
    walk(program.body, [&](const ir::Statement& statement) {
      const auto* read = std::get_if<ir::Read>(&statement.kind);
      while (read != nullptr && draft_.bind(Symbol::Kind::Read) < read->symbol) continue;
    });
    Path start;
    start.varying_buffers.insert(wanted.begin(), wanted.end());
    follow({program.body}, std::move(start));
  }

  Program finish() { return builder_.finish(); }

 private:
  void declare_arguments(const std::vector<int>& wanted) {
    // The inputs come first and in order, so their sizes have the symbols that they had.
    const auto declare = [&](const std::string& name, int like) {
      std::vector<std::int64_t> shape;
      for (const Index& size : program_.declared_shapes[like])
        shape.push_back(size.constant().value_or(kDynamic));
      Buffer buffer = builder_.argument(name, program_.buffers[like].dtype, shape);
      declared_.emplace_back(buffer, like);
      return buffer;
    };
    for (int input = 0; input < program_.input_count(); ++input)
      buffers_.push_back(declare(program_.buffers[input].name, input));
    const auto name_for = [&](int id) { return program_.buffers[id].name + "_gradient"; };
    for (const int output : differentiable_outputs(program_))
      seeds_.emplace(output, declare(name_for(output), output));
    for (const auto& [buffer, like] : declared_) {
      for (size_t axis = 0; axis < buffer.shape().size(); ++axis)
        builder_.require_equal(buffer.shape()[axis], program_.buffers[like].shape[axis]);
    }
    for (const int input : wanted) {
      const ir::Buffer& like = program_.buffers[input];
      results_.emplace_back(input, draft_.declare_result(name_for(input), like.dtype, like.shape));
    }
  }

  /// Inputs that the forward pass writes are copied, and its results become locals.
  void declare_other_buffers() {
    const std::vector<bool> is_written = written_buffers(program_);
    for (ir::BufferId id = 0; id < count(program_.buffers); ++id) {
      const ir::Buffer& buffer = program_.buffers[id];
      if (id >= program_.input_count()) {
        buffers_.push_back(
            buffer.base ? draft_.declare_alias(buffers_[*buffer.base], buffer.dtype, buffer.shape)
                        : draft_.declare_local(buffer.dtype, buffer.shape));
      } else if (is_written[id]) {
        const Value before = buffers_[id].load();
        buffers_[id] = draft_.declare_local(buffer.dtype, buffer.shape);
        buffers_[id].store(before, Shape(buffer.shape.size()));
      }
    }
  }

  /// Builds the statements that remain of each open block, innermost last, and then the gradients.
  void follow(std::vector<std::span<const ir::Statement>> remaining, Path path) {
    while (!remaining.empty()) {
      if (remaining.back().empty()) {
        remaining.pop_back();
        continue;
      }
      ir::Statement statement = remaining.back().front();
      remaining.back() = remaining.back().subspan(1);
      for_each_index(statement, [&](Index& index) { path.translate(index); });
      if (const auto* branch = std::get_if<ir::Branch>(&statement.kind)) {
        if (++paths_ > kMostPaths) {
          draft_.fail(program_.name,
                      "a gradient can follow at most {} ways through run-time "
                      "branches; choose with `where` instead",
                      kMostPaths);
        }
        const auto take = [&](const ir::Block& arm) {
          auto with_arm = remaining;
          with_arm.emplace_back(arm);
          follow(with_arm, path);
        };
        return builder_.branch(
            branch->condition, [&] { take(branch->then); }, [&] { take(branch->otherwise); });
      }
      std::visit([&](const auto& kind) { repeat(kind, path); }, statement.kind);
    }
    BackwardPass backward(program_, draft_, path);
    for (const auto& [output, seed] : seeds_) backward.seed(output, seed.load());
    backward.run();
    for (const auto& [input, result] : results_)
      result.store(backward.gradient_of(input), Shape(result.shape().size()));
  }

  void repeat(const ir::Define& define, Path& path) {
    ir::Node node = program_.nodes[define.value];
    for_each_index(node, [&](Index& index) { path.translate(index); });
    std::vector<Value> operands;
    std::vector<bool> varies;
    const auto* view = std::get_if<ir::View>(&node.attributes);
    for (const ir::ValueId arg : node.args) {
      operands.push_back(path.steps.at(arg).result);
      varies.push_back(path.varying_values.contains(arg) &&
                       (view == nullptr || !view->stops_gradient));
    }
    const auto* load = std::get_if<ir::Load>(&node.attributes);
    if (std::ranges::count(varies, true) > 0 ||
        (load != nullptr && path.varying_buffers.contains(program_.root_of(load->buffer))))
      path.varying_values.insert(define.value);
    draft_.locate(node.where);
    const Value result = load != nullptr
                             ? buffers_[load->buffer].load()
                             : draft_.add(node.op, node.type, operands, node.attributes);
    path.steps.emplace(define.value, Step{std::move(node), operands, result, varies});
    path.done.emplace_back(define);
  }

  void repeat(const ir::Store& store, Path& path) {
    draft_.append({ir::Store{Draft::id_of(buffers_[store.buffer]), store.offsets,
                             draft_.id_of(path.steps.at(store.value).result), store.where}});
    if (path.varying_values.contains(store.value))
      path.varying_buffers.insert(program_.root_of(store.buffer));
    path.done.emplace_back(store);
  }

  void repeat(const ir::Read& read, Path& path) {
    path.reads.emplace(read.symbol, buffers_[read.buffer].read(read.position));
  }

  void repeat(const ir::Loop&, Path&) const {
    throw UserError(program_.where,
                    text("{}: a kernel with a run-time loop has no automatic gradient; unroll the "
                         "loop with `range`, or give `torch_op` a `backward`",
                         program_.name));
  }

  void repeat(const ir::Warn&, Path&) {}  // The forward pass has given it.
  void repeat(const ir::Branch&, Path&) { internal_error("a branch is followed, not repeated"); }

  const ir::Program& program_;
  Builder builder_;
  Draft& draft_;
  std::vector<std::pair<Buffer, int>> declared_;  ///< Each argument, and whose shape it has.
  std::vector<Buffer> buffers_;                   ///< What stands for each original buffer.
  std::map<ir::BufferId, Buffer> seeds_;
  std::vector<std::pair<ir::BufferId, Buffer>> results_;
  int paths_ = 1;
};

}  // namespace
}  // namespace gradients

std::vector<int> differentiable_outputs(const ir::Program& program) {
  const std::vector<bool> is_written = written_buffers(program);
  std::vector<int> outputs;
  for (int id = 0; id < program.argument_count(); ++id) {
    if ((is_written[id] || id >= program.input_count()) && is(program.buffers[id].dtype, kFloats))
      outputs.push_back(id);
  }
  return outputs;
}

Program gradient_of(const ir::Program& program, const std::vector<int>& wanted) {
  refuse_exchanges(program, "a gradient");
  return gradients::Differentiator(program, wanted).finish();
}

}  // namespace tilewright
