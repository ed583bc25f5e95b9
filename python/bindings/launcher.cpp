#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <bit>
#include <memory_resource>
#include <optional>
#include <unordered_map>

#include "arrays.h"
#include "base/check.h"
#include "driver/ascendc_target.h"
#include "driver/dispatcher.h"

namespace tilewright::python {
namespace {

/// What one call needs, on the stack unless it has very many arguments.
struct Frame {
  explicit Frame(size_t tensor_count) : loans(tensor_count, &memory) {
    arrays.reserve(tensor_count);
    tensors.reserve(tensor_count);
    words.reserve(64);
  }

  /// Throws UserError with the rest of a sentence that begins "the argument 'x'".
  void add_tensor(nb::handle array) {
    Loan& loan = loans[tensors.size()];
    tensors.push_back(loan.borrow(array));
    arrays.push_back(array);
    const auto place = [](const Loan& one) {
      return one.gpu() ? text("cuda:{}", *one.gpu()) : "the CPU";
    };
    if (loan.gpu() != loans[0].gpu()) {
      throw UserError(
          text("is on {}, but the first is on {}; a kernel moves nothing between devices",
               place(loan), place(loans[0])));
    }
  }

  [[nodiscard]] std::string_view key() const {
    return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof words[0]};
  }

  [[nodiscard]] bool is_on_gpu() const { return !loans.empty() && loans[0].gpu(); }

  std::array<std::byte, 8192> stack;  // NOLINT(*-member-init)
  std::pmr::monotonic_buffer_resource memory{stack.data(), stack.size()};
  std::pmr::vector<Loan> loans;
  std::pmr::vector<nb::handle> arrays{&memory};
  std::pmr::vector<TensorRef> tensors{&memory};
  std::pmr::vector<nb::handle> constants{&memory};
  std::pmr::vector<std::int64_t> words{
      &memory};  ///< All that a trace of the kernel's body can depend on.
};

struct KeyHash : std::hash<std::string_view> {
  using is_transparent = void;  // NOLINT(readability-identifier-naming)
};

/// Finds the kernel that a call needs. Python, in a subclass, is asked only for a new one
/// (`_trace`), about an unusual build-time argument (`_identify`), and to word an error
/// (`_refuse`).
class Launcher {
 public:
  Launcher(std::string name, const std::filesystem::path& file, int line,
           std::vector<std::string> parameters, std::vector<std::uint64_t> dynamic_axes)
      : name_(std::move(name)),
        where_{file, line},
        parameters_(std::move(parameters)),
        dynamic_axes_(std::move(dynamic_axes)) {}

  /// Calls `use` with the kernel and the frame.
  template <class Use>
  auto with_kernel(nb::handle self, const nb::args& args, const nb::kwargs& keywords,
                   const Use& use) {
    Frame frame(dynamic_axes_.size());
    read_call(self, args, keywords, frame);
    auto found = kernels_.find(frame.key());
    if (found == kernels_.end()) {
      const Kernel kernel = trace(self, frame);
      found = kernels_.emplace(frame.key(), kernel).first;
    }
    return use(found->second, frame);
  }

  /// Runs the kernel's body again, for what it does on the way.
  void retrace(nb::handle self, const nb::args& args, const nb::kwargs& keywords) const {
    Frame frame(dynamic_axes_.size());
    read_call(self, args, keywords, frame);
    trace(self, frame);
  }

 private:
  void read_call(nb::handle self, const nb::args& args, const nb::kwargs& keywords,
                 Frame& frame) const {
    if (!match_constants(self, args, keywords, frame)) self.attr("_refuse")(args, keywords);
    for (size_t i = 0; i < dynamic_axes_.size(); ++i) add_tensor(i, args[i], frame);
    for (const nb::handle constant : frame.constants) add_constant(self, constant, frame);
  }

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
    frame.words.push_back(tensor.rank << 8 | static_cast<int>(tensor.dtype));
    for (int axis = 0; axis < tensor.rank; ++axis) {
      if ((dynamic_axes_[index] >> axis & 1U) == 0) frame.words.push_back(tensor.shape[axis]);
    }
  }

  static void add_constant(nb::handle self, nb::handle value, Frame& frame) {
    std::int64_t word = 0;
    if (PyFloat_CheckExact(value.ptr())) {
      frame.words.push_back('f');
      word = std::bit_cast<std::int64_t>(PyFloat_AS_DOUBLE(value.ptr()));
    } else if (PyLong_CheckExact(value.ptr()) && nb::try_cast(value, word)) {
      frame.words.push_back('i');
    } else if (value.is_none() || PyBool_Check(value.ptr())) {
      frame.words.push_back('s');
      word = reinterpret_cast<std::int64_t>(value.ptr());
    } else {
      frame.words.push_back('o');
      word = nb::cast<std::int64_t>(self.attr("_identify")(value));
    }
    frame.words.push_back(word);
  }

  static Kernel trace(nb::handle self, const Frame& frame) {
    std::vector<std::pair<DType, std::vector<std::int64_t>>> types;
    for (const TensorRef& tensor : frame.tensors) {
      types.emplace_back(tensor.dtype,
                         std::vector(tensor.shape.begin(), tensor.shape.begin() + tensor.rank));
    }
    const std::vector<nb::handle> constants(frame.constants.begin(), frame.constants.end());
    return Kernel(nb::cast<Program>(self.attr("_trace")(types, constants)));
  }

