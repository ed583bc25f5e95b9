// The C API returns a status, and keeps the text of the error for whoever asks.
#pragma once

#include <new>

#include "aclnn/acl_meta.h"
#include "base/text.h"
#include "base/visibility.h"
#include "tilewright/error.h"
#include "tilewright_host/logging.h"

namespace tilewright::ops {

/// A mistake of the caller's, or a refusal by the operator, with its status.
class Failure : public UserError {
 public:
  template <class... Args>
  Failure(aclnnStatus status, std::string_view pattern, const Args&... args)
      : UserError(text(pattern, args...)), status_(status) {}
  [[nodiscard]] aclnnStatus status() const { return status_; }

 private:
  aclnnStatus status_;
};

/// A failure that one of the operator's own callbacks returned.
class TW_FOR_BINDINGS Refusal : public Failure {
 public:
  using Failure::Failure;
};

/// Prints the message if it is at least as severe as TILEWRIGHT_LOG says. An error is also kept for
/// `take_errors`.
void log(Severity severity, const std::string& message);
/// This thread's errors, one on each line. The next error starts a new list.
const std::string& take_errors();

/// While it lives, this thread's errors are collected in `lines`, and are neither printed nor kept
/// for `take_errors`.
class ErrorTrap {
 public:
  ErrorTrap();
  ErrorTrap(const ErrorTrap&) = delete;
  ErrorTrap& operator=(const ErrorTrap&) = delete;
  ~ErrorTrap();

  std::string lines;  ///< Each begins with a line break.

 private:
  ErrorTrap* outer_;
};

template <class... Args>
int fail(int status, std::string_view pattern, const Args&... args) {
  log(Severity::Error, text(pattern, args...));
  return status;
}

/// Turns what `work` throws into a message and a status.
template <class Work>
aclnnStatus guarded(std::string_view function, const Work& work) {
  try {
    work();
    return ACLNN_SUCCESS;
  } catch (const Failure& failure) {
    return fail(failure.status(), "{}: {}", function, failure.what());
  } catch (const CompilerError& error) {
    return fail(ACLNN_ERR_INNER_FIND_KERNEL_ERROR, "{}: {}", function, error.what());
  } catch (const UserError& error) {
    return fail(ACLNN_ERR_PARAM_INVALID, "{}: {}", function, error.what());
  } catch (const std::exception& error) {
    return fail(ACLNN_ERR_INNER, "{}: {}", function, error.what());
  }
}

}  // namespace tilewright::ops
