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
    tensors.reserve(tensor_count);
    key.reserve(512);
  }

  void add_to_key(std::int64_t word) {
    key.append(reinterpret_cast<const char*>(&word), sizeof word);
  }

  std::array<std::byte, 8192> stack;  // NOLINT(*-member-init)
  std::pmr::monotonic_buffer_resource memory{stack.data(), stack.size()};
  std::pmr::vector<Loan> loans;
  std::pmr::vector<TensorRef> tensors{&memory};
  std::pmr::vector<nb::handle> constants{&memory};
  std::pmr::string key{&memory};  ///< All that a trace of the kernel's body can depend on.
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

  /// Calls `use` with the kernel and the tensors.
  template <class Use>
  auto with_kernel(nb::handle self, const nb::args& args, const nb::kwargs& keywords,
                   const Use& use) {
    Frame frame(dynamic_axes_.size());
    read_call(self, args, keywords, frame);
    auto found = kernels_.find(std::string_view(frame.key));
    if (found == kernels_.end()) {
      const Kernel kernel = trace(self, frame);
      found = kernels_.emplace(frame.key, kernel).first;
    }
    return use(found->second, frame.tensors);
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
      frame.tensors.push_back(frame.loans[index].borrow(array));
    } catch (const UserError& error) {
      throw UserError(where_,
                      text("{}: the argument '{}' {}", name_, parameters_[index], error.what()));
    }
    const TensorRef& tensor = frame.tensors.back();
    frame.add_to_key(tensor.rank << 8 | static_cast<int>(tensor.dtype));
    for (int axis = 0; axis < tensor.rank; ++axis) {
      if ((dynamic_axes_[index] >> axis & 1U) == 0) frame.add_to_key(tensor.shape[axis]);
    }
  }

  static void add_constant(nb::handle self, nb::handle value, Frame& frame) {
    std::int64_t word = 0;
    if (PyFloat_CheckExact(value.ptr())) {
      frame.key += 'f';
      word = std::bit_cast<std::int64_t>(PyFloat_AS_DOUBLE(value.ptr()));
    } else if (PyLong_CheckExact(value.ptr()) && nb::try_cast(value, word)) {
      frame.key += 'i';
    } else if (value.is_none() || PyBool_Check(value.ptr())) {
      frame.key += 's';
      word = reinterpret_cast<std::int64_t>(value.ptr());
    } else {
      frame.key += 'o';
      word = nb::cast<std::int64_t>(self.attr("_identify")(value));
    }
    frame.add_to_key(word);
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

void launch(const Kernel& kernel, Kernel::Arguments tensors) {
  Dispatcher& dispatcher = Dispatcher::of(kernel);
  const driver::Call& call = dispatcher.bind(tensors);
  const Dispatcher::Build* build = dispatcher.find(call);
  if (build != nullptr && !build->may_take_long(call)) return build->run(call);
  const nb::gil_scoped_release released;
  dispatcher.find_or_build(call).run(call);
}

/// Before the run, since one that fails may have written too.
void note_writes(const Kernel& kernel, const nb::args& args, size_t tensors) {
  for (size_t i = 0; i < tensors; ++i) {
    if (Dispatcher::of(kernel).writes(i)) note_write(args[i]);
  }
}

/// How many tensors come before the first that the kernel writes.
size_t leading_inputs(const Kernel& kernel, Kernel::Arguments tensors) {
  size_t inputs = 0;
  while (inputs < tensors.size() && !Dispatcher::of(kernel).writes(inputs)) ++inputs;
  return inputs;
}

enum class Effect : std::uint8_t { Describes, Runs };

template <auto Use, Effect effect = Effect::Describes>
auto method(nb::pointer_and_handle<Launcher> self, const nb::args& args,
            const nb::kwargs& keywords) {
  return self.p->with_kernel(self.h, args, keywords,
                             [&](const Kernel& kernel, Kernel::Arguments tensors) {
                               if (effect == Effect::Runs)
                                 note_writes(kernel, args, tensors.size());
                               return std::invoke(Use, kernel, tensors);
                             });
}

/// The same, for a function that takes a chip too.
template <auto Use, Effect effect = Effect::Describes>
auto method_for_chip(nb::pointer_and_handle<Launcher> self, const std::string& chip,
                     const nb::args& args, const nb::kwargs& keywords) {
  return self.p->with_kernel(self.h, args, keywords,
                             [&](const Kernel& kernel, Kernel::Arguments tensors) {
                               if (effect == Effect::Runs)
                                 note_writes(kernel, args, tensors.size());
                               const nb::gil_scoped_release released;
                               return Use(kernel, tensors, chip);
                             });
}

void build(const Kernel& kernel, Kernel::Arguments tensors) {
  const nb::gil_scoped_release released;
  Dispatcher& dispatcher = Dispatcher::of(kernel);
  dispatcher.find_or_build(dispatcher.bind(tensors));
}

/// For a program that is already traced, and whose outputs are new.
template <auto Use>
void with_tensors(const Kernel& kernel, const nb::args& args) {
  Frame frame(args.size());
  for (size_t i = 0; i < args.size(); ++i) frame.tensors.push_back(frame.loans[i].borrow(args[i]));
  Use(kernel, frame.tensors);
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
      .def("build", with_tensors<build>);
  nb::class_<Launcher>(module, "Launcher")
      .def(nb::init<std::string, const std::filesystem::path&, int, std::vector<std::string>,
                    std::vector<std::uint64_t>>())
      .def("__call__", method<launch, Effect::Runs>)
      .def("_reference", method<&Kernel::reference, Effect::Runs>)
      .def("_cpu_source", method<&Kernel::source>)
      .def("_ascendc_source", method_for_chip<ascendc::source>)
      .def("_run_on_core_model", method_for_chip<ascendc::launch, Effect::Runs>)
      .def("_explain", method<&Kernel::explain>)
      .def("_leading_inputs", method<leading_inputs>)
      .def("_retrace", [](nb::pointer_and_handle<Launcher> self, const nb::args& args,
                          const nb::kwargs& keywords) { self.p->retrace(self.h, args, keywords); });
}

}  // namespace tilewright::python
