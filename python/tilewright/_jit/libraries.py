"""What a call needs of NumPy, PyTorch and their like. See `bindings/libraries.cpp`."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

from tilewright import _native
from tilewright._arrays.constants import is_pytorch_tensor
from tilewright._arrays.rules import numpy_dtype
from tilewright._language.tensor import Tensor
from tilewright._native import ArrayLibrary, DType

_DEFAULT_STREAM = 1  # DLPack's number for CUDA's legacy default stream.


def library_of(kind: type) -> ArrayLibrary:
    """The library of an array type, which must have `__dlpack__`."""
    if issubclass(kind, Tensor):
        return ArrayLibrary.DESCRIBED
    for name, own, library in (
        ("numpy", "ndarray", ArrayLibrary.NUMPY),
        ("torch", "Tensor", ArrayLibrary.PYTORCH),
    ):
        if name in sys.modules and issubclass(kind, getattr(sys.modules[name], own)):
            return library
    return ArrayLibrary.OTHER


def dtype_in(library: ArrayLibrary, dtype: DType) -> Any:
    """The library's own dtype for one of ours.

    A narrow dtype that the library lacks becomes uint8. So does a pair of 4-bit floats, since the
    libraries have next to no operators for those.
    """
    if dtype is DType.FP4_E2M1X2:
        dtype = DType.UINT8
    if library is ArrayLibrary.PYTORCH:
        torch = sys.modules["torch"]
        return getattr(torch, _native.numpy_name_of(dtype), torch.uint8)
    return numpy_dtype(dtype)


def empty_function_of(library: ArrayLibrary) -> Callable[..., Any]:
    """The library's fastest function for an uninitialised array on the host.

    NumPy's takes a shape and a dtype. PyTorch's takes strides between those, and skips its
    dispatcher.
    """
    if library is ArrayLibrary.PYTORCH:
        return sys.modules["torch"]._C._dynamo.guards._empty_strided_cpu  # type: ignore[no-any-return]
    import numpy as np

    return np.empty


def _make_beside(like: Any, function: str, *args: Any, **keywords: Any) -> Any:
    """Calls a function of the library of `like`, to make an array on the same device."""
    namespace = (
        like.__array_namespace__()
        if hasattr(like, "__array_namespace__")
        else sys.modules[type(like).__module__.partition(".")[0]]
    )
    if hasattr(like.device, "__enter__"):  # CuPy's functions take no device.
        with like.device:
            return getattr(namespace, function)(*args, **keywords)
    return getattr(namespace, function)(*args, **keywords, device=like.device)


def allocate(like: Any, dtype: DType, shape: Sequence[int]) -> Any:
    """A new array of the library of `like`, on its device."""
    if is_pytorch_tensor(like):
        return like.new_empty(shape, dtype=dtype_in(ArrayLibrary.PYTORCH, dtype))
    return _make_beside(like, "empty", shape, dtype=numpy_dtype(dtype))


def hand_over(like: Any, array: Any) -> Any:
    """Gives a result, which may be NumPy's, to the library of `like` if that can take it."""
    is_ready = type(array) is type(like) or not hasattr(like, "__array_namespace__")
    return array if is_ready else like.__array_namespace__().asarray(array)


def move_to_gpu(like: Any, value: Any) -> Any:
    """Copies a number or a NumPy array to the GPU that holds `like`.

    Any other array is returned as it is, and the call then checks its device.
    """
    import numpy as np

    if isinstance(value, int | float):
        dtype = DType.FP64 if isinstance(value, float) else DType.INT64
        if is_pytorch_tensor(like):  # Unlike a copy, this does not wait for the GPU.
            return like.new_full([1], value, dtype=dtype_in(ArrayLibrary.PYTORCH, dtype))
        value = np.array([value], numpy_dtype(dtype))
    if not isinstance(value, np.ndarray):
        return value
    if not is_pytorch_tensor(like):
        return _make_beside(like, "asarray", value)
    torch = sys.modules["torch"]
    as_bytes = torch.from_numpy(value.reshape(-1).view(np.uint8)).to(like.device)
    return as_bytes.view(getattr(torch, value.dtype.name, torch.uint8)).reshape(value.shape)


def export_from_gpu(array: Any) -> tuple[Any, int | None, bool]:
    """Gives a GPU array's DLPack capsule, its stream if known, and whether it may be written.

    This serves the libraries that lack DLPack's C exchange interface.
    """
    if is_pytorch_tensor(array):
        stream = sys.modules["torch"].cuda.current_stream(array.device).cuda_stream
        return array.detach().__dlpack__(stream=-1), stream, True
    try:
        stream = array.__cuda_array_interface__.get("stream")
    except (AttributeError, TypeError):  # It has no such interface, or none for this dtype.
        stream = None
    is_immutable = type(array).__module__.partition(".")[0] in ("jax", "jaxlib")
    return array.__dlpack__(stream=stream or _DEFAULT_STREAM), stream, not is_immutable


def readable(tensor: Any) -> Any:
    """Returns a PyTorch tensor, or a copy if a kernel could not read its values from its memory.

    That happens in three cases: PyTorch has flagged the tensor as negated without negating it, it
    is one of PyTorch's zero tensors, which have no memory, or it is misaligned on a GPU.
    """
    is_misaligned = tensor.is_cuda and tensor.data_ptr() % tensor.itemsize
    if is_misaligned or tensor.is_neg() or tensor._is_zerotensor():
        return tensor.clone()
    return tensor
