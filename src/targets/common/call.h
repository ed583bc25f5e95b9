#pragma once

#include "prelude/indices.h"
#include "targets/common/signature.h"

namespace tilewright::targets {

/// A gather or a scatter met a position that is out of range.
class TW_FOR_BINDINGS PositionError : public UserError {
 public:
  using UserError::UserError;
};

/// What a program does with its arguments and their sizes.
struct Uses {
  explicit Uses(const ir::Program& program);

  std::vector<bool> written;
  std::vector<bool> aliased;
  bool has_constants = false;
  /// If no dynamic size exceeds this, no tensor of the program is too large to address, and a call
  /// need not check each one.
  std::int64_t safe_size;
};

/// The arguments of one call, checked against a program and laid out for its launch.
struct Call {
  /// Throws UserError if the arguments do not suit the program. Reuses this object's storage.
  void bind(const ir::Program& program, const Uses& uses, std::span<const TensorRef> arguments);
  /// The value of an expression in the sizes.
  [[nodiscard]] std::int64_t value_of(const Index& index) const;
  /// The same for an amount of memory. Throws Error if that many copies could not be addressed.
  [[nodiscard]] std::int64_t bytes_for(const Index& bytes, int copies = 1) const;
  [[nodiscard]] std::span<const std::int64_t> sizes() const {
    return std::span(symbols).first(size_count);
  }

  std::vector<void*> pointers;
  std::vector<std::int64_t> symbols;  ///< The dynamic sizes, then the stride of every axis.
  int size_count = 0;
  Signature signature;
  /// A flag for each of the program's warnings. The sizes set some, and the run others.
  mutable std::vector<std::uint8_t> warned;
};

/// The type of one of a program's results, as a row-major tensor with no memory. Throws UserError
/// if the inputs do not suit the program, so that no absurd size is allocated for them.
TensorRef describe_result(const ir::Program& program, std::span<const TensorRef> inputs,
                          int result);

// The checks of `Call::bind`, one at a time. Each throws UserError.
void check_argument(const ir::Program& program, ir::BufferId argument, const TensorRef& tensor,
                    bool written, bool aliased);
/// Checks that the tensor's address is a multiple of its element size. Only compiled code for the
/// CPU can do without that.
void check_aligned(const ir::Program& program, ir::BufferId argument, const TensorRef& tensor);
void check_requirement(const ir::Program& program, const ir::Requirement& requirement,
                       const Call& call);
void check_addressable(const ir::Program& program, const ir::Type& type,
                       const SourceLocation& where, const Call& call);

/// The error for a fault that a run of this node reported.
UserError error_for(const ir::Node& site, const prelude::Fault& fault);

}  // namespace tilewright::targets
