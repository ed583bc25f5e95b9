#include "chip/options.h"

#include <algorithm>
#include <charconv>
#include <sstream>

#include "base/check.h"
#include "runtime/settings.h"

namespace tilewright::npu {
namespace {

std::optional<int> parse_number(std::string_view digits) {
  int number = 0;
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.begin(), end, number);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

Rule parse_rule(std::string_view digits) {
  const int number = parse_number(digits).value_or(0);
  if (number < 1 || number >= count(rules())) {
    throw UserError(
        text("there is no rule '{}'; the rules are 1 to {}", digits, count(rules()) - 1));
  }
  return static_cast<Rule>(number);
}

bool comment_allows(const Finding& finding) {
  constexpr std::string_view kMarker = "tilewright: allow";
  std::string line = source_line(finding.where);
  const size_t marker = line.find(kMarker);
  if (marker == std::string::npos) return false;
  std::ranges::replace(line, ',', ' ');
  std::istringstream numbers(line.substr(marker + kMarker.size()));
  for (int number = 0; numbers >> number;) {
    if (number == number_of(finding.rule)) return true;
  }
  return false;
}

}  // namespace

Checking parse_checking(std::string_view word) {
  if (word == "off") return Checking::Off;
  if (word == "on") return Checking::On;
  if (word == "strict") return Checking::Strict;
  throw UserError(text("checking is 'off', 'on' or 'strict', not '{}'", word));
}

void Options::enable(std::string_view rule) { enabled_.set(number_of(parse_rule(rule))); }

void Options::suppress(std::string_view pattern) {
  const size_t first = pattern.find(':');
  Suppression suppression{parse_rule(pattern.substr(0, first)), "", std::nullopt};
  if (first != std::string_view::npos) {
    const std::string_view place = pattern.substr(first + 1);
    const size_t last = place.rfind(':');
    if (last != std::string_view::npos) suppression.line = parse_number(place.substr(last + 1));
    suppression.file = suppression.line ? place.substr(0, last) : place;
  }
  suppressions_.push_back(suppression);
}

void Options::read_environment() {
  patience =
      decltype(patience)(runtime::numeric_setting("TILEWRIGHT_HANG_TIMEOUT", patience.count()));
  for (const auto& [variable, add] : {std::pair("TILEWRIGHT_ENABLE", &Options::enable),
                                      std::pair("TILEWRIGHT_SUPPRESS", &Options::suppress)}) {
    std::istringstream list(runtime::setting(variable));
    try {
      for (std::string item; std::getline(list >> std::ws, item, ',');) (this->*add)(item);
    } catch (const UserError& error) {
      throw UserError(text("{}: {}", variable, error.what()));
    }
  }
}

bool Options::reports(Rule rule, Level level) const {
  const Reported when = info(rule).reported;
  if (checking == Checking::Off) return when == Reported::Always && level == Level::Error;
  return when != Reported::OnRequest || enabled_[number_of(rule)];
}

bool Options::suppresses(const Finding& finding) const {
  const auto matches = [&](const Suppression& suppression) {
    return suppression.rule == finding.rule &&
           (suppression.file.empty() ||
            ("/" + finding.where.file).ends_with("/" + suppression.file)) &&
           suppression.line.value_or(finding.where.line) == finding.where.line;
  };
  return std::ranges::any_of(suppressions_, matches) || comment_allows(finding);
}

}  // namespace tilewright::npu
