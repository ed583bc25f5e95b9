"""A PyTorch function that a kernel calls and `_arrays` lacks, such as `F.layer_norm`.

PyTorch traces the one call, and the back end's lowerings add its operators to the kernel.
"""

from typing import Any, cast

import torch
from torch import fx
from torch._decomp import decomposition_table
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

from tilewright import _native
from tilewright._arrays import pytorch_names
from tilewright._arrays.arithmetic import apply, of_tensors
from tilewright._arrays.array import Array
from tilewright._arrays.calls import Call, each_leaf, leaves_of
from tilewright._arrays.constants import constant_value
from tilewright._language.floats import is_run_time_float
from tilewright._language.scalars import is_run_time, simplified
from tilewright._language.tensor import converted, with_an_axis
from tilewright._language.trace import builder_for, error, unknown_name
from tilewright._native import Index
from tilewright._torch.decompositions import INFERENCE_DECOMPOSITIONS
from tilewright._torch.graph_program import LOWERINGS, RefusedNodeError, lower_node
from tilewright._torch.obstacles import why_not_lowered
from tilewright._torch.rewrites import rewrite_for_inference
from tilewright._torch.sizes import Sizes
from tilewright._torch.values import DTYPES, WRITE, Site, Tensor, fake_of, name_of

aten = torch.ops.aten


def _functional_graph(function: Any, table: dict[Any, Any], fakes: list[Any]) -> fx.GraphModule:
    # Two passes, since a composite operator may write to its own temporaries.
    plain = make_fx(function, table)(*fakes)
    module: fx.GraphModule = make_fx(torch.func.functionalize(plain), table)(*fakes)
    module.graph.eliminate_dead_code()
    rewrite_for_inference(module.graph)
    return module


def _needs_decomposing(node: fx.Node) -> bool:
    return (
        node.target in decomposition_table
        and node.target is not WRITE
        and node.target not in LOWERINGS
    )


def _lowered(node: fx.Node, site: Site, tensors: dict[fx.Node, Tensor]) -> Tensor:
    """Lowers a node, and corrects its gradient where that would differ from PyTorch's.

    The back end's lowerings are never differentiated, but a kernel may be. So here the operands of
    a maximum or a minimum share the gradient in a tie, and an embedding's padding row gets none.
    """
    operands = [tensors[one] for one in node.all_input_nodes]
    if node.target in (aten.maximum.default, aten.minimum.default) and len(operands) == 2:
        pair = (converted(one.value, DTYPES[site.dtype]) for one in operands)
        return Tensor(of_tensors(node.target.overloadpacket.__name__)(*pair), fake_of(node))
    made = lower_node(node, site, tensors)
    padding = (*node.args, -1)[2] if node.target is aten.embedding.default else -1
    if padding == -1:
        return made
    is_padding = apply("eq", _native.unsqueeze(operands[1].value, -1), cast(int, padding))
    return Tensor(
        apply("where", is_padding, _native.without_gradient(made.value), made.value), fake_of(node)
    )


def _trace(call: Call, arrays: list[Any]) -> tuple[fx.GraphModule, Any, list[bool]]:
    """Gives the graph, what the function returned, and whether each tensor in that is a view."""
    returned: list[Any] = []
    decomposed: set[Any] = set()

    def function(*tensors: Any) -> Any:
        stand_ins = dict(zip(map(id, arrays), tensors, strict=True))
        args, kwargs = each_leaf(
            lambda one: stand_ins.get(id(one), simplified(one)),
            (tuple(call.args), dict(call.kwargs)),
        )
        returned[:] = [call.original(*args, **kwargs)]
        return [*filter(torch.is_tensor, torch.utils._pytree.tree_leaves(returned))]

    with FakeTensorMode(allow_non_fake_inputs=True), torch.no_grad():
        fakes = [torch.empty([*one.shape], dtype=one.dtype, device="cpu") for one in arrays]
        results = function(*fakes)
        plain = returned[0]
        storages = [one.untyped_storage() for one in fakes]
        are_views = [any(one.untyped_storage() is own for own in storages) for one in results]
        table = INFERENCE_DECOMPOSITIONS | {aten.empty_like.default: torch.zeros_like}
        module = _functional_graph(function, table, fakes)
        # The back end leaves some operators whole, since PyTorch can run them. Here it cannot.
        while (
            more := {node.target for node in module.graph.nodes if _needs_decomposing(node)}
            - decomposed
        ):
            decomposed |= more
            table |= {one: decomposition_table[one] for one in more}
            module = _functional_graph(function, table, fakes)
    return module, plain, are_views


def _unsupported(call: Call, why: str) -> Exception:
    nearest = unknown_name("PyTorch", call.name, pytorch_names.METHODS.keys() - {call.name})
    return type(nearest)(f"{nearest} ({why})")


def trace_call(call: Call) -> Any:
    leaves = [*leaves_of((tuple(call.args), dict(call.kwargs)))]
    arrays = [*{id(one): one for one in leaves if isinstance(one, Array | torch.Tensor)}.values()]
    varying = [*leaves, *(size for one in arrays for size in one.shape)]
    if any(is_run_time(one) or is_run_time_float(one) for one in varying):
        raise _unsupported(call, "it is traced only for static sizes and build-time numbers")
    try:
        module, returned, are_views = _trace(call, arrays)
    except (RuntimeError, TypeError, ValueError, IndexError) as cause:
        raise error(
            call.name, f"PyTorch cannot trace this call: {str(cause).splitlines()[0]}"
        ) from cause

    builder = builder_for(call.name)
    given = dict(zip(module.graph.find_nodes(op="placeholder"), arrays, strict=True))
    tensors = {
        node: Tensor(with_an_axis(call.value(one)), fake_of(node)) for node, one in given.items()
    }
    for node in module.graph.nodes:
        if node.op == "get_attr":
            tensors[node] = Tensor(
                with_an_axis(constant_value(getattr(module, node.target))), fake_of(node)
            )
        if node.op != "call_function":
            continue
        if why := why_not_lowered(node, set(), is_inference=True, is_frozen=True):
            raise _unsupported(call, f"it needs {name_of(node)}, and {why}")
        try:
            site = Site(builder, Sizes(builder, None), fake_of(node), fake_of(node).dtype)
            tensors[node] = _lowered(node, site, tensors)
        except RefusedNodeError as refusal:
            raise _unsupported(call, str(refusal)) from None
        if node.target is WRITE:
            target = given[node.all_input_nodes[0]]
            if not isinstance(target, Array):
                raise error(call.name, "cannot write to a tensor from outside the kernel")
            target._write(tensors[node].value)

    outputs = zip(module.graph.find_nodes(op="output")[0].args[0], are_views, strict=True)
    first = next(one for one in arrays if isinstance(one, Array))

    def as_array(fake: Any) -> Any:
        if not torch.is_tensor(fake):
            return fake
        node, is_view = next(outputs)
        value = _native.reshape(tensors[node].value, [*map(Index, fake.shape)])
        if is_view and fake._version and fake.shape == first.shape:
            return first  # An in-place function returns what it has written.
        return first._perhaps_viewed(value) if is_view else call.result(value)

    return torch.utils._pytree.tree_map(as_array, returned)
