"""Traces the arms of a run-time `if`."""

from tilewright import _native
from tilewright._flow.aliases import Aliases, same_on_every_path
from tilewright._flow.forms import (
    Edge,
    Form,
    Joiner,
    Lost,
    Unset,
    needs_memory,
)
from tilewright._flow.places import Place
from tilewright._flow.regions import Block, Pass, Surroundings
from tilewright._flow.slots import Slots
from tilewright._flow.snapshots import AnyPlace, Snapshots
from tilewright._language.scalars import ONE, negation
from tilewright._language.trace import Region, Status, Trace, builder_for
from tilewright._language.unusable import IsNone, Unusable
from tilewright._native import Index


class RunTimeBranch:
    """Both arms are traced, and then each saves what either changed."""

    def __init__(
        self, trace: Trace, condition: Index, block: Block, edge: Edge = Edge.AFTER_BRANCH
    ) -> None:
        self._trace, self._conditions, self._edge = trace, [condition, negation(condition)], edge
        self._around = Surroundings(trace, block)
        self._arms: list[Pass] = []

    def _assume(self, arm: int | None) -> None:
        """Applies what the condition tells of Python's values in an arm, or in neither."""

    def then(self) -> bool:
        self._assume(len(self._arms))
        self._trace.builder.enter(_native.Scope())
        self._arms.append(
            Pass(self._around, Region(self._conditions[len(self._arms)], self._around.camera))
        )
        return True

    def otherwise(self) -> bool:
        self._arms[0].end()
        return self.then()

    def end(self) -> None:
        self._arms[1].end()
        builder = builder_for("if")
        places = list(dict.fromkeys(place for arm in self._arms for place in arm.changed))
        aliases = Aliases(self._around.start)
        paths: list[Snapshots] = []
        for arm in self._arms:
            self._assume(len(paths))
            with arm.resumed():
                paths.append(self._around.take(places))
                aliases.note_path(paths[-1])
        self._assume(None)
        # Around a loop, it is the second arm that skips it.
        earlier, later = paths if self._edge is Edge.AFTER_BRANCH else paths[::-1]
        forms = {
            place: Joiner(builder, self._edge, place.name).join(
                earlier[place].form, later[place].form
            )
            for place in places
        }
        for place in places:
            self._note_if_unset(place, earlier[place].form, later[place].form)
        slots = self._merge(forms, paths)
        for arm in self._arms:
            arm.region.finish(Status.DONE)
        slots.restore(aliases, same_on_every_path(*paths))

    def _note_if_unset(self, place: AnyPlace, *forms: Form) -> None:
        given = [form for form in forms if not isinstance(form, Unset)]
        if len(given) == 1 and isinstance(place, Place):
            if place.holder.has_optional_keys:
                self._around.note_unsure_key(place)
            note_left_unset(self._trace, place, given[0])

    def _merge(self, forms: dict[AnyPlace, Form], paths: list[Snapshots]) -> Slots:
        region = self._trace.innermost_loop()
        slots = Slots(self._trace, forms, region.loop.slots if region and region.loop else None)
        for arm, snapshots in zip(self._arms, paths, strict=True):
            with arm.resumed():
                slots.save(snapshots)
        self._trace.builder.add_branch(self._conditions[0], *(arm.scope for arm in self._arms))
        return slots


class UnknownBranch(RunTimeBranch):
    """An `if` whose condition is Unusable. It is accepted if it does not matter which arm runs,
    as when it only guards a message, or fills a cache with what may be there already."""

    def __init__(self, trace: Trace, condition: Unusable, block: Block) -> None:
        super().__init__(trace, ONE, block)
        self._unknown, self._writes = condition, trace.writes

    def _assume(self, arm: int | None) -> None:
        if isinstance(self._unknown, IsNone):
            self._unknown.item.is_found = arm == self._unknown.found_in

    def _merge(self, forms: dict[AnyPlace, Form], paths: list[Snapshots]) -> Slots:
        if self._trace.writes != self._writes:
            self._unknown._refuse()
        lost = Lost(self._unknown._reason)
        return Slots(
            self._trace,
            {place: lost if needs_memory(form) else form for place, form in forms.items()},
        )


def note_left_unset(trace: Trace, place: Place, given: Form) -> None:
    """Tells the loops around that a path leaves a variable as their last step left it."""
    for region in trace.regions:
        if region.loop:
            region.loop.left_unset[place] = given
