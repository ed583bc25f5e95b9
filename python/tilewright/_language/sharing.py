"""Warns where NumPy arrays would share memory but a kernel's tensors do not.

In a kernel, a slice is a copy, and `t += v` makes a new tensor. After `row = x[0]; row += 1`, NumPy
has changed `x` and a kernel has not: we call that a *lost write*. Likewise, after
`row = x[0]; x[:] = 0`, `row` keeps its old values.

The difference matters only if the out-of-date tensor is read later. So that tensor gets a *note*,
which is a pending warning, and reading the tensor gives the warning. An argument counts as read
when the kernel ends.
"""

import collections
import weakref
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from tilewright._language.scalars import ONE, ZERO, differ
from tilewright._language.state import Identity
from tilewright._language.trace import Region, Status, Trace, current, now, user_frame
from tilewright._native import Index

if TYPE_CHECKING:
    from tilewright._language.tensor import Tensor

Box = list[tuple[Index, Index]]  # The start and the stop along each axis.
_Line = tuple[str, int]

# The most slices, origins or notes that are tracked for one tensor. This bounds the build time.
_MAX_TRACKED = 16


def _users_line() -> _Line:
    frame = user_frame()
    return frame.f_code.co_filename, frame.f_lineno


@dataclass(frozen=True, eq=False)
class _Note:
    """A pending warning, which is given if its tensor is read and `condition` is not zero."""

    line: _Line
    message: str
    condition: Index
    regions: tuple[Region, ...]  # The loops and branch arms that were open when the note was made.
    starts: tuple[Index, ...] = ()  # If the lost write went to a slice, the offsets of that slice.

    def is_set_aside(self) -> bool:
        """Whether the note was made on another path: in the other arm, or in a discarded trace."""
        return any(region.status not in (Status.OPEN, Status.DONE) for region in self.regions)

    def is_discarded(self) -> bool:
        return any(region.status is Status.DISCARDED for region in self.regions)

    def give(self, trace: Trace) -> None:
        """Emits the warning, for the runs that entered the regions in which the note was made."""
        if self.is_set_aside():
            return
        condition = ONE
        for part in (self.condition, *(region.condition for region in self.regions)):
            if trace.builder.in_scope(part):
                condition = condition.mul(differ(part, ZERO))
        trace.builder.warn_at(*self.line, condition, self.message)


@dataclass(frozen=True, eq=False)
class _Origin:
    """Where a slice was taken from."""

    source: Identity
    box: Box  # Empty if the slice's position in the source is not known.
    line: _Line
    # The source's shape when it was sliced. In-place reshapes share an identity, and two boxes can
    # be compared only if they refer to the same shape.
    shape_text: str = ""


@dataclass(eq=False)
class Sharing:
    """What this module tracks for one Identity: its notes, its slices and what it is a slice of."""

    notes: list[_Note] = field(default_factory=list)
    slices: collections.deque["weakref.ref[Identity]"] = field(
        default_factory=lambda: collections.deque(maxlen=_MAX_TRACKED)
    )
    # A carried tensor can have several origins, since each path may have given it another slice.
    origins: list[_Origin] = field(default_factory=list)
    # The notes that writes to this tensor put on other tensors. Storing this tensor back, as in
    # `row += 1; x[0] = row`, makes up for the lost write and withdraws them.
    caused_notes: list[_Note] = field(default_factory=list)
    last_read: int = 0


def _sharing_of(identity: Identity) -> Sharing:
    if identity.sharing is None:
        identity.sharing = Sharing()
    return identity.sharing


def _add_note(identity: Identity, note: _Note) -> None:
    sharing = _sharing_of(identity)
    sharing.notes = [*(old for old in sharing.notes if not old.is_discarded()), note][:_MAX_TRACKED]


def _add_origin(identity: Identity, origin: _Origin) -> None:
    _sharing_of(identity).origins.append(origin)
    slices = _sharing_of(origin.source).slices
    while slices and slices[-1]() is None:
        slices.pop()
    slices.append(weakref.ref(identity))


