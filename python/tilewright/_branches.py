"""Traces the arms of a run-time `if`."""

from typing import Any

from tilewright import _core
from tilewright._carry import (
    UNBOUND,
    Snapshot,
    TensorSlot,
    make_slot,
    same_type,
    snapshot,
)
from tilewright._core import Index
from tilewright._regions import Bindings, Pass, Place, Variable, restore
from tilewright._trace import Trace, builder_for


class RunTimeBranch:
    """Both arms are traced, and then each saves what either changed."""

    def __init__(self, trace: Trace, condition: Index, variables: list[Variable]) -> None:
        self._trace, self._condition, self._variables = trace, condition, variables
        self._arms: list[Pass] = []
        self._shots: list[Bindings] = []

    def then(self) -> bool:
        self._trace.builder.enter(_core.Scope())
        self._arms.append(Pass(self._trace, self._variables))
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
            restore(self._trace, place, slot, self._arms[0].region.start)

    def _memory_of(self, place: Place, shots: list[Any]) -> _core.Buffer | None:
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
