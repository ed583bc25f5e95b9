"""A kernel's call in the terms of an operator: its schema, its results and their gradients."""

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

from tilewright._jit.kernel import Kernel
from tilewright._jit.libraries import allocate, readable
from tilewright._jit.parameters import Scalar, TensorParameter
from tilewright._language.trace import error
from tilewright._source.outputs import count_returned, written_parameters

_SCHEMA_TYPES = ("int", "float", "bool", "str")


def listed(results: Any) -> list[Any]:
    return [] if results is None else [*results] if isinstance(results, list | tuple) else [results]


def single_or_tuple(results: Sequence[Any]) -> Any:
    return None if not results else results[0] if len(results) == 1 else tuple(results)


def _type_in_schema(kernel: Kernel, parameter: inspect.Parameter) -> str:
    kinds = kernel._parameters
    if kinds[parameter.name] is not None:
        return "Scalar" if kinds[parameter.name] is Scalar else "Tensor"
    given = parameter.annotation
    if given is parameter.empty and parameter.default is not parameter.empty:
        given = type(parameter.default)
    name = str(getattr(given, "__name__", given)).removeprefix("torch.")
    is_plain_function = not any(isinstance(kind, TensorParameter) for kind in kinds.values())
    if name == "Tensor" or (given is parameter.empty and is_plain_function):
        return "Tensor"
    if name not in _SCHEMA_TYPES:
        raise error("torch_op", f"annotate '{parameter.name}' as one of {', '.join(_SCHEMA_TYPES)}")
    return name


