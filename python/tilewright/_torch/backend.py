"""`torch.compile(model, backend="tilewright")`."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch._aot_autograd.utils import make_boxed_func
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.utils import _pytree as pytree

from tilewright import _native
from tilewright._torch.decompositions import DECOMPOSITIONS, INFERENCE_DECOMPOSITIONS
from tilewright._torch.freezing import find_weights, freeze_weights
from tilewright._torch.partition import Partition
from tilewright._torch.values import is_on_host

_LONGEST_LIST = 60


def compile_graph(
    module: fx.GraphModule,
    inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """The entry point that torch.compile calls. `mode` is Inductor's option, and is ignored."""
    options = dict(options or {})
    logs = options.pop("log", os.environ.get("TILEWRIGHT_LOG") in ("info", "debug"))
    freezes = options.pop("freeze", False)
    if options:
        raise _native.UserError(
            f"the tilewright back end has only the options 'log' and 'freeze', not {[*options]}"
        )
    may_train = _may_need_gradients(module)
    is_cpu_inference = not may_train and all(map(is_on_host, filter(torch.is_tensor, inputs)))
    backend = aot_autograd(
        fw_compiler=partial(_compile_for_training, "forward", logs),
        bw_compiler=partial(_compile_for_training, "backward", logs),
        inference_compiler=partial(_compile_for_inference, freezes, logs),
        decompositions=INFERENCE_DECOMPOSITIONS if is_cpu_inference else DECOMPOSITIONS,
        # A backward pass may read an input again. If the forward graph had written it, PyTorch
        # would not notice, and the gradients would be wrong.
        keep_inference_input_mutations=not may_train,
        partition_fn=min_cut_rematerialization_partition,
    )
    compiled: Callable[..., Any] = backend(module, inputs)
    return compiled


def _may_need_gradients(module: fx.GraphModule) -> bool:
    for node in module.graph.nodes:
        is_returned = any(user.op == "output" for user in node.users)
        for value in pytree.tree_leaves(node.meta.get("example_value")):
            if (
                torch.is_tensor(value)
                and value.requires_grad
                and (is_returned or not value.is_leaf)
            ):
                return True
    return False


def _compile_for_inference(
    freezes: bool, logs: bool, module: fx.GraphModule, _inputs: Sequence[Any]
) -> Any:
    weights = find_weights(module.graph)
    frozen = freeze_weights(weights) if freezes else set()
    partition = Partition(module.graph, is_inference=True, weights=weights, frozen=frozen)
    return _finish("forward", logs, module, partition)


def _compile_for_training(
    direction: str, logs: bool, module: fx.GraphModule, _inputs: Sequence[Any]
) -> Any:
    return _finish(direction, logs, module, Partition(module.graph))


def _finish(direction: str, logs: bool, module: fx.GraphModule, partition: Partition) -> Any:
    """Compiles the partition's distinct kernels in parallel, and returns the graph's callable."""
    distinct = {
        (id(region.kernel), region.layout, region.device): region for region in partition.regions
    }
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(lambda build: build(), [region.build_job() for region in distinct.values()]))
    if logs:
        print(_log_message(direction, partition, len(distinct)), file=sys.stderr)
    return make_boxed_func(fx.GraphModule(module, partition.graph).forward)


def _summary_of(operators: Sequence[str]) -> str:
    """A long list names each operator once, with its count."""
    if len(operators) <= _LONGEST_LIST:
        return ", ".join(operators)
    return ", ".join(f"{count} {name}" for name, count in Counter(operators).items())


def _log_message(direction: str, partition: Partition, builds: int) -> str:
    lines = [f"tilewright: {direction} graph: {len(partition.regions)} fused, by {builds} distinct"]
    fused = Counter(_summary_of(region.operators) for region in partition.regions)
    lines += [f"  fused, {count} of: {what}" for what, count in fused.items()]
    lines += [f"  left, {count} of: {what}: {why}" for (what, why), count in partition.left.items()]
    return "\n".join(lines)
