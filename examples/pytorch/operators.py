"""Tile kernels as PyTorch operators, with gradients."""

import torch

import tilewright as tw

Rows = tw.Tensor([tw.DYNAMIC, tw.STATIC])


@tw.jit
def softmax_kernel(x: Rows, out: Rows, temperature: float = 1.0) -> None:
    out[:] = tw.softmax(x / temperature, -1)


@tw.jit
def softmax_gradient_kernel(grad: Rows, y: Rows, out: Rows, temperature: float) -> None:
    out[:] = y * (grad - tw.sum(grad * y, -1, keepdim=True)) / temperature


softmax_gradient = tw.torch_op(
    "tilewright_examples::softmax_gradient",
    softmax_gradient_kernel,
    lambda grad, y: torch.empty_like(y),
)
softmax = tw.torch_op(
    "tilewright_examples::softmax",
    softmax_kernel,
    torch.empty_like,
    backward=lambda grad, x, y, temperature: softmax_gradient(grad, y, temperature),
)


@tw.jit
def row_range_kernel(x: Rows, lowest: Rows, highest: Rows) -> None:
    lowest[:] = tw.amin(x, -1, keepdim=True)
    highest[:] = tw.amax(x, -1, keepdim=True)


row_range = tw.torch_op(
    "tilewright_examples::row_range",
    row_range_kernel,
    lambda x: [x.new_empty(x.shape[0], 1) for _ in range(2)],
    outputs=2,
)
