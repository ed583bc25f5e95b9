"""Chooses the inputs of a graph that the option `freeze` makes constants.

A kernel learns of a write to a constant from PyTorch's version counter. Two everyday writes do not
move that counter. One is a fused optimiser's step, after which a hook here moves it. The other is a
batch norm's update of its running statistics, which are therefore never frozen.
"""

import functools

import torch
from torch import fx
from torch._guards import TracingContext
from torch.optim.optimizer import register_optimizer_step_post_hook

from tilewright._torch.values import fake_of


def _count_the_writes_of(optimiser: torch.optim.Optimizer, *_arguments: object) -> None:
    for group in optimiser.param_groups:
        if group.get("fused") and not torch.compiler.is_compiling():
            stepped = [weight for weight in group["params"] if weight.grad is not None]
            torch.autograd.graph.increment_version(stepped)


@functools.cache
def _watch_fused_optimisers() -> None:
    register_optimizer_step_post_hook(_count_the_writes_of)


def find_weights(graph: fx.Graph) -> set[fx.Node]:
    """The parameters and buffers that the graph does not write, and the tensors that it holds."""
    metadata = TracingContext.get().fw_metadata
    inputs = graph.find_nodes(op="placeholder")
    weights = set(graph.find_nodes(op="get_attr"))
    # With tensor subclasses, the graph's inputs are not those that the metadata counts.
    if metadata is not None and len(metadata.input_info) == len(inputs):
        places = metadata.static_input_indices
        weights |= {inputs[i] for i in places if not metadata.input_info[i].mutates_data}
    return weights


def freeze_weights(weights: set[fx.Node]) -> set[fx.Node]:
    """Picks the weights to treat as constants: those with at least two axes.

    Vectors are left out, because a batch norm updates its running statistics without counting the
    write. What follows from a vector takes next to no time to compute again.
    """
    _watch_fused_optimisers()
    return {node for node in weights if getattr(fake_of(node), "ndim", 0) > 1}
