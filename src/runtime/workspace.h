#pragma once

#include "runtime/memory.h"

namespace tilewright::runtime {

/// The memory for one launch's temporaries, aligned to a cache line. Each thread reuses one small
/// block from launch to launch, so it may have only one Workspace at a time. An interrupt handler
/// is the exception: its launches allocate their own.
///
/// The process also keeps one large block between launches, since the first touch of each new page
/// costs about as much as the work that a kernel does on it.
class Workspace {
 public:
  explicit Workspace(std::int64_t bytes);
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

  [[nodiscard]] char* data() const { return data_; }

  struct Block {
    Memory memory;
    std::int64_t bytes;
  };

 private:
  std::unique_ptr<Block> owned_;
  char* data_ = nullptr;
};

}  // namespace tilewright::runtime
