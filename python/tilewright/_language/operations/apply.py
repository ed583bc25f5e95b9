"""What all operations share: wrapping a result as a Tensor, and applying an element-wise one."""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

from tilewright import _native
from tilewright._language import options
from tilewright._language.enums import DataType, native_dtype
from tilewright._language.events import EVENTS, Event, footprint_of
from tilewright._language.scalars import Element, SymbolicScalar, to_index, to_number
from tilewright._language.state import StandIn
from tilewright._language.tensor import Tensor
from tilewright._language.trace import builder_for, error, user_frame, warn_if

Operand: TypeAlias = Tensor | Element | SymbolicScalar | float
_Function = TypeVar("_Function", bound=Callable[..., Any])

_PYTORCH_KEYWORDS = {"axis": "dim", "keepdims": "keepdim", "ddof": "correction"}

# In these operations, a number that is out of FP16's range can still give a result that is in
# range, as in `x / 100000`. Rounding the number to FP16 first spoils that, so we warn.
_SCALING_OPERATIONS = frozenset({"mul", "div", "floor_div", "remainder", "fmod"})
# The magnitudes at which a number rounds to infinity, and to zero, in FP16.
_FP16_OVERFLOW = 65520
_FP16_UNDERFLOW = 2.0**-25


def result(
    operation: str,
    value: _native.Value,
    *inputs: object,
    like: Tensor | None = None,
    **details: Any,
) -> Tensor:
    """Wraps an operation's value as a Tensor, and logs the operation for `Kernel.check`."""
    tensor = Tensor._of(value, like)
    if (events := EVENTS.get()) is not None:
        frame = user_frame()
        footprints = [footprint_of(x) for x in inputs if isinstance(x, Tensor)]
        events.append(
            Event(
                frame.f_code.co_filename,
                frame.f_lineno,
                operation,
                footprints,
                footprint_of(tensor),
                value.dtype,
                options.current(),
                details,
            )
        )
    return tensor


def _check_half_precision(operand: Operand) -> None:
    if isinstance(operand, SymbolicScalar):
        is_lost: Any = abs(operand) >= _FP16_OVERFLOW
    elif isinstance(operand, int | float):
        is_lost = _FP16_OVERFLOW <= abs(operand) < math.inf or 0 < abs(operand) <= _FP16_UNDERFLOW
    else:
        return
    warn_if(
        to_index("check", is_lost),
        "a number takes the dtype of the tensor that it meets, and this one is infinite or zero "
        "in FP16, where PyTorch keeps it in FP32; cast the tensor to FP32 first",
    )


def _stand_ins_of_result(operands: list[Tensor], made: Tensor) -> frozenset[StandIn]:
    """The StandIn marks that the result `made` inherits from its operands.

    It inherits none if an unmarked operand already has the result's shape, because the marked
    operands would have been broadcast to that shape anyway.
    """
    marks = [operand._state.stand_ins for operand in operands]
    if not any(marks):
        return frozenset()
    shapes = [str(x.shape) for x in operands if not x._state.stand_ins]
    return frozenset() if str(made.shape) in shapes else frozenset().union(*marks)


def apply(operation: str, *operands: Operand) -> Tensor:
    """Applies the element-wise operation of this name, such as "add"."""
    builder = builder_for(operation)

    tensors = [operand for operand in operands if isinstance(operand, Tensor)]
    typed = [x for x in tensors if not x._is_number and x.dtype is not DataType.DT_BOOL]

    def convert(operand: Operand) -> _native.Value | _native.Number:
        if (
            isinstance(operand, Tensor)
            and operand._is_number
            and typed
            and _native.is_float(native_dtype(operation, typed[0].dtype))
        ):
            operand = operand._cast(typed[0].dtype)
        if isinstance(operand, Element):
            dtype = native_dtype(operation, operand.dtype)
            return builder.full([], to_number(operation, operand.value), dtype)
        if isinstance(operand, Tensor):
            operand._note_read(operation, broadcasts=True)
            return operand._current(operation)
        return to_number(operation, operand)

    converted = [convert(operand) for operand in operands]
    if not tensors:
        raise error(operation, "at least one operand must be a tensor")
    value = _native.elementwise(operation, converted)
    if operation in _SCALING_OPERATIONS and value.dtype is _native.DType.FP16:
        for operand in operands:
            _check_half_precision(operand)
    made = result(operation, value, *operands)
    made._state.stand_ins = _stand_ins_of_result(tensors, made)
    if all(x._is_number or x._compares_numbers for x in tensors):
        made._is_number = _native.is_float(value.dtype) and not tensors[0]._compares_numbers
        made._compares_numbers = value.dtype is _native.DType.BOOL
    return made


def takes_numpy_keywords(operation: _Function) -> _Function:
    """Lets an operation take `axis`, `keepdims` and `ddof` for PyTorch's names of those."""

    @functools.wraps(operation)
    def renaming(*args: Any, **keywords: Any) -> Any:
        renamed = {_PYTORCH_KEYWORDS.get(name, name): value for name, value in keywords.items()}
        if len(renamed) < len(keywords):
            raise error(operation.__name__, f"{[*keywords]} has two names for one argument")
        return operation(*args, **renamed)

    return cast(_Function, renaming)
