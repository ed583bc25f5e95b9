"""Rewrites a graph for inference, so that more of it can be lowered, and with less work."""

import itertools
import operator
from collections.abc import Mapping

import torch
from torch import fx

from tilewright._torch.lowerings.products import FIRST_RESULTS
from tilewright._torch.values import DTYPES, expression_of, fake_of, is_on_host

aten = torch.ops.aten
_SPLITS = (aten.split.Tensor, aten.split_with_sizes.default)
_EXTREMES = {
    aten.max.dim: (aten.amax.default, aten.argmax.default),
    aten.min.dim: (aten.amin.default, aten.argmin.default),
}
_LEFTOVERS = {
    aten._unsafe_view.default,
    aten.clone.default,
    aten.expand.default,
    aten.unsqueeze.default,
    aten.lift_fresh_copy.default,
    aten.slice.Tensor,
}
"""The operators that a rewrite may leave unused."""
_ATTENTION = FIRST_RESULTS[aten._scaled_dot_product_flash_attention_for_cpu.default]


def _become(
    item: fx.Node, target: object, args: tuple[object, ...], options: Mapping[str, object]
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


def _give_single_results(node: fx.Node) -> None:
    """A lowering makes one value, so each result that is used becomes an operator of its own."""
    for item in [item for item in node.users if not item.users]:
        node.graph.erase_node(item)
    items = list(node.users)
    # They take the operator's place, so that no write to an operand comes between them.
    for item in reversed(items):
        node.append(item)
    if node.target in _SPLITS:
        _split_into_slices(node)
    elif node.target is aten.unbind.int:
        whole, dim = (*node.args, node.kwargs.get("dim", 0))[:2]
        for item in items:
            _become(item, aten.select.int, (whole, dim, item.args[1]), {})
    elif node.target in _EXTREMES and all(fake.is_contiguous() for fake in fake_of(node)):
        x, dim, *keepdim = node.args
        value, position = _EXTREMES[node.target]
        for item in items:
            target, axes = (position, dim) if item.args[1] else (value, [dim])
            _become(item, target, (x, axes, *keepdim), node.kwargs)
    elif node.target in FIRST_RESULTS and [item.args[1] for item in items] == [0]:
        _become(items[0], FIRST_RESULTS[node.target], node.args, node.kwargs)
    if not node.users:
        node.graph.erase_node(node)


def _drop_empty_pieces(cat: fx.Node) -> None:
    """A cache of keys starts as a tensor with no elements, and no kernel takes one of those."""
    pieces: list[fx.Node] = cat.args[0]  # type: ignore[assignment]
    result = fake_of(cat)
    kept = [piece for piece in pieces if 0 not in map(expression_of, fake_of(piece).shape)]
    has_dtype = result.dtype in DTYPES and any(fake_of(one).dtype == result.dtype for one in kept)
    if has_dtype and len(kept) < len(pieces):
        cat.update_arg(0, kept)


def _before_repeating_heads(node: fx.Node) -> fx.Node | None:
    """`x`, if the node is `x[:, :, None].expand(...)` with its two axes of heads made one."""
    steps = [node]
    for target in (aten._unsafe_view, aten.clone, aten.expand, aten.unsqueeze):
        if steps[-1].target is not target.default:
            return None
        steps.append(steps[-1].all_input_nodes[0])
    merged, _, expanded, added, x = ([*map(expression_of, fake_of(one).shape)] for one in steps)
    if len(x) != 4 or len(expanded) != 5 or added != [*x[:2], 1, *x[2:]]:
        return None
    is_repeated = expanded[:2] + expanded[3:] == x and merged == [x[0], x[1] * expanded[2], *x[2:]]
    return steps[-1] if is_repeated else None


def _share_heads(attention: fx.Node) -> None:
    """Our attention lets query heads share a key head, so a model need not copy it for each."""
    keys, values = map(_before_repeating_heads, attention.args[1:3])  # type: ignore[arg-type]
    if keys and values and fake_of(keys).shape[1] == fake_of(values).shape[1]:
        attention.update_arg(1, keys)
        attention.update_arg(2, values)


def rewrite_for_inference(graph: fx.Graph) -> None:
    for node in list(graph.nodes):
        if node.target in (*_SPLITS, aten.unbind.int, *_EXTREMES, *FIRST_RESULTS):
            has_items = all(item.target is operator.getitem for item in node.users)
            if node.users and has_items and is_on_host(fake_of(node)[0]):
                _give_single_results(node)
        elif node.target is aten.cat.default and is_on_host(fake_of(node)):
            _drop_empty_pieces(node)
        elif node.target is aten.lift_fresh_copy.default:
            # PyTorch 2.6 does not describe a tensor that the graph holds, but only its copy.
            node.all_input_nodes[0].meta.setdefault("val", fake_of(node))
        elif node.target is _ATTENTION:
            _share_heads(node)
    for node in reversed(graph.nodes):
        if not node.users and (node.target in _LEFTOVERS or node.op == "get_attr"):
            graph.erase_node(node)
