// The driver: it takes a program through every stage, and keeps the builds.
#pragma once

#include <atomic>

#include "driver/call.h"
#include "jit/module.h"
#include "prelude/launch.h"
#include "tilewright/kernel.h"

namespace tilewright {

class Dispatcher {
 public:
  /// The program, compiled for one class of calls.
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
    Index shared_bytes_;
    Index private_bytes_;
    std::vector<ir::Node> fault_sites_;
    std::optional<Index> cycles_;  ///< Unknown unless the plan is only nests.
    const Build* next_ = nullptr;
  };

  explicit Dispatcher(std::shared_ptr<const ir::Program> program);
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;
  ~Dispatcher();

  static Dispatcher& of(const Kernel& kernel) { return *kernel.dispatcher_; }

  /// How long the latest build in this process took, from the passes to the loaded code.
  static double latest_build_seconds();

  /// The result belongs to this thread, and lasts until its next `bind`.
  [[nodiscard]] const driver::Call& bind(Kernel::Arguments arguments) const;
  /// Null if no call of this class has been built.
  [[nodiscard]] const Build* find(const driver::Call& call) const;
  const Build& find_or_build(const driver::Call& call);

  [[nodiscard]] bool writes(size_t argument) const { return uses_.written[argument]; }
  [[nodiscard]] const ir::Program& program() const { return *program_; }

 private:
  std::shared_ptr<const ir::Program> program_;
  driver::Uses uses_;
  /// A list that only grows. With no lock to hold, a fork cannot leave one held.
  std::atomic<const Build*> builds_ = nullptr;
};

}  // namespace tilewright
