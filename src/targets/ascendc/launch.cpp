#include "targets/ascendc/launch.h"

#include "base/check.h"
#include "base/dump.h"
#include "chip/kernel.h"
#include "targets/ascendc/writer.h"
#include "targets/common/explain.h"

namespace tilewright::ascendc {
namespace {

struct Scheduled {
  Scheduled(const ir::Program& program, const ir::Layout& layout, std::string_view chip,
            std::string_view name = {})
      : dump(program.name, "ascendc"),
        schedule(program, layout, tiling::find_chip(chip)),
        interface(program, schedule, name) {}
  [[nodiscard]] std::string source() const {
    const std::string text = kernel_source(schedule, interface, tiling_struct(interface));
    Dump::write("source.cpp", [&] { return text; });
    return text;
  }

  Dump dump;
  Schedule schedule;
  Interface interface;
};

/// The host chooses the tiles for each launch, so a plan shows only what each nest covers.
class SpaceExplainer : public targets::Explainer {
 public:
  using Explainer::Explainer;

 private:
  void describe_tiling(int nest) override { describe_space(plan_.nests[nest]); }
};

void dump_plan(const Schedule& schedule, const targets::Call& call) {
  Dump::write("plan.txt",
              [&] { return SpaceExplainer(schedule.plan, call.sizes()).run(schedule.chip.name); });
}

/// All the bytes between a tensor's lowest element and its highest.
CoreKernel::Within memory_of(const TensorRef& tensor, std::string name) {
  if (is_empty(tensor)) return {{nullptr, 0, std::move(name)}, 0};
  const ByteSpan span = span_of(tensor);
  const std::int64_t offset = reinterpret_cast<std::int64_t>(tensor.data) - span.first;
  return {
      {static_cast<char*>(tensor.data) - offset, span.length, std::move(name), {}, tensor.writable},
      offset};
}

}  // namespace

std::string source(const ir::Program& program, const targets::Call& call, std::string_view chip) {
  const Scheduled scheduled(program, call.signature.layout(program), chip);
  dump_plan(scheduled.schedule, call);
  return scheduled.source();
}

npu::Report run(const ir::Program& program, const targets::Call& call,
                std::span<const TensorRef> arguments, std::string_view chip) {
  const Scheduled scheduled(program, call.signature.layout(program), chip);
  const Schedule& schedule = scheduled.schedule;
  const Interface& interface = scheduled.interface;

  dump_plan(schedule, call);

  std::vector<std::int64_t> choices;
  const auto value_of = [&](const Index& index) {
    return evaluate(index, [&](Symbol symbol) {
      if (symbol.kind == Symbol::Kind::Tiling) return choices[symbol.id];
      return call.symbols[symbol.id + (symbol.kind == Symbol::Kind::Stride ? call.size_count : 0)];
    });
  };
  for (const Index& choice : schedule.choices.definitions()) choices.push_back(value_of(choice));
  for (const ir::Requirement& one : schedule.requirements) {
    if (value_of(one.holds) == 0) throw UserError(program.where, one.complaint);
  }
  std::vector<std::int64_t> data{value_of(schedule.blocks)};
  for (const Symbol field : interface.fields) data.push_back(value_of(index_of(field)));

  std::vector<CoreKernel::Argument> given;
  for (const auto* ports : {&interface.inputs, &interface.outputs}) {
    for (const ir::BufferId id : *ports)
      given.emplace_back(memory_of(arguments[id], program.buffers[id].name));
  }
  given.emplace_back(CoreKernel::Workspace{value_of(schedule.workspace)});
  given.emplace_back(
      std::string(reinterpret_cast<const char*>(data.data()), data.size() * sizeof data[0]));
  npu::Options options;
  options.checking = npu::Checking::Strict;
  options.read_environment();
  const CoreKernel built({.file = text("<{}>", interface.entry),
                          .entry = interface.entry,
                          .template_arguments = {},
                          .flags = {},
                          .chip = schedule.chip,
                          .text = scheduled.source()});
  return built.launch(given, data[0], 0, options);
}

void export_operator(const ir::Program& program, const std::filesystem::path& folder,
                     std::string_view chip, std::string_view name) {
  const Scheduled scheduled(program, targets::Signature().layout(program), chip, name);
  const auto files = operator_files(program, scheduled.schedule, scheduled.interface);
  std::error_code error;
  if (std::filesystem::exists(folder, error) && !std::filesystem::is_empty(folder, error))
    throw UserError(text("'{}' already exists, and is not empty", folder.string()));
  for (const auto& [path, content] : files) {
    std::filesystem::create_directories((folder / path).parent_path(), error);
    if (!write_file(folder / path, content))
      throw UserError(text("cannot write '{}'", (folder / path).string()));
  }
}

}  // namespace tilewright::ascendc
