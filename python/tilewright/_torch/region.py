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
from tilewright._torch.lowerings import COMPUTED, FREE
from tilewright._torch.operator import readable
from tilewright._torch.products import FOR_INFERENCE
from tilewright._torch.unrounded import find_unrounded
from tilewright._torch.values import DTYPES, Site, Tensor, cast, expression_of, fake_of, hint_of

_DYNAMIC = -1
_LOWERINGS = COMPUTED | FREE | FOR_INFERENCE
_MAX_CACHED_KERNELS = 4096
_kernels: dict[str, _native.TracedKernel] = {}
_lock = threading.Lock()


def name_of(node: fx.Node) -> str:
    """Its operator's name, such as "mm"."""
    return str(getattr(node.target, "_opname", None) or getattr(node.target, "__name__", ""))


def symbols_in(nodes: Sequence[fx.Node]) -> set[sympy.Symbol]:
    fakes = [*map(fake_of, nodes)]
    sizes = [
        size
        for fake in fakes
        for size in (fake.shape if isinstance(fake, torch.Tensor) else [fake])
    ]
    return set().union(*(expression_of(size).free_symbols for size in sizes))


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


class FusedRegion:
    """A group of nodes as one kernel. `nodes` must be in the graph's order.

    `frozen` has the inputs that are constants. The constructor raises UserError if the builder
    refuses the nodes.
    """

    def __init__(
        self, nodes: Sequence[fx.Node], outputs: Sequence[fx.Node], frozen: Container[fx.Node]
    ) -> None:
        self._nodes, self.outputs = nodes, outputs
        self._unrounded = find_unrounded(nodes)
        inside = set(nodes)
        given = dict.fromkeys(
            one for node in nodes for one in node.all_input_nodes if one not in inside
        )
        self.inputs = [node for node in given if isinstance(fake_of(node), torch.Tensor)]
        self._are_constant = [node in frozen for node in self.inputs]
        self.symbols = sorted(symbols_in([*nodes, *given]), key=str)
        self._fakes = [fake_of(node) for node in [*self.inputs, *outputs]]
        sizes = {expression_of(size) for fake in self._fakes for size in fake.shape}
        # The symbols that are not the size of any input's or output's axis. A kernel takes only
        # tensors, so each is passed as the length of an extra tensor, which is never read.
        self._extra_symbols = [symbol for symbol in self.symbols if symbol not in sizes]
        self.layout = tuple(tuple(map(hint_of, fake.stride())) for fake in self._fakes)
        self.device: torch.device = fake_of(outputs[0]).device
        self.description = ", ".join(name_of(node) for node in nodes if node.target not in FREE)

        key = self._key()
        with _lock:
            if len(_kernels) >= _MAX_CACHED_KERNELS:
                _kernels.clear()
            if key not in _kernels:
                _kernels[key] = _native.TracedKernel(self._program())
            self.kernel = _kernels[key]

    def _key(self) -> str:
        """A string that is equal for regions with the same program, so they can share a kernel."""
        numbers = {node: i for i, node in enumerate([*self.inputs, *self._nodes])}

        def refer(node: fx.Node) -> Any:
            return ("node", numbers[node]) if node in numbers else expression_of(fake_of(node))

        return repr(
            [
                [
                    (fake_of(node).dtype, [*map(expression_of, fake_of(node).shape)])
                    for node in numbers
                ],
                [
                    (node.target, fx.map_arg((node.args, node.kwargs), refer))
                    for node in self._nodes
                ],
                [numbers[node] for node in self.outputs],
                self._are_constant,
                sorted(numbers[node] for node in self._unrounded),
                self.device.type,  # A few of PyTorch's results differ between devices.
            ]
        )

    def _program(self) -> _native.Program:
        builder = _native.Builder("region", "", 0)
        sizes: dict[sympy.Expr, _native.Index] = {}

        def declare(
            dtype: torch.dtype, shape: Sequence[sympy.Expr], is_constant: bool = False
        ) -> _native.Buffer:
            declared = [int(size) if size.is_Integer else _DYNAMIC for size in shape] or [1]
            add = builder.constant if is_constant else builder.argument
            return add("tensor", DTYPES[dtype], declared)

        shapes = [[*map(expression_of, fake.shape)] for fake in self._fakes]
        are_constant = self._are_constant + [False] * len(self.outputs)
        buffers = [*map(declare, [fake.dtype for fake in self._fakes], shapes, are_constant)]
        buffers += [declare(torch.bool, [symbol]) for symbol in self._extra_symbols]
        for buffer, shape in zip(buffers, shapes + [[s] for s in self._extra_symbols], strict=True):
            for index, size in zip(buffer.shape, shape, strict=False):
                builder.require_equal(sizes.setdefault(size, index), index)

        loaded = zip(self.inputs, buffers, strict=False)
        tensors = {node: Tensor(buffer.load(), fake_of(node)) for node, buffer in loaded}
        targets = dict(zip(self.outputs, buffers[len(self.inputs) :], strict=False))

        def operand(node: fx.Node) -> Any:
            return tensors.get(node) or fake_of(node)

        for node in self._nodes:
            dtype = torch.float32 if node in self._unrounded else fake_of(node).dtype
            site = Site(builder, sizes, fake_of(node), dtype)
            args, options = fx.map_arg((node.args, node.kwargs), operand)
            value = _LOWERINGS[node.target](site, *args, **options)
            tensors[node] = Tensor(
                _native.reshape(cast(value, site.dtype), site.shape()), site.result
            )
        for node, buffer in targets.items():
            buffer.assign(tensors[node].value)
        return builder.finish()

    def build_job(self) -> Callable[[], None]:
        """Returns a function that compiles the kernel for the traced layout, on any thread."""
        with _disable_current_modes():
            samples = [
                torch.empty_strided(
                    [*map(hint_of, fake.shape)], strides, dtype=fake.dtype, device=self.device
                )
                for fake, strides in zip(self._fakes, self.layout, strict=True)
            ]
            hints = {
                expression_of(size): hint_of(size) for fake in self._fakes for size in fake.shape
            }
            samples += [
                torch.empty(hints.get(s, 2), dtype=torch.bool, device=self.device)
                for s in self._extra_symbols
            ]

        def build() -> None:
            # The sample sizes are partly made up, and may fail the kernel's size checks. The kernel
            # is then compiled at its first call instead.
            with contextlib.suppress(_native.UserError):
                self.kernel.build(*samples)

        return build

    def function(self) -> Callable[..., Any]:
        """Returns the function that the new graph calls.

        It takes the inputs and then the values of `symbols`, and returns a tuple of the outputs.
        """
        inputs = [f"x{i}" for i in range(len(self.inputs))]
        outputs = [f"y{i}" for i in range(len(self.outputs))]
        size_tensors = [f"empty(({symbol},), (1,), torch.bool)" for symbol in self._extra_symbols]
        # The function is generated as source to keep its overhead low, since one run of a model
        # makes hundreds of such calls.
        lines = [f"def fused({', '.join([*inputs, *map(str, self.symbols)])}):"]
        lines += [
            f"{name} = {_allocation_source(fake_of(node))}"
            for name, node in zip(outputs, self.outputs, strict=True)
        ]
        lines += [
            f"kernel({', '.join([*map('readable({})'.format, inputs), *outputs, *size_tensors])})",
            f"return {', '.join(outputs)},",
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
