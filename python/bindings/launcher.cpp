// The path from a Python call of a kernel to its traced program. It is in C++ so that a call which
// is already built runs no Python code. What is then done with the program is in launches.cpp.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/vector.h>

#include <bit>
#include <cstring>
#include <unordered_map>

#include "base/strides.h"
#include "driver/dispatcher.h"
#include "driver/eager.h"
#include "launches.h"
#include "libraries.h"
#include "runtime/settings.h"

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

/// What a parameter's annotation says of it.
enum class Role : std::uint8_t {
  Tensor,
  Scalar,
  Open,  ///< An array is passed as a tensor, and anything else is part of the build.
};

struct Parameter {
  std::string name;
  Role role = Role::Open;
  std::uint64_t dynamic_axes = 0;  ///< Bit i is set if axis i of a Tensor is dynamic.
};

/// The C++ base class of Python's `Kernel`. It reads a call's arguments, and finds the traced
/// kernel for them in a cache. It calls the Python subclass only to trace a new kernel (`_trace`),
/// to run the function eagerly (`_run_eagerly`), to identify a build-time argument that is not a
/// plain number, bool or None (`_identify`), to convert a Scalar that is not a plain number
/// (`_as_number`), to join autograd's graph (`_watch`), to count builds (`_count_build`), and to
/// give an error or a warning (`_refuse`, `_warn`).
class Launcher {
 public:
  Launcher(std::string name, const std::filesystem::path& file, int line,
           std::vector<Parameter> parameters, DType float_dtype)
      : name_(std::move(name)),
        where_{file, line},
        parameters_(std::move(parameters)),
        float_dtype_(float_dtype) {}

  /// Finds or traces the kernel for these arguments, and returns `use(kernel, frame)`.
  template <class Use>
  auto with_kernel(nb::handle self, const nb::args& args, const nb::kwargs& keywords,
                   const Use& use) {
    Frame frame(guess_at_tensors());
    read_call(self, args, keywords, frame);
    const Traced& traced = trace_if_missing(frame, kernels_.find(frame.key()));
    complete(traced, frame);
    return use(traced.kernel, frame);
  }

  /// Like `with_kernel`, for a `use` that runs the kernel. It gives what the function returns. If
  /// `may_be_eager` and TILEWRIGHT_EAGER is set, this makes an eager call instead.
  template <class Use>
  nb::object run(nb::handle self, const nb::args& args, const nb::kwargs& keywords,
                 bool may_be_eager, const Use& use) {
    Frame frame(guess_at_tensors());
    read_call(self, args, keywords, frame);
    const auto found = kernels_.find(frame.key());
    // Reading the environment is slow, so a kernel that has already run does not check it again.
    const bool is_warm = found != kernels_.end() && found->second.has_run;
    const bool is_eager = !is_warm && may_be_eager && all_kernels_run_eagerly();
    if (is_eager && !is_watched(frame)) return run_eagerly(frame);
    Traced& traced = trace_if_missing(frame, found);
    // An eager call has no gradient, so a kernel that has one must then be compiled.
    if (is_eager && !traced.joins_autograd) return run_eagerly(frame);
    traced.has_run |= may_be_eager && !is_eager;
    const bool needs_gradient = traced.joins_autograd && is_watched(frame);
    complete(traced, frame);
    if (!needs_gradient) {
      use(traced.kernel, frame);
      return returned(traced.assemble, traced.result_count, frame);
    }
    const std::vector inputs(frame.arrays.begin(), frame.arrays.end() - traced.result_count);
    const nb::object attach = self.attr("_watch")(traced.owner, inputs);
    use(traced.kernel, frame);
    const nb::object results = attach(frame.results(traced.result_count));
    if (!traced.assemble.is_none()) return traced.assemble(results);
    return traced.result_count == 0 ? nb::none() : nb::object(results[0]);
  }

  nb::object eager(nb::handle self, const nb::args& args, const nb::kwargs& keywords) const {
    Frame frame(guess_at_tensors());
    read_call(self, args, keywords, frame);
    return run_eagerly(frame);
  }

  /// Gives the Python record of the trace for these arguments, and the inputs of its program.
  std::pair<nb::object, std::vector<nb::object>> find(nb::handle self, const nb::args& args,
                                                      const nb::kwargs& keywords) {
    Frame frame(guess_at_tensors());
    read_call(self, args, keywords, frame);
    const Traced& traced = trace_if_missing(frame, kernels_.find(frame.key()));
    std::vector<nb::object> inputs;
    for (const nb::handle array : frame.arrays) inputs.push_back(nb::borrow(array));
    inputs.insert(inputs.end(), traced.constants.begin(), traced.constants.end());
    return {traced.owner, inputs};
  }

