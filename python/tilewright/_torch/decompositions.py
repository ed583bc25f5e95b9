"""The PyTorch operators that are decomposed into simpler ones while a graph is traced.

Operators for which PyTorch has fast kernels of its own are left whole.
"""

from functools import partial
from typing import Any

import torch
from torch._decomp import get_decompositions

from tilewright._torch.encoder import ENCODER_LAYERS
from tilewright._torch.floats import WITH_RUN_TIME_FLOATS
from tilewright._torch.foreach import FOR_EACH
from tilewright._torch.gradients import GRADIENTS
from tilewright._torch.layouts import Decomposition, with_eager_layouts
from tilewright._torch.lowerings import COMPUTED, FREE
from tilewright._torch.norms import NORMS
from tilewright._torch.values import holds_numbers

aten = torch.ops.aten

_WITH_BACKWARD = "gelu glu hardsigmoid leaky_relu mish mse_loss silu softplus"
_OTHERS = """_fused_rms_norm _log_softmax _log_softmax_backward_data _softmax
_softmax_backward_data addcdiv addcmul celu elu hardswish hardtanh lerp masked_fill nan_to_num
native_dropout_backward native_group_norm_backward native_layer_norm_backward rsub sigmoid_backward
smooth_l1_loss tanh_backward threshold"""
_NAMES = [f"{name}{end}" for name in _WITH_BACKWARD.split() for end in ("", "_backward")]
_NAMES += _OTHERS.split()
_FOR_INFERENCE = """_prelu_kernel _weight_norm_interface log_sigmoid_forward nll_loss_forward
pixel_shuffle pixel_unshuffle reflection_pad1d reflection_pad2d replication_pad1d
replication_pad2d"""
"""Decomposing these gains nothing in itself. Left to PyTorch, though, each would cut a model into
several kernels."""


def _if_numbers_fit(decompose: Decomposition, x: torch.Tensor, *args: Any, **options: Any) -> Any:
    """Decomposes an operator only if the dtype of `x` can hold all its scalar arguments.

    PyTorch's kernels each treat an out-of-range number differently, so such a call stays with
    PyTorch.
    """
    fits = holds_numbers(x.dtype, [*args, *options.values()])
    return decompose(x, *args, **options) if fits else NotImplemented


DECOMPOSED: dict[Any, Decomposition] = {
    **get_decompositions([getattr(aten, name) for name in _NAMES if hasattr(aten, name)]),
    **GRADIENTS,
    **NORMS,
    **WITH_RUN_TIME_FLOATS,
}
for _operator in (aten.hardtanh.default, aten.masked_fill.Scalar, aten.threshold.default):
    DECOMPOSED[_operator] = partial(_if_numbers_fit, DECOMPOSED[_operator])

DECOMPOSED_FOR_INFERENCE: dict[Any, Decomposition] = {
    **get_decompositions([getattr(aten, name) for name in _FOR_INFERENCE.split()]),
    **ENCODER_LAYERS,
    **FOR_EACH,
}

DECOMPOSITIONS = with_eager_layouts(DECOMPOSED, [*COMPUTED, *FREE])
"""The decomposition table that AOTAutograd is given."""
INFERENCE_DECOMPOSITIONS = with_eager_layouts(
    DECOMPOSED | DECOMPOSED_FOR_INFERENCE, [*COMPUTED, *FREE]
)
"""The same, for inference on the CPU."""
