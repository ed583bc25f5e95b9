#include "toolchain/yielding.h"

#include <algorithm>
#include <set>

namespace tilewright::toolchain {
namespace {

constexpr Token kYielding = "tilewright_yielding";

struct Declared {
  Token name;
  Token space;  ///< The innermost named namespace, or empty.
  bool is_function;
};

bool is_among(Token token, std::initializer_list<Token> some) {
  return std::ranges::find(some, token) != some.end();
}

/// Finds what is declared directly in namespaces. It knows only the usual forms of a declaration.
class DeclarationFinder {
 public:
  explicit DeclarationFinder(const Tokens& tokens) : tokens_(tokens) { read(0, tokens.size(), ""); }

  std::vector<Declared> declared;
  std::vector<std::pair<size_t, size_t>> yielding;  ///< The tokens of each such namespace.

 private:
  [[nodiscard]] Token at(size_t i) const { return tokens_.at(i); }

  void read(size_t first, size_t last, Token space) {
    size_t statement = first;
    size_t equals = 0;  // A name after the statement's `=` is a use, as PI is in `x = 2 * PI;`.
    for (size_t i = first; i < last; ++i) {
      if (at(i) == "(") {
        i = tokens_.matching_bracket(i, ")", 1);
      } else if (at(i) == "<" && at(i - 1) == "template") {
        i = end_of_template_parameters(i);
      } else if (at(i) == "{") {
        const size_t close = tokens_.matching_bracket(i, "}", 1);
        read_block(statement, i, close, space);
        statement = (i = close) + 1;
      } else if (at(i) == ";") {
        statement = i + 1;
      } else if (at(i) == "=") {
        equals = i;
      } else if ((equals <= statement || at(i - 1) == ",") && is_declared(i)) {
        declared.push_back({at(i), space, at(i + 1) == "("});
      }
    }
  }

  /// A default argument may hold a `<` that compares, so the search also ends with the statement.
  [[nodiscard]] size_t end_of_template_parameters(size_t i) const {
    for (int depth = 0; i < tokens_.size() && !is_among(at(i + 1), {";", "}"}); ++i) {
      if (at(i) == "(") i = tokens_.matching_bracket(i, ")", 1);
      if (at(i + 1) == "{") return i;
      depth += at(i) == "<" ? 1 : at(i) == ">" ? -1 : 0;
      if (depth == 0) break;
    }
    return i;
  }

  void read_block(size_t statement, size_t open, size_t close, Token space) {
    if (is_among(at(statement), {"inline", "typedef"})) ++statement;
    if (at(statement) == "namespace") {
      if (at(statement + 1) == "tilewright") return;  // Kernels do not open our own namespaces.
      if (at(open - 1) == kYielding) yielding.emplace_back(open, close);
      const bool is_named = open > statement + 1;
      read(open + 1, close,
           !is_named               ? space
           : is_name(at(open - 1)) ? at(open - 1)
                                   : at(statement + 1));
    } else if (at(statement) == "extern" && open == statement + 2) {
      read(open + 1, close, space);
    } else if (at(statement) == "enum" && !is_among(at(statement + 1), {"class", "struct"})) {
      for (size_t i = open; i < close; ++i) {
        if (is_among(at(i), {"{", ","})) declared.push_back({at(i + 1), space, false});
      }
    }
  }

  [[nodiscard]] bool is_declared(size_t i) const {
    if (!is_name(at(i)) || tokens_.matches(i + 1, {":", ":"})) return false;
    if (is_among(at(i), {"class", "struct", "final", "noexcept", "operator"})) return false;
    if (is_among(at(i - 1), {"class", "struct", "enum", "using"})) return true;
    if (at(i - 1) == "namespace") return at(i - 2) != "using";
    if (at(i - 1) == ",") return at(i + 1) == "=";
    return (is_name(at(i - 1)) || is_among(at(i - 1), {">", "*", "&"})) &&
           is_among(at(i + 1), {"=", "{", "(", "[", ";"});
  }

  const Tokens& tokens_;
};

/// The namespaces whose names could be ambiguous with ours: the global one, those that kernels and
/// tiling code are written in, and any that a using-directive names.
std::set<Token> open_namespaces(const Tokens& tokens) {
  std::set<Token> open{"", "AscendC", "optiling"};
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (!tokens.matches(i, {"using", "namespace"})) continue;
    while (i < tokens.size() && tokens.at(i + 1) != ";") ++i;
    open.insert(tokens.at(i));
  }
  return open;
}

}  // namespace

void yield_names(Tokens& tokens) {
  const DeclarationFinder found(tokens);
  std::map<Token, bool> ours;
  for (const Declared& one : found.declared) {
    if (one.space == kYielding) ours.emplace(one.name, one.is_function);
  }
  const std::set<Token> open = open_namespaces(tokens);
  std::map<Token, Token> needed;  // With the namespace that needs each.
  for (const Declared& one : found.declared) {
    const auto same = ours.find(one.name);
    const bool overloads = same != ours.end() && same->second && one.is_function;
    if (same != ours.end() && !overloads && open.contains(one.space))
      needed.emplace(one.name, one.space);
  }
  const auto is_ours = [&](size_t i) {
    if (tokens.matches(i - 3, {"AscendC", ":", ":"}) && needed.at(tokens.at(i)) != "AscendC")
      return true;
    return std::ranges::any_of(found.yielding,
                               [&](auto range) { return range.first < i && i < range.second; });
  };
  for (size_t i = 0; i < tokens.size() && !needed.empty(); ++i) {
    if (needed.contains(tokens.at(i)) && is_ours(i))
      tokens.replacements[i] = std::string(tokens.at(i)) + "_";
  }
}

}  // namespace tilewright::toolchain
