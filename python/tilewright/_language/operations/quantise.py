"""Conversions to and from scaled integers, and to scaled narrow floats."""

from collections.abc import Callable

from tilewright import _native
from tilewright._language.enums import DataType, DequantScaleRoundingMode, native_dtype
from tilewright._language.operations.apply import result
from tilewright._language.scalars import to_int
from tilewright._language.tensor import Tensor, value_of
from tilewright._language.trace import error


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


def quant_mx(
    input: Tensor,
    quant_dtype: DataType = DataType.DT_FP8E4M3,
    mode: DequantScaleRoundingMode = DequantScaleRoundingMode.ROUND_DOWN,
    axis: int = -1,
    performance_mode: bool = True,
) -> tuple[Tensor, Tensor]:
    """Divides each run of 32 elements along `axis` by a power of two, to suit a narrow float.

    Gives those floats, and the powers as FP8E8M0 of shape [..., ceil(K / 64), 2].
    """
    if not isinstance(mode, DequantScaleRoundingMode):
        raise error("quant_mx", f"the mode must be ROUND_DOWN or ROUND_UP, but it is {mode!r}")
    elements, scales = _native.quant_mx(
        value_of("quant_mx", input),
        native_dtype("quant_mx", quant_dtype),
        mode is DequantScaleRoundingMode.ROUND_UP,
        to_int("quant_mx", axis, bits=32),
    )
    return Tensor._of(elements), Tensor._of(scales)
