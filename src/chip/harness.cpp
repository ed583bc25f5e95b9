#include "tilewright/npu/harness.h"

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <mutex>

#include "base/check.h"
#include "chip/harness.h"
#include "chip/machine/mapping.h"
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

}  // namespace

bool configure(const char* chip, const char* check) noexcept {
  if (chip != nullptr) host().chip = chip;
  if (check != nullptr) host().check = check;
  return true;
}

const std::string& chosen_chip() { return host().chip; }

tiling::Chip host_chip() {
  return tiling::find_chip(host().chip.empty() ? tiling::kDefaultChip : host().chip);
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

void publish(const Report& report) {
  Host& state = host();
  const std::scoped_lock lock(state.mutex);
  ++state.launches;
  std::string output;
  for (const Finding& finding : report.findings) {
    if (state.findings.add(finding)) output += to_text(finding);
  }
  if (!output.empty()) write_error(output + summary_of(report) + "\n");
  if (report.count(Level::Error) > 0) fail_at_exit(state);
  write_requested(state, "TILEWRIGHT_JSON", [&] { return to_json(state.findings.all()); });
  write_requested(state, "TILEWRIGHT_REPORT", [&] { return to_html(report); });
}

void* allocate_global(std::size_t bytes, bool host_writes_it, Site site) {
  if (bytes > SIZE_MAX - kAllocatorRounding) throw std::bad_alloc();
  auto mapping = std::make_unique<Mapping>(bytes + kAllocatorRounding);
  char* const data = mapping->data();
  Allocation allocation{data, static_cast<std::int64_t>(bytes), "an allocation", {}};
  if (site.line != 0) allocation.made = location_of(site);
  allocation.written = host_writes_it;
  const std::scoped_lock lock(host().mutex);
  host().memory[data] = {std::move(allocation), std::move(mapping)};
  return data;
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

void launch(const Call& kernel, std::int64_t blocks, void (*run_block)(void*), void* body) {
  try {
    if (host().ratio == 0) {
      throw UserError(location_of(kernel.site),
                      "Tilewright models the vector core only, and not AIC_MODE");
    }
    const Launch launch{kernel.name,
                        location_of(kernel.site),
                        [=] { run_block(body); },
                        blocks,
                        host().ratio,
                        host().key,
                        host_allocations(),
                        nullptr,
                        reinterpret_cast<const void*>(run_block)};
    const Report report = run(launch, host_options());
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

}  // namespace tilewright::npu
