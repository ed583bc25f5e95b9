#include "toolchain/progress.h"

#include <unistd.h>

#include <iostream>

#include "base/text.h"

namespace tilewright::toolchain {

Progress::~Progress() {
  if (!shown_.empty()) std::cerr << '\r' << std::string(shown_.size(), ' ') << '\r';
}

void Progress::advance() {
  constexpr std::chrono::milliseconds kPatience(300);
  ++done_;
  if (total_ == 1 || std::chrono::steady_clock::now() - start_ < kPatience ||
      isatty(STDERR_FILENO) == 0)
    return;
  shown_ = text("tilewright: compiled {} of {} files", done_, total_);
  std::cerr << '\r' << shown_;
}

}  // namespace tilewright::toolchain
