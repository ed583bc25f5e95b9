// Formatting of messages and emitted source. It stands in for std::format, which g++ 12 lacks. fmt
// would serve, but it is not on the Python package index, and a build may need nothing else.
#pragma once

#include <concepts>
#include <initializer_list>
#include <string>
#include <string_view>

#include "base/visibility.h"

namespace tilewright {

inline std::string to_text(std::string_view text) { return std::string(text); }
inline std::string to_text(const char* text) { return text; }
template <std::integral T>
std::string to_text(T number) {
  return std::to_string(number);
}
/// The fewest digits that read back as the same number.
std::string to_text(double number);
std::string to_text(float number);

TW_FOR_BINDINGS std::string fill_holes(std::string_view pattern,
                                       std::initializer_list<std::string> values);

/// Replaces each "{}" with the next argument.
template <class... Args>
std::string text(std::string_view pattern, const Args&... args) {
  return fill_holes(pattern, {to_text(args)...});
}

template <class Range, class Spell>
std::string join(const Range& items, std::string_view separator, const Spell& spell) {
  std::string result;
  std::string_view before;
  for (const auto& item : items) {
    result.append(before).append(spell(item));
    before = separator;
  }
  return result;
}

template <class Range>
std::string join(const Range& items, std::string_view separator = ", ") {
  return join(items, separator, [](const auto& item) { return to_text(item); });
}

/// "add_v2" for "AddV2", and "rms_norm" for "RMSNorm".
TW_FOR_BINDINGS std::string snake_case(std::string_view type);

/// The text in quotes, with what JSON needs escaped.
std::string json_string(std::string_view content);

/// "1 nest", "2 nests".
std::string count_of(long long count, std::string_view noun);

/// Lines of text, indented by their nesting.
class Writer {
 public:
  Writer() = default;
  explicit Writer(int depth) : depth_(depth) {}

  template <class... Args>
  void line(std::string_view pattern, const Args&... args) {
    append(text(pattern, args...));
  }
  /// Writes a line, and indents those that follow until `close`.
  template <class... Args>
  void open(std::string_view pattern, const Args&... args) {
    line(pattern, args...);
    ++depth_;
  }
  void close(std::string_view closing = "}");
  /// Closes one block and opens the next with the same line, as "} else {" does.
  void reopen(std::string_view between);

  [[nodiscard]] const std::string& str() const { return text_; }

 private:
  void append(std::string_view line);

  std::string text_;
  int depth_ = 0;
};

}  // namespace tilewright
