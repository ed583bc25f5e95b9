"""Arrays from outside a kernel that its function uses, such as a table or `np.arange(8)`."""

import sys
from typing import Any

from tilewright import _native
from tilewright._arrays.rules import numpy_dtype
from tilewright._language.enums import dtype_from
from tilewright._language.scalars import to_number
from tilewright._language.tensor import converted
from tilewright._language.trace import error, trace_for
from tilewright._native import DType, Index, Value

_NUMBER_DTYPES = {bool: DType.BOOL, float: DType.FP64}


def is_pytorch_tensor(given: object) -> bool:
    return "torch" in sys.modules and isinstance(given, sys.modules["torch"].Tensor)


def is_concrete_array(given: object) -> bool:
    numpy = sys.modules.get("numpy")
    return is_pytorch_tensor(given) or bool(
        numpy and isinstance(given, numpy.ndarray | numpy.generic)
    )


def number_value(number: Any) -> Value:
    """A Python number, or a run-time integer, in the dtype that holds it."""
    is_huge = isinstance(number, int) and number >= 2**63
    dtype = _NUMBER_DTYPES.get(type(number), DType.UINT64 if is_huge else DType.INT64)
    return trace_for("read").builder.full([], to_number("read", number), dtype)


def _copy_of(array: Any) -> Any:
    import numpy as np

    if not is_pytorch_tensor(array):
        return np.array(array, order="C")
    if array.requires_grad:
        raise error(
            "read",
            "a tensor from outside the kernel is copied by the build, so it could get no "
            "gradient; pass it as an argument, or use torch.compile for a module",
        )
    flat = array.cpu().resolve_neg().reshape(-1).contiguous()
    dtype = numpy_dtype(dtype_from("read", array.dtype))
    return flat.view(sys.modules["torch"].uint8).numpy().view(dtype).reshape(array.shape).copy()


def constant_value(array: Any) -> Value:
    """The elements that the array has now. Each call passes them as a hidden, constant argument."""
    copy, trace = _copy_of(array), trace_for("read")
    dtype = dtype_from("read", copy.dtype)
    if copy.size == 1:
        return _native.reshape(converted(number_value(copy.item()), dtype), [Index(1)] * copy.ndim)
    key = dtype, copy.shape, copy.tobytes()
    if key not in trace.constants:
        name = f"constant{len(trace.constants)}"
        buffer = trace.builder.declare_late_constant(name, dtype, copy.shape)
        trace.constants[key] = copy, buffer
        if trace.eager:
            trace.eager.fill(buffer, key[2])
    return trace.constants[key][1].load()
