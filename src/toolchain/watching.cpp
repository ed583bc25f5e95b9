#include "toolchain/watching.h"

#include <algorithm>

#include "base/text.h"
#include "toolchain/thread_statements.h"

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

class MarkerRewriter {
 public:
  explicit MarkerRewriter(Tokens& tokens) : tokens_(tokens) {}

  /// Returns whether the source needs watching.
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
      if (token == "tilewright_device") rewrite_helper(statement, i);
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
  /// Why a function is thread code: threads start in it, it is declared `__simt_callee__`, or its
  /// body merely uses something that only threads have.
  enum class Role : std::uint8_t { Launched, Callee, Guessed };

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
                 at(marker) == "tilewright_threads" ? Role::Launched : Role::Callee);
  }

  /// Whether the function's text has a token for which `test` holds.
  [[nodiscard]] bool any_token(size_t statement, size_t end, const auto& test) const {
    const size_t close = at(end) == "{" ? tokens_.matching_bracket(end, "}", 1) : end;
    for (size_t i = statement; i < close; ++i) {
      if (test(i)) return true;
    }
    return false;
  }

  /// Threads start in a `__global__` function itself if it has a launch bound or reads `threadIdx`.
  void rewrite_entry(size_t statement, size_t marker) {
    const size_t end = end_of_declaration(marker);
    const auto speaks_of_threads = [&](size_t i) {
      return at(i) == "tilewright_bound" ||
             (tokens_.matches(i, {"threadIdx", "."}) && at(i - 1) != ".");
    };
    any_token(statement, end, speaks_of_threads) ? mark_threads(statement, end, Role::Launched)
                                                 : mark_if_it_calls_for_threads(statement, end);
  }

  /// An `__aicore__` function with no other qualifier may or may not be called by threads.
  void rewrite_helper(size_t statement, size_t marker) {
    const size_t end = end_of_declaration(erase_marker(marker));
    const auto has_own_marker = [&](size_t i) {
      return at(i) == "tilewright_threads" || at(i) == "tilewright_thread_callee" ||
             at(i) == "tilewright_vector_function" ||
             tokens_.matches(i, {"__attribute__", "(", "(", ","});
    };
    if (!any_token(statement, end, has_own_marker)) mark_if_it_calls_for_threads(statement, end);
  }

  void mark_if_it_calls_for_threads(size_t statement, size_t end) {
    const auto calls_for_threads = [&](size_t i) {
      return i > end && (at(i) == "threadIdx" || thread_calls_.contains(at(i)));
    };
    // A body's brace follows `)` or `const`. Any other initialises a member or a default argument.
    const bool is_body = at(end - 1) == ")" || at(end - 1) == "const";
    if (is_body && any_token(statement, end, calls_for_threads))
      mark_threads(statement, end, Role::Guessed);
  }

  void mark_threads(size_t statement, size_t end, Role role) {
    is_watched_ = true;
    std::string stated;
    Token name;
    for (size_t i = statement; i < end && name.empty(); ++i) {
      // A constexpr function cannot declare a ThreadScope, so it stays unmarked.
      if (at(i) == "constexpr") return;
      if (tokens_.matches(i, {"__attribute__", "(", "(", "tilewright_bound"}))
        stated = tokens_.spell(i + 4, tokens_.matching_bracket(i + 4, ")", 1) + 1);
      if (at(i) == "__attribute__") i = tokens_.matching_bracket(i + 1, ")", 1);
      if (is_name(at(i)) && at(i + 1) == "(") name = at(i);
    }
    if (role != Role::Launched && !name.empty()) thread_calls_.insert(name);
    // A definition may leave its bound to an earlier declaration.
    if (at(end) != "{") {
      if (!stated.empty()) declared_bounds_[name] = stated;
      return;
    }
    if (stated.empty())
      stated = declared_bounds_.contains(name) ? declared_bounds_[name] : kDefaultBound;
    if (role != Role::Launched) stated = role == Role::Callee ? "0" : kNeedsNoThreads;
    mark_statements(tokens_, end, stated, thread_calls_);
  }

  struct Declarator {
    size_t name = 0;
    bool is_pointer = false;
  };

  /// Returns the variables that the statement at `i` declares, and the index of its `;`. The list
  /// is empty unless the statement declares only variables, with no initialisers, and `marker` is
  /// among its own specifiers. The tokens that a typedef cannot have are added to `ignored`.
  std::pair<std::vector<Declarator>, size_t> read_declaration(size_t i, size_t marker,
                                                              std::vector<size_t>& ignored) const {
    std::vector<Declarator> found(1);
    for (int angles = 0; at(i) != ";"; ++i) {
      const Token token = at(i);
      if (token.empty() || token == "{" || token == "typedef" || token == "using") return {};
      angles += token == "<" ? 1 : token == ">" ? -1 : 0;
      if (token == "__attribute__" || token == "alignas") {
        const size_t last = tokens_.matching_bracket(i + 1, ")", 1);
        if (angles != 0 && i < marker && marker < last) return {};
        for (; i < last; ++i) ignored.push_back(i);
        ignored.push_back(i);
      } else if (token == "[") {
        i = tokens_.matching_bracket(i, "]", 1);
      } else if (token == "static" || token == "extern") {
        ignored.push_back(i);
      } else if (angles != 0 || token == ">" || token == ":") {
        continue;
      } else if (is_name(token)) {
        found.back().name = i;
      } else if (token == "*") {
        found.back().is_pointer = true;
      } else if (token == ",") {
        found.emplace_back();
      } else {
        return {};
      }
    }
    return {found, i};
  }

  /// `__ubuf__ T a[n], b;` becomes a typedef, which leaves it to the compiler to work out each
  /// type. Then each name is declared as a reference into the core's local memory.
  void rewrite_local(size_t statement, size_t marker) {
    erase_marker(marker);
    std::vector<size_t> ignored;
    const auto [declarators, end] = read_declaration(statement, marker, ignored);
    if (std::ranges::all_of(declarators, &Declarator::is_pointer)) return;
    is_watched_ = true;
    for (const size_t i : ignored) tokens_.replacements[i] = "";
    tokens_.replacements[marker] = "typedef ";
    for (const auto& [place, is_pointer] : declarators) {
      const Token name = at(place);
      const std::string type = tokens_.replacements[place] = text("tw_local_{}", name);
      if (is_pointer) {
        tokens_.append(end, text(" {} {};", type, name));
      } else if (is_in_function(statement)) {
        tokens_.append(
            end, text(" auto& {} = ::tilewright::compat::local_named<{}>(\"{}\", [] { });", name,
                      type, name));
      } else {
        tokens_.append(
            end, text(" static constexpr ::tilewright::compat::LocalArray<{}> {}{\"{}\"};", type,
                      name, name));
      }
    }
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
  /// The calls that only threads make: those of the API, and the user's functions so far.
  std::set<Token> thread_calls_{
      "asc_syncthreads", "asc_all",           "asc_any",           "asc_ballot",
      "asc_activemask",  "asc_reduce_add",    "asc_reduce_max",    "asc_reduce_min",
      "asc_shfl",        "asc_shfl_up",       "asc_shfl_down",     "asc_shfl_xor",
      "ThreadBarrier",   "WarpAllSync",       "WarpAnySync",       "WarpBallotSync",
      "WarpActiveMask",  "WarpReduceAddSync", "WarpReduceMaxSync", "WarpReduceMinSync",
      "WarpShflSync",    "WarpShflUpSync",    "WarpShflDownSync",  "WarpShflXorSync",
      "GetThreadIdx"};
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
