#pragma once

#include "driver/call.h"
#include "jit/module.h"
#include "prelude/cpu/launch.h"

namespace tilewright::driver {

struct CpuPlan;

/// A program, compiled for one class of calls on the CPU.
class CpuBuild {
 public:
  CpuBuild(const ir::Program& program, const Call& call);

  [[nodiscard]] const Signature& signature() const { return signature_; }
  void run(const Call& call) const;
  /// False only where the call is sure to be over within microseconds.
  [[nodiscard]] bool may_take_long(const Call& call) const;

 private:
  CpuBuild(const CpuPlan& cpu, const Call& call);

  Signature signature_;
  jit::Module module_;
  const prelude::Products* products_;
  Index shared_bytes_;
  Index private_bytes_;
  std::vector<ir::Node> fault_sites_;
  std::optional<Index> cycles_;  ///< Unknown unless the plan is only nests.
};

std::string source_for_cpu(const ir::Program& program, const Call& call);
std::string explain_for_cpu(const ir::Program& program, const Call& call);

}  // namespace tilewright::driver
