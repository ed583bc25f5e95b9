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

bool has_much_math(const Plan& plan) {
  int cost = 0;
  for (const Nest& nest : plan.nests) {
    for (const Term& term : nest.terms)
      cost += info(term.op).cost >= kLeastMathCost ? info(term.op).cost : 0;
  }
  return cost > kMostInlinedMath;
}

void declare_symbols(const Plan& plan, int size_count, Writer& out) {
  for (int id = 0; id < size_count; ++id) out.line("const i64 n{} = launch.symbols[{}];", id, id);
  std::set<Symbol> symbols;
  for (const auto& [_, storage] : plan.buffers) {
    for (const Index& stride : storage.strides) symbols.merge(symbols_in(stride));
  }
  for (const Symbol symbol : symbols) {
    if (symbol.kind == Symbol::Kind::Stride)
      out.line("const i64 {} = launch.symbols[{}];", symbol, size_count + symbol.id);
  }
}

void declare_buffers(const Plan& plan, Writer& out) {
  for (const auto& [id, storage] : plan.buffers) {
    const std::string_view type = info(storage.dtype).prelude_name;
    const std::string value =
        storage.workspace_offset
            ? text("reinterpret_cast<{}*>(launch.workspace + {})", type, *storage.workspace_offset)
            : text("static_cast<{}*>(launch.arguments[{}])", type, id);
    out.line("auto* const {} = {};  // [{}]", pointer_name(plan, id), value, join(storage.shape));
  }
}

}  // namespace

std::string cpu_source(const Plan& plan, std::span<const CpuSchedule> schedules, int size_count) {
  Writer out;
  out.line("// The kernel '{}', as Tilewright compiles it for the CPU.", sanitise(plan.name));
  if (has_much_math(plan)) out.line("#define TW_OUTLINE_MATH");
  out.line("#include <tilewright/prelude/cpu.h>\n\nusing namespace tilewright::prelude;\n");
  out.open("extern \"C\" [[gnu::visibility(\"default\")]] void {}(const Launch& launch) {",
           kEntryPoint);
  declare_symbols(plan, size_count, out);
  declare_buffers(plan, out);
  write_steps(plan, plan.steps, out, [&](int nest) {
    out.line("");
    write_cpu_nest(plan, schedules[nest], out);
  });
  out.close();
  return out.str();
}

}  // namespace tilewright::codegen
