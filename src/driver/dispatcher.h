// The driver: it takes a program through every stage, and keeps the builds.
#pragma once

#include "base/growing_list.h"
#include "driver/cpu_target.h"
#include "driver/cuda_target.h"
#include "tilewright/kernel.h"

namespace tilewright {

class Dispatcher {
 public:
  using Build = driver::CpuBuild;

  explicit Dispatcher(std::shared_ptr<const ir::Program> program);

  static Dispatcher& of(const Kernel& kernel) { return *kernel.dispatcher_; }

  /// How long the latest build in this process took, from the passes to the loaded code.
  static double latest_build_seconds();

  /// The result belongs to this thread, and lasts until its next `bind`.
  [[nodiscard]] const driver::Call& bind(Kernel::Arguments arguments) const;
  /// Null if no call of this class has been built.
  [[nodiscard]] const Build* find(const driver::Call& call) const;
  const Build& find_or_build(const driver::Call& call);
  /// Makes the call with the reference evaluator.
  void evaluate(Kernel::Arguments arguments, const driver::Call& call) const;

  GrowingList<cuda::Build>& cuda_builds() { return cuda_builds_; }

  [[nodiscard]] bool writes(size_t argument) const { return uses_.written[argument]; }
  [[nodiscard]] const ir::Program& program() const { return *program_; }

 private:
  std::shared_ptr<const ir::Program> program_;
  driver::Uses uses_;
  GrowingList<Build> builds_;
  GrowingList<cuda::Build> cuda_builds_;
};

}  // namespace tilewright
