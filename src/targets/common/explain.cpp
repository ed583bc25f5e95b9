#include "targets/common/explain.h"

#include <algorithm>

#include "base/check.h"

namespace tilewright::targets {
namespace {

using ir::Op;

/// Such as " (model.py, lines 7 to 9)".
std::string source_lines(const Nest& nest) {
  std::map<std::string, std::set<int>> lines;
  for (const Expr& expr : nest.exprs) {
    const std::string& file = expr.where.file;
    if (!file.empty()) lines[file.substr(file.rfind('/') + 1)].insert(expr.where.line);
  }
  const std::string listed = join(lines, "; ", [](const auto& entry) {
    const auto& [file, numbers] = entry;
    return numbers.size() == 1
               ? text("{}, line {}", file, *numbers.begin())
               : text("{}, lines {} to {}", file, *numbers.begin(), *numbers.rbegin());
  });
  return listed.empty() ? "" : text(" ({})", listed);
}

}  // namespace

std::string operation_name(const Expr& expr) {
  if (expr.op != Op::Reduce) return to_text(expr.op);
  switch (std::get<ir::Reduce>(expr.attributes).combine) {
    case Op::Add: return "sum";
    case Op::Mul: return "prod";
    case Op::Maximum: return "amax";
    default: return "amin";
  }
}

std::string Explainer::run(std::string_view machine) {
  out_.line("{} on {}: {}", plan_.name, machine, count_of(count(plan_.nests), "nest"));
  describe(plan_.steps, 1);
  out_.line("In all, it reads {} bytes and writes {} bytes, with {} bytes of temporaries.", read_,
            written_, value_of(plan_.shared_bytes + plan_.private_bytes));
  if (plan_.private_bytes != 0)
    out_.line("Each further iteration that runs at once takes {} bytes more.",
              value_of(plan_.private_bytes));
  if (estimated_)
    out_.line(
        "These are estimates: both arms of a branch count, and loop indices and element reads "
        "are taken as 0.");
  return out_.str();
}

std::int64_t Explainer::value_of(const Index& index) {
  return evaluate(index, [&](Symbol symbol) {
    estimated_ |= symbol.kind == Symbol::Kind::Loop || symbol.kind == Symbol::Kind::Read;
    return symbol.kind == Symbol::Kind::Size ? sizes_[symbol.id] : 0;
  });
}

void Explainer::describe(const Steps& steps, std::int64_t repeats) {
  const Overloaded describe_step{
      [&](const Run& run) { describe_nest(run.nest, repeats); },
      [&](const Invoke& invoke) {
        describe_library_call(plan_.library_calls[invoke.library_call], repeats);
      },
      [&](const Window& window) {
        out_.line("{} is {}: {}", plan_.buffers.at(window.buffer).name,
                  plan_.buffers.at(window.source.buffer).name,
                  window.points_at_source == 0 ? "a box of it, copied"
                                               : "a box of it, copied only where it overhangs");
      },
      [&](const ir::Read& read) {
        out_.line("Read {} from {}", read.symbol, plan_.buffers.at(read.buffer).name);
      },
      [](const ir::Warn&) {},
      [&](const Loop& loop) {
        out_.open("Loop {} times over {}, {}", value_of(loop.trips), loop.counter,
                  loop.parallel ? "in parallel" : "in order");
        describe(loop.body, repeats * value_of(loop.trips));
        out_.close("");
      },
      [&](const Branch& branch) {
        estimated_ = true;
        out_.open("If {}", branch.condition);
        describe(branch.then, repeats);
        if (!branch.otherwise.empty()) out_.reopen("Otherwise");
        describe(branch.otherwise, repeats);
        out_.close("");
      },
  };
  for (const Step& step : steps) std::visit(describe_step, step.kind);
}

void Explainer::describe_library_call(const LibraryCall& library_call, std::int64_t repeats) {
  std::int64_t lines = 1;
  for (const Axis& axis : library_call.outer) lines *= value_of(axis.extent);
  const auto bytes = [&](const Access& access, const Index& length) {
    return std::pair(access.buffer,
                     lines * value_of(length) * bytes_of(plan_.buffers.at(access.buffer).dtype));
  };
  std::map<ir::BufferId, std::int64_t> reads{
      bytes(library_call.from,
            library_call.node.op == Op::Sort ? library_call.limit : library_call.line.extent)};
  if (library_call.positions)
    reads.insert(bytes(*library_call.positions,
                       mentions(library_call.positions->address, library_call.line.symbol)
                           ? library_call.line.extent
                           : 1));
  out_.open("A {} of {} of {}", library_call.node.op, count_of(lines, "line"),
            value_of(library_call.line.extent));
  out_.line("reads:  {}", tally(reads, repeats, read_));
  out_.line("writes: {}",
            tally({bytes(library_call.to, library_call.line.extent)}, repeats, written_));
  out_.close("");
}

void Explainer::describe_nest(int index, std::int64_t repeats) {
  const Nest& nest = plan_.nests[index];
  std::vector<std::string> operations;
  for (const Expr& expr : nest.exprs) {
    if (!expr.args.empty() || expr.op == Op::Matmul) operations.push_back(operation_name(expr));
  }
  out_.open("Nest {}{}", ++described_, source_lines(nest));
  out_.line("fused:  {}", operations.empty() ? "no arithmetic" : join(operations));
  describe_tiling(index);

  // An element counts once, since the later sweeps of a row find it in cache.
  std::map<ir::BufferId, std::int64_t> reads;
  std::map<ir::BufferId, std::int64_t> writes;
  const auto bytes_at = [&](ir::BufferId buffer, const Index& address) {
    const Storage& storage = plan_.buffers.at(buffer);
    return std::min(value_of(nest.volume(axes_in(address))), value_of(product(storage.shape))) *
           bytes_of(storage.dtype);
  };
  for (const Expr& expr : nest.exprs) {
    if (expr.op == Op::Load) reads[expr.buffer()] += bytes_at(expr.buffer(), expr.address);
  }
  for (const Product& product : nest.products) {
    for (const Access& access : {product.left.access, product.right.access}) {
      reads[access.buffer] += bytes_at(access.buffer, access.address) * value_of(product.depth);
    }
  }
  for (const Output& output : nest.outputs)
    writes[output.buffer] += bytes_at(output.buffer, output.address);
  out_.line("reads:  {}", tally(reads, repeats, read_));
  out_.line("writes: {}", tally(writes, repeats, written_));
  out_.close("");
}

std::string Explainer::tally(const std::map<ir::BufferId, std::int64_t>& traffic,
                             std::int64_t repeats, std::int64_t& total) const {
  if (traffic.empty()) return "nothing";
  return join(traffic, ", ", [&](const auto& entry) {
    total += repeats * entry.second;
    return text("{} ({} bytes)", plan_.buffers.at(entry.first).name, entry.second);
  });
}

void Explainer::describe_space(const Nest& nest, std::string_view remark) {
  const std::string extents =
      join(nest.outer, " x ", [&](const Axis& axis) { return to_text(value_of(axis.extent)); });
  if (!nest.reduced) return out_.line("space:  {} elements{}", extents, remark);
  out_.line("space:  {} rows of {}, each in {}", extents, value_of(nest.reduced->extent),
            count_of(count_sweeps(nest), "sweep"));
}

}  // namespace tilewright::targets
