#include "toolchain/line_markers.h"

#include <algorithm>
#include <cctype>

namespace tilewright::toolchain {
namespace {

/// Compilers write a marker's file name as a C string, with octal escapes for some bytes.
std::string unescape(std::string_view literal) {
  std::string result;
  for (size_t i = 0; i < literal.size(); ++i) {
    if (literal[i] != '\\') {
      result += literal[i];
    } else if (std::isdigit(literal[++i] & 0xff) != 0) {
      result += static_cast<char>(std::stoi(std::string(literal.substr(i, 3)), nullptr, 8));
      i += 2;
    } else {
      result += literal[i] == 'n' ? '\n' : literal[i] == 't' ? '\t' : literal[i];
    }
  }
  return result;
}

}  // namespace

std::set<std::string> included_files(std::string_view preprocessed,
                                     const std::vector<std::string>& folders) {
  std::set<std::string> files;
  for (size_t at = 0; (at = preprocessed.find("\n# ", at)) != std::string_view::npos; ++at) {
    const std::string_view marker =
        preprocessed.substr(at + 1, preprocessed.find('\n', at + 1) - at - 1);
    const size_t open = marker.find('"');
    const size_t close = marker.rfind('"');
    const bool is_system = marker.find('3', close) != std::string_view::npos;
    if (open >= close || marker[open + 1] == '<') continue;
    std::string file = unescape(marker.substr(open + 1, close - open - 1));
    const auto holds_it = [&](const std::string& folder) { return file.starts_with(folder); };
    if (!is_system || std::ranges::any_of(folders, holds_it)) files.insert(std::move(file));
  }
  return files;
}

}  // namespace tilewright::toolchain
