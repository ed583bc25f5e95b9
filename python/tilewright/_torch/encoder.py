"""Decomposes the two operators that `torch.nn`'s transformer layers call for inference."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

aten = torch.ops.aten
_OF_KEYS = 1
"""The `mask_type` of a mask of [batch, keys]. The others broadcast against the scores."""


def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    width: int,
    heads: int,
    in_weight: Tensor,
    in_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    average_attn_weights: bool = True,
    mask_type: int | None = None,
) -> Any:
    if query.is_nested:
        return NotImplemented
    operands = zip((query, key, value), in_weight.chunk(3), in_bias.chunk(3), strict=True)
    q, k, v = (
        torch.unflatten(functional.linear(*one), -1, (heads, -1)).transpose(1, 2)
        for one in operands
    )
    scores = (q * (width // heads) ** -0.5) @ k.mT
    if mask is not None:
        hidden = mask[:, None, None] if mask_type == _OF_KEYS else mask
        scores = torch.where(hidden.bool(), -math.inf, scores)
    weights = scores.softmax(-1)
    result = functional.linear((weights @ v).transpose(1, 2).flatten(2), out_weight, out_bias)
    if not need_weights:
        return result, None
    return result, weights.mean(1) if average_attn_weights else weights


def _encoder_layer(
    x: Tensor,
    width: int,
    heads: int,
    in_weight: Tensor,
    in_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    use_gelu: bool,
    norm_first: bool,
    eps: float,
    first_gain: Tensor,
    first_bias: Tensor,
    second_gain: Tensor,
    second_bias: Tensor,
    up_weight: Tensor,
    up_bias: Tensor,
    down_weight: Tensor,
    down_bias: Tensor,
    mask: Tensor | None = None,
    mask_type: int | None = None,
) -> Any:
    if x.is_nested:
        return NotImplemented

    def attend(y: Tensor) -> Any:
        weights = in_weight, in_bias, out_weight, out_bias
        return _attention(y, y, y, width, heads, *weights, mask, False, False, mask_type)[0]

    def feed_forward(y: Tensor) -> Any:
        activate: Any = functional.gelu if use_gelu else functional.relu
        return functional.linear(
            activate(functional.linear(y, up_weight, up_bias)), down_weight, down_bias
        )

    for block, gain, bias in (
        (attend, first_gain, first_bias),
        (feed_forward, second_gain, second_bias),
    ):
        if norm_first:
            x = x + block(functional.layer_norm(x, [width], gain, bias, eps))
        else:
            x = functional.layer_norm(x + block(x), [width], gain, bias, eps)
    return x


ENCODER_LAYERS: dict[Any, Any] = {
    aten._native_multi_head_attention.default: _attention,
    aten._transformer_encoder_layer_fwd.default: _encoder_layer,
}
