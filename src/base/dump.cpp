#include "base/dump.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/check.h"

namespace tilewright {
namespace {

constexpr size_t kLongestName = 100;

thread_local Dump* current_dump = nullptr;

/// A kernel's name is the user's text, which must not lead out of the folder.
std::string as_file_name(std::string_view kernel) {
  std::string name(kernel.substr(0, kLongestName));
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return name;
}

Path new_folder(std::string_view kernel, std::string_view target) {
  const char* const given = std::getenv("TILEWRIGHT_DUMP");
  if (given == nullptr || *given == 0) return {};
  std::error_code error;
  std::filesystem::create_directories(given, error);
  for (int number = 1; !error; ++number) {
    const Path folder = Path(given) / text("{}-{}-{}", as_file_name(kernel), target, number);
    if (std::filesystem::create_directory(folder, error)) return folder;
  }
  throw UserError(
      text("TILEWRIGHT_DUMP: cannot make a folder in '{}': {}", given, error.message()));
}

}  // namespace

Dump::Dump(std::string_view kernel, std::string_view target)
    : outer_(current_dump), folder_(new_folder(kernel, target)) {
  current_dump = this;
}

Dump::~Dump() { current_dump = outer_; }

void Dump::write(std::string_view name, const std::function<std::string()>& content) {
  if (current_dump == nullptr || current_dump->folder_.empty()) return;
  const int number = current_dump->files_++;
  const Path file = current_dump->folder_ / text("{}{}-{}", number < 10 ? "0" : "", number, name);
  if (!write_file(file, content()))
    throw UserError(text("TILEWRIGHT_DUMP: cannot write '{}'", file.string()));
}

}  // namespace tilewright
