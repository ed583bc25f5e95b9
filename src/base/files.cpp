#include "base/files.h"

#include <dlfcn.h>

#include <fstream>
#include <sstream>

#include "base/check.h"

namespace tilewright {
namespace {

// Resolved as the library loads, since its path may be relative to a folder that is later left.
const Path kInstallation = [] {  // NOLINT(*-throwing-static-initialization)
  Dl_info library{};
  dladdr(reinterpret_cast<const void*>(&installation), &library);
  std::error_code ignored;
  return std::filesystem::canonical(library.dli_fname, ignored).parent_path().parent_path();
}();

}  // namespace

std::optional<std::string> read_file(const Path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) return std::nullopt;
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

bool write_file(const Path& path, std::string_view content) {
  std::ofstream file(path, std::ios::binary);
  file << content;
  file.close();
  return file.good();
}

Path installation() { return kInstallation; }

std::string read_installed(const Path& path) {
  if (auto content = read_file(path)) return std::move(*content);
  throw CompilerError(text("the installation is incomplete: cannot read '{}'", path.string()));
}

}  // namespace tilewright
