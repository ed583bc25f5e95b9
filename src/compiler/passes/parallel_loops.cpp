#include <algorithm>
#include <map>

#include "base/check.h"
#include "compiler/passes/passes.h"

namespace tilewright::passes {

using namespace ir;

namespace {

/// The part of a buffer that one statement may touch. With no offsets, it is any part.
struct Touched {
  BufferId buffer = 0;
  bool written = false;
  std::vector<Index> offsets{};
  std::vector<Dim> dims{};
};

class Dependences {
 public:
  Dependences(const Program& program, const Layout& layout, const Loop& loop)
      : program_(program), layout_(layout), loop_(loop) {
    walk(loop.body, [&](const Statement& statement) {
      std::visit([&](const auto& kind) { note(kind); }, statement.kind);
    });
  }

  [[nodiscard]] bool absent() const {
    if (exchanges_) return false;
    std::set<BufferId> written;
    for (const Touched& box : boxes_) {
      if (box.written) written.insert(box.buffer);
    }
    return std::ranges::all_of(written, [&](BufferId buffer) { return is_safe_to_write(buffer); });
  }

 private:
  void note_use(ValueId value) {
    if (loads_.contains(value)) boxes_.push_back({program_.nodes[value].get<Load>().buffer});
  }

  void note(const Define& define) {
    const Node& node = program_.nodes[define.value];
    exchanges_ |= node.op == Op::Exchange;
    // Only loads inside the loop matter. If the loop overwrites what an earlier one read, fusion
    // materialises that value first.
    if (node.op == Op::Load) loads_.insert(define.value);
    if ((node.op == Op::View || node.op == Op::Window) && loads_.contains(node.args[0])) {
      boxes_.push_back({program_.nodes[node.args[0]].get<Load>().buffer, false,
                        node.get<View>().offsets, node.type.dims});
    } else {
      for (const ValueId arg : node.args) note_use(arg);
    }
  }

  void note(const Store& store) {
    note_use(store.value);
    const Node& node = program_.nodes[store.value];
    boxes_.push_back(node.op == Op::Scatter
                         ? Touched{store.buffer, true}
                         : Touched{store.buffer, true, store.offsets, node.type.dims});
  }

  void note(const Read& read) {
    inner_[read.symbol] = std::nullopt;
    boxes_.push_back(
        {read.buffer, false, read.position, std::vector(read.position.size(), Dim::full(1))});
  }

  void note(const Loop& loop) { inner_[loop.counter] = loop.trips; }
  void note(const Branch&) {}
  void note(const Warn&) {}

  [[nodiscard]] bool varies(const Index& index) const {
    return any_symbol(
        index, [&](Symbol symbol) { return symbol == loop_.counter || inner_.contains(symbol); });
  }

  [[nodiscard]] bool is_safe_to_write(BufferId buffer) const {
    if (std::ranges::count(program_.buffers[buffer].loops, loop_.counter) > 0) return true;
    std::vector<const Touched*> touching;
    for (const Touched& box : boxes_) {
      if (layout_.may_alias(box.buffer, buffer)) touching.push_back(&box);
    }
    // `parallel=True` is a promise about the program. It does not cover two arguments that happen
    // to overlap in this call.
    const auto same_root = [&](const Touched* box) {
      return program_.root_of(box->buffer) == program_.root_of(buffer);
    };
    if (loop_.parallel && program_.root_of(buffer) < program_.argument_count() &&
        std::ranges::all_of(touching, same_root))
      return true;
    if (std::ranges::any_of(touching, [&](const Touched* box) {
          return box->buffer != buffer || box->offsets.empty();
        }))
      return false;
    for (int axis = 0; axis < count(program_.buffers[buffer].shape); ++axis) {
      if (keep_apart(touching, axis)) return true;
    }
    return false;
  }

  /// What a box covers along an axis in the first iteration, and how that moves with each.
  struct Stripe {
    Index first;
    Index end;
    Index step;
  };

  [[nodiscard]] std::optional<Stripe> stripe_of(const Touched& box, int axis) const {
    Stripe stripe{box.offsets[axis], box.dims[axis].capacity, 0};
    for (const Symbol symbol : symbols_in(stripe.first)) {
      if (!varies(index_of(symbol))) continue;
      const Index step = slope(stripe.first, symbol);
      stripe.first = stripe.first - step * index_of(symbol);
      if (symbol == loop_.counter) {
        stripe.step = step;
      } else if (const auto& trips = inner_.at(symbol); trips && provably_at_most(0, step)) {
        stripe.end = stripe.end + step * (*trips - 1);
      } else {
        return std::nullopt;
      }
    }
    stripe.end = stripe.end + stripe.first;
    // A symbol that is still there after its slope was taken out did not appear linearly.
    return varies(stripe.first) || varies(stripe.end) || varies(stripe.step)
               ? std::nullopt
               : std::optional(stripe);
  }

  /// Whether the boxes all move by one step along the axis, and together are no longer than that.
  [[nodiscard]] bool keep_apart(const std::vector<const Touched*>& boxes, int axis) const {
    std::vector<Stripe> stripes;
    for (const Touched* box : boxes) {
      const auto stripe = stripe_of(*box, axis);
      if (!stripe || (!stripes.empty() && stripe->step != stripes[0].step)) return false;
      stripes.push_back(*stripe);
    }
    return std::ranges::all_of(stripes, [&](const Stripe& a) {
      return std::ranges::all_of(stripes, [&](const Stripe& b) {
        return provably_at_most(a.end - b.first, max(a.step, -a.step));
      });
    });
  }

  const Program& program_;
  const Layout& layout_;
  const Loop& loop_;
  bool exchanges_ = false;
  std::set<ValueId> loads_;
  std::vector<Touched> boxes_;
  /// The symbols bound in the body, with the trips of those that count a loop.
  std::map<Symbol, std::optional<Index>> inner_;
};

}  // namespace

Program find_parallel_loops(Program program, const Layout& layout) {
  walk(program.body, [&](Statement& statement) {
    if (auto* loop = std::get_if<Loop>(&statement.kind))
      loop->parallel = Dependences(program, layout, *loop).absent();
  });
  return program;
}

}  // namespace tilewright::passes
