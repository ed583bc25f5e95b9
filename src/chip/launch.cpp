#include "chip/launch.h"

#include <numeric>
#include <set>

#include "chip/capture.h"
#include "chip/checks/cross_core.h"
#include "chip/cube/service.h"
#include "chip/machine/rendezvous.h"
#include "runtime/threads.h"

namespace tilewright::npu {
namespace {

constexpr std::int64_t kMostBlocks = 65535;
/// At most this many blocks are live at once, which is more than any chip has cores. Further blocks
/// start as others end, as they do on the device.
constexpr size_t kMostLiveBlocks = 256;

bool has_ended(const Pause& pause) {
  return pause.reason == Pause::Reason::Ended || pause.reason == Pause::Reason::Stopped;
}

/// Runs blocks in rounds. In each round, the threads share out the blocks that are ready, and run
/// each until it waits or ends. Barriers and signals are resolved only between rounds, so their
/// outcome does not depend on the number of threads.
class Scheduler {
 public:
  Scheduler(Device& device, Report& report)
      : device_(device),
        report_(report),
        cores_(device.topology.cores()),
        outcomes_(cores_.size()),
        rendezvous_(device) {}

  std::vector<Outcome> run(Findings& findings) {
    for (int next = 0; next < count(cores_) || !live_.empty();) {
      for (; next < count(cores_) && live_.size() < kMostLiveBlocks; ++next) {
        ready_.push_back(device_.topology.in_turn(next));
        live_.insert(ready_.back());
      }
      run_round();
      if (device_.restart_with) return {};
      std::erase_if(live_, [&](int index) { return !cores_[index]; });
      std::vector<Core*> paused;
      for (const int index : live_) paused.push_back(cores_[index].get());
      const bool has_newcomers = next < count(cores_) && live_.size() < kMostLiveBlocks;
      ready_.clear();
      for (const Core* core : rendezvous_.release(paused, has_newcomers)) {
        ready_.push_back(core->index);
      }
    }
    rendezvous_.finish(findings);
    return std::move(outcomes_);
  }

 private:
  void run_round() {
    constexpr std::int64_t kCyclesForEach = 100'000;  // A guess, which errs towards threads.
    const auto run_range = [](const void* self, std::int64_t first, std::int64_t last) {
      auto& scheduler = *static_cast<Scheduler*>(const_cast<void*>(self));
      for (std::int64_t i = first; i < last; ++i) scheduler.advance(scheduler.ready_[i]);
    };
    runtime::run_tasks(run_range, this, std::ssize(ready_), kCyclesForEach * std::ssize(ready_));
  }

  void advance(int index) {
    std::unique_ptr<Core>& core = cores_[index];
    const bool is_new = !core;
    if (is_new) core = std::make_unique<Core>(device_, index);
    if (is_new || !has_ended(core->pause)) core->run();
    {
      const std::scoped_lock lock(mutex_);
      rendezvous_.collect_signals(*core);
      if (!has_ended(core->pause)) return;
      note_layout(*core);
    }
    outcomes_[index] = core->take_outcome();
    core.reset();
  }

  void note_layout(const Core& core) {
    const std::pair rank(core.usage.local_bytes, -core.index);
    if (core.is_cube ? core.index != device_.topology.cube_of(0) : rank <= fullest_) return;
    if (!core.is_cube) fullest_ = rank;
    const auto is_own = [&](Memory memory) { return core.is_cube == (memory != Memory::Unified); };
    std::erase_if(report_.buffers, [&](const auto& buffer) { return is_own(buffer.memory); });
    std::set<std::tuple<std::int64_t, std::int64_t, int>> seen;  // A loop may reset the TPipe.
    for (int i = kInternalBuffer + 1; i < count(core.layout.buffers); ++i) {
      const Buffer& buffer = core.layout.buffers[i];
      const auto [first, last] = buffer.range;
      if (!is_own(buffer.memory) || !seen.emplace(first, last, buffer.declared.line).second)
        continue;
      const std::int64_t start = start_of(buffer.memory);
      report_.buffers.push_back({{first - start, last - start},
                                 describe(core.layout, i),
                                 name_of(buffer.position),
                                 location_of(buffer.declared),
                                 buffer.memory});
    }
  }

