#include "base/check.h"
#include "base/dump.h"
#include "base/interrupt.h"
#include "compiler/ir/print.h"
#include "compiler/ir/verify.h"
#include "compiler/passes/passes.h"

namespace tilewright::passes {

ir::Program finish_pass(ir::Program program, std::string_view name) {
  Dump::write(text("{}.ir", name), [&] { return to_text(program); });
  verify(program, name);
  return program;
}

ir::Program optimise_unsplit(ir::Program program, const ir::Layout& layout) {
  struct Pass {
    std::string_view name;
    std::function<ir::Program(ir::Program)> run;
  };
  const auto with_layout = [&](auto* pass) {
    return [&layout, pass](ir::Program input) { return pass(std::move(input), layout); };
  };
  const Pass pipeline[] = {
      {"merge-twins", with_layout(merge_twins)},
      {"fold-constants", fold_constants},
      {"drop-identities", drop_identities},

      {"merge-duplicates", with_layout(merge_duplicates)},
      // After merging and removing, so that a product written twice is not fused in one place
      // and rounded in the other, and a dead reader does not keep one from fusing.
      {"remove-unused", remove_unused},
      {"fuse-multiply-add", fuse_multiply_add},
      // After fusing: only the products that the user wrote may fuse.
      {"reduce-strength", reduce_strength},
      // Last: a dead store would look like a dependence.
      {"find-parallel-loops", with_layout(find_parallel_loops)},
  };
  Dump::write("built.ir", [&] { return to_text(program); });
  for (const Pass& pass : pipeline) {
    check_for_interrupt();
    program = finish_pass(pass.run(std::move(program)), pass.name);
  }
  return program;
}

ir::Program optimise(ir::Program program, const ir::Layout& layout, const Splitting& splitting) {
  program = split_long_reductions(optimise_unsplit(std::move(program), layout), splitting);
  return finish_pass(std::move(program), "split-long-reductions");
}

}  // namespace tilewright::passes
