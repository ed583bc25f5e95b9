#include "toolchain/ascendc_source.h"

#include <dlfcn.h>

#include <algorithm>
#include <cctype>
#include <iomanip>
#include <sstream>

#include "base/check.h"

namespace tilewright::toolchain {
namespace {

using Token = std::string_view;
constexpr size_t kEnd = std::string_view::npos;

bool is_letter(char c) {
  return std::isalnum(c & 0xff) != 0 || c == '_' || c == '$' || (c & 0x80) != 0;
}
bool is_name(Token token) {
  return !token.empty() && is_letter(token[0]) && is_letter(token.back());
}

size_t end_of_token(std::string_view source, size_t at) {
  const size_t first = at;
  const bool is_number = std::isdigit(source[at] & 0xff) != 0;
  while (at < source.size() && (is_letter(source[at]) || (is_number && source[at] == '\''))) ++at;
  if (at == source.size()) return at;
  const char quote = source[at];
  if (quote == '"' && at > first && source[at - 1] == 'R') {
    const std::string closing = text("){}\"", source.substr(at + 1, source.find('(', at) - at - 1));
    return std::min(source.find(closing, at), source.size() - closing.size()) + closing.size();
  }
  if (at > first) return at;
  if (quote != '"' && quote != '\'') return at + 1;
  for (++at; at < source.size() && source[at] != quote; ++at) at += source[at] == '\\' ? 1 : 0;
  return std::min(at + 1, source.size());
}

/// Splits source into names, literals and single punctuation characters. Skips line markers and
/// pragmas.
std::vector<Token> tokenise(std::string_view source) {
  std::vector<Token> tokens;
  for (size_t at = 0; (at = source.find_first_not_of(" \t\r\n", at)) != kEnd;) {
    if (source[at] == '#') {
      at = source.find('\n', at);
      continue;
    }
    tokens.push_back(source.substr(at, end_of_token(source, at) - at));
    at += tokens.back().size();
  }
  return tokens;
}

bool is_in_c_library(const std::string& name) {
  static void* const library = dlopen("libm.so.6", RTLD_LAZY);  // With libc, which it needs.
  return dlsym(library, name.c_str()) != nullptr;
}

class Rewriter {
 public:
  explicit Rewriter(std::string_view source) : source_(source), tokens_(tokenise(source)) {}

  AscendcSource run() {
    size_t statement = 0;
    for (size_t i = 0; i < tokens_.size(); ++i) {
      if (matches(i, {"<", "<", "<"}) && at(i - 1) != "operator") rewrite_launch(i);
      if (matches(i, {"__attribute__", "(", "(", ",", ")", ")"})) note_entry(statement, i + 6);
      note_names(i);
      if (at(i) == "{") {
        const size_t keyword = at(statement) == "inline" ? statement + 1 : statement;
        scopes_.push_back(
            at(keyword) == "namespace" && i > keyword + 1 ? spell(keyword + 1, i) + "::" : "");
      }
      if (at(i) == "}" && !scopes_.empty()) scopes_.pop_back();
      if (at(i) == "{" || at(i) == "}" || at(i) == ";") statement = i + 1;
    }
    size_t copied = 0;
    for (const auto& [index, replacement] : replacements_) {
      const size_t place = tokens_[index].data() - source_.data();
      result_.text.append(source_.substr(copied, place - copied)).append(replacement);
      copied = place + tokens_[index].size();
    }
    result_.text.append(source_.substr(copied));
    return std::move(result_);
  }

 private:
  [[nodiscard]] Token at(size_t i) const { return i < tokens_.size() ? tokens_[i] : Token(); }
  [[nodiscard]] bool matches(size_t i, std::initializer_list<Token> wanted) const {
    return std::ranges::all_of(wanted, [&](Token token) { return at(i++) == token; });
  }

  /// The text of the tokens from `first` up to `last`, on one line.
  [[nodiscard]] std::string spell(size_t first, size_t last) const {
    std::string result;
    for (size_t i = first; i < last && i < tokens_.size(); ++i) {
      if (i > first && tokens_[i - 1].end() != tokens_[i].begin()) result += ' ';
      result += tokens_[i];
    }
    return result;
  }

