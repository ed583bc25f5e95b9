// A long plan, such as a whole model's, is written as one function for each of its steps, and an
// entry point that calls them. Steps that differ only in their buffers, as a model's layers do,
// then share a function, and the distinct functions can be compiled in parallel.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace tilewright::cpu {

/// Turns the emitted text of each step into a function. Names that are numbered across the plan are
/// renumbered in order of appearance, and each pointer or integer that comes from the entry point
/// becomes a parameter. Steps whose text is then equal do the same work, and share one function.
class Functions {
 public:
  /// Says that steps may name this pointer, and gives the entry point's expression for it.
  void share_pointer(const std::string& name, std::string_view element, std::string expression);
  /// The same for an integer.
  void share_integer(const std::string& name, std::string expression);

  /// For some pointers, how many elements to add before they are passed.
  using Offsets = std::map<std::string, std::int64_t, std::less<>>;
  /// Returns the statement that calls the function with this body, which is indented already.
  std::string call_of(const std::string& body, const Offsets& offsets);

  [[nodiscard]] const std::vector<std::string>& declarations() const { return declarations_; }
  [[nodiscard]] const std::vector<std::string>& definitions() const { return definitions_; }

 private:
  struct Shared {
    std::string_view element;  ///< What it points to. An integer has none.
    std::string expression;
  };

  std::map<std::string, Shared, std::less<>> shared_;
  std::map<std::string, size_t> numbers_;  ///< Of the functions, by their text.
  std::vector<std::string> declarations_;
  std::vector<std::string> definitions_;
};

}  // namespace tilewright::cpu
