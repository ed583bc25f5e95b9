// The report of a launch, as HTML.

#include "base/check.h"
#include "chip/reports/html.h"

namespace tilewright::npu {
namespace {

constexpr size_t kMostCoresShown = 128;
constexpr int kContextLines = 2;

constexpr std::string_view kStyle = R"(
:root { color-scheme: light dark; --line: #8884; --faint: #8881; --error: #d33; --warning: #c80;
  --VECIN: #3b82c4; --VECOUT: #3a9b6c; --VECCALC: #9a6fc4;
  --S: #888; --V: #9a6fc4; --MTE2: #3b82c4; --MTE3: #3a9b6c; --M: #d9822b; --MTE1: #35a5b5; --FIX: #c4587a; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem; }
h1 { margin-bottom: 0; overflow-wrap: anywhere; } h2 { margin-top: 2rem; } h3 { font-size: 1rem; margin: 0; }
.wide { overflow-x: auto; } table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .2rem .7rem; border-bottom: 1px solid var(--line); text-align: right; white-space: nowrap; }
.text { text-align: left; } code, pre { font: 13px/1.45 ui-monospace, monospace; }
td.bar { background: linear-gradient(90deg, #3b82c455 var(--share), transparent 0); }
.finding { border-left: 4px solid var(--level); background: var(--faint); padding: .7rem 1rem; margin: 1rem 0; }
.error { --level: var(--error); } .warning { --level: var(--warning); } .level { color: var(--level); }
.finding p { margin: .5rem 0 .2rem; overflow-wrap: anywhere; } pre { margin: 0; overflow-x: auto; }
mark { background: color-mix(in srgb, var(--level) 22%, transparent); color: inherit; }
.map { position: relative; height: 3rem; background: var(--faint); outline: 1px solid var(--line); margin: 1rem 0; }
.map div { position: absolute; height: 100%; min-width: 2px; color: white; overflow: hidden; line-height: 3rem;
  text-align: center; box-shadow: inset -1px 0 Canvas; }
.map .limit { background: var(--error); width: 2px; } .key { display: inline-block; width: .8em; height: .8em; }
td.source { max-width: 34rem; overflow: hidden; text-overflow: ellipsis; } summary { cursor: pointer; margin: 1rem 0; }
.lanes { display: grid; grid-template-columns: max-content 1fr max-content; gap: 3px .7rem; align-items: center; margin: 1rem 0; }
.lanes b { grid-column: 1 / -1; margin-top: .4rem; } .lanes svg { width: 100%; height: 1.3rem; background: var(--faint); }
.lanes rect:hover { fill: CanvasText; } .axis { display: flex; justify-content: space-between; font-size: 13px; }
)";

class Page {
 public:
  explicit Page(const Report& report) : report_(report) {}

  std::string write() {
    constexpr std::array kChecking{"unchecked", "checked", "checked strictly"};
    const std::string kernel = escaped(report_.kernel);
    out_.line(R"(<!doctype html><html lang="en"><meta charset="utf-8"><title>{}</title>)", kernel);
    out_.line(R"(<meta name="viewport" content="width=device-width"><style>{}</style>)", kStyle);
    out_.line("<h1>{}</h1><p>{} on Tilewright's model of the {}, {}.</p>", kernel,
              count_of(count(report_.cores), "core"), report_.chip.name,
              kChecking[static_cast<size_t>(report_.checking)]);
    out_.line("<h2>Findings</h2><p>{}.</p>", escaped(summary_of(report_)));
    for (const Finding& finding : report_.findings) write_finding(finding);
    if (report_.traces) write_timeline(report_, out_);
    for (int memory = 0; memory < kMemories; ++memory) write_memory(static_cast<Memory>(memory));
    write_global_memory();
    write_pipes();
    write_cores();
    out_.line("</html>");
    return out_.str();
  }

 private:
  void write_source(const SourceLocation& where, int context) {
    if (source_line(where).empty()) return;
    std::string lines;
    for (int line = std::max(where.line - context, 1); line <= where.line + context; ++line) {
      const std::string number = tilewright::to_text(line);
      const std::string shown = std::string(6 - std::min<size_t>(number.size(), 6), ' ') + number +
                                " | " + escaped(source_line({where.file, line}));
      lines += (line == where.line && context > 0 ? "<mark>" + shown + "</mark>" : shown) + "\n";
    }
    out_.line("<pre>{}</pre>", lines);
  }

  void write_finding(const Finding& finding) {
    const RuleInfo& rule = info(finding.rule);
    const bool is_rule = finding.rule != Rule::Unmodelled;
    out_.line(R"(<section class="finding {}"><h3><span class="level">{}{}:</span> {}</h3>)",
              name_of(finding.level), name_of(finding.level),
              is_rule ? text(", rule {}", number_of(finding.rule)) : "", escaped(finding.message));
    out_.line("<p><code>{}</code>, seen {}</p>", escaped(to_text(finding.where)),
              occurrences(finding));
    write_source(finding.where, kContextLines);
    for (const Note& note : finding.notes) {
      out_.line("<p><code>{}</code>: {}</p>", escaped(to_text(note.where)), escaped(note.message));
      write_source(note.where, 0);
    }
    if (is_rule) {
      out_.line("<p><b>On the device:</b> {}.<br><b>Usual fix:</b> {}.</p>",
                escaped(rule.on_device), escaped(rule.fix));
    }
    out_.line("</section>");
  }

  void write_memory(Memory memory) {
    std::vector<Report::LocalBuffer> buffers;
    std::int64_t used = 0;
    for (const auto& buffer : report_.buffers) {
      if (buffer.memory == memory) used = std::max(used, buffers.emplace_back(buffer).range.last);
    }
    const bool is_unified = memory == Memory::Unified;
    if (buffers.empty() && (!is_unified || !report_.buffers.empty())) return;
    const std::int64_t size = range_of(memory, report_.chip).last - start_of(memory);
    const std::int64_t whole = std::max(used, size);
    std::string heading(name_of(memory));
    heading[0] = static_cast<char>(std::toupper(heading[0]));
    out_.line(R"(<h2>{}</h2><p>The {} core uses {} of {} bytes.</p><div class="map">)", heading,
              is_unified ? "fullest" : "first cube", grouped(used), grouped(size));
    for (int number = 0; const auto& buffer : buffers) {
      out_.line(
          R"x(<div style="left:{}%;width:{}%;background:var(--{}, var(--M))" title="{}">{}</div>)x",
          percent(buffer.range.first, whole),
          percent(buffer.range.last - buffer.range.first, whole), buffer.position,
          buffer.description, ++number);
    }
    if (used > size)
      out_.line(R"(<div class="limit" style="left:{}%"></div>)", percent(size, whole));
    out_.line("</div>");
    open_table(out_, {"Buffer", "Declared", "Source", "Offset", "Bytes"}, 3);
    for (int number = 0; const auto& buffer : buffers) {
      out_.line(
          R"x(<tr><td class="text"><span class="key" style="background:var(--{}, var(--M))"></span> {} {}{}<td>{}<td>{})x",
          buffer.position, ++number, buffer.position, source_cells(buffer.declared),
          grouped(buffer.range.first), grouped(buffer.range.last - buffer.range.first));
    }
    close_table(out_);
  }

  void write_global_memory() {
    out_.line("<h2>Global memory</h2>");
    open_table(out_, {"Allocation", "Bytes", "Read", "Written"}, 1);
    for (const auto& memory : report_.global) {
      if (memory.traffic.read + memory.traffic.written == 0) continue;
      out_.line(R"(<tr><td class="text">{}<td>{}<td>{}<td>{})", escaped(memory.name),
                grouped(memory.bytes), grouped(memory.traffic.read),
                grouped(memory.traffic.written));
    }
    close_table(out_);
  }

  void write_pipes() {
    out_.line("<h2>By pipe</h2>");
    open_table(out_, {"Pipe", "Calls", "Operations", "Bytes read", "Bytes written"}, 2);
    for (int i = 0; i < kPipes; ++i) {
      const auto pipe = static_cast<Pipe>(i);
      std::map<std::string_view, std::int64_t> calls;
      std::int64_t operations = 0;
      Traffic traffic;
      for (const Usage& core : report_.cores) {
        for (const Usage::Calls& some : core.calls) {
          if (some.pipe == pipe) calls[some.name] += some.count;
        }
        operations += core.operations(pipe);
        traffic = {traffic.read + core.bytes[i].read, traffic.written + core.bytes[i].written};
      }
      if (operations == 0 && is_cubes_own(pipe)) continue;
      out_.line(
          R"(<tr><td class="text">{}<td class="text" style="white-space:normal">{}<td>{}<td>{}<td>{})",
          name_of(pipe),
          join(calls, ", ",
               [](const auto& some) {
                 return text("{}&nbsp;&times;{}", escaped(some.first), grouped(some.second));
               }),
          grouped(operations), grouped(traffic.read), grouped(traffic.written));
    }
    close_table(out_);
  }

  void write_cores() {
    using Row = std::array<std::int64_t, 7>;
    std::vector<Row> rows;
    Row most{};
    for (const Usage& core : report_.cores) {
      rows.push_back({core.operations(Pipe::S), core.operations(Pipe::V),
                      core.operations(Pipe::Mte2), core.operations(Pipe::Mte3),
                      core.bytes[index_of(Pipe::Mte2)].read, core.bytes[index_of(Pipe::V)].written,
                      core.bytes[index_of(Pipe::Mte3)].written});
      std::ranges::transform(most, rows.back(), most.begin(), std::ranges::max);
    }
    out_.line("<h2>By core</h2>");
    if (rows.size() > kMostCoresShown)
      out_.line("<p>The first {} of {}.</p>", kMostCoresShown, rows.size());
    open_table(out_,
               {"Core", "S operations", "V operations", "MTE2 operations", "MTE3 operations",
                "Bytes loaded", "Bytes computed", "Bytes stored"},
               0);
    for (size_t core = 0; core < std::min(rows.size(), kMostCoresShown); ++core) {
      std::string cells;
      for (size_t i = 0; i < most.size(); ++i) {
        cells += text(R"(<td class="bar" style="--share:{}%">{})", percent(rows[core][i], most[i]),
                      grouped(rows[core][i]));
      }
      out_.line("<tr><td>{}{}", core, cells);
    }
    close_table(out_);
  }

  const Report& report_;
  Writer out_;
};

}  // namespace

std::string to_html(const Report& report) { return Page(report).write(); }

}  // namespace tilewright::npu
