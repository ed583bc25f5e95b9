#pragma once

#include <nanobind/ndarray.h>

#include "bindings.h"
#include "tilewright/tensor_ref.h"

namespace tilewright::python {

/// Holds a Python array's memory in place for the length of a call.
class Loan {
 public:
  Loan() = default;
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() { PyBuffer_Release(&buffer_); }

  /// Throws UserError with the rest of a sentence that begins "the argument 'x'".
  TensorRef borrow(nb::handle array);

 private:
  TensorRef borrow_buffer(nb::handle array);
  TensorRef borrow_capsule(nb::handle array);

  Py_buffer buffer_{};
  nb::ndarray<nb::ro> capsule_;
};

/// Bumps the version counter of a PyTorch tensor, so that autograd notices a write.
void note_write(nb::handle array);

}  // namespace tilewright::python
