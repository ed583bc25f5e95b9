// Assigns values to slots in local memory, and reuses a slot once its value is dead.
#include <algorithm>
#include "targets/ascendc/tile_ops.h"

#include "base/check.h"

namespace tilewright::ascendc {
namespace {

using enum TileOp::Kind;

class Assignment {
 public:
  Assignment(TileProgram& program, const Geometry& geometry)
      : program_(program), ops_(program.ops), geometry_(geometry), last_use_(ops_.size()) {}

  void run() {
    find_last_uses();
    std::vector<bool> is_placed(ops_.size());
    for_each_transfer([&](Id id) {
      const Id source = ops_[id].kind == Store ? holder(ops_[id].args[0]) : id;
      // Where possible, compute a value directly in the buffer that it is stored from, which saves
      // a copy.
      if (ops_[source].kind == Load || ops_[id].is_strided || is_placed[source] ||
          ops_[source].section != ops_[id].section ||
          ops_[last_use_[source]].section != ops_[id].section)
        return;
      ops_[source].slot = ops_[id].slot;
      is_placed[source] = true;
    });
    for (Id id = 0; id < count(ops_); ++id) {
      TileOp& op = ops_[id];
      if (op.kind == View || op.kind == Update) {
        op.slot = ops_[op.args[0]].slot;
      } else if (op.is_in_memory && !op.is_scalar() && op.kind != Load && op.kind != Store &&
                 !is_placed[id]) {
        op.slot = take_scratch(id);
      }
    }
  }

 private:
  struct Scratch {
    Slot slot;
    Slot size;
    Id holder;
  };

  [[nodiscard]] Id holder(Id id) const { return program_.holder(id); }

  void find_last_uses() {
    for (Id id = 0; id < count(ops_); ++id) {
      Id end = id;
      while (end < count(ops_) - 1 && ops_[end].section == ops_[id].section) ++end;
      for (const Id arg : ops_[id].args) {
        // A value from outside a sweep is needed in every step, so it lives until the sweep ends.
        const bool is_repeated =
            program_.sweeps[ops_[id].section] && ops_[holder(arg)].section != ops_[id].section;
        Id& last = last_use_[holder(arg)];
        last = std::max(last, is_repeated ? end : ops_[id].run_end.value_or(id));
        if (is_repeated) repeated_.insert(holder(arg));
      }
    }
  }

  [[nodiscard]] Slot size_of(const TileOp& op, int bytes) const {
    if (op.is_mask && !op.run_end) return {.per_row = 4};
    return (op.axes & geometry_.last()) != 0 ? Slot{.per_element = bytes} : Slot{.per_row = bytes};
  }

  static Slot append(Slot& end, const Slot& size) {
    return std::exchange(
        end, {end.area, end.per_element + size.per_element, end.per_row + size.per_row});
  }

  /// Gives each load and store a slot, and calls `placed(id)` for it. Each section allocates the
  /// queues' buffers anew, so its slots start from 0.
  template <class Placed>
  void for_each_transfer(const Placed& placed) {
    std::map<std::pair<int, Area>, Slot> ends;
    for (Id id = 0; id < count(ops_); ++id) {
      TileOp& op = ops_[id];
      if (op.kind != Load && op.kind != Store) continue;
      const Area area = op.kind == Load ? Area::Loaded : Area::Stored;
      Slot& end = ends.try_emplace({op.section, area}, Slot{area}).first->second;
      op.slot = append(end, size_of(op, op.is_strided ? kBlockBytes : bytes_of(op.dtype)));
      Slot& most = program_.ends[static_cast<size_t>(area)];
      most = {area, std::max(most.per_element, end.per_element),
              std::max(most.per_row, end.per_row)};
      placed(id);
    }
  }

  Slot take_scratch(Id id) {
    const TileOp& op = ops_[id];
    const Slot size = size_of(op, std::max(bytes_of(op.dtype), 4));
    const auto rank = [&](const Scratch& one) {
      if (one.size != size || last_use_[one.holder] > id) return 0;
      if (last_use_[one.holder] < id) return 1;
      const TileOp& old = ops_[one.holder];
      const bool is_alike = old.axes == op.axes && old.is_mask == op.is_mask &&
                            bytes_of(old.dtype) == bytes_of(op.dtype);
      return op.works_in_place && is_alike && !repeated_.contains(one.holder) ? 2 : 0;
    };
    auto best = std::ranges::max_element(scratch_, {}, rank);
    if (best == scratch_.end() || rank(*best) == 0) {
      best = scratch_.insert(
          scratch_.end(),
          {append(program_.ends[static_cast<size_t>(Area::Scratch)], size), size, id});
    }
    best->holder = id;
    return best->slot;
  }

  TileProgram& program_;
  std::vector<TileOp>& ops_;
  const Geometry& geometry_;
  std::vector<Id> last_use_;
  std::set<Id> repeated_;
  std::vector<Scratch> scratch_;
};

}  // namespace

void assign_slots(TileProgram& program, const Geometry& geometry) {
  Assignment(program, geometry).run();
}

}  // namespace tilewright::ascendc