  Device& device_;
  Report& report_;
  std::vector<std::unique_ptr<Core>> cores_;
  std::vector<Outcome> outcomes_;
  std::set<int> live_;
  std::vector<int> ready_;
  std::mutex mutex_;
  Rendezvous rendezvous_;
  std::pair<std::int64_t, int> fullest_{0, 0};
};

void find_garbage_in_output(Device& device, const Report& report, Findings& findings) {
  const auto& allocations = device.launch.allocations;
  const auto workspace = device.allocation_for(static_cast<const char*>(device.workspace.load()));
  std::set<std::pair<const Finding*, bool>> seen;
  device.garbage.ranges.visit(
      {0, address_in(count(allocations), 0)}, [&](Range range, const auto& stored) {
        const int allocation = allocation_at(range.first);
        if (!stored.is_output || allocations[allocation].is_scratch || allocation == workspace)
          return;
        // Padded rows would fill their tensor, unless it has room to spare.
        const bool is_padding = stored.is_padding && (device.options.outputs_may_be_oversized ||
                                                      report.global[allocation].traffic.written >=
                                                          allocations[allocation].bytes);
        if (!seen.emplace(stored.cause.get(), is_padding).second) return;
        Finding finding = *stored.cause;
        finding.notes.back().message += ", in " + device.describe(range);
        if (is_padding) {
          finding.level = Level::Warning;
          finding.notes.back().message +=
              "; that is a fault unless the caller cuts them off as padding";
        }
        if (device.options.reports(finding.rule, finding.level)) findings.add(finding);
      });
}

/// A copy of `name` that lives for ever. The original is a literal in the kernel's library, which
/// may be unloaded before the report is read. There are few distinct names.
const char* intern(const char* name) {
  static std::mutex mutex;
  static auto& names = *new std::set<std::string, std::less<>>;
  const std::scoped_lock lock(mutex);
  const auto known = names.find(name);
  return (known != names.end() ? known : names.emplace(name).first)->c_str();
}

std::shared_ptr<const Traces> gather_traces(const Device& device, std::span<Outcome> outcomes) {
  auto traces = std::make_shared<Traces>(Traces{device.topology});
  std::map<CallTable::Key, int> numbers;
  for (Outcome& outcome : outcomes) {
    for (const Call& call : outcome.calls) {
      const auto [known, is_new] =
          numbers.try_emplace(CallTable::key_of(call), count(traces->calls));
      if (is_new) traces->calls.push_back({call.name, location_of(call.site)});
      outcome.trace.calls.push_back(known->second);
    }
    traces->cores.push_back(std::move(outcome.trace));
  }
  return traces;
}

Findings run_blocks(const Launch& launch, const Options& options, Report& report,
                    std::optional<StatedType> type = {}) {
  Findings findings;
  if (launch.blocks < 1 || launch.blocks > kMostBlocks) {
    findings.add({Rule::Launch, Level::Error, launch.where,
                  text("{} is launched with {} blocks", launch.kernel, launch.blocks)});
    return findings;
  }
  Device device(launch, options, type);
  std::vector<Outcome> outcomes = Scheduler(device, report).run(findings);
  if (device.restart_with) {
    report.buffers.clear();
    return run_blocks(launch, options, report, device.restart_with);
  }
  for (Outcome& outcome : outcomes) {
    for (const Finding& finding : outcome.findings.all()) findings.add(finding);
    for (const auto& [allocation, traffic] : outcome.usage.global) {
      report.global[allocation].traffic.read += traffic.read;
      report.global[allocation].traffic.written += traffic.written;
    }
    for (Usage::Calls& some : outcome.usage.calls) some.name = intern(some.name);
    report.cores.push_back(std::move(outcome.usage));
  }
  find_garbage_in_output(device, report, findings);
  find_cross_core_races(device, outcomes, findings);
  compare_served_cores(device, outcomes, findings);
  if (options.checking != Checking::Off) report.traces = gather_traces(device, outcomes);
  return findings;
}

}  // namespace

std::int64_t Usage::operations(Pipe pipe) const {
  return std::accumulate(calls.begin(), calls.end(), std::int64_t{0},
                         [&](std::int64_t sum, const Calls& some) {
                           return some.pipe == pipe ? sum + some.count : sum;
                         });
}

int Report::count(Level level) const {
  return static_cast<int>(std::ranges::count(findings, level, &Finding::level));
}

std::string summary_of(const Report& report) {
  return text("{}: {} and {}", report.kernel, count_of(report.count(Level::Error), "error"),
              count_of(report.count(Level::Warning), "warning"));
}

Report run(const Launch& launch, const Options& options) {
  if (Core::running() != nullptr) throw UserError("a kernel cannot launch another");
  if (is_capturing())
    throw UserError(
        text("{} gives its report at once, so a graph cannot capture it", launch.kernel));
  // Called here so that a bad instruction-set setting throws once, and not on every core.
  loops();
  Report report{launch.kernel, options.chip, options.checking};
  for (const Allocation& allocation : launch.allocations) {
    const std::string made = allocation.made.line == 0 ? "" : " from " + to_text(allocation.made);
    report.global.push_back({allocation.name + made, allocation.bytes, {}});
  }
  report.findings = run_blocks(launch, options, report).all();
  std::erase_if(report.findings,
                [&](const Finding& finding) { return options.suppresses(finding); });
  return report;
}

}  // namespace tilewright::npu
