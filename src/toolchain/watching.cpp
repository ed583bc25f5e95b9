#include "toolchain/watching.h"

#include <algorithm>

#include "base/text.h"

namespace tilewright::toolchain {
namespace {

constexpr std::string_view kHookPrefix = "tilewright_hook_";
constexpr const char* kDefaultBound = "1024";

/// Makes the sanitisers' calls go to the functions in src/chip/threads/hooks.cpp.
std::string hook_aliases() {
  std::string aliases;
  const auto alias = [&](const std::string& name, const std::string& hook) {
    aliases += text(".set {}, {}{}; ", name, kHookPrefix, hook);
  };
  const auto same = [&](const std::string& name) { alias("__tsan_" + name, name); };
  for (const std::string name :
       {"init", "func_exit", "vptr_read", "vptr_update", "atomic_signal_fence"})
    alias("__tsan_" + name, "nothing");
  for (const std::string size : {"1", "2", "4", "8", "16", "_range"}) {
    for (const std::string& name : {"read" + size, "write" + size}) {
      same(name);
      alias("__tsan_unaligned_" + name, name);
    }
  }
  for (const std::string name : {"memcpy", "memmove", "memset"}) {
    for (const char* prefix : {"", "__tsan_"})
      alias(prefix + name, name == "memset" ? name : "memmove");
  }
  for (const std::string atomic : {"atomic8_", "atomic16_", "atomic32_", "atomic64_"}) {
    for (const char* name :
         {"load", "exchange", "compare_exchange_strong", "compare_exchange_val", "fetch_add",
          "fetch_sub", "fetch_and", "fetch_or", "fetch_xor", "fetch_nand"})
      same(atomic + name);
    alias(text("__tsan_{}store", atomic), atomic + "exchange");
    alias(text("__tsan_{}compare_exchange_weak", atomic), atomic + "compare_exchange_strong");
  }
  same("func_entry");
  same("atomic_thread_fence");
  alias("__ubsan_handle_type_mismatch_v1", "misaligned");
  alias("__ubsan_handle_float_cast_overflow", "float_overflow");
  return text("\nasm(\"{}\");\n", aliases);
}

/// Makes a thread function tell the model of each statement that it reaches. Text goes after the
/// token before a statement, since a #pragma must stay next to its loop.
class StatementMarker {
 public:
  explicit StatementMarker(Tokens& tokens) : tokens_(tokens) {}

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
    tokens_.append(open, text(" ::tilewright::compat::ThreadScope tw_scope({});", bound));
    mark_block(open);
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

  // Each of these returns the last token of what it has marked.

  size_t mark_block(size_t open) {
    const size_t close = close_of(open);
    for (size_t i = open + 1; i < close; ++i) i = mark_statement(i);
    return close;
  }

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
    if (word != "for" && word != "while" && word != "do") return find(first, ";");
    tokens_.append(first - 1, text(" { ::tilewright::compat::ThreadScope tw_scope(0, {});", line));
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
};

class MarkerRewriter {
 public:
  explicit MarkerRewriter(Tokens& tokens) : tokens_(tokens) {}

  bool run() {
    size_t statement = 0;
    bool has_threads = false;
    for (size_t i = 0; i < tokens_.size(); ++i) {
      const Token token = at(i);
      if (token == "{" || token == "}" || token == ";") statement = i + 1;
      if (token == "tilewright_local") rewrite_local(statement, i);
      if (token == "tilewright_vector_function") rewrite_vector_function(i);
      if (token == "tilewright_threads" || token == "tilewright_thread_callee")
        rewrite_thread_function(statement, i);
      if (token == "tilewright_bound") erase_marker(i);
      has_threads |= token == "ThreadScope";  // Only the 950's headers declare it.
      if (has_threads && tokens_.matches(i, {"__attribute__", "(", "(", ",", ")", ")"}))
        rewrite_entry(statement, i);
      // A use of __VEC_SCOPE__, or of asc_vf_call.
      is_watched_ |=
          token == "tw_vector_scope" ||
          (has_threads && (token == "asc_vf_call" || token == "VF_CALL") && at(i + 1) == "<");
    }
    return is_watched_;
  }

 private:
  [[nodiscard]] Token at(size_t i) const { return tokens_.at(i); }

  /// A marker is `__attribute__((name))`, or has arguments after its name. Returns its last token.
  size_t erase_marker(size_t name) {
    const size_t last = tokens_.matching_bracket(name - 2, ")", 1);
    for (size_t i = name - 3; i <= last; ++i) tokens_.replacements[i] = "";
    return last;
  }

  /// The token that ends a function's declaration: its body's `{`, or a `;`.
  [[nodiscard]] size_t end_of_declaration(size_t i) const {
    while (i < tokens_.size() && at(i) != "{" && at(i) != ";") ++i;
    return i;
  }

