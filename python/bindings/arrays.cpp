#include "arrays.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "base/check.h"
#include "base/dtypes.h"
#include "libraries.h"

namespace tilewright::python {

/// DLPack's C exchange interface, as of its version 1. Its functions return 0 if they succeed.
/// It is declared here since DLPack publishes no package of its header that a build could require.
struct ExchangeApi {
  struct Managed {
    std::uint32_t version[2];
    void* owner;
    void (*release)(Managed*);
    std::uint64_t flags;
    nb::dlpack::dltensor tensor;
  };
  using Report = void (*)(void* context, const char* kind, const char* message);

  std::uint32_t major_version;
  std::uint32_t minor_version;
  const ExchangeApi* older;
  int (*allocate)(nb::dlpack::dltensor* like, Managed** result, void* context, Report report);
  void* conversions[2];
  /// Fills in a description of the tensor, which stays valid until Python code next runs.
  int (*describe)(void* object, nb::dlpack::dltensor* description);
  int (*current_stream)(int device_type, std::int32_t device, void** stream);
};

namespace {

using Code = nb::dlpack::dtype_code;
using Sizes = std::span<const std::int64_t>;

/// How DLPack reports a tensor on a plug-in's device, such as our `npu`.
constexpr int kSpareDevice = 12;  // DLPack's kDLExtDev.

const ExchangeApi* exchange_api_of(nb::handle type) {
  // A program uses few array types, so a linear search will do. Each cached type is kept alive, so
  // that no other type can reuse its address.
  static std::vector<std::pair<PyObject*, const ExchangeApi*>> known;
  for (const auto& [seen, api] : known) {
    if (seen == type.ptr()) return api;
  }
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  const ExchangeApi* api = nullptr;
  if (PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api") != 0) {
    api =
        static_cast<const ExchangeApi*>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  }
  while (api != nullptr && api->major_version != 1) api = api->older;
  if (api != nullptr && api->describe == nullptr) api = nullptr;
  known.emplace_back(type.inc_ref().ptr(), api);
  return api;
}

/// Clears the pending Python error, and returns the first line of its message.
std::string take_error() {
  const nb::python_error error;
  const std::string message = nb::str(error.value()).c_str();
  return message.substr(0, message.find('\n'));
}

[[noreturn]] void refuse_dtype(nb::handle array) {
  throw UserError(text("has the dtype {}, which kernels do not support",
                       nb::str(nb::getattr(array, "dtype", nb::str("?"))).c_str()));
}

DType dtype_of(nb::handle array, Code code, int bytes) {
  if (code == Code::Bfloat && bytes == 2) return DType::BFloat16;
  if (code == Code::Float8_E4M3FN) return DType::Float8E4M3;
  if (code == Code::Float8_E5M2) return DType::Float8E5M2;
  if (code == Code::Float8_E8M0FNU) return DType::Float8E8M0;
  Kinds kind = 0;
  if (code == Code::Float) kind = kFloats;
  if (code == Code::Int) kind = kSignedIntegers;
  if (code == Code::UInt) kind = kUnsignedIntegers;
  if (code == Code::Bool) kind = kBools;
  for (const DTypeInfo& row : kDTypes) {
    if (row.kind == kind && row.bytes == bytes) return row.dtype;
  }
  refuse_dtype(array);
}

DType dtype_of(nb::handle array, const nb::dlpack::dtype& given) {
  const auto code = static_cast<Code>(given.code);
  if (code == Code::Float4_E2M1FN && given.lanes == 2) return DType::Float4E2M1Pair;
  if (given.lanes != 1) refuse_dtype(array);
  return dtype_of(array, code, given.bits / 8);
}

/// For an array with one of the dtypes that ml_dtypes adds to NumPy.
DType dtype_by_name(nb::handle array) {
  const nb::object element =
      nb::getattr(nb::getattr(array, "dtype", nb::none()), "type", nb::none());
  const std::string name = nb::str(nb::getattr(element, "__name__", nb::str("?"))).c_str();
  if (name == info(DType::BFloat16).numpy_name) return DType::BFloat16;
  const auto* const row = std::ranges::find(kNarrowDTypes, name, &DTypeInfo::numpy_name);
  if (row == kNarrowDTypes.end()) refuse_dtype(array);
  return row->dtype;
}

/// The DLPack type code for a format string of Python's struct module. An unknown format gives
/// Complex, which `dtype_of` refuses.
Code code_of(std::string_view format) {
  format.remove_prefix(std::min(format.find_first_not_of("@=<"), format.size()));
  const auto is_among = [&](std::string_view letters) {
    return format.size() == 1 && letters.find(format[0]) != std::string_view::npos;
  };
  if (is_among("efd")) return Code::Float;
  if (is_among("bhilqn")) return Code::Int;
  if (is_among("BHILQN")) return Code::UInt;
  return is_among("?") ? Code::Bool : Code::Complex;
}

TensorRef make_tensor(void* data, DType dtype, Sizes shape, Sizes strides, bool writable) {
  if (count(shape) > kMaxRank)
    throw UserError(text("has rank {}, and the limit is {}", shape.size(), kMaxRank));
  // In the tile language, a 0-d tensor has the shape [1].
  TensorRef tensor =
      shape.empty() ? TensorRef(data, dtype, {1}) : TensorRef(data, dtype, shape, strides);
  tensor.writable = writable;
  return tensor;
}

/// Whether PyTorch has flagged this view as negated without negating its memory, which DLPack
/// cannot express. Such views are imaginary parts of complex tensors, so they never have a stride
/// of 1. Testing that first spares most tensors a call into Python.
bool is_lazily_negated(nb::handle array, const TensorRef& tensor) {
  for (int axis = 0; axis < tensor.rank; ++axis) {
    if (tensor.shape[axis] > 1 && tensor.strides[axis] == 1) return false;
  }
  return nb::hasattr(array, "is_neg") && array.attr("is_neg")().is(nb::bool_(true));
}

bool is_on_a_gpu(nb::handle array) {
  const nb::object ask = nb::getattr(array, "__dlpack_device__", nb::none());
  if (ask.is_none()) return false;
  const nb::object place = nb::steal(PyObject_CallNoArgs(ask.ptr()));
  if (!place) throw UserError("cannot be read as a tensor: " + take_error());
  return place[0].equal(nb::int_(nb::device::cuda::value));
}

}  // namespace

void note_writes(std::span<const nb::handle> arrays) {
  // These two are looked up once and never released. PyTorch is not imported here: if the program
  // has not imported it, none of the arrays can be a PyTorch tensor.
  static PyObject* tensor_type = nullptr;
  static PyObject* increment_version = nullptr;
  if (std::ranges::all_of(arrays, PyObject_CheckBuffer, &nb::handle::ptr)) return;
  if (increment_version == nullptr) {
    const nb::handle torch = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
    if (!torch) return;
    tensor_type = nb::object(torch.attr("Tensor")).release().ptr();
    increment_version = nb::object(torch.attr("_C").attr("_increment_version")).release().ptr();
  }
  nb::list tensors;
  for (const nb::handle array : arrays) {
    if (PyObject_TypeCheck(array.ptr(), reinterpret_cast<PyTypeObject*>(tensor_type)) != 0)
      tensors.append(array);
  }
  if (!tensors.empty()) nb::handle{increment_version}(tensors);
}

Loan::Loan(Loan&& other) noexcept
    : api_(other.api_),
      gpu_(other.gpu_),
      stream_(other.stream_),
      has_axes_(other.has_axes_),
      is_on_npu_(other.is_on_npu_),
      may_be_immutable_(other.may_be_immutable_),
      buffer_(std::exchange(other.buffer_, {})),
      capsule_(std::move(other.capsule_)) {}

TensorRef Loan::from_dlpack(nb::handle array, const nb::dlpack::dltensor& given, bool writable) {
  if (given.device.device_type == nb::device::cuda::value) {
    gpu_ = given.device.device_id;
  } else if (given.device.device_type == kSpareDevice && npu_is_host) {
    is_on_npu_ = true;
  } else if (given.device.device_type != nb::device::cpu::value &&
             given.device.device_type != nb::device::cuda_host::value) {
    throw UserError("is in the memory of neither the CPU nor an NVIDIA GPU");
  }
  has_axes_ = given.ndim > 0;
  const auto rank = static_cast<size_t>(given.ndim);
  const TensorRef tensor = make_tensor(
      static_cast<char*>(given.data) + given.byte_offset, dtype_of(array, given.dtype),
      {given.shape, rank}, {given.strides, given.strides == nullptr ? 0 : rank}, writable);
  if (is_lazily_negated(array, tensor))
    throw UserError("is a lazily negated view; pass its resolve_neg()");
  return tensor;
}

cuda::Stream Loan::stream() const {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): DLPack passes a stream as an integer.
  cuda::Stream stream{*gpu_, reinterpret_cast<void*>(stream_.value_or(0))};
  if (api_ == nullptr) return stream;
  if (api_->current_stream(nb::device::cuda::value, *gpu_, &stream.handle) != 0)
    throw nb::python_error();
  stream.allocate = [this](std::int64_t bytes) {
    nb::dlpack::dltensor like{.device = {nb::device::cuda::value, *gpu_},
                              .ndim = 1,
                              .dtype = nb::dtype<std::uint8_t>(),
                              .shape = &bytes};
    ExchangeApi::Managed* managed = nullptr;
    std::string cause;
    const auto report = [](void* context, const char*, const char* message) {
      *static_cast<std::string*>(context) = message;
    };
    if (api_->allocate(&like, &managed, &cause, report) != 0)
      throw Error(text("the kernel's temporaries need {} bytes on the GPU: {}", bytes, cause));
    return std::shared_ptr<void>(
        static_cast<char*>(managed->tensor.data) + managed->tensor.byte_offset,
        [managed](void*) { managed->release(managed); });
  };
  return stream;
}

