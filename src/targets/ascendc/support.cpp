// Copies the parts of prelude/ascendc.h that a kernel uses into its source, comments included, so
// that it compiles without Tilewright.
#include <ranges>
#include <regex>

#include "base/check.h"
#include "base/files.h"
#include "targets/ascendc/writer.h"

namespace tilewright::ascendc {
namespace {

struct Definition {
  std::string name;
  std::string code;
};

std::vector<Definition> read_definitions() {
  const Path path = installation() / "include/tilewright/prelude/ascendc.h";
  const std::string file = read_installed(path);
  static const std::regex kName(R"((?:struct|enum class|using|inline \S+|constexpr \S+) (\w+))");
  std::vector<Definition> definitions;
  // After the heading, each paragraph defines one name.
  for (size_t first = file.find("\n\n") + 2, last = 0; first < file.size(); first = last + 2) {
    last = std::min(file.find("\n\n", first), file.size() - 1);
    const std::string code = file.substr(first, last - first);
    std::smatch name;
    check(std::regex_search(code, name, kName), "a paragraph of {} defines nothing", path.string());
    definitions.push_back({name[1], code + "\n\n"});
  }
  return definitions;
}

bool uses(std::string_view code, const std::string& name) {
  const auto is_letter = [&](size_t at) {
    return at < code.size() && (std::isalnum(code[at] & 0xff) != 0 || code[at] == '_');
  };
  for (size_t at = 0; (at = code.find(name, at)) != std::string_view::npos; ++at) {
    if (!is_letter(at - 1) && !is_letter(at + name.size())) return true;
  }
  return false;
}

}  // namespace

std::string support_for(const std::string& code) {
  static const std::vector<Definition> kDefinitions = read_definitions();
  std::string support;
  for (const Definition& one : std::views::reverse(kDefinitions)) {
    if (uses(code, one.name) || uses(support, one.name)) support.insert(0, one.code);
  }
  return support;
}

}  // namespace tilewright::ascendc
