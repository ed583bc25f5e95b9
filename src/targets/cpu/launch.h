#pragma once

#include "base/visibility.h"
#include "prelude/cpu/launch.h"
#include "runtime/launch.h"
#include "targets/common/call.h"
#include "toolchain/module.h"

namespace tilewright::cpu {

using targets::Call;
using targets::Signature;

struct Scheduled;

/// A program, compiled for one class of calls on the CPU.
class TW_FOR_BINDINGS Build {
 public:
  Build(const ir::Program& program, const Call& call);

  [[nodiscard]] const Signature& signature() const { return signature_; }
  /// Whether `run` needs a store for the call's constant arguments.
  [[nodiscard]] bool keeps_buffers() const { return kernel_.kept != nullptr; }
  void run(const Call& call, runtime::ConstantStore* constants) const;
  /// False only where the call is sure to be over within microseconds.
  [[nodiscard]] bool may_take_long(const Call& call) const;

 private:
  Build(const Scheduled& cpu, const Call& call);

  Signature signature_;
  toolchain::Module module_;
  runtime::CompiledKernel kernel_;
  Index shared_bytes_;
  Index private_bytes_;
  std::vector<ir::Node> fault_sites_;
  std::vector<ExchangeSite> exchanges_;
  std::optional<Index> cycles_;
};

std::string source(const ir::Program& program, const Call& call);
std::string explain(const ir::Program& program, const Call& call);

}  // namespace tilewright::cpu
