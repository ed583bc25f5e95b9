#include "targets/cuda/lines.h"

#include <algorithm>
#include <limits>

#include "base/check.h"
#include "prelude/cuda/launch.h"
#include "targets/common/source.h"

namespace tilewright::cuda {

using namespace plan;
using namespace targets;

namespace {

/// A team shares the lines if there are fewer than kEnoughLines, and each is longer than
/// kShortLine. Otherwise each thread takes whole lines, since sharing costs several barriers and
/// more work.
constexpr int kEnoughLines = 2048;
constexpr int kShortLine = 256;
constexpr int kScratchAlignment = 64;

/// Cuts a call into as many lines as it can, since lines run in parallel. Scans and sorts need
/// their whole lines. A scatter's lines run along its indexed axis, and a gather's are single
/// elements.
LibraryCall with_short_lines(LibraryCall call) {
  if (call.node.op == ir::Op::Scan || call.node.op == ir::Op::Sort) return call;
  call.outer.push_back(call.line);
  call.line = {{Symbol::Kind::Axis, call.node.type.rank()}, 1, 1};
  // Where positions repeat, a scatter's order decides the result.
  const Symbol indexed{Symbol::Kind::Axis, call.node.get<ir::Indexed>().axis};
  const auto ordered = std::ranges::find(call.outer, indexed, &Axis::symbol);
  if (call.node.op == ir::Op::Scatter && ordered != call.outer.end()) {
    call.line = *ordered;
    call.outer.erase(ordered);
  }
  return call;
}

/// How many consecutive lines of a scatter have the same positions, and so can share one sort.
Index lines_alike(const LibraryCall& call, Index Axis::* size) {
  Index alike = 1;
  for (auto axis = call.outer.rbegin(); call.positions && axis != call.outer.rend(); ++axis) {
    if (mentions(call.positions->address, axis->symbol)) break;
    alike = alike * (*axis).*size;
  }
  return alike;
}

void locate_point(const std::vector<Axis>& axes, const std::string& number, Writer& out) {
  const std::vector<Index> counts = sizes_of(axes);
  for (size_t i = 0; i < axes.size(); ++i)
    out.line("const i64 {} = {};", axes[i].symbol, digit_of(number, counts, i));
}

/// Writes the call in which the whole team shares the lines. See prelude/cuda/long_lines.h.
void write_shared(const Plan& plan, const LibraryCall& call, const std::string& team,
                  const std::string& scratch, const std::string& site, Writer& out) {
  const auto declare = [&](std::string_view name, const Access& access) {
    out.open("const auto {} = [&](i64 line) {", name);
    locate_point(call.outer, "line", out);
    out.line("return {};", line_of(plan, call, access));
    out.close("};");
  };
  declare("to", call.to);
  declare("from", call.from);
  const std::string start = text("{}, {}, {}", team, scratch, product(sizes_of(call.outer)));
  const std::string_view type = info(plan.buffers.at(call.to.buffer).dtype).prelude_name;
  if (call.node.op == ir::Op::Scan) {
    out.line("scan_lines<{}, {}>({}, to, from, {});", combiner_of(call), type, start,
             call.line.extent);
  } else if (call.node.op == ir::Op::Sort) {
    out.line("sort_lines</*descending=*/{}>({}, to, from, {}, {});",
             literal(call.node.get<ir::Sort>().descending), start, call.line.extent, call.limit);
  } else {
    declare("positions", *call.positions);
    out.line("scatter_lines<{}, {}>({}, /*alike=*/{}, to, from, positions, {}, {});",
             combiner_of(call), type, start, lines_alike(call, &Axis::extent), call.line.extent,
             indexing_of(call, site));
  }
}

}  // namespace

LineSchedule::LineSchedule(LibraryCall library_call)
    : call(with_short_lines(std::move(library_call))) {
  const Index lines = product(capacities_of(call.outer));
  const Index length =
      call.node.op == ir::Op::Sort ? bound_at_launch(call.limit).value_or(0) : call.line.capacity;
  // The merge sort numbers a line's elements as INT32.
  is_shared = less(lines, kEnoughLines) * less(kShortLine, length) *
              less(length, std::numeric_limits<std::int32_t>::max());
  const bool is_scan = call.node.op == ir::Op::Scan;
  const Index places = is_scan ? ceil_div(length, prelude::kScanChunk) : length;
  threads = lines * max(is_shared * places, 1);
  // Two arrays, of 64-bit totals or of 32-bit positions.
  const Index bytes = lines / lines_alike(call, &Axis::capacity) * places * (is_scan ? 16 : 8);
  scratch_bytes = is_shared * ceil_div(bytes, kScratchAlignment) * kScratchAlignment;
}

void open_points(const std::vector<Axis>& axes, const std::string& team, Writer& out) {
  out.open("for (i64 task = {}.thread(); task < {}; task += {}.threads()) {", team,
           product(sizes_of(axes)), team);
  locate_point(axes, "task", out);
}

void write_lines(const Plan& plan, const LineSchedule& schedule, const std::string& team,
                 const std::string& scratch, const std::string& site, Writer& out) {
  if (schedule.is_shared != 0) {
    schedule.is_shared == 1 ? out.open("{") : out.open("if ({}) {", schedule.is_shared);
    write_shared(plan, schedule.call, team, scratch, site, out);
    if (schedule.is_shared == 1) return out.close();
    out.reopen("} else {");
  }
  open_points(schedule.call.outer, team, out);
  out.line("{}", call_of(plan, schedule.call, site));
  out.close();
  if (schedule.is_shared != 0) out.close();
}

}  // namespace tilewright::cuda
