"""Reads a kernel's parameters from its annotations."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from tilewright import _native
from tilewright._jit.from_torch import DescribedTensor
from tilewright._language.enums import (
    FOUR_BIT_DTYPES,
    DataType,
    StatusType,
    TileOpFormat,
    native_dtype,
)
from tilewright._language.scalars import SymbolicScalar
from tilewright._language.tensor import Tensor
from tilewright._language.trace import Trace, error
from tilewright._native import DType

DYNAMIC_SIZE = -1
_PAIRS = {DType.FP4_E2M1X2: DType.FP4_E2M1, DType.FP4_E1M2X2: DType.FP4_E1M2}

Axis = int | StatusType | SymbolicScalar


class Scalar:
    """As an annotation, it says that a parameter is a number which each call passes anew.

    In the kernel, an int or a bool is a SymbolicScalar, and a float is a run-time float.
    """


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

    @classmethod
    def describing(cls, name: str, given: DescribedTensor) -> "TensorParameter":
        marks = (StatusType.STATIC, StatusType.DYNAMIC)
        axes = tuple(
            marks[given._dynamic_axes >> axis & 1] for axis in range(len(given.ori_shape) or 1)
        )
        return cls(name, axes, False, given._declared_dtype, given.format, False)

    @property
    def dynamic_axes(self) -> int:
        """A mask in which bit i is set if axis i is dynamic."""
        return sum(_is_dynamic(axis) << i for i, axis in enumerate(self.axes[:64]))

    def accepts(self, dtype: DType, shape: list[int]) -> bool:
        extra = len(shape) - len(self.axes)
        pairs = [pair for pair, half in _PAIRS.items() if half is dtype]
        return (
            (self.dtype is None or self.dtype.value in (one.name for one in (dtype, *pairs)))
            and (extra == 0 or (extra > 0 and self.more_axes))
            and all(
                a == size for a, size in zip(self.axes, shape, strict=False) if isinstance(a, int)
            )
        )

    def as_seen(self, dtype: DType, shape: list[int]) -> tuple[DType, list[int]]:
        """An argument's type in the kernel. For a narrow dtype, the argument may be its bytes."""
        if self.dtype is None or self.dtype.value not in DType.__members__:
            return dtype, shape
        own = native_dtype(self.name, self.dtype)
        if not _native.is_narrow(own) or dtype not in (DType.UINT8, DType.FP4_E2M1X2):
            return dtype, shape
        doubled = [*shape[:-1], 2 * shape[-1]]
        # PyPTO's programs count a pair's last axis sometimes in bytes, and sometimes in numbers.
        if own in _PAIRS and len(self.axes) == len(shape) and self.axes[-1] == doubled[-1]:
            return _PAIRS[own], doubled
        return own, doubled if own in FOUR_BIT_DTYPES else shape

    def declare(self, trace: Trace, dtype: DType, shape: list[int]) -> _native.Buffer:
        sizes = [DYNAMIC_SIZE if self.dynamic_axes >> i & 1 else n for i, n in enumerate(shape)]
        declare = trace.builder.constant if self.is_constant else trace.builder.argument
        return declare(self.name, dtype, sizes)

    def name_sizes(self, trace: Trace, shape: list[_native.Index]) -> None:
        """Requires the axes whose annotations have the same named SymbolicScalar to be equal."""
        for axis, size in zip(self.axes, shape, strict=False):
            if isinstance(axis, SymbolicScalar):
                trace.builder.require_equal(trace.named_sizes.setdefault(axis.name, size), size)

    def __str__(self) -> str:
        axes = [str(getattr(axis, "name", axis)) for axis in self.axes] + ["..."] * self.more_axes
        return f"{self.dtype.value if self.dtype else ''}[{', '.join(axes)}]"


def evaluate_annotation(name: str, annotation: object, namespace: Mapping[str, Any]) -> object:
    """Evaluates an annotation that `from __future__ import annotations` has left as a string."""
    if not isinstance(annotation, str):
        return annotation
    try:
        return eval(annotation, dict(namespace))
    except NameError as cause:
        # It may name a type that only a type checker imports.
        if "tensor" not in annotation.lower() or annotation.startswith("torch."):
            return Scalar if annotation.endswith(".Scalar") else None
        raise error("jit", f"the annotation of '{name}' fails: {cause}") from cause


# What each parameter is annotated as, by name. With None, the argument decides: an array is passed
# at run time, and anything else is part of the build.
Parameters = Mapping[str, TensorParameter | type[Scalar] | None]


def read_parameters(function: Callable[..., Any], namespace: Mapping[str, Any]) -> Parameters:
    """Checks the function's signature, and says what each parameter is."""
    parameters: dict[str, TensorParameter | type[Scalar] | None] = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise error("jit", f"a kernel cannot take {parameter}")
        annotation = evaluate_annotation(name, parameter.annotation, namespace)
        annotation = Tensor() if annotation is Tensor else annotation
        if not isinstance(annotation, Tensor):
            parameters[name] = Scalar if annotation is Scalar else None
            continue
        if None in parameters.values() or parameter.kind is parameter.KEYWORD_ONLY:
            raise error("jit", f"the tensor '{name}' must come before the other parameters")
        if parameter.default is not parameter.empty:
            raise error("jit", f"the tensor '{name}' cannot have a default")
        parameters[name] = TensorParameter.read(name, annotation)
    return parameters
