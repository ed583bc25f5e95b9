#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tilewright/dtype.h"
#include "tilewright/error.h"
#include "tilewright/index.h"

#pragma GCC visibility push(default)

namespace tilewright {

class Draft;
namespace ir {
struct Program;
}

using Shape = std::vector<Index>;

/// In the shape of an argument: an axis whose size is given anew by each call.
inline constexpr std::int64_t kDynamic = -1;

/// The result of an operation; see ops.h. It never changes.
class Value {
 public:
  [[nodiscard]] DType dtype() const;
  [[nodiscard]] int rank() const;
  [[nodiscard]] Shape shape() const;
  /// The extent of the leading box that holds data. It is the shape, except in ragged views.
  [[nodiscard]] Shape valid_shape() const;

 private:
  friend class Draft;
  Value(std::shared_ptr<Draft> draft, int id) : draft_(std::move(draft)), id_(id), base_(id) {}
  std::shared_ptr<Draft> draft_;
  int id_;
  int base_;  ///< Where the chain of views that gave this starts: `id_`, if it is not a view.
};

enum class ScatterMode : std::uint8_t { Replace, Add, Multiply };

struct Scattering {
  ScatterMode mode = ScatterMode::Replace;
  bool skip_negative = false;    ///< Otherwise a negative position fails the call.
  std::string name = "scatter";  ///< For errors.
};

/// Memory: an argument of the kernel, or a local tensor. Accesses take effect in program order.
class Buffer {
 public:
  [[nodiscard]] DType dtype() const;
  [[nodiscard]] Shape shape() const;

  /// The contents at this point. Later stores do not change the value.
  [[nodiscard]] Value load() const;
  /// One element of an integer buffer, or 0 if there is none at `position`.
  [[nodiscard]] Index read(const std::vector<Index>& position) const;
  /// Replaces the contents. The value has the buffer's shape, or else its number of elements.
  void assign(const Value& value) const;
  /// Copies the valid box of `value` to `offsets`, less whatever would fall outside the buffer.
  void store(const Value& value, const std::vector<Index>& offsets) const;
  /// Like `store`, but the elements land `steps` apart. A step may be negative.
  void store_strided(const Value& value, const std::vector<Index>& offsets,
                     const std::vector<std::int64_t>& steps) const;
  /// Like `store`, but adds.
  void accumulate(const Value& value, const std::vector<Index>& offsets) const;
  /// Stores each element of `source` where `positions` says along `axis`, in row-major order.
  void scatter(int axis, const Value& positions, const Value& source,
               const Scattering& how = {}) const;
  /// Another name for the same bytes. An argument that has one must be row-major.
  [[nodiscard]] Buffer alias(DType dtype, const Shape& shape) const;

 private:
  friend class Draft;
  Buffer(std::shared_ptr<Draft> draft, int id) : draft_(std::move(draft)), id_(id) {}
  std::shared_ptr<Draft> draft_;
  int id_;
};

/// A finished description of a kernel; see kernel.h.
class Program {
 public:
  /// The IR, for people to read. Its format may change.
  [[nodiscard]] std::string text() const;

 private:
  friend class Builder;
  friend class Kernel;
  explicit Program(std::shared_ptr<const ir::Program> body) : body_(std::move(body)) {}
  std::shared_ptr<const ir::Program> body_;
};

/// A number for a tensor operation: an integer, a float, a truth value or an Index.
class Number {
 public:
  // NOLINTBEGIN(*-explicit-*): these stand wherever a number does.
  template <std::integral T>
  Number(T value)
      : whole_(static_cast<std::int64_t>(value)),
        above_int64_(std::unsigned_integral<T> && *whole_.constant() < 0) {}
  Number(double value) : real_(value) {}
  Number(Index value) : whole_(std::move(value)) {}
  // NOLINTEND(*-explicit-*)

 private:
  friend class Draft;
  std::optional<double> real_;
  Index whole_;
  bool above_int64_ = false;
};

/// Records a kernel, one operation at a time. A mistake throws UserError at once.
class Builder {
 public:
  explicit Builder(std::string name, const SourceLocation& where = {});

  /// Declares the next argument. All arguments come before any operation.
  Buffer argument(std::string name, DType dtype, const std::vector<std::int64_t>& shape);
  /// Declares the next argument, with the promise that its elements stay the same from call to
  /// call. What follows from constants alone is then computed once. See
  /// `Kernel::refresh_constants`.
  Buffer constant(std::string name, DType dtype, const std::vector<std::int64_t>& shape);
  /// Declares a result, which holds the valid part of `value`. Results are passed after all the
  /// other arguments, and `Kernel::describe_results` gives their shapes.
  Buffer result(std::string name, const Value& value);
  /// Declares a tensor of zeros. Values that a loop carries live in one.
  Buffer local(DType dtype, const Shape& shape);
  Value full(const Shape& shape, const Number& value, DType dtype);
  /// Python's range, as INT32, or the same as FP32. It must not be empty.
  Value arange(std::int32_t start, std::int32_t end, std::int32_t step = 1);
  Value arange(double start, double end, double step = 1);
  /// Python's range over run-time integers, as INT32. It may be empty. Its length, or a bound on
  /// its length, must follow from the arguments' sizes.
  Value range(const Index& start, const Index& end, std::int64_t step = 1);
  /// Random floats from Philox 4x32-10, which depend only on `key`, `stream` and their row-major
  /// position. They are uniform in [0, 1), or else normal with the mean 0 and the variance 1.
  Value uniform(const Shape& shape, const Index& key, const Index& stream, DType dtype);
  Value normal(const Shape& shape, const Index& key, const Index& stream, DType dtype);

  /// A run-time loop over Python's range(start, stop, step). `body` is called once, now.
  /// `parallel` promises that no iteration touches a part of an argument that another writes.
  void loop(const Index& start, const Index& stop, std::int64_t step,
            const std::function<void(const Index&)>& body, bool parallel = false);
  /// A run-time branch on whether `condition` is not zero.
  void branch(const Index& condition, const std::function<void()>& then,
              const std::function<void()>& otherwise = {});

  /// Makes it an error to call the kernel with these dynamic sizes unequal.
  void require_equal(const Index& a, const Index& b);
  /// An Index in terms of the arguments, such as "x.shape[0] + 1".
  [[nodiscard]] std::string describe(const Index& index) const;
  /// Sets the line that errors and `Kernel::explain` give for the operations that follow.
  void locate(SourceLocation where);

  /// Ends the kernel. The builder, its values and its buffers cannot be used afterwards.
  Program finish();

 private:
  friend class Draft;
  std::shared_ptr<Draft> draft_;
};

}  // namespace tilewright

#pragma GCC visibility pop
