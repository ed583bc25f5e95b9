"""Floats that are known only at run time: a `Scalar`, a carried float, or one made of a size.

Each is a tensor of one element, marked so that it takes the dtype of a tensor that it meets. It is
FP64, as Python's floats are, except in a kernel for the NPU, which lacks that.
"""

import functools
import math
import numbers
from collections.abc import Callable
from typing import Any

from tilewright import _native
from tilewright._language.enums import DataType
from tilewright._language.operations.apply import apply
from tilewright._language.scalars import ONE, ZERO, SymbolicScalar, is_run_time, to_number
from tilewright._language.tensor import Tensor
from tilewright._language.trace import trace_for

_NAMES = """acos acosh asin asinh atan atan2 atanh copysign cos cosh erf erfc exp expm1 fmod hypot
isfinite isinf isnan log log10 log1p log2 pow sin sinh sqrt tan tanh"""
# Python's functions that are an element-wise operation, with its name and its number of operands.
_OPERATIONS: dict[Any, tuple[str, int]] = {
    getattr(math, name): (name, 2 if name in ("atan2", "copysign", "fmod", "hypot", "pow") else 1)
    for name in _NAMES.split()
} | {math.fabs: ("abs", 1)}
_ROUNDINGS: dict[Any, str] = {
    math.floor: "floor",
    math.ceil: "ceil",
    math.trunc: "trunc",
    int: "trunc",
    round: "round",
}


def is_run_time_float(value: object) -> bool:
    return isinstance(value, Tensor) and value._is_number


def run_time_float(value: _native.Value) -> Tensor:
    number = Tensor._of(value)
    number._is_number = True
    return number


def as_float(number: Any) -> Tensor:
    if isinstance(number, Tensor):
        return number
    filler, trace = to_number("float", number), trace_for("float")
    return run_time_float(trace.builder.full([ONE], filler, trace.float_dtype))


def as_integer(whole: Tensor) -> SymbolicScalar:
    """The one element of a tensor, as a run-time integer."""
    scalar = SymbolicScalar(whole._cast(DataType.DT_INT64)._read_element([ZERO]))
    scalar._is_truth = whole._compares_numbers
    scalar._divides_as_python = whole._is_number
    return scalar


def run_time_call(function: Any, args: tuple[Any, ...]) -> Callable[[], Any] | None:
    """What to do for a call of one of Python's own functions, if it has to happen at run time."""
    are_numbers = all(
        isinstance(one, numbers.Real | SymbolicScalar) or is_run_time_float(one) for one in args
    )
    if not are_numbers or not any(is_run_time(one) or is_run_time_float(one) for one in args):
        return None
    if function is float and len(args) == 1:
        return functools.partial(as_float, *args)
    if function in _ROUNDINGS and len(args) == 1 and is_run_time_float(args[0]):
        return lambda: as_integer(apply(_ROUNDINGS[function], *args))
    name, count = _OPERATIONS.get(function, ("", 0))
    return (lambda: apply(name, *map(as_float, args))) if count == len(args) else None


SymbolicScalar._as_float = as_float
