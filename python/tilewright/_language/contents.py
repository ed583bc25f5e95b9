"""The elements of a traced tensor, which exist only under `Kernel.eager`."""

from typing import Any

from tilewright import _native
from tilewright._language.trace import error, trace_for


def array_of(operation: str, value: _native.Value) -> Any:
    """Returns a NumPy copy of the valid elements of `value`. This works only in an eager call."""
    call = trace_for(operation).eager
    if call is None:
        raise error(
            operation,
            "a tensor's contents are not known while its kernel is built; use where to choose by "
            "them, or `kernel.eager` to look at them",
        )
    import ml_dtypes  # noqa: F401  # Registers the dtype name "bfloat16" with NumPy.
    import numpy as np

    dtype = np.dtype(_native.numpy_name_of(value.dtype))
    shape = [call.value_of(extent) for extent in value.valid_shape]
    return np.frombuffer(call.contents_of(value), dtype).reshape(shape).copy()
