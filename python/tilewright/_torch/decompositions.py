"""What PyTorch takes apart for us. Operators with fast kernels of their own are left whole."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch._decomp import get_decompositions

aten = torch.ops.aten

_WITH_BACKWARD = """elu gelu glu hardsigmoid hardswish hardtanh leaky_relu mish mse_loss
native_group_norm native_layer_norm silu smooth_l1_loss softplus threshold"""
_OTHERS = """_fused_rms_norm _log_softmax _log_softmax_backward_data
_native_batch_norm_legit _native_batch_norm_legit_functional
_native_batch_norm_legit_no_training _softmax _softmax_backward_data addcdiv addcmul celu lerp
masked_fill nan_to_num native_dropout_backward rsub sigmoid_backward tanh_backward"""


def _variance_and_mean(
    x: torch.Tensor,
    dim: Sequence[int] | None = None,
    *,
    correction: Any = None,
    keepdim: bool = False,
) -> Any:
    if not x.is_floating_point():
        return NotImplemented
    axes = list(dim or range(x.ndim))
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    mean = wide.mean(axes, keepdim=True)
    count = math.prod(x.shape[axis] for axis in axes) if x.ndim else 1
    freedom: Any = torch.sym_max(count - (1 if correction is None else correction), 0)
    centred = wide - mean
    variance = (centred * centred).sum(axes, keepdim=keepdim) / freedom
    return variance.to(x.dtype), mean.view(variance.shape).to(x.dtype)


def _variance(x: torch.Tensor, *args: Any, **options: Any) -> Any:
    both = _variance_and_mean(x, *args, **options)
    return both if both is NotImplemented else both[0]


_NAMES = [f"{name}{end}" for name in _WITH_BACKWARD.split() for end in ("", "_backward")]
_NAMES += _OTHERS.split()
DECOMPOSITIONS: dict[Any, Any] = get_decompositions(
    [getattr(aten, name) for name in _NAMES if hasattr(aten, name)]
)
DECOMPOSITIONS |= {aten.var_mean.correction: _variance_and_mean, aten.var.correction: _variance}
