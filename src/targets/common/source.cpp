#include "targets/common/source.h"

#include <algorithm>
#include <cmath>

#include "base/check.h"

namespace tilewright::targets {

using namespace plan;

std::string sanitise(std::string_view name) {
  std::string result(name.substr(0, 64));
  std::ranges::replace_if(
      result,
      [](char c) {
        return !((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9'));
      },
      '_');
  return result;
}

std::string pointer_name(const Plan& plan, ir::BufferId buffer) {
  const Storage& storage = plan.buffers.at(buffer);
  // The prefix keeps an argument apart from keywords, from our names and from its namesakes.
  return storage.workspace_offset || storage.kept ? storage.name
                                                  : text("p{}_{}", buffer, sanitise(storage.name));
}

std::string literal(const Scalar& value) {
  if (!is(value.dtype(), kFloats)) {
    if (value.dtype() == DType::Int64 && value.integer() == lowest_of(DType::Int64))
      return "kLowest<i64>";
    return to_text(value) + (is(value.dtype(), kUnsignedIntegers) ? "U" : "");
  }
  const std::string sign = std::signbit(value.real()) ? "-" : "";
  if (std::isnan(value.real())) return sign + "kNaN";
  if (std::isinf(value.real())) return sign + "kInfinity";
  const std::string digits = to_text(value);
  return digits + (digits.find_first_of(".e") == std::string::npos ? ".0" : "") +
         (value.dtype() == DType::Float64 ? "" : "F");
}

std::string pointer_to(const Plan& plan, ir::BufferId buffer, const Index& address) {
  std::string base = pointer_name(plan, buffer);
  if (address == 0) return base;
  const std::string offset = to_text(address);
  return text(offset.find('-') == std::string::npos ? "{} + {}" : "{} + ({})", base, offset);
}

std::string combiner_name(ir::Op combine) {
  std::string name = to_text(combine);
  name[0] = static_cast<char>(name[0] - 'a' + 'A');
  return name;
}

std::string digit_of(const std::string& number, std::span<const Index> counts, size_t place) {
  if (counts[place] == 1) return "0";
  const auto grouped = [](const Index& index) {
    return text(index.constant() ? "{}" : "({})", index);
  };
  std::string digit = number;
  if (const Index inner = product(counts.subspan(place + 1)); inner != 1)
    digit += " / " + grouped(inner);
  if (product(counts.first(place)) != 1) digit += " % " + grouped(counts[place]);
  return digit;
}

std::string line_of(const Plan& plan, const LibraryCall& library_call, const Access& access) {
  const Symbol along = library_call.line.symbol;
  return text("Line<{}>{{}, {}}", info(plan.buffers.at(access.buffer).dtype).prelude_name,
              pointer_to(plan, access.buffer, substitute(access.address, along, 0)),
              slope(access.address, along));
}

std::string combiner_of(const LibraryCall& library_call) {
  const ir::Node& node = library_call.node;
  if (node.op == ir::Op::Scan) return combiner_name(node.get<ir::Reduce>().combine);
  const auto& combine = node.get<ir::Indexed>().combine;
  return combine ? combiner_name(*combine) : "Replace";
}

std::string indexing_of(const LibraryCall& library_call, const std::string& site) {
  return text("Indexing{{}, {}, {}, launch.fault, {}}", library_call.indexed_stride,
              library_call.limit, literal(library_call.node.get<ir::Indexed>().allows_negative),
              site);
}

std::string call_of(const Plan& plan, const LibraryCall& library_call, const std::string& site,
                    std::string_view sort) {
  const auto line = [&](const Access& access) { return line_of(plan, library_call, access); };
  const ir::Node& node = library_call.node;
  const std::string lines = text("{}, {}", line(library_call.to), line(library_call.from));
  const Index& length = library_call.line.extent;
  if (node.op == ir::Op::Scan)
    return text("scan_line<{}>({}, {});", combiner_of(library_call), lines, length);
  if (node.op == ir::Op::Sort) {
    return text("{}</*descending=*/{}>({}, {}, {});", sort,
                literal(node.get<ir::Sort>().descending), lines, length, library_call.limit);
  }
  const std::string function = node.op == ir::Op::Gather
                                   ? "gather_line"
                                   : text("scatter_line<{}>", combiner_of(library_call));
  return text("{}({}, {}, {}, {});", function, lines, line(*library_call.positions), length,
              indexing_of(library_call, site));
}

void write_includes(const Plan& plan, std::string_view target, Writer& out, bool shares_code) {
  // Past this many instructions of inlined math, compile time matters more than the calls would.
  constexpr int kMostInlinedMath = 200;
  constexpr int kLeastMathCost = 16;
  int math = 0;
  std::set<std::string_view> headers;
  for (const Nest& nest : plan.nests) {
    int own = 0;
    for (const Expr& expr : nest.exprs) {
      const ir::OpInfo& row = info(expr.op);
      own += row.cost >= kLeastMathCost ? row.cost : 0;
      if (!row.header.empty()) headers.insert(row.header);
    }
    math = shares_code ? std::max(math, own) : math + own;
  }
  for (const LibraryCall& library_call : plan.library_calls) {
    if (library_call.node.op != ir::Op::Pack) headers.insert("lines");
  }
  if (math > kMostInlinedMath) out.line("#define TW_OUTLINE_MATH");
  out.line("#include <tilewright/prelude/{}.h>", target);
  for (const std::string_view header : headers)
    out.line("#include <tilewright/prelude/{}.h>", header);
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

std::string memory_of(const Plan& plan, ir::BufferId buffer, std::string_view workspace) {
  const Storage& storage = plan.buffers.at(buffer);
  if (storage.workspace_offset) return text("{} + {}", workspace, *storage.workspace_offset);
  if (storage.base) return pointer_name(plan, *storage.base);
  return storage.kept ? text("launch.kept[{}]", *storage.kept)
                      : text("launch.arguments[{}]", buffer);
}

void declare_buffers(const Plan& plan, const std::optional<Symbol>& loop,
                     std::string_view workspace, std::string_view cast, Writer& out) {
  const std::set<ir::BufferId> windows = plan.windows();
  for (const auto& [id, storage] : plan.buffers) {
    if (storage.private_to != loop) continue;
    out.line("auto* const {}{} = {}<{}*>({});  // [{}]", pointer_name(plan, id),
             windows.contains(id) ? "_copy" : "", cast, info(storage.dtype).prelude_name,
             memory_of(plan, id, workspace), join(storage.shape));
  }
}

void write_window_choice(const Plan& plan, const Window& window, Writer& out) {
  const Storage& storage = plan.buffers.at(window.buffer);
  const std::string& name = storage.name;
  const std::vector<Index> dense = ir::row_major_strides(storage.shape);
  out.line("const bool {}_inside = {};", name, window.points_at_source);
  out.line("auto* const {} = {}_inside ? {} : {}_copy;", name, name,
           pointer_to(plan, window.source.buffer, window.source.address), name);
  for (size_t i = 0; i < dense.size(); ++i) {
    if (!is_pitch(storage.strides[i])) continue;
    out.line("const i64 {} = {}_inside ? {} : {};", storage.strides[i], name, window.axes[i].stride,
             dense[i]);
  }
}

void write_steps(const Plan& plan, const Steps& steps, Writer& out, Dialect& dialect) {
  const Overloaded write{
      [&](const Run& run) { dialect.write_nest(run.nest); },
      [&](const Invoke& invoke) { dialect.write_library_call(invoke.library_call); },
      [&](const Window& window) { dialect.write_window(window); },
      [&](const ir::Read& read) {
        dialect.before_read(read);
        const Storage& storage = plan.buffers.at(read.buffer);
        Index inside = 1;
        for (size_t axis = 0; axis < read.position.size(); ++axis) {
          inside = inside * less(-1, read.position[axis]) *
                   less(read.position[axis], storage.shape[axis]);
        }
        out.line("const i64 {} = {} ? i64({}[{}]) : 0;", read.symbol, inside,
                 pointer_name(plan, read.buffer), storage.address_of(read.position));
      },
      [&](const ir::Warn& warn) {
        out.line("if ({}) launch.warn({});", warn.condition, warn.warning);
      },
      [&](const Loop& loop) {
        if (dialect.write_loop(loop)) return;
        out.open("for (i64 {} = 0; {} < {}; ++{}) {", loop.counter, loop.counter, loop.trips,
                 loop.counter);
        dialect.start_iteration(loop);
        write_steps(plan, loop.body, out, dialect);
        out.close();
      },
      [&](const Branch& branch) {
        out.open("if ({}) {", branch.condition);
        write_steps(plan, branch.then, out, dialect);
        if (!branch.otherwise.empty()) out.reopen("} else {");
        write_steps(plan, branch.otherwise, out, dialect);
        out.close();
      },
  };
  for (const Step& step : steps) {
    const bool is_one_line =
        std::holds_alternative<ir::Read>(step.kind) || std::holds_alternative<ir::Warn>(step.kind);
    if (&step != steps.data() && !is_one_line) out.line("");
    std::visit(write, step.kind);
    dialect.after(step);
  }
}

}  // namespace tilewright::targets
