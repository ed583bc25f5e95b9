#include "targets/ascendc/tile_ops.h"

#include "base/check.h"

namespace tilewright::ascendc {

void rearrange(TileProgram& program, const std::vector<Id>& order) {
  std::vector<Id> renamed(program.ops.size());
  std::vector<TileOp> kept;
  for (const Id id : order) {
    for (Id& arg : program.ops[id].args) arg = renamed[arg];
    renamed[id] = count(kept);
    kept.push_back(std::move(program.ops[id]));
  }
  program.ops = std::move(kept);
}

void remove_unused(TileProgram& program) {
  const std::vector<TileOp>& ops = program.ops;
  std::vector<bool> is_used(ops.size());
  std::vector<Id> used;
  for (Id id = count(ops) - 1; id >= 0; --id) {
    if (!is_used[id] && ops[id].kind != TileOp::Kind::Store && ops[id].kind != TileOp::Kind::Update)
      continue;
    for (const Id arg : ops[id].args) is_used[arg] = true;
    used.push_back(id);
  }
  rearrange(program, {used.rbegin(), used.rend()});
}

}  // namespace tilewright::ascendc
