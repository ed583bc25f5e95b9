// The timeline's part of a launch's page.
#include <cmath>

#include "base/check.h"
#include "chip/reports/html.h"
#include "chip/timeline/timeline.h"

namespace tilewright::npu {
namespace {

/// Spans that are closer than this share of the whole are drawn as one, which keeps the page small.
constexpr double kFinestShare = 1.0 / 2000;
constexpr size_t kMostPathLines = 12;

float rounded(double value, double scale = 10) {
  return static_cast<float>(std::round(value * scale) / scale);
}

class TimelineSection {
 public:
  TimelineSection(const Timeline& timeline, Writer& out) : timeline_(timeline), out_(out) {}

  void write() {
    out_.line("<h2>Timeline</h2><p>About {} &micro;s, <b>bound by {}</b>. <i>{}</i></p>",
              rounded(timeline_.microseconds(timeline_.cycles), 100), timeline_.bound,
              kTimelineCaveat);
    if (timeline_.is_partial)
      out_.line("<p>It has only the first {} instructions of each core.</p>",
                grouped(Trace::kMostSteps));
    write_lanes();
    write_critical_path();
    write_rates();
  }

 private:
  [[nodiscard]] double share(double cycles) const { return 100 * cycles / timeline_.cycles; }

  void write_lanes() {
    const Topology& topology = timeline_.traces->topology;
    out_.line(
        R"(<p>The block that ends last, and how busy each pipe is. Point at a bar for its call.</p><div class="lanes">)");
    for (int core = 0; core < topology.cores(); ++core) {
      if (topology.group_of(core) != topology.group_of(timeline_.last_core)) continue;
      out_.line("<b>{}</b>", timeline_.name_of_core(core));
      for (const Pipe pipe :
           {Pipe::S, Pipe::Mte2, Pipe::Mte1, Pipe::V, Pipe::M, Pipe::Fix, Pipe::Mte3})
        write_lane(pipe, timeline_.cores[core][index_of(pipe)]);
    }
    out_.line(R"(<span></span><div class="axis">)");
    for (int quarter = 0; quarter <= 4; ++quarter)
      out_.line("<span>{} &micro;s</span>",
                rounded(timeline_.microseconds(timeline_.cycles * quarter / 4), 100));
    out_.line("</div></div>");
  }

  void write_lane(Pipe pipe, const Timeline::Lane& lane) {
    if (lane.spans.empty()) return;
    out_.line(
        R"x(<span>{}</span><svg viewBox="0 0 100 1" preserveAspectRatio="none" style="fill:var(--{})">)x",
        name_of(pipe), name_of(pipe));
    const double finest = kFinestShare * timeline_.cycles;
    bool is_pale = false;
    for (auto span = lane.spans.begin(); span != lane.spans.end(); is_pale = !is_pale) {
      const Timeline::Span first = *span;
      double end = first.end;
      for (++span;
           span != lane.spans.end() && span->start - end < finest && end - first.start < 4 * finest;
           ++span)
        end = span->end;
      const Traces::NamedCall& call = timeline_.traces->calls[first.call];
      out_.line(R"(<rect x="{}" width="{}" height="1"{}><title>{}, line {}</title></rect>)",
                rounded(share(first.start), 1000),
                rounded(share(std::max(end - first.start, finest)), 1000),
                is_pale ? R"( opacity=".75")" : "", escaped(call.name), call.where.line);
    }
    out_.line("</svg><span>{}%</span>", static_cast<int>(std::round(share(lane.busy))));
  }

  void write_critical_path() {
    out_.line("<p>The critical path, which is the chain of waits that ends last:</p>");
    open_table(out_, {"Call", "Pipe", "Line", "Source", "Share"}, 4);
    const std::span path = timeline_.critical_path;
    for (const Timeline::Share& part : path.first(std::min(path.size(), kMostPathLines))) {
      const Traces::NamedCall& call = timeline_.traces->calls[part.call];
      out_.line(
          R"(<tr><td class="text">{}<td class="text">{}{}<td class="bar" style="--share:{}%">{}%)",
          escaped(call.name), name_of(part.pipe), source_cells(call.where),
          rounded(share(part.cycles)), rounded(share(part.cycles)));
    }
    close_table(out_);
  }

  void write_rates() {
    out_.line(
        "<details><summary>The figures behind this estimate, which TILEWRIGHT_RATES can "
        "change</summary>");
    open_table(out_, {"Name", "Meaning", "From", "Value"}, 3);
    for (const Rate& rate : timeline_.rates.all()) {
      out_.line(
          R"(<tr><td class="text"><code>{}</code><td class="text">{}<td class="text">{}<td>{})",
          rate.name, escaped(rate.meaning),
          rate.is_overridden ? "you"
          : rate.is_guess    ? "a guess"
                             : "the vendor",
          rounded(rate.value, 100));
    }
    close_table(out_);
    out_.line("</details>");
  }

  const Timeline& timeline_;
  Writer& out_;
};

}  // namespace

void write_timeline(const Report& report, Writer& out) {
  const Timeline timeline = timeline_of(report);
  if (timeline.cycles > 0) TimelineSection(timeline, out).write();
}

}  // namespace tilewright::npu
