"""Traces the body of a run-time loop, or the arms of a run-time `if`."""

import contextlib
import copy
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from tilewright import _core, _options
from tilewright._carry import (
    UNBOUND,
    Slot,
    Snapshot,
    TensorSlot,
    can_share_a_slot,
    make_slot,
    same_type,
    snapshot,
)
from tilewright._core import Index
from tilewright._scalars import to_number
from tilewright._tensor import Tensor
from tilewright._trace import Region, Trace, builder_for, error


@dataclass(frozen=True, eq=False)
class _Variable:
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
class _Contents:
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


_Place = _Variable | _Contents
_Bindings = dict[_Place, Any]


def variables_of(closure: Callable[..., object]) -> list[_Variable]:
    cells = zip(closure.__code__.co_freevars, closure.__closure__ or (), strict=True)
    return [_Variable(name, cell) for name, cell in cells]


class _Pass:
    """One trace of a block. When it ends, it has noted what the block changed, and undone it."""

    def __init__(self, trace: Trace, variables: list[_Variable]) -> None:
        self._trace = trace
        self._settings = _options.current()
        self.region = Region()
        self.before: _Bindings = {variable: variable.get() for variable in variables}
        self.after: _Bindings = {}
        trace.regions.append(self.region)

    def end(self) -> None:
        self.after = {
            place: place.get() for place, old in self.before.items() if place.get() is not old
        }
        for tensor, old in self.region.changed.values():
            place = _Contents(id(tensor), tensor)
            self.before[place], self.after[place] = old, place.get()
        self.scope = self._trace.builder.leave()
        self._trace.regions.pop()
        _options.restore(self._settings)

    def undo(self) -> None:
        for place in self.after:
            if isinstance(place, _Contents):
                place.tensor._copy_state(self.before[place])
            else:
                place.set(self.before[place])

    @contextlib.contextmanager
    def resumed(self) -> Iterator[None]:
        """For adding to the end of the block."""
        self._trace.builder.enter(self.scope)
        yield
        self.scope = self._trace.builder.leave()


class RunTimeBranch:
    """Both arms are traced, and then each saves what either changed."""

    def __init__(self, trace: Trace, condition: Index, variables: list[_Variable]) -> None:
        self._trace, self._condition, self._variables = trace, condition, variables
        self._arms: list[_Pass] = []
        self._shots: list[_Bindings] = []

    def then(self) -> bool:
        self._trace.builder.enter(_core.Scope())
        self._arms.append(_Pass(self._trace, self._variables))
        return True

    def otherwise(self) -> bool:
        self._end_arm()
        return self.then()

    def _end_arm(self) -> None:
        arm = self._arms[-1]
        arm.end()
        with arm.resumed():
            self._shots.append({place: snapshot(held) for place, held in arm.after.items()})
        arm.undo()

    def end(self) -> None:
        self._end_arm()
        builder = builder_for("if")
        changed = {place: arm.before[place] for arm in self._arms for place in arm.after}
        for arm, shots in zip(self._arms, self._shots, strict=True):
            with arm.resumed():
                shots |= {p: snapshot(old) for p, old in changed.items() if p not in shots}
        slots = {}
        for place in changed:
            both = [shots[place] for shots in self._shots]
            slots[place] = make_slot(builder, place.name, both, self._memory_of(place, both))
            bound = [shot for shot in both if shot is not UNBOUND]
            if len(bound) == 1 and changed[place] is UNBOUND:
                for region in self._trace.regions:
                    region.left_unset[place.identity] = bound[0]
        for arm, shots in zip(self._arms, self._shots, strict=True):
            with arm.resumed():
                for place, slot in slots.items():
                    slot.save(builder, shots[place])
        builder.add_branch(self._condition, *(arm.scope for arm in self._arms))
        for place, slot in slots.items():
            place.set(slot.restore(builder))

    def _memory_of(self, place: _Place, shots: list[Any]) -> _core.Buffer | None:
        """Where the loop around keeps this place, if it does. Merging there spares a copy."""
        for region in reversed(self._trace.regions):
            if region.carried is not None:
                slot = region.carried.get(place.identity)
                if not isinstance(slot, TensorSlot):
                    return None
                builder = self._trace.builder
                fits = (
                    isinstance(s, Snapshot) and same_type(builder, s, slot.example) for s in shots
                )
                return slot.memory if all(fits) else None
        return None


