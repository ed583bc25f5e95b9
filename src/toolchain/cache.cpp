#include "toolchain/cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "base/interrupt.h"
#include "runtime/settings.h"
#include "toolchain/process.h"

namespace tilewright::toolchain {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kExtension = ".twkernel";
constexpr std::string_view kLockExtension = ".twlock";
constexpr double kDefaultMegabytes = 256;

Path default_folder() {
  using runtime::setting;
  if (const Path given = setting("TILEWRIGHT_CACHE_DIR"); !given.empty())
    return fs::absolute(given);
  if (const Path caches = setting("XDG_CACHE_HOME"); caches.is_absolute())
    return caches / "tilewright";
  const Path home = setting("HOME");
  return home.empty() ? fs::temp_directory_path() / ("tilewright-" + std::to_string(geteuid()))
                      : home / ".cache/tilewright";
}

/// A file lock that keeps processes from building the same entry at once. It only saves time, so a
/// build goes ahead even if the lock cannot be taken.
class BuildLock {
 public:
  explicit BuildLock(Path path)
      : path_(std::move(path)),
        file_(open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600)) {}
  BuildLock(const BuildLock&) = delete;
  BuildLock& operator=(const BuildLock&) = delete;
  ~BuildLock() {
    if (held_) {
      unlink(path_.c_str());
      flock(file_, LOCK_UN);  // Closing is not enough if a forked child shares the file.
    }
    if (file_ >= 0) close(file_);
  }

  /// Gives up after as long as a build may take, since the holder may have been stopped.
  void wait() {
    using namespace std::chrono;
    const auto deadline = steady_clock::now() + duration<double>(compile_seconds());
    while (file_ >= 0 && steady_clock::now() < deadline) {
      held_ = flock(file_, LOCK_EX | LOCK_NB) == 0;
      // Do not wait inside a signal handler: the lock's holder may be the build that the handler
      // interrupted.
      if (held_ || errno != EWOULDBLOCK || interrupt_depth() > 0) return;
      check_for_interrupt();
      std::this_thread::sleep_for(5ms);
    }
  }

 private:
  Path path_;
  int file_;
  bool held_ = false;
};

std::vector<fs::directory_entry> list(const Path& folder) {
  std::error_code ignored;
  return {fs::directory_iterator(folder, ignored), {}};
}

/// Removes old scratch folders and lock files, which killed builds leave behind.
void remove_abandoned(const Path& folder) {
  std::error_code error;
  for (const auto& item : list(folder)) {
    const bool is_ours = item.path().filename().string().starts_with(ScratchFolder::kPrefix) ||
                         item.path().extension() == kLockExtension;
    if (is_ours &&
        item.last_write_time(error) < fs::file_time_type::clock::now() - std::chrono::hours(24) &&
        !error) {
      fs::remove_all(item.path(), error);
    }
  }
}

}  // namespace

Cache::Cache(const std::string& compiler)
    : folder_(default_folder()),
      limit_(static_cast<std::uintmax_t>(
          runtime::numeric_setting("TILEWRIGHT_CACHE_MB", kDefaultMegabytes) * (1 << 20))),
      compiler_(compiler.empty() ? "" : "-" + digest(compiler)) {}

Path Cache::path_of(const std::string& recipe) const {
  return folder_ / digest(recipe).append(compiler_).append(kExtension);
}

std::vector<Cache::Entry> Cache::entries() const {
  std::vector<Entry> found;
  for (const auto& item : list(folder_)) {
    if (item.path().extension() != kExtension) continue;
    std::error_code gone;
    const std::uintmax_t bytes = item.file_size(gone);
    if (!gone) found.push_back({item.path(), bytes, item.last_write_time(gone)});
  }
  std::ranges::sort(found, std::greater(), &Entry::last_used);
  return found;
}

std::optional<std::string> Cache::find(const std::string& recipe) const {
  auto binary = read(path_of(recipe), recipe);
  if (binary || !compiler_.empty()) return binary;
  const std::string start = digest(recipe);
  for (const Entry& entry : entries()) {
    if (!binary && entry.path.filename().string().starts_with(start))
      binary = read(entry.path, recipe);
  }
  return binary;
}

std::optional<std::string> Cache::read(const Path& path, const std::string& recipe) {
  // An entry is code that we will run, so trust only this user's and root's.
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || (status.st_uid != geteuid() && status.st_uid != 0))
    return std::nullopt;
  const std::string content = read_file(path).value_or("");
  const size_t header = digest("").size();
  if (content.size() < header) return std::nullopt;
  const std::string_view body = std::string_view(content).substr(header);
  if (!content.starts_with(digest(body)) || !body.starts_with(recipe + '\0')) return std::nullopt;
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return std::string(body.substr(recipe.size() + 1));
}

void Cache::publish(const std::string& recipe, const std::string& binary) const {
  const ScratchFolder scratch(folder_);
  const Path draft = scratch.path() / "entry";
  const std::string body = recipe + '\0' + binary;
  std::error_code ignored;
  if (write_file(draft, digest(body) + body)) fs::rename(draft, path_of(recipe), ignored);
  trim_to(limit_);
}

void Cache::trim_to(std::uintmax_t bytes) const {
  std::uintmax_t total = 0;
  std::error_code ignored;
  for (const Entry& entry : entries()) {
    total += entry.bytes;
    if (total >= bytes) fs::remove(entry.path, ignored);
  }
  remove_abandoned(folder_);
}

void Cache::obtain(const std::string& recipe, const std::function<std::string()>& build,
                   const std::function<void(const std::string&)>& accept) const {
  if (const auto binary = find(recipe)) return accept(*binary);
  std::error_code ignored;
  fs::create_directories(folder_, ignored);
  BuildLock lock(path_of(recipe).replace_extension(kLockExtension));
  lock.wait();
  if (const auto binary = find(recipe)) return accept(*binary);
  const std::string binary = build();
  accept(binary);
  publish(recipe, binary);
}

}  // namespace tilewright::toolchain
