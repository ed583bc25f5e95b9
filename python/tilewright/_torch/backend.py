"""`torch.compile(model, backend="tilewright")`."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch._aot_autograd.utils import make_boxed_func
from torch._functorch.partitioners import min_cut_rematerialization_partition

from tilewright import _native
from tilewright._torch.decompositions import DECOMPOSITIONS
from tilewright._torch.freezing import freeze_weights
from tilewright._torch.partition import Partition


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
    backend = aot_autograd(
        fw_compiler=partial(_compile_for_training, "forward", logs),
        bw_compiler=partial(_compile_for_training, "backward", logs),
        inference_compiler=partial(_compile_for_inference, freezes, logs),
        decompositions=DECOMPOSITIONS,
        partition_fn=min_cut_rematerialization_partition,
    )
    compiled: Callable[..., Any] = backend(module, inputs)
    return compiled


def _compile_for_inference(
    freezes: bool, logs: bool, module: fx.GraphModule, _inputs: Sequence[Any]
) -> Any:
    frozen = freeze_weights(module.graph) if freezes else set()
    return _finish(
        "forward", logs, module, Partition(module.graph, is_inference=True, frozen=frozen)
    )


def _compile_for_training(
    direction: str, logs: bool, module: fx.GraphModule, _inputs: Sequence[Any]
) -> Any:
    return _finish(direction, logs, module, Partition(module.graph))


def _finish(direction: str, logs: bool, module: fx.GraphModule, partition: Partition) -> Any:
    distinct = {
        (id(region.kernel), region.layout, region.device): region for region in partition.regions
    }
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(lambda build: build(), [region.build_job() for region in distinct.values()]))
    if logs:
        print(_log_message(direction, partition, len(distinct)), file=sys.stderr)
    return make_boxed_func(fx.GraphModule(module, partition.graph).forward)


def _log_message(direction: str, partition: Partition, builds: int) -> str:
    lines = [f"tilewright: {direction} graph: {len(partition.regions)} fused, by {builds} distinct"]
    fused = Counter(region.description for region in partition.regions)
    lines += [f"  fused, {count} of: {what}" for what, count in fused.items()]
    lines += [f"  left, {count} of: {what}: {why}" for (what, why), count in partition.left.items()]
    return "\n".join(lines)
