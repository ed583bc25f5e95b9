"""Convolution and pooling, which slide a window over the last axes of [N, C, ...]."""

from collections.abc import Mapping, Sequence
from typing import Any

from tilewright import _native
from tilewright._language.enums import ConvReLuType, DataType, ReLuType, native_dtype
from tilewright._language.scalars import to_indices, to_int
from tilewright._language.tensor import Tensor, value_of
from tilewright._language.trace import error

_EXTRAS = ("bias_tensor", "relu_type")


def _sizes(operation: str, what: str, given: Sequence[int] | None) -> list[int]:
    if not isinstance(given, list | tuple | None):
        raise error(operation, f"{what} must be a list, with an entry for each axis, not {given!r}")
    return [to_int(operation, one) for one in given or ()]


def _sliding(
    operation: str,
    strides: Sequence[int] | None,
    paddings: Sequence[int] | None,
    dilations: Sequence[int] | None,
) -> _native.Sliding:
    margins = to_indices(operation, () if paddings is None else paddings)
    if len(margins) % 2:
        raise error(
            operation, f"paddings needs a before and an after for each axis, but it is {paddings}"
        )
    return _native.Sliding(
        _sizes(operation, "strides", strides),
        [*map(_native.Margins, margins[::2], margins[1::2])],
        _sizes(operation, "dilations", dilations),
    )


def conv(
    input_conv: Tensor,
    weight: Tensor,
    out_dtype: DataType,
    strides: Sequence[int] | None = None,
    paddings: Sequence[int] | None = None,
    dilations: Sequence[int] | None = None,
    *,
    groups: int = 1,
    transposed: bool = False,
    output_paddings: Sequence[int] | None = None,
    extend_params: Mapping[str, Any] | None = None,
) -> Tensor:
    """PyTorch's conv1d, conv2d or conv3d, accumulated in FP32 or INT32.

    `paddings` is (top, bottom, left, right) for an image: a pair for each axis, outermost first.
    `extend_params` adds a bias and then a ReLU, before the conversion to `out_dtype`.
    """
    dtype = native_dtype("conv", out_dtype)
    if transposed or any(_sizes("conv", "output_paddings", output_paddings)):
        raise error("conv", "a transposed convolution is not supported")
    extras = extend_params or {}
    if unknown := [key for key in extras if key not in _EXTRAS]:
        raise error("conv", f"extend_params has no key {unknown[0]!r}; it has {_EXTRAS}")
    relu = extras.get("relu_type", ConvReLuType.NO_RELU)
    if not isinstance(relu, ConvReLuType | ReLuType):
        raise error("conv", f"relu_type must be a pypto_impl.ConvReLuType, but it is {relu!r}")
    bias = extras.get("bias_tensor")
    options = _native.ConvOptions(
        _sliding("conv", strides, paddings, dilations),
        to_int("conv", groups),
        None if bias is None else value_of("conv", bias),
        relu.name == "RELU",
    )
    return Tensor._of(
        _native.conv(value_of("conv", input_conv), value_of("conv", weight), dtype, options)
    )


def max_pool(
    input: Tensor,
    window: Sequence[int],
    strides: Sequence[int] | None = None,
    paddings: Sequence[int] | None = None,
    dilations: Sequence[int] | None = None,
) -> Tensor:
    """The greatest element of each window, or NaN if it has one. Strides default to `window`."""
    sizes = _sizes("max_pool", "window", window)
    sliding = _sliding("max_pool", strides or sizes, paddings, dilations)
    return Tensor._of(_native.max_pool(value_of("max_pool", input), sizes, sliding))


def avg_pool(
    input: Tensor,
    window: Sequence[int],
    strides: Sequence[int] | None = None,
    paddings: Sequence[int] | None = None,
    dilations: Sequence[int] | None = None,
    *,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window, computed in FP32 or wider. The strides default to `window`."""
    sizes = _sizes("avg_pool", "window", window)
    sliding = _sliding("avg_pool", strides or sizes, paddings, dilations)
    value = _native.avg_pool(value_of("avg_pool", input), sizes, sliding, bool(count_include_pad))
    return Tensor._of(value)