  /// Traces the kernel's function again and discards the program, so that `Kernel.check` can log
  /// its operations.
  void retrace(nb::handle self, const nb::args& args, const nb::kwargs& keywords) const {
    Frame frame(guess_at_tensors());
    read_call(self, args, keywords, frame);
    trace(frame);
  }

 private:
  /// An entry in the cache of traces. It copies what a call needs from the Python object
  /// (`_jit.traced.Traced`), so that later calls need not look up its attributes.
  struct Traced {
    explicit Traced(const nb::object& record)
        : owner(record),
          kernel(nb::cast<Kernel>(record.attr("kernel"))),
          constants(nb::cast<std::vector<nb::object>>(record.attr("constants"))),
          assemble(record.attr("assemble")),
          joins_autograd(nb::cast<bool>(record.attr("joins_autograd"))),
          result_count(count(Dispatcher::of(kernel).program().results)),
          given_warnings{std::vector<bool>(Dispatcher::of(kernel).program().warnings.size())} {}

    nb::object owner;
    Kernel kernel;
    std::vector<nb::object> constants;
    nb::object assemble;
    bool joins_autograd;
    int result_count;
    GivenWarnings given_warnings;
    bool has_run = false;
  };
  using Kernels = std::unordered_map<std::string, Traced, KeyHash, std::equal_to<>>;

  [[nodiscard]] size_t guess_at_tensors() const { return parameters_.size() + 2; }

  /// Returns the cache entry `found`. If the look-up failed, traces the kernel and adds an entry.
  Traced& trace_if_missing(Frame& frame, Kernels::iterator found) {
    if (found == kernels_.end()) {
      const nb::object record = trace(frame);
      frame.launcher.attr("_count_build")(types_of(frame), values_of(frame));
      found = kernels_.emplace(frame.key(), record).first;
    }
    frame.given_warnings = &found->second.given_warnings;
    return found->second;
  }

  /// Adds the program's arguments that the caller does not pass: the arrays that the function took
  /// from outside, and newly allocated results.
  static void complete(const Traced& traced, Frame& frame) {
    for (const nb::object& constant : traced.constants) frame.add_value(constant);
    frame.add_results(Dispatcher::of(traced.kernel));
  }

  static bool is_watched(const Frame& frame) {
    return std::ranges::any_of(frame.arrays, is_watched_by_autograd);
  }

  /// The call's return value. With no `assemble` function, that is None or the only result.
  static nb::object returned(nb::handle assemble, size_t result_count, const Frame& frame) {
    if (!assemble.is_none()) return assemble(frame.results(result_count));
    return result_count == 0 ? nb::none()
                             : hand_over(frame.first_array(), nb::borrow(frame.arrays.back()));
  }

  nb::object run_eagerly(Frame& frame) const {
    if (frame.is_on_gpu()) refuse_gpu(where_, name_, "an eager call");
    const Builder builder(name_, where_);
    const auto call = std::make_shared<driver::EagerCall>(builder, frame.tensors);
    const int inputs = count(frame.arrays);
    nb::object value;
    std::exception_ptr failure;
    try {
      const nb::object ending =
          frame.launcher.attr("_run_eagerly")(types_of(frame), values_of(frame), builder, call);
      const auto results = nb::cast<std::vector<Buffer>>(ending[0]);
      for (const Buffer& result : results) copy_out(call->memory_of(result), frame);
      value = returned(ending[1], results.size(), frame);
    } catch (...) {
      failure = std::current_exception();
    }
    call->end();
    std::vector<ir::Warning> warnings = call->warnings();
    for (int i = 0; i < inputs; ++i) {
      if (!call->wrote(i)) continue;
      note_writes({&frame.arrays[i], 1});
      if (frame.loans[i].may_be_immutable())
        warnings.push_back(immutable_output_warning(Draft::of(builder).program(), i));
    }
    for (const ir::Warning& warning : warnings) warn(frame.launcher, warning);
    if (failure) std::rethrow_exception(failure);
    return value;
  }

  static void copy_out(const TensorRef& result, Frame& frame) {
    frame.add_result(result);
    if (!is_empty(result))
      std::memcpy(frame.tensors.back().data, result.data, span_of(result).length);
  }

  /// Fills the frame with the call's arguments and its cache key. The program takes the tensors
  /// first and then the Scalars, hence the two loops.
  void read_call(nb::handle self, const nb::args& args, const nb::kwargs& keywords,
                 Frame& frame) const {
    frame.launcher = self;
    if (!match(self, args, keywords, frame)) self.attr("_refuse")(args, keywords);
    for (size_t i = 0; i < parameters_.size(); ++i) {
      const nb::handle value = frame.values[i];
      if (parameters_[i].role == Role::Tensor) add_tensor(parameters_[i], value, frame);
      if (parameters_[i].role == Role::Open) add_open(parameters_[i], value, frame);
    }
    for (size_t i = 0; i < parameters_.size(); ++i) {
      if (parameters_[i].role == Role::Scalar) add_scalar(parameters_[i], frame.values[i], frame);
    }
  }

