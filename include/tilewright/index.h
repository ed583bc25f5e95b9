#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>

#pragma GCC visibility push(default)

namespace tilewright {

struct Polynomial;

/// A signed 64-bit integer that may be known only when the kernel runs: a dynamic size, a loop's
/// index, an element that was read, or arithmetic on those. Arithmetic wraps.
class Index {
 public:
  Index() = default;
  template <std::integral T>
  Index(T value) : offset_(static_cast<std::int64_t>(value)) {}  // NOLINT(*-explicit-*)

  Index(bool) = delete;

  /// The value, if it is known while the kernel is built.
  [[nodiscard]] std::optional<std::int64_t> constant() const {
    return terms_ ? std::nullopt : std::optional(offset_);
  }

 private:
  friend struct Polynomial;
  std::int64_t offset_ = 0;
  std::shared_ptr<const Polynomial> terms_;
};

Index operator+(const Index& a, const Index& b);
Index operator-(const Index& a, const Index& b);
Index operator-(const Index& a);
Index operator*(const Index& a, const Index& b);
/// Division truncates toward zero, as in C++. A divisor that is zero at run time gives 0.
Index operator/(const Index& a, const Index& b);
Index operator%(const Index& a, const Index& b);
Index min(const Index& a, const Index& b);
Index max(const Index& a, const Index& b);
/// These give 1 or 0. There are no comparison operators, whose bool could not wait for the run.
Index less(const Index& a, const Index& b);
Index equal(const Index& a, const Index& b);

}  // namespace tilewright

#pragma GCC visibility pop
