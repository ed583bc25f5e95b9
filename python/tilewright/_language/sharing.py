"""Warns where NumPy's arrays would share memory, and the kernel's tensors do not.

Here a slice is a value, and `t += v` makes a new tensor. That gives NumPy's result unless the
other side is used afterwards. So the tensor that has fallen behind gets a note, and reading it
gives the warning. An argument counts as read when the kernel ends.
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

# This bounds the work for a tensor with very many slices or notes.
_MOST = 16


def _users_line() -> _Line:
    frame = user_frame()
    return frame.f_code.co_filename, frame.f_lineno


@dataclass(frozen=True, eq=False)
class _Note:
    line: _Line
    message: str
    condition: Index
    regions: tuple[Region, ...]  # Those that were open when it was made.
    starts: tuple[Index, ...] = ()  # Of the slice that a lost write went to, if it went to one.

    def is_set_aside(self) -> bool:
        return any(region.status not in (Status.OPEN, Status.DONE) for region in self.regions)

    def is_discarded(self) -> bool:
        return any(region.status is Status.DISCARDED for region in self.regions)

    def give(self, trace: Trace) -> None:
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
    box: Box  # It is empty if the part is not known.
    line: _Line
    rank_and_sizes: str = ""  # Boxes can be compared only between names of one shape.


@dataclass(eq=False)
class Sharing:
    """The part that one identity has in this."""

    notes: list[_Note] = field(default_factory=list)
    slices: collections.deque["weakref.ref[Identity]"] = field(
        default_factory=lambda: collections.deque(maxlen=_MOST)
    )
    origins: list[_Origin] = field(default_factory=list)  # A copy of slices may have several.
    caused: list[_Note] = field(default_factory=list)  # Storing it back withdraws these.
    last_read: int = 0


def _sharing_of(identity: Identity) -> Sharing:
    if identity.sharing is None:
        identity.sharing = Sharing()
    return identity.sharing


def _add_note(identity: Identity, note: _Note) -> None:
    sharing = _sharing_of(identity)
    sharing.notes = [*(old for old in sharing.notes if not old.is_discarded()), note][:_MOST]


def _add_origin(identity: Identity, origin: _Origin) -> None:
    _sharing_of(identity).origins.append(origin)
    slices = _sharing_of(origin.source).slices
    while slices and slices[-1]() is None:
        slices.pop()
    slices.append(weakref.ref(identity))


def _names_of(tensor: "Tensor") -> list[Identity]:
    """Its own identity, and those that it may really have."""
    chosen = (
        [argument._state.identity for argument in tensor._choice.arguments]
        if tensor._choice
        else []
    )
    return [tensor._state.identity, *chosen, *tensor._state.identity.may_be]


def _origins_of(identity: Identity) -> list[_Origin]:
    return identity.sharing.origins if identity.sharing else []


def note_slice(tensor: "Tensor", source: "Tensor", box: Box) -> None:
    line = _users_line()
    _sharing_of(source._state.identity).last_read = now()
    origins = [_Origin(name, box, line, str(source.shape)) for name in _names_of(source)]
    origins += [
        _Origin(further.source, [], line) for further in _origins_of(source._state.identity)
    ]
    for origin in origins[:_MOST]:
        _add_origin(tensor._state.identity, origin)


def _note_lost_write(trace: Trace, written: Sharing, others: list[Identity], message: str) -> _Note:
    """The write is missed by `others`, and by whatever `written` is a slice of."""
    starts = tuple(start for origin in written.origins for start, _ in origin.box)
    note = _Note(_users_line(), message, ONE, tuple(trace.regions), starts)
    for identity in [*others, *(origin.source for origin in written.origins)]:
        _add_note(identity, note)
        for region in trace.regions:
            region.missed_a_write[identity] = None
    for origin in written.origins:
        _note_slices_overwritten(trace, origin.source, origin.box, origin.rank_and_sizes, written)
    return note


def note_augmented_assignment(target: "Tensor", result: "Tensor", symbol: str) -> None:
    trace = current()
    if trace is None or target._is_number:
        return
    own = _sharing_of(target._state.identity)
    message = (
        f"`{symbol}=` made a new tensor and left the old one as it was, where NumPy and PyTorch "
        f"change it in place; write `t[:] = t {symbol} v` for that, or else `t = t {symbol} v`"
    )
    names = _names_of(target)
    slices = [
        part for name in names if name.sharing for known in name.sharing.slices if (part := known())
    ]
    own.last_read = now()
    note = _note_lost_write(trace, own, [*names, *slices], message)
    _sharing_of(result._state.identity).caused = [*own.caused[-_MOST:], note]


def note_write(trace: Trace, target: "Tensor", value: "Tensor | None", box: Box | None) -> None:
    """`box` is the part that is written. None stands for a part that is not known, or for all."""
    stored = value._state.identity if value is not None else None
    if own := target._state.identity.sharing:
        if stored and stored.sharing:
            own.notes = [note for note in own.notes if note not in stored.sharing.caused]
        if own.origins:
            message = (
                "this writes to a slice, which is a copy, so the tensor that it came from is left "
                "as it was; store into that tensor with one subscript, as in `out[1, 0:2] = v`"
            )
            note = _note_lost_write(trace, own, [], message)
            own.caused = [*own.caused[-_MOST:], note]
    for name in _names_of(target):
        if name.sharing and name.sharing.slices:
            _note_slices_overwritten(
                trace, name, box or [], str(target.shape), stored.sharing if stored else None
            )


def _note_slices_overwritten(
    trace: Trace, source: Identity, box: Box, rank_and_sizes: str, spared: Sharing | None
) -> None:
    for known in list(_sharing_of(source).slices):
        part = known()
        for origin in _origins_of(part) if part and part.sharing is not spared else ():
            if part and origin.source is source:
                is_comparable = origin.rank_and_sizes == rank_and_sizes
                _note_overwritten(trace, part, origin, box if is_comparable else [])


def _note_overwritten(trace: Trace, part: Identity, origin: _Origin, written: Box) -> None:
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
    if identity.sharing:
        identity.sharing.last_read = now()
        for note in identity.sharing.notes:
            note.give(trace)


def give_notes_of_loop(trace: Trace, body: Region) -> None:
    """For a loop that has just ended. Its next step would have read what one step failed to write,
    unless each step writes a slice of its own."""
    for identity in body.missed_a_write:
        sharing = _sharing_of(identity)
        for note in sharing.notes if identity.born < body.start < sharing.last_read else ():
            if body in note.regions and all(map(trace.builder.in_scope, note.starts)):
                replace(note, condition=ONE.less(body.condition)).give(trace)


def lines_of_notes(identity: Identity) -> list[str]:
    notes = identity.sharing.notes if identity.sharing else []
    return [
        "{}:{}: {}".format(*note.line, note.message) for note in notes if not note.is_set_aside()
    ]


def withdraw_notes(identity: Identity, trace: Trace) -> None:
    """For a tensor that is overwritten whole, so that it no longer matters what it missed. A write
    inside a loop or a branch may not happen, so it answers only for what happened there."""
    if identity.sharing:
        here = tuple(trace.regions)
        identity.sharing.notes = [
            n for n in identity.sharing.notes if n.regions[: len(here)] != here
        ]


def legacy_of(identity: Identity) -> Sharing | None:
    """What a copy that a loop or a branch makes of a tensor takes over from it."""
    own = identity.sharing
    if own is None or not (own.notes or own.origins):
        return None
    notes = [replace(note, regions=()) for note in own.notes if not note.is_set_aside()]
    return Sharing(notes, origins=list(own.origins))


def inherit(identity: Identity, legacy: Sharing, copies: dict[Identity, list[Identity]]) -> None:
    """`copies` has those that were made along with this one. A slice's source may be among them."""
    for note in legacy.notes:
        _add_note(identity, note)
    origins = [
        replace(origin, source=source)
        for origin in legacy.origins
        for source in (*copies.get(origin.source, ()), origin.source)
        if source is not identity
    ]
    for origin in origins[: _MOST - len(_origins_of(identity))]:
        _add_origin(identity, origin)
