#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <deque>

#include "aclnn/vendor_types.h"
#include "arrays.h"
#include "base/check.h"
#include "chip/kernel.h"
#include "chip/timeline/timeline.h"
#include "toolchain/ascendc_source.h"
#include "toolchain/watching.h"

namespace tilewright::python {
namespace {

using Argument = CoreKernel::Argument;

/// Reports go to Python as bytes, since the source lines and paths in them may be in any encoding.
nb::bytes as_bytes(std::string_view content) { return nb::bytes(content.data(), content.size()); }

/// Borrows the arrays of one launch, and keeps their memory valid until the launch is over.
class Loans {
 public:
  TensorRef borrow_on_host(nb::handle array) {
    const TensorRef tensor = loans_.emplace_back().borrow(array);
    if (loans_.back().gpu()) throw UserError("is on a GPU, but the core model runs on the CPU");
    starts_.emplace_back(array, static_cast<const char*>(tensor.data));
    return tensor;
  }

  /// The arrays that the launch wrote. A hand-written kernel declares no outputs, so they are found
  /// from the memory that the report lists as written.
  [[nodiscard]] std::vector<nb::handle> written_in(const npu::Report& report) const {
    std::vector<nb::handle> written;
    for (const std::span<const char> memory : report.written) {
      for (const auto& [array, start] : starts_) {
        if (start >= memory.data() && start < memory.data() + memory.size())
          written.push_back(array);
      }
    }
    return written;
  }

