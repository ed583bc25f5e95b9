// What can be done with a traced kernel and the arguments of one call.
#pragma once

#include "frame.h"
#include "targets/cpu/save.h"
#include "tilewright/kernel.h"

namespace tilewright::python {

/// Has the Python Kernel give a warning.
void warn(nb::handle launcher, const ir::Warning& warning);
ir::Warning immutable_output_warning(const ir::Program& program, size_t argument);
[[noreturn]] void refuse_gpu(const SourceLocation& where, std::string_view kernel,
                             std::string_view what);

/// Runs the kernel on the device that holds its tensors.
void call(const Kernel& kernel, const Frame& frame);
/// Like `call`, but refuses tensors that are not on the device of `target`.
void call_on(const Kernel& kernel, const Frame& frame, const std::string& target);
void call_reference(const Kernel& kernel, const Frame& frame);
/// Runs the kernel as Ascend C on the core model, and hands the launch's report to `take`.
void run_on_core_model(const Kernel& kernel, const Frame& frame, const std::string& chip,
                       const nb::callable& take);

std::string source(const Kernel& kernel, const Frame& frame, const std::string& target,
                   const std::string& chip);
std::string explain(const Kernel& kernel, const Frame& frame, const std::string& target);
void save(const Kernel& kernel, const Frame& frame, const cpu::SaveOptions& options);

}  // namespace tilewright::python
