#include "libraries.h"

#include <array>
#include <utility>
#include <vector>

#include "base/dtypes.h"

namespace tilewright::python {
namespace {

// The Python objects in this file are looked up once and never released, since that could come
// after the interpreter has ended.

nb::object hook(const char* name) {
  return nb::module_::import_("tilewright._jit.libraries").attr(name);
}

nb::tuple tuple_of(std::span<const std::int64_t> numbers) {
  auto tuple = nb::steal<nb::tuple>(PyTuple_New(std::ssize(numbers)));
  for (Py_ssize_t i = 0; i < std::ssize(numbers); ++i)
    PyTuple_SET_ITEM(tuple.ptr(), i, PyLong_FromLongLong(numbers[i]));
  return tuple;
}

/// Makes new arrays on the host by calling a library's native function directly, so that a call
/// which is already built runs no Python code.
class Allocator {
 public:
  explicit constexpr Allocator(ArrayLibrary library) : library_(library) {}

  nb::object operator()(const TensorRef& type) {
    nb::handle& dtype = dtypes_[static_cast<size_t>(type.dtype)];
    if (!empty_) empty_ = hook("empty_function_of")(library_).release();
    if (!dtype) dtype = hook("dtype_in")(library_, type.dtype).release();
    // Making these tuples takes a good part of a small call's time. Calls in a loop mostly ask for
    // one shape, so the latest tuples are kept.
    if (!shape_ || type.rank != latest_.rank || type.shape != latest_.shape) {
      latest_ = type;
      std::exchange(shape_, tuple_of(std::span(type.shape).first(type.rank)).release()).dec_ref();
      std::exchange(strides_, tuple_of(std::span(type.strides).first(type.rank)).release())
          .dec_ref();
    }
    // Hold our own references: `empty_` may run Python code that calls a kernel, which would
    // replace the cached tuples.
    const nb::object shape = nb::borrow(shape_);
    const nb::object strides = nb::borrow(strides_);
    const bool takes_strides = library_ == ArrayLibrary::PyTorch;
    const std::array args{shape.ptr(), takes_strides ? strides.ptr() : dtype.ptr(), dtype.ptr()};
    PyObject* const array =
        PyObject_Vectorcall(empty_.ptr(), args.data(), takes_strides ? 3 : 2, nullptr);
    if (array == nullptr) throw nb::python_error();
    return nb::steal(array);
  }

 private:
  ArrayLibrary library_;
  nb::handle empty_;
  TensorRef latest_;
  nb::handle shape_;
  nb::handle strides_;
  std::array<nb::handle, kDTypes.size() + kNarrowDTypes.size()> dtypes_;
};

}  // namespace

ArrayLibrary library_of(nb::handle object) {
  // A program uses few types for arguments, so a linear search will do. Only those that may be an
  // array's are kept, since a build-time argument may have a new class in every call.
  static std::vector<std::pair<PyObject*, ArrayLibrary>> known;
  const nb::handle type = object.type();
  for (const auto& [seen, library] : known) {
    if (seen == type.ptr()) return library;
  }
  static const nb::handle kDLPack = nb::str("__dlpack__").release();
  if (!nb::hasattr(type, kDLPack)) return ArrayLibrary::None;
  const auto library = nb::cast<ArrayLibrary>(hook("library_of")(type));
  known.emplace_back(type.inc_ref().ptr(), library);
  return library;
}

nb::object allocate(nb::handle like, bool is_on_cpu, const TensorRef& type) {
  static Allocator for_numpy(ArrayLibrary::NumPy);
  static Allocator for_pytorch(ArrayLibrary::PyTorch);
  if (!is_on_cpu)
    return hook("allocate")(like, type.dtype, tuple_of(std::span(type.shape).first(type.rank)));
  return like && library_of(like) == ArrayLibrary::PyTorch ? for_pytorch(type) : for_numpy(type);
}

nb::object hand_over(nb::handle like, nb::object array) {
  return like && library_of(like) == ArrayLibrary::Other ? hook("hand_over")(like, array)
                                                         : std::move(array);
}

nb::object move_to_gpu(nb::handle like, nb::handle value) {
  return hook("move_to_gpu")(like, value);
}

nb::tuple export_from_gpu(nb::handle array) { return nb::tuple(hook("export_from_gpu")(array)); }

bool is_watched_by_autograd(nb::handle array) {
  static const nb::handle kRequiresGrad = PyUnicode_InternFromString("requires_grad");
  if (library_of(array) != ArrayLibrary::PyTorch || !nb::getattr(array, kRequiresGrad).is(Py_True))
    return false;
  static nb::handle is_enabled;
  if (!is_enabled)
    is_enabled = nb::object(nb::module_::import_("torch").attr("is_grad_enabled")).release();
  return is_enabled().is(Py_True);
}

}  // namespace tilewright::python
