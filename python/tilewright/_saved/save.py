"""`tw.save`."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from tilewright import _native
from tilewright._jit.arguments import is_array
from tilewright._jit.kernel import Kernel
from tilewright._jit.parameters import Scalar, TensorParameter
from tilewright._saved.arrays import contiguous
from tilewright._saved.nesting import nesting_of


def _save_kernel(
    kernel: Kernel, path: Path, isa: str, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> None:
    if kernel._target not in ("", "cpu"):
        raise _native.UserError(
            f"save: only a kernel for the CPU can be saved, not one for '{kernel._target}'"
        )
    args, kwargs = (
        tuple(map(contiguous, args)),
        {name: contiguous(one) for name, one in kwargs.items()},
    )
    traced, inputs = kernel._traced(*args, **kwargs)
    call = kernel._signature.bind(*args, **kwargs)
    call.apply_defaults()
    kinds = kernel._parameters
    tensors = [
        name
        for name, one in call.arguments.items()
        if isinstance(kinds[name], TensorParameter) or is_array(one)
    ]
    numbers = [name for name, kind in kinds.items() if kind is Scalar]
    passed = [name for name in tensors + numbers if not getattr(kinds[name], "is_constant", False)]
    arguments: dict[str, Any] = {name: passed.index(name) for name in kinds if name in passed}
    for name, number in zip(numbers, inputs[len(tensors) :], strict=False):
        arguments[name] = {"float" if isinstance(number, float) else "int": arguments[name]}
    slots = traced.slots
    # The program's arguments that have no axes for the caller: 0-d arrays, Scalars, and such
    # results.
    scalars = [at for at, name in enumerate(tensors) if kinds[name] is None and not inputs[at].ndim]
    scalars += range(len(tensors), len(tensors) + len(numbers))
    scalars += [len(inputs) + slot.number for slot in slots if slot.is_number or not slot.has_axes]
    nesting = {"arguments": arguments, "results": nesting_of(traced.structure)}
    kernel._save(
        _native.SaveOptions(path, isa, len(slots), scalars, json.dumps(nesting)), *args, **kwargs
    )


def save(
    kernel: Any,
    path: str | os.PathLike[str],
    /,
    *example_args: Any,
    isa: str | None = None,
    **example_kwargs: Any,
) -> None:
    """Writes a shared object at `path`, and a C header beside it with the suffix ".h".

    `kernel` is a kernel, with the arguments of one call, or a program from `torch.export`. Its
    constants, or its weights, are saved with it. The files need no Python, PyTorch or compiler, and
    `load` calls them from Python. `isa` is the instruction set, by default this machine's.
    """
    if isinstance(kernel, Kernel):
        return _save_kernel(kernel, Path(path), isa or "", example_args, example_kwargs)
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(kernel, torch.export.ExportedProgram):
        raise _native.UserError(
            "save: needs a kernel, or a program from torch.export.export, "
            f"but got {type(kernel).__name__}"
        )
    # A program has its own examples. Any that are given are not needed, but a stray keyword is more
    # likely to be a misspelt option.
    if unknown := example_kwargs.keys() - set(kernel.graph_signature.user_inputs):
        raise _native.UserError(f"save: there is no option or input named {min(unknown)!r}")
    from tilewright._torch.version import require_recent_pytorch

    require_recent_pytorch()
    from tilewright._saved.exported import save_exported  # It imports much of PyTorch.

    return save_exported(kernel, Path(path), isa or "")
