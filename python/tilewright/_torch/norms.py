"""Decompositions of variances and norms that stay accurate for constant or very large values."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from tilewright._torch.values import is_on_host

aten = torch.ops.aten


def _widened(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def _row_length(x: Tensor, axes: list[int]) -> Any:
    """The number of elements that a reduction over `axes` combines."""
    return math.prod(x.shape[axis] for axis in axes) if x.ndim else 1


def _size_as_operand(size: Any, like: Tensor) -> Any:
    """Wraps a symbolic size in a tensor, since our kernels do float arithmetic only on tensors."""
    if isinstance(size, int | float):
        return size
    return torch.full((), size, dtype=like.dtype, device=like.device)


def _shrinking_factor(count: Any) -> Any:
    """The largest power of two whose square is at most `1 / count`.

    Scaling by it is exact, and keeps a sum of squares finite wherever their mean is. It costs next
    to nothing, as it fuses into the subtraction that follows.
    """
    if isinstance(count, Tensor):
        return (count.log2() * -0.5).floor().exp2()
    return 2.0 ** math.floor(math.log2(count) * -0.5)


def _element(x: Tensor, axes: list[int], index: int) -> Tensor:
    """The first element of each row if `index` is 0, and the last if it is -1."""
    for axis in axes if x.ndim else ():
        x = x.select(axis, index).unsqueeze(axis)
    return x


def _first(x: Tensor, axes: list[int]) -> Tensor:
    return _element(x, axes, 0)


def _pivot_for_mean(x: Tensor, axes: list[int]) -> Tensor:
    """Each row's first element if its last is within a sixteenth of that, and otherwise 0.

    This is the pivot (see `_moments`) to use when the mean itself is returned to the user. If the
    pivot were an outlier, subtracting it would round away the low digits of the other elements, and
    so of the mean. A variance or a normalised row can use any element as its pivot, because an
    outlier increases the variance far more than it increases the error.
    """
    first, last = _first(x, axes), _element(x, axes, -1)
    return torch.where((first - last).abs() * 16 < first.abs(), first, 0)


def _moments(x: Tensor, axes: list[int], pivot: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Returns each row's mean, its variance (uncorrected), and `mean - pivot` before rounding.

    The plain mean of a constant row can be off in its last bits. A norm would mistake that error
    for variation in the row, and scale it up to as much as 1. So we average the distances from a
    *pivot*, a value close to the row. For a constant row the pivot is one of its elements, and
    every distance is exactly 0.
    """
    count = _size_as_operand(_row_length(x, axes), x)
    shrink = _shrinking_factor(count)
    offset = (x - pivot).sum(axes, keepdim=True) * (1 / count)
    mean = pivot + offset
    shrunk = x * shrink - mean * shrink
    spread = (shrunk * shrunk).sum(axes, keepdim=True) * (1 / (count * shrink * shrink))
    return mean, spread, offset


def _corrected_variance(variance: Tensor, count: Any, correction: Any) -> Tensor:
    freedom = _size_as_operand(torch.sym_max(count - correction, 0), variance)
    ratio: Tensor = variance / (freedom / _size_as_operand(count, variance))
    return ratio


def _variance_and_mean(
    x: Tensor,
    dim: Sequence[int] | None = None,
    *,
    correction: Any = None,
    keepdim: bool = False,
    choose_pivot: Callable[[Tensor, list[int]], Tensor] = _pivot_for_mean,
) -> tuple[Tensor, Tensor]:
    axes, wide = list(dim or range(x.ndim)), _widened(x)
    pivot = choose_pivot(wide, axes)
    mean, spread, offset = _moments(wide, axes, pivot)
    # The mean's rounding error adds its square to the variance, so subtract that again. It matters
    # in rows like 1e6 + noise.
    rounding = pivot - mean + offset
    variance = torch.where(spread.isinf(), spread, spread - rounding * rounding)
    if not keepdim:
        variance, mean = variance.squeeze(axes), mean.squeeze(axes)
    variance = _corrected_variance(
        variance, _row_length(x, axes), 1 if correction is None else correction
    )
    return variance.to(x.dtype), mean.to(x.dtype)


def _variance(x: Tensor, *args: Any, **options: Any) -> Tensor:
    return _variance_and_mean(x, *args, **options, choose_pivot=_first)[0]


def _mean_and_scale(x: Tensor, axes: list[int], eps: float) -> tuple[Tensor, Tensor]:
    """Returns each row's mean, and `1 / sqrt(variance + eps)`."""
    mean, variance, _ = _moments(x, axes, _first(x, axes))
    return mean, (variance + eps).rsqrt()