def _possible_identities(tensor: "Tensor") -> list[Identity]:
    """The tensor's own identity and, for a carried copy, those of the tensors it may come from."""
    chosen = (
        [argument._state.identity for argument in tensor._choice.arguments]
        if tensor._choice
        else []
    )
    return [tensor._state.identity, *chosen, *tensor._state.identity.may_be]


def _origins_of(identity: Identity) -> list[_Origin]:
    return identity.sharing.origins if identity.sharing else []


def note_slice(tensor: "Tensor", source: "Tensor", box: Box) -> None:
    """Records that `tensor` is a slice of `source`, and so of whatever `source` is a slice of."""
    line = _users_line()
    _sharing_of(source._state.identity).last_read = now()
    origins = [_Origin(name, box, line, str(source.shape)) for name in _possible_identities(source)]
    origins += [
        _Origin(further.source, [], line) for further in _origins_of(source._state.identity)
    ]
    for origin in origins[:_MAX_TRACKED]:
        _add_origin(tensor._state.identity, origin)


def _note_lost_write(trace: Trace, written: Sharing, others: list[Identity], message: str) -> _Note:
    """Puts a note on the tensors in which NumPy would show a write to `written`.

    They are `others`, the tensors that `written` is a slice of, and their overlapping slices.
    """
    starts = tuple(start for origin in written.origins for start, _ in origin.box)
    note = _Note(_users_line(), message, ONE, tuple(trace.regions), starts)
    for identity in [*others, *(origin.source for origin in written.origins)]:
        _add_note(identity, note)
        for region in trace.regions:
            region.missed_a_write[identity] = None
    for origin in written.origins:
        _note_slices_overwritten(trace, origin.source, origin.box, origin.shape_text, written)
    return note


def note_augmented_assignment(target: "Tensor", result: "Tensor", symbol: str) -> None:
    """Records that `target += v`, or the like, made `result` and left `target` unchanged."""
    trace = current()
    if trace is None or target._is_number:
        return
    own = _sharing_of(target._state.identity)
    message = (
        f"`{symbol}=` made a new tensor and left the old one as it was, where NumPy and PyTorch "
        f"change it in place; write `t[:] = t {symbol} v` for that, or else `t = t {symbol} v`"
    )
    names = _possible_identities(target)
    slices = [
        part for name in names if name.sharing for known in name.sharing.slices if (part := known())
    ]
    own.last_read = now()
    note = _note_lost_write(trace, own, [*names, *slices], message)
    _sharing_of(result._state.identity).caused_notes = [*own.caused_notes[-_MAX_TRACKED:], note]


def note_write(trace: Trace, target: "Tensor", value: "Tensor | None", box: Box | None) -> None:
    """Updates the notes for a store of `value` into `target`.

    `box` is the part of `target` that is written, or None if that is all of it or is not known.
    """
    stored = value._state.identity if value is not None else None
    if own := target._state.identity.sharing:
        if stored and stored.sharing:
            own.notes = [note for note in own.notes if note not in stored.sharing.caused_notes]
        if own.origins:
            message = (
                "this writes to a slice, which is a copy, so the tensor that it came from is left "
                "as it was; store into that tensor with one subscript, as in `out[1, 0:2] = v`"
            )
            note = _note_lost_write(trace, own, [], message)
            own.caused_notes = [*own.caused_notes[-_MAX_TRACKED:], note]
    for name in _possible_identities(target):
        if name.sharing and name.sharing.slices:
            _note_slices_overwritten(
                trace, name, box or [], str(target.shape), stored.sharing if stored else None
            )


