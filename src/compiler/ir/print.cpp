#include "compiler/ir/print.h"

#include "base/check.h"

namespace tilewright::ir {
namespace {

std::string attribute_text(const Program& program, const Attributes& attributes) {
  static constexpr std::string_view kModes[] = {"",      " rint",  " round", " floor",
                                                " ceil", " trunc", " odd"};
  return std::visit(
      Overloaded{
          [](std::monostate) { return std::string(); },
          [](const Scalar& value) { return text(" {}", value); },
          [](const Iota& iota) {
            return iota.axis == kNoAxis ? text(" {}", iota.start)
                                        : text(" {} along {}", iota.start, iota.axis);
          },
          [&](const Load& load) { return text(" {}", program.buffers[load.buffer].name); },
          [](const View& view) { return text(" at [{}]", join(view.offsets)); },
          [](const Arrange& arrange) {
            return text(" as [{}]", join(arrange.sources, ", ", [](int axis) {
                          return axis == kNoAxis ? "_" : text("{}", axis);
                        }));
          },
          [](const Strided& strided) {
            return text(" from [{}] along [{}] by [{}]", join(strided.offsets),
                        join(strided.sources), join(strided.steps));
          },
          [](const Concat& concat) { return text(" along {}", concat.axis); },
          [](const Panels& panels) {
            return text(" in panels of {} by {}", panels.depth_group, panels.columns);
          },
          [](const Cast& cast) {
            return text("{}{}", kModes[static_cast<int>(cast.mode)],
                        cast.overflow == Overflow::Saturate ? " saturating" : "");
          },
          [](const Sort& sort) {
            return text(" along {}{}", sort.axis, sort.descending ? " descending" : "");
          },
          [](const Indexed& indexed) {
            return text(" along {}{}", indexed.axis,
                        indexed.combine ? text(" by {}", *indexed.combine) : "");
          },
          [&](const Exchange& exchange) {
            return text(" for {} with [{}]", program.exchanges[exchange.site].operation,
                        join(exchange.words));
          },
          [](const Reduce& reduce) {
            return text(" by {} along {}{}", reduce.combine, reduce.axis,
                        reduce.chunk == 0 ? "" : text(" in runs of {}", reduce.chunk));
          },
      },
      attributes);
}

void print_block(const Program& program, const Block& block, Writer& out) {
  const auto name = [&](BufferId buffer) { return program.buffers[buffer].name; };
  const Overloaded print{
      [&](const Define& define) {
        const Node& node = program.nodes[define.value];
        const std::string args =
            join(node.args, ",", [](ValueId arg) { return text(" %{}", arg); });
        out.line("%{}: {} = {}{}{}", define.value, node.type, node.op, args,
                 attribute_text(program, node.attributes));
      },
      [&](const Store& store) {
        out.line("store %{} to {} at [{}]", store.value, name(store.buffer), join(store.offsets));
      },
      [&](const Read& read) {
        out.line("{} = {}[{}]", read.symbol, name(read.buffer), join(read.position));
      },
      [&](const Warn& warn) {
        out.line("warn of line {} if {}", program.warnings[warn.warning].where.line,
                 warn.condition);
      },
      [&](const Loop& loop) {
        out.open("{}for {} < {} {", loop.parallel ? "parallel " : "", loop.counter, loop.trips);
        print_block(program, loop.body, out);
        out.close();
      },
      [&](const Branch& branch) {
        out.open("if {} {", branch.condition);
        print_block(program, branch.then, out);
        if (!branch.otherwise.empty()) out.reopen("} else {");
        print_block(program, branch.otherwise, out);
        out.close();
      },
  };
  for (const Statement& statement : block) std::visit(print, statement.kind);
}

}  // namespace

std::string to_text(const Type& type) {
  return text("{}[{}]", type.dtype, join(type.dims, ", ", [](const Dim& dim) {
                return dim.extent == dim.capacity ? text("{}", dim.extent)
                                                  : text("{} of {}", dim.extent, dim.capacity);
              }));
}

std::string describe_attributes(const Program& program, const Node& node) {
  return attribute_text(program, node.attributes);
}

std::string to_text(const Program& program) {
  Writer out;
  out.open("kernel {} {", program.name);
  for (BufferId id = 0; id < count(program.buffers); ++id) {
    const Buffer& buffer = program.buffers[id];
    const std::string_view kind = buffer.is_constant              ? "constant"
                                  : id < program.argument_count() ? "argument"
                                  : buffer.kept                   ? "kept"
                                                                  : "local";
    out.line("{} {}: {}{}", kind, buffer.name, Type::full(buffer.dtype, buffer.shape),
             buffer.base ? " over " + program.buffers[*buffer.base].name : "");
  }
  for (const Requirement& requirement : program.requirements)
    out.line("require {}", requirement.holds);
  print_block(program, program.body, out);
  out.close();
  return out.str();
}

}  // namespace tilewright::ir
