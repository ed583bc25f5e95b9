#include "toolchain/files.h"

#include <cstdlib>
#include <iomanip>
#include <sstream>

#include "base/check.h"

namespace tilewright::toolchain {

std::string digest(std::string_view content) {
  std::ostringstream digits;
  digits << std::hex << std::setw(16) << std::setfill('0')
         << std::hash<std::string_view>()(content);
  return digits.str();
}

std::string identity_of(const Path& file) {
  namespace fs = std::filesystem;
  return text("{} ({} bytes, {})", fs::canonical(file).string(), fs::file_size(file),
              fs::last_write_time(file).time_since_epoch().count());
}

ScratchFolder::ScratchFolder(const Path& parent) {
  std::error_code ignored;
  const Path temporary = std::filesystem::temp_directory_path(ignored);
  constexpr std::uintmax_t kRoomToBuild = 16 << 20;
  const bool is_full = std::filesystem::space(parent, ignored).available < kRoomToBuild;
  for (const Path& place : {is_full ? temporary : parent, is_full ? parent : temporary}) {
    std::string name = place / (std::string(kPrefix) + "XXXXXX");
    if (place.empty() || mkdtemp(name.data()) == nullptr) continue;
    path_ = name;
    return;
  }
  throw CompilerError(text("cannot make a folder to build in, in '{}' or in '{}'", parent.string(),
                           temporary.string()));
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Path ScratchFolder::add(const std::string& name, std::string_view content) const {
  Path file = path_ / name;
  if (!write_file(file, content))
    throw CompilerError(text("cannot write '{}'; is the disk full?", file.string()));
  return file;
}

}  // namespace tilewright::toolchain
