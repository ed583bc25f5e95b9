#pragma once

#include <string>
#include <vector>

namespace tilewright::toolchain {

/// A C++ file whose pieces can also be compiled apart, each after the preamble.
struct Source {
  std::string preamble;
  std::vector<std::string> pieces{};

  [[nodiscard]] std::string whole() const {
    std::string text = preamble;
    for (const std::string& piece : pieces) text += piece;
    return text;
  }
};

}  // namespace tilewright::toolchain
