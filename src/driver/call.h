#pragma once

#include "driver/signature.h"
#include "prelude/indices.h"

namespace tilewright::driver {

/// What a program does to each of its arguments.
struct Uses {
  explicit Uses(const ir::Program& program);

  std::vector<bool> written;
  std::vector<bool> aliased;
};

/// The arguments of one call, checked against a program and laid out for its launch.
struct Call {
  /// Throws UserError if the arguments do not suit the program. Reuses this object's storage.
  void bind(const ir::Program& program, const Uses& uses, std::span<const TensorRef> arguments);
  /// The value of an expression in the sizes.
  [[nodiscard]] std::int64_t value_of(const Index& index) const;
  [[nodiscard]] std::span<const std::int64_t> sizes() const {
    return std::span(symbols).first(size_count);
  }

  std::vector<void*> pointers;
  std::vector<std::int64_t> symbols;  ///< The dynamic sizes, then the stride of every axis.
  int size_count = 0;
  Signature signature;
};

/// The error for a fault that a run of this node reported.
UserError error_for(const ir::Node& site, const prelude::Fault& fault);

}  // namespace tilewright::driver
