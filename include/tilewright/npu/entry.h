// How a kernel that is loaded at run time describes its parameters, and is called.
#pragma once

#include "tilewright/npu/operands.h"

#pragma GCC visibility push(default)

namespace tilewright::npu {

struct EntryParameter {
  enum class Kind : std::uint8_t { Pointer, Number, Struct };
  Kind kind;
  Type type;  ///< Of a number, or of what a pointer points to.
  int bytes;
};

struct Entry {
  const EntryParameter* parameters;
  int count;
  void (*kernel)();
  /// Calls `kernel`, whose real type has been erased. `arguments[i]` points to the value of
  /// parameter i.
  void (*call)(void (*kernel)(), const void* const* arguments);
  bool is_template = false;
};

}  // namespace tilewright::npu

#pragma GCC visibility pop
