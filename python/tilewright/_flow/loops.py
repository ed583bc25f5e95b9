"""Traces the body of a run-time loop.

The body is traced once from the state before the loop. Each place that it changed is then given
the form that covers both values, and the body is traced again with those places read from memory.
That is repeated until a trace changes nothing that its forms do not cover. Only that last trace is
kept, and so it is right for every step.
"""

import contextlib
import enum
from collections.abc import Hashable, Iterator

from tilewright._flow.aliases import Aliases, same_on_every_path
from tilewright._flow.branches import RunTimeBranch, note_left_unset
from tilewright._flow.carrying import Lessons
from tilewright._flow.forms import (
    Edge,
    Fixed,
    Form,
    Joiner,
    Lost,
    Parts,
    Snapshot,
    TensorForm,
    as_hint,
    is_complete,
    is_lost,
    needs_memory,
    stand_ins_of,
)
from tilewright._flow.places import UNBOUND, Address, Cell, Path, Place
from tilewright._flow.regions import Block, Pass, Surroundings
from tilewright._flow.slots import Slots
from tilewright._flow.snapshots import AnyPlace, Contents, Snapshots, contents_of
from tilewright._language import options
from tilewright._language.scalars import ONE, ZERO
from tilewright._language.sharing import give_notes_of_loop
from tilewright._language.state import StandIn
from tilewright._language.tensor import Tensor
from tilewright._language.trace import Region, Status, Trace, builder_for
from tilewright._language.unusable import Unusable
from tilewright._native import Index


def counters(
    trace: Trace, block: Block, site: Hashable, trips: Index, parallel: bool, after: Edge
) -> Iterator[Index]:
    """Yields the loop's counter once for each trace of the body.

    A loop may start from a value that its later steps do not have, such as None for a sum. Its
    first step is then built on its own, ahead of a loop over the others.
    """
    lessons = trace.carrying.lessons.for_inner_loop(site)
    if lessons.later_steps is None:
        yield from RunTimeLoop(trace, block, lessons, trips, after, may_split=True).passes(parallel)
    if lessons.later_steps is None:
        return
    runs = ZERO.less(trips)
    guard = None if runs.constant() == 1 else RunTimeBranch(trace, runs, block, after)
    if guard:
        guard.then()
    with trace.carrying.inside(lessons), one_step(trace):
        # A known counter would skip the arms that only later steps take.
        yield trace.builder.pin(ZERO) if lessons.fills_a_cache else ZERO
    others = RunTimeLoop(
        trace,
        block,
        lessons.later_steps,
        trips.sub(ONE).max(ZERO),
        Edge.AFTER_LOOP,
        may_split=False,
    )
    for counter in others.passes(parallel):
        yield counter.add(ONE)
    if guard:
        guard.otherwise()
        guard.end()


@contextlib.contextmanager
def one_step(trace: Trace) -> Iterator[None]:
    """For a step of a loop that is built by itself."""
    settings = options.current()
    trace.builder.count_unrolled_loops(1)
    try:
        yield
    finally:
        trace.builder.count_unrolled_loops(-1)
        options.restore(settings)


class _Verdict(enum.IntEnum):
    """What a trace of the body calls for. The greatest wins."""

    SETTLED = enum.auto()
    # The trace has to be made again, but what follows the loop would see the same types. So an
    # inner loop can leave that to the loop around it, and a nest takes two traces in all.
    AGAIN_SOME_TIME = enum.auto()
    AGAIN = enum.auto()
    SPLIT = enum.auto()  # The first step must be built on its own.


