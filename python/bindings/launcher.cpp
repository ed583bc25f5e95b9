#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <bit>
#include <optional>
#include <unordered_map>

#include "chip/capture.h"
#include "constants.h"
#include "driver/dispatcher.h"
#include "driver/eager.h"
#include "driver/targets.h"
#include "frame.h"
#include "runtime/settings.h"
#include "targets/cpu/save.h"
#include "torch_threads.h"

namespace tilewright::python {
namespace {

struct KeyHash : std::hash<std::string_view> {
  using is_transparent = void;  // NOLINT(readability-identifier-naming)
};

bool all_kernels_run_eagerly() {
  const std::string given = runtime::setting("TILEWRIGHT_EAGER");
  if (!given.empty() && given != "0" && given != "1")
    throw UserError(text("TILEWRIGHT_EAGER must be 0 or 1, but it is '{}'", given));
  return given == "1";
}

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

/// The C++ base class of Python's `Kernel`. It reads a call's arguments, and finds the traced
/// kernel for them in a cache. It calls the Python subclass only to trace a new kernel (`_trace`),
/// to run the function eagerly (`_run_eagerly`), to identify a build-time argument that is not a
/// plain number, bool or None (`_identify`), and to give an error or a warning (`_refuse`,
/// `_warn`).
class Launcher {
 public:
  Launcher(std::string name, const std::filesystem::path& file, int line,
           std::vector<std::string> parameters, std::vector<std::uint64_t> dynamic_axes)
      : name_(std::move(name)),
        where_{file, line},
        parameters_(std::move(parameters)),
        dynamic_axes_(std::move(dynamic_axes)) {}

  /// Finds or traces the kernel for these arguments, and returns `use(kernel, frame)`.
  template <class Use>
  auto with_kernel(nb::handle self, const nb::args& args, const nb::kwargs& keywords,
                   const Use& use) {
    Frame frame(dynamic_axes_.size());
    read_call(self, args, keywords, frame);
    return use(trace_if_missing(frame, kernels_.find(frame.key())).kernel, frame);
  }

  /// Like `with_kernel`, for a `use` that runs the kernel. If TILEWRIGHT_EAGER is set, this makes
  /// an eager call instead.
  template <class Use>
  void run(nb::handle self, const nb::args& args, const nb::kwargs& keywords, const Use& use) {
    Frame frame(dynamic_axes_.size());
    read_call(self, args, keywords, frame);
    const auto found = kernels_.find(frame.key());
    // Reading the environment is slow, so a kernel that has already run does not check it again.
    const bool is_warm = found != kernels_.end() && found->second.has_run;
    if (!is_warm && all_kernels_run_eagerly()) return run_eagerly(frame);
    Traced& traced = trace_if_missing(frame, found);
    traced.has_run = true;
    use(traced.kernel, frame);
  }

  void eager(nb::handle self, const nb::args& args, const nb::kwargs& keywords) const {
    Frame frame(dynamic_axes_.size());
    read_call(self, args, keywords, frame);
    run_eagerly(frame);
  }

  /// Traces the kernel's function again and discards the program, so that `Kernel.check` can log
  /// its operations.
  void retrace(nb::handle self, const nb::args& args, const nb::kwargs& keywords) const {
    Frame frame(dynamic_axes_.size());
    read_call(self, args, keywords, frame);
    trace(frame);
  }

 private:
  struct Traced {
    Kernel kernel;
    GivenWarnings given_warnings;
    bool has_run = false;
  };
  using Kernels = std::unordered_map<std::string, Traced, KeyHash, std::equal_to<>>;

  /// Returns the cache entry `found`. If the look-up failed, traces the kernel and adds an entry.
  Traced& trace_if_missing(Frame& frame, Kernels::iterator found) {
    if (found == kernels_.end()) {
      const Kernel kernel = trace(frame);
      const GivenWarnings given_warnings{
          std::vector<bool>(Dispatcher::of(kernel).program().warnings.size())};
      found = kernels_.emplace(frame.key(), Traced{kernel, given_warnings}).first;
    }
    frame.given_warnings = &found->second.given_warnings;
    return found->second;
  }

  void run_eagerly(const Frame& frame) const {
    if (frame.is_on_gpu()) refuse_gpu(where_, name_, "an eager call");
    const Builder builder(name_, where_);
    const auto call = std::make_shared<driver::EagerCall>(builder, frame.tensors);
    std::exception_ptr failure;
    try {
      frame.launcher.attr("_run_eagerly")(types_of(frame), constants_of(frame), builder, call);
    } catch (...) {
      failure = std::current_exception();
    }
    call->end();
    std::vector<ir::Warning> warnings = call->warnings();
    for (int i = 0; i < count(frame.arrays); ++i) {
      if (!call->wrote(i)) continue;
      note_writes({&frame.arrays[i], 1});
      if (frame.loans[i].may_be_immutable())
        warnings.push_back(immutable_output_warning(Draft::of(builder).program(), i));
    }
    for (const ir::Warning& warning : warnings) warn(frame.launcher, warning);
    if (failure) std::rethrow_exception(failure);
  }

