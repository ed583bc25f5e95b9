"""Random kernels with products, convolutions and pooling. NumPy and PyTorch are the judges.

Most operands are small whole numbers, so that a sum is exact in any order. Sizes are odd, and some
are large enough for the compiler to tile a chain, fuse an operand or split a depth.
"""

import functools
import math
from dataclasses import dataclass, field

import numpy as np
import torch
import torch.nn.functional as F
from ml_dtypes import bfloat16

import tilewright as tw
from support import TW, kernel_of

FACTORS = [np.float32, np.float32, np.float32, np.int8, np.int8, np.float16, bfloat16, np.float64]
SIZES = [1, 1, 2, 3, 4, 5, 7, 8, 13, 16, 31, 33, 64, 67, 131, 200]


def sum_dtype(dtype):
    return {np.int8: np.int32, np.float64: np.float64}.get(dtype, np.float32)


@dataclass
class Case:
    rng: np.random.Generator
    inputs: list = field(default_factory=list)
    annotations: list = field(default_factory=list)
    tolerance: float = 0

    def __post_init__(self):
        self.is_dynamic = self.chance(0.25)

    def chance(self, share):
        return self.rng.random() < share

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def numbers(self, shape, dtype):
        if dtype is np.int8:
            extremes = self.rng.choice([-128, 127], shape)
            return np.where(
                self.rng.random(shape) < 0.5, extremes, self.rng.integers(-128, 128, shape)
            )
        return (
            self.rng.integers(0, 256, shape)
            if dtype is np.uint8
            else self.rng.integers(-3, 4, shape)
        )

    def add(self, shape, dtype, *, values=None, weight=False, static=()):
        """Adds an argument in some layout, and gives its values as FP64."""
        values = self.numbers(shape, dtype) if values is None else values
        order = self.rng.permutation(len(shape)) if self.chance(0.3) else np.arange(len(shape))
        lengths = [shape[axis] for axis in order]
        step = self.pick([1] * 7 + [2])
        memory = np.zeros([*lengths[:-1], lengths[-1] * step + self.pick([0, 0, 0, 3])], dtype)
        array = memory[..., : lengths[-1] * step : step].transpose(np.argsort(order))
        array[...] = values
        is_constant = weight and self.chance(0.6)
        axes = [
            tw.DYNAMIC
            if self.is_dynamic and not weight and size > 1 and axis not in static
            else size
            for axis, size in enumerate(shape)
        ]
        self.inputs.append(array)
        self.annotations.append(tw.Tensor(axes, constant=is_constant))
        return array.astype(np.float64)


def swapped(x):
    return np.swapaxes(x, -1, -2)


