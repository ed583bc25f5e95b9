"""What is timed. Each case is spelled as a user of each framework would spell it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import torch
import torch.nn.functional as F

import tilewright as tw


@dataclass(frozen=True)
class Case:
    name: str
    inputs: Callable[[], list[torch.Tensor]]
    ours: Callable[..., Any]
    in_torch: Callable[..., Any]
    in_jax: Callable[..., Any]
    dynamic: bool = False  # Whether our kernel is built for any size of its axes.


def normal(
    *shapes: tuple[int, ...], dtype: torch.dtype = torch.float32
) -> Callable[[], list[torch.Tensor]]:
    return lambda: [
        (torch.randn(shape) * (1 if dtype.is_floating_point else 30)).to(dtype) for shape in shapes
    ]


def everywhere(
    name: str, inputs: Callable[[], list[torch.Tensor]], formula: Callable[..., Any]
) -> Case:
    """For a formula that each framework spells alike, given its module."""
    return Case(
        name,
        inputs,
        lambda *x: formula(tw, *x),
        lambda *x: formula(torch, *x),
        lambda *x: formula(jnp, *x),
    )


def softmax(
    name: str,
    shape: tuple[int, ...],
    axis: int,
    dtype: torch.dtype = torch.float32,
    dynamic: bool = False,
) -> Case:
    return Case(
        name,
        normal(shape, dtype=dtype),
        lambda x: tw.softmax(x, axis),
        lambda x: x.softmax(axis),
        lambda x: jax.nn.softmax(x.astype("float32"), axis).astype(x.dtype),
        dynamic,
    )


def summed(name: str, shape: tuple[int, ...], axis: int) -> Case:
    return Case(
        name,
        normal(shape),
        lambda x: x.sum(axis, True),
        lambda x: x.sum(axis, True),
        lambda x: x.sum(axis, keepdims=True),
    )


def tanh_gelu(x: tw.Tensor) -> tw.Tensor:
    return 0.5 * x * (1 + tw.tanh(0.7978845608028654 * (x + 0.044715 * x**3)))


def quantise(x: tw.Tensor) -> tw.Tensor:
    return tw.cast(x / tw.amax(tw.abs(x), -1, True) * 127, tw.DT_INT8, tw.CastMode.CAST_RINT)


MATRIX = (768, 768)
LARGE = (8192, 3072)

CASES = [
    softmax("softmax", MATRIX, -1),
    softmax("softmax, dynamic sizes", (1000, 777), -1, dynamic=True),
    softmax("softmax, FP16", MATRIX, -1, torch.float16),
    softmax("softmax, FP64", MATRIX, -1, torch.float64),
    softmax("softmax, rows of 7", (65536, 7), -1),
    softmax("softmax, rows of 50", (10000, 50), -1),
    softmax("softmax, one row of 2M", (1, 1 << 21), -1),
    softmax("softmax, middle axis", (16, 64, 512), 1),
    Case(
        "GELU by tanh",
        normal(MATRIX),
        tanh_gelu,
        lambda x: F.gelu(x, approximate="tanh"),
        jax.nn.gelu,
    ),
    Case(
        "RMS norm, BF16",
        normal(MATRIX, (768,), dtype=torch.bfloat16),
        tw.rms_norm,
        lambda x, g: F.rms_norm(x, [768], g, 1e-6),
        lambda x, g: (jax.nn.standardize(x.astype("float32"), mean=0, epsilon=1e-6) * g).astype(
            x.dtype
        ),
    ),
    Case(
        "quantise rows to INT8",
        normal(MATRIX),
        quantise,
        lambda x: (x / x.abs().amax(-1, True) * 127).round().to(torch.int8),
        lambda x: jnp.round(x / abs(x).max(-1, keepdims=True) * 127).astype("int8"),
    ),
    Case(
        "argmax",
        normal(MATRIX),
        tw.argmax,
        lambda x: x.argmax(-1).int(),
        lambda x: x.argmax(-1).astype("int32"),
    ),
    everywhere(
        "rotation by sin and cos",
        normal(MATRIX, MATRIX, MATRIX),
        lambda m, x, y, a: x * m.cos(a) - y * m.sin(a),
    ),
    everywhere("softplus", normal(MATRIX), lambda m, x: m.log1p(m.exp(x))),
    everywhere(
        "select and scale, FP16",
        normal(MATRIX, MATRIX, dtype=torch.float16),
        lambda m, x, y: m.where(x > y, x * 2, y),
    ),
    everywhere("INT32 hash", normal(MATRIX, dtype=torch.int32), lambda m, x: (x * 31 + 7) % 1000),
    everywhere(
        "INT8 add", normal((2048, 1024), (2048, 1024), dtype=torch.int8), lambda m, x, y: x + y
    ),
    everywhere(
        "add a transpose",
        lambda: [torch.randn(MATRIX), torch.randn(MATRIX).T],
        lambda m, x, y: x + y,
    ),
    everywhere("add, 256 elements", normal((256,), (256,)), lambda m, x, y: x + y),
    everywhere("multiply-add, 25M", normal(LARGE, LARGE), lambda m, x, y: x * y + 1),
    summed("sum of rows, 25M", LARGE, 1),
    summed("sum of columns, 25M", LARGE, 0),
    summed("sum of 3 columns", (1 << 19, 3), 0),
    everywhere("matmul, 768", normal(MATRIX, MATRIX), lambda m, a, b: a @ b),
    everywhere(
        "matmul, BF16", normal((128, 768), MATRIX, dtype=torch.bfloat16), lambda m, a, b: a @ b
    ),
    everywhere("matmul, one row by 25M", normal((1, LARGE[0]), LARGE), lambda m, a, b: a @ b),
    Case(
        "matmul, 3 rows by 25M, transposed",
        normal((3, LARGE[1]), LARGE),
        lambda a, b: tw.matmul(a, b, a.dtype, b_trans=True),
        F.linear,
        lambda a, b: a @ b.T,
    ),
]
