#include "targets/cuda/launch.h"

#include <algorithm>

#include "base/check.h"
#include "base/dump.h"
#include "base/growing_list.h"
#include "compiler/passes/passes.h"
#include "prelude/cuda/launch.h"
#include "targets/common/source.h"
#include "targets/cuda/writer.h"
#include "toolchain/nvrtc.h"

namespace tilewright::cuda {
namespace {

using prelude::Fault;
using prelude::Scratch;

constexpr size_t kMostParameterBytes = 4096;
/// The most blocks in a grid. With more work than that, each thread takes several tasks.
constexpr std::int64_t kMostBlocks = 1 << 20;
/// The most memory for the private buffers of parallel loops. If they would need more, fewer
/// iterations run at once.
constexpr std::int64_t kPrivateBudget = 256 << 20;

bool is_aligned(const Call& call) {
  return std::ranges::all_of(call.pointers, [](const void* data) {
    return reinterpret_cast<std::uintptr_t>(data) % prelude::kAccessBytes == 0;
  });
}

/// A program that has been optimised, fused and scheduled, which is all that can be done without
/// NVRTC.
struct Scheduled {
  Scheduled(const ir::Program& program, const Call& call) : dump(program.name, "cuda") {
    refuse_exchanges(program, "a kernel on a GPU");
    if (sizeof(Scratch) + sizeof(void*) * (call.pointers.size() + call.symbols.size()) >
        kMostParameterBytes) {
      throw UserError(program.where,
                      text("{}: has too many tensors for a GPU: their addresses, sizes and strides "
                           "must fit in {} bytes",
                           program.name, kMostParameterBytes));
    }
    const ir::Layout layout = call.signature.layout(program);
    plan = fuse(passes::optimise(passes::drop_warnings(program), layout, passes::kCudaSplitting),
                layout);
    for (const Nest& nest : plan.nests) schedules.push_back(schedule_nest(nest));
    Dump::write("plan.txt", [&] { return explain(plan, schedules, call.sizes()); });
  }

  [[nodiscard]] Source source(const Call& call) const {
    Source source = write_source(
        plan, schedules,
        {count(call.pointers), call.size_count, count(call.symbols), is_aligned(call)});
    Dump::write("source.cu", [&] { return source.text; });
    source.text = toolchain::with_prelude(source.text);
    return source;
  }

  Dump dump;
  Plan plan;
  std::vector<Schedule> schedules;
};

/// Kernels run asynchronously, so they record an index out of range here, and a later call throws
/// the error. There is one record for the process, since a fault may outlive its kernel.
class Faults {
 public:
  static Faults& of_process() {
    static Faults faults;
    return faults;
  }

  /// Gives each library call a number, its site, by which a fault identifies it. Returns the first
  /// number.
  int add_sites(const std::vector<LibraryCall>& library_calls, const runtime::Gpu& gpu) {
    if (Fault* none = nullptr; record_ == nullptr)
      record_.compare_exchange_strong(none, gpu.new_fault_record());
    const int first = next_site_.fetch_add(count(library_calls));
    for (int i = 0; i < count(library_calls); ++i) sites_.add({first + i, library_calls[i].node});
    return first;
  }

  [[nodiscard]] Fault* record() const { return record_; }

  void raise_any() const {
    Fault* record = record_;
    if (record == nullptr) return;
    const std::atomic_ref site(record->site);
    int seen = site;
    if (seen < 0 || !site.compare_exchange_strong(seen, Fault::kClaimed)) return;
    const Fault fault = *record;
    site = Fault::kNone;
    const auto* found = sites_.find([&](const auto& entry) { return entry.first == seen; });
    throw targets::PositionError(
        text("{} (in an earlier launch on the GPU)", error_for(found->second, fault).what()));
  }

 private:
  std::atomic<Fault*> record_ = nullptr;
  std::atomic<int> next_site_ = 0;
  GrowingList<std::pair<int, ir::Node>> sites_;
};

}  // namespace

bool Build::serves(const Call& call, int on_device) const {
  return device == on_device && aligned == is_aligned(call) && signature == call.signature;
}

Build build(const ir::Program& program, const Call& call, int device, const runtime::Gpu& gpu) {
  const Scheduled cuda(program, call);
  const auto& [_, plan, schedules] = cuda;
  const Source source = cuda.source(call);
  return {call.signature,
          device,
          is_aligned(call),
          gpu.load(toolchain::compile_for_gpu(source.text, gpu.architecture(),
                                              runtime::Gpu::driver_version()),
                   kEntryPoint),
          most_blocks(plan, plan.steps, schedules),
          most_iterations(plan.steps),
          source.barriers,
          source.shared_bytes,
          source.private_bytes,
          plan.library_calls.empty() ? 0 : Faults::of_process().add_sites(plan.library_calls, gpu)};
}

void run(const Build& build, const Call& call, const Stream& stream, const runtime::Gpu& gpu) {
  const std::int64_t blocks =
      std::clamp<std::int64_t>(call.value_of(build.blocks), 1,
                               build.barriers > 0 ? build.function.resident_blocks : kMostBlocks);
  const bool together = build.barriers > 0 && blocks > 1;
  const std::int64_t shared = call.bytes_for(build.shared_bytes);
  const std::int64_t each = call.bytes_for(build.private_bytes);
  const std::int64_t copies =
      each == 0 ? blocks
                : std::clamp<std::int64_t>(
                      std::min(kPrivateBudget / each, call.value_of(build.iterations)), 1, blocks);
  const std::int64_t barrier_bytes =
      together ? build.barriers * blocks * prelude::kBytes<prelude::Barrier> : 0;

  std::shared_ptr<void> memory;
  if (const std::int64_t bytes = shared + copies * each + barrier_bytes; bytes != 0)
    memory = stream.allocate ? stream.allocate(bytes) : gpu.allocate(bytes, stream.handle);
  char* const workspace = static_cast<char*>(memory.get());
  const Scratch scratch{workspace,
                        workspace + shared,
                        copies,
                        reinterpret_cast<prelude::Barrier*>(workspace + shared + copies * each),
                        Faults::of_process().record(),
                        build.first_site};
  if (together) gpu.clear(scratch.barriers, barrier_bytes, stream.handle);

  alignas(Scratch) std::array<char, kMostParameterBytes> parameter;  // A GridLaunch.
  char* end = parameter.data();
  const auto append = [&](const auto* items, size_t length) {
    end = std::copy_n(reinterpret_cast<const char*>(items), length * sizeof *items, end);
  };
  append(&scratch, 1);
  append(call.pointers.data(), call.pointers.size());
  append(call.symbols.data(), call.symbols.size());
  gpu.launch(build.function, static_cast<int>(blocks), together, parameter.data(), stream.handle);
}

std::string source(const ir::Program& program, const Call& call) {
  return Scheduled(program, call).source(call).text;
}

std::string explain(const ir::Program& program, const Call& call) {
  const Scheduled cuda(program, call);
  return explain(cuda.plan, cuda.schedules, call.sizes());
}

void raise_earlier_fault() { Faults::of_process().raise_any(); }

}  // namespace tilewright::cuda
