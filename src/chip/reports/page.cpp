// The report of a launch, as HTML.

#include "base/check.h"
#include "chip/launch.h"

namespace tilewright::npu {
namespace {

constexpr size_t kMostCoresShown = 128;
constexpr int kContextLines = 2;

constexpr std::string_view kStyle = R"(
:root { color-scheme: light dark; --line: #8884; --faint: #8881; --error: #d33; --warning: #c80;
  --VECIN: #3b82c4; --VECOUT: #3a9b6c; --VECCALC: #9a6fc4; }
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
)";

std::string escaped(std::string_view content) {
  std::string result;
  for (const char letter : content) {
    const bool is_special = std::string_view("&<>\"'").find(letter) != std::string_view::npos;
    result += is_special ? text("&#{};", int{letter}) : std::string(1, letter);
  }
  return result;
}

std::string grouped(std::int64_t number) {
  std::string digits = tilewright::to_text(number);
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, ",");
  return digits;
}

float percent(std::int64_t part, std::int64_t whole) {
  return whole == 0 ? 0 : 100 * static_cast<float>(part) / static_cast<float>(whole);
}

class Page {
 public:
  explicit Page(const Report& report) : report_(report) {}

  std::string write() {
    constexpr std::array kChecking{"unchecked", "checked", "checked strictly"};
    const std::string kernel = escaped(report_.kernel);
    out_.line(R"(<!doctype html><html lang="en"><meta charset="utf-8"><title>{}</title>)", kernel);
    out_.line(R"(<meta name="viewport" content="width=device-width"><style>{}</style>)", kStyle);
    out_.line("<h1>{}</h1><p>{} on Tilewright's model of the {}, {}.</p>", kernel,
              count_of(count(report_.cores), "block"), report_.chip.name,
              kChecking[static_cast<size_t>(report_.checking)]);
    out_.line("<h2>Findings</h2><p>{}.</p>", escaped(summary_of(report_)));
    for (const Finding& finding : report_.findings) write_finding(finding);
    write_local_memory();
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

  /// The first `texts` columns hold text, and the others numbers.
  void open_table(std::initializer_list<std::string> headings, int texts) {
    out_.line(R"(<div class="wide"><table><tr>{}</tr>)",
              join(headings, "", [&](const auto& heading) {
                return text("<th{}>{}</th>", texts-- > 0 ? R"( class="text")" : "", heading);
              }));
  }
  void close_table() { out_.line("</table></div>"); }

  void write_local_memory() {
    std::int64_t used = 0;
    for (const auto& buffer : report_.buffers) used = std::max(used, buffer.range.last);
    const std::int64_t size = report_.chip.local_bytes;
    const std::int64_t whole = std::max(used, size);
    out_.line(
        R"(<h2>Local memory</h2><p>The fullest core uses {} of {} bytes.</p><div class="map">)",
        grouped(used), grouped(size));
    for (int number = 0; const auto& buffer : report_.buffers) {
      out_.line(R"x(<div style="left:{}%;width:{}%;background:var(--{})" title="{}">{}</div>)x",
                percent(buffer.range.first, whole),
                percent(buffer.range.last - buffer.range.first, whole), buffer.position,
                buffer.description, ++number);
    }
    if (used > size)
      out_.line(R"(<div class="limit" style="left:{}%"></div>)", percent(size, whole));
    out_.line("</div>");
    open_table({"Buffer", "Declared", "Source", "Offset", "Bytes"}, 3);
    for (int number = 0; const auto& buffer : report_.buffers) {
      std::string source = source_line(buffer.declared);
      source.erase(0, source.find_first_not_of(" \t"));
      const std::string place = to_text(buffer.declared);
      out_.line(
          R"x(<tr><td class="text"><span class="key" style="background:var(--{})"></span> {} {})x"
          R"(<td class="text"><code>{}</code><td class="text"><code>{}</code><td>{}<td>{})",
          buffer.position, ++number, buffer.position, escaped(place.substr(place.rfind('/') + 1)),
          escaped(source), grouped(buffer.range.first),
          grouped(buffer.range.last - buffer.range.first));
    }
    close_table();
  }

  void write_global_memory() {
    out_.line("<h2>Global memory</h2>");
    open_table({"Allocation", "Bytes", "Read", "Written"}, 1);
    for (const auto& memory : report_.global) {
      if (memory.traffic.read + memory.traffic.written == 0) continue;
      out_.line(R"(<tr><td class="text">{}<td>{}<td>{}<td>{})", escaped(memory.name),
                grouped(memory.bytes), grouped(memory.traffic.read),
                grouped(memory.traffic.written));
    }
    close_table();
  }

  void write_pipes() {
    out_.line("<h2>By pipe</h2>");
    open_table({"Pipe", "Calls", "Operations", "Bytes read", "Bytes written"}, 2);
    for (int i = 0; i < kWorkingPipes; ++i) {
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
      out_.line(
          R"(<tr><td class="text">{}<td class="text" style="white-space:normal">{}<td>{}<td>{}<td>{})",
          name_of(pipe),
          join(calls, ", ",
               [](const auto& some) {
                 return text("{}&nbsp;&times;{}", escaped(some.first), grouped(some.second));
               }),
          grouped(operations), grouped(traffic.read), grouped(traffic.written));
    }
    close_table();
  }

  void write_cores() {
    using Row = std::array<std::int64_t, kWorkingPipes + 3>;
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
    open_table({"Core", "S operations", "V operations", "MTE2 operations", "MTE3 operations",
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
    close_table();
  }

  const Report& report_;
  Writer out_;
};

}  // namespace

std::string to_html(const Report& report) { return Page(report).write(); }

}  // namespace tilewright::npu
