// Takes a kernel's calls to the CUDA target.
#include "driver/dispatcher.h"
#include "driver/targets.h"

namespace tilewright::cuda {
namespace {

const Build& find_or_build(Dispatcher& dispatcher, const targets::Call& call, int device,
                           const runtime::Gpu& gpu) {
  const Build* const found =
      dispatcher.cuda_builds().find([&](const Build& one) { return one.serves(call, device); });
  return found != nullptr
             ? *found
             : dispatcher.cuda_builds().add(build(dispatcher.program(), call, device, gpu));
}

}  // namespace

std::string source(const Kernel& kernel, Kernel::Arguments arguments) {
  const Dispatcher& dispatcher = Dispatcher::of(kernel);
  return source(dispatcher.program(), dispatcher.bind_aligned(arguments));
}

std::string explain(const Kernel& kernel, Kernel::Arguments arguments) {
  const Dispatcher& dispatcher = Dispatcher::of(kernel);
  return explain(dispatcher.program(), dispatcher.bind_aligned(arguments));
}

void prepare(const Kernel& kernel, Kernel::Arguments arguments, int device) {
  Dispatcher& dispatcher = Dispatcher::of(kernel);
  find_or_build(dispatcher, dispatcher.bind_aligned(arguments), device, runtime::Gpu(device));
}

void launch(const Kernel& kernel, Kernel::Arguments arguments, const Stream& stream) {
  raise_earlier_fault();
  Dispatcher& dispatcher = Dispatcher::of(kernel);
  const targets::Call& call = dispatcher.bind_aligned(arguments);
  const runtime::Gpu gpu(stream.device);
  run(find_or_build(dispatcher, call, stream.device, gpu), call, stream, gpu);
}

void check() {
  runtime::Gpu::synchronise_all();
  raise_earlier_fault();
}

}  // namespace tilewright::cuda
