// Takes a kernel's calls to the Ascend C target.
#include "base/check.h"
#include "driver/dispatcher.h"
#include "driver/targets.h"
#include "targets/ascendc/launch.h"

namespace tilewright::ascendc {

std::string source(const Kernel& kernel, Kernel::Arguments arguments, std::string_view chip) {
  const Dispatcher& dispatcher = Dispatcher::of(kernel);
  return source(dispatcher.program(), dispatcher.bind_aligned(arguments), chip);
}

npu::Report launch(const Kernel& kernel, Kernel::Arguments arguments, std::string_view chip) {
  const Dispatcher& dispatcher = Dispatcher::of(kernel);
  return run(dispatcher.program(), dispatcher.bind_aligned(arguments), arguments, chip);
}

std::string run(const Kernel& kernel, Kernel::Arguments arguments, std::string_view chip) {
  return join(launch(kernel, arguments, chip).findings, "");
}

void export_operator(const Kernel& kernel, const std::filesystem::path& folder,
                     std::string_view chip, std::string_view name) {
  export_operator(Dispatcher::of(kernel).program(), folder, chip, name);
}

}  // namespace tilewright::ascendc
