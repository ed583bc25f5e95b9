"""Tile kernels as operators of torch.library."""

import inspect
import math
from collections.abc import Callable
from typing import Any

from tilewright._jit.kernel import Kernel
from tilewright._language.trace import error

_SCHEMA_TYPES = ("int", "float", "bool", "str")


def readable(tensor: Any) -> Any:
    """Returns the tensor, or a copy if a kernel could not read its values straight from memory.

    That happens in three cases: PyTorch has flagged the tensor as negated without negating it, it
    is one of PyTorch's zero tensors, which have no memory, or it is misaligned on a GPU.
    """
    is_misaligned = tensor.is_cuda and tensor.data_ptr() % tensor.itemsize
    if is_misaligned or tensor.is_neg() or tensor._is_zerotensor():
        return tensor.clone()
    return tensor


def _schema_entry(parameter: inspect.Parameter) -> str:
    has_default = parameter.default is not parameter.empty
    kind = (
        parameter.annotation
        if parameter.annotation is not parameter.empty
        else type(parameter.default)
    )
    name = getattr(kind, "__name__", kind)
    if name not in _SCHEMA_TYPES:
        raise error("torch_op", f"annotate '{parameter.name}' as one of {', '.join(_SCHEMA_TYPES)}")
    if isinstance(parameter.default, float) and not math.isfinite(parameter.default):
        raise error("torch_op", f"PyTorch needs a finite default for '{parameter.name}'")
    return f"{name} {parameter.name}" + (f"={parameter.default!r}" if has_default else "")


def torch_op(
    name: str,
    kernel: Kernel,
    shape: Callable[..., Any],
    *,
    outputs: int = 1,
    backward: Callable[..., Any] | None = None,
) -> Any:
    """Registers a kernel as the PyTorch operator `name`, such as "mine::softmax".

    The kernel's last `outputs` tensors are the results, and its other tensors are the inputs.
    `shape` takes the inputs and allocates the results, as `torch.empty_like` does. `backward` takes
    the results' gradients, the inputs, the results and the build-time arguments, and returns a
    gradient or None for each input.
    """
    import torch

    if name.count("::") != 1:
        raise error("torch_op", f"a name has the form 'namespace::name', unlike {name!r}")
    if not isinstance(kernel, Kernel) or not callable(shape):
        raise error("torch_op", f"needs a kernel and a function, not {kernel!r} and {shape!r}")
    if not 0 < outputs <= len(kernel._tensors):
        raise error("torch_op", f"outputs must be from 1 to {len(kernel._tensors)}, not {outputs}")
    inputs = len(kernel._tensors) - outputs
    parameters = [*kernel._signature.parameters.values()]
    constants = parameters[inputs + outputs :]
    declared = [f"Tensor {one.name}" for one in parameters[:inputs]] + [
        *map(_schema_entry, constants)
    ]
    schema = f"({', '.join(declared)}) -> ({', '.join(['Tensor'] * outputs)})"

    def listed(results: Any) -> list[Any]:
        return [*results] if isinstance(results, list | tuple) else [results]

    def allocate(*args: Any) -> Any:
        results = listed(shape(*args[:inputs]))
        if len(results) != outputs:
            raise error(name, f"the shape function gave {len(results)} tensors, not {outputs}")
        return results[0] if outputs == 1 else tuple(results)

    def run(*args: Any) -> Any:
        results = allocate(*args)
        tensors = [*map(readable, args[:inputs]), *listed(results)]
        given = {one.name: value for one, value in zip(constants, args[inputs:], strict=False)}
        # An operator that wrote an input would mislead autograd and the compiler.
        if (first := kernel._leading_inputs(*tensors, **given)) < inputs:
            raise error(name, f"the kernel writes '{parameters[first].name}', which is an input")
        kernel(*tensors, **given)
        return results

    operator = torch.library.custom_op(name, run, mutates_args=(), schema=schema)
    operator.register_fake(allocate)
    if backward is None:
        return operator

    def save(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        tensors = len(kernel._tensors) - outputs
        ctx.save_for_backward(*inputs[:tensors], *listed(output))
        ctx.constants = inputs[tensors:]

    def differentiate(ctx: Any, *gradients: Any) -> tuple[Any, ...]:
        results = listed(backward(*gradients, *ctx.saved_tensors, *ctx.constants))
        return (*results, *[None] * len(constants))

    operator.register_autograd(differentiate, setup_context=save)
    return operator
