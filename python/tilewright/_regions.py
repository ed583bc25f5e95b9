"""What run-time loops and branches share: the places that a block can change, and its trace."""

import contextlib
import copy
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from tilewright import _options
from tilewright._carry import (
    UNBOUND,
    Slot,
)
from tilewright._tensor import Tensor
from tilewright._trace import Region, Trace, error


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    cell: types.CellType

    @property
    def identity(self) -> int:
        return id(self.cell)

    def get(self) -> Any:
        try:
            return self.cell.cell_contents
        except ValueError:
            return UNBOUND

    def set(self, held: Any) -> None:
        self.cell.cell_contents = held
        if held is UNBOUND:
            del self.cell.cell_contents


@dataclass(frozen=True)
class Contents:
    """What `tensor[:] = ...` changes, for every name of the tensor."""

    identity: int
    tensor: Tensor = field(compare=False)
    name: str = "a tensor"

    def get(self) -> Tensor:
        return copy.copy(self.tensor)

    def set(self, held: Any) -> None:
        if isinstance(held, Tensor):
            self.tensor._take_state(held)
        elif held is not UNBOUND:
            raise error(
                "if", "the arms of a run-time if write one tensor with different shapes or dtypes"
            )


Place = Variable | Contents
Bindings = dict[Place, Any]


def variables_of(closure: Callable[..., object]) -> list[Variable]:
    cells = zip(closure.__code__.co_freevars, closure.__closure__ or (), strict=True)
    return [Variable(name, cell) for name, cell in cells]


def restore(trace: Trace, place: Place, slot: Slot, start: int) -> None:
    """Sets a place from its slot. Tensors older than the region's `start` may have other names."""
    held = slot.restore(trace.builder)
    if isinstance(place, Variable) and isinstance(held, Tensor):
        held._may_be = list({id(t): t for t in slot.may_hold() if t._born < start}.values())
        for other in held._may_be:
            other._may_be.append(held)
    place.set(held)


class Pass:
    """One trace of a block. When it ends, it has noted what the block changed, and undone it."""

    def __init__(self, trace: Trace, variables: list[Variable]) -> None:
        self._trace = trace
        self._settings = _options.current()
        self.region = Region()
        self.before: Bindings = {variable: variable.get() for variable in variables}
        self.after: Bindings = {}
        trace.regions.append(self.region)

    def end(self) -> None:
        self.after = {
            place: place.get() for place, old in self.before.items() if place.get() is not old
        }
        for tensor, old in self.region.changed.values():
            place = Contents(id(tensor), tensor)
            self.before[place], self.after[place] = old, place.get()
        self.scope = self._trace.builder.leave()
        self._trace.regions.pop()
        _options.restore(self._settings)

    def undo(self) -> None:
        for place in self.after:
            if isinstance(place, Contents):
                place.tensor._copy_state(self.before[place])
            else:
                place.set(self.before[place])

    @contextlib.contextmanager
    def resumed(self) -> Iterator[None]:
        """For adding to the end of the block."""
        self._trace.builder.enter(self.scope)
        yield
        self.scope = self._trace.builder.leave()
