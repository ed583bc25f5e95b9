// Library calls and windows, as calls of the prelude.
#include "base/check.h"
#include "targets/common/source.h"
#include "targets/cpu/writer.h"

namespace tilewright::cpu {

namespace {

std::string call_of_pack(const Plan& plan, const LibraryCall& pack) {
  const Symbol depth = pack.line.symbol;
  const auto first = [&](const Access& access) {
    return pointer_to(plan, access.buffer, substitute(access.address, depth, 0));
  };
  return text("launch.products->of_{}.pack({}, {}, {{}, {}, {}, false}, {}, {});",
              info(pack.node.type.dtype).prelude_name, first(pack.to),
              plan.buffers.at(pack.to.buffer).strides.back(), first(pack.from), pack.indexed_stride,
              slope(pack.from.address, depth),
              min(pack.limit - pack.outer.back().position() * kPackedColumns, kPackedColumns),
              pack.line.extent);
}

void write_exchange(const Plan& plan, const LibraryCall& exchange, Writer& out) {
  const auto& [site, words] = exchange.node.get<ir::Exchange>();
  const auto& [buffer, address] = exchange.from;
  const Symbol along = exchange.line.symbol;
  out.open("{");
  out.line("const i64 words[] = {{}};", join(words));
  out.line("launch.exchange(launch.exchanger, {}, words, {}, {}, {});", site,
           pointer_to(plan, buffer, substitute(address, along, 0)), slope(address, along),
           pointer_to(plan, exchange.to.buffer, 0));
  out.close();
}

}  // namespace

bool sorts_in_vectors(const Plan& plan, const LibraryCall& library_call) {
  return library_call.node.op == ir::Op::Sort &&
         bytes_of(plan.buffers.at(library_call.from.buffer).dtype) <= 4;
}

void write_library_call_body(const Plan& plan, const LibraryCall& library_call,
                             const std::string& site, Writer& out) {
  if (library_call.node.op == ir::Op::Exchange) return write_exchange(plan, library_call, out);
  const std::vector<Index> counts = sizes_of(library_call.outer);
  // Lines that must run in order claim to cost nothing, which keeps them on one thread.
  out.open("parallel_for(launch, {}, /*cycles=*/{}, [=](i64 first, i64 last) {", product(counts),
           library_call.ordered ? 0 : library_call.cycles(&Axis::extent));
  out.open("for (i64 task = first; task < last; ++task) {");
  for (size_t i = 0; i < counts.size(); ++i)
    out.line("const i64 {} = {};", library_call.outer[i].symbol, digit_of("task", counts, i));
  out.line("{}", library_call.node.op == ir::Op::Pack
                     ? call_of_pack(plan, library_call)
                     : call_of(plan, library_call, site,
                               sorts_in_vectors(plan, library_call) ? "sort_line_in_vectors"
                                                                    : "sort_line"));
  out.close();
  out.line("isa::finish_vector_work();");
  out.close("});");
}

void write_window_body(const Plan& plan, const Window& window, Writer& out) {
  const Storage& storage = plan.buffers.at(window.buffer);
  const std::string& name = storage.name;
  const std::vector<Index> dense = ir::row_major_strides(storage.shape);
  write_window_choice(plan, window, out);
  std::vector<std::string> axes;
  for (size_t i = 0; i < dense.size(); ++i) {
    const auto& [extent, first, last, stride] = window.axes[i];
    axes.push_back(text("{{}, {}, {}, {}, {}}", extent, first, last, dense[i], stride));
  }
  out.open("if (!{}_inside) {", name);
  out.line("const WindowAxis axes[] = {{}};", join(axes));
  out.line("fill_window({}, {}, {}, axes, {});", name, pointer_name(plan, window.source.buffer),
           window.source.address, axes.size());
  out.close();
}

}  // namespace tilewright::cpu
