"""How an operation of the language gives its result."""

from typing import Any, TypeAlias

from tilewright import _core, _options
from tilewright._enums import DataType, core_dtype
from tilewright._events import EVENTS, Event, Footprint
from tilewright._scalars import Element, SymbolicScalar, to_number
from tilewright._tensor import Tensor, value_of
from tilewright._trace import builder_for, error, user_frame

Operand: TypeAlias = Tensor | Element | SymbolicScalar | float


def result(
    operation: str, value: _core.Value, *inputs: object, like: Tensor | None = None, **details: Any
) -> Tensor:
    """Wraps what an operation of the language gave, and tells `Kernel.check` about it."""
    tensor = Tensor._of(value, like)
    if (events := EVENTS.get()) is not None:
        frame = user_frame()
        footprints = [Footprint.of(x) for x in inputs if isinstance(x, Tensor)]
        events.append(
            Event(
                frame.f_code.co_filename,
                frame.f_lineno,
                operation,
                footprints,
                Footprint.of(tensor),
                _options.current(),
                details,
            )
        )
    return tensor


def apply(operation: str, *operands: Operand) -> Tensor:
    """Any element-wise operation, by name."""
    builder = builder_for(operation)

    tensors = [operand for operand in operands if isinstance(operand, Tensor)]
    typed = [x for x in tensors if not x._is_number and x.dtype is not DataType.DT_BOOL]

    def convert(operand: Operand) -> _core.Value | _core.Number:
        if (
            isinstance(operand, Tensor)
            and operand._is_number
            and typed
            and _core.is_float(core_dtype(operation, typed[0].dtype))
        ):
            operand = operand._cast(typed[0].dtype)
        if isinstance(operand, Element):
            dtype = core_dtype(operation, operand.dtype)
            return builder.full([], to_number(operation, operand.value), dtype)
        if isinstance(operand, Tensor):
            return value_of(operation, operand)
        return to_number(operation, operand)

    converted = [convert(operand) for operand in operands]
    if not tensors:
        raise error(operation, "at least one operand must be a tensor")
    value = _core.elementwise(operation, converted)
    for tensor in tensors:
        tensor._reads.latest.broadcast_to = value.shape
    made = result(operation, value, *operands)
    made._is_number = all(x._is_number for x in tensors) and _core.is_float(value.dtype)
    return made
