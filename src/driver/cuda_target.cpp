#include "driver/cuda_target.h"

#include <algorithm>

#include "base/check.h"
#include "codegen/cuda.h"
#include "codegen/source.h"
#include "driver/dispatcher.h"
#include "jit/nvrtc.h"
#include "passes/passes.h"
#include "prelude/cuda/launch.h"
#include "schedule/explain.h"

namespace tilewright::cuda {
namespace {

using prelude::Fault;
using prelude::Scratch;

constexpr size_t kMostParameterBytes = 4096;
/// Past this, a thread takes several tasks.
constexpr std::int64_t kMostBlocks = 1 << 20;
/// Past this much memory for the locals of parallel loops, fewer iterations run at once.
constexpr std::int64_t kPrivateBudget = 256 << 20;

bool is_aligned(const driver::Call& call) {
  return std::ranges::all_of(call.pointers, [](const void* data) {
    return reinterpret_cast<std::uintptr_t>(data) % prelude::kAccessBytes == 0;
  });
}

/// A program, taken as far as it goes without NVRTC.
struct CudaPlan {
  CudaPlan(const ir::Program& program, const driver::Call& call) {
    if (sizeof(Scratch) + sizeof(void*) * (call.pointers.size() + call.symbols.size()) >
        kMostParameterBytes) {
      throw UserError(program.where,
                      text("{}: has too many tensors for a GPU: their addresses, sizes and strides "
                           "must fit in {} bytes",
                           program.name, kMostParameterBytes));
    }
    const ir::Layout layout = call.signature.layout(program);
    plan = schedule::fuse(
        passes::optimise(passes::drop_warnings(program), layout, passes::kCudaSplitting), layout);
    for (const schedule::Nest& nest : plan.nests) schedules.push_back(schedule_for_cuda(nest));
  }

  [[nodiscard]] codegen::CudaSource source(const driver::Call& call) const {
    codegen::CudaSource source = codegen::cuda_source(
        plan, schedules,
        {count(call.pointers), call.size_count, count(call.symbols), is_aligned(call)});
    source.text = jit::with_prelude(source.text);
    return source;
  }

  schedule::Plan plan;
  std::vector<schedule::CudaSchedule> schedules;
};

/// Where kernels report an index out of range, for a later call to raise. It outlives them.
class Faults {
 public:
  static Faults& of_process() {
    static Faults faults;
    return faults;
  }

  /// Gives the number of the first one's site.
  int add_sites(const std::vector<schedule::Routine>& routines, const runtime::Gpu& gpu) {
    if (Fault* none = nullptr; record_ == nullptr)
      record_.compare_exchange_strong(none, gpu.new_fault_record());
    const int first = next_site_.fetch_add(count(routines));
    for (int i = 0; i < count(routines); ++i) sites_.add({first + i, routines[i].node});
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
    throw UserError(text("{} (in an earlier launch on the GPU)",
                         driver::error_for(found->second, fault).what()));
  }

 private:
  std::atomic<Fault*> record_ = nullptr;
  std::atomic<int> next_site_ = 0;
  GrowingList<std::pair<int, ir::Node>> sites_;
};

const Build& find_or_build(Dispatcher& dispatcher, const driver::Call& call, int device,
                           const runtime::Gpu& gpu) {
  const bool aligned = is_aligned(call);
  const auto fits = [&](const Build& build) {
    return build.device == device && build.aligned == aligned && build.signature == call.signature;
  };
  if (const Build* build = dispatcher.cuda_builds().find(fits)) return *build;
  const CudaPlan cuda(dispatcher.program(), call);
  const auto& [plan, schedules] = cuda;
  const codegen::CudaSource source = cuda.source(call);
  return dispatcher.cuda_builds().add(
      {call.signature, device, aligned,
       gpu.load(
           jit::compile_for_gpu(source.text, gpu.architecture(), runtime::Gpu::driver_version()),
           codegen::kEntryPoint),
       most_blocks(plan, plan.steps, schedules), most_iterations(plan.steps), source.barriers,
       plan.shared_bytes, plan.private_bytes,
       plan.routines.empty() ? 0 : Faults::of_process().add_sites(plan.routines, gpu)});
}

void run(const Build& build, const driver::Call& call, const Stream& stream,
         const runtime::Gpu& gpu) {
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

}  // namespace

std::string source(const Kernel& kernel, Kernel::Arguments arguments) {
  const Dispatcher& dispatcher = Dispatcher::of(kernel);
  const driver::Call& call = dispatcher.bind(arguments);
  return CudaPlan(dispatcher.program(), call).source(call).text;
}

std::string explain(const Kernel& kernel, Kernel::Arguments arguments) {
  const driver::Call& call = Dispatcher::of(kernel).bind(arguments);
  const CudaPlan cuda(Dispatcher::of(kernel).program(), call);
  return schedule::explain(cuda.plan, cuda.schedules, call.sizes());
}

void prepare(const Kernel& kernel, Kernel::Arguments arguments, int device) {
  Dispatcher& dispatcher = Dispatcher::of(kernel);
  find_or_build(dispatcher, dispatcher.bind(arguments), device, runtime::Gpu(device));
}

void launch(const Kernel& kernel, Kernel::Arguments arguments, const Stream& stream) {
  Faults::of_process().raise_any();
  Dispatcher& dispatcher = Dispatcher::of(kernel);
  const driver::Call& call = dispatcher.bind(arguments);
  const runtime::Gpu gpu(stream.device);
  run(find_or_build(dispatcher, call, stream.device, gpu), call, stream, gpu);
}

void check() {
  runtime::Gpu::synchronise_all();
  Faults::of_process().raise_any();
}

}  // namespace tilewright::cuda
