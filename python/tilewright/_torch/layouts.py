"""Gives each traced result the strides that eager PyTorch gives it.

PyTorch traces many operators through Python reference implementations, whose strides can differ
from the real kernel's: for a transposed `x`, `2 ** x` is traced as transposed, yet comes out
contiguous. No rule predicts every kernel, so we run the real one, once, on zeros that are laid out
like its inputs.
"""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, NamedTuple

import torch
from torch._decomp import decomposition_table
from torch._dispatch.python import no_python_dispatcher
from torch._prims_common import make_contiguous_strides_for
from torch.fx.experimental import proxy_tensor
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import _disable_current_modes

from tilewright._torch.values import hint_of, is_on_host

aten = torch.ops.aten
Decomposition = Callable[..., Any]

_MATMULS = (aten.addmm, aten.baddbmm, aten.mv, aten.dot)
"""These are not checked: they are slow to run, and their traced strides are already right."""
_UNPREDICTABLE = {torch.Tag.nondeterministic_seeded, torch.Tag.dynamic_output_shape}


class _Layout(NamedTuple):
    """A tensor without its contents, at the sizes that were traced."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype

    @staticmethod
    def of(x: torch.Tensor) -> "_Layout":
        return _Layout((*map(hint_of, x.shape),), (*map(hint_of, x.stride()),), x.dtype)

    def is_row_major(self) -> bool:
        return self.strides == make_contiguous_strides_for(self.shape)

    def zeros(self) -> torch.Tensor:
        tensor = torch.empty_strided(self.shape, self.strides, dtype=self.dtype, device="cpu")
        tensor.untyped_storage().fill_(0)  # type: ignore[attr-defined]
        return tensor


def _has_known_layout(leaf: Any) -> bool:
    if isinstance(leaf, torch.Tensor):
        is_plain = is_on_host(leaf) and leaf.layout == torch.strided and not leaf.is_nested
        return is_plain and all(map(_has_known_layout, [*leaf.shape, *leaf.stride()]))
    return not isinstance(leaf, torch.types.py_sym_types) or leaf.node.hint is not None


def _as_cache_key(leaf: Any) -> Any:
    """Replaces a tensor by its _Layout, and a symbolic number by its value at trace time."""
    if isinstance(leaf, torch.Tensor):
        return _Layout.of(leaf)
    return leaf.node.hint if isinstance(leaf, torch.types.py_sym_types) else leaf


@dataclass(frozen=True)
class _Structure:
    """How an operator's arguments are nested. In PyTorch 2.6, a TreeSpec cannot be hashed."""

    text: str
    spec: pytree.TreeSpec = field(compare=False)


@lru_cache(maxsize=4096, typed=True)
def _eager_layouts(operator: Any, structure: _Structure, *leaves: Any) -> list[Any] | None:
    """Runs the real kernel on zeros, and returns the layouts of its results.

    Returns None if the kernel raises an error for zeros, as an integer division does.
    """
    with _disable_current_modes(), no_python_dispatcher(), torch.no_grad():
        given = [leaf.zeros() if isinstance(leaf, _Layout) else leaf for leaf in leaves]
        args, options = pytree.tree_unflatten(given, structure.spec)
        try:
            return [*map(_as_cache_key, pytree.tree_leaves(operator(*args, **options)))]
        except (RuntimeError, IndexError, ValueError):
            return None


def _strides_like(x: torch.Tensor, layout: _Layout) -> list[Any] | None:
    """The layout's strides in terms of the sizes of `x`, or None if the layout has gaps."""
    # Each stride of a dense tensor is a product of its innermost sizes.
    products: dict[int, Any] = {1: 1}
    product = 1
    for axis in sorted(range(x.ndim), key=layout.strides.__getitem__):
        if layout.shape[axis] != 1:
            if layout.strides[axis] != hint_of(product):
                return None
            product *= x.shape[axis]
            products[hint_of(product)] = product
    return [products.get(stride, stride) for stride in layout.strides]


def _copy_with_strides(x: torch.Tensor, strides: Sequence[Any]) -> Any:
    """Corrects a decomposed operator's result by copying it. The copy fuses with the last step."""
    return torch.ops.prims.copy_strided(x, strides)


def _record_strides(x: torch.Tensor, strides: Sequence[Any]) -> Any:
    """Corrects the strides in the trace alone, for an operator that is not decomposed.

    PyTorch's real kernel will run and produce these strides, so no copy is needed.
    """
    mode = proxy_tensor.get_proxy_mode()
    assert mode is not None
    proxy = proxy_tensor.get_proxy_slot(x, mode.tracer).proxy
    with proxy_tensor.disable_proxy_modes_tracing():
        corrected = x.new_empty_strided(x.shape, strides)
    return proxy_tensor.track_tensor_tree(corrected, proxy, constant=None, tracer=mode.tracer)


def _with_eager_strides(operator: Any, arguments: Any, result: Any, lay_out: Decomposition) -> Any:
    """Applies `lay_out` to each result whose traced strides differ from the real kernel's."""
    given, structure = pytree.tree_flatten(arguments)
    results, result_structure = pytree.tree_flatten(result)
    if not all(map(_has_known_layout, given + results)):
        return result
    given, traced = [*map(_as_cache_key, given)], [*map(_as_cache_key, results)]
    if all(one.is_row_major() for one in given + traced if isinstance(one, _Layout)):
        return result
    eager = _eager_layouts(operator, _Structure(repr(structure), structure), *given) or traced
    for place, (ours, theirs) in enumerate(zip(traced, eager, strict=True)):
        if (
            isinstance(ours, _Layout)
            and isinstance(theirs, _Layout)
            and ours.shape == theirs.shape
            and ours.strides != theirs.strides
            and (strides := _strides_like(results[place], theirs))
        ):
            results[place] = lay_out(results[place], strides)
    return pytree.tree_unflatten(results, result_structure)


class _Tracing(threading.local):
    operator: Any = None
    """The user's operator that is being traced. Those that its decomposition calls are not checked.
    """


_tracing = _Tracing()


def _trace(operator: Any, decompose: Decomposition, /, *args: Any, **options: Any) -> Any:
    if _tracing.operator is not None:
        return decompose(*args, **options)
    _tracing.operator = operator
    try:
        result, lay_out = decompose(*args, **options), _copy_with_strides
        if result is NotImplemented:
            # This call re-enters `_trace` and takes the early return above. That gives
            # NotImplemented again, which makes PyTorch record the operator whole.
            result, lay_out = operator(*args, **options), _record_strides
        return _with_eager_strides(operator, (args, options), result, lay_out)
    finally:
        _tracing.operator = None


def _makes_new_tensors(operator: Any) -> bool:
    return (
        isinstance(operator, torch._ops.OpOverload)
        and operator.namespace == "aten"
        and not (operator.is_view or operator._schema.is_mutable or operator._can_decompose())
        and operator.overloadpacket not in (*_MATMULS, aten._unsafe_view)
        and not _UNPREDICTABLE.intersection(operator.tags)
    )


def _left_whole(*_args: Any, **_options: Any) -> Any:
    return NotImplemented


def with_eager_layouts(
    decompositions: Mapping[Any, Decomposition], lowered: Sequence[Any]
) -> dict[Any, Decomposition]:
    """Extends a decomposition table so that traced results get eager PyTorch's strides.

    The new table decomposes the same operators. Its extra entries only correct strides.
    """
    checked = filter(_makes_new_tensors, [*decomposition_table, *lowered, *decompositions])
    return {
        **decompositions,
        **{one: partial(_trace, one, decompositions.get(one, _left_whole)) for one in checked},
    }
