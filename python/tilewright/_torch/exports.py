"""Takes a program from `torch.export` to the kind of graph that the back end compiles."""

from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

import sympy
import torch
from torch import fx
from torch._functorch.aot_autograd import aot_function
from torch._guards import detect_fake_mode
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.utils import _pytree as pytree
from torch.utils._sympy.numbers import int_oo

from tilewright._native import UserError
from tilewright._torch.decompositions import INFERENCE_DECOMPOSITIONS
from tilewright._torch.rewrites import rewrite_for_inference
from tilewright._torch.values import expression_of, fake_of

aten = torch.ops.aten
_ABOUT_THE_TRACE = {
    aten._assert_scalar.default,
    aten._assert_tensor_metadata.default,
    aten.sym_constrain_range_for_size.default,
}
"""These compute nothing. What they say of sizes becomes a condition, and the rest is fixed."""


class _Traced(Exception):
    """Carries the graph out of AOTAutograd, which would otherwise go on to run it."""


def _capture(gm: fx.GraphModule, example_inputs: Sequence[Any]) -> NoReturn:
    raise _Traced(gm)


def _trace(program: ExportedProgram, inputs: Sequence[Any]) -> fx.GraphModule:
    function = aot_function(
        fx.Interpreter(program.graph_module).run,
        _capture,
        decompositions=INFERENCE_DECOMPOSITIONS,
        keep_inference_input_mutations=True,
    )
    try:
        with torch.no_grad():
            function(*inputs)
    except _Traced as traced:
        module: fx.GraphModule = traced.args[0]
        return module
    raise AssertionError("AOTAutograd compiled no graph")


def _separate_inputs(program: ExportedProgram) -> list[Any]:
    """The traced inputs, each with memory of its own, as in the calls of a saved kernel."""
    placeholders = program.graph.find_nodes(op="placeholder")
    given = [node for node in placeholders if node.name in program.graph_signature.user_inputs]
    tensors = [*filter(torch.is_tensor, pytree.tree_leaves(program.example_inputs))]
    if len({*map(id, tensors)}) < len(tensors):
        raise UserError(
            "save: one tensor was the example for two inputs, so the export took them to be the "
            "same; export it with distinct tensors"
        )
    return [
        fake.new_empty_strided(fake.shape, fake.stride())
        if node in given and torch.is_tensor(fake)
        else fake
        for node, fake in zip(placeholders, map(fake_of, placeholders), strict=True)
    ]


def _replay_guards(program: ExportedProgram, inputs: Sequence[Any]) -> None:
    """A program that was read from a file has its assumptions only as code. Running that code on
    symbolic sizes records them again."""
    if not getattr(program, "_guards_code", None):
        return
    check = getattr(program.module(), "_guards_fn", None)
    if check is None:
        raise UserError(
            "save: the program has lost its example inputs, so its limits cannot be checked"
        )
    kinds = [spec.kind for spec in program.graph_signature.input_specs]
    check(*(one for one, kind in zip(inputs, kinds, strict=True) if kind == InputKind.USER_INPUT))


def _squeezed_sizes(graph: fx.Graph) -> Iterator[sympy.Expr]:
    """The sizes that `squeeze` has left alone, and would have dropped if they had been 1."""
    for node in graph.nodes:
        if getattr(node.target, "overloadpacket", None) is aten.squeeze:
            shape = fake_of(node.all_input_nodes[0]).shape
            axes = pytree.tree_leaves(node.args[1:]) or range(len(shape))
            yield from (expression_of(shape[axis]) for axis in axes if shape)


def functional_graph(program: ExportedProgram) -> tuple[fx.GraphModule, list[sympy.Basic]]:
    """Returns a graph with the program's inputs and outputs, and what it assumes of their sizes."""
    inputs = _separate_inputs(program)
    _replay_guards(program, inputs)
    module = _trace(program, inputs)
    conditions = [sympy.Ne(size, 1, evaluate=False) for size in _squeezed_sizes(module.graph)]
    for size, limits in program.range_constraints.items():
        # PyTorch traces each size as if it were at least 2, and then allows 1 as well.
        conditions.append(sympy.Le(limits.lower if limits.lower > 2 else 1, size, evaluate=False))
        if limits.upper != int_oo:
            conditions.append(sympy.Le(size, limits.upper, evaluate=False))
    if (mode := detect_fake_mode(inputs)) and mode.shape_env:
        conditions += [mode.shape_env.simplify(guard.expr) for guard in mode.shape_env.guards]
    for node in [*program.graph.nodes, *module.graph.nodes]:
        if node.target is aten._assert_scalar.default and isinstance(node.args[0], fx.Node):
            conditions.append(
                getattr(getattr(fake_of(node.args[0]), "node", None), "expr", sympy.true)
            )
    for node in [node for node in module.graph.nodes if node.target in _ABOUT_THE_TRACE]:
        module.graph.erase_node(node)
    rewrite_for_inference(module.graph)
    return module, [one for one in dict.fromkeys(conditions) if one.free_symbols]
