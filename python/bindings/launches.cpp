#include "launches.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "base/check.h"
#include "chip/capture.h"
#include "compiler/builder/gradients/gradients.h"
#include "constants.h"
#include "driver/dispatcher.h"
#include "driver/targets.h"
#include "torch_threads.h"

namespace tilewright::python {
namespace {

void give_warnings(const Kernel& kernel, const Frame& frame, const targets::Call& call) {
  if (!frame.launcher) return;
  // Collect the new warnings before giving any: a warning's handler may call a kernel, which would
  // overwrite `call`.
  std::vector<size_t> pending;
  for (size_t i = 0; i < call.warned.size(); ++i) {
    if (call.warned[i] != 0 && !frame.given_warnings->by_index[i]) pending.push_back(i);
  }
  for (const size_t i : pending) {
    warn(frame.launcher, Dispatcher::of(kernel).program().warnings[i]);
    frame.given_warnings->by_index[i] = true;
  }
}

/// Gives the warnings that depend only on the tensors' sizes. Targets other than the CPU have no
/// others, since their kernels do not record warnings as they run.
void give_launch_warnings(const Kernel& kernel, const Frame& frame) {
  const Dispatcher& dispatcher = Dispatcher::of(kernel);
  if (!dispatcher.program().warns_at_launch.empty())
    give_warnings(kernel, frame, dispatcher.bind(frame.tensors));
}

void launch(const Kernel& kernel, const Frame& frame);

/// Records the launch in the `npu` graph that is being captured. The record keeps the arrays alive,
/// and each replay borrows them again.
void capture(const Kernel& kernel, const Frame& frame) {
  std::vector<nb::object> arrays;
  for (const nb::handle array : frame.arrays) arrays.push_back(nb::borrow(array));
  npu::run_or_capture([kernel, arrays] {
    const nb::gil_scoped_acquire locked;
    Frame again(arrays.size());
    for (const nb::handle array : arrays) again.add_value(array);
    launch(kernel, again);
  });
}

void launch(const Kernel& kernel, const Frame& frame) {
  if (npu_is_host && npu::is_capturing() && std::ranges::any_of(frame.loans, &Loan::is_on_npu))
    return capture(kernel, frame);
  if (frame.is_on_gpu()) {
    give_launch_warnings(kernel, frame);
    const cuda::Stream stream = frame.loans[0].stream();
    const nb::gil_scoped_release released;
    cuda::launch(kernel, frame.tensors, stream);
    if (frame.loans[0].hides_its_stream()) cuda::check();
    return;
  }
  Dispatcher& dispatcher = Dispatcher::of(kernel);
  // This must come before `bind`. It may run Python code, which may call a kernel and so overwrite
  // the bound call.
  const auto constants = dispatcher.has_constants() ? store_for(dispatcher, frame) : nullptr;
  const targets::Call& call = dispatcher.bind(frame.tensors);
  const Dispatcher::Build* build = dispatcher.find(call);
  if (build != nullptr && !build->may_take_long(call)) {
    build->run(call, constants.get());
  } else {
    follow_torch_threads();
    const nb::gil_scoped_release released;
    dispatcher.find_or_build(call).run(call, constants.get());
  }
  give_warnings(kernel, frame, call);
}

/// Compiles the kernel for these arguments without running it.
void prepare(const Kernel& kernel, const Frame& frame) {
  const nb::gil_scoped_release released;
  if (frame.is_on_gpu()) return cuda::prepare(kernel, frame.tensors, *frame.loans[0].gpu());
  Dispatcher& dispatcher = Dispatcher::of(kernel);
  dispatcher.find_or_build(dispatcher.bind(frame.tensors));
}

/// Tells PyTorch which tensors the kernel writes, and warns if one may be immutable. This is called
/// before the run, because a run that fails may already have written some.
void note_writes(const Kernel& kernel, const Frame& frame) {
  std::pmr::vector<nb::handle> written(frame.arrays.get_allocator());
  // The results are new, so nothing can have seen what they held.
  for (int i = 0; i < Dispatcher::of(kernel).program().input_count(); ++i) {
    if (!Dispatcher::of(kernel).writes(i)) continue;
    written.push_back(frame.arrays[i]);
    if (frame.loans[i].may_be_immutable() && !frame.given_warnings->immutable_output) {
      warn(frame.launcher, immutable_output_warning(Dispatcher::of(kernel).program(), i));
      frame.given_warnings->immutable_output = true;
    }
  }
  python::note_writes(written);
}

[[noreturn]] void refuse_device(const Kernel& kernel, std::string_view reason) {
  const ir::Program& program = Dispatcher::of(kernel).program();
  throw UserError(program.where, text("{}: {}", program.name, reason));
}

/// Returns the arguments for the reference evaluator or the core model, as named by `what`, and
/// notes their writes. Both run only on the CPU, so tensors on a GPU are refused.
Kernel::Arguments arguments_for_host(const Kernel& kernel, const Frame& frame,
                                     std::string_view what) {
  const ir::Program& program = Dispatcher::of(kernel).program();
  if (frame.is_on_gpu()) refuse_gpu(program.where, program.name, what);
  note_writes(kernel, frame);
  return frame.tensors;
}

/// If no target is named, the device that holds the tensors decides.
bool is_for_gpu(const Frame& frame, const std::string& target) {
  return target.empty() ? frame.is_on_gpu() : target == "cuda";
}

/// Calls `Use` on a TracedKernel of the torch.compile back end. PyTorch need not be told of the
/// writes: the outputs are new, and it counts a graph's writes to its inputs itself.
template <auto Use, class... Options>
void with_tensors(const Kernel& kernel, const Options&... options, const nb::args& args) {
  Frame frame(args.size());
  for (const nb::handle array : args) frame.add_tensor(array);
  Use(kernel, frame, options...);
}

void add_inputs(const ir::Program& program, const nb::args& inputs, Frame& frame) {
  if (count(inputs) != program.input_count()) throw UserError("the number of inputs is wrong");
  for (int i = 0; i < count(inputs); ++i) frame.add_value(inputs[i], program.buffers[i].dtype);
}

/// Allocates the program's results, runs it on `inputs`, and returns them. Gradients are run so.
nb::list call_for_results(const Kernel& kernel, const nb::args& inputs) {
  const ir::Program& program = Dispatcher::of(kernel).program();
  Frame frame(program.argument_count());
  add_inputs(program, inputs, frame);
  frame.add_results(Dispatcher::of(kernel));
  launch(kernel, frame);
  return frame.results(program.results.size());
}

auto describe_results(const Kernel& kernel, const nb::args& inputs) {
  Frame frame(inputs.size());
  add_inputs(Dispatcher::of(kernel).program(), inputs, frame);
  std::vector<std::pair<DType, std::vector<std::int64_t>>> types;
  for (const TensorRef& result : kernel.describe_results(frame.tensors))
    types.emplace_back(result.dtype,
                       std::vector(result.shape.begin(), result.shape.begin() + result.rank));
  return types;
}

std::vector<int> written_inputs(const Kernel& kernel) {
  const Dispatcher& dispatcher = Dispatcher::of(kernel);
  std::vector<int> written;
  for (int input = 0; input < dispatcher.program().input_count(); ++input) {
    if (dispatcher.writes(input)) written.push_back(input);
  }
  return written;
}

}  // namespace

void warn(nb::handle launcher, const ir::Warning& warning) {
  launcher.attr("_warn")(warning.where.file, warning.where.line, warning.message);
}

ir::Warning immutable_output_warning(const ir::Program& program, size_t argument) {
  return {text("{}: the argument '{}' is written, but its library may take it to be immutable, and "
               "may share its memory with other arrays; pass a NumPy array or a PyTorch tensor",
               program.name, program.buffers[argument].name),
          program.where};
}

[[noreturn]] void refuse_gpu(const SourceLocation& where, std::string_view kernel,
                             std::string_view what) {
  throw UserError(
      where,
      text("{}: the tensors are on a GPU, but {} runs on the CPU; pass copies that are there",
           kernel, what));
}

void call(const Kernel& kernel, const Frame& frame) {
  note_writes(kernel, frame);
  launch(kernel, frame);
}

void call_on(const Kernel& kernel, const Frame& frame, const std::string& target) {
  if (frame.is_on_gpu() != (target == "cuda")) {
    refuse_device(kernel, text("its target is '{}', but the tensors are on {}", target,
                               frame.is_on_gpu() ? "a GPU" : "the CPU"));
  }
  call(kernel, frame);
}

void call_reference(const Kernel& kernel, const Frame& frame) {
  const Kernel::Arguments tensors = arguments_for_host(kernel, frame, "the reference evaluator");
  const Dispatcher& dispatcher = Dispatcher::of(kernel);
  const targets::Call& call = dispatcher.bind_aligned(tensors);
  dispatcher.evaluate(tensors, call);
  give_warnings(kernel, frame, call);
}

void run_on_core_model(const Kernel& kernel, const Frame& frame, const std::string& chip,
                       const nb::callable& take) {
  const Kernel::Arguments tensors = arguments_for_host(kernel, frame, "the core model");
  give_launch_warnings(kernel, frame);
  take([&] {
    const nb::gil_scoped_release released;
    return ascendc::launch(kernel, tensors, chip);
  }());
}

std::string source(const Kernel& kernel, const Frame& frame, const std::string& target,
                   const std::string& chip) {
  const nb::gil_scoped_release released;
  if (target == "ascendc") return ascendc::source(kernel, frame.tensors, chip);
  return is_for_gpu(frame, target) ? cuda::source(kernel, frame.tensors)
                                   : kernel.source(frame.tensors);
}

std::string explain(const Kernel& kernel, const Frame& frame, const std::string& target) {
  return is_for_gpu(frame, target) ? cuda::explain(kernel, frame.tensors)
                                   : kernel.explain(frame.tensors);
}

void save(const Kernel& kernel, const Frame& frame, const cpu::SaveOptions& options) {
  const ir::Program& program = Dispatcher::of(kernel).program();
  if (frame.is_on_gpu()) refuse_gpu(program.where, program.name, "a saved kernel");
  const nb::gil_scoped_release released;
  cpu::save(program, frame.tensors, options);
}

void bind_traced_kernel(nb::module_& module) {
  module.def(
      "refresh_constants", refresh_constants,
      "Has the next call of each kernel compute again what it keeps of its constant arguments.");
  module.def("export_operator", [](const Program& program, const std::filesystem::path& folder,
                                   std::string_view chip, std::string_view name) {
    ascendc::export_operator(Kernel(program), folder, chip, name);
  });
  nb::class_<cpu::SaveOptions>(module, "SaveOptions")
      .def(nb::init<Path, std::string, int, std::vector<int>, std::string>());
  nb::class_<Kernel>(module, "TracedKernel")
      .def(nb::init<const Program&>())
      .def("__call__", with_tensors<launch>)
      .def("build", with_tensors<prepare>)
      .def("save", with_tensors<save, cpu::SaveOptions>)
      .def("results_for", call_for_results)
      .def("describe_results", describe_results)
      .def("written_inputs", written_inputs)
      .def("differentiable_outputs",
           [](const Kernel& kernel) {
             return differentiable_outputs(Dispatcher::of(kernel).program());
           })
      .def("gradient", [](const Kernel& kernel, const std::vector<int>& wanted) {
        return Kernel(gradient_of(Dispatcher::of(kernel).program(), wanted));
      });
}

}  // namespace tilewright::python
