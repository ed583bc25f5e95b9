"""Compiles a group of graph nodes as one kernel, and makes the function that replaces them."""

import contextlib
import math
import threading
from collections.abc import Callable, Container, Sequence
from typing import Any

import sympy
import torch
from torch import fx
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._sympy.printers import PythonPrinter

from tilewright import _native
from tilewright._jit.libraries import readable
from tilewright._torch.graph_program import GraphProgram
from tilewright._torch.lowerings import FREE
from tilewright._torch.values import expression_of, fake_of, hint_of, name_of

_MAX_CACHED_KERNELS = 4096
_kernels: dict[str, _native.TracedKernel] = {}
_lock = threading.Lock()


def is_allocatable(fake: torch.Tensor) -> bool:
    """Whether a new tensor can have this layout, with no gaps and no offset."""
    dense = 1
    for stride, size in sorted(
        zip(map(hint_of, fake.stride()), map(hint_of, fake.shape), strict=True)
    ):
        if size != 1 and stride != dense:
            return False
        dense *= size
    return bool(expression_of(fake.storage_offset()) == 0)


def _allocation_source(fake: torch.Tensor) -> str:
    """Python source that allocates a dense tensor with its axes in the stride order of `fake`.

    Later views in the graph were traced with that order, and rely on it.
    """
    order = sorted(range(fake.ndim), key=lambda a: (hint_of(fake.stride(a)), hint_of(fake.size(a))))
    sizes, strides, dense = [*map(expression_of, fake.shape)], {}, sympy.Integer(1)
    for axis in order:
        own = expression_of(fake.stride(axis))
        strides[axis] = own if sizes[axis] == 1 and own.is_Integer else dense
        dense *= sizes[axis]

    def spell(numbers: Sequence[sympy.Expr]) -> str:
        return "".join(f"{PythonPrinter().doprint(number)}, " for number in numbers)

    return (
        f"empty(({spell(sizes)}), ({spell([strides[a] for a in range(fake.ndim)])}), {fake.dtype})"
    )


def _empty_on(device: torch.device) -> Callable[..., Any]:
    """A function that allocates a tensor on `device`, given sizes, strides and a dtype."""
    if device.type == "cpu":
        return torch._C._dynamo.guards._empty_strided_cpu  # type: ignore[attr-defined,no-any-return]
    return lambda *layout: torch.empty_strided(*layout[:2], dtype=layout[2], device=device)


def size_function(size: sympy.Expr, symbols: Sequence[sympy.Symbol]) -> Callable[..., int]:
    """A function that computes a size, given the values of `symbols`."""
    source = f"def size({', '.join(map(str, symbols))}): return {PythonPrinter().doprint(size)}"
    exec(source, scope := {"__name__": __name__, "math": math, "torch": torch})
    return scope["size"]  # type: ignore[return-value]


class FusedRegion:
    """A group of nodes as one kernel. The constructor raises RefusedNodeError."""

    def __init__(self, program: GraphProgram) -> None:
        self.program = program
        self.layout = tuple(tuple(map(hint_of, fake.stride())) for fake in program.fakes)
        self.device: torch.device = program.fakes[0].device
        self.operators = [name_of(node) for node in program.nodes if node.target not in FREE]

        key = program.key()
        with _lock:
            if len(_kernels) >= _MAX_CACHED_KERNELS:
                _kernels.clear()
            if key not in _kernels:
                _kernels[key] = _native.TracedKernel(program.build())
            self.kernel = _kernels[key]

    def build_job(self) -> Callable[[], None]:
        """Returns a function that compiles the kernel for the traced layout, on any thread."""
        with _disable_current_modes():
            samples = [
                torch.empty_strided(
                    [*map(hint_of, fake.shape)], strides, dtype=fake.dtype, device=self.device
                )
                for fake, strides in zip(self.program.fakes, self.layout, strict=True)
            ]
            hints = {
                expression_of(size): hint_of(size)
                for fake in self.program.fakes
                for size in fake.shape
            }
            samples += [
                torch.empty(hints.get(s, 2), dtype=torch.bool, device=self.device)
                for s in self.program.extra_symbols
            ]

        def build() -> None:
            # The sample sizes are partly made up, and may fail the kernel's size checks. The kernel
            # is then compiled at its first call instead.
            with contextlib.suppress(_native.UserError):
                self.kernel.build(*samples)

        return build

    def function(self, weights: Container[fx.Node]) -> Callable[..., Any]:
        """Returns the function that the new graph calls.

        It takes the inputs and then the values of `symbols`, and returns a tuple of the outputs.
        Those inputs that are `weights` are known to be plain tensors.
        """
        inputs = [f"x{i}" for i in range(len(self.program.inputs))]
        outputs = [f"y{i}" for i in range(len(self.program.outputs))]
        size_tensors = [
            f"empty(({symbol},), (1,), torch.bool)" for symbol in self.program.extra_symbols
        ]
        # The function is generated as source to keep its overhead low, since a training step
        # makes hundreds of such calls.
        lines = [f"def fused({', '.join([*inputs, *map(str, self.program.symbols)])}):"]
        lines += [
            f"{name} = {_allocation_source(fake_of(node))}"
            for name, node in zip(outputs, self.program.outputs, strict=True)
        ]
        given = [
            name if node in weights and self.device.type != "cuda" else f"readable({name})"
            for name, node in zip(inputs, self.program.inputs, strict=True)
        ]
        lines += [
            f"kernel({', '.join([*given, *outputs, *size_tensors])})",
            f"return ({''.join(map('{}, '.format, outputs))})",
        ]
        scope: dict[str, Any] = {
            "__name__": __name__,
            "kernel": self.kernel,
            "readable": readable,
            "torch": torch,
            "math": math,
            "empty": _empty_on(self.device),
        }
        exec("\n    ".join(lines), scope)
        function: Callable[..., Any] = scope["fused"]
        return function