def _note_slices_overwritten(
    trace: Trace, source: Identity, box: Box, shape_text: str, spared: Sharing | None
) -> None:
    """Puts a note on each slice of `source` that a write to `box` may overlap.

    `spared` is the slice that holds the written values, and so is still up to date.
    """
    for known in list(_sharing_of(source).slices):
        part = known()
        for origin in _origins_of(part) if part and part.sharing is not spared else ():
            if part and origin.source is source:
                is_comparable = origin.shape_text == shape_text
                _note_slice_overwritten(trace, part, origin, box if is_comparable else [])


def _note_slice_overwritten(trace: Trace, part: Identity, origin: _Origin, written: Box) -> None:
    overlaps = ONE
    for (start, stop), (first, end) in zip(origin.box, written, strict=False):
        overlaps = overlaps.mul(start.max(first).less(stop.min(end)))
    if (trace.eager.value_of(overlaps) if trace.eager else overlaps.constant()) == 0:
        return
    message = (
        f"this slice is used after line {_users_line()[1]} has overwritten it. It keeps its old "
        "values, where NumPy and PyTorch show the new ones; `clone` it if that is meant, or else "
        "take it after the write"
    )
    note = _Note(origin.line, message, overlaps, tuple(trace.regions))
    _add_note(part, note)
    loop = trace.innermost_loop()
    if loop and part.born < loop.start < _sharing_of(part).last_read:
        note.give(trace)  # The next step will read it again.


def give_notes(trace: Trace, identity: Identity) -> None:
    """Records a read of the tensor, and emits the warnings that are pending on it."""
    if identity.sharing:
        identity.sharing.last_read = now()
        for note in identity.sharing.notes:
            note.give(trace)


def give_notes_of_loop(trace: Trace, body: Region) -> None:
    """Warns of lost writes that the next step of a loop would have read.

    This is called when the loop ends. A read that comes before the write in the body saw no note
    when it was traced, yet it follows the previous step's write. No warning is given if the offsets
    of the written slice are computed in the loop, since each step then likely has its own slice.
    """
    for identity in body.missed_a_write:
        sharing = _sharing_of(identity)
        for note in sharing.notes if identity.born < body.start < sharing.last_read else ():
            if body in note.regions and all(map(trace.builder.in_scope, note.starts)):
                replace(note, condition=ONE.less(body.condition)).give(trace)


def lines_of_notes(identity: Identity) -> list[str]:
    """The tensor's pending warnings, each as "file:line: message"."""
    notes = identity.sharing.notes if identity.sharing else []
    return [
        "{}:{}: {}".format(*note.line, note.message) for note in notes if not note.is_set_aside()
    ]


def withdraw_notes(identity: Identity, trace: Trace) -> None:
    """Drops the notes of a tensor that is overwritten whole, since its old values are gone.

    A write inside a loop or a branch may not run, so it drops only the notes that were made inside
    that same loop or branch arm.
    """
    if identity.sharing:
        here = tuple(trace.regions)
        identity.sharing.notes = [
            n for n in identity.sharing.notes if n.regions[: len(here)] != here
        ]


def notes_to_inherit(identity: Identity) -> Sharing | None:
    """The notes and origins that a carried copy of this tensor must inherit, if there are any."""
    own = identity.sharing
    if own is None or not (own.notes or own.origins):
        return None
    notes = [replace(note, regions=()) for note in own.notes if not note.is_set_aside()]
    return Sharing(notes, origins=list(own.origins))


def inherit(identity: Identity, legacy: Sharing, copies: dict[Identity, list[Identity]]) -> None:
    """Gives a carried copy the notes and origins that `notes_to_inherit` took from its original.

    `copies` maps each tensor that the same loop or branch carried to its copies. If a slice and its
    source were both carried, the slice's copy also counts as a slice of the source's copy.
    """
    for note in legacy.notes:
        _add_note(identity, note)
    origins = [
        replace(origin, source=source)
        for origin in legacy.origins
        for source in (*copies.get(origin.source, ()), origin.source)
        if source is not identity
    ]
    for origin in origins[: _MAX_TRACKED - len(_origins_of(identity))]:
        _add_origin(identity, origin)
