#pragma once

#include <array>
#include <memory_resource>

#include "arrays.h"
#include "base/check.h"

namespace tilewright::python {

/// The warnings that a traced kernel has given, so that its later calls skip them quickly.
struct Told {
  std::vector<bool> of_lines;  ///< One for each of the program's warnings.
  bool of_immutable_output = false;
};

/// What one call needs, on the stack unless it has very many arguments.
struct Frame {
  explicit Frame(size_t tensor_count) : loans(tensor_count, &memory) {
    arrays.reserve(tensor_count);
    tensors.reserve(tensor_count);
    words.reserve(64);
  }

  /// Throws UserError with the rest of a sentence that begins "the argument 'x'".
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
    return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof words[0]};
  }

  [[nodiscard]] bool is_on_gpu() const { return !loans.empty() && loans[0].gpu(); }

  std::array<std::byte, 8192> stack;  // NOLINT(*-member-init)
  std::pmr::monotonic_buffer_resource memory{stack.data(), stack.size()};
  std::pmr::vector<Loan> loans;
  std::pmr::vector<nb::handle> arrays{&memory};
  std::pmr::vector<TensorRef> tensors{&memory};
  std::pmr::vector<nb::handle> constants{&memory};
  /// All that a trace of the kernel's body can depend on.
  std::pmr::vector<std::int64_t> words{&memory};
  nb::handle launcher;  ///< It gives the warnings. Without one, they are dropped.
  Told* told = nullptr;
};

}  // namespace tilewright::python
