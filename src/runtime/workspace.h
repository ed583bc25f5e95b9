#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>

namespace tilewright::runtime {

/// The memory for one launch's temporaries, aligned to a cache line. Each thread reuses one small
/// block from launch to launch, so it may have only one Workspace at a time. An interrupt handler
/// is the exception: its launches allocate their own.
class Workspace {
 public:
  explicit Workspace(std::int64_t bytes);
  [[nodiscard]] char* data() const { return data_; }

 private:
  using Memory = std::unique_ptr<char, decltype(&std::free)>;
  static Memory allocate(std::int64_t bytes);

  Memory owned_{nullptr, std::free};
  char* data_ = nullptr;
};

}  // namespace tilewright::runtime