  void rewrite_vector_function(size_t marker) {
    const size_t end = end_of_declaration(erase_marker(marker));
    if (at(end) == "{") tokens_.append(end, " const ::tilewright::compat::VectorScope tw_scope;");
    is_watched_ = true;
  }

  void rewrite_thread_function(size_t statement, size_t marker) {
    mark_threads(statement, end_of_declaration(erase_marker(marker)),
                 at(marker) == "tilewright_threads");
  }

  /// An entry that speaks of its threads is their function.
  void rewrite_entry(size_t statement, size_t marker) {
    const size_t end = end_of_declaration(marker);
    const size_t close = at(end) == "{" ? tokens_.matching_bracket(end, "}", 1) : end;
    for (size_t i = statement; i < close; ++i) {
      if (at(i) == "tilewright_bound" ||
          (tokens_.matches(i, {"threadIdx", "."}) && at(i - 1) != "."))
        return mark_threads(statement, end, true);
    }
  }

  void mark_threads(size_t statement, size_t end, bool has_bound) {
    is_watched_ = true;
    std::string stated;
    Token name;
    for (size_t i = statement; i < end && name.empty(); ++i) {
      // A constant function may have no variable of our type.
      if (at(i) == "constexpr") return;
      if (tokens_.matches(i, {"__attribute__", "(", "(", "tilewright_bound"}))
        stated = tokens_.spell(i + 4, tokens_.matching_bracket(i + 4, ")", 1) + 1);
      if (at(i) == "__attribute__") i = tokens_.matching_bracket(i + 1, ")", 1);
      if (is_name(at(i)) && at(i + 1) == "(") name = at(i);
    }
    // A definition may leave its bound to an earlier declaration.
    if (at(end) != "{") {
      if (!stated.empty()) declared_bounds_[name] = stated;
      return;
    }
    if (stated.empty())
      stated = declared_bounds_.contains(name) ? declared_bounds_[name] : kDefaultBound;
    StatementMarker(tokens_).mark_function(end, has_bound ? stated : "0");
  }

  /// `__ubuf__ T name[n];` becomes a reference to an array in the core's local memory.
  void rewrite_local(size_t statement, size_t marker) {
    size_t open = erase_marker(marker) + 1;
    while (is_name(at(open)) || at(open) == ":") ++open;
    size_t end = open;
    while (at(end) == "[") end = tokens_.matching_bracket(end, "]", 1) + 1;
    std::string type;
    for (size_t i = statement; i < marker - 3; ++i) {
      if (at(i) != "static" && at(i) != "extern" && at(i) != "volatile") return;
      if (at(i) == "volatile") type = "volatile ";
    }
    if (end == open || at(end) != ";") return;
    is_watched_ = true;
    const Token name = at(open - 1);
    type += tokens_.spell(marker + 3, open - 1);
    for (size_t i = statement; i < end; ++i) tokens_.replacements[i] = "";
    tokens_.replacements[statement] =
        is_in_function(statement)
            ? text("auto& {} = ::tilewright::compat::array_named<{} {}>(\"{}\", [] { })", name,
                   type, tokens_.spell(open, end), name)
            : text("static constexpr ::tilewright::compat::LocalArray<{} {}> {}{\"{}\"}", type,
                   tokens_.spell(open, end), name, name);
  }

  /// Whether the innermost braces around a token are a function's or a statement's.
  [[nodiscard]] bool is_in_function(size_t i) const {
    for (; i > 0 && at(i - 1) != "{"; --i) {
      if (at(i - 1) == "}") i = tokens_.matching_bracket(i - 1, "{", -1) + 1;
    }
    for (size_t word = i - 2;
         i > 1 && (is_name(at(word)) || at(word) == ":" || at(word).starts_with('"')); --word) {
      if (at(word) == "namespace" || at(word) == "extern") return false;
    }
    return i > 0;
  }

  Tokens& tokens_;
  bool is_watched_ = false;
  std::map<Token, std::string> declared_bounds_;
};

}  // namespace

std::string rewrite_for_watching(Tokens& tokens) {
  return MarkerRewriter(tokens).run() ? hook_aliases() : "";
}

Words watching_flags(std::string_view rewritten, const Words& given) {
  const auto is_sanitiser = [](const std::string& flag) {
    return flag.starts_with("-fsanitize=") &&
           (flag.find("address") != std::string::npos || flag.find("thread") != std::string::npos);
  };
  if (rewritten.rfind(kHookPrefix) == std::string_view::npos ||
      std::ranges::any_of(given, is_sanitiser))
    return {};
  return {"-fsanitize=thread,alignment,float-cast-overflow"};
}

}  // namespace tilewright::toolchain
