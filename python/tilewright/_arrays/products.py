"""The libraries' products of vectors and matrices."""

from typing import Any

from tilewright import _native
from tilewright._arrays.arithmetic import apply, elementwise, working_dtype
from tilewright._arrays.array import Array
from tilewright._arrays.calls import Call
from tilewright._arrays.rules import NUMPY
from tilewright._arrays.shapes import flattened, moveaxis
from tilewright._language.operations.matmul import product_of_any_rank
from tilewright._language.tensor import converted
from tilewright._language.trace import error
from tilewright._native import DType


def matmul(call: Call, x: Any, other: Any) -> Array:
    a, b = call.value(x), call.value(other)
    dtype = call.dtype(a.dtype)
    if not _native.is_float(dtype) and dtype is not DType.INT8:
        raise error(
            call.name, f"a kernel multiplies matrices of floats or INT8, not of {dtype.name}"
        )
    return call.result(product_of_any_rank(converted(a, dtype), converted(b, dtype)), dtype)


def dot(call: Call, x: Any, other: Any) -> Array:
    ranks = [len(call.value(one).shape) for one in (x, other)]
    if ranks[1] > 2:
        raise error(call.name, "a kernel has it for a vector or a matrix on the right; use `@`")
    return (elementwise("mul", 2) if 0 in ranks else matmul)(call, x, other)


def outer(call: Call, x: Any, other: Any) -> Array:
    dtype = call.dtype(DType.FP32)
    a, b = (converted(flattened(call.value(one)), working_dtype(dtype)) for one in (x, other))
    return call.result(apply("mul", _native.unsqueeze(a, 1), b), dtype)


def vecdot(call: Call, x: Any, other: Any, *, axis: int = -1) -> Array:
    # Each operand has its own `axis`, and only the other axes broadcast.
    a, b = (moveaxis(call, one, axis, -1)._read() for one in (x, other))
    dtype = call.dtype(a.dtype)
    a, b = (converted(one, working_dtype(dtype)) for one in (a, b))
    if a.shape[-1].equal(b.shape[-1]).constant() == 0 and call.rules is NUMPY:
        raise error(call.name, "the vectors must have one length")
    total = _native.amax if dtype is DType.BOOL else _native.sum
    return call.result(total(apply("mul", a, b), -1, False), dtype)