  void read_call(nb::handle self, const nb::args& args, const nb::kwargs& keywords,
                 Frame& frame) const {
    frame.launcher = self;
    if (!match_constants(self, args, keywords, frame)) self.attr("_refuse")(args, keywords);
    for (size_t i = 0; i < dynamic_axes_.size(); ++i) add_tensor(i, args[i], frame);
    for (const nb::handle constant : frame.constants) add_constant(self, constant, frame);
  }

  /// Collects the build-time arguments: by position, by keyword or from their defaults. Returns
  /// false if the call does not fit the kernel's signature.
  bool match_constants(nb::handle self, const nb::args& args, const nb::kwargs& keywords,
                       Frame& frame) const {
    if (args.size() < dynamic_axes_.size() || args.size() > parameters_.size()) return false;
    size_t named = 0;
    for (size_t i = dynamic_axes_.size(); i < parameters_.size(); ++i) {
      nb::handle value = i < args.size()
                             ? args[i].ptr()
                             : PyDict_GetItemString(keywords.ptr(), parameters_[i].c_str());
      if (value && i >= args.size()) ++named;
      if (!value)
        value = PyDict_GetItemString(self.attr("_defaults").ptr(), parameters_[i].c_str());
      if (!value) return false;
      frame.constants.push_back(value);
    }
    return named == keywords.size();
  }

  void add_tensor(size_t index, nb::handle array, Frame& frame) const {
    try {
      frame.add_tensor(array);
    } catch (const UserError& error) {
      throw UserError(where_,
                      text("{}: the argument '{}' {}", name_, parameters_[index], error.what()));
    }
    const TensorRef& tensor = frame.tensors.back();
    frame.key_words.push_back(tensor.rank << 8 | static_cast<int>(tensor.dtype));
    for (int axis = 0; axis < tensor.rank; ++axis) {
      if ((dynamic_axes_[index] >> axis & 1U) == 0) frame.key_words.push_back(tensor.shape[axis]);
    }
  }

  static void add_constant(nb::handle self, nb::handle value, Frame& frame) {
    std::int64_t word = 0;
    if (PyFloat_CheckExact(value.ptr())) {
      frame.key_words.push_back('f');
      word = std::bit_cast<std::int64_t>(PyFloat_AS_DOUBLE(value.ptr()));
    } else if (PyLong_CheckExact(value.ptr()) && nb::try_cast(value, word)) {
      frame.key_words.push_back('i');
    } else if (value.is_none() || PyBool_Check(value.ptr())) {
      frame.key_words.push_back('s');
      word = reinterpret_cast<std::int64_t>(value.ptr());
    } else {
      frame.key_words.push_back('o');
      word = nb::cast<std::int64_t>(self.attr("_identify")(value));
    }
    frame.key_words.push_back(word);
  }

  static std::vector<std::pair<DType, std::vector<std::int64_t>>> types_of(const Frame& frame) {
    std::vector<std::pair<DType, std::vector<std::int64_t>>> types;
    for (const TensorRef& tensor : frame.tensors) {
      types.emplace_back(tensor.dtype,
                         std::vector(tensor.shape.begin(), tensor.shape.begin() + tensor.rank));
    }
    return types;
  }

  static std::vector<nb::handle> constants_of(const Frame& frame) {
    return {frame.constants.begin(), frame.constants.end()};
  }

  static Kernel trace(const Frame& frame) {
    return Kernel(
        nb::cast<Program>(frame.launcher.attr("_trace")(types_of(frame), constants_of(frame))));
  }

