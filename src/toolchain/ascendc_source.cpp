#include "toolchain/ascendc_source.h"

#include <dlfcn.h>

#include <algorithm>
#include <iomanip>
#include <sstream>

#include "base/check.h"
#include "toolchain/watching.h"
#include "toolchain/yielding.h"

namespace tilewright::toolchain {
namespace {

bool is_in_c_library(const std::string& name) {
  static void* const library = dlopen("libm.so.6", RTLD_LAZY);  // With libc, which it needs.
  return dlsym(library, name.c_str()) != nullptr;
}

class Rewriter : Tokens {
 public:
  explicit Rewriter(std::string_view source) : Tokens(source) {}

  AscendcSource run() {
    size_t statement = 0;
    for (size_t i = 0; i < size(); ++i) {
      if (matches(i, {"<", "<", "<"}) && at(i - 1) != "operator") rewrite_launch(i);
      // Our headers define `__global__` as this empty attribute, which survives preprocessing.
      if (matches(i, {"__attribute__", "(", "(", ",", ")", ")"})) note_entry(statement, i + 6);
      if (at(i) == "tilewright_cores") state_kernel_type(i);
      note_names(i);
      if (at(i) == "{") {
        const size_t keyword = at(statement) == "inline" ? statement + 1 : statement;
        scopes_.push_back(
            at(keyword) == "namespace" && i > keyword + 1 ? spell(keyword + 1, i) + "::" : "");
      }
      if (at(i) == "}" && !scopes_.empty()) scopes_.pop_back();
      if (at(i) == "{" || at(i) == "}" || at(i) == ";") statement = i + 1;
    }
    yield_names(*this);
    const std::string epilogue = rewrite_for_watching(*this);
    result_.text = rewritten() + epilogue;
    return std::move(result_);
  }

 private:
  void rewrite_launch(size_t open) {
    size_t close = open + 3;
    while (close < size() && at(close) != ";" && !matches(close, {">", ">", ">", "("})) ++close;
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
    for (const size_t i : {open + 1, open + 2, close + 1, close + 2}) replacements[i] = "";
    replacements[first] = text(
        "::tilewright::npu::launcher(::tilewright::npu::Call{{}, ::tilewright::npu::here()}, "
        "[&](auto&&... tw_args) -> decltype({}(tw_args...)) { {}",
        name.str(), kernel, at(first));
    replacements[open] = "(tw_args...); }, ";
    replacements[close] = ")";
  }

  /// Replaces the marker of a qualifier such as `__mix__(1, 2)` with a call, as the body's first
  /// statement.
  void state_kernel_type(size_t marker) {
    size_t i = matching_bracket(marker + 1, ")", 1);
    std::string cores = spell(marker + 2, i);
    std::erase(cores, ' ');
    for (size_t own = marker; own <= i; ++own) replacements[own] = "";
    const std::map<std::string_view, const char*> types{
        {"-1,1", "VectorOnly"},   {"1,-1", "CubeOnly"},          {"0,1", "VectorsThatMeet"},
        {"1,0", "CubesThatMeet"}, {"1,1", "MixedWithOneVector"}, {"1,2", "MixedWithTwoVectors"}};
    while (i < size() && at(i) != "{" && at(i) != ";") ++i;
    if (at(i) != "{") return;
    replacements[i] =
        types.contains(cores)
            ? text(
                  "{ ::tilewright::npu::declare_kernel_type(::tilewright::npu::KernelType::{}, "
                  "false, ::tilewright::npu::here());",
                  types.at(cores))
            : "{ static_assert(false, \"__mix__ takes (0, 1), (1, 0), (1, 1) or (1, 2)\");";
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
    for (; name < size() && at(name) != ";"; ++name) {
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
        replacements[statement + 1] = "\"C++\"";
      } else if (at(statement) != "static" && at(statement) != "extern") {
        replacements[statement] = text("extern \"C++\" {}", at(statement));
      }
    }
    if (std::ranges::count(result_.entries, entry.name, &KernelEntry::name) == 0) {
      result_.entries.push_back(std::move(entry));
    }
  }

  std::vector<std::string> scopes_;
  AscendcSource result_;
};

}  // namespace

AscendcSource rewrite_ascendc(std::string_view preprocessed) {
  return Rewriter(preprocessed).run();
}

}  // namespace tilewright::toolchain