TensorRef Loan::borrow(nb::handle array) {
  api_ = exchange_api_of(array.type());
  if (api_ == nullptr)
    return PyObject_CheckBuffer(array.ptr()) != 0 ? borrow_buffer(array) : borrow_capsule(array);
  nb::dlpack::dltensor description;
  if (api_->describe(array.ptr(), &description) != 0)
    throw UserError("cannot be read as a tensor: " + take_error());
  if (description.device.device_type == nb::device::cuda::value &&
      (api_->current_stream == nullptr || api_->allocate == nullptr))
    return borrow_from_gpu(array);
  return from_dlpack(array, description, true);
}

TensorRef Loan::borrow_buffer(nb::handle array) {
  DType dtype{};
  if (PyObject_GetBuffer(array.ptr(), &buffer_, PyBUF_RECORDS_RO) == 0) {
    dtype = dtype_of(array, code_of(buffer_.format), static_cast<int>(buffer_.itemsize));
  } else {
    // The dtypes of ml_dtypes have no format string, so the request above fails for them. Their
    // arrays do give a buffer if we ask without a format.
    PyErr_Clear();
    if (is_on_a_gpu(array)) return borrow_from_gpu(array);
    dtype = dtype_by_name(array);
    if (PyObject_GetBuffer(array.ptr(), &buffer_, PyBUF_STRIDES) != 0) {
      PyErr_Clear();
      may_be_immutable_ = true;
      return borrow_capsule(array);
    }
  }
  const auto rank = static_cast<size_t>(buffer_.ndim);
  has_axes_ = rank > 0;
  TensorRef tensor =
      make_tensor(buffer_.buf, dtype, {buffer_.shape, rank}, {}, buffer_.readonly == 0);
  for (size_t axis = 0; buffer_.strides != nullptr && axis < rank; ++axis) {
    if (tensor.shape[axis] > 1 && buffer_.strides[axis] % buffer_.itemsize != 0) {
      throw UserError("has strides that are not whole elements; pass a copy");
    }
    tensor.strides[axis] = buffer_.strides[axis] / buffer_.itemsize;
  }
  return tensor;
}

