"""Translates PyTorch's tensors and type promotion for the builder."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch import fx

from tilewright import _native
from tilewright._arrays.array import broadcast_to
from tilewright._language.tensor import converted
from tilewright._native import DType, Index, Value
from tilewright._torch.sizes import Sizes

# PyTorch has few operators for unsigned integers wider than a byte, so we do not lower those.
DTYPES = {
    getattr(torch, _native.numpy_name_of(dtype)): dtype
    for dtype in DType
    if dtype not in (DType.UINT16, DType.UINT32, DType.UINT64) and not _native.is_narrow(dtype)
}
WRITE = torch.ops.aten.copy_.default
"""A graph is functional, except that it may end by writing new values into its inputs with this."""
_WIDER = {torch.float16: torch.float32, torch.bfloat16: torch.float32, torch.bool: torch.uint8}


def is_on_host(tensor: torch.Tensor) -> bool:
    """Our `npu` device has the CPU's memory and the CPU's kernels, so it counts too."""
    return tensor.is_cpu or (tensor.device.type == "npu" and _native.npu_is_host())


def fake_of(node: fx.Node) -> Any:
    """What PyTorch traced as the node's result: usually a FakeTensor, which has no data."""
    return node.meta.get("val")


def expression_of(size: Any) -> sympy.Expr:
    return (
        size.node.expr if isinstance(size, torch.SymInt | torch.SymFloat) else sympy.Integer(size)
    )


def hint_of(size: Any) -> int:
    """The value that a size had when it was traced."""
    hint: Any = size.node.hint if isinstance(size, torch.SymInt) else size
    return int(hint)


def name_of(node: fx.Node) -> str:
    """Its operator's name, such as "mm"."""
    return str(getattr(node.target, "_opname", None) or getattr(node.target, "__name__", ""))


def symbols_in(nodes: Iterable[fx.Node]) -> set[sympy.Symbol]:
    """The symbols in the sizes of these nodes' tensors, and in the nodes that are sizes."""
    return {
        symbol
        for fake in map(fake_of, nodes)
        for size in (fake.shape if isinstance(fake, torch.Tensor) else [fake])
        if isinstance(size, torch.SymInt | torch.SymFloat)
        for symbol in size.node.expr.free_symbols
    }


def holds_numbers(dtype: torch.dtype, arguments: Sequence[Any]) -> bool:
    """False if `dtype` is an integer type and a number among `arguments` may not fit in it."""
    if dtype.is_floating_point or dtype.is_complex or dtype == torch.bool:
        return True
    limits = torch.iinfo(dtype)

    def holds(number: Any) -> bool:
        if isinstance(number, torch.SymInt):
            return dtype == torch.int64
        return isinstance(number, int) and limits.min <= number <= limits.max

    numbers = int | float | torch.SymInt | torch.SymFloat
    return all(holds(one) for one in arguments if isinstance(one, numbers))


def computed_as(dtype: torch.dtype) -> torch.dtype:
    """The dtype that arithmetic on `dtype` is done in, such as FP32 for FP16."""
    return _WIDER.get(dtype, dtype)


def cast(value: Value, dtype: torch.dtype) -> Value:
    return converted(value, DTYPES[dtype])


@dataclass(frozen=True)
class Tensor:
    """A builder's value, with the FakeTensor that PyTorch traced for it.

    Where the FakeTensor has rank 0, the value has the shape [1].
    """

    value: Value
    fake: torch.Tensor
    operator: Any = None
    """What made it, and from which arguments, for a lowering that can do that work itself."""
    arguments: tuple[Any, ...] = ()


class Site:
    """The node that is being lowered, and the builder that it goes to."""

    def __init__(
        self,
        builder: _native.Builder,
        sizes: Sizes,
        result: torch.Tensor,
        dtype: torch.dtype,
        home: _native.Buffer | None = None,
    ) -> None:
        """`home` is the input that holds the node's first argument and is to get its result."""
        self._home = home
        self._builder = builder
        self._sizes = sizes
        self.result = result
        self.dtype = dtype  # The result's own, unless it is not to be rounded.

    def index(self, size: Any) -> Index:
        return Index(size) if isinstance(size, int) else self._sizes.index(expression_of(size))

    def learn_sizes(self, value: Value) -> None:
        """Takes the result's sizes from a value that has its shape. See `Sizes.learn`."""
        if len(value.shape) == self.result.ndim:
            for size, index in zip(self.result.shape, value.shape, strict=True):
                self._sizes.learn(expression_of(size), index)

    def shape(self, sizes: Sequence[Any] | None = None) -> list[Index]:
        """Converts `sizes`, or by default the result's shape, to Indices. Rank 0 becomes [1]."""
        return [*map(self.index, self.result.shape if sizes is None else sizes)] or [Index(1)]

    def operand(self, given: Any, dtype: torch.dtype) -> Value:
        if isinstance(given, Tensor):
            return cast(given.value, dtype)
        if isinstance(given, Value):
            return cast(given, dtype)
        if isinstance(given, torch.SymFloat):
            return cast(self._sizes.real(expression_of(given)), dtype)
        if isinstance(given, Index):
            number, own = _native.Number(given), DType.INT64
        elif isinstance(given, torch.SymInt):
            number, own = _native.Number(self.index(given)), DType.INT64
        elif isinstance(given, float):
            number, own = _native.Number(given), DType.FP64
        else:
            number, own = _native.Number(operator.index(given)), DType.INT64
        return cast(self._builder.full([Index(1)], number, own), dtype)

    def promoted(self, *operands: Any) -> list[Value]:
        """Converts operands to the dtype that the result is computed in.

        As in PyTorch, a Tensor is first rounded to the result's own dtype, and a number is not.
        """
        wide = computed_as(self.dtype)
        return [
            self.operand(self.operand(one, self.dtype) if isinstance(one, Tensor) else one, wide)
            for one in operands
        ]

    def broadcast(self, value: Value) -> Value:
        """Broadcasts to the result's shape."""
        return broadcast_to(value, self.shape())

    def updatable(self, x: Tensor) -> _native.Buffer:
        """Memory that holds `x`, the node's first argument, and that the node may write."""
        if self._home is not None:
            return self._home
        copy = self._builder.declare_local(x.value.dtype, x.value.shape)
        copy.assign(x.value)
        return copy