 private:
  std::deque<Loan> loans_;
  std::vector<std::pair<nb::handle, const char*>> starts_;
};

Argument argument_from(nb::handle given, const std::string& name, Loans& loans) {
  if (given.is_none()) return nullptr;
  if (nb::isinstance<CoreKernel::Workspace>(given)) return nb::cast<CoreKernel::Workspace>(given);
  if (nb::bytes bytes; nb::try_cast(given, bytes, false))
    return std::string(bytes.c_str(), bytes.size());
  if (nb::isinstance<nb::float_>(given))
    return Scalar::from_real(DType::Float64, nb::cast<double>(given));
  if (nb::isinstance<nb::int_>(given)) {
    if (std::int64_t value = 0; nb::try_cast(given, value))
      return Scalar::from_integer(DType::Int64, value);
    if (std::uint64_t value = 0; nb::try_cast(given, value))
      return Scalar::from_integer(DType::UInt64, value);
    throw UserError("does not fit in 64 bits");
  }
  if (!nb::isinstance<nb::list>(given)) return loans.borrow_on_host(given);
  std::vector<npu::Shaped> tensors;
  for (const nb::handle tensor : given)
    tensors.push_back(npu::shaped(loans.borrow_on_host(tensor), name));
  return tensors;
}

npu::Report launch_on_cores(const CoreKernel& kernel, const nb::list& given, std::int64_t blocks,
                            std::uint64_t tiling_key, npu::Options options, std::int64_t threads,
                            std::int64_t local_bytes) {
  options.thread_setup = {local_bytes, threads != 0, {threads}, {blocks}};
  Loans loans;
  std::vector<Argument> arguments;
  for (const nb::handle argument : given) {
    const std::string name = text("argument {}", arguments.size() + 1);
    try {
      arguments.push_back(argument_from(argument, name, loans));
    } catch (const UserError& error) {
      throw UserError(text("{} of {} {}", name, kernel.name(), error.what()));
    }
  }
  npu::Report report = [&] {
    const nb::gil_scoped_release release;
    return kernel.launch(arguments, blocks, tiling_key, options);
  }();
  note_writes(loans.written_in(report));
  return report;
}

void bind_timeline(nb::module_& module) {
  using npu::Timeline;
  module.attr("TIMELINE_CAVEAT") = npu::kTimelineCaveat;
  nb::class_<Timeline>(module, "CoreTimeline")
      .def_ro("cycles", &Timeline::cycles)
      .def_ro("bound", &Timeline::bound)
      .def_ro("is_partial", &Timeline::is_partial)
      .def("perfetto", [](const Timeline& timeline) { return as_bytes(to_perfetto(timeline)); })
      .def("rates",
           [](const Timeline& timeline) {
             std::vector<std::tuple<std::string_view, double, bool, std::string_view>> rates;
             for (const npu::Rate& rate : timeline.rates.all())
               rates.emplace_back(rate.name, rate.value, rate.is_guess, rate.meaning);
             return rates;
           })
      .def("lanes",
           [](const Timeline& timeline) {
             std::vector<std::tuple<std::string, std::string_view, double>> lanes;
             for (int core = 0; core < count(timeline.cores); ++core) {
               for (int pipe = 0; pipe < npu::kPipes; ++pipe) {
                 const Timeline::Lane& lane = timeline.cores[core][pipe];
                 if (!lane.spans.empty())
                   lanes.emplace_back(timeline.name_of_core(core),
                                      name_of(static_cast<npu::Pipe>(pipe)), lane.busy);
               }
             }
             return lanes;
           })
      .def("critical_path", [](const Timeline& timeline) {
        std::vector<std::tuple<nb::bytes, int, std::string, std::string_view, double>> path;
        for (const Timeline::Share& share : timeline.critical_path) {
          const auto& [name, where] = timeline.traces->calls[share.call];
          path.emplace_back(as_bytes(where.file), where.line, name, name_of(share.pipe),
                            share.cycles);
        }
        return path;
      });
}

void bind_report(nb::module_& module) {
  using npu::Report;
  using Count = std::int64_t;
  nb::class_<Report>(module, "CoreReport")
      .def("__init__",
           [](Report* self, const std::string& kernel, const tiling::Chip& chip) {
             new (self) Report{kernel, chip, npu::Checking::Off};
           })
      .def("json", [](const Report& report) { return as_bytes(to_json(report.findings)); })
      .def("html", [](const Report& report) { return as_bytes(to_html(report)); })
      .def("summary", npu::summary_of)
      .def("timeline", npu::timeline_of, nb::call_guard<nb::gil_scoped_release>())
      .def("texts",
           [](const Report& report) {
             std::vector<nb::bytes> texts;
             for (const npu::Finding& finding : report.findings)
               texts.push_back(as_bytes(to_text(finding)));
             return texts;
           })
      .def("calls",
           [](const Report& report) {
             std::vector<std::tuple<size_t, std::string_view, std::string_view, Count>> calls;
             for (size_t core = 0; core < report.cores.size(); ++core) {
               for (const auto& some : report.cores[core].calls) {
                 calls.emplace_back(core, name_of(some.pipe), some.name, some.count);
               }
             }
             return calls;
           })
      .def("cores",
           [](const Report& report) {
             std::vector<std::tuple<Count, Count, Count, Count>> cores;
             for (const npu::Usage& core : report.cores) {
               cores.emplace_back(core.bytes[index_of(npu::Pipe::Mte2)].read,
                                  core.bytes[index_of(npu::Pipe::Mte3)].written, core.local_bytes,
                                  core.full_barriers);
             }
             return cores;
           })
      .def("traffic", [](const Report& report) {
        std::vector<std::tuple<std::string, Count, Count>> traffic;
        for (const auto& memory : report.global) {
          traffic.emplace_back(memory.name, memory.traffic.read, memory.traffic.written);
        }
        return traffic;
      });
}

}  // namespace

void bind_core_model(nb::module_& module) {
  bind_timeline(module);
  bind_report(module);
  nb::class_<npu::Options>(module, "CheckOptions")
      .def("__init__", [](npu::Options* self, std::string_view checking,
                          const toolchain::Words& enable, const toolchain::Words& suppress) {
        npu::Options options;
        options.checking = npu::parse_checking(checking);
        options.read_environment();
        for (const std::string& rule : enable) options.enable(rule);
        for (const std::string& pattern : suppress) options.suppress(pattern);
        new (self) npu::Options(std::move(options));
      });
  nb::class_<CoreKernel::Workspace>(module, "Workspace").def(nb::init<std::int64_t>());
  nb::class_<CoreKernel>(module, "CoreKernel")
      .def("__init__",
           [](CoreKernel* self, const Path& file, const std::string& entry,
              const toolchain::Words& arguments, const toolchain::Words& flags,
              const tiling::Chip& chip) {
             const nb::gil_scoped_release release;
             new (self) CoreKernel({file, entry, arguments, flags, chip});
           })
      .def_prop_ro("name", &CoreKernel::name)
      .def_prop_ro("parameters", &CoreKernel::parameters)
      .def("launch", launch_on_cores);

  module.attr("FIND_ZERO_DIVISORS") = toolchain::kFindZeroDivisors;
  module.attr("NO_AUTOMATIC_ORDER") = toolchain::kNoAutomaticOrder;
  module.def("ascendc_flags", toolchain::ascendc_flags)
      .def("device_flags", toolchain::device_flags)
      .def("implied_dtype_flags", ops::implied_dtype_flags)
      .def("link_flags", toolchain::link_flags)
      .def("rewrite_ascendc",
           [](const nb::bytes& source) {
             return as_bytes(toolchain::rewrite_ascendc({source.c_str(), source.size()}).text);
           })
      .def("watching_flags",
           [](const nb::bytes& rewritten, const toolchain::Words& given) {
             return toolchain::watching_flags({rewritten.c_str(), rewritten.size()}, given);
           })
      .def("kernel_entries",
           [](const nb::bytes& source) {
             std::vector<std::tuple<std::string, std::string>> entries;
             for (const auto& entry :
                  toolchain::rewrite_ascendc({source.c_str(), source.size()}).entries) {
               if (entry.template_parameters.empty())
                 entries.emplace_back(entry.name, entry.parameters);
             }
             return entries;
           })
      .def("rules", [] {
        std::vector<std::tuple<std::string_view, std::string_view, std::string_view>> rules;
        for (const npu::RuleInfo& rule : npu::rules())
          rules.emplace_back(rule.statement, rule.on_device, rule.fix);
        return rules;
      });
}

}  // namespace tilewright::python