  /// Finds the argument for each parameter: by position, by keyword or from its default. Returns
  /// false if the call does not fit the kernel's signature.
  bool match(nb::handle self, const nb::args& args, const nb::kwargs& keywords,
             Frame& frame) const {
    if (args.size() > parameters_.size()) return false;
    frame.values.reserve(parameters_.size());
    for (const nb::handle value : args) frame.values.push_back(value);
    size_t named = 0;
    for (const Parameter& parameter : std::span(parameters_).subspan(args.size())) {
      if (parameter.role == Role::Tensor) return false;
      nb::handle value = PyDict_GetItemString(keywords.ptr(), parameter.name.c_str());
      if (value) ++named;
      if (!value)
        value = PyDict_GetItemString(self.attr("_defaults").ptr(), parameter.name.c_str());
      if (!value) return false;
      frame.values.push_back(value);
    }
    return named == keywords.size();
  }

  /// Runs `add`, and puts the names of the kernel and the parameter before any UserError.
  template <class Add>
  void naming(const Parameter& parameter, const Add& add) const {
    try {
      add();
    } catch (const UserError& error) {
      throw UserError(where_,
                      text("{}: the argument '{}' {}", name_, parameter.name, error.what()));
    }
  }

  void add_tensor(const Parameter& parameter, nb::handle array, Frame& frame) const {
    std::uint64_t dynamic_axes = parameter.dynamic_axes;
    if (library_of(array) == ArrayLibrary::Described) {
      if (parameter.role == Role::Open) {
        dynamic_axes = nb::cast<std::uint64_t>(array.attr("_dynamic_axes"));
        frame.key_words.push_back(nb::cast<std::int64_t>(array.attr("_description")));
      }
      array = frame.owned.emplace_back(array.attr("_array"));
    }
    naming(parameter, [&] { frame.add_tensor(array); });
    const TensorRef& tensor = frame.tensors.back();
    frame.key_words.push_back(tensor.rank << 8 | static_cast<int>(tensor.dtype));
    for (int axis = 0; axis < tensor.rank; ++axis) {
      if ((dynamic_axes >> axis & 1U) == 0) frame.key_words.push_back(tensor.shape[axis]);
    }
  }

  /// Adds the argument of a parameter that is neither a Tensor nor a Scalar. In the cache key, a
  /// letter says which kind of value follows, so that 1, 1.0 and True get separate builds.
  void add_open(const Parameter& parameter, nb::handle value, Frame& frame) const {
    std::int64_t word = 0;
    if (PyFloat_CheckExact(value.ptr())) {
      frame.key_words.push_back('f');
      word = std::bit_cast<std::int64_t>(PyFloat_AS_DOUBLE(value.ptr()));
    } else if (PyLong_CheckExact(value.ptr()) && nb::try_cast(value, word)) {
      frame.key_words.push_back('i');
    } else if (value.is_none() || PyBool_Check(value.ptr())) {
      frame.key_words.push_back('s');
      word = reinterpret_cast<std::int64_t>(value.ptr());
    } else if (library_of(value) != ArrayLibrary::None) {
      // The trace follows the rules of the array's library, so the key has the array's type. It
      // also says whether the array is 0-d, which its TensorRef does not show.
      frame.key_words.insert(frame.key_words.end(),
                             {'a', reinterpret_cast<std::int64_t>(value.type().ptr())});
      add_tensor(parameter, value, frame);
      word = frame.loans.back().has_axes() ? 1 : 0;
    } else {
      frame.key_words.push_back('o');
      word = nb::cast<std::int64_t>(frame.launcher.attr("_identify")(value));
    }
    frame.key_words.push_back(word);
  }

  void add_scalar(const Parameter& parameter, nb::handle& value, Frame& frame) const {
    if (PyFloat_Check(value.ptr()) == 0 && PyLong_Check(value.ptr()) == 0)
      value = frame.owned.emplace_back(frame.launcher.attr("_as_number")(parameter.name, value));
    naming(parameter, [&] { frame.add_value(value, float_dtype_); });
    frame.key_words.push_back(
        PyBool_Check(value.ptr()) ? -1 : static_cast<int>(frame.tensors.back().dtype));
  }

