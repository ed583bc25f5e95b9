"""Tile kernels as operators of torch.library."""

import inspect
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tilewright._arrays.calls import leaves_of
from tilewright._jit.kernel import Kernel
from tilewright._jit.libraries import allocate, readable
from tilewright._jit.parameters import Scalar, TensorParameter
from tilewright._jit.results import Slot
from tilewright._language.trace import error
from tilewright._source.outputs import count_returned, written_parameters

_SCHEMA_TYPES = ("int", "float", "bool", "str")
# An operator lasts only as long as its library does.
_libraries: dict[str, Any] = {}


def _listed(results: Any) -> list[Any]:
    return [] if results is None else [*results] if isinstance(results, list | tuple) else [results]


def _single_or_tuple(results: Sequence[Any]) -> Any:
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


class _Operator:
    """A kernel's call, as PyTorch sees it. Its *outputs* are its results and then what it mutates."""

    def __init__(
        self, name: str, kernel: Kernel, shape: Callable[..., Any] | None, count: int | None
    ) -> None:
        self.name, self._kernel, self._shape = name, kernel, shape
        signature = kernel._signature.parameters
        self._types = {one.name: _type_in_schema(kernel, one) for one in signature.values()}
        self._tensors = [name for name, kind in self._types.items() if kind == "Tensor"]
        returned = count_returned(kernel._function)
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
        """PyTorch leaves out the last arguments if they have their defaults."""
        return self._kernel._defaults | dict(zip(self.parameters, args, strict=False))

    def _allocate(self, named: dict[str, Any]) -> list[Any]:
        assert self._shape is not None
        return self._counted(
            "the shape function", _listed(self._shape(*(named[one] for one in self.inputs)))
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
        traced, _ = self._kernel._find(*call.args, **call.kwargs)
        # An operator that wrote an input and did not say so would mislead autograd and the compiler.
        for written in (self._tensors[place] for place in traced.kernel.written_inputs()):
            if written not in self._filled + self.mutated:
                raise error(
                    self.name,
                    f"the kernel writes '{written}', which is an input; name it in `mutates_args`",
                )
        returned = self._kernel(*call.args, **call.kwargs)
        if self._filled or traced.structure is None:
            return _single_or_tuple(
                self._counted("the kernel", [call.arguments[one] for one in self._filled])
            )
        results = self._counted("the kernel", _listed(returned))
        return _single_or_tuple([one if one._base is None else one.clone() for one in results])

    def describe(self, *args: Any) -> Any:
        """The results, for tensors that have no data."""
        import torch
        from torch.utils._python_dispatch import _disable_current_modes

        named = self.named(args)
        if self._shape is not None or not self.count:
            return _single_or_tuple(self._allocate(named) if self.count else [])
        like = named[self.inputs[0]]
        shapes = {name: [*map(int, named[name].shape)] for name in self.inputs}
        named |= {
            name: _example_of(one) for name, one in named.items() if self._types[name] == "Scalar"
        }
        with _disable_current_modes():
            for name, shape in shapes.items():
                named[name] = torch.empty((), dtype=named[name].dtype, device="cpu").expand(shape)
            call = self._bind(named)
            traced, inputs = self._kernel._find(*call.args, **call.kwargs)
            types = traced.kernel.describe_results(*inputs)
        slots = [one for one in leaves_of(traced.structure) if isinstance(one, Slot)]
        described = [(*types[slot.number], slot.has_axes) for slot in slots]
        results = [
            allocate(like, dtype, shape if has_axes else []) for dtype, shape, has_axes in described
        ]
        return _single_or_tuple(self._counted("the kernel", results))

    def gradients(self, seeds: Sequence[Any], wanted: Sequence[int], *args: Any) -> list[Any]:
        """Those of the inputs at the places `wanted`, given one for each output."""
        named = self.named(args)
        call = self._bind(named)
        traced, inputs = self._kernel._find(*call.args, **call.kwargs)
        slots = [one for one in leaves_of(traced.structure) if isinstance(one, Slot)]
        places = [self._tensors.index(one) for one in self._filled] or [
            len(inputs) + one.number for one in slots
        ]
        by_place = dict(zip(places + [*map(self._tensors.index, self.mutated)], seeds, strict=True))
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
    """A Scalar's value does not matter to a shape, and looking at a symbolic one would fix it."""
    kind = type(number).__name__.lower()
    return 1.0 if "float" in kind else True if "bool" in kind else 1


def _tensors(count: int) -> str:
    return f"({', '.join(['Tensor'] * count)})"


def _register_gradient(
    registered: Any, operator: _Operator, backward: Callable[..., Any] | None
) -> None:
    import torch

    def save(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.others = [None if torch.is_tensor(one) else one for one in inputs]
        ctx.save_for_backward(
            *filter(torch.is_tensor, inputs), *(_listed(output) if backward else [])
        )

    def by_the_user(ctx: Any, *seeds: Any) -> tuple[Any, ...]:
        assert backward is not None
        others = [one for one in ctx.others if one is not None]
        found = iter(_listed(backward(*seeds, *ctx.saved_tensors, *others)) or [None])
        return tuple(next(found) if one is None else None for one in ctx.others)

    def automatically(ctx: Any, *seeds: Any) -> tuple[Any, ...]:
        saved = iter(ctx.saved_tensors)
        args = [next(saved) if one is None else one for one in ctx.others]
        wanted = [place for place, needs in enumerate(ctx.needs_input_grad) if needs]
        found = dict(zip(wanted, derivative([*seeds], wanted, *args), strict=True))
        return tuple(map(found.get, range(len(args))))

    if backward is None:
        schema = operator.schema("Tensor[]", before="Tensor?[] _seeds, int[] _wanted")
        derivative = torch.library.custom_op(
            f"{operator.name}_gradients",
            lambda *args: operator.gradients(*args),
            mutates_args=(),
            schema=schema,
        )
        derivative.register_fake(
            lambda _, wanted, *args: [args[at].new_empty(args[at].shape) for at in wanted]
        )
    registered.register_autograd(by_the_user if backward else automatically, setup_context=save)


def _register_mutating(operator: _Operator, backward: Callable[..., Any] | None) -> Any:
    """Autograd cannot differentiate an operator that mutates. Where it must, the call becomes one of
    a twin that returns the new values, followed by a copy of each."""
    import torch

    def on_copies(function: Callable[..., Any]) -> Callable[..., Any]:
        def twin(*args: Any) -> Any:
            named = operator.named(args)
            named |= {
                name: named[name].clone(memory_format=torch.contiguous_format)
                for name in operator.mutated
            }
            results = _listed(function(*(named[name] for name in operator.parameters)))
            return _single_or_tuple([*results, *(named[name] for name in operator.mutated)])

        return twin

    schema = operator.schema(_tensors(operator.count + len(operator.mutated)))
    twin = torch.library.custom_op(
        f"{operator.name}_on_copies", on_copies(operator.run), mutates_args=(), schema=schema
    )
    twin.register_fake(on_copies(operator.describe))
    _register_gradient(twin, operator, backward)

    def under_autograd(*args: Any) -> Any:
        if not torch.is_grad_enabled() or not any(
            getattr(one, "requires_grad", False) for one in args
        ):
            with torch._C._AutoDispatchBelowAutograd():
                return registered(*args)
        named = operator.named(args)
        # The twin saves its inputs, and the copies below would overwrite them.
        outputs = _listed(
            twin(
                *(
                    named[name].clone() if name in operator.mutated else named[name]
                    for name in operator.parameters
                )
            )
        )
        for name, value in zip(operator.mutated, outputs[operator.count :], strict=True):
            named[name].copy_(value)
        return _single_or_tuple(outputs[: operator.count])

    space, _, own_name = operator.name.partition("::")
    library = _libraries[operator.name] = torch.library.Library(space, "FRAGMENT")
    library.define(own_name + operator.schema(_tensors(operator.count), mutates=True))
    library.impl(own_name, operator.run, "CompositeExplicitAutograd")
    library.impl(own_name, under_autograd, "Autograd")
    torch.library.register_fake(operator.name, operator.describe, lib=library)
    registered = getattr(getattr(torch.ops, space), own_name).default
    return registered


def torch_op(
    name: str,
    kernel: Kernel,
    shape: Callable[..., Any] | None = None,
    *,
    outputs: int | None = None,
    backward: Callable[..., Any] | None = None,
    mutates_args: Iterable[str] | None = None,
) -> Any:
    """Registers a kernel as the PyTorch operator `name`, such as "mine::softmax".

    The results are what the kernel returns. If it returns nothing and `shape` is given, they are its
    last `outputs` tensors. `shape` takes the inputs and allocates the results, as `torch.empty_like`
    does. `mutates_args` names the inputs that the kernel writes, if its source does not show them.

    A kernel with no run-time loop needs no `backward`. That takes the results' gradients, the inputs,
    the results and the other arguments, and returns a gradient or None for each input.
    """
    import torch

    if name.count("::") != 1:
        raise error("torch_op", f"a name has the form 'namespace::name', unlike {name!r}")
    if not isinstance(kernel, Kernel) or not (shape is None or callable(shape)):
        raise error("torch_op", f"needs a kernel and a function, not {kernel!r} and {shape!r}")
    operator = _Operator(name, kernel, shape, outputs)
    found = set() if backward else operator.find_mutated()
    mutated = found if mutates_args is None else {*mutates_args}
    if strays := mutated - {*operator.inputs}:
        raise error("torch_op", f"mutates_args names '{min(strays)}', which is not an input tensor")
    if not mutated and not operator.count:
        raise error("torch_op", "the kernel returns nothing, so give a `shape` or `mutates_args`")
    operator.mutated = [one for one in operator.inputs if one in mutated]
    if earlier := _libraries.pop(name, None):
        earlier._destroy()
    if mutated:
        return _register_mutating(operator, backward)
    registered = torch.library.custom_op(
        name,
        lambda *args: operator.run(*args),
        mutates_args=(),
        schema=operator.schema(_tensors(operator.count)),
    )
    registered.register_fake(operator.describe)
    _register_gradient(registered, operator, backward)
    return registered
