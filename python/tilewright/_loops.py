"""Traces the body of a run-time loop."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tilewright import _core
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
from tilewright._enums import DataType
from tilewright._regions import Bindings, Contents, Pass, Place, Variable, restore
from tilewright._scalars import to_number
from tilewright._tensor import Tensor
from tilewright._trace import Trace, builder_for, error, now


class RunTimeLoop:
    """What a loop carries shows only when its body has been traced. So the body is traced again,
    with those places read from memory, until it shows nothing new."""

    def __init__(
        self, trace: Trace, variables: list[Variable], read_first: tuple[str, ...]
    ) -> None:
        self._trace, self._variables, self._read_first = trace, variables, read_first
        self._entry: Bindings = {}  # Snapshots from before the loop.
        self._seen: dict[Place, list[Any]] = {}  # For each carried place, all that it has held.
        self._stored: set[int] = set()
        self._start, self._body_start = now(), 0

    def passes(self, trips: Index, parallel: bool, shrinks: bool) -> Iterator[Index]:
        """Yields the loop's counter once for each trace of the body.

        `shrinks` says that this is a later factor of `loop_unroll`, whose tensors are smaller.
        """
        builder, rechecked = self._trace.builder, False
        while True:
            slots = {
                place: make_slot(builder, place.name, seen) for place, seen in self._seen.items()
            }
            counter = builder.enter_loop(parallel)
            body = Pass(self._trace, self._variables)
            body.region.carried = {place.identity: slot for place, slot in slots.items()}
            for place, slot in slots.items():
                restore(self._trace, place, slot, self._start)
            doubts = self._trace.doubts
            yield counter
            builder_for("loop")
            body.end()
            with body.resumed():
                exits = {place: snapshot(place.get()) for place in [*slots, *body.after]}
            body.undo()
            was_read = {p for p in body.after if _is_read(body.before[p], body.region.start)}
            # A variable that is written through must name the right tensor each time.
            was_read |= {
                p
                for p in body.after
                if isinstance(p, Variable) and id(body.before[p]) in body.region.changed
            }
            # A tensor that another variable hands on to the next iteration counts as read.
            handed_on = [shot.reads for shot in exits.values() if isinstance(shot, Snapshot)]
            was_read |= {
                p for p in body.after if getattr(body.before[p], "_reads", None) in handed_on
            }
            self._body_start = body.region.start
            if self._is_settled(body, slots, exits, was_read) and (
                doubts == self._trace.doubts or rechecked
            ):
                break
            rechecked = doubts != self._trace.doubts  # The next iteration's reads follow the write.
        self._close(body, slots, exits, trips, shrinks)

    def _is_settled(
        self, body: Pass, slots: dict[Place, Slot], exits: Bindings, was_read: set[Place]
    ) -> bool:
        # A tensor that is written in parts needs its memory from before the loop.
        partly_written = [t for t in body.region.given_storage if id(t) not in self._stored]
        for tensor in partly_written:
            self._stored.add(id(tensor))
            self._seen.pop(Contents(id(tensor), tensor), None)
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

    def _is_carried(self, place: Place, before: Any, last: Any, was_read: bool) -> bool:
        """Whether an iteration can see what the one before left here."""
        builder, first = self._trace.builder, self._entry[place]
        if before is UNBOUND or last is UNBOUND or (isinstance(before, Tensor) and not was_read):
            return False
        if can_share_a_slot(builder, first, last):
            return make_slot(builder, place.name, [first, last]).layout() is not None
        if place.name not in self._read_first and not (was_read and isinstance(place, Contents)):
            return False
        if (
            isinstance(first, Snapshot)
            and isinstance(last, Snapshot)
            and first.reads in last.forms_of
        ):
            return False  # It was only reshaped or cast, which gives the same each time.
        with contextlib.suppress(_core.UserError):
            if isinstance(last, Snapshot) and (start := self._recast_start(first, last)):
                self._entry[place] = snapshot(Tensor._of(start))
                return True
        if isinstance(first, str | list) and isinstance(last, str | list) and not was_read:
            return False  # Build-time settings are not carried.
        raise self._cannot_carry(place, first, last)

    def _recast_start(self, first: Any, last: Snapshot) -> _core.Value | None:
        """The first value in the shape of the later ones, if the body could not tell the two apart.

        So a sum may start from a number, or from a tensor that its first term broadcasts.
        """
        builder = self._trace.builder
        start: _core.Value | _core.Number
        if isinstance(first, Snapshot):
            reads = first.reads.since(self._body_start)
            first.reads.note()
            if all(read.is_reshape for read in reads):
                return _core.reshape(first.value, last.shape)
            shapes = [replace(last, shape=read.broadcast_to or []) for read in reads]
            if not all(same_type(builder, shape, last) for shape in shapes):
                return None
            start = first.value
        else:
            start = to_number("loop", first)
        always = builder.full(last.shape, _core.Number(1), _core.DType.BOOL)
        other = builder.full(last.shape, _core.Number(0), last.dtype)
        return _core.elementwise("where", [always, start, other])

    @staticmethod
    def _cannot_carry(place: Place, first: object, last: object) -> _core.UserError:
        name = place.name if isinstance(place, Contents) else f"'{place.name}'"
        return error(
            "loop",
            f"{name} is read and then changed from {first} to {last}, "
            "but a loop can carry only numbers, and tensors of one shape and dtype",
        )

    def _close(
        self, body: Pass, slots: dict[Place, Slot], exits: Bindings, trips: Index, shrinks: bool
    ) -> None:
        builder = self._trace.builder
        always_runs = Index(0).less(trips).constant() == 1
        starts = {place: self._entry[place] for place in slots}
        for place in [place for place in exits if place not in slots]:
            first, last = self._entry[place], exits[place]
            if _renames_argument(first, last):
                slots[place] = Slot(last.tensor)
            elif always_runs:
                slots[place] = make_slot(builder, place.name, [last])
            else:
                starts[place], slots[place] = self._after_no_trips(place, first, last, shrinks)
        for place, held in starts.items():
            slots[place].save(builder, held)
        with body.resumed():
            for place, held in exits.items():
                slots[place].save(builder, held)
        builder.add_loop(body.scope, trips)
        for place, slot in slots.items():
            if always_runs and isinstance(exits[place], int | float):
                place.set(exits[place])
            else:
                restore(self._trace, place, slot, self._start)

    def _after_no_trips(
        self, place: Place, first: Any, last: Any, shrinks: bool
    ) -> tuple[Any, Slot]:
        """What an uncarried place holds if the loop never runs, and a slot for that too."""
        builder = self._trace.builder
        if can_share_a_slot(builder, first, last):
            return first, make_slot(builder, place.name, [first, last])
        if isinstance(first, Snapshot) and isinstance(last, Snapshot):
            sizes = zip(first.shape, last.shape, strict=False)
            fits = len(first.shape) == len(last.shape) and all(
                a.less(b).constant() == 0 for a, b in sizes
            )
            if shrinks and fits and first.dtype == last.dtype:
                return first, TensorSlot(builder, [first, last], None)
            if first.reads in last.forms_of:
                with contextlib.suppress(_core.UserError):
                    converted = first.tensor._cast(DataType(last.dtype.name))._current("loop")
                    first = snapshot(Tensor._of(_core.reshape(converted, last.shape)))
                    return first, make_slot(builder, place.name, [first, last])
        return UNBOUND, make_slot(builder, place.name, [last])


def _renames_argument(first: object, last: object) -> bool:
    """An in-place reshape of an argument is the same memory, whether or not the loop runs."""
    if not isinstance(first, Snapshot) or not isinstance(last, Snapshot):
        return False
    return last.tensor._is_argument and last.tensor._names is first.tensor._names


def _is_read(held: object, since: int) -> bool:
    if isinstance(held, list | tuple):
        return any(_is_read(part, since) for part in held)
    return isinstance(held, Tensor) and bool(held._reads.since(since))
