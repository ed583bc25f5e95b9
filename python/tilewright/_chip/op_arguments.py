"""Converts an operator's Python arguments to contiguous arrays, and its outputs back again."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tilewright import _native
from tilewright._chip.op_call import (
    Array,
    Call,
    Unmade,
    Untyped,
    from_torch,
    is_on_npu,
    is_torch,
    to_torch,
)


def _is_tensor(value: object) -> bool:
    return isinstance(value, np.ndarray | np.generic) or is_torch(value)


class Arguments:
    """The arguments of one call of an operator.

    `values` has an entry for each input and then for each attribute. `out` is the caller's `out=`.
    """

    def __init__(self, op: _native.Op, values: Sequence[Any], out: Any) -> None:
        definition = op.definition
        self._outputs = definition.parameters[definition.inputs :]
        self._uses_torch = self._uses_npu = False
        self._copies: list[tuple[Array, Array]] = []
        self._given: dict[int, Any] = {}

        # For each parameter that is an output written in place, the index of its input, or else
        # None.
        in_place_inputs = [definition.input_behind(i) for i in range(len(definition.parameters))]
        tensors = [
            self._tensors(parameter, value, is_written=i in in_place_inputs)
            for i, (parameter, value) in enumerate(
                zip(definition.parameters[: definition.inputs], values, strict=False)
            )
        ]
        members = max(map(len, tensors), default=1)
        for parameter, given, input_ in zip(
            self._outputs,
            self._entries_of_out(out),
            in_place_inputs[definition.inputs :],
            strict=True,
        ):
            if input_ is not None:
                if given is not None and given is not values[input_]:
                    raise _native.UserError(f"'{parameter.name}' is written in place, not to out=")
                tensors.append(tensors[input_])
            elif given is not None:
                tensors.append(self._tensors(parameter, given, is_written=True))
            else:
                tensors.append([Unmade()] * (members if parameter.is_list else 1))
        self.call = Call(op, tensors, values[definition.inputs :])

    def _entries_of_out(self, out: Any) -> Sequence[Any]:
        if out is None:
            return [None] * len(self._outputs)
        is_whole = _is_tensor(out) or (len(self._outputs) == 1 and self._outputs[0].is_list)
        entries = [out] if is_whole else out
        if not isinstance(entries, Sequence) or len(entries) != len(self._outputs):
            names = ", ".join(parameter.name for parameter in self._outputs)
            raise _native.UserError(f"out= needs an entry for each output: {names}")
        return entries

    def _tensors(self, parameter: _native.OpParameter, value: Any, is_written: bool) -> list[Any]:
        if value is None:
            if not parameter.is_optional:
                raise _native.UserError(f"the input '{parameter.name}' is missing")
            return []
        is_list = parameter.is_list and isinstance(value, Sequence)
        return [
            self._tensor(parameter.name, one, is_written) for one in (value if is_list else [value])
        ]

    def _tensor(self, name: str, value: Any, is_written: bool) -> Array | Untyped:
        self._uses_torch |= is_torch(value)
        self._uses_npu |= is_on_npu(value)
        try:
            array = from_torch(value) if is_torch(value) else np.asarray(value)
        except (TypeError, ValueError) as error:
            raise _native.UserError(f"'{name}' cannot be read as a tensor: {error}") from None
        if not _is_tensor(value):
            if is_written or array.dtype.kind not in "biuf":
                raise _native.UserError(f"'{name}' must be a tensor, not {type(value).__name__}")
            return Untyped(array)
        if is_written and not (
            array.flags.writeable and isinstance(value, np.ndarray) | is_torch(value)
        ):
            raise _native.UserError(f"'{name}' is read-only, but the operator writes it")
        # Even an input must be writable ("W"), because some kernels use one as scratch space.
        dense: Array = np.require(array, requirements=["C", "A", "W"])
        if is_written:
            _native.note_write(value)
            self._given[id(dense)] = value
            if dense is not array:
                self._copies.append((array, dense))
        return dense

    def results(self) -> tuple[Any, ...]:
        """Returns the outputs, after writing any temporary copies back to the caller's tensors."""
        for array, dense in self._copies:
            array[...] = dense

        def result(array: Array) -> Any:
            if id(array) in self._given:
                return self._given[id(array)]
            if self._uses_npu:
                return to_torch(array).to("npu")
            return to_torch(array) if self._uses_torch else array

        return tuple(
            [*map(result, arrays)] if parameter.is_list else result(arrays[0])
            for parameter, arrays in zip(self._outputs, self.call.outputs, strict=True)
        )
