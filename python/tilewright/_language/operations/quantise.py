"""Conversions to and from scaled integers."""

from collections.abc import Callable

from tilewright import _native
from tilewright._language.enums import DataType, native_dtype
from tilewright._language.operations.apply import result
from tilewright._language.scalars import to_int
from tilewright._language.tensor import Tensor, value_of


def _convert(
    operation: Callable[..., _native.Value],
    input: Tensor,
    scale: Tensor,
    otype: DataType,
    axis: int,
    zero_points: Tensor | None,
) -> Tensor:
    name = operation.__name__
    zeros = None if zero_points is None else value_of(name, zero_points)
    value = operation(
        value_of(name, input),
        value_of(name, scale),
        native_dtype(name, otype),
        to_int(name, axis, bits=32),
        zeros,
    )
    return result(name, value, input)


def quantize(
    input: Tensor, scale: Tensor, otype: DataType, axis: int, zero_points: Tensor | None = None
) -> Tensor:
    """Computes `round(input * scale + zero_points)`, clamped to the range of `otype`.

    `scale` and `zero_points` have the shape of `input` without `axis`, and are repeated along it.
    """
    return _convert(_native.quantize, input, scale, otype, axis, zero_points)


def dequantize(
    input: Tensor, scale: Tensor, otype: DataType, axis: int, zero_points: Tensor | None = None
) -> Tensor:
    """Computes `(input + zero_points) * scale`.

    `scale` and `zero_points` have the shape of `input` without `axis`, and are repeated along it.
    """
    return _convert(_native.dequantize, input, scale, otype, axis, zero_points)
