// Places a plan's temporaries in one workspace, so that those which are not live together share it.
#include <algorithm>

#include "base/check.h"
#include "compiler/plan/plan.h"

namespace tilewright::plan {
namespace {

constexpr int kAlignment = 64;

/// The first and last of the plan's top-level steps that touch a buffer.
struct Lifetime {
  int first = 0;
  int last = 0;
};

/// Places in a workspace. Each is used by one buffer at a time.
class Slots {
 public:
  /// Finds a slot for a buffer, and returns its offset. Buffers must be placed in the order in
  /// which their lifetimes start.
  Index place(const Index& bytes, const Lifetime& lifetime) {
    Slot* best = nullptr;
    // The tightest fit leaves the large slots for large buffers. Among equals, the one that was
    // used last is the likeliest to be in cache.
    const auto rank = [](const Slot& slot) { return std::pair(slot.guess, -slot.busy_until); };
    for (Slot& slot : slots_) {
      if (slot.busy_until < lifetime.first && (best == nullptr || rank(slot) < rank(*best)) &&
          provably_at_most(bytes, slot.bytes))
        best = &slot;
    }
    if (best == nullptr) {
      best = &slots_.emplace_back(Slot{total_, bytes, estimate(bytes)});
      total_ = total_ + bytes;
    }
    best->busy_until = lifetime.last;
    return best->offset;
  }

  [[nodiscard]] const Index& total() const { return total_; }

 private:
  struct Slot {
    Index offset;
    Index bytes;
    std::int64_t guess = 0;  ///< An estimate of `bytes`, which may be dynamic.
    int busy_until = 0;
  };

  std::vector<Slot> slots_;
  Index total_;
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
          if (std::holds_alternative<ir::Load>(expr.attributes)) found.push_back(expr.buffer());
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

void assign_workspace(Plan& plan) {
  const auto lifetimes = find_lifetimes(plan);
  std::erase_if(plan.buffers, [&](const auto& entry) { return !lifetimes.contains(entry.first); });

  // The writers tell buffers apart by their names.
  std::set<std::string_view> names;
  for (const auto& [buffer, storage] : plan.buffers) {
    if (buffer >= count(plan.layout.strides) && !storage.base)
      check(names.insert(storage.name).second, "two buffers are named {}", storage.name);
  }
  std::multimap<int, ir::BufferId> by_birth;
  for (const auto& [buffer, lifetime] : lifetimes) {
    const Storage& storage = plan.buffers.at(buffer);
    if (buffer >= count(plan.layout.strides) && !storage.base && !storage.kept)
      by_birth.emplace(lifetime.first, buffer);
  }
  Slots shared;
  // A private buffer lives within one step, so each step lays its own out from the start.
  std::map<int, Slots> of_each_step;
  for (const auto& [birth, buffer] : by_birth) {
    Storage& storage = plan.buffers.at(buffer);
    const Index bytes =
        ceil_div(product(storage.shape) * bytes_of(storage.dtype), kAlignment) * kAlignment;
    Slots& slots = storage.private_to ? of_each_step[birth] : shared;
    storage.workspace_offset = slots.place(bytes, lifetimes.at(buffer));
    if (slots.total().constant().value_or(0) < 0)
      throw UserError(text("{}: its temporaries have too many elements to address", plan.name));
  }
  plan.shared_bytes = shared.total();
  std::set<Index> totals;
  for (const auto& [_, slots] : of_each_step) totals.insert(slots.total());
  for (const Index& total : totals)
    plan.private_bytes = plan.private_bytes == 0 ? total : max(plan.private_bytes, total);
}

}  // namespace tilewright::plan
