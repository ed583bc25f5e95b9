#include "compiler/plan/plan.h"

#include <algorithm>

#include "base/check.h"

namespace tilewright::plan {
namespace {

constexpr int kAlignment = 64;

/// The first and last of the plan's top-level steps that touch a buffer.
struct Lifetime {
  int first = 0;
  int last = 0;
};

/// The buffers that a step itself names.
std::vector<ir::BufferId> buffers_of(const Plan& plan, const Step& step) {
  std::vector<ir::BufferId> found;
  const Overloaded collect{
      [&](const Run& run) {
        const Nest& nest = plan.nests[run.nest];
        for (const Output& output : nest.outputs) found.push_back(output.buffer);
        for (const Product& product : nest.products)
          found.insert(found.end(), {product.left.access.buffer, product.right.access.buffer});
        for (const Expr& expr : nest.exprs) {
          if (expr.op == ir::Op::Load) found.push_back(expr.buffer());
        }
      },
      [&](const Invoke& invoke) {
        const LibraryCall& library_call = plan.library_calls[invoke.library_call];
        found = {library_call.to.buffer, library_call.from.buffer,
                 library_call.positions.value_or(library_call.from).buffer};
      },
      [&](const Window& window) { found = {window.buffer}; },
      [&](const ir::Read& read) { found = {read.buffer}; },
      [](const auto&) {},
  };
  std::visit(collect, step.kind);
  return found;
}

std::map<ir::BufferId, Lifetime> find_lifetimes(const Plan& plan) {
  std::map<ir::BufferId, Lifetime> lifetimes;
  // An alias or a window may point into another buffer, which must then live as long.
  std::map<ir::BufferId, ir::BufferId> backing = plan.layout.bases;
  for (int time = 0; time < count(plan.steps); ++time) {
    walk({plan.steps[time]}, [&](const Step& step) {
      if (const auto* window = std::get_if<Window>(&step.kind))
        backing[window->buffer] = window->source.buffer;
      for (ir::BufferId buffer : buffers_of(plan, step)) {
        for (;; buffer = backing.at(buffer)) {
          lifetimes.try_emplace(buffer, Lifetime{time, time}).first->second.last = time;
          if (!backing.contains(buffer)) break;
        }
      }
    });
  }
  return lifetimes;
}

}  // namespace

Index LibraryCall::cycles(Index Axis::* size) const {
  const bool copies_runs = positions && !mentions(positions->address, line.symbol);
  Index total = node.op == ir::Op::Sort   ? max(estimate(limit), 1) * 8 + line.*size * 40
                : node.op == ir::Op::Pack ? line.*size * (kPackedColumns / 2)
                : copies_runs             ? line.*size / 4 + 10
                                          : line.*size * 3;
  for (const Axis& axis : outer) total = total * axis.*size;
  return total;
}

void walk(const Steps& steps, const std::function<void(const Step&)>& visit) {
  for (const Step& step : steps) {
    visit(step);
    if (const auto* loop = std::get_if<Loop>(&step.kind)) walk(loop->body, visit);
    if (const auto* branch = std::get_if<Branch>(&step.kind)) {
      walk(branch->then, visit);
      walk(branch->otherwise, visit);
    }
  }
}

std::set<ir::BufferId> Plan::windows() const {
  std::set<ir::BufferId> found;
  walk(steps, [&](const Step& step) {
    if (const auto* window = std::get_if<Window>(&step.kind)) found.insert(window->buffer);
  });
  return found;
}

bool Plan::writes(ir::BufferId buffer) const {
  bool found = windows().contains(buffer);
  for (const LibraryCall& library_call : library_calls)
    found |= layout.may_alias(library_call.to.buffer, buffer);
  for (const Nest& nest : nests) {
    for (const Output& output : nest.outputs) found |= layout.may_alias(output.buffer, buffer);
  }
  return found;
}

void assign_workspace(Plan& plan) {
  const auto lifetimes = find_lifetimes(plan);
  std::erase_if(plan.buffers, [&](const auto& entry) { return !lifetimes.contains(entry.first); });

  struct Slot {
    Index offset;
    Index bytes;
    int busy_until = 0;
  };
  std::vector<Slot> shared_slots;
  std::vector<Slot> private_slots;
  std::multimap<int, ir::BufferId> by_birth;
  for (const auto& [buffer, lifetime] : lifetimes) {
    const Storage& storage = plan.buffers.at(buffer);
    if (buffer >= count(plan.layout.strides) && !storage.base && !storage.kept)
      by_birth.emplace(lifetime.first, buffer);
  }
  for (const auto& entry : by_birth) {
    Storage& storage = plan.buffers.at(entry.second);
    const Index bytes =
        ceil_div(product(storage.shape) * bytes_of(storage.dtype), kAlignment) * kAlignment;
    auto& slots = storage.private_to ? private_slots : shared_slots;
    Index& total = storage.private_to ? plan.private_bytes : plan.shared_bytes;
    auto slot = std::ranges::find_if(slots, [&](const Slot& free) {
      return free.busy_until < entry.first && provably_at_most(bytes, free.bytes);
    });
    if (slot == slots.end()) {
      slot = slots.insert(slot, {total, bytes});
      total = total + bytes;
      if (total.constant().value_or(0) < 0)
        throw UserError(text("{}: its temporaries have too many elements to address", plan.name));
    }
    slot->busy_until = lifetimes.at(entry.second).last;
    storage.workspace_offset = slot->offset;
  }
}

}  // namespace tilewright::plan
