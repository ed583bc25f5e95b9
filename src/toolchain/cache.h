#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "base/visibility.h"
#include "toolchain/files.h"

namespace tilewright::toolchain {

/// Compiled kernels on disk. An entry is one file: a digest, the recipe, and the binary made from
/// it. A cache that is damaged, full or read-only costs time, and nothing else.
class TW_FOR_BINDINGS Cache {
 public:
  struct Entry {
    Path path;
    std::uintmax_t bytes = 0;
    std::filesystem::file_time_type last_used;
  };

  /// In TILEWRIGHT_CACHE_DIR or the user's cache folder, and bounded by TILEWRIGHT_CACHE_MB.
  ///
  /// `compiler` identifies the compiler that builds the entries, and only its entries are used. If
  /// it is empty, any compiler's are used, so that a machine with none can run from a warm cache.
  explicit Cache(const std::string& compiler = "");

  [[nodiscard]] const Path& folder() const { return folder_; }
  [[nodiscard]] std::uintmax_t limit() const { return limit_; }
  /// The most recently used come first.
  [[nodiscard]] std::vector<Entry> entries() const;
  /// Removes the entries, and no other file in the folder.
  void clear() const { trim_to(0); }

  /// Passes `accept` the binary for `recipe`, from the cache or else from `build`. The recipe is
  /// the cache key, and must cover everything that affects the binary. While one process builds,
  /// others that want the same recipe wait for it. If `accept` throws, a new binary is not stored.
  void obtain(const std::string& recipe, const std::function<std::string()>& build,
              const std::function<void(const std::string&)>& accept) const;

 private:
  [[nodiscard]] Path path_of(const std::string& recipe) const;
  [[nodiscard]] std::optional<std::string> find(const std::string& recipe) const;
  [[nodiscard]] static std::optional<std::string> read(const Path& path, const std::string& recipe);
  void publish(const std::string& recipe, const std::string& binary) const;
  void trim_to(std::uintmax_t bytes) const;

  Path folder_;
  std::uintmax_t limit_;
  std::string compiler_;  ///< Its digest, which ends the name of each entry.
};

}  // namespace tilewright::toolchain
