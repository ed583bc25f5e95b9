"""Tile kernels as operators of torch.library."""

from collections.abc import Callable, Iterable
from typing import Any

from tilewright._jit.kernel import Kernel
from tilewright._language.trace import error
from tilewright._torch.operator_calls import Operator, listed, single_or_tuple

# An operator lasts only as long as its library does.
_libraries: dict[str, Any] = {}


def _tensors(count: int) -> str:
    return f"({', '.join(['Tensor'] * count)})"


def _register_gradient(
    registered: Any, operator: Operator, backward: Callable[..., Any] | None
) -> None:
    """Registers the user's `backward`, or else the gradient that is derived from the kernel."""
    import torch

    def save(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.others = [None if torch.is_tensor(one) else one for one in inputs]
        ctx.save_for_backward(
            *filter(torch.is_tensor, inputs), *(listed(output) if backward else [])
        )

    def by_the_user(ctx: Any, *seeds: Any) -> tuple[Any, ...]:
        assert backward is not None
        others = [one for one in ctx.others if one is not None]
        found = iter(listed(backward(*seeds, *ctx.saved_tensors, *others)) or [None])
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


def _register_mutating(operator: Operator, backward: Callable[..., Any] | None) -> Any:
    """Registers an operator that writes some of its inputs.

    Autograd cannot differentiate such an operator. So a second one, the *twin*, works on copies and
    returns the new values. A call that needs a gradient runs the twin, and copies those values
    back.
    """
    import torch

    def on_copies(function: Callable[..., Any]) -> Callable[..., Any]:
        def twin(*args: Any) -> Any:
            named = operator.named(args)
            named |= {
                name: named[name].clone(memory_format=torch.contiguous_format)
                for name in operator.mutated
            }
            results = listed(function(*(named[name] for name in operator.parameters)))
            return single_or_tuple([*results, *(named[name] for name in operator.mutated)])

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
        outputs = listed(
            twin(
                *(
                    named[name].clone() if name in operator.mutated else named[name]
                    for name in operator.parameters
                )
            )
        )
        for name, value in zip(operator.mutated, outputs[operator.count :], strict=True):
            named[name].copy_(value)
        return single_or_tuple(outputs[: operator.count])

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

    The results are what the kernel returns. If it returns nothing and `shape` is given, they are
    its last `outputs` tensors. `shape` takes the inputs and allocates the results, as
    `torch.empty_like` does. `mutates_args` names the inputs that the kernel writes, if its source
    does not show them.

    A kernel with no run-time loop needs no `backward`. That takes the results' gradients, the
    inputs, the results and the other arguments, and returns a gradient or None for each input.
    """
    import torch

    if name.count("::") != 1:
        raise error("torch_op", f"a name has the form 'namespace::name', unlike {name!r}")
    if not isinstance(kernel, Kernel) or not (shape is None or callable(shape)):
        raise error("torch_op", f"needs a kernel and a function, not {kernel!r} and {shape!r}")
    operator = Operator(name, kernel, shape, outputs)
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