  std::string name_;
  SourceLocation where_;
  std::vector<std::string> parameters_;      ///< The tensors, then the build-time ones.
  std::vector<std::uint64_t> dynamic_axes_;  ///< For each tensor, a bit for each axis.
  std::unordered_map<std::string, Kernel, KeyHash, std::equal_to<>> kernels_;
};

void launch(const Kernel& kernel, const Frame& frame) {
  if (frame.is_on_gpu()) {
    const cuda::Stream stream = frame.loans[0].stream();
    const nb::gil_scoped_release released;
    return cuda::launch(kernel, frame.tensors, stream);
  }
  Dispatcher& dispatcher = Dispatcher::of(kernel);
  const driver::Call& call = dispatcher.bind(frame.tensors);
  const Dispatcher::Build* build = dispatcher.find(call);
  if (build != nullptr && !build->may_take_long(call)) return build->run(call);
  const nb::gil_scoped_release released;
  dispatcher.find_or_build(call).run(call);
}

void prepare(const Kernel& kernel, const Frame& frame) {
  const nb::gil_scoped_release released;
  if (frame.is_on_gpu()) return cuda::prepare(kernel, frame.tensors, *frame.loans[0].gpu());
  Dispatcher& dispatcher = Dispatcher::of(kernel);
  dispatcher.find_or_build(dispatcher.bind(frame.tensors));
}

/// Before the run, since one that fails may have written too.
void note_writes(const Kernel& kernel, const Frame& frame) {
  std::pmr::vector<nb::handle> written(frame.arrays.get_allocator());
  for (size_t i = 0; i < frame.arrays.size(); ++i) {
    if (Dispatcher::of(kernel).writes(i)) written.push_back(frame.arrays[i]);
  }
  python::note_writes(written);
}

[[noreturn]] void refuse_device(const Kernel& kernel, std::string_view reason) {
  const ir::Program& program = Dispatcher::of(kernel).program();
  throw UserError(program.where, text("{}: {}", program.name, reason));
}

/// For what runs on the host whatever the tensors' place.
Kernel::Arguments to_run_on_host(const Kernel& kernel, const Frame& frame, std::string_view what) {
  if (frame.is_on_gpu())
    refuse_device(
        kernel,
        text("the tensors are on a GPU, but {} runs on the CPU; pass copies that are there", what));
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
  kernel.reference(to_run_on_host(kernel, frame, "the reference evaluator"));
}

npu::Report run_on_core_model(const Kernel& kernel, const Frame& frame, const std::string& chip) {
  const Kernel::Arguments tensors = to_run_on_host(kernel, frame, "the core model");
  const nb::gil_scoped_release released;
  return ascendc::launch(kernel, tensors, chip);
}

/// With no target, the tensors' place chooses.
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

/// How many tensors come before the first that the kernel writes.
size_t leading_inputs(const Kernel& kernel, const Frame& frame) {
  size_t inputs = 0;
  while (inputs < frame.tensors.size() && !Dispatcher::of(kernel).writes(inputs)) ++inputs;
  return inputs;
}

/// A method that takes some options, and then the arguments of a call.
template <auto Use, class... Options>
auto method(nb::pointer_and_handle<Launcher> self, const Options&... options, const nb::args& args,
            const nb::kwargs& keywords) {
  return self.p->with_kernel(self.h, args, keywords, [&](const Kernel& kernel, const Frame& frame) {
    return Use(kernel, frame, options...);
  });
}

/// The type's own slot, which spares each call a look-up and a copy of its arguments.
PyObject* call_slot(PyObject* self, PyObject* args, PyObject* keywords) {
  static const nb::handle kNoKeywords = nb::dict().release();
  try {
    method<call>({nb::cast<Launcher*>(nb::handle(self)), self}, nb::borrow<nb::args>(args),
                 nb::borrow<nb::kwargs>(keywords == nullptr ? kNoKeywords : keywords));
    Py_RETURN_NONE;
  } catch (...) {
    // nanobind translates only what a function of its own throws.
    return PyObject_CallNoArgs(nb::cpp_function([] { throw; }).ptr());
  }
}

/// For a program that is already traced, and whose outputs are new.
template <auto Use>
void with_tensors(const Kernel& kernel, const nb::args& args) {
  Frame frame(args.size());
  for (const nb::handle array : args) frame.add_tensor(array);
  Use(kernel, frame);
}

}  // namespace

void bind_launcher(nb::module_& module) {
  module.def("export_operator", [](const Program& program, const std::filesystem::path& folder,
                                   std::string_view chip, std::string_view name) {
    ascendc::export_operator(Kernel(program), folder, chip, name);
  });
  nb::class_<Kernel>(module, "TracedKernel")
      .def(nb::init<const Program&>())
      .def("__call__", with_tensors<launch>)
      .def("build", with_tensors<prepare>);
  static const PyType_Slot kSlots[] = {{Py_tp_call, reinterpret_cast<void*>(call_slot)}, {}};
  nb::class_<Launcher>(module, "Launcher", nb::type_slots(kSlots))
      .def(nb::init<std::string, const std::filesystem::path&, int, std::vector<std::string>,
                    std::vector<std::uint64_t>>())
      .def("_call_on", method<call_on, std::string>)
      .def("_reference", method<reference>)
      .def("_run_on_core_model", method<run_on_core_model, std::string>)
      .def("_source", method<source, std::string, std::string>)
      .def("_explain", method<explain, std::string>)
      .def("_leading_inputs", method<leading_inputs>)
      .def("_retrace", [](nb::pointer_and_handle<Launcher> self, const nb::args& args,
                          const nb::kwargs& keywords) { self.p->retrace(self.h, args, keywords); });
}

}  // namespace tilewright::python