  std::string name_;
  SourceLocation where_;
  std::vector<std::string> parameters_;  ///< Their names, the tensors first.
  /// For each tensor, bit i is set if axis i is dynamic.
  std::vector<std::uint64_t> dynamic_axes_;
  Kernels kernels_;
};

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

void capture(const Kernel& kernel, const Frame& frame) {
  std::vector<nb::object> arrays;
  for (const nb::handle array : frame.arrays) arrays.push_back(nb::borrow(array));
  npu::run_or_capture([kernel, arrays] {
    const nb::gil_scoped_acquire locked;
    Frame again(arrays.size());
    for (const nb::handle array : arrays) again.add_tensor(array);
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
    return cuda::launch(kernel, frame.tensors, stream);
  }
  Dispatcher& dispatcher = Dispatcher::of(kernel);
  // First, since this may run Python code, and that may call a kernel and so bind another call.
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
  for (size_t i = 0; i < frame.arrays.size(); ++i) {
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

void reference(const Kernel& kernel, const Frame& frame) {
  const Kernel::Arguments tensors = arguments_for_host(kernel, frame, "the reference evaluator");
  const Dispatcher& dispatcher = Dispatcher::of(kernel);
  const targets::Call& call = dispatcher.bind_aligned(tensors);
  dispatcher.evaluate(tensors, call);
  give_warnings(kernel, frame, call);
}

npu::Report run_on_core_model(const Kernel& kernel, const Frame& frame, const std::string& chip) {
  const Kernel::Arguments tensors = arguments_for_host(kernel, frame, "the core model");
  give_launch_warnings(kernel, frame);
  const nb::gil_scoped_release released;
  return ascendc::launch(kernel, tensors, chip);
}

/// If no target is named, the device that holds the tensors decides.
bool is_for_gpu(const Frame& frame, const std::string& target) {
  return target.empty() ? frame.is_on_gpu() : target == "cuda";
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

/// How many tensors come before the first that the kernel writes.
size_t leading_inputs(const Kernel& kernel, const Frame& frame) {
  size_t inputs = 0;
  while (inputs < frame.tensors.size() && !Dispatcher::of(kernel).writes(inputs)) ++inputs;
  return inputs;
}

/// Wraps `Use` as a Python method, whose parameters are `Options` and then the kernel's arguments.
template <auto Use, class... Options>
auto method(nb::pointer_and_handle<Launcher> self, const Options&... options, const nb::args& args,
            const nb::kwargs& keywords) {
  return self.p->with_kernel(self.h, args, keywords, [&](const Kernel& kernel, const Frame& frame) {
    return Use(kernel, frame, options...);
  });
}

/// Like `method`, for a `Use` that runs the kernel and returns nothing. See `Launcher::run`.
template <auto Use, class... Options>
void running_method(nb::pointer_and_handle<Launcher> self, const Options&... options,
                    const nb::args& args, const nb::kwargs& keywords) {
  self.p->run(self.h, args, keywords,
              [&](const Kernel& kernel, const Frame& frame) { Use(kernel, frame, options...); });
}

/// Implements `tp_call` directly. A `__call__` method would cost each call an attribute look-up and
/// a copy of its arguments.
PyObject* call_slot(PyObject* self, PyObject* args, PyObject* keywords) {
  static const nb::handle kNoKeywords = nb::dict().release();
  try {
    // Python calls this slot only on a Launcher, so a cast need not look the type up.
    if (!nb::inst_ready(self)) throw nb::type_error("this kernel has not been initialised");
    running_method<call>({nb::inst_ptr<Launcher>(self), self}, nb::borrow<nb::args>(args),
                         nb::borrow<nb::kwargs>(keywords == nullptr ? kNoKeywords : keywords));
    Py_RETURN_NONE;
  } catch (...) {
    // nanobind turns C++ exceptions into Python ones only inside its own function wrappers, so
    // rethrow this one inside such a wrapper.
    return PyObject_CallNoArgs(nb::cpp_function([] { throw; }).ptr());
  }
}

/// Calls `Use` on a TracedKernel of the torch.compile back end. PyTorch need not be told of the
/// writes: the outputs are new, and it counts a graph's writes to its inputs itself.
template <auto Use, class... Options>
void with_tensors(const Kernel& kernel, const Options&... options, const nb::args& args) {
  Frame frame(args.size());
  for (const nb::handle array : args) frame.add_tensor(array);
  Use(kernel, frame, options...);
}

}  // namespace

void bind_launcher(nb::module_& module) {
  module.def("all_kernels_run_eagerly", all_kernels_run_eagerly);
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
      .def("save", with_tensors<save, cpu::SaveOptions>);
  static const PyType_Slot kSlots[] = {{Py_tp_call, reinterpret_cast<void*>(call_slot)}, {}};
  nb::class_<Launcher>(module, "Launcher", nb::type_slots(kSlots))
      .def(nb::init<std::string, const std::filesystem::path&, int, std::vector<std::string>,
                    std::vector<std::uint64_t>>())
      .def("_call_on", running_method<call_on, std::string>)
      .def("_reference", method<reference>)
      .def("_run_on_core_model", method<run_on_core_model, std::string>)
      .def("_source", method<source, std::string, std::string>)
      .def("_explain", method<explain, std::string>)
      .def("_save", method<save, cpu::SaveOptions>)
      .def("_leading_inputs", method<leading_inputs>)
      .def("_eager", [](nb::pointer_and_handle<Launcher> self, const nb::args& args,
                        const nb::kwargs& keywords) { self.p->eager(self.h, args, keywords); })
      .def("_retrace", [](nb::pointer_and_handle<Launcher> self, const nb::args& args,
                          const nb::kwargs& keywords) { self.p->retrace(self.h, args, keywords); });
}

}  // namespace tilewright::python