def _affine(x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _along_channels(x: Tensor, *vectors: Tensor | None) -> list[Tensor | None]:
    return [one if one is None else one.reshape(_channel_shape(x)) for one in vectors]


def _normalise_by_channel(
    x: Tensor, mean: Tensor, scale: Tensor, weight: Tensor | None, bias: Tensor | None
) -> Tensor:
    """Computes `(x - mean) * (scale * weight) + bias`, with a weight and a bias for each channel.

    Multiplying `scale` by `weight` first saves a multiplication for each element.
    """
    weight, bias = _along_channels(x, weight, bias)
    return _affine(x - mean, _affine(scale, weight, None), bias)


def _scale_and_shift_by_channel(
    x: Tensor, mean: Tensor, scale: Tensor, weight: Tensor | None, bias: Tensor | None
) -> Tensor:
    """The same, as one multiply-add for each element. Eager does so with running statistics."""
    weight, bias = _along_channels(x, weight, bias)
    factor = _affine(scale, weight, None)
    return _affine(x, factor, _affine(-mean, factor, bias))


def _channel_shape(x: Tensor) -> list[Any]:
    """The shape in which a vector broadcasts along the channels of `x`."""
    return [x.shape[1], *[1] * (x.ndim - 2)]


def _statistics_dtype(x: Tensor, *parameters: Tensor | None) -> torch.dtype:
    """The dtype in which PyTorch's backward kernels expect the saved mean and scale.

    On the CPU it is the dtype of the parameters, which under autocast are wider than `x`.
    """
    if not is_on_host(x):
        return torch.promote_types(x.dtype, torch.float32)
    return next((one.dtype for one in parameters if one is not None), x.dtype)


def _layer_norm(
    x: Tensor, shape: Sequence[Any], weight: Tensor | None, bias: Tensor | None, eps: float
) -> tuple[Tensor, ...]:
    wide = _widened(x.contiguous())
    mean, scale = _mean_and_scale(wide, [*range(-len(shape), 0)], eps)
    result = _affine((wide - mean) * scale, weight, bias)
    saved = _statistics_dtype(x, weight, bias)
    return result.to(x.dtype), mean.to(saved), scale.to(saved)


def _group_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    batch: int,
    channels: int,
    area: int,
    groups: int,
    eps: float,
) -> tuple[Tensor, ...]:
    wide, members = _widened(x), channels // groups
    mean, scale = _mean_and_scale(wide.reshape(batch, groups, members, area), [2, 3], eps)

    def repeated(statistic: Tensor) -> Tensor:
        return statistic.expand(batch, groups, members, 1).reshape(batch, *_channel_shape(x))

    result = _normalise_by_channel(wide, repeated(mean), repeated(scale), weight, bias)
    saved = _statistics_dtype(x, weight, bias) if is_on_host(x) else x.dtype
    statistics = [one.view(batch, groups).to(saved) for one in (mean, scale)]
    return result.to(x.dtype), *statistics


def _batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_variance: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Any, ...]:
    """Returns the output, the mean and scale for the backward pass, and new running statistics."""
    axes, shape = [0, *range(2, x.ndim)], _channel_shape(x)
    running, wide = [running_mean, running_variance], _widened(x)
    if training or running_mean is None or running_variance is None:
        normalise = _normalise_by_channel
        # An image is summed faster as one long row than line by line.
        rows = wide.flatten(2) if x.ndim > 3 else wide
        across = axes[:2]
        mean, variance, _ = _moments(rows, across, _pivot_for_mean(rows, across))
        mean, variance = mean.reshape(shape), variance.reshape(shape)
    else:
        normalise = _scale_and_shift_by_channel
        mean, variance = (_widened(one).reshape(shape) for one in (running_mean, running_variance))
    scale = (variance + eps).rsqrt()
    result = normalise(wide, mean, scale, weight, bias).to(x.dtype)

    saved = _statistics_dtype(x, weight, bias, *running)
    # In inference, the CPU's kernel saves nothing.
    kept = [
        one.flatten() if training or not is_on_host(x) else x.new_empty(0) for one in (mean, scale)
    ]
    if training and running_mean is not None and running_variance is not None:
        unbiased = _corrected_variance(variance, _row_length(x, axes), 1)
        running = [
            (momentum * new.flatten() + (1 - momentum) * _widened(old)).to(old.dtype)
            for old, new in [(running_mean, mean), (running_variance, unbiased)]
        ]
    else:
        running = [one if one is None else one.clone() for one in running]
    return result, *(one.to(saved) for one in kept), *running


def _batch_norm_untracked(x: Tensor, weight: Any, bias: Any, *settings: Any) -> tuple[Any, ...]:
    return _batch_norm(x, weight, bias, None, None, *settings)[:3]


def _batch_norm_inference(
    x: Tensor, weight: Any, bias: Any, mean: Tensor, variance: Tensor, momentum: float, eps: float
) -> tuple[Any, ...]:
    return _batch_norm(x, weight, bias, mean, variance, False, momentum, eps)[:3]


def _if_nonempty_float(decompose: Callable[..., Any], x: Tensor, *args: Any, **options: Any) -> Any:
    """Decomposes an operator only for a floating-point `x` that is known to have elements.

    An empty tensor has no element to be the pivot, and the partitioner leaves it to PyTorch anyway.
    """
    has_elements = statically_known_true(x.numel() > 0)
    if not (has_elements and x.is_floating_point()):
        return NotImplemented
    return decompose(x, *args, **options)


_DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    aten.var.correction: _variance,
    aten.var_mean.correction: _variance_and_mean,
    aten.native_layer_norm.default: _layer_norm,
    aten.native_group_norm.default: _group_norm,
    aten._native_batch_norm_legit_functional.default: _batch_norm,
    aten._native_batch_norm_legit.no_stats: _batch_norm_untracked,
    aten._native_batch_norm_legit_no_training.default: _batch_norm_inference,
}
NORMS = {
    operator: partial(_if_nonempty_float, steps) for operator, steps in _DECOMPOSITIONS.items()
}
