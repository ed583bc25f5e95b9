#pragma once

#include <array>
#include <memory_resource>

#include "arrays.h"
#include "driver/dispatcher.h"

namespace tilewright::python {

/// The warnings that a traced kernel has given, so that its later calls skip them quickly.
struct GivenWarnings {
  std::vector<bool> by_index;  ///< A flag for each of the program's warnings.
  bool immutable_output = false;
};

/// The arguments of one call, in the program's order. The vectors allocate from `stack`, so a call
/// uses the heap only if it has very many arguments.
struct Frame {
  /// `tensor_count` is how many tensors to reserve room for. More may be added.
  explicit Frame(size_t tensor_count);

  /// Borrows the next tensor argument. As with `Loan::borrow`, the caller must put the argument's
  /// name before the message of a UserError.
  void add_tensor(nb::handle array);
  /// Like `add_tensor`, but also takes a Python int or float, and copies a NumPy array to the GPU
  /// if the call is on one. A number becomes a tensor of one element: INT64, or else `float_dtype`.
  void add_value(nb::handle value, DType float_dtype = DType::Float64);
  /// Allocates the program's results, in the library and on the device of the first argument.
  void add_results(const Dispatcher& dispatcher);
  void add_result(const TensorRef& type);
  /// The last `count` arrays, as the caller should get them.
  [[nodiscard]] nb::list results(size_t count) const;

  [[nodiscard]] std::string_view key() const {
    return {reinterpret_cast<const char*>(key_words.data()),
            key_words.size() * sizeof key_words[0]};
  }

  [[nodiscard]] bool is_on_gpu() const { return !loans.empty() && loans[0].gpu(); }
  [[nodiscard]] nb::handle first_array() const { return arrays.empty() ? nb::handle() : arrays[0]; }

  std::array<std::byte, 8192> stack;  // NOLINT(*-member-init)
  std::pmr::monotonic_buffer_resource memory{stack.data(), stack.size()};
  std::pmr::vector<nb::object> owned{&memory};  ///< The arrays that were made for this call.
  std::pmr::vector<Loan> loans{&memory};
  std::pmr::vector<nb::handle> arrays{&memory};
  std::pmr::vector<TensorRef> tensors{&memory};
  std::pmr::vector<nb::handle> values{&memory};  ///< The argument for each parameter.
  /// The key for the cache of traces: the dtypes, ranks, static sizes and build-time arguments.
  std::pmr::vector<std::int64_t> key_words{&memory};
  /// The Python Kernel, which issues the warnings. If it is null, they are dropped.
  nb::handle launcher;
  GivenWarnings* given_warnings = nullptr;
};

}  // namespace tilewright::python
