#pragma once

#include <array>
#include <memory_resource>

#include "arrays.h"
#include "base/check.h"

namespace tilewright::python {

/// The warnings that a traced kernel has given, so that its later calls skip them quickly.
struct GivenWarnings {
  std::vector<bool> by_index;  ///< A flag for each of the program's warnings.
  bool immutable_output = false;
};

/// The arguments of one call. The vectors allocate from `stack`, so a call uses the heap only if it
/// has very many arguments.
struct Frame {
  explicit Frame(size_t tensor_count) : loans(tensor_count, &memory) {
    arrays.reserve(tensor_count);
    tensors.reserve(tensor_count);
    key_words.reserve(64);
  }

  /// Borrows the next tensor argument. As with `Loan::borrow`, the caller must put the argument's
  /// name before the message of a UserError.
  void add_tensor(nb::handle array) {
    Loan& loan = loans[tensors.size()];
    tensors.push_back(loan.borrow(array));
    arrays.push_back(array);
    const auto place = [](const Loan& one) {
      return one.gpu() ? text("cuda:{}", *one.gpu()) : "the CPU";
    };
    if (loan.gpu() != loans[0].gpu()) {
      throw UserError(
          text("is on {}, but the first is on {}; a kernel moves nothing between devices",
               place(loan), place(loans[0])));
    }
  }

  [[nodiscard]] std::string_view key() const {
    return {reinterpret_cast<const char*>(key_words.data()),
            key_words.size() * sizeof key_words[0]};
  }

  [[nodiscard]] bool is_on_gpu() const { return !loans.empty() && loans[0].gpu(); }

  std::array<std::byte, 8192> stack;  // NOLINT(*-member-init)
  std::pmr::monotonic_buffer_resource memory{stack.data(), stack.size()};
  std::pmr::vector<Loan> loans;
  std::pmr::vector<nb::handle> arrays{&memory};
  std::pmr::vector<TensorRef> tensors{&memory};
  std::pmr::vector<nb::handle> constants{&memory};
  /// The key for the cache of traces: the dtypes, ranks, static sizes and build-time arguments.
  std::pmr::vector<std::int64_t> key_words{&memory};
  /// The Python Kernel, which issues the warnings. If it is null, they are dropped.
  nb::handle launcher;
  GivenWarnings* given_warnings = nullptr;
};

}  // namespace tilewright::python
