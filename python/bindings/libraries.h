// What a call needs of the library that an array comes from. `_jit/libraries.py` has the rest.
#pragma once

#include "bindings.h"
#include "tilewright/tensor_ref.h"

namespace tilewright::python {

enum class ArrayLibrary : std::uint8_t {
  None,  ///< The object is not an array.
  NumPy,
  PyTorch,
  Described,  ///< It is what `from_torch` gives, and holds a PyTorch tensor.
  Other,
};

ArrayLibrary library_of(nb::handle object);

/// A new array with the dtype and shape of `type`, on the device and in the library of `like`,
/// which may be null. On the host, any library but PyTorch gets a NumPy array: see `hand_over`.
nb::object allocate(nb::handle like, bool is_on_cpu, const TensorRef& type);
/// Converts a finished result to the library of `like`, if that is an Other library such as JAX.
nb::object hand_over(nb::handle like, nb::object array);
/// A number or an array as a tensor on the GPU that holds `like`.
nb::object move_to_gpu(nb::handle like, nb::handle value);
/// A DLPack capsule, the stream that it is ready on or else None, and whether it may be written.
nb::tuple export_from_gpu(nb::handle array);

/// Whether autograd would record an operation on this array.
bool is_watched_by_autograd(nb::handle array);

}  // namespace tilewright::python
