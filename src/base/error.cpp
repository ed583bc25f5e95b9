#include "base/check.h"

namespace tilewright {

UserError::UserError(const SourceLocation& where, const std::string& message)
    : Error(where.file.empty() ? message : text("{}:{}: {}", where.file, where.line, message)) {}

void internal_error(const std::string& message) {
  throw InternalError("this is a bug in Tilewright: " + message);
}

}  // namespace tilewright
