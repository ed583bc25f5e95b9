"""Rewrites an FX graph so that the nodes we can lower run as fused kernels.

All other nodes are left to PyTorch.
"""

import itertools
import operator
from collections import Counter
from collections.abc import Iterable, Set
from typing import Any

import sympy
import torch
from torch import fx

from tilewright._torch.graph_program import GraphProgram, RefusedNodeError
from tilewright._torch.lowerings import FOR_INFERENCE, FREE
from tilewright._torch.lowerings.shapes import READS_NO_ELEMENT
from tilewright._torch.obstacles import why_not_lowered
from tilewright._torch.region import FusedRegion, is_allocatable, size_function
from tilewright._torch.rewrites import rewrite_for_inference
from tilewright._torch.values import WRITE, expression_of, fake_of, name_of, symbols_in

aten = torch.ops.aten
Group = set[fx.Node]

_MAX_GROUP_NODES = {"cpu": 8000, "npu": 8000, "cuda": 200}
"""The size at which a group is closed. On the CPU that keeps it within the builder's limit. On a
GPU, where equal loops do not share their code, it bounds the time that compiling takes."""
_TAKE_A_SECOND_BY_VALUE = (aten.slice_scatter.default, aten.select_scatter.default, WRITE)


def _selects_from_an_input(node: fx.Node, group: Group) -> bool:
    """Whether `node` is `x[i]` with a constant `i`, for an `x` that the group reads anyway.

    The kernel can then index `x` itself, which is faster than having PyTorch make a view.
    """
    return (
        node.target is torch.ops.aten.select.int
        and isinstance(node.args[2], int)
        and not group.isdisjoint(node.all_input_nodes[0].users)
    )


def full_name_of(node: fx.Node) -> str:
    return str(node.target) if isinstance(node.target, torch._ops.OperatorBase) else name_of(node)


def _costs_nothing_inside(view: fx.Node, source: fx.Node) -> bool:
    """A kernel may have to copy a strided tensor to reshape it, where PyTorch found a view."""
    is_reshape = name_of(view) in ("view", "_unsafe_view", "reshape")
    return not is_reshape or bool(fake_of(source).is_contiguous())


def _has_usable_layout(node: fx.Node) -> bool:
    """Whether the result could be a new, dense tensor without any reader noticing."""
    return is_allocatable(fake_of(node)) or all(
        user.target in _TAKE_A_SECOND_BY_VALUE and user.args[0] is not node for user in node.users
    )


def _likeness_of(node: fx.Node) -> str:
    """A string that is equal for the same operation in each layer of a model."""

    def describe(one: fx.Node) -> Any:
        fake = fake_of(one)
        return (fake.dtype, fake.shape) if isinstance(fake, torch.Tensor) else fake

    return repr([node.target, fx.map_arg((node.args, node.kwargs), describe)])


def _device_of(group: Group) -> torch.device:
    device: torch.device = fake_of(next(iter(group))).device
    return device


