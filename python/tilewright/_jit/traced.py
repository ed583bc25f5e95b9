"""A kernel's function as one trace recorded it, and its place in PyTorch's autograd."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from tilewright import _native
from tilewright._arrays.calls import leaves_of
from tilewright._arrays.constants import is_pytorch_tensor
from tilewright._jit.libraries import readable
from tilewright._jit.results import Slot, assembler_for
from tilewright._language.trace import error


class Differentiable:
    """A program whose gradients are programs too, each made when it is first needed."""

    def __init__(self, kernel: _native.TracedKernel, obstacle: Exception | None = None) -> None:
        self.kernel, self._obstacle = kernel, obstacle
        self._gradients: dict[tuple[int, ...], Differentiable] = {}

    def gradient(self, wanted: tuple[int, ...]) -> "Differentiable":
        """The program that computes the gradients of the inputs at the places `wanted`.

        It takes this program's inputs, and then the gradient of each differentiable output.
        """
        if self._obstacle:
            raise self._obstacle
        if wanted not in self._gradients:
            self._gradients[wanted] = Differentiable(self.kernel.gradient(wanted))
        return self._gradients[wanted]

    def watch(self, name: str, inputs: Sequence[Any]) -> Callable[[list[Any]], list[Any]]:
        """Prepares to record a run in autograd's graph, and must be called before that run.

        The backward pass needs the inputs as they were, so those that the kernel writes are copied
        now. The returned function takes the run's results, and gives them back with a history.
        """
        before, written = [*inputs], self.kernel.written_inputs()
        _check_watchable(name, inputs, written)
        for place in written:
            before[place] = inputs[place].clone()

        def attach(results: list[Any]) -> list[Any]:
            everything = [*inputs, *results]
            places = self.kernel.differentiable_outputs()
            if not places:
                return results
            outputs = [
                everything[at].detach().clone() if at in written else everything[at]
                for at in places
            ]
            for place, output in zip(
                places, _function().apply(self, outputs, *before), strict=True
            ):
                if place in written:
                    inputs[place].copy_(output)  # The same values, which now have a history.
                else:
                    everything[place] = output
            return everything[len(inputs) :]

        return attach


def _check_watchable(name: str, inputs: Sequence[Any], written: Sequence[int]) -> None:
    if not all(is_pytorch_tensor(inputs[place]) for place in (0, *written)):
        raise error(
            name, "for a gradient, the first tensor and those that are written must be PyTorch's"
        )
    tensors = [one for one in inputs if is_pytorch_tensor(one)]
    for target in (inputs[place] for place in written):
        base = target if target._base is None else target._base
        if base.is_leaf and base.requires_grad:
            raise error(
                name, "it writes a leaf that requires a gradient; call it under torch.no_grad()"
            )
        if sum(one.untyped_storage() is target.untyped_storage() for one in tensors) > 1:
            raise error(
                name, "for a gradient, a tensor that is written cannot share memory with another"
            )


@functools.cache
def _function() -> Any:
    """The autograd.Function behind `watch`. It is defined late, so that PyTorch stays optional."""
    import torch

    class Kernel(torch.autograd.Function):
        """The kernel has already run, so `forward` only returns `outputs`. They come in a list,
        where autograd does not take them for inputs."""

        @staticmethod
        def forward(ctx: Any, program: Differentiable, outputs: list[Any], *inputs: Any) -> Any:
            ctx.program = program
            ctx.others = [None if torch.is_tensor(one) else one for one in inputs]
            ctx.save_for_backward(*(one if torch.is_tensor(one) else None for one in inputs))
            return tuple(outputs)

        @staticmethod
        def backward(ctx: Any, *seeds: Any) -> Any:
            inputs = [
                saved if other is None else other
                for saved, other in zip(ctx.saved_tensors, ctx.others, strict=True)
            ]
            wanted = tuple(place for place, needs in enumerate(ctx.needs_input_grad[2:]) if needs)
            gradient, arguments = ctx.program.gradient(wanted), [*inputs, *map(readable, seeds)]
            found = gradient.kernel.results_for(*arguments)
            if torch.is_grad_enabled():
                found = gradient.watch("backward", arguments)(found)
            gradients: list[Any] = [None] * len(inputs)
            for place, one in zip(wanted, found, strict=True):
                gradients[place] = one if inputs[place].ndim else one[0]
            return None, None, *gradients

    return Kernel


class Traced(Differentiable):
    """`bindings/launcher.cpp` keeps one for each build, and reads these attributes."""

    def __init__(
        self,
        program: _native.Program,
        constants: list[Any],
        structure: Any,
        joins_autograd: bool,
        gradient_obstacle: Exception | None,
    ) -> None:
        super().__init__(_native.TracedKernel(program), gradient_obstacle)
        self.joins_autograd = joins_autograd
        self.program = program
        self.constants = constants  # The arrays from outside, which each call passes last.
        self.structure = structure  # What the function returned, with Slots for its tensors.
        self.slots = [one for one in leaves_of(structure) if isinstance(one, Slot)]
        self.assemble = assembler_for(structure)
