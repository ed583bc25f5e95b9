"""Rewrites an FX graph so that the nodes we can lower run as fused kernels.

All other nodes are left to PyTorch.
"""

import operator
from collections import Counter
from collections.abc import Set
from typing import Any

import sympy
import torch
from torch import fx

from tilewright import _native
from tilewright._torch.lowerings import CHECKS_NUMBERS, COMPUTED, FREE
from tilewright._torch.products import FOR_INFERENCE, RIGHT_OPERANDS, why_left_to_pytorch
from tilewright._torch.region import FusedRegion, is_allocatable, name_of, symbols_in
from tilewright._torch.single_results import to_single_results
from tilewright._torch.values import DTYPES, expression_of, fake_of, holds_numbers

_MAX_RANK = 10
_MAX_GROUP_NODES = 200
"""The size at which a group is closed, to bound the time that compiling its kernel takes."""
_LAYER_NODES = 40
"""The size at which a group is closed before its next product. In a model whose layers repeat, the
groups then repeat too, and share their kernels."""


def _why_tensor_is_unsupported(fake: torch.Tensor) -> str | None:
    if fake.device.type not in ("cpu", "cuda") or (fake.is_cuda and torch.version.hip):
        return f"a tensor is on {fake.device.type}"
    if fake.dtype not in DTYPES:
        return f"a tensor is {fake.dtype}"
    if fake.layout != torch.strided or fake.is_nested or fake.is_neg():
        return "a tensor is not plainly strided"
    if fake.ndim > _MAX_RANK:
        return f"a tensor has over {_MAX_RANK} axes"
    return "a tensor is empty" if 0 in map(expression_of, fake.shape) else None


def _checked_arguments(node: fx.Node) -> Any:
    """The arguments whose range PyTorch checks if they are numbers. It always checks `alpha`."""
    checks_all = node.target in CHECKS_NUMBERS
    arguments = [*node.args, *node.kwargs.values()] if checks_all else [node.kwargs.get("alpha")]
    return fx.map_arg(arguments, fake_of)


def _selects_from_an_input(node: fx.Node, group: set[fx.Node]) -> bool:
    """Whether `node` is `x[i]` with a constant `i`, for an `x` that the group reads anyway.

    The kernel can then index `x` itself, which is faster than having PyTorch make a view.
    """
    return (
        node.target is torch.ops.aten.select.int
        and isinstance(node.args[2], int)
        and not group.isdisjoint(node.all_input_nodes[0].users)
    )


def _full_name_of(node: fx.Node) -> str:
    return str(node.target) if isinstance(node.target, torch._ops.OperatorBase) else name_of(node)


def _costs_nothing_inside(view: fx.Node, source: fx.Node) -> bool:
    """A kernel may have to copy a strided tensor to reshape it, where PyTorch found a view."""
    is_reshape = name_of(view) in ("view", "_unsafe_view", "reshape")
    is_static = not symbols_in([view, source]) or name_of(view) not in ("slice", "select")
    return is_static and (not is_reshape or bool(fake_of(source).is_contiguous()))


