// Preprocessed C++ as a list of tokens, some of which can be replaced.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace tilewright::toolchain {

/// A name, a literal, or one character of punctuation.
using Token = std::string_view;

bool is_name(Token token);

class Tokens {
 public:
  /// The source must outlive this object.
  explicit Tokens(std::string_view source);

  [[nodiscard]] size_t size() const { return tokens_.size(); }
  /// Empty for an index out of range.
  [[nodiscard]] Token at(size_t i) const { return i < tokens_.size() ? tokens_[i] : Token(); }
  [[nodiscard]] bool matches(size_t i, std::initializer_list<Token> wanted) const;
  /// The text of the tokens from `first` up to `last`, on one line.
  [[nodiscard]] std::string spell(size_t first, size_t last) const;
  /// The index of the bracket `other` that matches the one at `i`. `step` is 1 to search forwards,
  /// and -1 to search backwards.
  [[nodiscard]] size_t matching_bracket(size_t i, Token other, int step) const;

  /// The number that a token's line has in the file that it came from.
  [[nodiscard]] int line_of(size_t i) const;
  /// Adds text after a token, or after what has replaced it.
  void append(size_t i, const std::string& more);
  /// The source with the replacements made. Every line keeps its number.
  [[nodiscard]] std::string rewritten() const;

  std::map<size_t, std::string> replacements;

 private:
  std::string_view source_;
  std::vector<Token> tokens_;
};

}  // namespace tilewright::toolchain
