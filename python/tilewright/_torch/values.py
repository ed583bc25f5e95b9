"""PyTorch's tensors, sizes and promotion, in the builder's terms."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import sympy
import torch
from torch.utils._sympy.functions import FloorDiv

from tilewright import _native
from tilewright._native import DType, Index, Value

# PyTorch has few operators for the wider unsigned integers, so those stay with it.
DTYPES = {
    getattr(torch, _native.numpy_name_of(dtype)): dtype
    for dtype in DType
    if dtype not in (DType.UINT16, DType.UINT32, DType.UINT64)
}
_WIDER = {torch.float16: torch.float32, torch.bfloat16: torch.float32, torch.bool: torch.uint8}
_COMBINERS = {sympy.Add: Index.add, sympy.Mul: Index.mul, FloorDiv: Index.div}


def expression_of(size: Any) -> sympy.Expr:
    return size.node.expr if isinstance(size, torch.SymInt) else sympy.Integer(size)


def hint_of(size: Any) -> int:
    """The value that a size had when it was traced."""
    hint: Any = size.node.hint if isinstance(size, torch.SymInt) else size
    return int(hint)


def holds_numbers(dtype: torch.dtype, arguments: Sequence[Any]) -> bool:
    """False if the dtype is an integer one, and a number among these may not be a value of it."""
    if dtype.is_floating_point or dtype.is_complex or dtype == torch.bool:
        return True
    limits = torch.iinfo(dtype)

    def holds(number: Any) -> bool:
        if isinstance(number, torch.SymInt):
            return dtype == torch.int64
        return isinstance(number, int) and limits.min <= number <= limits.max

    numbers = int | float | torch.SymInt | torch.SymFloat
    return all(holds(one) for one in arguments if isinstance(one, numbers))


def computed_as(dtype: torch.dtype) -> torch.dtype:
    return _WIDER.get(dtype, dtype)


def cast(value: Value, dtype: torch.dtype) -> Value:
    return _native.cast(
        value, DTYPES[dtype], _native.CastMode.CAST_NONE, _native.SaturationMode.OFF
    )


@dataclass(frozen=True)
class Tensor:
    """A value, and PyTorch's view of it. One of rank 0 has the shape [1]."""

    value: Value
    fake: torch.Tensor


class Site:
    """The node that is being lowered, and the builder that it goes to."""

    def __init__(
        self, builder: _native.Builder, sizes: dict[sympy.Expr, Index], result: torch.Tensor
    ) -> None:
        self._builder = builder
        self._sizes = sizes
        self.result = result
        self.dtype = result.dtype

    def index(self, size: Any) -> Index:
        def convert(expression: sympy.Expr) -> Index:
            if expression.is_Integer:
                return Index(int(expression))
            if expression in self._sizes:
                return self._sizes[expression]
            if expression.is_Pow and expression.exp.is_Integer and expression.exp > 0:
                return reduce(Index.mul, [convert(expression.base)] * int(expression.exp))
            combine = next(
                (f for kind, f in _COMBINERS.items() if isinstance(expression, kind)), None
            )
            # Our division truncates.
            if combine is None or (combine is Index.div and not expression.args[0].is_nonnegative):
                raise _native.UserError(f"the size {expression} is not a sum of products")
            return reduce(combine, map(convert, expression.args))

        return convert(expression_of(size))

    def shape(self, sizes: Sequence[Any] | None = None) -> list[Index]:
        """By default, the result's."""
        return [*map(self.index, self.result.shape if sizes is None else sizes)] or [Index(1)]

    def operand(self, given: Any, dtype: torch.dtype) -> Value:
        if isinstance(given, Tensor):
            return cast(given.value, dtype)
        if isinstance(given, Value):
            return cast(given, dtype)
        if isinstance(given, torch.SymInt):
            number, own = _native.Number(self.index(given)), DType.INT64
        elif isinstance(given, float):
            number, own = _native.Number(given), DType.FP64
        else:
            number, own = _native.Number(operator.index(given)), DType.INT64
        return cast(self._builder.full([Index(1)], number, own), dtype)

    def promoted(self, *operands: Any) -> list[Value]:
        """As the result's dtype computes: tensors are rounded to it first, and numbers are not."""
        wide = computed_as(self.dtype)
        return [
            self.operand(self.operand(one, self.dtype) if isinstance(one, Tensor) else one, wide)
            for one in operands
        ]

    def spread(self, value: Value) -> Value:
        """Broadcasts to the result's shape."""
        shape = self.shape()
        while len(value.shape) < len(shape):
            value = _native.unsqueeze(value, 0)
        return _native.expand(value, shape)
