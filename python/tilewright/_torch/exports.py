"""Takes a program from `torch.export` to the kind of graph that the back end compiles."""

from collections.abc import Sequence
from typing import Any, NoReturn

import sympy
import torch
from torch import fx
from torch._functorch.aot_autograd import aot_function
from torch._guards import detect_fake_mode
from torch.export import ExportedProgram
from torch.utils._sympy.numbers import int_oo

from tilewright._torch.decompositions import INFERENCE_DECOMPOSITIONS
from tilewright._torch.rewrites import rewrite_for_inference
from tilewright._torch.values import fake_of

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


def functional_graph(program: ExportedProgram) -> tuple[fx.GraphModule, list[sympy.Basic]]:
    """Returns a graph with the program's inputs and outputs, and what it assumes of their sizes."""
    inputs = [*map(fake_of, program.graph.find_nodes(op="placeholder"))]
    module = _trace(program, inputs)
    conditions = []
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
