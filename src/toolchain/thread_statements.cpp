#include "toolchain/thread_statements.h"

#include "base/text.h"

namespace tilewright::toolchain {
namespace {

/// A statement's mark is appended to the token before it. Put directly in front of the statement,
/// it would come between a #pragma and its loop.
class StatementMarker {
 public:
  StatementMarker(Tokens& tokens, const std::set<Token>& meeting_calls)
      : tokens_(tokens), meeting_calls_(meeting_calls) {}

  void mark_function(size_t open, const std::string& bound) {
    const size_t close = close_of(open);
    // These become plain numbers, so that `auto i = threadIdx.x` makes a variable.
    for (size_t i = open; i < close; ++i) {
      const bool is_built_in =
          at(i) == "threadIdx" || at(i) == "blockIdx" || at(i) == "blockDim" || at(i) == "gridDim";
      if (!is_built_in || at(i + 1) != "." || at(i - 1) == "." || at(i - 1) == ":" ||
          tokens_.matches(i - 2, {"-", ">"}))
        continue;
      tokens_.replacements[i] = text("(+{}", at(i));
      tokens_.append(i + 2, ")");
    }
    mark_body(open, bound);
  }

 private:
  [[nodiscard]] Token at(size_t i) const { return tokens_.at(i); }
  [[nodiscard]] size_t close_of(size_t open) const {
    return tokens_.matching_bracket(open, at(open) == "(" ? ")" : at(open) == "[" ? "]" : "}", 1);
  }
  /// The first `wanted` from `i` on that is outside brackets, or else the end of the block.
  [[nodiscard]] size_t find(size_t i, Token wanted) const {
    for (; i < tokens_.size() && at(i) != wanted && at(i) != "}"; ++i) {
      if (at(i) == "(" || at(i) == "[" || at(i) == "{") i = close_of(i);
    }
    return i;
  }
  [[nodiscard]] size_t end_of_label(size_t i) const {
    for (i = find(i, ":"); at(i + 1) == ":";) i = find(i + 2, ":");
    return i;
  }

  /// The `{` of the lambda that starts at `i`, or else 0.
  [[nodiscard]] size_t body_of_lambda(size_t i) const {
    const Token before = at(i - 1);
    const bool is_subscript =
        (is_name(before) && before != "return") || before == ")" || before == "]" || before == ">";
    if (at(i) != "[" || is_subscript) return 0;
    const size_t next = close_of(i) + 1;
    return at(next) == "{" ? next : at(next) == "(" ? find(next, "{") : 0;
  }

  // Each of these returns the last token of what it has marked.

  size_t mark_body(size_t open, const std::string& bound) {
    tokens_.append(open, text(" ::tilewright::compat::ThreadScope tw_scope({});", bound));
    return mark_block(open);
  }

  /// A warp's threads can also diverge within a statement. So this marks the body of each lambda,
  /// and each call after a `?` in which they may wait for each other.
  size_t mark_expression(size_t first) {
    const size_t last = find(first, ";");
    bool has_parted = false;
    for (size_t i = first; i < last && at(i) != "constexpr"; ++i) {
      has_parted |= at(i) == "?";
      if (const size_t open = body_of_lambda(i); open != 0 && open < last) {
        i = mark_body(open, kNeedsNoThreads);
      } else if (has_parted && meeting_calls_.contains(at(i)) && at(i + 1) == "(") {
        size_t start = i;
        while (tokens_.matches(start - 2, {":", ":"}) && is_name(at(start - 3))) start -= 3;
        if (at(start - 1) == "." || at(start - 1) == ">" || tokens_.matches(start - 2, {":", ":"}))
          continue;
        tokens_.append(start - 1, text(" (tw_scope.reach({}, {}), ", i, tokens_.line_of(i)));
        tokens_.append(close_of(i + 1), ")");
      }
    }
    return last;
  }

  size_t mark_block(size_t open) {
    const size_t close = close_of(open);
    for (size_t i = open + 1; i < close; ++i) i = mark_statement(i);
    return close;
  }

  /// Marks the body of an `if`, an `else` or a loop, and puts braces around it and its marks.
  size_t mark_branch(size_t first, const char* prologue = "") {
    tokens_.append(first - 1, text(" {{}", prologue));
    const size_t last = mark_statement(first);
    tokens_.append(last, " }");
    return last;
  }

  size_t mark_statement(size_t first) {
    const Token word = at(first);
    if (word == "{") return mark_block(first);
    if (word == "case" || (is_name(word) && at(first + 1) == ":" && at(first + 2) != ":"))
      return mark_statement(end_of_label(first) + 1);
    if (word == "[" && at(first + 1) == "[") {  // An attribute may be that of a loop or a branch.
      const Token next = at(close_of(first) + 1);
      if (next == "{" || next == "for" || next == "while") return pass_over(close_of(first) + 1);
    }
    const int line = tokens_.line_of(first);
    tokens_.append(first - 1, text(" tw_scope.reach({}, {});", first, line));
    if (word == "if") {
      const size_t last = mark_branch(close_of(find(first, "(")) + 1);
      return at(last + 1) == "else" ? mark_branch(last + 2) : last;
    }
    if (word == "switch") return mark_block_if_any(close_of(first + 1) + 1);
    if (word != "for" && word != "while" && word != "do") return mark_expression(first);
    tokens_.append(first - 1, text(" { ::tilewright::compat::ThreadScope tw_scope({}, {});",
                                   kNeedsNoThreads, line));
    size_t last =
        mark_branch(word == "do" ? first + 1 : close_of(first + 1) + 1, " tw_scope.start_lap();");
    if (word == "do") last = find(last + 1, ";");
    tokens_.append(last, " }");
    return last;
  }

  size_t mark_block_if_any(size_t first) {
    return at(first) == "{" ? mark_block(first) : find(first, ";");
  }
  size_t pass_over(size_t first) {
    return mark_block_if_any(at(first) == "{" ? first : close_of(first + 1) + 1);
  }

  Tokens& tokens_;
  const std::set<Token>& meeting_calls_;
};

}  // namespace

void mark_statements(Tokens& tokens, size_t open, const std::string& bound,
                     const std::set<Token>& meeting_calls) {
  StatementMarker(tokens, meeting_calls).mark_function(open, bound);
}

}  // namespace tilewright::toolchain