class RunTimeLoop:
    def __init__(
        self,
        trace: Trace,
        block: Block,
        lessons: Lessons,
        trips: Index,
        after: Edge,
        *,
        may_split: bool,
    ) -> None:
        self._trace, self._block, self._lessons = trace, block, lessons
        self._trips, self._after, self._may_split = trips, after, may_split
        self._around = Surroundings(trace, block)
        self._aliases = Aliases(self._around.start)
        # The form of each carried place at the start of a step.
        self._forms: dict[AnyPlace, Form] = {}
        self._in_doubt: set[Path] = set()
        self._exposed: set[StandIn] = set()
        # Set when an inner loop needs another trace, and has left that to this loop's next one.
        self._inner_loop_needs_trace = False
        self.slots = Slots(trace, {})
        # The variables that some path through the body does not assign, and what others give them.
        self.left_unset: dict[Place, Form] = {}

    def passes(self, parallel: bool) -> Iterator[Index]:
        trace, outer = self._trace, self._trace.innermost_loop()
        may_wait = self._lessons.is_new and outer is not None
        self._apply_lessons()
        while True:
            self._aliases.note_path(self._around.take(self._forms))
            self.slots = Slots(trace, self._forms)
            counter = trace.builder.enter_loop(parallel)
            body = Pass(self._around, Region(self._trips, self._around.camera, self))
            self.slots.restore(self._aliases, {})
            with trace.carrying.inside(self._lessons):
                yield counter
            builder_for("loop")
            body.end(also=self._forms)
            verdict, exits = self._review(body)
            if verdict is _Verdict.AGAIN_SOME_TIME and may_wait and outer and outer.loop:
                outer.loop._inner_loop_needs_trace = True
                self.slots = Slots(trace, self._forms)
                break
            if verdict is _Verdict.SETTLED:
                break
            body.region.finish(Status.DISCARDED)
            if verdict is _Verdict.SPLIT:
                self._lessons.later_steps = Lessons(first_changes=self._first_changes())
                return
        if outer is not None:
            self._record_lessons()
        self._close(body, exits)

    def _first_changes(self) -> dict[Address, Lost]:
        forms = self._forms.items()
        return {
            p.address: form for p, form in forms if isinstance(p, Place) and isinstance(form, Lost)
        }

    def _joiner(self, place: AnyPlace, *, is_hint: bool = False) -> Joiner:
        edge = Edge.AFTER_LOOP if place.variable in self._block.unread else Edge.NEXT_STEP
        return Joiner(
            self._trace.builder,
            edge,
            place.name,
            lambda reason: StandIn(reason, self._exposed, self._around.start),
            is_hint,
        )

    def _apply_lessons(self) -> None:
        lessons, reach = self._lessons, self._around.reach
        lessons.is_new = False
        for address in lessons.need_storage:
            if (place := reach.find(address)) and isinstance(tensor := place.get(), Tensor):
                self._give_storage(tensor)
        for path in lessons.in_doubt & reach.holders.keys():
            holder = reach.holders[path]
            self._around.put_in_doubt(path, holder.subject, unchanged=len(holder.before))
            self._in_doubt.add(path)
        for (address, is_content), (hint, first_shape) in lessons.forms.items():
            found = reach.find(address)
            if found is None or (is_content and not isinstance(found.get(), Tensor)):
                continue
            if found.get() is UNBOUND and not isinstance(found.holder, Cell):
                continue
            target = contents_of(found.get()) if is_content else found
            first = self._around.camera.take(target).form
            # A hint that was learnt from another starting shape could broadcast a tensor wrongly.
            if _shape_of(first) != first_shape:
                continue
            if isinstance(hint, Lost):
                self._forms |= {target: hint} if isinstance(first, Fixed | Lost) else {}
            elif is_complete(form := self._joiner(target, is_hint=True).join(first, hint)):
                self._forms[target] = form

    def _record_lessons(self) -> None:
        addresses = (
            {id(tensor): at for tensor, at in self._around.reach.places_of_tensors()}
            if any(isinstance(p, Contents) for p in self._forms)
            else {}
        )
        for place, form in self._forms.items():
            is_content = isinstance(place, Contents)
            address = (
                addresses.get(place.identity) if isinstance(place, Contents) else place.address
            )
            hint = form if isinstance(form, Lost) and not is_content else as_hint(form)
            if address and hint:
                first = self._around.camera.take(place).form
                self._lessons.forms[address, is_content] = hint, _shape_of(first)
        self._lessons.in_doubt |= self._in_doubt

    def _give_storage(self, tensor: Tensor) -> bool:
        """A tensor that is written in parts needs its memory from before the loop."""
        state = tensor._state
        if (
            tensor._is_argument
            or tensor._has_ended
            or tensor._choice
            or (state.content is None and (state.fault or tensor._declared_shape is None))
        ):
            return False
        tensor._allocate("loop")
        if tensor._state is state:
            return False
        for name in (tensor, *state.identity.members()):
            name._state.born = self._around.start - 1
            self._forms.pop(contents_of(name), None)
        self._lessons.need_storage |= {
            at for held, at in self._around.reach.places_of_tensors() if held is tensor
        }
        return True

    def _review(self, body: Pass) -> tuple[_Verdict, Snapshots]:
        """Widens the forms to cover what a trace of the body left. Also gives what that was."""
        if any([self._give_storage(tensor) for tensor in body.region.given_storage]):  # noqa: C419
            return _Verdict.AGAIN, {}
        verdicts = [self._review_containers(body), self._review_stand_ins()]
        if self._inner_loop_needs_trace:
            verdicts.append(_Verdict.AGAIN_SOME_TIME)
        self._inner_loop_needs_trace = False
        places = list(dict.fromkeys([*self._forms, *body.changed]))
        with body.resumed():
            exits = self._around.take(places)
        carried = [
            place
            for place in places
            if place in self._forms or self._is_seen_by_next_step(place, body, exits)
        ]
        for place in carried:
            verdicts.append(self._widen(place, exits[place].form))
        known_aliases = self._aliases.count()
        with body.resumed():
            self._aliases.note_path({place: exits[place] for place in self._forms})
        if self._aliases.count() != known_aliases:
            verdicts.append(_Verdict.AGAIN_SOME_TIME)
        return max(verdicts), exits

    def _review_containers(self, body: Pass) -> _Verdict:
        new_keys = [
            place
            for place in body.changed
            if isinstance(place, Place) and body.is_key_change(place)
        ]
        if self._may_split and (new_keys or self._may_catch_unbound(body)):
            self._lessons.fills_a_cache = bool(new_keys)
            return _Verdict.SPLIT
        for place in new_keys:
            self._forms.pop(place, None)
            self._around.put_in_doubt(place.holder.path, place.holder.subject)
            body.keep(place, Unusable(f"{place.name} is added or removed in a run-time loop"))
            body.in_doubt.add(place.holder.path)
        is_news = not body.in_doubt <= self._in_doubt
        self._in_doubt |= body.in_doubt
        return _Verdict.AGAIN_SOME_TIME if is_news else _Verdict.SETTLED

    def _may_catch_unbound(self, body: Pass) -> bool:
        """Whether the first step may have found out that a variable was not yet assigned."""
        can_ask = self._around.reach.mentioned & {"NameError", "UnboundLocalError", "locals"}
        return bool(can_ask) and any(
            isinstance(p, Place) and p.before is UNBOUND for p in body.changed
        )

    def _review_stand_ins(self) -> _Verdict:
        if not self._exposed:
            return _Verdict.SETTLED
        if self._may_split:
            return _Verdict.SPLIT
        for place, form in self._forms.items():
            for mark in stand_ins_of(form) & self._exposed:
                self._forms[place] = Lost(mark.reason)
        self._exposed.clear()
        return _Verdict.AGAIN

    def _is_seen_by_next_step(self, place: AnyPlace, body: Pass, exits: Snapshots) -> bool:
        """Whether a step may depend on what the step before left in a place. It errs toward yes."""
        if isinstance(place, Contents):
            return body.state_before(place).uses_since(body.region.start) > 0
        name, last = place.variable, exits[place]
        if name in self._block.replaced or (
            name in self._block.unread and isinstance(last.form, Lost)
        ):
            return False
        if place.before is UNBOUND:
            # Reading it would have failed, unless a branch or a loop passed it on.
            given = self.left_unset.get(place)
            return given is not None and not is_lost(
                Joiner(self._trace.builder, Edge.NEXT_STEP, "").join(given, last.form)
            )
        return not _is_only_converted(place.before, last, body.region.start)

    def _widen(self, place: AnyPlace, last: Form) -> _Verdict:
        was_carried = place in self._forms
        first = self._forms[place] if was_carried else self._around.camera.take(place).form
        form = self._joiner(place).join(first, last)
        if isinstance(form, Lost) and isinstance(place, Place):
            form = self._lessons.first_changes.get(place.address, form)
        self._forms[place] = form
        if form == first and (was_carried or not needs_memory(form)):
            return _Verdict.SETTLED
        if (
            self._may_split
            and is_lost(form)
            and not is_lost(first)
            and not is_lost(last)
            and _may_settle(place, first)
        ):
            return _Verdict.SPLIT
        return _Verdict.AGAIN_SOME_TIME if _are_tensors_of_one_type(first, form) else _Verdict.AGAIN

    def _close(self, body: Pass, exits: Snapshots) -> None:
        trace, builder = self._trace, self._trace.builder
        always_runs = ZERO.less(self._trips).constant() == 1
        entries = self._around.take(
            [place for place in exits if place in self._forms or not always_runs]
        )
        self.slots.save(entries)
        others: dict[AnyPlace, Form] = {}
        for place, last in exits.items():
            if always_runs:
                if place not in self._forms or not _is_plain_copy(self._forms[place], last.form):
                    others[place] = last.form
            elif place not in self._forms or not _covers(self._forms[place], entries[place].form):
                others[place] = Joiner(builder, self._after, place.name).join(
                    entries[place].form, last.form
                )
            if not always_runs and isinstance(place, Place) and place.before is UNBOUND:
                note_left_unset(trace, place, last.form)
        after = Slots(trace, others)
        aliases = Aliases(self._around.start)
        if not always_runs:
            after.save(entries)
            aliases.note_path(entries)
        with body.resumed():
            self.slots.save(exits)
            after.save(exits)
            aliases.note_path(exits)
        builder.add_loop(body.scope, self._trips)
        body.region.status = Status.DONE
        give_notes_of_loop(trace, body.region)
        body.region.finish(Status.DONE)
        self.slots.include(after)
        keys = same_on_every_path(exits) if always_runs else same_on_every_path(entries, exits)
        self.slots.restore(aliases, keys, lambda mark: mark.exposed is not self._exposed)


