"""One trace of the body of a run-time loop, or of an arm of a run-time `if`."""

import contextlib
import operator
import types
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from tilewright import _native
from tilewright._flow.places import UNBOUND, Holder, Path, Place, place_in
from tilewright._flow.reach import Reach
from tilewright._flow.snapshots import AnyPlace, Camera, Contents, Snapshots, contents_of
from tilewright._language import options
from tilewright._language.state import State
from tilewright._language.trace import Region, Status, Trace, now


@dataclass(frozen=True)
class Block:
    """What the source of a `for` or an `if` says about its body."""

    mentions: types.FunctionType  # Its closure and its globals are what the body can name.
    unread: tuple[str, ...] = ()  # The variables that it never reads before it has assigned them.
    replaced: tuple[str, ...] = ()  # Those of them that it always assigns.


class Surroundings:
    """The state around a loop or a branch, from the time that it is entered."""

    def __init__(self, trace: Trace, block: Block) -> None:
        self.trace, self.reach, self.start = trace, Reach(block.mentions), now()
        self.camera = Camera(trace, self.reach, self.start, self._is_outside)
        self._depth = trace.builder.depth()

    def _is_outside(self, index: _native.Index) -> bool:
        return self.trace.builder.in_outer_scopes(index, self._depth)

    def take(self, places: Iterable[AnyPlace]) -> Snapshots:
        return {place: self.camera.take(place) for place in places}

    def put_in_doubt(self, path: Path, subject: Any, **extent: Any) -> None:
        reason = (
            f"'{path.text.rstrip('.')}' was changed in a run-time loop or branch, so what it "
            "holds is not known while the kernel is built. Only the values of existing variables, "
            "items and attributes are carried"
        )
        self.trace.carrying.containers.put_in_doubt(subject, reason, **extent)

    def note_unsure_key(self, place: Place) -> None:
        self.put_in_doubt(place.holder.path, place.holder.subject, key=place.key)


class Pass:
    """One trace of a block. `end` notes what the block changed, and undoes those changes."""

    def __init__(self, surroundings: Surroundings, region: Region) -> None:
        self._around, self._trace, self.region = surroundings, surroundings.trace, region
        self._settings = options.current()
        self._after: dict[Place, Any] = {}
        self._states: dict[Contents, tuple[State, State]] = {}
        self.in_doubt: set[Path] = set()  # The paths of the containers that it put in doubt.
        containers = self._trace.carrying.containers
        self._doubted = [
            h for h in surroundings.reach.holders.values() if id(h.subject) in containers.doubts
        ]
        for iterator, _ in surroundings.reach.iterators:
            containers.iterators[id(iterator)] = iterator
        self._advanced, containers.advanced = containers.advanced, set()
        self._trace.regions.append(region)

    @property
    def changed(self) -> list[AnyPlace]:
        return [*self._after, *self._states]

    def state_before(self, place: Contents) -> State:
        return self._states[place][0]

    def end(self, also: Iterable[AnyPlace] = ()) -> None:
        """The places in `also` count as changed, even if they hold what they did at first."""
        containers = self._trace.carrying.containers
        for holder in self._around.reach.holders.values():
            keys = holder.changed_keys()
            if keys is None:
                self._note_uncarried_change(holder)
            if holder.was_reordered():
                self.in_doubt.add(holder.path)
                # Only the order is in doubt, so name a key that no dict has.
                self._around.put_in_doubt(holder.path, holder.subject, key=UNBOUND)
            self._after |= {(place := place_in(holder, key)): place.get() for key in keys or ()}
        for holder in self._doubted:
            if id(holder.subject) not in containers.doubts:  # It was cleared, on this path alone.
                self._note_uncarried_change(holder)
        for iterator, path in self._around.reach.iterators:
            if id(iterator) in containers.advanced:
                self.in_doubt.add(path)
                self._around.put_in_doubt(path, iterator)
        containers.advanced |= self._advanced
        for place, held in self._after.items():
            self._trace.carrying.remember(place, held)
        self._after |= {place: place.get() for place in also if isinstance(place, Place)}
        for tensor, old in self.region.changed.values():
            if tensor._state is not old:
                self._states[contents_of(tensor)] = old, tensor._state
        options.restore(self._settings)
        self._leave()

    def keep_all(self) -> None:
        """Ends it as if the block had been traced in place, so nothing is undone."""
        self._trace.builder.absorb(self._trace.builder.leave())
        self._trace.regions.pop()
        if self._trace.regions:  # Otherwise what it made lasts to the end of the kernel.
            self.region.finish(Status.DONE)

    def _note_uncarried_change(self, holder: Holder) -> None:
        before, holder.before = holder.before, holder.read()
        is_same = [*map(operator.is_, before.values(), holder.before.values()), False]
        self.in_doubt.add(holder.path)
        self._around.put_in_doubt(holder.path, holder.subject, unchanged=is_same.index(False))

    def keep(self, place: Place, held: Any) -> None:
        """Takes a change out of those that are carried, and leaves `held` in the place for good."""
        del self._after[place]
        place.set(held)
        place.holder.before[place.key] = held

    def is_key_change(self, place: AnyPlace) -> bool:
        """Whether the block added this key to a dict or an object, or removed it."""
        if not isinstance(place, Place) or not place.holder.has_optional_keys:
            return False
        return (place.before is UNBOUND) != (self._after[place] is UNBOUND)

    def _leave(self) -> None:
        self.scope = self._trace.builder.leave()
        self._trace.regions.pop()
        self.region.status = Status.SET_ASIDE
        for place in self._after:
            place.set(place.before)
        for contents, (old, _) in self._states.items():
            contents.tensor._state = old

    @contextlib.contextmanager
    def resumed(self) -> Iterator[None]:
        """Goes back to the end of the block, to look at what it left or to add to it."""
        self._trace.builder.enter(self.scope)
        self._trace.regions.append(self.region)
        self.region.status = Status.OPEN
        for place, held in self._after.items():
            place.set(held)
        for contents, (_, new) in self._states.items():
            contents.tensor._state = new
        yield
        self._leave()
