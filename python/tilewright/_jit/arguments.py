"""Turns the arguments of a call into what the kernel's function is given."""

import sys
from collections.abc import Sequence
from typing import Any

from tilewright import _native
from tilewright._arrays.arithmetic import refuse_if_unpacked
from tilewright._arrays.array import Array
from tilewright._arrays.rules import NUMPY, PYTORCH, Rules
from tilewright._jit.from_torch import DescribedTensor
from tilewright._jit.libraries import library_of
from tilewright._jit.parameters import Parameters, Scalar, TensorParameter
from tilewright._language.enums import FOUR_BIT_DTYPES
from tilewright._language.floats import run_time_float
from tilewright._language.scalars import ZERO, SymbolicScalar
from tilewright._language.state import State
from tilewright._language.tensor import Tensor, value_of
from tilewright._language.trace import Trace, error
from tilewright._native import ArrayLibrary, Buffer, DType

TensorType = tuple[DType, list[int]]
_ANY_TENSOR = Tensor()


def is_array(value: object) -> bool:
    return hasattr(type(value), "__dlpack__")


def _rules_for(kernel: str, name: str, array: Any) -> Rules:
    library, kind = library_of(type(array)), type(array)
    if library is ArrayLibrary.PYTORCH:
        return PYTORCH
    # A matrix or a masked array gives its operators other meanings.
    if library is ArrayLibrary.NUMPY and kind in (
        sys.modules["numpy"].ndarray,
        sys.modules["numpy"].memmap,
    ):
        return NUMPY
    raise error(
        kernel,
        f"the argument '{name}' is a {kind.__name__}, but a kernel can follow only NumPy's arrays "
        "and PyTorch's tensors; annotate the parameter as Tensor()",
    )


class Arguments:
    """Declares a trace's arguments, and holds what the function is given for each in `by_name`.

    They are declared in the program's order, which has the tensors first and then the Scalars.
    """

    def __init__(
        self,
        kernel: str,
        trace: Trace,
        parameters: Parameters,
        types: Sequence[TensorType],
        values: Sequence[Any],
    ) -> None:
        self._trace, self._kernel = trace, kernel
        self.by_name = dict(zip(parameters, values, strict=True))
        self.tensors: list[Tensor] = []
        # The 4-bit arguments that arrive packed, two to a byte. The function gets each as a local
        # tensor, listed here with its first state and the argument's memory.
        self._unpacked: list[tuple[Tensor, State, Buffer]] = []
        passed = {name: self._describe(name, kind) for name, kind in parameters.items()}
        tensors = [one for one in passed.values() if one is not None]
        scalars = [name for name, kind in parameters.items() if kind is Scalar]
        # No operation may come before the last declaration.
        declared = [self._declare(one, *kind) for one, kind in zip(tensors, types, strict=False)]
        cells = [
            trace.builder.argument(name, *kind)
            for name, kind in zip(scalars, types[len(tensors) :], strict=True)
        ]
        for parameter, (memory, dtype) in zip(tensors, declared, strict=True):
            name, tensor = parameter.name, self._tensor_in(parameter, memory, dtype)
            self.tensors.append(tensor)
            given = self.by_name[name]
            if parameters[name] is None and not isinstance(given, DescribedTensor):
                trace.follows_a_library = True
                refuse_if_unpacked(kernel, dtype)
                self.by_name[name] = Array.of_tensor(
                    tensor, _rules_for(kernel, name, given), given.ndim > 0
                )
            else:
                self.by_name[name] = tensor
        for name, cell in zip(scalars, cells, strict=True):
            self.by_name[name] = _number_in(cell, isinstance(self.by_name[name], bool))

    def _describe(self, name: str, kind: object) -> TensorParameter | None:
        given = self.by_name[name]
        if isinstance(kind, TensorParameter):
            return kind
        if kind is None and isinstance(given, DescribedTensor):
            self._trace.is_from_an_early_release = True
            return TensorParameter.describing(name, given)
        return TensorParameter.read(name, _ANY_TENSOR) if kind is None and is_array(given) else None

    def _declare(
        self, parameter: TensorParameter, given: DType, shape: list[int]
    ) -> tuple[Buffer, DType]:
        dtype, seen = parameter.as_seen(given, shape)
        if not parameter.accepts(dtype, seen):
            raise error(
                self._kernel,
                f"the argument '{parameter.name}' must be {parameter}, "
                f"but it is {given.name}{shape}",
            )
        is_packed = dtype is not given and dtype in FOUR_BIT_DTYPES
        return parameter.declare(self._trace, DType.UINT8 if is_packed else dtype, shape), dtype

    def _tensor_in(self, parameter: TensorParameter, memory: Buffer, dtype: DType) -> Tensor:
        tensor = Tensor._argument(memory, parameter.name, parameter.format, parameter.dynamic_axes)
        if memory.dtype is not dtype:
            tensor = Tensor._of(_native.reinterpret(memory.load(), dtype))
            self._unpacked.append((tensor, tensor._state, memory))
        parameter.name_sizes(self._trace, tensor._contents("read").shape)
        return tensor

    def move_into(self, declared: Sequence[Tensor]) -> None:
        """Turns the user's own Tensor objects into the arguments, for a recorded function."""
        places = {id(made): own for made, own in zip(self.tensors, declared, strict=True)}
        for made in self.tensors:
            vars(places[id(made)]).update(vars(made))
        self._unpacked = [(places[id(made)], *rest) for made, *rest in self._unpacked]  # type: ignore[misc]
        self.tensors = [*declared]

    def store_unpacked(self) -> None:
        """Packs each 4-bit argument that the function has changed back into its bytes."""
        for tensor, before, memory in self._unpacked:
            if tensor._state is not before:
                self._trace.argument_writes += 1
                memory.assign(_native.reinterpret(value_of("assign", tensor), DType.UINT8))


def _number_in(cell: Buffer, is_truth: bool) -> Any:
    if _native.is_float(cell.dtype):
        return run_time_float(cell.load())
    scalar = SymbolicScalar(cell.read([ZERO]))
    scalar._is_truth, scalar._is_carried, scalar._divides_as_python = is_truth, True, True
    return scalar
