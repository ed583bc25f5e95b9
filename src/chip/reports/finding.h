#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "base/text.h"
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

/// A broken rule. It stands for every time that one line broke it.
struct Finding {
  Rule rule = Rule::Unmodelled;
  Level level = Level::Error;
  SourceLocation where;
  std::string message;
  std::vector<Note> notes = {};
  std::vector<int> cores = {};  ///< The message describes the first.
  std::int64_t times = 1;
};

/// Folds findings by rule and line, and keeps them in the order of their first occurrence.
class Findings {
 public:
  /// An error takes the place of a warning. Gives whether the finding told anything new.
  bool add(const Finding& finding);
  /// Counts a repeat, if there is already such a finding: the text need not be built again.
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

/// As a compiler would print it.
std::string to_text(const Finding& finding);
std::string to_json(std::span<const Finding> findings);

}  // namespace tilewright::npu
