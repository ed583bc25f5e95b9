#pragma once

#include <cstddef>

namespace tilewright::npu {

/// Zeroed memory that costs nothing until it is touched, with an inaccessible guard region on each
/// side.
class Mapping {
 public:
  /// Throws std::bad_alloc.
  explicit Mapping(std::size_t bytes, std::size_t alignment = 1);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  [[nodiscard]] char* data() const { return start_ + guard_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  std::size_t bytes_;
  std::size_t guard_;
  char* start_ = nullptr;
};

}  // namespace tilewright::npu