  /// The index of the bracket `other` that matches the one at `i`. `step` is 1 to search forwards,
  /// and -1 to search backwards.
  [[nodiscard]] size_t matching_bracket(size_t i, Token other, int step) const {
    const Token own = at(i);
    for (int depth = 0; i < tokens_.size(); i += step) {
      depth += at(i) == own ? 1 : at(i) == other ? -1 : 0;
      if (depth == 0) break;
    }
    return i;
  }

  void rewrite_launch(size_t open) {
    size_t close = open + 3;
    while (close < tokens_.size() && at(close) != ";" && !matches(close, {">", ">", ">", "("}))
      ++close;
    size_t first = open - 1;
    if (at(first) == ">") first = matching_bracket(first, "<", -1) - 1;
    if (at(first) == ")") first = matching_bracket(first, "(", -1);
    while (matches(first - 2, {":", ":"})) {
      const bool is_scope =
          is_name(at(first - 3)) && at(first - 3) != "else" && at(first - 3) != "return";
      first -= is_scope ? 3 : 2;
    }
    if (at(close) != ">" || first >= open) return;  // The compiler will say what is wrong.

    const std::string kernel = spell(first, open);
    std::ostringstream name;
    name << std::quoted(kernel);
    for (const size_t i : {open + 1, open + 2, close + 1, close + 2}) replacements_[i] = "";
    replacements_[first] = text(
        "::tilewright::npu::launcher(::tilewright::npu::Call{{}, ::tilewright::npu::here()}, "
        "[&](auto&&... tw_args) -> decltype({}(tw_args...)) { {}",
        name.str(), kernel, at(first));
    replacements_[open] = "(tw_args...); }, ";
    replacements_[close] = ")";
  }

  [[nodiscard]] std::vector<bool> template_parameters(size_t open) const {
    std::vector<bool> are_types;
    const size_t close = matching_bracket(open, ">", 1);
    for (size_t i = open; i < close; ++i) {
      if (i == open || at(i) == ",") {
        const bool names_member = at(i + 3) == ":" || at(i + 3) == "<";
        are_types.push_back((at(i + 1) == "typename" || at(i + 1) == "class") && !names_member);
      } else if (at(i) == "<" || at(i) == "(") {
        i = matching_bracket(i, at(i) == "<" ? ">" : ")", 1);
      }
    }
    return are_types;
  }

  void note_names(size_t i) {
    if (at(i).starts_with("tilewright_key_"))
      result_.key_names.emplace(at(i), "::" + join(scopes_, "").append(at(i)));
    if ((at(i) == "struct" || at(i) == "class") && at(i + 2) == "{" &&
        (scopes_.empty() || scopes_[0] != "std::"))
      result_.structs.emplace(at(i + 1));
  }

  void note_entry(size_t statement, size_t name) {
    for (; name < tokens_.size() && at(name) != ";"; ++name) {
      if (at(name) == "__attribute__") name = matching_bracket(name + 1, ")", 1);
      if (is_name(at(name)) && at(name + 1) == "(") break;
    }
    if (at(name + 1) != "(") return;
    KernelEntry entry{join(scopes_, "").append(at(name)),
                      {},
                      spell(name + 2, matching_bracket(name + 1, ")", 1))};
    if (matches(statement, {"template", "<"})) {
      entry.template_parameters = template_parameters(statement + 1);
    } else if (is_in_c_library(std::string(at(name)))) {
      entry.clashes = true;
      if (matches(statement, {"extern", "\"C\""})) {
        replacements_[statement + 1] = "\"C++\"";
      } else if (at(statement) != "static" && at(statement) != "extern") {
        replacements_[statement] = text("extern \"C++\" {}", at(statement));
      }
    }
    if (std::ranges::count(result_.entries, entry.name, &KernelEntry::name) == 0) {
      result_.entries.push_back(std::move(entry));
    }
  }

  std::string_view source_;
  std::vector<Token> tokens_;
  std::vector<std::string> scopes_;
  std::map<size_t, std::string> replacements_;
  AscendcSource result_;
};

}  // namespace

AscendcSource rewrite_ascendc(std::string_view preprocessed) {
  return Rewriter(preprocessed).run();
}

}  // namespace tilewright::toolchain