class Operator:
    """A kernel's call, as PyTorch sees it. Its *outputs* are its results and what it mutates."""

    def __init__(
        self, name: str, kernel: Kernel, shape: Callable[..., Any] | None, count: int | None
    ) -> None:
        self.name, self._kernel, self._shape = name, kernel, shape
        signature = kernel._signature.parameters
        self._types = {one.name: _type_in_schema(kernel, one) for one in signature.values()}
        self._tensors = [name for name, kind in self._types.items() if kind == "Tensor"]
        returned = count_returned(kernel._function)
        if shape is None and count and returned == 0:
            raise error(
                "torch_op", "`outputs` needs a kernel and a function that gives their shapes"
            )
        fills_arguments = shape is not None and not returned
        self.count = (
            count if count is not None else 1 if fills_arguments or returned is None else returned
        )
        if fills_arguments and not 0 < self.count <= len(self._tensors):
            raise error("torch_op", f"outputs must be from 1 to {len(self._tensors)}, not {count}")
        self._filled = self._tensors[len(self._tensors) - self.count :] if fills_arguments else []
        self.parameters = [name for name in signature if name not in self._filled]
        self.inputs = [name for name in self._tensors if name not in self._filled]
        self.mutated: list[str] = []

    def find_mutated(self) -> set[str]:
        arrays = {name for name in self.inputs if self._kernel._parameters[name] is None}
        return written_parameters(self._kernel._function, arrays) & {*self.inputs}

    def schema(self, results: str, *, mutates: bool = False, before: str = "") -> str:
        entries = [before] if before else []
        for name in self.parameters:
            mark = f"(a{self.mutated.index(name)}!)" if mutates and name in self.mutated else ""
            default = self._kernel._defaults.get(name, self)
            if isinstance(default, float) and not math.isfinite(default):
                raise error("torch_op", f"PyTorch needs a finite default for '{name}'")
            entries.append(
                f"{self._types[name]}{mark} {name}" + ("" if default is self else f"={default!r}")
            )
        return f"({', '.join(entries)}) -> {results}"

    def named(self, args: Sequence[Any]) -> dict[str, Any]:
        """The arguments by name, with the trailing defaults that PyTorch leaves out filled in."""
        return self._kernel._defaults | dict(zip(self.parameters, args, strict=False))

    def _allocate(self, named: dict[str, Any]) -> list[Any]:
        assert self._shape is not None
        return self._counted(
            "the shape function", listed(self._shape(*(named[one] for one in self.inputs)))
        )

    def _counted(self, what: str, results: list[Any]) -> list[Any]:
        if len(results) != self.count:
            raise error(self.name, f"{what} gave {len(results)} tensors, not {self.count}")
        return results

    def _bind(self, named: dict[str, Any]) -> inspect.BoundArguments:
        values = {
            name: readable(one) if name in self.inputs else one for name, one in named.items()
        }
        values |= {name: named[name] for name in self.mutated}
        values |= zip(self._filled, self._allocate(named) if self._filled else [], strict=True)
        call = self._kernel._signature.bind_partial()
        call.arguments.update({name: values[name] for name in self._types})
        return call

    def run(self, *args: Any) -> Any:
        call = self._bind(self.named(args))
        traced, _ = self._kernel._traced(*call.args, **call.kwargs)
        # An operator that wrote an input unannounced would mislead autograd and the compiler.
        for written in (self._tensors[place] for place in traced.kernel.written_inputs()):
            if written not in self._filled + self.mutated:
                raise error(
                    self.name,
                    f"the kernel writes '{written}', which is an input; name it in `mutates_args`",
                )
        returned = self._kernel(*call.args, **call.kwargs)
        if self._filled or traced.structure is None:
            return single_or_tuple(
                self._counted("the kernel", [call.arguments[one] for one in self._filled])
            )
        results = self._counted("the kernel", listed(returned))
        return single_or_tuple([one if one._base is None else one.clone() for one in results])

    def describe(self, *args: Any) -> Any:
        """The operator's fake implementation: results of the right shapes, with no data."""
        import torch
        from torch.utils._python_dispatch import _disable_current_modes

        named = self.named(args)
        if self._shape is not None or not self.count:
            return single_or_tuple(self._allocate(named) if self.count else [])
        like = named[self.inputs[0]]
        shapes = {name: [*map(int, named[name].shape)] for name in self.inputs}
        named |= {
            name: _example_of(one) for name, one in named.items() if self._types[name] == "Scalar"
        }
        with _disable_current_modes():
            for name, shape in shapes.items():
                named[name] = torch.empty((), dtype=named[name].dtype, device="cpu").expand(shape)
            call = self._bind(named)
            traced, inputs = self._kernel._traced(*call.args, **call.kwargs)
            types = traced.kernel.describe_results(*inputs)
        slots = traced.slots
        results = []
        for slot in slots:
            dtype, sizes = types[slot.number]
            results.append(allocate(like, dtype, sizes if slot.has_axes else []))
        return single_or_tuple(self._counted("the kernel", results))

    def gradients(self, seeds: Sequence[Any], wanted: Sequence[int], *args: Any) -> list[Any]:
        """The gradients of the inputs at the places `wanted`. `seeds` has one for each output."""
        named = self.named(args)
        call = self._bind(named)
        traced, inputs = self._kernel._traced(*call.args, **call.kwargs)
        slots = traced.slots
        places = [self._tensors.index(one) for one in self._filled] or [
            len(inputs) + one.number for one in slots
        ]
        by_place = dict(zip([*places, *map(self._tensors.index, self.mutated)], seeds, strict=True))
        given = [readable(by_place.pop(place)) for place in traced.kernel.differentiable_outputs()]
        names = [self.parameters[place] for place in wanted]
        gradient = traced.gradient(tuple(map(self._tensors.index, names)))
        found = gradient.kernel.results_for(*inputs, *given)
        for at, name in enumerate(names):
            if not named[name].ndim:
                found[at] = found[at][0].clone()
            # What is said to be mutated, and in this call is not, passes its gradient straight on.
            if self._tensors.index(name) in by_place:
                found[at] += by_place[self._tensors.index(name)]
        return found


def _example_of(number: Any) -> Any:
    """Any number of the same type, to stand for a Scalar while the results' shapes are found.

    Its value does not matter to a shape, and reading a symbolic one would make PyTorch specialise
    the graph on it.
    """
    kind = type(number).__name__.lower()
    return 1.0 if "float" in kind else True if "bool" in kind else 1
