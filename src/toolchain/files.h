#pragma once

#include "base/files.h"

namespace tilewright::toolchain {

/// Sixteen hexadecimal digits that change with the content. It detects accidents, not attacks.
std::string digest(std::string_view content);

/// Identifies a version of a program or a library, by its real path, size and modification time.
std::string identity_of(const Path& file);

/// A new folder that only this user can enter, removed with this object.
class ScratchFolder {
 public:
  static constexpr std::string_view kPrefix = "tilewright-build-";

  /// In `parent` if that can be written and has room, else among the system's temporary files.
  explicit ScratchFolder(const Path& parent);
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const Path& path() const { return path_; }
  /// Writes a file in the folder, or throws CompilerError.
  [[nodiscard]] Path add(const std::string& name, std::string_view content) const;

 private:
  Path path_;
};

}  // namespace tilewright::toolchain