class RunTimeLoop:
    """What a loop carries shows only when its body has been traced. So the body is traced again,
    with those places read from memory, until it shows nothing new."""

    def __init__(
        self, trace: Trace, variables: list[_Variable], read_first: tuple[str, ...]
    ) -> None:
        self._trace, self._variables, self._read_first = trace, variables, read_first
        self._entry: _Bindings = {}  # Snapshots from before the loop.
        self._seen: dict[_Place, list[Any]] = {}  # For each carried place, all that it has held.
        self._stored: set[int] = set()

    def passes(self, trips: Index, parallel: bool) -> Iterator[Index]:
        """Yields the loop's counter once for each trace of the body."""
        builder = self._trace.builder
        while True:
            slots = {
                place: make_slot(builder, place.name, seen) for place, seen in self._seen.items()
            }
            counter = builder.enter_loop(parallel)
            body = _Pass(self._trace, self._variables)
            body.region.carried = {place.identity: slot for place, slot in slots.items()}
            for place, slot in slots.items():
                place.set(slot.restore(builder))
            yield counter
            builder_for("loop")
            body.end()
            with body.resumed():
                exits = {place: snapshot(place.get()) for place in [*slots, *body.after]}
            body.undo()
            was_read = {p for p in body.after if _last_read(body.before[p]) > body.region.start}
            # So is a tensor that another variable hands on to the next iteration.
            handed_on = [shot.reads for shot in exits.values() if isinstance(shot, Snapshot)]
            was_read |= {
                p for p in body.after if getattr(body.before[p], "_reads", None) in handed_on
            }
            if self._is_settled(body, slots, exits, was_read):
                break
        self._close(body, slots, exits, trips)

    def _is_settled(
        self, body: _Pass, slots: dict[_Place, Slot], exits: _Bindings, was_read: set[_Place]
    ) -> bool:
        # A tensor that is written in parts needs its memory from before the loop.
        partly_written = [t for t in body.region.given_storage if id(t) not in self._stored]
        for tensor in partly_written:
            self._stored.add(id(tensor))
            self._seen.pop(_Contents(id(tensor), tensor), None)
            tensor._storage("loop")
        if partly_written:
            self._entry = {place: self._entry[place] for place in self._seen}
            return False

        settled = True
        for place, held in exits.items():
            if place not in slots:
                self._entry[place] = snapshot(body.before[place])
            unset = body.region.left_unset.get(place.identity, UNBOUND)
            shows_through = unset is not UNBOUND and can_share_a_slot(
                self._trace.builder, unset, held
            )
            if not (
                place in slots
                or shows_through
                or self._is_carried(place, body.before[place], held, place in was_read)
            ):
                continue
            seen = self._seen.setdefault(place, [self._entry[place]])
            if not all(can_share_a_slot(self._trace.builder, earlier, held) for earlier in seen):
                raise self._cannot_carry(place, seen[-1], held)
            seen.append(held)
            wider = make_slot(self._trace.builder, place.name, seen)
            settled &= place in slots and wider.layout() == slots[place].layout()
        return settled

    def _is_carried(self, place: _Place, before: Any, last: Any, was_read: bool) -> bool:
        """Whether an iteration can see what the one before left here."""
        builder, first = self._trace.builder, self._entry[place]
        if before is UNBOUND or last is UNBOUND or (isinstance(before, Tensor) and not was_read):
            return False
        if can_share_a_slot(builder, first, last):
            return make_slot(builder, place.name, [first, last]).layout() is not None
        if not was_read and place.name not in self._read_first:
            return False
        if (
            isinstance(first, Snapshot)
            and isinstance(last, Snapshot)
            and first.reads in last.forms_of
        ):
            return False  # It was only reshaped or cast, which gives the same each time.
        if isinstance(last, Snapshot) and isinstance(first, Snapshot | int | float):
            # A sum may start from a number, or from a tensor that its first term broadcasts.
            with contextlib.suppress(_core.UserError):
                start = first.value if isinstance(first, Snapshot) else to_number("loop", first)
                always = builder.full(last.shape, _core.Number(1), _core.DType.BOOL)
                other = builder.full(last.shape, _core.Number(0), last.dtype)
                self._entry[place] = snapshot(
                    Tensor._of(_core.elementwise("where", [always, start, other]))
                )
                return True
        if isinstance(first, str | list) and isinstance(last, str | list) and not was_read:
            return False  # Build-time settings are not carried.
        raise self._cannot_carry(place, first, last)

    @staticmethod
    def _cannot_carry(place: _Place, first: object, last: object) -> _core.UserError:
        name = place.name if isinstance(place, _Contents) else f"'{place.name}'"
        return error(
            "loop",
            f"{name} is read and then changed from {first} to {last}, "
            "but a loop can carry only integers, and tensors of one shape and dtype",
        )

    def _close(
        self, body: _Pass, slots: dict[_Place, Slot], exits: _Bindings, trips: Index
    ) -> None:
        builder = self._trace.builder
        always_runs = Index(0).less(trips).constant() == 1
        starts = {place: self._entry[place] for place in slots}
        for place in [place for place in exits if place not in slots]:
            first, last = self._entry[place], exits[place]
            may_remain = not always_runs and can_share_a_slot(builder, first, last)
            slots[place] = make_slot(builder, place.name, [first, last] if may_remain else [last])
            if not always_runs:
                starts[place] = first if may_remain else UNBOUND
        for place, held in starts.items():
            slots[place].save(builder, held)
        with body.resumed():
            for place, held in exits.items():
                slots[place].save(builder, held)
        builder.add_loop(body.scope, trips)
        for place, slot in slots.items():
            stays_constant = always_runs and isinstance(exits[place], int)
            place.set(exits[place] if stays_constant else slot.restore(builder))


def _last_read(held: object) -> int:
    if isinstance(held, list | tuple):
        return max(map(_last_read, held), default=0)
    return held._reads.latest if isinstance(held, Tensor) else 0