  static std::vector<std::pair<DType, std::vector<std::int64_t>>> types_of(const Frame& frame) {
    std::vector<std::pair<DType, std::vector<std::int64_t>>> types;
    for (const TensorRef& tensor : frame.tensors) {
      types.emplace_back(tensor.dtype,
                         std::vector(tensor.shape.begin(), tensor.shape.begin() + tensor.rank));
    }
    return types;
  }

  static std::vector<nb::handle> values_of(const Frame& frame) {
    return {frame.values.begin(), frame.values.end()};
  }

  static nb::object trace(const Frame& frame) {
    return frame.launcher.attr("_trace")(types_of(frame), values_of(frame));
  }

  std::string name_;
  SourceLocation where_;
  std::vector<Parameter> parameters_;
  DType float_dtype_;  ///< What a Scalar that is a float is passed as.
  Kernels kernels_;
};

/// Wraps `Use` as a Python method, whose parameters are `Options` and then the kernel's arguments.
template <auto Use, class... Options>
auto method(nb::pointer_and_handle<Launcher> self, const Options&... options, const nb::args& args,
            const nb::kwargs& keywords) {
  return self.p->with_kernel(self.h, args, keywords, [&](const Kernel& kernel, const Frame& frame) {
    return Use(kernel, frame, options...);
  });
}

/// Like `method`, for a `Use` that runs the kernel and returns nothing. See `Launcher::run`.
template <auto Use, bool may_be_eager, class... Options>
nb::object running_method(nb::pointer_and_handle<Launcher> self, const Options&... options,
                          const nb::args& args, const nb::kwargs& keywords) {
  return self.p->run(
      self.h, args, keywords, may_be_eager,
      [&](const Kernel& kernel, const Frame& frame) { Use(kernel, frame, options...); });
}

/// Wraps a member of Launcher that takes `(self, args, keywords)` as a Python method.
template <auto Method>
auto forwarded(nb::pointer_and_handle<Launcher> self, const nb::args& args,
               const nb::kwargs& keywords) {
  return (self.p->*Method)(self.h, args, keywords);
}

/// Implements `tp_call` directly. A `__call__` method would cost each call an attribute look-up and
/// a copy of its arguments.
PyObject* call_slot(PyObject* self, PyObject* args, PyObject* keywords) {
  static const nb::handle kNoKeywords = nb::dict().release();
  try {
    // Python calls this slot only on a Launcher, so a cast need not look the type up.
    if (!nb::inst_ready(self)) throw nb::type_error("this kernel has not been initialised");
    return running_method<call, true>(
               {nb::inst_ptr<Launcher>(self), self}, nb::borrow<nb::args>(args),
               nb::borrow<nb::kwargs>(keywords == nullptr ? kNoKeywords : keywords))
        .release()
        .ptr();
  } catch (...) {
    // nanobind turns C++ exceptions into Python ones only inside its own function wrappers, so
    // rethrow this one inside such a wrapper.
    return PyObject_CallNoArgs(nb::cpp_function([] { throw; }).ptr());
  }
}

}  // namespace

void bind_launcher(nb::module_& module) {
  module.def("all_kernels_run_eagerly", all_kernels_run_eagerly);
  nb::enum_<ArrayLibrary>(module, "ArrayLibrary")
      .value("NONE", ArrayLibrary::None)
      .value("NUMPY", ArrayLibrary::NumPy)
      .value("PYTORCH", ArrayLibrary::PyTorch)
      .value("DESCRIBED", ArrayLibrary::Described)
      .value("OTHER", ArrayLibrary::Other);
  nb::enum_<Role>(module, "Role")
      .value("TENSOR", Role::Tensor)
      .value("SCALAR", Role::Scalar)
      .value("OPEN", Role::Open);
  nb::class_<Parameter>(module, "Parameter").def(nb::init<std::string, Role, std::uint64_t>());
  static const PyType_Slot kSlots[] = {{Py_tp_call, reinterpret_cast<void*>(call_slot)}, {}};
  nb::class_<Launcher>(module, "Launcher", nb::type_slots(kSlots))
      .def(
          nb::init<std::string, const std::filesystem::path&, int, std::vector<Parameter>, DType>())
      .def("_call_on", running_method<call_on, true, std::string>)
      .def("_reference", running_method<call_reference, false>)
      .def("_run_on_core_model",
           running_method<run_on_core_model, false, std::string, nb::callable>)
      .def("_source", method<source, std::string, std::string>)
      .def("_explain", method<explain, std::string>)
      .def("_save", method<save, cpu::SaveOptions>)
      .def("_find", forwarded<&Launcher::find>)
      .def("_eager", forwarded<&Launcher::eager>)
      .def("_retrace", forwarded<&Launcher::retrace>);
}

}  // namespace tilewright::python
