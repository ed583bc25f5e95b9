"""Gives some nodes of a graph to the builder, as one program."""

from collections.abc import Container, Mapping, Sequence
from typing import Any

import sympy
import torch
from torch import fx

from tilewright import _native
from tilewright._arrays.array import broadcast_to
from tilewright._jit.parameters import DYNAMIC_SIZE
from tilewright._torch.lowerings import COMPUTED, FOR_INFERENCE, FREE
from tilewright._torch.lowerings.indexing import UPDATES
from tilewright._torch.lowerings.products import PRODUCTS
from tilewright._torch.sizes import Sizes, root_of
from tilewright._torch.unrounded import find_unrounded
from tilewright._torch.values import (
    DTYPES,
    WRITE,
    Site,
    Tensor,
    cast,
    expression_of,
    fake_of,
    symbols_in,
)

LOWERINGS = COMPUTED | FREE | FOR_INFERENCE


class RefusedNodeError(Exception):
    """A lowering or the builder would not take this node."""

    def __init__(self, node: fx.Node, reason: str) -> None:
        super().__init__(reason)
        self.node = node


def _find_homes(nodes: Sequence[fx.Node]) -> dict[fx.Node, fx.Node]:
    """Finds the updates that can happen in place, and gives the input that each one updates.

    Those are the chains such as `copy_(cache, index_put(cache, ...))`. Writing early is safe, since
    a value that was loaded from the input does not change when the input does.
    """
    inside, homes = set(nodes), {}
    for write in (node for node in nodes if node.target is WRITE):
        target, source = write.all_input_nodes[0], write.all_input_nodes[-1]
        chain = [write]
        while source in inside and source.target in UPDATES:
            chain.append(source)
            source = source.all_input_nodes[0]
        # An update by several indices merges their axes, which needs a row-major tensor.
        if source is target and fake_of(target).is_contiguous():
            homes.update(dict.fromkeys(chain, target))
    return homes


def _number_families(nodes: Sequence[fx.Node]) -> dict[fx.Node, int]:
    """Gives one number to nodes that are connected by tensors with at least one axis.

    Consecutive stores can share a loop, so the stores of a family should be neighbours. In an
    optimiser's step, a family is one parameter's update. Scalars come last.
    """
    leaders = {node: node for node in nodes if fake_of(node).ndim}

    def leader_of(node: fx.Node) -> fx.Node:
        while leaders[node] is not node:
            leaders[node] = leaders[leaders[node]]  # This shortens the way for the next search.
            node = leaders[node]
        return node

    for node in leaders:
        for operand in filter(leaders.__contains__, node.all_input_nodes):
            leaders[leader_of(node)] = leader_of(operand)
    numbers: dict[fx.Node, int] = {}
    return {
        node: numbers.setdefault(leader_of(node), len(numbers)) if node in leaders else len(nodes)
        for node in nodes
    }


def symbols_given_by(tensors: Sequence[torch.Tensor]) -> set[sympy.Symbol]:
    """The symbols whose values follow from the shapes of these tensors."""
    roots = (root_of(expression_of(size)) for tensor in tensors for size in tensor.shape)
    return {root for root in roots if root is not None}


