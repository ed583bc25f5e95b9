#include "chip/reports/finding.h"

#include <algorithm>
#include <fstream>

#include "base/text.h"

namespace tilewright::npu {
namespace {

std::string json_fields(const SourceLocation& where, const std::string& message) {
  return text(R"("file": {}, "line": {}, "message": {})", json_string(where.file), where.line,
              json_string(message));
}

std::string diagnostic(const SourceLocation& where, std::string_view kind,
                       const std::string& message) {
  std::string result = text("{}: {}: {}\n", to_text(where), kind, message);
  if (const std::string line = source_line(where); !line.empty()) {
    const std::string number = to_text(where.line);
    result +=
        text("{}{} | {}\n", std::string(5 - std::min<size_t>(number.size(), 5), ' '), number, line);
  }
  return result;
}

}  // namespace

bool Findings::add(const Finding& finding) {
  const auto [place, is_new] =
      places_.try_emplace({finding.rule, finding.where.line, finding.where.file}, findings_.size());
  if (is_new) {
    findings_.push_back(finding);
    return true;
  }
  Finding& known = findings_[place->second];
  if (finding.level > known.level) {
    known = finding;
    return true;
  }
  if (finding.level < known.level) return false;
  known.times += finding.times;
  for (const int core : finding.cores) {
    const auto later = std::ranges::lower_bound(known.cores, core);
    if (later == known.cores.end() || *later != core) known.cores.insert(later, core);
  }
  return false;
}

bool Findings::repeat(Rule rule, Level level, Site site) {
  Finding* const known = find(rule, site);
  if (known == nullptr || known->level < level) return false;
  if (known->level == level) ++known->times;
  return true;
}

Finding* Findings::find(Rule rule, Site site) {
  const auto place = places_.find(std::tuple(rule, site.line, std::string_view(site.file)));
  return place == places_.end() ? nullptr : &findings_[place->second];
}

std::string to_text(const SourceLocation& where) {
  return where.line == 0 ? where.file : text("{}:{}", where.file, where.line);
}

std::string_view name_of(Level level) { return level == Level::Error ? "error" : "warning"; }

std::string source_line(const SourceLocation& where) {
  std::ifstream file(where.file);
  std::string line;
  for (int number = 0; number < where.line; ++number) {
    if (!std::getline(file, line)) return "";
  }
  return line.erase(line.find_last_not_of(" \t\r") + 1);
}

std::string occurrences(const Finding& finding) {
  constexpr size_t kMostRanges = 6;
  const std::vector<int>& cores = finding.cores;
  std::vector<std::string> ranges;
  for (size_t first = 0, last = 0; first < cores.size(); first = ++last) {
    while (last + 1 < cores.size() && cores[last + 1] == cores[last] + 1) ++last;
    ranges.push_back(first == last ? to_text(cores[first])
                                   : text("{}-{}", cores[first], cores[last]));
  }
  if (ranges.size() > kMostRanges) {
    ranges.resize(kMostRanges);
    ranges.emplace_back("...");
  }
  const std::string place = cores.empty()
                                ? "at the launch"
                                : text("on core{} {}", cores.size() == 1 ? "" : "s", join(ranges));
  return finding.times == 1 ? place : text("{} times, {}", finding.times, place);
}

std::string to_text(const Finding& finding) {
  const bool is_rule = finding.rule != Rule::Unmodelled;
  std::string result = diagnostic(
      finding.where, name_of(finding.level),
      finding.message + (is_rule ? text(" [rule {}]", number_of(finding.rule)) : std::string()));
  result += text("  seen {}\n", occurrences(finding));
  for (const Note& note : finding.notes) {
    result += note.where.file.empty() ? text("  note: {}\n", note.message)
                                      : diagnostic(note.where, "note", note.message);
  }
  if (is_rule) {
    result += text("  on the device: {}\n  usual fix: {}\n", info(finding.rule).on_device,
                   info(finding.rule).fix);
  }
  return result;
}

std::string to_json(std::span<const Finding> findings) {
  const auto spell_note = [](const Note& note) {
    return "{" + json_fields(note.where, note.message) + "}";
  };
  const auto spell = [&](const Finding& finding) {
    return "\n {" +
           text(R"("rule": {}, "level": "{}", {}, "cores": [{}], "times": {}, "notes": [{}], )"
                R"("on_device": {}, "fix": {})",
                number_of(finding.rule), name_of(finding.level),
                json_fields(finding.where, finding.message), join(finding.cores), finding.times,
                join(finding.notes, ", ", spell_note), json_string(info(finding.rule).on_device),
                json_string(info(finding.rule).fix)) +
           "}";
  };
  return "[" + join(findings, ",", spell) + "\n]\n";
}

}  // namespace tilewright::npu
