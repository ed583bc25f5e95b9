#pragma once

#include <chrono>
#include <string>

namespace tilewright::toolchain {

/// A line on the terminal that counts a long build's files, and is erased at the end. Nothing is
/// shown for a quick build, or if standard error is not a terminal.
class Progress {
 public:
  explicit Progress(size_t total) : total_(total) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void advance();

 private:
  size_t total_;
  size_t done_ = 0;
  std::string shown_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace tilewright::toolchain
