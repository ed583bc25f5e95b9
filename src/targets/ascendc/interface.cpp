// The interface of the operator that a program becomes: its names, its inputs and outputs, and its
// tiling data.
#include <algorithm>
#include <cctype>

#include "base/check.h"
#include "targets/ascendc/writer.h"
#include "targets/common/source.h"

namespace tilewright::ascendc {
namespace {

using namespace plan;

/// C++'s keywords, and what the kernel's file declares beside its entry.
constexpr std::string_view kTakenNames =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await "
    "co_return co_yield compl concept const const_cast consteval constexpr constinit continue "
    "decltype default delete do double dynamic_cast else enum explicit export extern false "
    "float for friend goto half if inline int long main mutable namespace new noexcept not "
    "not_eq nullptr operator or or_eq private protected public register reinterpret_cast "
    "requires return short signed sizeof static static_assert static_cast std struct switch "
    "template this thread_local throw true try tw typedef typeid typename union unsigned using "
    "virtual void volatile while xor xor_eq ";

std::string camel_case(std::string_view name) {
  std::string result;
  bool starts_word = true;
  for (const char letter : targets::sanitise(name)) {
    if (letter != '_') result += starts_word ? static_cast<char>(std::toupper(letter)) : letter;
    starts_word = letter == '_';
  }
  return result.empty() || std::isdigit(result[0]) != 0 ? "Kernel" + result : result;
}

}  // namespace

void Accesses::add(const Nest& nest) {
  for (const Output& output : nest.outputs) written.insert(output.buffer);
  for (const Product& product : nest.products)
    read.insert({product.left.access.buffer, product.right.access.buffer});
  for (ExprId id = 0; id < count(nest.exprs); ++id) {
    // A product's sums are the core's own, and the nest itself keeps them in order.
    if (std::holds_alternative<ir::Load>(nest.exprs[id].attributes) &&
        std::ranges::count(nest.products, id, &Product::expr) == 0)
      read.insert(nest.exprs[id].buffer());
  }
}

void Accesses::add(const Schedule& schedule, const Step& step) {
  walk({step}, [&](const Step& one) {
    if (const auto* run = std::get_if<Run>(&one.kind)) add(schedule.plan.nests[run->nest]);
    if (const auto* scalar = std::get_if<ir::Read>(&one.kind)) read.insert(scalar->buffer);
    if (const auto* window = std::get_if<Window>(&one.kind))
      add(schedule.plan.nests[schedule.window_nests.at(window->buffer)[1]]);
  });
}

Interface::Interface(const ir::Program& program, const Schedule& schedule, std::string_view name)
    : type(name.empty() ? camel_case(program.name) + "Custom" : camel_case(name)),
      entry(snake_case(type)) {
  if (kTakenNames.find(' ' + entry + ' ') != std::string_view::npos)
    throw UserError(
        text("an operator cannot be called {}, since C++ needs the name '{}'", type, entry));
  Accesses touched;
  for (const Step& step : schedule.plan.steps) touched.add(schedule, step);
  // A store whose address depends on data leaves the rest of the tensor unchanged, so that tensor
  // is an input too.
  for (const Nest& nest : schedule.plan.nests) {
    for (const Output& output : nest.outputs) {
      if (any_symbol(output.address, [](Symbol one) { return one.kind == Symbol::Kind::Read; }))
        touched.read.insert(output.buffer);
    }
  }
  const auto has = [&](const std::set<ir::BufferId>& buffers, ir::BufferId argument) {
    return std::ranges::any_of(buffers, [&](ir::BufferId id) {
      return schedule.plan.buffers.at(id).base.value_or(id) == argument;
    });
  };
  std::set<Symbol> symbols;
  for (ir::BufferId id = 0; id < program.argument_count(); ++id) {
    if (has(touched.read, id) || !has(touched.written, id)) inputs.push_back(id);
    if (has(touched.written, id)) outputs.push_back(id);
    // These names also appear in capitals in macros such as DTYPE_X, so they must differ in more
    // than case.
    std::string own = snake_case(targets::sanitise(program.buffers[id].name));
    if (own.empty() || std::isalpha(own[0]) == 0) own.insert(0, "tensor");
    while (std::ranges::count(names, own) != 0) own += to_text(id);
    names.push_back(own);
    for (const Index& size : program.declared_shapes[id]) symbols.merge(symbols_in(size));
    for (const Index& stride : schedule.plan.layout.strides[id]) symbols.merge(symbols_in(stride));
  }
  fields.assign(symbols.begin(), symbols.end());
  for (int id = 0; id < count(schedule.choices.definitions()); ++id)
    fields.push_back({Symbol::Kind::Tiling, id});
}

std::string tiling_struct(const Interface& interface) {
  Writer out;
  out.line(
      "// The n are the sizes of dynamic axes, any s are strides, and the t are the host's "
      "choices.");
  out.open("struct {}TilingData {", interface.type);
  out.line("int64_t blocks;");
  for (const Symbol field : interface.fields) out.line("int64_t {};", field);
  out.close("};");
  return out.str();
}

}  // namespace tilewright::ascendc
