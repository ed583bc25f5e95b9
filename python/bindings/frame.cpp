#include "frame.h"

#include <bit>

#include "base/check.h"
#include "libraries.h"

namespace tilewright::python {

// NOLINTNEXTLINE(*-member-init): the stack is written before it is read.
Frame::Frame(size_t tensor_count) {
  loans.reserve(tensor_count);
  arrays.reserve(tensor_count);
  tensors.reserve(tensor_count);
  key_words.reserve(64);
}

void Frame::add_tensor(nb::handle array) {
  Loan& loan = loans.emplace_back();
  tensors.push_back(loan.borrow(array));
  arrays.push_back(array);
  const auto place = [](const Loan& one) {
    return one.gpu() ? text("cuda:{}", *one.gpu()) : "the CPU";
  };
  if (loan.gpu() != loans[0].gpu()) {
    throw UserError(text("is on {}, but the first is on {}; a kernel moves nothing between devices",
                         place(loan), place(loans[0])));
  }
  if (loan.gpu() && !loan.shares_stream_with(loans[0])) {
    throw UserError(
        "is of another library than the first, whose stream the kernel would run on; convert it "
        "with that library's from_dlpack");
  }
}

void Frame::add_value(nb::handle value, DType float_dtype) {
  if (is_on_gpu()) return add_tensor(owned.emplace_back(move_to_gpu(arrays[0], value)));
  const bool is_float = PyFloat_Check(value.ptr()) != 0;
  if (!is_float && PyLong_Check(value.ptr()) == 0) return add_tensor(value);
  auto* const word = static_cast<std::int64_t*>(memory.allocate(sizeof(std::int64_t)));
  if (is_float && float_dtype == DType::Float32) {
    new (word) float(static_cast<float>(PyFloat_AS_DOUBLE(value.ptr())));
  } else if (is_float) {
    *word = std::bit_cast<std::int64_t>(PyFloat_AS_DOUBLE(value.ptr()));
  } else if (*word = PyLong_AsLongLong(value.ptr()); PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    throw UserError("does not fit in 64 bits");
  }
  loans.emplace_back();
  tensors.push_back(TensorRef(word, is_float ? float_dtype : DType::Int64, {1}));
  arrays.push_back(value);
}

void Frame::add_results(const Dispatcher& dispatcher) {
  const size_t inputs = tensors.size();
  for (int i = 0; i < count(dispatcher.program().results); ++i)
    add_result(dispatcher.describe_result(std::span(tensors).first(inputs), i));
}

void Frame::add_result(const TensorRef& type) {
  const bool is_on_cpu = loans.empty() || !(loans[0].gpu() || loans[0].is_on_npu());
  add_tensor(owned.emplace_back(allocate(first_array(), is_on_cpu, type)));
  tensors.back().writable = true;  // Even if its library's arrays are immutable, nobody has it yet.
}

nb::list Frame::results(size_t count) const {
  nb::list list;
  for (const nb::handle array : std::span(arrays).last(count))
    list.append(hand_over(first_array(), nb::borrow(array)));
  return list;
}

}  // namespace tilewright::python