def plain_product(case):
    dtype = case.pick(FACTORS)
    m, n, k = case.pick([*SIZES, 300]), case.pick([*SIZES, 300]), case.pick([*SIZES, 0, 700, 1400])
    batch = [case.pick([1, 2, 3]) for _ in range(case.pick([0, 0, 1, 2]))]
    if case.chance(0.1):
        m, n, k, batch = m % 40 + 1, n % 40 + 1, case.pick([9001, 40000]), batch[:1]
        m, n = (m, n) if dtype is not np.int8 else (min(m, 9), n)
    a_trans, b_trans, relu = (case.chance(0.4) for _ in range(3))
    a_batch, b_batch = (
        [size if case.chance(share) else 1 for size in batch] for share in (0.9, 0.5)
    )
    a = case.add([*a_batch, *([k, m] if a_trans else [m, k])], dtype)
    b = case.add([*b_batch, *([n, k] if b_trans else [k, n])], dtype, weight=case.chance(0.7))
    bias = case.add([1, n], sum_dtype(dtype), weight=True)
    a, b = swapped(a) if a_trans else a, swapped(b) if b_trans else b
    expected = a @ b + bias
    expected = np.maximum(expected, 0) if relu else expected
    heads = case.pick([one for one in (1, 2, 4, 8, 11) if n % one == 0])
    ending = case.pick(["none", "none", "transpose", "heads", "sum"])
    if ending == "sum" and np.abs(expected).sum(-1).max() >= 2**24:
        ending = "none"

    def formula(a, b, bias):
        y = tw.matmul(a, b, TW[np.dtype(sum_dtype(dtype))], a_trans=a_trans, b_trans=b_trans) + bias
        y = tw.relu(y) if relu else y
        if ending == "heads":
            return tw.transpose(tw.reshape(y, [*y.shape[:-1], heads, n // heads]), -2, -3)
        return {"transpose": tw.transpose(y, -1, -2), "sum": tw.sum(y, -1, True)}.get(ending, y)

    endings = {
        "transpose": swapped(expected),
        "heads": np.swapaxes(expected.reshape(*expected.shape[:-1], heads, -1), -2, -3),
        "sum": expected.sum(-1, keepdims=True),
    }
    return formula, endings.get(ending, expected).astype(sum_dtype(dtype))


def tiled_product(case):
    """A loop over ragged tiles, which may or may not be whole panels of a constant."""
    dtype, b_trans = case.pick(FACTORS), case.chance(0.5)
    m, n, k = (case.pick(SIZES) for _ in range(3))
    columns, depth = case.pick([8, 24, 64, 128]), case.pick([5, 32, 64, 256])
    valid_rows, valid_depth = (int(case.rng.integers(size + 1)) for size in (m, k))
    valid_depth = valid_depth if case.chance(0.5) else k
    a, b = (
        case.add([m, k], dtype, static=[0, 1]),
        case.add([n, k] if b_trans else [k, n], dtype, weight=True),
    )
    case.add([2], np.int32, values=[valid_rows, valid_depth], static=[0])
    expected = np.zeros([m, n])
    expected[:valid_rows] = a[:valid_rows, :valid_depth] @ (b.T if b_trans else b)[:valid_depth]
    wide = TW[np.dtype(sum_dtype(dtype))]

    def formula(a, b, valid):
        result = tw.Tensor([m, n], wide)
        ragged = tw.view(a, [m, k], [0, 0], valid_shape=[valid[0], valid[1]])
        for j in tw.loop(0, n, columns):
            for i in tw.loop(0, k, depth):
                box = [[depth, columns], [i, j]]
                tile = tw.view(b, *(part[:: -1 if b_trans else 1] for part in box))
                part = tw.matmul(tw.view(ragged, [m, depth], [0, i]), tile, wide, b_trans=b_trans)
                tw.assemble(part + tw.view(result, [m, columns], [0, j]), [0, j], result)
        return result

    return formula, expected.astype(sum_dtype(dtype))


def dequantised_product(case):
    group, groups = case.pick([16, 32, 64, 100]), case.pick([1, 3, 9])
    k, m = group * groups, case.pick([1, 1, 1, 2, 5, 37])
    n = case.pick([7, 140_000 // k + case.pick([1, 30])])
    packing = case.pick(["bytes", "bytes by group", "pairs", "halves", "shifts"])
    on_the_left = case.chance(0.2)
    x = case.add([m, k], np.float32, static=[1])
    if packing.startswith("bytes"):
        stored = whole = case.add([n, groups, group], np.int8, weight=True)
    else:
        stored = case.add([n, groups, group // 2], np.uint8, weight=True)
        nibbles = [stored % 16, stored // 16]
        whole = (np.concatenate(nibbles, -1) if packing == "halves" else np.stack(nibbles, -1)) - 8
    scales = case.add([n, 1 if packing == "bytes" else groups, 1], np.float32, weight=True)
    expected = x @ (whole.reshape(n, groups, group) * scales).reshape(n, k).T

    def formula(x, stored, scales):
        if packing == "shifts":
            shifts = tw.cast(tw.arange(0, 8, 4), tw.DT_UINT8)
            stored = tw.bitwise_and(tw.bitwise_right_shift(stored.unsqueeze(-1), shifts), 15)
        elif not packing.startswith("bytes"):
            nibbles = [tw.bitwise_and(stored, 15), tw.bitwise_right_shift(stored, 4)]
            stored = tw.concat(
                [one if packing == "halves" else one.unsqueeze(-1) for one in nibbles], -1
            )
        weights = tw.cast(tw.reshape(stored, [n, groups, group]), tw.DT_FP32)
        if packing == "bytes":
            weights = tw.reshape(weights, [n, k]) * tw.reshape(scales, [n, 1])
        else:
            weights = tw.reshape(
                (weights if packing.startswith("bytes") else weights - 8) * scales, [n, k]
            )
        if on_the_left:
            return tw.transpose(tw.matmul(weights, x, tw.DT_FP32, b_trans=True), 0, 1)
        return tw.matmul(x, weights, tw.DT_FP32, b_trans=True)

    return formula, expected.astype(np.float32)


class Sliding:
    def __init__(self, case, longest):
        self.rank = case.pick([1, 2, 2, 2, 3])
        axes = range(self.rank)
        self.window = [case.pick([1, 1, 2, 3, 3, longest if self.rank < 3 else 2]) for _ in axes]
        self.strides = [case.pick([1, 1, 1, 2, 3]) for _ in axes]
        self.dilations = [case.pick([1, 1, 1, 2]) for _ in axes]
        self.pairs = [[case.pick([0, 0, 1, 1, 3]) for _ in "ba"] for _ in axes]
        self.sizes = [
            max((size - 1) * gap + 1 - sum(pair), 1) + case.pick([0, 1, 4, 9, 30][: 6 - self.rank])
            for size, gap, pair in zip(self.window, self.dilations, self.pairs, strict=True)
        ]
        self.settings = self.strides, [size for pair in self.pairs for size in pair], self.dilations

    def padded(self, x, filler=0):
        return np.pad(x, [(0, 0), (0, 0), *self.pairs], constant_values=filler)

    def windows(self, x, filler):
        """Has the positions, and then the windows' own axes."""
        spans = [
            (size - 1) * gap + 1 for size, gap in zip(self.window, self.dilations, strict=True)
        ]
        every = np.lib.stride_tricks.sliding_window_view(
            self.padded(x, filler), spans, range(2, x.ndim)
        )
        return every[(..., *(slice(None, None, step) for step in self.strides + self.dilations))]


def convolution(case):
    dtype, sliding = case.pick(FACTORS), Sliding(case, longest=8)
    groups = case.pick([1, 1, 1, 2, 3, 19])
    inputs, outputs = (case.pick([1, 1, 3, 8, 17, 48] if groups < 19 else [1, 1, 2]) for _ in "io")
    batch = case.pick([1, 1, 2, 3])
    x = case.add([batch, inputs * groups, *sliding.sizes], dtype, static=[1])
    weight = case.add([outputs * groups, inputs, *sliding.window], dtype, weight=True)
    bias = case.add([outputs * groups], sum_dtype(dtype), weight=True)
    is_ragged, relu = case.chance(0.2), case.chance(0.5)
    valid = [int(case.rng.integers(size + 1)) for size in x.shape] if is_ragged else x.shape
    case.add([x.ndim], np.int32, values=valid, static=[0])

    box = tuple(slice(size) for size in valid)
    zeroed = np.zeros_like(x)
    zeroed[box] = x[box]
    convolve = getattr(F, f"conv{sliding.rank}d")
    operands = map(torch.tensor, (sliding.padded(zeroed), weight, bias))
    whole = convolve(*operands, sliding.strides, 0, sliding.dilations, groups).numpy()
    reached = [
        max((size + sum(pair) - (window - 1) * gap - 1) // step + 1, 0)
        for size, pair, window, gap, step in zip(
            valid[2:],
            sliding.pairs,
            sliding.window,
            sliding.dilations,
            sliding.strides,
            strict=True,
        )
    ]
    expected, box = np.zeros_like(whole), (box[0], slice(None), *map(slice, reached))
    expected[box] = np.maximum(whole[box], 0) if relu else whole[box]
    wide = TW[np.dtype(sum_dtype(dtype))]

    def formula(x, weight, bias, valid):
        if is_ragged:
            x = tw.view(x, x.shape, [0] * x.dim, valid_shape=[valid[i] for i in range(x.dim)])
        kinds = tw.pypto_impl.ConvReLuType
        extras = {"bias_tensor": bias, "relu_type": kinds.RELU if relu else kinds.NO_RELU}
        return tw.conv(x, weight, wide, *sliding.settings, groups=groups, extend_params=extras)

    return formula, expected.astype(sum_dtype(dtype))


def pooling(case):
    sliding, is_mean, counts_padding = Sliding(case, longest=9), case.chance(0.5), case.chance(0.5)
    dtype = np.float32 if is_mean else case.pick(FACTORS)
    x = case.add([case.pick([1, 2]), case.pick([1, 3, 16, 37]), *sliding.sizes], dtype)
    axes = tuple(range(-sliding.rank, 0))
    if not is_mean:
        expected = sliding.windows(x, -128 if dtype is np.int8 else -np.inf).max(axes)
        return lambda x: tw.max_pool(x, sliding.window, *sliding.settings), expected.astype(dtype)
    counts = sliding.windows(np.ones_like(x), int(counts_padding)).sum(axes)
    with np.errstate(invalid="ignore"):
        expected = sliding.windows(x, 0).sum(axes).astype(dtype) / counts.astype(dtype)
    return lambda x: tw.avg_pool(
        x, sliding.window, *sliding.settings, count_include_pad=counts_padding
    ), expected


def attention(case):
    case.tolerance = 2e-5
    heads, width = case.pick([1, 2, 5]), case.pick([8, 24, 64])
    rows = case.pick([5, 100, 333, 777])
    columns = rows if rows > 300 and case.chance(0.7) else case.pick([97, 530, 1000])
    mask = case.pick(["none", "causal", "causal", "sliding", "added", "tril", "future"])
    shift, reach = case.pick([0, 0, columns - rows, -60, 7]), case.pick([1, 50, 200])
    divides_later, is_projected = case.chance(0.3), case.chance(0.4)
    shared_heads = case.pick([1, heads])
    q, k, v = (
        case.add(shape, np.float32, values=case.rng.standard_normal(shape), static=[0, 2])
        for shape in ([heads, rows, width], *[[shared_heads, columns, width]] * 2)
    )
    projection = case.add([heads * width, 10], np.float32, weight=True) / 16

    def is_visible(row, column, both):
        if mask == "future":
            return column > row + shift
        before = column <= row + shift
        return both(before, row + shift - column < reach) if mask == "sliding" else before

    scores = q @ swapped(k) * 0.25
    if mask != "none":
        scores = np.where(is_visible(*np.ogrid[:rows, :columns], np.logical_and), scores, -np.inf)
    with np.errstate(invalid="ignore"):
        weights = np.exp(scores - scores.max(-1, keepdims=True))
    expected = weights / weights.sum(-1, keepdims=True) @ v
    if is_projected:
        expected = expected.transpose(1, 0, 2).reshape(rows, -1) @ projection

    def formula(q, k, v, projection):
        scores = tw.matmul(q, k, tw.DT_FP32, b_trans=True) * 0.25
        if mask == "tril" or (case.is_dynamic and mask in ("causal", "added")):
            scores = tw.where(
                tw.tril(tw.ones(scores.shape[1:], dtype=tw.DT_BOOL), shift), scores, -math.inf
            )
        elif mask != "none":
            visible = is_visible(tw.arange(rows).unsqueeze(1), tw.arange(columns), tw.logical_and)
            hide = functools.partial(tw.where, visible, other=-math.inf)
            scores = scores + hide(0.0) if mask == "added" else hide(scores)
        if divides_later:
            weights = tw.exp(scores - tw.amax(scores, -1, True))
            mixed = tw.matmul(weights, v, tw.DT_FP32) / tw.sum(weights, -1, True)
        else:
            mixed = tw.matmul(tw.softmax(scores, -1), v, tw.DT_FP32)
        if not is_projected:
            return mixed
        merged = tw.reshape(tw.transpose(mixed, 0, 1), [mixed.shape[1], heads * width])
        return tw.matmul(merged, projection / 16, tw.DT_FP32)

    return formula, expected.astype(np.float32)


KINDS = [
    plain_product,
    convolution,
    tiled_product,
    dequantised_product,
    attention,
    plain_product,
    convolution,
    pooling,
]


def check_random_product(seed, runs, kinds=KINDS, **options):
    """Each of `runs` is called with the kernel and its arguments."""
    case = Case(np.random.default_rng(seed))
    formula, expected = kinds[seed % len(kinds)](case)

    def body(*tensors):
        tw.assemble(formula(*tensors[:-1]), [0] * expected.ndim, tensors[-1])

    kernel = kernel_of(body, [*case.annotations, tw.Tensor()], **options)
    for run in runs:
        out = np.zeros(expected.shape, expected.dtype)
        run(kernel, *case.inputs, out)
        actual, wanted = out.astype(np.float64), expected.astype(np.float64)
        np.testing.assert_allclose(
            actual, wanted, case.tolerance, case.tolerance, err_msg=f"seed {seed}"
        )
