#pragma once

#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tilewright/builder.h"
#include "tilewright/tensor_ref.h"

#pragma GCC visibility push(default)

namespace tilewright {

class Dispatcher;

/// A program that can be called. It is compiled by the first call with each kind of layout and
/// overlap among its arguments. Copies share those builds, and any thread may call it.
class Kernel {
 public:
  using Arguments = std::span<const TensorRef>;

  explicit Kernel(const Program& program);

  void operator()(Arguments arguments) const;
  void operator()(std::initializer_list<TensorRef> arguments) const {
    (*this)(Arguments(arguments.begin(), arguments.size()));
  }

  /// The dtype and shape of each result, given all the other arguments. The results are row-major,
  /// and their `data` is null. To call the kernel, point each `data` at enough memory, and pass the
  /// results after the `inputs`.
  [[nodiscard]] std::vector<TensorRef> describe_results(Arguments inputs) const;

  /// What is computed from constant arguments is kept until a call passes constants at other
  /// addresses. This function makes the next call compute it again. Use it after writing to a
  /// constant, and after freeing one, since a new tensor may get the same address.
  void refresh_constants() const;

  /// Computes the same with the reference evaluator: plainly, slowly, and with no compiler.
  void reference(Arguments arguments) const;
  /// The C++ that a call with these arguments runs.
  [[nodiscard]] std::string source(Arguments arguments) const;
  /// What such a call fuses, how it is tiled and how many bytes it moves.
  [[nodiscard]] std::string explain(Arguments arguments) const;

 private:
  friend class Dispatcher;
  std::shared_ptr<Dispatcher> dispatcher_;
};

}  // namespace tilewright

#pragma GCC visibility pop
