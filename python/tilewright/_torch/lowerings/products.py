"""Lowers products, convolutions, pooling and attention."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import fx

from tilewright import _native
from tilewright._arrays.arithmetic import apply
from tilewright._native import Index, Value
from tilewright._torch.lowerings.reductions import inverse_total, shifted_exponentials
from tilewright._torch.lowerings.tables import FOR_INFERENCE, Lowering, aten, lowers
from tilewright._torch.values import DTYPES, Site, Tensor, cast, computed_as, expression_of, fake_of

RIGHT_OPERANDS: dict[Any, int] = {
    aten.mm.default: 1,
    aten.bmm.default: 1,
    aten._int_mm.default: 1,
    aten.addmm.default: 2,
    aten.baddbmm.default: 2,
    aten.convolution.default: 1,
}
"""For each product, the position of the argument that is usually a weight."""


def _of_one_dtype(a: Tensor, b: Tensor) -> tuple[Value, Value]:
    """The values of a product's operands, both cast to FP32 if their dtypes differ.

    They differ where dequantised weights were not rounded to 16 bits. See `unrounded.py`.
    """
    if a.value.dtype == b.value.dtype:
        return a.value, b.value
    return cast(a.value, torch.float32), cast(b.value, torch.float32)


@lowers("mm bmm _int_mm", FOR_INFERENCE)
def _product(_site: Site, a: Tensor, b: Tensor) -> Value:
    return _native.matmul(*_of_one_dtype(a, b))


@lowers("_weight_int8pack_mm", FOR_INFERENCE)
def _product_with_bytes(_site: Site, x: Tensor, weights: Tensor, scales: Tensor) -> Value:
    left, right, factors = (cast(one.value, torch.float32) for one in (x, weights, scales))
    return apply("mul", _native.matmul(left, _native.transpose(right, 0, 1)), factors)


@lowers("mv dot", FOR_INFERENCE)
def _product_with_vector(_site: Site, a: Tensor, b: Tensor) -> Value:
    left, right = _of_one_dtype(a, b)
    matrix = left if a.fake.ndim == 2 else _native.unsqueeze(left, 0)
    return _native.matmul(matrix, _native.unsqueeze(right, 1))


@lowers("addmm baddbmm", FOR_INFERENCE)
def _added_product(
    site: Site, bias: Tensor, a: Tensor, b: Tensor, beta: Any = 1, alpha: Any = 1
) -> Value:
    def scaled(value: Value, factor: Any) -> Value:
        return value if factor == 1 else apply("mul", value, *site.promoted(factor))

    product = scaled(_product(site, a, b), alpha)
    # With a beta of 0, even a NaN in the bias is ignored.
    return product if beta == 0 else apply("add", product, scaled(site.promoted(bias)[0], beta))


def _for_each_axis(given: Any, axes: int) -> list[int]:
    sizes = [given] if isinstance(given, int) else list(given)
    return sizes * axes if len(sizes) == 1 else sizes


def _sliding(
    axes: int, stride: Any, padding: Any, dilation: Any, zeros: Sequence[int] = ()
) -> _native.Sliding:
    """`zeros` is more padding, listed as `F.pad` takes it: in pairs, from the last axis back."""
    more = [*zeros, *[0] * (2 * axes - len(zeros))]
    margins = [
        _native.Margins(Index(size + before), Index(size + after))
        for size, before, after in zip(
            _for_each_axis(padding, axes), more[-2::-2], more[::-2], strict=True
        )
    ]
    return _native.Sliding(_for_each_axis(stride, axes), margins, _for_each_axis(dilation, axes))


def _without_padding(image: Tensor) -> tuple[Tensor, Sequence[int]]:
    """Looks behind an `F.pad` with zeros, which a convolution can do as it lays the image out."""
    if image.operator is aten.constant_pad_nd.default:
        source, sizes, *filler = image.arguments
        is_plain = all(isinstance(size, int) and size >= 0 for size in sizes)
        if is_plain and not any(filler) and len(sizes) <= 2 * (image.fake.ndim - 2):
            return source, sizes
    return image, ()


@lowers("convolution", FOR_INFERENCE)
def _convolution(
    site: Site, x: Tensor, weight: Tensor, bias: Tensor | None, *settings: Any
) -> Value:
    stride, padding, dilation, _transposed, _output_padding, groups = settings
    x, zeros = _without_padding(x)
    sliding = _sliding(x.fake.ndim - 2, stride, padding, dilation, zeros)
    options = _native.ConvOptions(sliding, groups, bias.value if bias else None, False)
    return _native.conv(*_of_one_dtype(x, weight), DTYPES[site.dtype], options)


def _with_batch(x: Tensor, axes: int) -> Value:
    return x.value if x.fake.ndim == axes + 2 else _native.unsqueeze(x.value, 0)


def _max_pool(
    axes: int,
    site: Site,
    x: Tensor,
    window: Any,
    stride: Any = (),
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
) -> Value:
    window, stride, padding, dilation = (
        _for_each_axis(one, axes) for one in (window, stride or window, padding, dilation)
    )
    margins = []
    for axis in range(-axes, 0):
        before = after = Index(padding[axis])
        if ceil_mode:  # The last window may then overhang the padding too.
            reach = (
                (site.result.shape[axis] - 1) * stride[axis]
                + (window[axis] - 1) * dilation[axis]
                + 1
            )
            after = site.index(reach).sub(x.value.shape[axis]).sub(before).max(after)
        margins.append(_native.Margins(before, after))
    return _native.max_pool(
        _with_batch(x, axes), window, _native.Sliding(stride, margins, dilation)
    )


def _avg_pool(
    axes: int,
    site: Site,
    x: Tensor,
    window: Any,
    stride: Any = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    counts_padding: bool = True,
    divisor: int | None = None,
) -> Value:
    if ceil_mode and not any(_for_each_axis(padding, axes)):
        # Only what lies within the tensor counts, so a window may as well be no larger than that.
        sides = zip(_for_each_axis(window, axes), x.value.shape[-axes:], strict=True)
        window = [min(side, size.constant() or side) for side, size in sides]
    sliding = _sliding(axes, stride or window, padding, 1)
    pooled = _native.avg_pool(
        _with_batch(x, axes), _for_each_axis(window, axes), sliding, counts_padding
    )
    sizes = [size.constant() for size in pooled.shape[-axes:]]
    if divisor or (ceil_mode and sizes != [*map(expression_of, site.result.shape[-axes:])]):
        raise _native.UserError("it has a divisor, or ceil_mode makes a window overhang")
    return pooled


lowers("avg_pool2d", FOR_INFERENCE)(partial(_avg_pool, 2))
lowers("avg_pool3d", FOR_INFERENCE)(partial(_avg_pool, 3))


@lowers("_adaptive_avg_pool2d", FOR_INFERENCE)
def _adaptive_avg_pool(site: Site, x: Tensor, size: Sequence[Any]) -> Value:
    ratios = [
        expression_of(a) / expression_of(b) for a, b in zip(x.fake.shape[-2:], size, strict=True)
    ]
    if not all(ratio.is_Integer for ratio in ratios):
        raise _native.UserError("its windows differ in size")
    return _avg_pool(2, site, x, [*map(int, ratios)])


def _attention(
    site: Site,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> Value:
    batch, heads, length, width = q.value.shape
    shared_heads = k.value.shape[1]
    # The query heads that share a key head get an axis of their own.
    grouped = [batch, shared_heads, heads.div(shared_heads), length]
    keys, values = (_native.unsqueeze(one.value, 2) for one in (k, v))
    scores = _native.matmul(
        _native.reshape(q.value, [*grouped, width]), _native.transpose(keys, -1, -2)
    )
    wide = computed_as(site.dtype)
    factor = q.fake.shape[-1] ** -0.5 if scale is None else float(scale)
    scores = apply("mul", scores, *site.promoted(factor))
    if attn_mask is not None:
        scores = apply("add", scores, _by_group(cast(attn_mask.value, wide), grouped))
    if is_causal:
        rows, columns = (_native.positions_in(scores, axis) for axis in (-2, -1))
        if all(isinstance(one.fake.shape[2], int) and one.fake.shape[2] < 2**30 for one in (q, k)):
            rows, columns = cast(rows, torch.int32), cast(columns, torch.int32)
        scores = apply("where", apply("le", columns, rows), scores, *site.promoted(-math.inf))
    # As in PyTorch, a row that is wholly masked gives zeros.
    weights, _ = shifted_exponentials(site, scores, -1)
    mixed = _native.matmul(cast(weights, site.dtype), values)
    return apply("mul", mixed, inverse_total(site, weights, -1))


def _by_group(mask: Value, grouped: Sequence[Index]) -> Value:
    """Gives a mask of [batch, heads, rows, columns], or of its last axes, the two axes of heads."""
    while len(mask.shape) < 4:
        mask = _native.unsqueeze(mask, 0)
    batch, heads, *matrix = mask.shape
    if heads.constant() == 1:
        return _native.unsqueeze(mask, 1)
    return _native.reshape(mask, [batch, *grouped[1:3], *matrix])


def _first_result(operator: Any) -> Callable[..., Any]:
    def first(*args: Any, **options: Any) -> Any:
        return operator(*args, **options)[0]

    first.__name__ = first.__qualname__ = operator._opname
    return first


_SEVERAL_RESULTS: dict[Any, Lowering] = {
    aten._scaled_dot_product_flash_attention_for_cpu.default: _attention,
    aten.max_pool2d_with_indices.default: partial(_max_pool, 2),
    aten.max_pool3d_with_indices.default: partial(_max_pool, 3),
}
FIRST_RESULTS = {operator: _first_result(operator) for operator in _SEVERAL_RESULTS}
"""For operators whose later results serve only a backward pass: a function that gives the first."""
FOR_INFERENCE |= {FIRST_RESULTS[operator]: lower for operator, lower in _SEVERAL_RESULTS.items()}


PRODUCTS = {
    operator
    for operator, lower in FOR_INFERENCE.items()
    if getattr(lower, "func", lower).__module__ == __name__
}
"""The operators that this module lowers."""


def why_left_to_pytorch(node: fx.Node, is_frozen: bool) -> str | None:
    """Why a node whose operator is in PRODUCTS cannot or should not be lowered, or else None."""
    target = node.target
    if any(not isinstance(fake_of(one), torch.Tensor) for one in node.all_input_nodes):
        return "a setting is known only at run time"
    operand = fake_of(node.all_input_nodes[-1 if target is aten._int_mm.default else 0])
    if not (operand.dtype.is_floating_point or target is aten._int_mm.default):
        return f"it is on {operand.dtype}"
    if target is aten._int_mm.default and any(
        fake_of(one).dtype != torch.int8 for one in node.all_input_nodes
    ):
        return "an operand is unsigned"
    if target is aten.convolution.default and node.args[6]:
        return "it is transposed"
    if FOR_INFERENCE[target] is _attention:
        q, k, _ = map(fake_of, node.args[:3])  # type: ignore[arg-type]
        if any(node.args[3:4]):
            return "it has dropout"
        if not all(expression_of(one).is_Integer for one in (q.shape[1], k.shape[1], q.shape[3])):
            return "the number or the width of its heads is dynamic"
    if not is_frozen and _native.product_instruction(DTYPES[operand.dtype]) == "AMX":
        return "PyTorch uses AMX for it, and ours has not been measured against that"
    return None
