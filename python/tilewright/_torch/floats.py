"""Keeps a Python float that changes, such as a learning rate, from being compiled in.

Once such a float has changed, PyTorch passes it as a tensor, but only if all that the graph does
with it is plain arithmetic. Otherwise each value is traced and built anew. These decompositions
turn the other everyday uses into plain arithmetic.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table

from tilewright._torch.lowerings.tables import aten, prims
from tilewright._torch.values import computed_as


def _applies(x: Any, *numbers: Any) -> bool:
    is_float = isinstance(x, Tensor) and x.is_floating_point()
    return is_float and any(isinstance(number, torch.SymFloat) for number in numbers)


def _as_tensor(number: Any, like: Tensor) -> Tensor:
    result: Tensor = torch.ones((), dtype=computed_as(like.dtype), device=like.device) * number
    return result


def _add_or_sub(operator: Any, a: Any, b: Any, *, alpha: Any = 1) -> Any:
    if not (_applies(a, alpha) and _applies(b, alpha)):
        return NotImplemented
    dtype = torch.result_type(a, b)
    wide = computed_as(dtype)
    return operator(a.to(wide), b.to(wide) * alpha).to(dtype)


def _clamp(x: Tensor, min: Any = None, max: Any = None) -> Any:
    if not _applies(x, min, max):
        return NotImplemented
    bounds = [one if one is None else _as_tensor(one, x).to(x.dtype) for one in (min, max)]
    return aten.clamp.Tensor(x, *bounds)


def _power(x: Tensor, exponent: Any) -> Any:
    if not _applies(x, exponent):
        return NotImplemented
    return aten.pow.Tensor_Tensor(x.to(computed_as(x.dtype)), _as_tensor(exponent, x)).to(x.dtype)


def _lerp(x: Tensor, end: Tensor, weight: Any) -> Any:
    if not _applies(x, weight):
        return decomposition_table[aten.lerp.Scalar](x, end, weight)
    wide = computed_as(x.dtype)
    return torch.lerp(x.to(wide), end.to(wide), _as_tensor(weight, x)).to(x.dtype)


def _add_scaled(operator: Any, x: Tensor, a: Tensor, b: Tensor, *, value: Any = 1) -> Any:
    if not (_applies(x, value) and x.dtype == a.dtype == b.dtype):
        return decomposition_table[operator](x, a, b, value=value)
    wide = computed_as(x.dtype)
    return operator(x.to(wide), a.to(wide) * value, b.to(wide)).to(x.dtype)


def _multiply_add(a: Any, b: Any, c: Any) -> Any:
    return a * b + c if _applies(a, b, c) or _applies(b, a, c) else NotImplemented


WITH_RUN_TIME_FLOATS: dict[Any, Any] = {
    prims.fma.default: _multiply_add,
    aten.add.Tensor: partial(_add_or_sub, aten.add.Tensor),
    aten.sub.Tensor: partial(_add_or_sub, aten.sub.Tensor),
    aten.addcdiv.default: partial(_add_scaled, aten.addcdiv.default),
    aten.addcmul.default: partial(_add_scaled, aten.addcmul.default),
    aten.lerp.Scalar: _lerp,
    aten.clamp.default: _clamp,
    aten.pow.Tensor_Scalar: _power,
}
