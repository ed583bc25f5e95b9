#include "toolchain/tokens.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/text.h"

namespace tilewright::toolchain {
namespace {

constexpr size_t kEnd = std::string_view::npos;

bool is_letter(char c) {
  return std::isalnum(c & 0xff) != 0 || c == '_' || c == '$' || (c & 0x80) != 0;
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

}  // namespace

bool is_name(Token token) {
  return !token.empty() && is_letter(token[0]) && is_letter(token.back());
}

Tokens::Tokens(std::string_view source) : source_(source), tokens_(tokenise(source)) {}

bool Tokens::matches(size_t i, std::initializer_list<Token> wanted) const {
  return std::ranges::all_of(wanted, [&](Token token) { return at(i++) == token; });
}

std::string Tokens::spell(size_t first, size_t last) const {
  std::string result;
  for (size_t i = first; i < last && i < tokens_.size(); ++i) {
    if (i > first && tokens_[i - 1].end() != tokens_[i].begin()) result += ' ';
    result += tokens_[i];
  }
  return result;
}

size_t Tokens::matching_bracket(size_t i, Token other, int step) const {
  const Token own = at(i);
  for (int depth = 0; i < tokens_.size(); i += step) {
    depth += at(i) == own ? 1 : at(i) == other ? -1 : 0;
    if (depth == 0) break;
  }
  return i;
}

int Tokens::line_of(size_t i) const {
  int lines = 0;
  for (size_t end = tokens_[i].data() - source_.data(); end > 0; ++lines) {
    const size_t start = source_.rfind('\n', end - 1) + 1;
    int marked = 0;
    if (source_.substr(start).starts_with("# ") &&
        std::from_chars(&source_[start + 2], source_.data() + end, marked).ec == std::errc())
      return marked + lines - 1;
    end = start == 0 ? 0 : start - 1;
  }
  return lines;
}

void Tokens::append(size_t i, const std::string& more) {
  replacements.try_emplace(i, at(i)).first->second += more;
}

std::string Tokens::rewritten() const {
  std::string result;
  size_t copied = 0;
  for (const auto& [index, replacement] : replacements) {
    const size_t place = tokens_[index].data() - source_.data();
    result.append(source_.substr(copied, place - copied)).append(replacement);
    copied = place + tokens_[index].size();
  }
  return result.append(source_.substr(copied));
}

}  // namespace tilewright::toolchain