def _shape_of(form: Form) -> str | None:
    return form.shape_text if isinstance(form, TensorForm) else None


def _covers(carried: Form, first: Form) -> bool:
    """Whether the slot that carried a place also serves after a loop that may have no steps."""
    was_broadcast = (
        isinstance(first, TensorForm)
        and first.dtype is not None
        and isinstance(carried, TensorForm)
        and first.shape_text != carried.shape_text
    )
    return not (is_lost(carried) or (was_broadcast and stand_ins_of(carried)))


def _is_plain_copy(carried: Form, last: Form) -> bool:
    """Whether the slot that carried a tensor says as much about it as the last step does."""
    return isinstance(last, TensorForm) and not last.has_source and carried == last


def _is_only_converted(first: object, last: Snapshot, start: int) -> bool:
    """Whether the body did nothing with a tensor but reshape or cast it to another type. It then
    gives the same if each step starts from the first, as in `w = reshape(w, [1, n])`."""
    if not isinstance(first, Tensor) or not isinstance(last.form, TensorForm):
        return False
    state = last.held._state.converts
    while state is not None and state.uses_since(start) == 1:
        if state is first._state:
            return state.content is not None and not first._has_type_of(last.form)
        state = state.converts
    return False


def _may_settle(place: AnyPlace, first: Form) -> bool:
    """Whether a change that cannot be carried is worth building the first step separately for.
    One string or object in place of another, outside a variable, is more likely a log."""
    is_setting = (
        isinstance(first, Fixed)
        and first.held is not None
        and not isinstance(first.held, int | float)
    )
    return not is_setting or (isinstance(place, Place) and isinstance(place.holder, Cell))


def _are_tensors_of_one_type(narrow: Form, wide: Form) -> bool:
    if isinstance(narrow, Parts) and isinstance(wide, Parts):
        return all(map(_are_tensors_of_one_type, narrow.parts, wide.parts))
    if isinstance(narrow, TensorForm) and isinstance(wide, TensorForm):
        return (narrow.dtype, narrow.shape_text) == (wide.dtype, wide.shape_text)
    return narrow == wide and not needs_memory(wide)
