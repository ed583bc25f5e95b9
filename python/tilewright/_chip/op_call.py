"""One call of a whole operator on NumPy arrays, a step at a time."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from tilewright import _native
from tilewright._chip.report import Report

Array = np.ndarray[Any, Any]
Shape = tuple[int, ...]

DTYPES = {one.number: np.dtype(one.in_numpy) for one in _native.vendor_types() if one.in_numpy}
"""NumPy's dtype for each of the vendor's numbers that has one."""
_NUMBERS = {dtype: number for number, dtype in DTYPES.items()}


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value


def _truth(value: Any) -> int:
    return [False, True].index(value)


def _each(convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda values: [convert(value) for value in values]


class AttributeForm(NamedTuple):
    described: str
    convert: Callable[[Any], Any]
    guess: Any
    """What `op check` tries, for want of a default."""


_Kind = _native.AttributeKind
ATTRIBUTE_FORMS = {
    _Kind.INT: AttributeForm("an integer", operator.index, 1),
    _Kind.FLOAT: AttributeForm("a number", float, 1.5),
    _Kind.BOOL: AttributeForm("a truth value", _truth, False),
    _Kind.STRING: AttributeForm("a string", _text, ""),
    _Kind.LIST_INT: AttributeForm("a list of integers", _each(operator.index), [1]),
    _Kind.LIST_FLOAT: AttributeForm("a list of numbers", _each(float), [1.5]),
    _Kind.LIST_BOOL: AttributeForm("a list of truth values", _each(_truth), [False]),
    _Kind.LIST_LIST_INT: AttributeForm(
        "a list of lists of integers", _each(_each(operator.index)), [[1]]
    ),
}


def is_torch(value: object) -> bool:
    return any(base.__module__ == "torch" for base in type(value).__mro__)


def is_on_npu(value: Any) -> bool:
    return is_torch(value) and value.device.type == "npu" and _native.npu_is_host()


def from_torch(tensor: Any) -> Array:
    """Shares the memory."""
    import torch

    tensor = tensor.detach().resolve_conj().resolve_neg()
    if is_on_npu(tensor):
        tensor = torch.ops.tilewright_npu.host_view(tensor)
    if tensor.dtype == torch.bfloat16:
        return np.asarray(tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16))
    return np.asarray(tensor.numpy())


def to_torch(array: Array) -> Any:
    import torch

    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def _attribute(declared: _native.OpAttribute, value: Any) -> Any:
    kind, convert, _ = ATTRIBUTE_FORMS[declared.kind]
    try:
        return None if value is None else convert(value)
    except (TypeError, ValueError):
        raise _native.UserError(
            f"the attribute '{declared.name}' must be {kind}, not {value!r}"
        ) from None


def _describe(name: str, array: Array) -> _native.OpTensor:
    if array.dtype not in _NUMBERS:
        raise _native.UserError(f"'{name}' is {array.dtype}, which no operator takes")
    return _native.OpTensor(_NUMBERS[array.dtype], array.shape, array.ctypes.data)


@dataclass(frozen=True)
class Untyped:
    """A Python number, or a list of them, which takes its dtype from the operator's row."""

    values: Array


@dataclass(frozen=True)
class Unmade:
    """An output that the call is to allocate. What is not given here is inferred."""

    dtype: int | None = None
    shape: Shape | None = None
    """For when the operator's shape inference sets none."""
    is_forced: bool = False
    """Whether that shape stands even if it does."""


class Call:
    """`tensors` has a list for each input and then each output. Arrays must be dense."""

    def __init__(
        self,
        op: _native.Op,
        tensors: Sequence[Sequence[Array | Untyped | Unmade]],
        attributes: Sequence[Any],
    ) -> None:
        self._op = op
        self._definition = op.definition
        self._names = [parameter.name for parameter in self._definition.parameters]
        self._attributes = list(map(_attribute, self._definition.attributes, attributes))
        self._tensors: list[list[Any]] = [list(some) for some in tensors]
        self._settle_dtypes()
        self._allocate_outputs()

    @property
    def outputs(self) -> list[list[Array]]:
        return self._tensors[self._definition.inputs :]

    def _invocation(self) -> _native.Invocation:
        def describe(name: str, tensor: Array | Untyped | Unmade) -> _native.OpTensor:
            if isinstance(tensor, Untyped):
                return _native.OpTensor(None, tensor.values.shape, 0)
            if isinstance(tensor, Unmade):
                return _native.OpTensor(tensor.dtype, (), 0)
            return _describe(name, tensor)

        named = zip(self._names, self._tensors, strict=True)
        tensors = [[describe(name, tensor) for tensor in some] for name, some in named]
        invocation = _native.Invocation(tensors, self._attributes)
        self._op.infer_dtypes(invocation)
        return invocation

    def _settle_dtypes(self) -> None:
        for name, some, typed in zip(
            self._names, self._tensors, self._invocation().tensors, strict=True
        ):
            for i, (tensor, number) in enumerate(zip(some, (t.dtype for t in typed), strict=True)):
                if number not in DTYPES:
                    raise _native.UserError(
                        f"'{name}' is DT_{_native.dtype_name(number)}, which NumPy lacks"
                    )
                if isinstance(tensor, Untyped):
                    some[i] = tensor.values.astype(DTYPES[number])
                    if DTYPES[number].kind in "biu" and not np.array_equal(some[i], tensor.values):
                        raise _native.UserError(
                            f"'{name}' is {some[i].dtype}, which cannot hold {tensor.values}"
                        )

    def _allocate_outputs(self) -> None:
        if not any(isinstance(tensor, Unmade) for some in self.outputs for tensor in some):
            return
        invocation = self._invocation()
        are_set = iter(self._op.infer_shapes(invocation))
        first = self._definition.inputs
        for name, some, inferred in zip(
            self._names[first:], self._tensors[first:], invocation.tensors[first:], strict=True
        ):
            for i, tensor in enumerate(inferred):
                is_known = next(are_set) and min(tensor.shape, default=0) >= 0
                if not isinstance(some[i], Unmade):
                    continue
                shape = tensor.shape if is_known and not some[i].is_forced else some[i].shape
                if shape is None:
                    raise _native.UserError(
                        f"{self._definition.type} infers no shape for '{name}', so pass it as out="
                    )
                # Kernels that add to their outputs count on zeros.
                some[i] = np.zeros(shape, DTYPES[tensor.dtype])

    def tile(self) -> _native.OpTiling | None:
        """None if there is nothing to compute."""
        invocation = self._invocation()
        return self._op.tile(invocation) if self._op.has_work(invocation) else None

    def launch(self, tiling: _native.OpTiling, options: _native.CheckOptions) -> Report:
        invocation = self._invocation()
        report = Report(self._op.launch(invocation, tiling, options))
        for parameter, some, after in zip(
            self._definition.parameters, self._tensors, invocation.tensors, strict=True
        ):
            if parameter.is_sized_by_kernel:
                some[:] = [
                    array.reshape(-1)[: np.prod(tensor.shape, dtype=int)].reshape(tensor.shape)
                    for array, tensor in zip(some, after, strict=True)
                ]
        return report
