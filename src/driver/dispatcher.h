// The driver: it takes a program through every stage, and keeps the builds.
#pragma once

#include "base/growing_list.h"
#include "base/visibility.h"
#include "targets/cpu/launch.h"
#include "targets/cuda/launch.h"
#include "tilewright/kernel.h"

namespace tilewright {

class TW_FOR_BINDINGS Dispatcher {
 public:
  using Build = cpu::Build;

  explicit Dispatcher(std::shared_ptr<const ir::Program> program);

  static Dispatcher& of(const Kernel& kernel) { return *kernel.dispatcher_; }

  /// How long the latest build in this process took, from the passes to the loaded code.
  static double latest_build_seconds();

  /// The result belongs to this thread, and lasts until its next `bind`.
  [[nodiscard]] const targets::Call& bind(Kernel::Arguments arguments) const;
  /// Null if no call of this class has been built.
  [[nodiscard]] const Build* find(const targets::Call& call) const;
  const Build& find_or_build(const targets::Call& call);
  /// Makes the call with the reference evaluator.
  void evaluate(Kernel::Arguments arguments, const targets::Call& call) const;

  GrowingList<cuda::Build>& cuda_builds() { return cuda_builds_; }

  [[nodiscard]] bool writes(size_t argument) const { return uses_.written[argument]; }
  [[nodiscard]] const ir::Program& program() const { return *program_; }

 private:
  std::shared_ptr<const ir::Program> program_;
  targets::Uses uses_;
  GrowingList<Build> builds_;
  GrowingList<cuda::Build> cuda_builds_;
};

}  // namespace tilewright
