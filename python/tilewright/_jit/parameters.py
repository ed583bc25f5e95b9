"""Reads a kernel's parameters from its annotations."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from tilewright import _native
from tilewright._language.enums import DataType, StatusType, TileOpFormat
from tilewright._language.scalars import SymbolicScalar
from tilewright._language.tensor import Tensor
from tilewright._language.trace import Trace, error

_DYNAMIC_SIZE = -1

Axis = int | StatusType | SymbolicScalar


def _is_dynamic(axis: Axis) -> bool:
    return axis is StatusType.DYNAMIC or isinstance(axis, SymbolicScalar)


@dataclass(frozen=True, eq=False)
class TensorParameter:
    name: str
    axes: tuple[Axis, ...]
    more_axes: bool  # Whether an argument may have further axes, which are static.
    dtype: DataType | None
    format: TileOpFormat
    is_constant: bool

    @classmethod
    def read(cls, name: str, annotation: Tensor) -> "TensorParameter":
        given = annotation._declared_shape or []
        dtype = annotation._declared_dtype
        if not isinstance(given, list | tuple) or not isinstance(dtype, DataType | None):
            raise error("jit", f"'{name}' must be annotated as Tensor([sizes], dtype)")
        open_ended = not given or given[-1] is ...
        axes = [
            axis.concrete() if isinstance(axis, SymbolicScalar) and not axis.name else axis
            for axis in (given[:-1] if open_ended else given)
        ]
        for axis in axes:
            if not isinstance(axis, Axis) or (isinstance(axis, int) and axis < 0):
                raise error(
                    "jit",
                    f"{axis!r}, in the shape of '{name}', is not a size, DYNAMIC or STATIC",
                )
        has_markers = any(not isinstance(axis, int) for axis in axes)
        return cls(
            name,
            tuple(axes),
            open_ended or has_markers,
            dtype,
            annotation.format,
            annotation._is_constant,
        )

    @property
    def dynamic_axes(self) -> int:
        """A mask in which bit i is set if axis i is dynamic."""
        return sum(_is_dynamic(axis) << i for i, axis in enumerate(self.axes[:64]))

    def accepts(self, dtype: DataType, shape: list[int]) -> bool:
        extra = len(shape) - len(self.axes)
        return (
            self.dtype in (None, dtype)
            and (extra == 0 or (extra > 0 and self.more_axes))
            and all(
                a == size for a, size in zip(self.axes, shape, strict=False) if isinstance(a, int)
            )
        )

    def declare(self, trace: Trace, dtype: _native.DType, shape: list[int]) -> Tensor:
        sizes = [_DYNAMIC_SIZE if self.dynamic_axes >> i & 1 else n for i, n in enumerate(shape)]
        declare = trace.builder.constant if self.is_constant else trace.builder.argument
        buffer = declare(self.name, dtype, sizes)
        for axis, size in zip(self.axes, buffer.shape, strict=False):
            if isinstance(axis, SymbolicScalar):
                trace.builder.require_equal(trace.named_sizes.setdefault(axis.name, size), size)
        return Tensor._argument(buffer, self.name, self.format, self.dynamic_axes)

    def __str__(self) -> str:
        axes = [str(getattr(axis, "name", axis)) for axis in self.axes] + ["..."] * self.more_axes
        return f"{self.dtype.value if self.dtype else ''}[{', '.join(axes)}]"


def _evaluate_annotation(parameter: inspect.Parameter, namespace: Mapping[str, Any]) -> object:
    """Evaluates an annotation that `from __future__ import annotations` has left as a string."""
    if not isinstance(parameter.annotation, str):
        return parameter.annotation
    try:
        return eval(parameter.annotation, dict(namespace))
    except NameError as cause:
        if "tensor" not in parameter.annotation.lower():
            return None  # It may name a type that only a type checker imports.
        raise error("jit", f"the annotation of '{parameter.name}' fails: {cause}") from cause


def read_tensor_parameters(
    function: Callable[..., Any], namespace: Mapping[str, Any]
) -> list[TensorParameter]:
    """Checks the function's signature, and describes the tensor parameters that it starts with."""
    tensors: list[TensorParameter] = []
    for place, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise error("jit", f"a kernel cannot take {parameter}")
        annotation = _evaluate_annotation(parameter, namespace)
        annotation = Tensor() if annotation is Tensor else annotation
        if not isinstance(annotation, Tensor):
            continue
        if place != len(tensors) or parameter.kind is parameter.KEYWORD_ONLY:
            raise error("jit", f"the tensor '{name}' must come before the other parameters")
        if parameter.default is not parameter.empty:
            raise error("jit", f"the tensor '{name}' cannot have a default")
        tensors.append(TensorParameter.read(name, annotation))
    return tensors
