"""What a kernel's function returns. Each tensor becomes an argument that the call allocates."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tilewright import _native
from tilewright._arrays.array import Array
from tilewright._arrays.calls import each_leaf
from tilewright._arrays.constants import constant_value, is_concrete_array
from tilewright._language.enums import FOUR_BIT_DTYPES, StatusType, native_dtype
from tilewright._language.scalars import ONE, SymbolicScalar, is_run_time, to_indices, to_number
from tilewright._language.tensor import Tensor, converted, value_of, with_an_axis
from tilewright._language.trace import Trace, error
from tilewright._language.unusable import refuse_if_unusable
from tilewright._native import Buffer, DType, Value

_PLAIN = (bool, int, float, str, type(None))


@dataclass(frozen=True)
class Slot:
    """A placeholder for the program's result `number`, in what the function returned.

    Every result of a program has an axis, so a Slot also says whether the caller should get a 0-d
    array or a Python number instead.
    """

    number: int
    has_axes: bool = True
    is_number: bool = False

    def fill(self, results: Sequence[Any]) -> Any:
        result = results[self.number]
        return result.item() if self.is_number else result if self.has_axes else result[0]


def _fill(structure: Any, results: Sequence[Any]) -> Any:
    return each_leaf(lambda one: one.fill(results) if isinstance(one, Slot) else one, structure)


def assembler_for(structure: Any) -> Callable[[Sequence[Any]], Any] | None:
    """A function that builds a call's return value from the list of its results.

    It is None if the kernel returns nothing or one tensor, which the launcher handles without
    Python.
    """
    if structure is None or (isinstance(structure, Slot) and structure == Slot(0)):
        return None
    is_flat = type(structure) is tuple and all(isinstance(one, Slot) for one in structure)
    if is_flat and structure == tuple(map(Slot, range(len(structure)))):
        return tuple
    return functools.partial(_fill, structure)


def _is_complete(annotation: object) -> bool:
    if not isinstance(annotation, Tensor) or annotation._declared_dtype is None:
        return False
    shape = annotation._declared_shape
    return bool(shape) and not any(
        isinstance(size, StatusType) or size is ... for size in shape or ()
    )


class Results:
    """Declares the results of one trace.

    An annotation such as `-> Tensor([n, 64], DT_FP32)` says all about a result, so the function can
    write straight into it. See `_source.outputs.bind_returned_names`, which calls `get` and `keep`.
    """

    def __init__(self, kernel: str, trace: Trace, annotation: object) -> None:
        self._kernel, self._trace = kernel, trace
        self.buffers: list[Buffer] = []
        listed = [*annotation] if isinstance(annotation, list | tuple) else [annotation]
        self._annotations: list[Any] = (
            listed if all(isinstance(one, Tensor) for one in listed) else []
        )
        self.are_described = bool(self._annotations) and all(map(_is_complete, listed))
        self.join_autograd = False
        self._outputs: list[Tensor] = []
        self._assigned: set[int] = set()

    def _declare_annotated(self) -> None:
        for annotation in self._annotations[len(self._outputs) :]:
            for size in annotation._declared_shape:
                if (
                    isinstance(size, SymbolicScalar)
                    and size._names_axes
                    and size.name not in self._trace.named_sizes
                ):
                    raise error(
                        self._kernel, f"the result's size '{size.name}' is not that of any argument"
                    )
            shape = to_indices(self._kernel, annotation._declared_shape)
            dtype, name = native_dtype(self._kernel, annotation._declared_dtype), self._next_name()
            if dtype in FOUR_BIT_DTYPES:  # It is packed at the end.
                self._outputs.append(Tensor(annotation._declared_shape, annotation._declared_dtype))
                continue
            memory = self._trace.builder.declare_result(name, dtype, shape)
            self.buffers.append(memory)
            self._outputs.append(Tensor._argument(memory, name, annotation.format, 0))

    def _next_name(self) -> str:
        return f"result{len(self.buffers)}"

    def get(self, number: int) -> Tensor:
        self._declare_annotated()
        self._check_count(number + 1, is_all=False)
        return self._outputs[number]

    def keep(self, number: int, assigned: Any) -> Any:
        """Gives what a result's name stands for after an assignment to it.

        That is the assigned tensor, as in any Python, and `take` copies the last one to the result.
        The exceptions are two idioms of PyPTO, in which the name stays the result itself.
        """
        output, is_first = self._outputs[number], number not in self._assigned
        if not isinstance(assigned, Tensor) or assigned is output:
            return assigned
        is_declaration = assigned._state.content is None and not assigned._state.fault
        if is_declaration and assigned._declared_shape is None:  # It is `out = Tensor()`.
            return output if is_first else assigned
        ours, theirs = (one._contents("assign") for one in (output, assigned))
        fits = is_first and ours.dtype is theirs.dtype and len(ours.shape) == len(theirs.shape)
        is_whole = fits and all(map(self._trace.builder.same, ours.shape, theirs.shape))
        if fits and not is_whole and self._trace.builder.in_loop():
            output.move(assigned)  # A tile is stored at the origin.
            return output
        if not self._trace.regions:
            self._assigned.add(number)
        if is_whole and is_declaration:  # It is `out = Tensor(shape, dtype)`, which has zeros.
            output.move(assigned)
            return output
        return assigned

    def _check_count(self, count: int, *, is_all: bool) -> None:
        wanted = len(self._annotations)
        if count > wanted or (is_all and count < wanted):
            raise error(
                self._kernel, f"its annotation has {wanted} results, but it returns {count}"
            )

    def take(self, returned: Any) -> Any:
        """Stores what the function returned. Gives its structure, with a Slot for each tensor."""
        if returned is None or not self._annotations:
            return each_leaf(self._take_one, returned)
        listed = [*returned] if isinstance(returned, list | tuple) else [returned]
        self._check_count(len(listed), is_all=True)
        if self.are_described:  # One result may be returned in the place of another.
            listed = [
                one.clone() if one is not self.get(at) and isinstance(one, Tensor) else one
                for at, one in enumerate(listed)
            ]
        slots = [*map(self._take_annotated, range(len(listed)), listed)]
        return tuple(slots) if isinstance(returned, list | tuple) else slots[0]

    def _take_annotated(self, number: int, value: Any) -> Any:
        wanted = self._annotations[number]._declared_dtype
        if not self.are_described:
            if (
                wanted is not None
                and (given := value_of(self._kernel, value).dtype).name != wanted.value
            ):
                raise error(
                    self._kernel, f"its annotation has {wanted.value}, but it returns {given.name}"
                )
            return self._take_one(value)
        output = self.get(number)
        if value is not output:
            output.move(value)
        if not output._is_argument:
            return self._take_one(output)
        return Slot([one is output._state.content for one in self.buffers].index(True))

    def _add(self, value: Value, *, is_number: bool = False) -> Slot:
        has_axes = bool(value.shape)
        value = with_an_axis(value)
        if value.dtype in FOUR_BIT_DTYPES:
            value = _native.reinterpret(value, DType.UINT8)
        self.buffers.append(self._trace.builder.result(self._next_name(), value))
        return Slot(len(self.buffers) - 1, has_axes, is_number)

    def _take_one(self, returned: Any) -> Any:
        refuse_if_unusable(returned)
        if isinstance(returned, Array):
            return self._add(returned._read())
        if isinstance(returned, Tensor):
            is_number = returned._is_number or returned._compares_numbers
            return self._add(value_of("return", returned), is_number=is_number)
        if is_run_time(returned):
            whole = self._trace.builder.full([ONE], to_number("return", returned), DType.INT64)
            return self._add(
                converted(whole, DType.BOOL) if returned._is_truth else whole, is_number=True
            )
        if isinstance(returned, SymbolicScalar):
            return returned.concrete()
        if is_concrete_array(returned):
            return self._add(constant_value(returned))
        if isinstance(returned, tuple):  # Such as a torch.Size.
            return tuple(map(self._take_one, returned))
        if not isinstance(returned, _PLAIN):
            raise error(
                self._kernel,
                f"it returns a {type(returned).__name__}, but a kernel can return only tensors, "
                "numbers and strings, and tuples, lists and dicts of those",
            )
        return returned
