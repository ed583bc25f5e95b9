// TILEWRIGHT_DUMP=folder: each stage of each build, as a file for people to read.
#pragma once

#include <functional>

#include "base/files.h"

namespace tilewright {

/// While one exists, this thread's stages go to a new folder, such as "softmax-cpu-1".
class Dump {
 public:
  Dump(std::string_view kernel, std::string_view target);
  Dump(const Dump&) = delete;
  Dump& operator=(const Dump&) = delete;
  ~Dump();

  /// Writes the next file, such as "03-fold-constants.ir". With no dump, `content` is not called.
  static void write(std::string_view name, const std::function<std::string()>& content);

 private:
  Dump* outer_;  ///< The dump of a build that an interrupt handler suspended, if any.
  Path folder_;  ///< Empty if nothing is to be written.
  int files_ = 0;
};

}  // namespace tilewright
