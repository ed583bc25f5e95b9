#include <algorithm>

#include "base/check.h"
#include "base/dump.h"
#include "base/interrupt.h"
#include "compiler/ir/print.h"
#include "compiler/ir/verify.h"
#include "compiler/passes/passes.h"

namespace tilewright::passes {

namespace {

struct Pass {
  std::string_view name;
  std::function<ir::Program(ir::Program)> run;
};

/// A pass with its further arguments bound.
auto with(auto* pass, const auto&... arguments) {
  return [pass, &arguments...](ir::Program input) { return pass(std::move(input), arguments...); };
}

ir::Program run_passes(ir::Program program, std::initializer_list<Pass> pipeline) {
  for (const Pass& pass : pipeline) {
    check_for_interrupt();
    program = pass.run(std::move(program));
    Dump::write(text("{}.ir", pass.name), [&] { return to_text(program); });
    verify(program, pass.name);
  }
  return program;
}

/// What every target starts with.
ir::Program simplify(ir::Program program, const ir::Layout& layout) {
  Dump::write("built.ir", [&] { return to_text(program); });
  return run_passes(
      std::move(program),
      {
          {"merge-twins", with(merge_twins, layout)},
          {"fold-constants", fold_constants},
          {"drop-identities", drop_identities},
          {"merge-duplicates", with(merge_duplicates, layout)},
          // After merging and removing, so that a product written twice is not fused in one place
          // and rounded in the other, and a dead reader does not keep one from fusing.
          {"remove-unused", remove_unused},
          {"fuse-multiply-add", fuse_multiply_add},
          // After fusing: only the products that the user wrote may fuse.
          {"reduce-strength", reduce_strength},
          // Last: a dead store would look like a dependence.
          {"find-parallel-loops", with(find_parallel_loops, layout)},
      });
}

}  // namespace

ir::Program optimise_unsplit(ir::Program program, const ir::Layout& layout) {
  return run_passes(simplify(std::move(program), layout), {{"expand-concats", expand_concats}});
}

ir::Program optimise(ir::Program program, const ir::Layout& layout, const Splitting& splitting) {
  return run_passes(optimise_unsplit(std::move(program), layout),
                    {{"split-long-reductions", with(split_long_reductions, splitting)}});
}

ir::Program optimise_for_cpu(ir::Program program, const ir::Layout& layout,
                             const PanelsFor& panels_for) {
  program = simplify(std::move(program), layout);
  const auto is_product = [](const ir::Node& node) { return node.op == ir::Op::Matmul; };
  if (std::ranges::any_of(program.nodes, is_product)) {
    program = run_passes(std::move(program),
                         {
                             // First: the others would hide a chain's products inside their loops.
                             {"tile-chains", with(tile_chains, panels_for)},
                             {"split-long-depths", split_long_depths},
                             {"fuse-operands", with(fuse_operands, layout)},
                             {"widen-bytes", widen_bytes},
                             {"pack-constants", with(pack_constants, layout, panels_for)},
                         });
  }
  return run_passes(std::move(program),
                    {
                        {"merge-reductions", with(merge_reductions, layout)},
                        {"keep-constants", with(keep_constants, layout)},
                        // After the passes above, which can see through a Concat but not through
                        // the stores that it becomes.
                        {"expand-concats", expand_concats},
                        {"split-long-reductions", with(split_long_reductions, kCpuSplitting)},
                    });
}

}  // namespace tilewright::passes
