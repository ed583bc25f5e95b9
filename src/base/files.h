#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/visibility.h"

namespace tilewright {

using Path = std::filesystem::path;

std::optional<std::string> read_file(const Path& path);
/// False if any of it could not be written.
[[nodiscard]] bool write_file(const Path& path, std::string_view content);

/// The folder that holds this library's lib/ and include/.
TW_FOR_BINDINGS Path installation();
/// Reads a file that is installed with the library, or throws CompilerError.
std::string read_installed(const Path& path);

}  // namespace tilewright
