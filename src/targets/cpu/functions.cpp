#include "targets/cpu/functions.h"

#include <algorithm>
#include <cctype>
#include <functional>

#include "base/text.h"

namespace tilewright::cpu {
namespace {

/// Replaces each word of some C++, which must have no strings in it.
std::string rename_words(std::string_view source,
                         const std::function<std::string(std::string_view)>& rename) {
  const auto is_in_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  std::string result;
  for (const auto* next = source.begin(); next != source.end();) {
    const auto* const start = std::find_if(next, source.end(), is_in_word);
    result.append(next, start);
    next = std::find_if_not(start, source.end(), is_in_word);
    result += rename({start, next});
  }
  return result;
}

/// For a name that is numbered across the whole plan, such as "temporary12", its letters. A kind
/// that is missing here does no harm, except that equal steps which have one no longer share a
/// function.
std::string_view numbered_kind(std::string_view word) {
  // Loop counters, values that were read, pitches, aliases, and the three kinds of buffer.
  constexpr std::string_view kKinds[] = {"j", "r", "w", "p", "local", "temporary", "window"};
  const std::string_view letters = word.substr(0, word.find_first_of("0123456789"));
  return letters != word && std::ranges::count(kKinds, letters) > 0 ? letters : "";
}

}  // namespace

void Functions::share_pointer(const std::string& name, std::string_view element,
                              std::string expression) {
  shared_[name] = {element, std::move(expression)};
}

void Functions::share_integer(const std::string& name, std::string expression) {
  shared_[name] = {"", std::move(expression)};
}

std::string Functions::call_of(const std::string& body, const Offsets& offsets) {
  std::vector<std::string> parameters{"const Launch& launch"};
  std::vector<std::string> arguments{"launch"};
  std::string casts;
  std::map<std::string_view, std::string> names;
  const std::string renamed = rename_words(body, [&](std::string_view word) {
    if (const auto known = names.find(word); known != names.end()) return known->second;
    const size_t number = names.size();
    const auto shared = shared_.find(word);
    if (shared == shared_.end()) {
      const std::string_view kind = numbered_kind(word);
      return kind.empty() ? std::string(word) : names[word] = text("{}{}", kind, number);
    }
    const auto& [element, expression] = shared->second;
    const auto offset = offsets.find(word);
    arguments.push_back(
        offset == offsets.end() || offset->second == 0
            ? expression
            : text("reinterpret_cast<{}*>({}) + {}", element, expression, offset->second));
    if (element.empty()) {
      parameters.push_back(text("i64 integer{}", number));
      return names[word] = text("integer{}", number);
    }
    parameters.push_back(text("void* memory{}", number));
    casts +=
        text("  auto* const buffer{} = static_cast<{}*>(memory{});\n", number, element, number);
    return names[word] = text("buffer{}", number);
  });

  const std::string definition = "(" + join(parameters) + ") {\n" + casts + renamed + "}\n\n";
  const auto [entry, is_new] = numbers_.try_emplace(definition, numbers_.size());
  if (is_new) {
    declarations_.push_back(text("void step{}({});", entry->second, join(parameters)));
    definitions_.push_back(text("void step{}{}", entry->second, definition));
  }
  return text("step{}({});", entry->second, join(arguments));
}

}  // namespace tilewright::cpu
