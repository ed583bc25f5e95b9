"""The elements of a traced tensor, which exist only under `Kernel.eager`."""

from typing import Any

from tilewright import _core
from tilewright._language.trace import error, trace_for


def array_of(operation: str, value: _core.Value) -> Any:
    """A NumPy copy of the valid box."""
    call = trace_for(operation).eager
    if call is None:
        raise error(
            operation,
            "a tensor's contents are not known while its kernel is built; use where to choose by "
            "them, or `kernel.eager` to look at them",
        )
    import ml_dtypes
    import numpy as np

    name = value.dtype.name.replace("FP", "FLOAT").lower()
    dtype = ml_dtypes.bfloat16 if value.dtype is _core.DType.BF16 else np.dtype(name)
    shape = [call.value_of(extent) for extent in value.valid_shape]
    return np.frombuffer(call.contents_of(value), dtype).reshape(shape).copy()
