#include "codegen/cpu.h"

#include <algorithm>

#include "base/check.h"
#include "codegen/source.h"

namespace tilewright::codegen {

using namespace schedule;

namespace {

/// Past this many instructions of inlined math, compile time matters more than the calls would.
constexpr int kMostInlinedMath = 200;
constexpr int kLeastMathCost = 16;

class CpuWriter : Dialect {
 public:
  CpuWriter(const Plan& plan, std::span<const CpuSchedule> schedules)
      : plan_(plan), schedules_(schedules) {
    walk(plan.steps, [&](const Step& step) {
      if (const auto* window = std::get_if<Window>(&step.kind)) windows_.insert(window->buffer);
    });
  }

  std::string write(int size_count) {
    out_.line("// The kernel '{}', as Tilewright compiles it for the CPU.", sanitise(plan_.name));
    if (has_much_math()) out_.line("#define TW_OUTLINE_MATH");
    out_.line("#include <tilewright/prelude/cpu.h>");
    if (!plan_.routines.empty() || !windows_.empty())
      out_.line("#include <tilewright/prelude/lines.h>");
    if (std::ranges::any_of(plan_.nests, [](const Nest& nest) { return !nest.products.empty(); })) {
      out_.line("#include <tilewright/prelude/matmul.h>");
    }
    out_.line("\nusing namespace tilewright::prelude;\n");
    out_.open("extern \"C\" [[gnu::visibility(\"default\")]] void {}(const Launch& launch) {",
              kEntryPoint);
    declare_symbols(size_count);
    declare_buffers(std::nullopt, "launch.workspace");
    write_steps(plan_, plan_.steps, out_, *this);
    out_.close();
    return out_.str();
  }

 private:
  void write_nest(int index) override { write_cpu_nest(plan_, schedules_[index], out_); }
  void write_routine(int index) override { write_cpu_routine(plan_, index, out_); }
  void write_window(const Window& window) override { write_cpu_window(plan_, window, out_); }

  bool write_loop(const Loop& loop) override {
    if (!loop.parallel) return false;
    out_.open("parallel_loop(launch, {}, /*cycles=*/{}, [=](i64 first, i64 last) {", loop.trips,
              loop.trips * most_cycles(plan_, loop.body, schedules_));
    if (plan_.private_bytes != 0) out_.line("char* const workspace = launch.private_workspace();");
    declare_buffers(loop.counter, "workspace");
    out_.open("for (i64 {} = first; {} < last; ++{}) {", loop.counter, loop.counter, loop.counter);
    write_steps(plan_, loop.body, out_, *this);
    out_.close();
    out_.close("});");
    return true;
  }

  [[nodiscard]] bool has_much_math() const {
    int cost = 0;
    for (const Nest& nest : plan_.nests) {
      for (const Term& term : nest.terms)
        cost += info(term.op).cost >= kLeastMathCost ? info(term.op).cost : 0;
    }
    return cost > kMostInlinedMath;
  }

  void declare_symbols(int size_count) {
    for (int id = 0; id < size_count; ++id)
      out_.line("const i64 n{} = launch.symbols[{}];", id, id);
    std::set<Symbol> symbols;
    for (const auto& [_, storage] : plan_.buffers) {
      for (const Index& stride : storage.strides) symbols.merge(symbols_in(stride));
    }
    for (const Symbol symbol : symbols) {
      if (symbol.kind == Symbol::Kind::Stride)
        out_.line("const i64 {} = launch.symbols[{}];", symbol, size_count + symbol.id);
    }
  }

  void declare_buffers(const std::optional<Symbol>& loop, std::string_view workspace) {
    for (const auto& [id, storage] : plan_.buffers) {
      if (storage.private_to != loop) continue;
      std::string memory = text("launch.arguments[{}]", id);
      if (storage.base) memory = pointer_name(plan_, *storage.base);
      if (storage.workspace_offset) memory = text("{} + {}", workspace, *storage.workspace_offset);
      out_.line("auto* const {}{} = reinterpret_cast<{}*>({});  // [{}]", pointer_name(plan_, id),
                windows_.contains(id) ? "_copy" : "", info(storage.dtype).prelude_name, memory,
                join(storage.shape));
    }
  }

  const Plan& plan_;
  std::span<const CpuSchedule> schedules_;
  std::set<ir::BufferId> windows_;
  Writer out_;
};

}  // namespace

std::string cpu_source(const Plan& plan, std::span<const CpuSchedule> schedules, int size_count) {
  return CpuWriter(plan, schedules).write(size_count);
}

}  // namespace tilewright::codegen
