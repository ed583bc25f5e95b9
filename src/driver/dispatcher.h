// The driver: it takes a program through every stage, and keeps the builds.
#pragma once

#include "base/growing_list.h"
#include "driver/call.h"
#include "driver/cuda_target.h"
#include "jit/module.h"
#include "prelude/cpu/launch.h"
#include "tilewright/kernel.h"

namespace tilewright {

class Dispatcher {
 public:
  /// The program, compiled for one class of calls on the CPU.
  class Build {
   public:
    void run(const driver::Call& call) const;
    /// False only where the call is sure to be over within microseconds.
    [[nodiscard]] bool may_take_long(const driver::Call& call) const;

   private:
    friend class Dispatcher;
    Build(driver::Signature signature, jit::Module module)
        : signature_(std::move(signature)), module_(std::move(module)) {}

    driver::Signature signature_;
    jit::Module module_;
    const prelude::Products* products_ = nullptr;
    Index shared_bytes_;
    Index private_bytes_;
    std::vector<ir::Node> fault_sites_;
    std::optional<Index> cycles_;  ///< Unknown unless the plan is only nests.
  };

  explicit Dispatcher(std::shared_ptr<const ir::Program> program);

  static Dispatcher& of(const Kernel& kernel) { return *kernel.dispatcher_; }

  /// How long the latest build in this process took, from the passes to the loaded code.
  static double latest_build_seconds();

  /// The result belongs to this thread, and lasts until its next `bind`.
  [[nodiscard]] const driver::Call& bind(Kernel::Arguments arguments) const;
  /// Null if no call of this class has been built.
  [[nodiscard]] const Build* find(const driver::Call& call) const;
  const Build& find_or_build(const driver::Call& call);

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
