#include "tilewright/npu/harness.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <mutex>

#include "base/check.h"
#include "chip/capture.h"
#include "chip/harness.h"
#include "chip/machine/mapping.h"
#include "chip/timeline/timeline.h"
#include "runtime/settings.h"

namespace tilewright::npu {
namespace {

struct Host {
  struct Memory {
    Allocation allocation;
    std::unique_ptr<Mapping> mapping;
  };

  std::mutex mutex;
  std::map<const char*, Memory, std::less<>> memory;
  std::string chip;
  std::string check = "on";
  std::uint64_t key = 0;
  int ratio = 1;
  int launches = 0;
  Findings findings;
  bool has_failed = false;
  /// The process that called `keep_findings`, if any. It collects findings in `kept` and does not
  /// print them. A fork of it has another id, so it prints them as usual.
  pid_t keeper = 0;
  Findings kept;

  Allocation* holder_of(const void* data) {
    const auto* const address = static_cast<const char*>(data);
    const auto after = memory.upper_bound(address);
    if (after == memory.begin()) return nullptr;
    Allocation& allocation = std::prev(after)->second.allocation;
    return address - allocation.data <= allocation.bytes ? &allocation : nullptr;
  }
};

Host& host() {
  static Host& only = *new Host;  // Never destroyed: a program may free memory as it exits.
  return only;
}

void write_error(const std::string& message) {
  static_cast<void>(std::fflush(stdout));
  static_cast<void>(std::fputs(message.c_str(), stderr));
}

void fail_at_exit(Host& state) {
  if (std::exchange(state.has_failed, true)) return;
  // Turn an exit status of 0 into 1. glibc allows a handler to call exit again, and then runs the
  // remaining handlers.
  on_exit([](int status, void*) { status == 0 ? std::exit(1) : void(); },
          nullptr);  // NOLINT(*-mt-unsafe)
}

/// If the environment variable `variable` names a file, writes `content()` there. A "{}" in the
/// name becomes the number of the launch.
void write_requested(Host& state, const char* variable,
                     const std::function<std::string()>& content) {
  std::string path = runtime::setting(variable);
  if (path.empty()) return;
  if (const size_t hole = path.find("{}"); hole != std::string::npos) {
    path.replace(hole, 2, tilewright::to_text(state.launches));
  }
  if (std::ofstream(path) << content() << std::flush) return;
  write_error(text("tilewright: error: {} names '{}', which cannot be written\n", variable, path));
  fail_at_exit(state);
}

void launch_now(Launch launch, const ThreadSetup& setup) {
  try {
    launch.allocations = host_allocations();
    Options options = host_options();
    options.thread_setup = setup;
    const Report report = run(launch, options);
    for (size_t i = 0; i < report.global.size(); ++i) {
      if (report.global[i].traffic.written > 0) mark_written(launch.allocations[i].data);
    }
    publish(report);
  } catch (const UserError& error) {
    // A launch has no status to return, so the program would go on with results that were never
    // computed.
    write_error(text("tilewright: error: {}\n", error.what()));
    std::exit(2);  // NOLINT(concurrency-mt-unsafe)
  }
}

}  // namespace

bool configure(const char* chip, const char* check) noexcept {
  if (chip != nullptr) host().chip = chip;
  if (check != nullptr) host().check = check;
  return true;
}

std::string chosen_chip() {
  return host().chip.empty() ? runtime::setting("TILEWRIGHT_CHIP") : host().chip;
}

tiling::Chip host_chip() {
  const std::string chosen = chosen_chip();
  return tiling::find_chip(chosen.empty() ? tiling::kDefaultChip : chosen);
}

Options host_options() {
  const std::string check = runtime::setting("TILEWRIGHT_CHECK");
  Options options;
  options.chip = host_chip();
  try {
    options.checking = parse_checking(check.empty() ? host().check : check);
  } catch (const UserError& error) {
    throw UserError(text("TILEWRIGHT_CHECK: {}", error.what()));
  }
  options.read_environment();
  return options;
}

std::vector<Allocation> host_allocations() {
  const std::scoped_lock lock(host().mutex);
  std::vector<Allocation> allocations;
  for (const auto& [data, memory] : host().memory) allocations.push_back(memory.allocation);
  return allocations;
}

char* end_if_allocated(void* data, std::int64_t bytes) {
  const std::scoped_lock lock(host().mutex);
  const Allocation* const holder = host().holder_of(data);
  char* const end = static_cast<char*>(data) + bytes;
  return holder != nullptr && end <= holder->data + holder->bytes ? end : nullptr;
}

void keep_findings() { host().keeper = getpid(); }

std::vector<Finding> take_findings() {
  const std::scoped_lock lock(host().mutex);
  return std::exchange(host().kept, {}).all();
}

void publish(const Report& report) {
  Host& state = host();
  const std::scoped_lock lock(state.mutex);
  ++state.launches;
  std::string output;
  for (const Finding& finding : report.findings) {
    if (state.findings.add(finding)) output += to_text(finding);
  }
  if (state.keeper == getpid()) {
    for (const Finding& finding : report.findings) state.kept.add(finding);
  } else {
    if (!output.empty()) write_error(output + summary_of(report) + "\n");
    if (report.count(Level::Error) > 0) fail_at_exit(state);
  }
  write_requested(state, "TILEWRIGHT_JSON", [&] { return to_json(state.findings.all()); });
  write_requested(state, "TILEWRIGHT_REPORT", [&] { return to_html(report); });
  if (report.traces)
    write_requested(state, "TILEWRIGHT_TIMELINE", [&] { return to_perfetto(timeline_of(report)); });
}

void* allocate_global(std::size_t bytes, bool host_writes_it, Site site) {
  if (bytes > SIZE_MAX - kAllocatorRounding) throw std::bad_alloc();
  auto mapping = std::make_unique<Mapping>(bytes + kAllocatorRounding);
  char* const data = mapping->data();
  Allocation allocation{data, static_cast<std::int64_t>(bytes), "an allocation", {}};
  if (site.line != 0) allocation.made = location_of(site);
  allocation.written = host_writes_it;
  allocation.rounding = data + bytes;
  const std::scoped_lock lock(host().mutex);
  host().memory[data] = {std::move(allocation), std::move(mapping)};
  return data;
}

void register_global(void* data, std::size_t bytes) {
  static_assert(kSlackBytes == kAllocatorRounding);
  Allocation allocation{static_cast<char*>(data), static_cast<std::int64_t>(bytes), "a tensor"};
  allocation.rounding = allocation.data + bytes;
  const std::scoped_lock lock(host().mutex);
  host().memory[static_cast<char*>(data)] = {std::move(allocation), nullptr};
}

bool free_global(void* data) {
  const std::scoped_lock lock(host().mutex);
  return host().memory.erase(static_cast<const char*>(data)) != 0;
}

bool fits_allocation(const void* data, std::size_t bytes) {
  const std::scoped_lock lock(host().mutex);
  const Allocation* const holder = host().holder_of(data);
  return holder == nullptr ||
         std::cmp_less_equal(bytes, holder->data + holder->bytes - static_cast<const char*>(data));
}

void mark_written(const void* data) {
  const std::scoped_lock lock(host().mutex);
  if (Allocation* const holder = host().holder_of(data)) holder->written = true;
}

void set_launch_key(std::uint64_t key) { host().key = key; }
void set_launch_ratio(int ratio) { host().ratio = ratio; }

void launch(const Call& kernel, std::int64_t blocks, void (*run_block)(void*), void* body,
            void (*destroy)(void*), const ThreadSetup& setup) {
  const std::shared_ptr<void> owned(body, destroy);
  Launch launch{
      kernel.name, location_of(kernel.site), [=] { run_block(owned.get()); }, blocks, host().ratio,
      host().key};
  launch.code = reinterpret_cast<const void*>(run_block);
  run_or_capture([=] { launch_now(launch, setup); });
}

}  // namespace tilewright::npu
