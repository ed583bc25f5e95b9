#pragma once

#include "compiler/ir/program.h"

namespace tilewright {

/// Runs each part of a program as soon as it is built, for `kernel.eager`. There are then no loops
/// and no branches, since Python does those itself.
class Runner {
 public:
  Runner() = default;
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  virtual ~Runner() = default;

  virtual void declare(ir::BufferId buffer) = 0;
  virtual void run(const ir::Statement& statement) = 0;
  virtual void require(const ir::Requirement& requirement) = 0;
  /// Called when the last Value, or Buffer, that stands for this one is gone.
  virtual void forget_value(ir::ValueId value) = 0;
  virtual void forget_buffer(ir::BufferId buffer) = 0;
};

}  // namespace tilewright
