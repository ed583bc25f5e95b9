"""Rewrites a graph so that what we can lower runs as fused kernels, and the rest as it did."""

import operator
from collections import Counter
from typing import Any

import sympy
import torch
from torch import fx

from tilewright import _native
from tilewright._torch.lowerings import CHECKS_NUMBERS, COMPUTED, FREE
from tilewright._torch.region import Region, fake_of, is_allocatable, symbols_in
from tilewright._torch.values import DTYPES, expression_of, holds_numbers

_MOST_RANK = 10
_MOST_NODES = 200
"""Keeps the host compiler's time in bounds."""


def _tensor_obstacle(fake: torch.Tensor) -> str | None:
    if fake.device.type not in ("cpu", "cuda") or (fake.is_cuda and torch.version.hip):
        return f"a tensor is on {fake.device.type}"
    if fake.dtype not in DTYPES:
        return f"a tensor is {fake.dtype}"
    if fake.layout != torch.strided or fake.is_nested or fake.is_neg():
        return "a tensor is not plainly strided"
    if fake.ndim > _MOST_RANK:
        return f"a tensor has over {_MOST_RANK} axes"
    return "a tensor is empty" if 0 in map(expression_of, fake.shape) else None


def _checked_arguments(node: fx.Node) -> Any:
    """The arguments whose range PyTorch checks, if they are numbers. `alpha` is always one."""
    checks_all = node.target in CHECKS_NUMBERS
    arguments = [*node.args, *node.kwargs.values()] if checks_all else [node.kwargs.get("alpha")]
    return fx.map_arg(arguments, fake_of)


def _selects_from_an_input(node: fx.Node, group: set[fx.Node]) -> bool:
    """A kernel that has the whole tensor picks from it faster than PyTorch makes a view."""
    return (
        node.target is torch.ops.aten.select.int
        and isinstance(node.args[2], int)
        and not group.isdisjoint(node.all_input_nodes[0].users)
    )


class Partition:
    """A computed node waits in a group, with those that feed it, until PyTorch needs its value.

    So a group depends only on what has been emitted. A free node is emitted if PyTorch reads it.
    """

    def __init__(self, old: fx.Graph) -> None:
        self.graph = fx.Graph()
        self.regions: list[Region] = []
        self.left: Counter[tuple[str, str]] = Counter()
        """By operator and reason."""
        self._order = {node: place for place, node in enumerate(old.nodes)}
        self._emitted: dict[fx.Node, fx.Node] = {}
        self._groups: dict[fx.Node, set[fx.Node]] = {}
        self._free: set[fx.Node] = set()
        self._sources: dict[sympy.Expr, tuple[fx.Node, int | None]] = {}
        for node in old.find_nodes(op="placeholder"):
            self._emit(node)
            self._note_sizes(node)
        for node in old.nodes:
            if node.op != "placeholder":
                self._visit(node)

    def _note_sizes(self, node: fx.Node) -> None:
        fake = fake_of(node)
        if isinstance(fake, torch.SymInt):
            # One that can be negative cannot be passed as a length.
            if fake.node.hint is not None and expression_of(fake).is_nonnegative:
                self._sources[expression_of(fake)] = node, None
        elif isinstance(fake, torch.Tensor) and not fake.is_nested:
            for axis, size in enumerate(fake.shape):
                if isinstance(size, torch.SymInt) and size.node.hint is not None:
                    self._sources.setdefault(expression_of(size), (node, axis))

    def _obstacle(self, node: fx.Node) -> str | None:
        if node.target not in COMPUTED and node.target not in FREE:
            return "it has no lowering"
        if node.target is torch.ops.aten.slice.Tensor and node.args[4:] not in ((), (1,)):
            return "it has a step"
        fakes = [*map(fake_of, [node, *node.all_input_nodes])]
        for fake in fakes:
            if not isinstance(fake, torch.Tensor | torch.SymInt):
                return "an argument is known only at run time"
            if isinstance(fake, torch.Tensor) and (obstacle := _tensor_obstacle(fake)):
                return obstacle
        if len({fake.device for fake in fakes if isinstance(fake, torch.Tensor)}) > 1:
            return "its tensors are on several devices"
        if not symbols_in([node, *node.all_input_nodes]) <= self._sources.keys():
            return "a size does not follow from the inputs' shapes"
        if any(isinstance(one, complex) for one in [*node.args, *node.kwargs.values()]):
            return "a number is complex"
        if not holds_numbers(fakes[0].dtype, _checked_arguments(node)):
            return "its dtype may not hold a number"
        if node.target in COMPUTED and not is_allocatable(fake_of(node)):
            return "its result is laid out as part of a larger tensor"
        return None

    def _visit(self, node: fx.Node) -> None:
        if obstacle := self._obstacle(node):
            if isinstance(node.target, torch._ops.OperatorBase) and not getattr(
                node.target, "is_view", False
            ):
                self.left[str(node.target), obstacle] += 1
            # What waits must read memory before this changes it.
            if node.op == "output" or getattr(
                getattr(node.target, "_schema", None), "is_mutable", False
            ):
                while self._groups:
                    self._flush(next(iter(self._groups.values())))
            self._emit(node)
        elif node.target in FREE:
            self._free.add(node)
        else:
            feeders = [self._groups[one] for one in self._reach([node]) if one in self._groups]
            group = {node}.union(*feeders)
            self._groups.update(dict.fromkeys(group, group))
            if len(group) >= _MOST_NODES:
                self._flush(group)

    def _reach(self, nodes: Any) -> set[fx.Node]:
        """The free and waiting nodes that these read, through any views."""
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
        inside = set(group)
        for node in sorted(self._reach(group) - group, key=self._order.__getitem__):
            # A view of memory is best left a view.
            sources = [
                one for one in node.all_input_nodes if isinstance(fake_of(one), torch.Tensor)
            ]
            if node in self._free and (
                not sources
                or sources[0] in inside
                or "_like" in str(node.target)
                or _selects_from_an_input(node, group)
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
            region = Region(nodes, outputs) if outputs else None
        except _native.UserError as refusal:
            for node in (one for one in nodes if one in group):
                self.left[str(node.target), str(refusal)] += 1
                self._emit(node)
            return
        if region is not None:
            self._call(region)

    def _call(self, region: Region) -> None:
        self.regions.append(region)
        arguments = [*map(self._emit, region.inputs)]
        for source, axis in map(self._sources.__getitem__, region.symbols):
            node = self._emitted[source]
            arguments.append(node if axis is None else self.graph.call_method("size", (node, axis)))
        results = self.graph.call_function(region.function(), tuple(arguments))
        for index, node in enumerate(region.outputs):
            self._emitted[node] = self.graph.call_function(operator.getitem, (results, index))
