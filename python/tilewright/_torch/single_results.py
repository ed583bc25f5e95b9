"""Replaces operators that give several tensors by ones that give a single tensor each.

A lowering makes one value, so this is what lets a split, a max pooling or an attention be fused.
"""

import itertools
import operator

import torch
from torch import fx

from tilewright._torch.products import FIRST_RESULTS
from tilewright._torch.values import fake_of

aten = torch.ops.aten
_SPLITS = (aten.split.Tensor, aten.split_with_sizes.default)


def _become(
    item: fx.Node, target: object, args: tuple[object, ...], options: dict[str, object]
) -> None:
    item.target, item.args, item.kwargs = target, args, options  # type: ignore[assignment]


def _split_into_slices(split: fx.Node) -> None:
    whole, _, dim = (*split.args, split.kwargs.get("dim", 0))[:3]
    sizes = [piece.shape[dim] for piece in fake_of(split)]
    if all(isinstance(size, int) for size in sizes):
        ends = [0, *itertools.accumulate(sizes)]
        for item in list(split.users):
            place = range(len(sizes))[item.args[1]]  # type: ignore[index]
            _become(item, aten.slice.Tensor, (whole, dim, ends[place], ends[place + 1]), {})


def to_single_results(graph: fx.Graph) -> None:
    for node in list(graph.nodes):
        items = list(node.users)
        if not items or any(item.target is not operator.getitem for item in items):
            continue
        if node.target in _SPLITS and fake_of(node)[0].is_cpu:
            _split_into_slices(node)
        elif node.target in FIRST_RESULTS and fake_of(node)[0].is_cpu:
            used = [item for item in items if item.users]
            if len(used) == 1 and used[0].args[1] == 0:
                for unused in set(items) - set(used):
                    graph.erase_node(unused)
                # It takes the operator's place, so that no write to an operand comes between them.
                node.prepend(used[0])
                _become(used[0], FIRST_RESULTS[node.target], node.args, node.kwargs)
        if not node.users:
            graph.erase_node(node)
