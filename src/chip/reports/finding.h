#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "base/text.h"
#include "base/visibility.h"
#include "chip/reports/rules.h"
#include "tilewright/error.h"
#include "tilewright/npu/operands.h"

namespace tilewright::npu {

using tilewright::to_text;

enum class Level : std::uint8_t { Warning, Error };

inline SourceLocation location_of(Site site) { return {site.file, site.line}; }

struct Note {
  SourceLocation where;
  std::string message;
};

/// A report that one source line breaks one rule, however many times it does so.
struct Finding {
  Rule rule = Rule::Unmodelled;
  Level level = Level::Error;
  SourceLocation where;
  std::string message;
  std::vector<Note> notes = {};
  /// The cores on which it occurred. The message describes the first.
  std::vector<int> cores = {};
  std::int64_t times = 1;
};

/// Merges findings with the same rule and line, and keeps them in the order of their first
/// occurrence.
class Findings {
 public:
  /// Returns true if the finding is new, or is an error that replaces a warning.
  bool add(const Finding& finding);
  /// If a finding at least this severe exists for the rule and line, counts another occurrence and
  /// returns true. The caller can then skip building the message.
  bool repeat(Rule rule, Level level, Site site);

  [[nodiscard]] const std::vector<Finding>& all() const { return findings_; }
  /// Null if there is none.
  [[nodiscard]] Finding* find(Rule rule, Site site);

 private:
  std::vector<Finding> findings_;
  std::map<std::tuple<Rule, int, std::string>, size_t, std::less<>> places_;
};

std::string to_text(const SourceLocation& where);
std::string_view name_of(Level level);
/// The text of a line, or "" if the file cannot be read.
std::string source_line(const SourceLocation& where);
/// "on core 3", or "96 times, on cores 0-7".
std::string occurrences(const Finding& finding);

/// The finding in the style of a compiler's diagnostic.
TW_FOR_BINDINGS std::string to_text(const Finding& finding);
TW_FOR_BINDINGS std::string to_json(std::span<const Finding> findings);

}  // namespace tilewright::npu
