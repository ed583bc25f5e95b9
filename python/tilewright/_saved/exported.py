"""Saves a program from `torch.export`, with its weights."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import sympy
import torch
from torch import fx
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.utils import _pytree as pytree

from tilewright import _native
from tilewright._jit.results import Slot
from tilewright._saved.arrays import contiguous
from tilewright._saved.nesting import nesting_of
from tilewright._torch.exports import functional_graph
from tilewright._torch.graph_program import GraphProgram, RefusedNodeError, symbols_given_by
from tilewright._torch.obstacles import why_not_lowered
from tilewright._torch.partition import full_name_of
from tilewright._torch.values import DTYPES, WRITE, fake_of, hint_of, symbols_in


def _is_tensor(node: Any) -> bool:
    return isinstance(node, fx.Node) and isinstance(fake_of(node), torch.Tensor)


def _lacking(reasons: Counter[tuple[str, str]]) -> _native.UserError:
    """The error that lists the operators which cannot be lowered, counted by name and reason."""
    lines = [f"  {count} of {name}: {why}" for (name, why), count in reasons.items()]
    heading = "save: a saved model has no PyTorch to fall back on, and these cannot be compiled:"
    return _native.UserError("\n".join([heading, *lines]))


def _nodes_to_lower(graph: fx.Graph, inputs: Sequence[fx.Node]) -> list[fx.Node]:
    known = symbols_given_by([*map(fake_of, inputs)])
    nodes, reasons = [], Counter[tuple[str, str]]()
    for node in graph.nodes:
        if node.op != "call_function" or _is_about_sizes(node, known):
            continue
        if obstacle := why_not_lowered(node, known, is_inference=True, is_frozen=True):
            reasons[full_name_of(node), obstacle] += 1
        nodes.append(node)
    if reasons:
        causes = {key: count for key, count in reasons.items() if key[0] != "getitem"}
        raise _lacking(Counter(causes) or reasons)
    return nodes


def _is_about_sizes(node: fx.Node, known: set[sympy.Expr]) -> bool:
    fake = fake_of(node)
    return (
        isinstance(fake, torch.SymInt | torch.SymFloat | torch.SymBool)
        and fake.node.expr.free_symbols <= known
    )


def _find_weights(program: ExportedProgram, module: fx.GraphModule) -> dict[fx.Node, torch.Tensor]:
    stored = {**program.state_dict, **program.constants}
    placeholders = module.graph.find_nodes(op="placeholder")
    weights = {
        node: getattr(module, str(node.target)) for node in module.graph.find_nodes(op="get_attr")
    }
    for node, spec in zip(placeholders, program.graph_signature.input_specs, strict=True):
        if spec.kind == InputKind.USER_INPUT or not node.users:
            continue
        if any(user.target is WRITE and user.args[0] is node for user in node.users):
            raise _native.UserError(
                f"save: the model writes its own '{spec.target}', and a saved model keeps no "
                "state. Call eval() before the export, or pass that tensor as an argument"
            )
        weights[node] = stored[str(spec.target)]
    return {node: weight for node, weight in weights.items() if _is_tensor(node)}


def _argument_nesting(program: ExportedProgram, leaves: list[Any]) -> dict[str, Any]:
    assert program.call_spec.in_spec is not None
    args, kwargs = pytree.tree_unflatten(leaves, program.call_spec.in_spec)
    signature = program.module_call_graph[0].signature
    names = [*(getattr(signature, "forward_arg_names", None) or ())][: len(args)]
    names += [f"argument{place}" for place in range(len(names), len(args))]
    return {
        name: nesting_of(one) for name, one in [*zip(names, args, strict=True), *kwargs.items()]
    }


def save_exported(program: ExportedProgram, path: Path, isa: str) -> None:
    specs = program.graph_signature
    if any(spec.kind != OutputKind.USER_OUTPUT for spec in specs.output_specs):
        raise _native.UserError(
            "save: the program writes its inputs or buffers, and has been decomposed; "
            "pass it as torch.export.export gave it"
        )
    module, conditions = functional_graph(program)
    placeholders = zip(module.graph.find_nodes(op="placeholder"), specs.input_specs, strict=True)
    given = {node: spec.arg for node, spec in placeholders if spec.kind == InputKind.USER_INPUT}
    for node, argument in given.items():
        is_plain = _is_tensor(node) and fake_of(node).is_cpu and fake_of(node).dtype in DTYPES
        if not is_plain and not hasattr(argument, "value"):
            raise _native.UserError(
                f"save: the input '{argument.name}' must be fixed, "
                "or a CPU tensor of a dtype that kernels have"
            )
    inputs = [*filter(_is_tensor, given)]
    weights = _find_weights(program, module)
    returned = [*module.graph.find_nodes(op="output")[0].args[0]]
    outputs = [*filter(_is_tensor, returned)]
    if len(returned) != len(specs.output_specs):
        raise _native.UserError("save: the model changes the shape of an input in place")
    if any(isinstance(one, fx.Node) and not _is_tensor(one) for one in returned):
        raise _native.UserError(
            "save: the model returns a number that varies; return it in a tensor"
        )

    lowered = GraphProgram(
        _nodes_to_lower(module.graph, inputs), outputs, weights, [*inputs, *weights]
    )
    names = [given[node].name for node in inputs] + [node.name for node in weights]
    names += [f"result{place}" for place in range(len(outputs))]
    used = symbols_in(inputs)
    try:
        built = lowered.build(
            path.stem, names, [one for one in conditions if one.free_symbols <= used]
        )
    except RefusedNodeError as refusal:
        raise _lacking(Counter([(full_name_of(refusal.node), str(refusal))])) from None

    leaves = [
        Slot(inputs.index(node)) if node in inputs else one.value for node, one in given.items()
    ]
    places = iter(range(len(outputs)))
    results = [Slot(next(places)) if _is_tensor(one) else one for one in returned]
    assert program.call_spec.out_spec is not None
    nesting = {
        "arguments": _argument_nesting(program, leaves),
        "results": nesting_of(pytree.tree_unflatten(results, program.call_spec.out_spec)),
    }
    scalars = [place for place, fake in enumerate(lowered.fakes) if fake.ndim == 0]
    examples = [
        contiguous(weights[node]) if node in weights else _example_of(fake_of(node))
        for node in [*lowered.inputs, *outputs]
    ]
    options = _native.SaveOptions(path, isa, len(outputs), scalars, json.dumps(nesting))
    _native.TracedKernel(built).save(options, *examples)


def _example_of(fake: torch.Tensor) -> torch.Tensor:
    """A real tensor with the traced dtype and shape, which takes the memory of one element."""
    return torch.empty((), dtype=fake.dtype, device="cpu").expand([*map(hint_of, fake.shape)])