class Partition:
    """Builds `graph`, a copy of a graph in which groups of nodes are replaced by kernel calls.

    Nodes are visited in order. A node in COMPUTED is not emitted (added to the new graph) at once:
    it joins a pending group, together with the pending groups that it reads. A group is *flushed*,
    which emits it as one kernel, when a node that stays with PyTorch needs one of its values. So a
    group depends only on nodes that are already emitted, and cannot be part of a cycle.

    A node in FREE is a view or a constant. It is emitted only if something emitted reads it.
    """

    def __init__(
        self, old: fx.Graph, *, is_inference: bool = False, frozen: Set[fx.Node] = frozenset()
    ) -> None:
        """`frozen` has the graph's inputs that stay the same from call to call."""
        if is_inference:
            to_single_results(old)
        self._is_inference, self._frozen = is_inference, frozen
        self.graph = fx.Graph()
        self.regions: list[FusedRegion] = []
        self.left: Counter[tuple[str, str]] = Counter()
        """How many nodes were left to PyTorch, by operator and reason."""
        self._order = {node: place for place, node in enumerate(old.nodes)}
        self._emitted: dict[fx.Node, fx.Node] = {}
        self._groups: dict[fx.Node, set[fx.Node]] = {}
        self._free: set[fx.Node] = set()
        self._size_sources: dict[sympy.Expr, tuple[fx.Node, int | None]] = {}
        for node in old.find_nodes(op="placeholder"):
            self._emit(node)
            self._note_sizes(node)
        for node in old.nodes:
            if node.op != "placeholder":
                self._visit(node)

    def _note_sizes(self, node: fx.Node) -> None:
        """Records which symbolic sizes a graph input can supply, as its value or as an axis."""
        fake = fake_of(node)
        if isinstance(fake, torch.SymInt):
            # A kernel receives an integer as the length of a tensor, so it must not be negative.
            if fake.node.hint is not None and expression_of(fake).is_nonnegative:
                self._size_sources[expression_of(fake)] = node, None
        elif isinstance(fake, torch.Tensor) and not fake.is_nested:
            for axis, size in enumerate(fake.shape):
                if isinstance(size, torch.SymInt) and size.node.hint is not None:
                    self._size_sources.setdefault(expression_of(size), (node, axis))

    def _why_not_lowered(self, node: fx.Node) -> str | None:
        if node.target in FOR_INFERENCE and not self._is_inference:
            return "the graph is for training"
        if not any(node.target in table for table in (COMPUTED, FREE, FOR_INFERENCE)):
            return "it has no lowering"
        if node.target is torch.ops.aten.slice.Tensor and node.args[4:] not in ((), (1,)):
            return "it has a step"
        fakes = [*map(fake_of, [node, *node.all_input_nodes])]
        for fake in fakes:
            if not isinstance(fake, torch.Tensor | torch.SymInt):
                return "an argument is known only at run time"
            if isinstance(fake, torch.Tensor) and (obstacle := _why_tensor_is_unsupported(fake)):
                return obstacle
        if len({fake.device for fake in fakes if isinstance(fake, torch.Tensor)}) > 1:
            return "its tensors are on several devices"
        if not symbols_in([node, *node.all_input_nodes]) <= self._size_sources.keys():
            return "a size does not follow from the inputs' shapes"
        if any(isinstance(one, complex) for one in [*node.args, *node.kwargs.values()]):
            return "a number is complex"
        if not holds_numbers(fakes[0].dtype, _checked_arguments(node)):
            return "its dtype may not hold a number"
        if node.target not in FREE and not is_allocatable(fake_of(node)):
            return "its result is laid out as part of a larger tensor"
        return (
            why_left_to_pytorch(node, bool(self._frozen)) if node.target in FOR_INFERENCE else None
        )

    def _visit(self, node: fx.Node) -> None:
        if obstacle := self._why_not_lowered(node):
            is_operator = isinstance(node.target, torch._ops.OperatorBase)
            if node.target in FOR_INFERENCE or (
                is_operator and not getattr(node.target, "is_view", False)
            ):
                self.left[_full_name_of(node), obstacle] += 1
            # Flush every pending group at the end of the graph, and before an in-place operator,
            # which could change memory that a group has yet to read.
            if node.op == "output" or getattr(
                getattr(node.target, "_schema", None), "is_mutable", False
            ):
                while self._groups:
                    self._flush(next(iter(self._groups.values())))
            self._emit(node)
        elif node.target in FREE:
            self._free.add(node)
        else:
            if node.target in RIGHT_OPERANDS:
                self._close_layer_before(node)
            feeders = [
                self._groups[one] for one in self._pending_inputs([node]) if one in self._groups
            ]
            group = {node}.union(*feeders)
            self._groups.update(dict.fromkeys(group, group))
            if len(group) >= _MAX_GROUP_NODES:
                self._flush(group)

    def _close_layer_before(self, product: fx.Node) -> None:
        """Flushes a large group that makes the left operand of a product with weights."""
        place = RIGHT_OPERANDS[product.target]
        left, right = (
            {one} | self._pending_inputs([one]) if one in self._free else {one}
            for one in product.args[place - 1 : place + 1]
            if isinstance(one, fx.Node)
        )
        for node in left:
            group = self._groups.get(node, set())
            is_layer = len(group) >= _LAYER_NODES and any(
                one.target in RIGHT_OPERANDS for one in group
            )
            if is_layer and group.isdisjoint(right) and name_of(product) not in ("bmm", "baddbmm"):
                self._flush(group)

    def _pending_inputs(self, nodes: Any) -> set[fx.Node]:
        """The free nodes and pending nodes that `nodes` read, directly or through free nodes."""
        found: set[fx.Node] = set()
        pending = [one for node in nodes for one in node.all_input_nodes]
        while pending:
            if (node := pending.pop()) not in found and (
                node in self._free or node in self._groups
            ):
                found.add(node)
                pending += node.all_input_nodes if node in self._free else ()
        return found

    def _emit(self, node: fx.Node) -> fx.Node:
        if node in self._groups:
            self._flush(self._groups[node])
        if node not in self._emitted:
            self._emitted[node] = self.graph.node_copy(node, self._emit)
        return self._emitted[node]

    def _flush(self, group: set[fx.Node]) -> None:
        """Emits a group as one kernel call, or node by node if the builder refuses it."""
        inside = set(group)
        has_product = any(node.target in FOR_INFERENCE for node in group)
        for node in sorted(self._pending_inputs(group) - group, key=self._order.__getitem__):
            # Constants, and views of what the kernel computes, go inside the kernel. A view of a
            # tensor that is already in memory stays with PyTorch, and becomes an input, unless
            # the kernel has products: it has to see that a transposed weight is a constant.
            sources = [
                one for one in node.all_input_nodes if isinstance(fake_of(one), torch.Tensor)
            ]
            if node in self._free and (
                not sources
                or sources[0] in inside
                or "_like" in str(node.target)
                or _selects_from_an_input(node, group)
                or (has_product and _costs_nothing_inside(node, sources[0]))
            ):
                inside.add(node)
        for node in group:
            del self._groups[node]

        def is_needed(node: fx.Node) -> bool:
            return any(
                user not in inside or (user not in group and is_needed(user)) for user in node.users
            )

        nodes = sorted(inside, key=self._order.__getitem__)
        outputs = [node for node in nodes if node in group and is_needed(node)]
        try:
            region = FusedRegion(nodes, outputs, self._frozen) if outputs else None
        except _native.UserError as refusal:
            for node in (one for one in nodes if one in group):
                self.left[_full_name_of(node), str(refusal)] += 1
                self._emit(node)
            return
        if region is not None:
            self._emit_call(region)

    def _emit_call(self, region: FusedRegion) -> None:
        self.regions.append(region)
        arguments = [*map(self._emit, region.inputs)]
        for source, axis in map(self._size_sources.__getitem__, region.symbols):
            node = self._emitted[source]
            arguments.append(node if axis is None else self.graph.call_method("size", (node, axis)))
        results = self.graph.call_function(region.function(), tuple(arguments))
        for index, node in enumerate(region.outputs):
            self._emitted[node] = self.graph.call_function(operator.getitem, (results, index))