class GraphProgram:
    """The program's arguments are `inputs`, then `outputs`, then one for each of `extra_symbols`.

    `nodes` must be in the graph's order. `frozen` has the inputs that are constants. `inputs`
    defaults to the tensors that the nodes read.
    """

    def __init__(
        self,
        nodes: Sequence[fx.Node],
        outputs: Sequence[fx.Node],
        frozen: Container[fx.Node],
        inputs: Sequence[fx.Node] | None = None,
    ) -> None:
        self.nodes, self.outputs = nodes, outputs
        inside = set(nodes)
        given = dict.fromkeys(
            one for node in nodes for one in node.all_input_nodes if one not in inside
        )
        if inputs is None:
            inputs = [node for node in given if isinstance(fake_of(node), torch.Tensor)]
        self.inputs = inputs
        self.symbols = sorted(symbols_in([*nodes, *given]), key=str)
        self.fakes = [fake_of(node) for node in [*inputs, *outputs]]
        sizes = {expression_of(size) for fake in self.fakes for size in fake.shape}
        sizes |= symbols_given_by(self.fakes[: len(inputs)])
        self.extra_symbols = [symbol for symbol in self.symbols if symbol not in sizes]
        """The symbols that are not the size of any input's or output's axis. A kernel takes only
        tensors, so each is passed as the length of an extra tensor, which is never read."""
        self._are_constant = [node in frozen for node in inputs]
        self._unrounded = find_unrounded(nodes)
        self._homes = _find_homes(nodes)

    def key(self) -> str:
        """A string that is equal for equal programs, so that they can share a kernel."""
        numbers = {node: i for i, node in enumerate([*self.inputs, *self.nodes])}

        def refer(node: fx.Node) -> Any:
            return ("node", numbers[node]) if node in numbers else expression_of(fake_of(node))

        return repr(
            [
                [(fake.dtype, *fake.shape) for fake in map(fake_of, numbers)],
                [(node.target, fx.map_arg((node.args, node.kwargs), refer)) for node in self.nodes],
                [numbers[node] for node in self.outputs],
                self._are_constant,
                [sorted(map(numbers.__getitem__, some)) for some in (self._unrounded, self._homes)],
                self.fakes[0].device.type,  # A few of PyTorch's results differ between devices.
            ]
        )

    def build(
        self,
        name: str = "graph",
        argument_names: Sequence[str] = (),
        conditions: Sequence[sympy.Basic] = (),
    ) -> _native.Program:
        """Each call is to check the `conditions` on its sizes. Raises RefusedNodeError."""
        builder = _native.Builder(name, "", 0)
        buffers, sizes = self._declare_arguments(builder, argument_names)
        for condition in conditions:
            sizes.require(condition)
        inputs = dict(zip(self.inputs, buffers, strict=False))
        tensors = {node: Tensor(buffer.load(), fake_of(node)) for node, buffer in inputs.items()}
        targets: dict[fx.Node, list[_native.Buffer]] = {}
        for node, buffer in zip(self.outputs, buffers[len(inputs) :], strict=False):
            targets.setdefault(node, []).append(buffer)
        families = _number_families(self.nodes)
        waiting = [node for node in targets if node in inputs]

        def store_what_waits() -> None:
            for node in sorted(waiting, key=lambda one: families.get(one, 0)):
                for buffer in targets[node]:
                    buffer.assign(tensors[node].value)
            waiting.clear()

        for node in self.nodes:
            # A product reads its operands from memory, so it may as well find them in an output.
            if node.target in PRODUCTS:
                store_what_waits()
            if node.target is WRITE and node not in self._homes:
                targets.setdefault(node, []).append(inputs[node.all_input_nodes[0]])
            dtype = torch.float32 if node in self._unrounded else fake_of(node).dtype
            home = inputs[self._homes[node]] if node in self._homes else None
            tensors[node] = lower_node(
                node, Site(builder, sizes, fake_of(node), dtype, home), tensors
            )
            if node in targets:
                waiting.append(node)
        store_what_waits()
        return builder.finish()

    def _declare_arguments(
        self, builder: _native.Builder, names: Sequence[str]
    ) -> tuple[list[_native.Buffer], Sizes]:
        dtypes = [fake.dtype for fake in self.fakes] + [torch.bool] * len(self.extra_symbols)
        shapes = [[*map(expression_of, fake.shape)] for fake in self.fakes]
        shapes += [[symbol] for symbol in self.extra_symbols]
        buffers = []
        for place, (dtype, shape) in enumerate(zip(dtypes, shapes, strict=True)):
            is_constant = place < len(self.inputs) and self._are_constant[place]
            declare = builder.constant if is_constant else builder.argument
            declared = [int(size) if size.is_Integer else DYNAMIC_SIZE for size in shape] or [1]
            buffers.append(declare(names[place] if names else "tensor", DTYPES[dtype], declared))
        axes = [
            (place < len(self.inputs), size, index)
            for place, (buffer, shape) in enumerate(zip(buffers, shapes, strict=True))
            for index, size in zip(buffer.shape, shape, strict=False)
            if not size.is_Integer
        ]
        sizes = Sizes(builder, self.fakes[0].fake_mode.shape_env)
        # Inputs go first, so that the other sizes are spelled in terms of theirs.
        for is_input, size, index in sorted(
            axes, key=lambda axis: (not axis[0], not axis[1].is_Symbol)
        ):
            # Any other size of an output is settled by the value that is stored there.
            if is_input or size.is_Symbol:
                sizes.declare(size, index)
        return buffers, sizes


def lower_node(node: fx.Node, site: Site, tensors: Mapping[fx.Node, Tensor]) -> Tensor:
    def operand(one: fx.Node) -> Any:
        return tensors.get(one) or fake_of(one)

    args: Any
    args, options = fx.map_arg((node.args, node.kwargs), operand)
    try:
        if node.target is WRITE:
            value = broadcast_to(args[1].value, args[0].value.shape)
        else:
            value = LOWERINGS[node.target](site, *args, **options)
        if node.target in PRODUCTS:
            site.learn_sizes(value)
        value = _native.reshape(cast(value, site.dtype), site.shape())
        return Tensor(value, site.result, node.target, args)
    except _native.UserError as refusal:
        raise RefusedNodeError(node, str(refusal)) from None
