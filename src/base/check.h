#pragma once

#include "base/text.h"
#include "tilewright/error.h"

namespace tilewright {

[[noreturn]] void internal_error(const std::string& message);

/// States one of our own invariants. The message is built only on failure.
template <class... Args>
void check(bool holds, std::string_view pattern, const Args&... args) {
  if (!holds) internal_error(text(pattern, args...));
}

/// Makes one visitor for std::visit out of several lambdas.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

/// The size of a container, as the type that ids and axes have.
template <class Container>
int count(const Container& items) {
  return static_cast<int>(items.size());
}

}  // namespace tilewright