class Partition:
    """Builds `graph`, a copy of a graph in which groups of nodes are replaced by kernel calls.

    Nodes are visited in order. A node that computes something is not emitted (added to the new
    graph) at once: it joins a pending group, together with the pending groups that it reads. Groups
    are *flushed*, which emits them as one kernel, when a node that stays with PyTorch needs their
    values. So a group depends only on nodes that are already emitted, and cannot be part of a
    cycle. If no node stays with PyTorch, the whole graph is one kernel.

    A node in FREE is a view or a constant. Like a node that computes a size, it is emitted only if
    something emitted reads it.
    """

    def __init__(
        self,
        old: fx.Graph,
        *,
        is_inference: bool = False,
        weights: Set[fx.Node] = frozenset(),
        frozen: Set[fx.Node] = frozenset(),
    ) -> None:
        """`weights` has the model's own tensors. `frozen` has those that never change."""
        if is_inference:
            rewrite_for_inference(old)
        self._is_inference, self._weights, self._frozen = is_inference, weights, frozen
        self._order = {node: place for place, node in enumerate(old.nodes)}
        last_nodes = itertools.islice(reversed(old.nodes), 1, None)
        self._writes = {*itertools.takewhile(lambda node: node.target is WRITE, last_nodes)}
        self._refusals: dict[str, str] = {}
        # A refusal shows only when a group is lowered. We then start again, and leave that node and
        # all those like it to PyTorch.
        while True:
            try:
                self._visit_all(old)
                break
            except RefusedNodeError as refusal:
                self._refusals[_likeness_of(refusal.node)] = str(refusal)

    def _visit_all(self, old: fx.Graph) -> None:
        self.graph = fx.Graph()
        self.regions: list[FusedRegion] = []
        self.left: Counter[tuple[str, str]] = Counter()
        """How many nodes were left to PyTorch, by operator and reason."""
        self._emitted: dict[fx.Node, fx.Node] = {}
        self._groups: dict[fx.Node, Group] = {}
        self._free: set[fx.Node] = set()
        self._sizes: set[fx.Node] = set()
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
        known = self._size_sources.keys()
        if obstacle := why_not_lowered(node, known, self._is_inference, bool(self._frozen)):
            return obstacle
        if node.target is WRITE:
            is_last_use = node in self._writes and all(user.op == "output" for user in node.users)
            if not (is_last_use and node.all_input_nodes[0].op == "placeholder"):
                return "it is not the last write to an input"
        elif node.target not in FREE and not _has_usable_layout(node):
            return "its result is laid out as part of a larger tensor"
        return self._refusals.get(_likeness_of(node)) if self._refusals else None

    def _visit(self, node: fx.Node) -> None:
        if (
            isinstance(fake_of(node), torch.SymInt | torch.SymFloat)
            and symbols_in([node]) <= self._size_sources.keys()
        ):
            self._sizes.add(node)
        elif obstacle := self._why_not_lowered(node):
            self._leave_to_pytorch(node, obstacle)
        elif node.target in FREE:
            self._free.add(node)
        elif node.target is WRITE:
            self._add_write(node)
        else:
            group = self._merge([{node}, *self._groups_of(self._pending_inputs([node]))])
            self._groups[node] = group
            if len(group) >= _MAX_GROUP_NODES[_device_of(group).type]:
                self._flush(group)

    def _leave_to_pytorch(self, node: fx.Node, obstacle: str) -> None:
        is_operator = isinstance(node.target, torch._ops.OperatorBase)
        is_view = getattr(node.target, "is_view", False)
        if node.target in FOR_INFERENCE or (is_operator and not is_view):
            self.left[full_name_of(node), obstacle] += 1
        # Flush every pending group at the end of the graph, and before an in-place operator, which
        # could change memory that a group has yet to read.
        is_mutable = getattr(getattr(node.target, "_schema", None), "is_mutable", False)
        needs_all = node.op == "output" or is_mutable
        self._flush_together(
            self._groups_of(self._groups if needs_all else self._pending_inputs([node]))
        )
        self._emit(node)

    def _add_write(self, write: fx.Node) -> None:
        """Adds a write to an input of the graph.

        Any pending group may still read that input, so each joins the write's kernel or runs before
        it.
        """
        device = fake_of(write).device
        pending = [one for one in self._groups_of(self._groups) if _device_of(one) == device]
        if len(pending) > 1 and sum(map(len, pending)) > _MAX_GROUP_NODES[device.type]:
            self._flush_together(pending)
            pending = []
        self._groups[write] = self._merge([{write}, *pending])

    def _groups_of(self, nodes: Iterable[fx.Node]) -> list[Group]:
        """The pending groups that have any of these nodes, each once, in a repeatable order."""
        groups = {id(self._groups[one]): self._groups[one] for one in nodes if one in self._groups}
        if len(groups) == 1:
            return [*groups.values()]
        return sorted(groups.values(), key=lambda group: min(map(self._order.__getitem__, group)))

    def _merge(self, groups: list[Group]) -> Group:
        largest = max(groups, key=len)
        for group in groups:
            if group is not largest:
                largest |= group
                self._groups.update(dict.fromkeys(group, largest))
        return largest

    def _flush_together(self, groups: list[Group]) -> None:
        """Flushes them in as few kernels as their devices and the limit allow."""
        open_groups: dict[torch.device, Group] = {}
        for group in groups:
            device = _device_of(group)
            earlier = open_groups.get(device, set())
            if earlier and len(earlier) + len(group) > _MAX_GROUP_NODES[device.type]:
                self._flush(earlier)
                earlier = set()
            open_groups[device] = self._merge([group, earlier])
        for group in open_groups.values():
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
        if node in self._sizes and node not in self._emitted:
            # It may ask a tensor for its size, and that tensor may never exist.
            symbols = sorted(symbols_in([node]), key=str)
            compute = size_function(expression_of(fake_of(node)), symbols)
            self._emitted[node] = self.graph.call_function(compute, self._values_of(symbols))
        if node not in self._emitted:
            self._emitted[node] = self.graph.node_copy(node, self._emit)
        return self._emitted[node]

    def _values_of(self, symbols: Iterable[sympy.Symbol]) -> tuple[fx.Node, ...]:
        sources = [
            (self._emitted[node], axis)
            for node, axis in map(self._size_sources.__getitem__, symbols)
        ]
        return tuple(
            node if axis is None else self.graph.call_method("size", (node, axis))
            for node, axis in sources
        )

    def _with_free_nodes(self, group: Group) -> Group:
        """The group, and the free nodes that go inside its kernel.

        Those are constants, and views of what the kernel computes. A view of a tensor that is
        already in memory stays with PyTorch, and becomes an input, unless the kernel is a model's
        inference: it has to see that a transposed weight is a constant, and saves Python the work.
        """
        inside = set(group)
        takes_views = any(node.target in FOR_INFERENCE for node in group)
        for node in sorted(self._pending_inputs(group) - group, key=self._order.__getitem__):
            sources = [
                one for one in node.all_input_nodes if isinstance(fake_of(one), torch.Tensor)
            ]
            if node in self._free and (
                not sources
                or sources[0] in inside
                or node.target in READS_NO_ELEMENT
                or _selects_from_an_input(node, group)
                or (takes_views and _costs_nothing_inside(node, sources[0]))
            ):
                inside.add(node)
        return inside

    def _flush(self, group: Group) -> None:
        """Emits a group as one kernel call."""
        inside = self._with_free_nodes(group)
        for node in group:
            del self._groups[node]

        def is_needed(node: fx.Node) -> bool:
            return any(
                user not in inside or (user not in group and is_needed(user))
                for user in node.users
                if user not in self._sizes
            )

        nodes = sorted(inside, key=self._order.__getitem__)
        writes = group & self._writes
        outputs = [
            node for node in nodes if node in group and node not in writes and is_needed(node)
        ]
        if not outputs and not writes:
            return
        region = FusedRegion(GraphProgram(nodes, outputs, self._frozen))
        arguments = (
            *map(self._emit, region.program.inputs),
            *self._values_of(region.program.symbols),
        )
        results = self.graph.call_function(region.function(self._weights), arguments)
        self.regions.append(region)
        self._emitted |= {write: self._emitted[write.all_input_nodes[0]] for write in writes}
        for index, node in enumerate(outputs):
            self._emitted[node] = self.graph.call_function(operator.getitem, (results, index))
