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
    multiply_adds: int = 0  # In its matrix products.


def normal(
    *shapes: tuple[int, ...], dtype: torch.dtype = torch.float32
) -> Callable[[], list[torch.Tensor]]:
    return lambda: [
        (torch.randn(shape) * (1 if dtype.is_floating_point else 30)).to(dtype) for shape in shapes
    ]


def everywhere(
    name: str, inputs: Callable[[], list[torch.Tensor]], formula: Callable[..., Any], **more: Any
) -> Case:
    """For a formula that each framework spells alike, given its module."""
    return Case(
        name,
        inputs,
        lambda *x: formula(tw, *x),
        lambda *x: formula(torch, *x),
        lambda *x: formula(jnp, *x),
        **more,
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


def matmul(
    name: str, rows: int, depth: int, columns: int, dtype: torch.dtype = torch.float32
) -> Case:
    inputs = normal((rows, depth), (depth, columns), dtype=dtype)
    return everywhere(name, inputs, lambda m, a, b: a @ b, multiply_adds=rows * depth * columns)


def axpy(name: str, size: int) -> Case:
    return Case(
        name,
        normal((size,), (size,)),
        lambda x, y: x + y * 3,
        lambda x, y: torch.add(x, y, alpha=3),
        lambda x, y: x + y * 3,
    )


def adam_step(m: Any, weight: Any, gradient: Any, mean: Any, square: Any) -> tuple[Any, ...]:
    mean = mean * 0.9 + gradient * 0.1
    square = m.abs(square) * 0.999 + gradient * gradient * 0.001
    return weight - mean * 0.01 / (m.sqrt(square) + 1e-8), mean, square


def layer_norm(name: str, rows: int, length: int, dynamic: bool = False) -> Case:
    def ours(x: tw.Tensor, gamma: tw.Tensor) -> tw.Tensor:
        centred = x - tw.sum(x, -1, True) / x.shape[-1]
        return centred * tw.rsqrt(tw.sum(centred * centred, -1, True) / x.shape[-1] + 1e-5) * gamma

    return Case(
        name,
        normal((rows, length), (length,)),
        ours,
        lambda x, gamma: F.layer_norm(x, [length], gamma),
        lambda x, gamma: jax.nn.standardize(x, epsilon=1e-5, algorithm="stable") * gamma,
        dynamic,
    )


def attention(name: str, heads: int, length: int, width: int) -> Case:
    return Case(
        name,
        normal(*[(heads, length, width)] * 3),
        lambda q, k, v: tw.softmax(tw.matmul(q, k, q.dtype, b_trans=True) * width**-0.5, -1) @ v,
        lambda *qkv: F.scaled_dot_product_attention(*(x[None] for x in qkv))[0],
        lambda q, k, v: jax.nn.softmax(q @ k.mT * width**-0.5) @ v,
        multiply_adds=2 * heads * length * length * width,
    )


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
    everywhere(
        "add every other element",
        lambda: [torch.randn(768, 1536)[:, ::2], torch.randn(MATRIX)],
        lambda m, x, y: x + y,
    ),
    Case(
        "transpose",
        normal((1000, 1500)),
        lambda x: tw.transpose(x, 0, 1),
        lambda x: x.T.contiguous(),
        lambda x: x.T,
    ),
    everywhere(
        "bias and tanh, dynamic sizes",
        normal((1001, 515), (1, 515)),
        lambda m, x, b: m.tanh(x + b),
        dynamic=True,
    ),
    everywhere("sin, FP64", normal(MATRIX, dtype=torch.float64), lambda m, x: m.sin(x)),
    everywhere("Adam step", normal(*[MATRIX] * 4), adam_step),
    layer_norm("layer norm, rows of 17", 30000, 17),
    layer_norm("layer norm, rows of 131", 4000, 131),
    layer_norm("layer norm, dynamic sizes", 700, 769, dynamic=True),
    axpy("axpy, 1K", 1 << 10),
    axpy("axpy, 32K", 1 << 15),
    axpy("axpy, 1M", 1 << 20),
    axpy("axpy, 32M", 1 << 25),
    axpy("axpy, 256M", 1 << 28),
    summed("sum of rows, 25M", LARGE, 1),
    summed("sum of columns, 25M", LARGE, 0),
    summed("sum of one row, 25M", (1, 25_000_000), 1),
    summed("sum of 3 columns", (1 << 19, 3), 0),
    summed("sum of rows of 4", (1 << 18, 4), 1),
    summed("sum of a middle axis", (64, 100, 130), 1),
    matmul("matmul, 64", 64, 64, 64),
    matmul("matmul, 768", 768, 768, 768),
    matmul("matmul, odd sizes", 301, 1003, 517),
    matmul("matmul, BF16", 128, 768, 768, torch.bfloat16),
    matmul("matmul, one row by 1M", 1, 1024, 1024),
    matmul("matmul, one row by 25M", 1, *LARGE),
    Case(
        "matmul, 3 rows by 25M, transposed",
        normal((3, LARGE[1]), LARGE),
        lambda a, b: tw.matmul(a, b, a.dtype, b_trans=True),
        F.linear,
        lambda a, b: a @ b.T,
    ),
    attention("attention", 6, 700, 80),
]
