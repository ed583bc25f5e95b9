"""Conversions to and from scaled integers."""

from tilewright._core import CastMode, SaturationMode
from tilewright._language.enums import DataType
from tilewright._language.operations.elementwise import cast
from tilewright._language.operations.layout import unsqueeze
from tilewright._language.tensor import Tensor
from tilewright._language.trace import error


def convert(x: Tensor, dtype: DataType) -> Tensor:
    """To nearest, and to the nearest that an integer can hold."""
    return x if x.dtype is dtype else cast(x, dtype, CastMode.CAST_RINT, SaturationMode.ON)


def _along(operation: str, factors: Tensor, axis: int) -> Tensor:
    if axis not in (-1, -2):
        raise error(operation, f"the axis must be -1 or -2, but it is {axis}")
    return unsqueeze(cast(factors, DataType.DT_FP32), axis)


def quantize(
    input: Tensor, scale: Tensor, otype: DataType, axis: int, zero_points: Tensor | None = None
) -> Tensor:
    """round(input * scale + zero_points), clamped to `otype`. Those two lack `axis`."""
    scaled = cast(input, DataType.DT_FP32) * _along("quantize", scale, axis)
    if zero_points is not None:
        scaled = scaled + _along("quantize", zero_points, axis)
    return convert(scaled, otype)


def dequantize(
    input: Tensor, scale: Tensor, otype: DataType, axis: int, zero_points: Tensor | None = None
) -> Tensor:
    """(input + zero_points) * scale. Those two lack `axis`."""
    wide = cast(input, DataType.DT_FP32)
    if zero_points is not None:
        wide = wide + _along("dequantize", zero_points, axis)
    return convert(wide * _along("dequantize", scale, axis), otype)
