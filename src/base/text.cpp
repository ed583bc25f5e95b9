#include "base/text.h"

#include <array>
#include <cctype>
#include <charconv>

namespace tilewright {
namespace {

template <class Real>
std::string shortest(Real number) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr};
}

}  // namespace

std::string to_text(double number) { return shortest(number); }
std::string to_text(float number) { return shortest(number); }

std::string fill_holes(std::string_view pattern, std::initializer_list<std::string> values) {
  std::string result;
  for (const std::string& value : values) {
    const size_t hole = pattern.find("{}");
    result.append(pattern.substr(0, hole)).append(value);
    pattern = hole == std::string_view::npos ? "" : pattern.substr(hole + 2);
  }
  return result.append(pattern);
}

std::string snake_case(std::string_view type) {
  const auto is_upper = [&](size_t i) { return std::isupper(type[i] & 0xff) != 0; };
  std::string name;
  for (size_t i = 0; i < type.size(); ++i) {
    const bool starts_word =
        i > 0 && is_upper(i) && type[i - 1] != '_' &&
        (!is_upper(i - 1) || (i + 1 < type.size() && std::islower(type[i + 1] & 0xff) != 0));
    if (starts_word) name += '_';
    name += static_cast<char>(std::tolower(type[i] & 0xff));
  }
  return name;
}

std::string json_string(std::string_view content) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string result = "\"";
  for (const char letter : content) {
    if (letter == '"' || letter == '\\') result += '\\';
    if ((letter & 0xe0) == 0) {
      result += {'\\', 'u', '0', '0', kDigits[letter >> 4], kDigits[letter & 15]};
    } else {
      result += letter;
    }
  }
  return result + '"';
}

std::string count_of(long long count, std::string_view noun) {
  return text("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void Writer::append(std::string_view line) {
  if (!line.empty()) text_.append(2 * static_cast<size_t>(depth_), ' ').append(line);
  text_ += '\n';
}

void Writer::close(std::string_view closing) {
  --depth_;
  if (!closing.empty()) append(closing);
}

void Writer::reopen(std::string_view between) {
  close(between);
  ++depth_;
}

}  // namespace tilewright
