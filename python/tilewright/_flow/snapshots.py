"""Takes snapshots of what places hold. See `forms.py`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from tilewright._arrays.array import Array, CarriedArray
from tilewright._flow.forms import (
    Fixed,
    Form,
    Lost,
    Maybe,
    Parts,
    Real,
    Snapshot,
    TensorForm,
    Unset,
    Whole,
    index_of,
    is_integer,
)
from tilewright._flow.places import UNBOUND, Place
from tilewright._flow.reach import Reach
from tilewright._language.scalars import SymbolicScalar, is_truth
from tilewright._language.tensor import ENDED, ShapeList, Tensor
from tilewright._language.trace import Trace
from tilewright._language.unusable import Unusable, as_known
from tilewright._native import Index

_DEEPEST_NESTING = 8  # A list may hold itself.
_VIEW_NOT_CARRIED = "a run-time loop or branch cannot carry a view of an array; copy it first"


@dataclass(frozen=True)
class Contents:
    """The place that `tensor[:] = ...` changes, for every name of the tensor."""

    identity: int
    tensor: Tensor = field(compare=False)
    name: str = "a tensor"
    variable: None = None


AnyPlace = Place | Contents
Snapshots = dict[AnyPlace, Snapshot]


def contents_of(tensor: Tensor) -> Contents:
    return Contents(id(tensor), tensor)


def _kind_of_sequence(held: object) -> type | None:
    kind = list if type(held) is ShapeList else type(held)
    return (
        kind
        if kind in (list, tuple) or (isinstance(held, tuple) and hasattr(held, "_make"))
        else None
    )


@dataclass(frozen=True)
class Camera:
    """Takes the snapshots at one edge of a loop or a branch."""

    trace: Trace
    reach: Reach
    start: int  # What was made before this is still there after the loop or the branch.
    is_outside: Callable[[Index], bool]  # Whether an index is in scope there.

    def take(self, place: AnyPlace) -> Snapshot:
        if isinstance(place, Contents):
            return self._with_flag(self._of_tensor(place.tensor, is_content=True))
        return self._of(place.get(), _DEEPEST_NESTING)

    def _of(self, held: Any, depth: int) -> Snapshot:
        if held is UNBOUND:
            return Snapshot(Unset(), held)
        held = as_known(held)
        if isinstance(held, Unusable):
            return Snapshot(Lost(held._reason), held)
        if isinstance(held, Tensor):
            return self._with_flag(self._of_tensor(held, is_content=False))
        if isinstance(held, Array):
            return self._of_array(held)
        if is_integer(held):
            return self._with_flag(Snapshot(self._form_of_integer(held), held))
        kind = _kind_of_sequence(held)
        if kind is None or depth == 0 or id(held) in self.trace.carrying.containers.doubts:
            return Snapshot(Fixed(held), held)
        items = [*held, self._token_of(held)] if kind is list else held
        parts = tuple(self._of(part, depth - 1) for part in items)
        is_old = kind is list and self.reach.includes(held)
        form = Parts(kind, tuple(part.form for part in parts), held if is_old else None, is_old)
        return self._with_flag(Snapshot(form, held, parts=parts))

    def _of_array(self, array: Array) -> Snapshot:
        kind = CarriedArray.of(array)
        if kind is None:
            return Snapshot(Lost(_VIEW_NOT_CARRIED), array)
        part = self._of(array._tensor, 1)
        return self._with_flag(Snapshot(Parts(kind, (part.form,)), array, parts=(part,)))

    def _token_of(self, items: list[Any]) -> Tensor:
        tokens: dict[int, tuple[list[Any], Tensor]] = self.trace.carrying.containers.tokens
        if id(items) not in tokens:
            token = Tensor()
            # It is as old as the list, which was there before any block that can reach it.
            for camera in (self, *(region.camera for region in self.trace.regions[::-1])):
                if camera.reach.includes(items):
                    token._backdate(min(token._born, camera.start - 1))
            tokens[id(items)] = items, token
        return tokens[id(items)][1]

    def _with_flag(self, snapshot: Snapshot) -> Snapshot:
        missing = self.trace.carrying.missing_of(snapshot.held)
        if missing is None or isinstance(snapshot.form, Lost):
            return snapshot
        return replace(
            snapshot,
            form=Maybe(snapshot.form, missing.is_none, missing.has_old_elements),
            missing=missing,
        )

    def _form_of_integer(self, held: Any) -> Form:
        if self.is_outside(index_of(held)):
            return Fixed(held, isinstance(held, SymbolicScalar))
        return Whole(is_truth(held))

    def _of_tensor(self, tensor: Tensor, *, is_content: bool) -> Snapshot:
        state = tensor._state
        if tensor._has_ended and state.content is not None:
            return Snapshot(Lost(ENDED), tensor)
        source: Any = tensor if tensor._born < self.start or tensor._is_argument else None
        if is_content:
            is_old = state.born < self.start
            source = (state.content or tensor) if is_old else None
        state.note_use()
        form = TensorForm(
            dtype=None,
            shape=[],
            shape_text="",
            extents=(),
            source=source,
            has_source=source is not None,
            identity=state.identity,
            tensor=tensor,
            is_content=is_content,
            fault=state.fault,
            stand_ins=state.stand_ins,
        )
        if state.content is None:
            return Snapshot(form, tensor)
        value = tensor._current("carry")
        if tensor._is_number:
            return Snapshot(Real(), tensor, value)
        which, arguments = None, []
        if tensor._is_argument:
            arguments = [self.trace.carrying.number_of(tensor)]
            which = Index(arguments[0])
        elif tensor._choice:
            which, arguments = (
                tensor._choice.which,
                [*map(self.trace.carrying.number_of, tensor._choice.arguments)],
            )
            which = _renumbered(which, tensor._choice.numbers, arguments)
        extents = tuple(self._form_of_integer(SymbolicScalar(e)) for e in value.valid_shape)
        form = replace(
            form,
            dtype=value.dtype,
            shape=value.shape,
            shape_text=str(tensor.shape),
            extents=extents,
            arguments=frozenset(arguments),
        )
        return Snapshot(form, tensor, value, which)


def _renumbered(which: Index, old: list[int], new: list[int]) -> Index:
    """An in-place reshape of a chosen tensor stands for reshapes of the same arguments."""
    if old == new:
        return which
    total = Index(0)
    for before, after in zip(old, new, strict=True):
        total = total.add(which.equal(Index(before)).mul(Index(after)))
    return total


Leaf = tuple[Any, ...]  # A place, and then positions in the tuples and lists that it holds.


def tensors_in(snapshot: Snapshot, leaf: Leaf) -> Iterator[tuple[Leaf, Tensor]]:
    if isinstance(snapshot.held, Tensor):
        yield leaf, snapshot.held
    for position, part in enumerate(snapshot.parts):
        yield from tensors_in(part, (*leaf, position))
