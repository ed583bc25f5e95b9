"""Finds the steps of a dequantisation, which are left in FP32.

In `F.linear(x, weight.to(torch.bfloat16) * scale)`, rounding each weight to 16 bits would cost more
than multiplying by it, and would only add to the error.
"""

from collections.abc import Sequence

import torch
from torch import fx

from tilewright._torch.lowerings import FREE
from tilewright._torch.lowerings.products import RIGHT_OPERANDS
from tilewright._torch.values import fake_of

aten = torch.ops.aten
_ARITHMETIC = {
    aten._to_copy.default,
    aten.add.Tensor,
    aten.sub.Tensor,
    aten.mul.Tensor,
    aten.clone.default,
}


def _is_half(node: fx.Node) -> bool:
    return getattr(fake_of(node), "dtype", None) in (torch.float16, torch.bfloat16)


def find_unrounded(nodes: Sequence[fx.Node]) -> set[fx.Node]:
    """The 16-bit nodes that follow from integers, and that only lead to the weights of products."""
    inside, lead_to_weights = set(nodes), set[fx.Node]()

    def takes_as_weight(user: fx.Node, node: fx.Node) -> bool:
        places = [place for place, one in enumerate(user.args) if one is node]
        return user in inside and places == [RIGHT_OPERANDS.get(user.target)]

    for node in reversed(nodes):
        is_step = _is_half(node) and (node.target in _ARITHMETIC or node.target in FREE)
        if is_step and all(
            user in lead_to_weights or takes_as_weight(user, node) for user in node.users
        ):
            lead_to_weights.add(node)
    found: set[fx.Node] = set()
    for node in filter(lead_to_weights.__contains__, nodes):
        is_start = (
            node.target is aten._to_copy.default
            and not fake_of(node.all_input_nodes[0]).is_floating_point()
        )
        if is_start or not found.isdisjoint(node.all_input_nodes):
            found.add(node)
    return found
