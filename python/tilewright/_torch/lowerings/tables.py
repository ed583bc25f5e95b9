"""The tables of lowerings."""

from collections.abc import Callable
from typing import Any

import torch
import torch._inductor.inductor_prims  # It defines prims.fma, which PyTorch's optimisers trace.

from tilewright._native import Value

aten, prims = torch.ops.aten, torch.ops.prims
Lowering = Callable[..., Value]

COMPUTED: dict[Any, Lowering] = {}
"""The lowerings of the operators that compute new values."""
FREE: dict[Any, Lowering] = {}
"""The lowerings of views and constants. These cost nothing, so each reader can repeat them."""
FOR_INFERENCE: dict[Any, Lowering] = {}
"""Like COMPUTED, but only for inference on the CPU. Elsewhere these stay with PyTorch."""


def lowers(names: str, table: dict[Any, Lowering] = COMPUTED) -> Callable[[Lowering], Lowering]:
    """Registers a lowering for operators named as in "sum sum.dim_IntList prims::sum"."""

    def register(lowering: Lowering) -> Lowering:
        for name in names.split():
            packet, _, overload = name.removeprefix("prims::").partition(".")
            space = prims if name.startswith("prims::") else aten
            table[getattr(getattr(space, packet), overload or "default")] = lowering
        return lowering

    return register
