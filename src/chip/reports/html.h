// What the parts of a launch's page share.
#pragma once

#include "base/text.h"
#include "chip/launch.h"

namespace tilewright::npu {

inline std::string escaped(std::string_view content) {
  std::string result;
  for (const char letter : content) {
    const bool is_special = std::string_view("&<>\"'").find(letter) != std::string_view::npos;
    result += is_special ? text("&#{};", int{letter}) : std::string(1, letter);
  }
  return result;
}

inline std::string grouped(std::int64_t number) {
  std::string digits = tilewright::to_text(number);
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, ",");
  return digits;
}

inline float percent(std::int64_t part, std::int64_t whole) {
  return whole == 0 ? 0 : 100 * static_cast<float>(part) / static_cast<float>(whole);
}

/// The first `texts` columns hold text, and the others numbers.
inline void open_table(Writer& out, std::initializer_list<std::string> headings, int texts) {
  out.line(R"(<div class="wide"><table><tr>{}</tr>)", join(headings, "", [&](const auto& heading) {
             return text("<th{}>{}</th>", texts-- > 0 ? R"( class="text")" : "", heading);
           }));
}
inline void close_table(Writer& out) { out.line("</table></div>"); }

/// Two cells: the file's name with the line's number, and the line's text.
inline std::string source_cells(const SourceLocation& where) {
  std::string source = source_line(where);
  source.erase(0, source.find_first_not_of(" \t"));
  const std::string place = to_text(where);
  return text(R"(<td class="text"><code>{}</code><td class="text source"><code>{}</code>)",
              escaped(place.substr(place.rfind('/') + 1)), escaped(source));
}

void write_timeline(const Report& report, Writer& out);

}  // namespace tilewright::npu
