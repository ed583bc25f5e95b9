"""Decomposes the operators on lists of tensors that optimisers use, into one for each tensor."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

_NAMES = """abs add addcdiv addcmul clamp_max clamp_min div lerp maximum minimum mul neg pow
reciprocal rsqrt sign sqrt sub"""
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "addcdiv": lambda x, a, b, value=1: torch.addcdiv(x, a, b, value=value),
    "addcmul": lambda x, a, b, value=1: torch.addcmul(x, a, b, value=value),
    "maximum": torch.clamp_min,  # These take a number too.
    "minimum": torch.clamp_max,
}


def _for_each(function: Callable[..., Any], *args: Any, **options: Any) -> list[Any]:
    count = max(len(one) for one in args if isinstance(one, list | tuple))
    columns = [one if isinstance(one, list | tuple) else [one] * count for one in args]
    return [function(*row, **options) for row in zip(*columns, strict=True)]


def _decompositions() -> dict[Any, Any]:
    table = {}
    for name in _NAMES.split():
        packet = getattr(torch.ops.aten, f"_foreach_{name}")
        for overload in packet.overloads():
            # In addcmul.Tensor and addcdiv.Tensor, one tensor holds a number for each row.
            if not overload.endswith("out") and not (
                name.startswith("addc") and overload == "Tensor"
            ):
                function = _FUNCTIONS.get(name, getattr(torch, name))
                table[getattr(packet, overload)] = partial(_for_each, function)
    return table


FOR_EACH = _decompositions()
