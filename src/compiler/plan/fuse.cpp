// Fusion walks each block backwards, so that it has seen every reader of a value before it must
// decide whether to keep that value in memory.
#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/interrupt.h"
#include "compiler/ir/memory_order.h"
#include "compiler/plan/lower.h"

namespace tilewright::plan {
namespace {

/// Keeps a nest's registers and its compile time in bounds.
constexpr int kMostOutputs = 16;

class Planner {
 public:
  explicit Planner(Fusion& fusion) : fusion_(fusion) {}

  /// Gives nothing if it had to materialise a value that some nest had already been planned to
  /// compute. That decision stays in `Fusion`, so the next attempt starts from it.
  std::optional<Plan> plan() {
    plan_.steps = plan_block(fusion_.program.body, 0);
    return outdated_ ? std::nullopt : std::optional(std::move(plan_));
  }

 private:
  /// Consecutive effects that can be one nest, which an earlier effect may yet join.
  struct Group {
    std::vector<Effect> effects;
    std::set<ir::ValueId> to_materialise;
  };

  Steps plan_block(const ir::Block& block, int loop_depth) {
    Steps steps;
    Group group;
    const auto close_then_add = [&](const auto& make_step) {
      close(group, steps);
      steps.push_back({make_step()});
    };
    for (int i = count(block) - 1; i >= 0; --i) {
      check_for_interrupt();
      const Time time = fusion_.timeline.time_of(block[i]);
      const Overloaded plan_statement{
          [&](const ir::Define& define) {
            if (group.to_materialise.contains(define.value)) close(group, steps);
            if (!fusion_.materialised.contains(define.value)) return;
            const std::vector<Index> origin(fusion_.program.nodes[define.value].type.rank());
            add({{fusion_.temporary_of(define.value), origin, define.value, {}}, time, loop_depth},
                group, steps);
          },
          [&](const ir::Store& store) { add({store, time, loop_depth}, group, steps); },
          [&](const ir::Read& read) { close_then_add([&] { return read; }); },
          // It touches no memory, so the stores on either side can still share a nest.
          [&](const ir::Warn& warn) { steps.push_back({warn}); },
          [&](const ir::Loop& loop) {
            close_then_add([&] {
              return Loop{loop.counter, loop.trips, plan_block(loop.body, loop_depth + 1),
                          loop.parallel};
            });
          },
          [&](const ir::Branch& branch) {
            close_then_add([&] {
              return Branch{branch.condition, plan_block(branch.then, loop_depth),
                            plan_block(branch.otherwise, loop_depth)};
            });
          },
      };
      std::visit(plan_statement, block[i].kind);
    }
    close(group, steps);
    std::ranges::reverse(steps);
    return steps;
  }

  /// A store that would overwrite elements before it has read them, as in x[1:] = x[:-1], goes
  /// through a temporary.
  Lowered lower_alone(const Effect& effect) {
    if (auto lowered = lower(fusion_, {&effect, 1})) return std::move(*lowered);
    materialise(effect.store.value);
    auto lowered = lower(fusion_, {&effect, 1});
    check(lowered.has_value(), "a copy from a temporary cannot be lowered");
    return std::move(*lowered);
  }

  /// Library calls and windows cannot be fused, so each becomes a step of its own. Returns false
  /// for any other effect, and for one that only copies such a result from its temporary.
  bool add_outside_nests(const Effect& effect, Group& group, Steps& steps) {
    const ir::ValueId value = effect.store.value;
    const ir::Node& node = fusion_.program.nodes[value];
    if (node.op != ir::Op::Window && !is_library_call(node.op)) return false;
    close(group, steps);
    const bool is_materialising = effect.store.buffer == fusion_.temporary_of(value);
    if (!is_materialising && (node.op == ir::Op::Window || fusion_.materialised.contains(value)))
      return false;

    Locator locator(fusion_, effect.time);
    if (node.op == ir::Op::Window) {
      steps.push_back({lower_window(fusion_, effect, locator)});
    } else if (auto library_call = lower_library_call(fusion_, effect, locator)) {
      if (!computed_.insert(value).second) materialise(value);
      steps.push_back({Invoke{count(plan_.library_calls)}});
      plan_.library_calls.push_back(std::move(*library_call));
    } else {
      for (const ir::ValueId kept : node.op == ir::Op::Scatter ? node.args : std::vector{value})
        materialise(kept);
      return add_outside_nests(effect, group, steps);
    }
    for (const ir::ValueId kept : locator.to_materialise) materialise(kept);
    return true;
  }

