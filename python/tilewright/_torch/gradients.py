"""Gradients whose decompositions in PyTorch disagree with its kernels, at NaN or at a boundary.

Every comparison with NaN is false, so `x > 0` and `not (x <= 0)` send NaN down different branches.
PyTorch's vectorised CPU loops write some tests one way, and its GPU kernels the other. Its scalar
CPU loops, which handle the few elements left over after the last full vector, agree with the GPU.
On the CPU we match the vectorised loops.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import torch
from torch import Tensor

from tilewright._torch.values import computed_as, is_on_host

aten = torch.ops.aten
_MEAN = 1
"""The value of a loss's `reduction` argument that means "mean"."""

GRADIENTS: dict[Any, Callable[..., Tensor]] = {}


def _gradient(operator: Any) -> Callable[[Callable[..., Tensor]], None]:
    """Registers a formula for `operator`. 16-bit floats are computed in FP32, as PyTorch does."""

    def register(formula: Callable[..., Tensor]) -> None:
        def decompose(*args: Any) -> Any:
            dtype = reduce(torch.promote_types, [one.dtype for one in args if torch.is_tensor(one)])
            if not dtype.is_floating_point:
                return NotImplemented
            wide = [one.to(computed_as(one.dtype)) if torch.is_tensor(one) else one for one in args]
            return formula(*wide).to(dtype)

        GRADIENTS[operator.default] = decompose

    return register


def _above(x: Tensor, bound: float) -> Tensor:
    """`x > bound`, except that NaN gives true on a GPU, as it does in PyTorch's kernels."""
    return x > bound if is_on_host(x) else ~(x <= bound)


def _below(x: Tensor, bound: float) -> Tensor:
    """`x < bound`, except that NaN gives true on a GPU, as it does in PyTorch's kernels."""
    return x < bound if is_on_host(x) else ~(x >= bound)


@_gradient(aten.hardtanh_backward)
def _hardtanh(incoming: Tensor, x: Tensor, low: float, high: float) -> Tensor:
    return torch.where(_above(x, low) & _below(x, high), incoming, 0)


@_gradient(aten.hardswish_backward)
def _hardswish(incoming: Tensor, x: Tensor) -> Tensor:
    is_linear = x >= 3 if is_on_host(x) else ~(x < 3)
    return torch.where(x <= -3, 0, torch.where(is_linear, incoming, incoming * (x / 3 + 0.5)))


@_gradient(aten.elu_backward)
def _elu(
    incoming: Tensor, alpha: float, scale: float, rate: float, is_result: bool, x: Tensor
) -> Tensor:
    """If `is_result` is set, the ELU ran in place, and `x` is its output instead of its input."""
    curve = x + alpha * scale if is_result else alpha * scale * (x * rate).exp()
    return incoming * torch.where(_above(x, 0), scale, rate * curve)


@_gradient(aten.threshold_backward)
def _threshold(incoming: Tensor, x: Tensor, threshold: float) -> Tensor:
    return torch.where(x <= threshold, 0, incoming)


@_gradient(aten.smooth_l1_loss_backward)
def _smooth_l1(incoming: Tensor, x: Tensor, target: Tensor, reduction: int, beta: float) -> Tensor:
    error = x - target
    slope = torch.where(error <= -beta, -1, torch.where(error >= beta, 1, error / beta))
    return slope * (incoming / error.numel() if reduction == _MEAN else incoming)