TensorRef Loan::borrow_capsule(nb::handle array) {
  return is_on_a_gpu(array) ? borrow_from_gpu(array) : read_capsule(array, array);
}

TensorRef Loan::borrow_from_gpu(nb::handle array) {
  api_ = nullptr;
  nb::tuple exported;
  try {
    exported = export_from_gpu(array);
  } catch (nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    error.restore();
    throw UserError("cannot be read as a tensor: " + take_error());
  }
  if (!exported[1].is_none()) stream_ = nb::cast<std::uintptr_t>(exported[1]);
  TensorRef tensor = read_capsule(array, exported[0]);
  tensor.writable &= nb::cast<bool>(exported[2]);
  return tensor;
}

/// `capsule` is one of DLPack's, or an array that can give one.
TensorRef Loan::read_capsule(nb::handle array, nb::handle capsule) {
  nb::ndarray<> mutable_array;
  const bool writable = !capsule.is_none() && nb::try_cast(capsule, mutable_array, false);
  if (writable) capsule_ = nb::ndarray<nb::ro>(mutable_array);
  if (!writable && (capsule.is_none() || !nb::try_cast(capsule, capsule_, false))) {
    throw UserError(
        text("must be a tensor or an array, but it is of type {}", nb::inst_name(array).c_str()));
  }
  nb::dlpack::dltensor description;
  description.data = const_cast<void*>(capsule_.data());
  description.device.device_type = capsule_.device_type();
  description.device.device_id = capsule_.device_id();
  description.ndim = static_cast<std::int32_t>(capsule_.ndim());
  description.dtype = capsule_.dtype();
  description.shape = const_cast<std::int64_t*>(capsule_.shape_ptr());
  description.strides = const_cast<std::int64_t*>(capsule_.stride_ptr());
  return from_dlpack(array, description, writable);
}

}  // namespace tilewright::python