  void add(const Effect& effect, Group& group, Steps& steps) {
    if (add_outside_nests(effect, group, steps)) return;
    if (!group.effects.empty() && count(group.effects) < kMostOutputs && try_to_join(effect, group))
      return;
    close(group, steps);
    group = {{effect}, lower_alone(effect).to_materialise};
  }

  /// Adds the effect to the group, unless sharing a nest would materialise a value that separate
  /// nests would not.
  bool try_to_join(const Effect& effect, Group& group) const {
    std::vector<Effect> effects = group.effects;
    effects.insert(effects.begin(), effect);
    const auto joined = lower(fusion_, effects);
    if (!joined) return false;
    const auto alone = lower(fusion_, {&effect, 1});
    const bool costs_nothing = std::ranges::all_of(joined->to_materialise, [&](ir::ValueId value) {
      const bool needed_anyway =
          group.to_materialise.contains(value) || (alone && alone->to_materialise.contains(value));
      return needed_anyway && fusion_.timeline[value].defined < effect.time;
    });
    if (costs_nothing) group = {effects, joined->to_materialise};
    return costs_nothing;
  }

  void materialise(ir::ValueId value) {
    fusion_.materialised.insert(value);
    outdated_ |= computed_.contains(value);
  }

  void close(Group& group, Steps& steps) {
    const Group closed = std::exchange(group, {});
    if (closed.effects.empty()) return;
    for (const ir::ValueId value : closed.to_materialise) materialise(value);
    // Lower the group again: a value that is now materialised may also have been fused into it
    // by another path, which should now load it.
    auto lowered = lower(fusion_, closed.effects);
    if (!lowered || !lowered->to_materialise.empty()) {
      outdated_ = true;
      return;
    }
    for (const ir::ValueId value : lowered->heavy) {
      if (!computed_.insert(value).second) materialise(value);
    }
    simplify_axes(lowered->nest);
    steps.push_back({Run{count(plan_.nests)}});
    plan_.nests.push_back(std::move(lowered->nest));
  }

  Fusion& fusion_;
  Plan plan_;
  std::set<ir::ValueId> computed_;  ///< The heavy values that the nests planned so far compute.
  bool outdated_ = false;
};

}  // namespace

Plan fuse(const ir::Program& program, const ir::Layout& layout, Addressing addressing) {
  Fusion fusion{
      program, layout, addressing, Timeline(program, layout), memory_orders(program, layout), {}};
  walk(program.body, [&](const ir::Statement& statement) {
    const auto* define = std::get_if<ir::Define>(&statement.kind);
    if (define != nullptr && program.nodes[define->value].op == ir::Op::Exchange)
      fusion.materialised.insert(define->value);
  });
  std::optional<Plan> plan;
  while (!plan) {
    const size_t materialised = fusion.materialised.size();
    plan = Planner(fusion).plan();
    check(plan || fusion.materialised.size() > materialised, "fusion makes no progress");
  }
  plan->name = program.name;
  plan->layout = layout;
  for (ir::BufferId id = 0; id < count(program.buffers); ++id)
    plan->buffers[id] = fusion.storage_of(id);
  for (const ir::ValueId value : fusion.materialised) {
    plan->buffers[fusion.temporary_of(value)] = fusion.storage_of(fusion.temporary_of(value));
  }
  assign_workspace(*plan);
  return std::move(*plan);
}

}  // namespace tilewright::plan
