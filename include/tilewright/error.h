#pragma once

#include <stdexcept>
#include <string>

#pragma GCC visibility push(default)

namespace tilewright {

/// A place in the user's program. An empty file means that it is not known.
struct SourceLocation {
  std::string file;
  int line = 0;
};

/// The base of everything that Tilewright throws.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A mistake in a kernel or in the arguments of a call. No argument has been changed, unless
/// the mistake is an index out of range, which only the run can find.
class UserError : public Error {
 public:
  using Error::Error;
  UserError(const SourceLocation& where, const std::string& message);
};

/// A compiler or the CUDA driver is missing, or a compiler failed. No argument has been changed.
class CompilerError : public Error {
 public:
  using Error::Error;
};

/// A bug in Tilewright.
class InternalError : public Error {
 public:
  using Error::Error;
};

}  // namespace tilewright

#pragma GCC visibility pop
