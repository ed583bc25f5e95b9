#pragma once

#include <string>
#include <vector>

namespace tilewright::runtime {

/// A shared library that only some machines have. It stays loaded.
class OptionalLibrary {
 public:
  /// Loads the file that the variable `setting` names, or else the first of `names` that it can.
  /// Throws CompilerError with `complaint` and the loader's reasons.
  OptionalLibrary(const char* setting, std::vector<std::string> names,
                  const std::string& complaint);

  template <class Function>
  [[nodiscard]] Function* function(const char* name) const {
    return reinterpret_cast<Function*>(symbol(name));
  }
  /// The file that was loaded.
  [[nodiscard]] std::string path() const;

 private:
  [[nodiscard]] void* symbol(const char* name) const;

  void* handle_ = nullptr;
};

}  // namespace tilewright::runtime
