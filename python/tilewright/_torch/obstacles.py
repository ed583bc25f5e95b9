"""Says what keeps a node of a graph from being lowered."""

from collections.abc import Set
from typing import Any

import sympy
import torch
from torch import fx

from tilewright._torch.lowerings import COMPUTED, FOR_INFERENCE, FREE
from tilewright._torch.lowerings.elementwise import CHECKS_NUMBERS
from tilewright._torch.lowerings.products import PRODUCTS, why_left_to_pytorch
from tilewright._torch.values import DTYPES, WRITE, fake_of, holds_numbers, is_on_host, symbols_in

_MAX_RANK = 10
_TAKE_FLOATS = {getattr(torch.ops.aten, name).Tensor for name in ("add", "sub", "mul", "div")}
"""The operators that take a float which is computed from dynamic sizes."""


def _why_tensor_is_unsupported(fake: torch.Tensor) -> str | None:
    if not is_on_host(fake) and (not fake.is_cuda or torch.version.hip):
        return f"a tensor is on {fake.device.type}"
    if fake.dtype not in DTYPES:
        return f"a tensor is {fake.dtype}"
    if fake.layout != torch.strided or fake.is_nested or fake.is_neg():
        return "a tensor is not plainly strided"
    if fake.ndim > _MAX_RANK:
        return f"a tensor has over {_MAX_RANK} axes"
    return (
        "a tensor is empty"
        if any(isinstance(size, int) and size == 0 for size in fake.shape)
        else None
    )


def _checked_arguments(node: fx.Node) -> Any:
    """The arguments whose range PyTorch checks if they are numbers. It always checks `alpha`."""
    checks_all = node.target in CHECKS_NUMBERS
    arguments = [*node.args, *node.kwargs.values()] if checks_all else [node.kwargs.get("alpha")]
    return fx.map_arg(arguments, fake_of)


def why_not_lowered(
    node: fx.Node, known_sizes: Set[sympy.Expr], is_inference: bool, is_frozen: bool
) -> str | None:
    """The reason that a node must stay with PyTorch, or None if it can be lowered.

    `known_sizes` has the symbols whose values a kernel can be given.
    """
    if node.target in FOR_INFERENCE and not is_inference:
        return "the graph is for training"
    if node.target is not WRITE and not any(
        node.target in table for table in (COMPUTED, FREE, FOR_INFERENCE)
    ):
        return "it has no lowering"
    fakes = [*map(fake_of, [node, *node.all_input_nodes])]
    for fake in fakes:
        if not isinstance(fake, torch.Tensor | torch.SymInt | torch.SymFloat):
            return "an argument is known only at run time"
        if isinstance(fake, torch.Tensor) and (obstacle := _why_tensor_is_unsupported(fake)):
            return obstacle
    if len({fake.device for fake in fakes if isinstance(fake, torch.Tensor)}) > 1:
        return "its tensors are on several devices"
    if not symbols_in([node, *node.all_input_nodes]) <= known_sizes:
        return "a size does not follow from the inputs' shapes"
    if any(isinstance(fake, torch.SymFloat) for fake in fakes) and node.target not in _TAKE_FLOATS:
        return "an argument is known only at run time"
    if any(isinstance(one, complex) for one in [*node.args, *node.kwargs.values()]):
        return "a number is complex"
    if not holds_numbers(fakes[0].dtype, _checked_arguments(node)):
        return "its dtype may not hold a number"
    if node.target in FOR_INFERENCE and not is_on_host(fakes[0]):
        return "it is not on the CPU"
    return why_left_to_pytorch(node, is_frozen) if node.target in PRODUCTS else None
