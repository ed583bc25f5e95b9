"""What all the run-time loops and branches of one kernel share."""

import contextlib
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

from tilewright._flow.containers import Containers
from tilewright._flow.forms import Form, Lost
from tilewright._flow.none_test import NoneTest
from tilewright._flow.places import UNBOUND, Address, Path, Place
from tilewright._language.scalars import SymbolicScalar
from tilewright._language.state import Missing
from tilewright._language.tensor import Tensor
from tilewright._language.unusable import Unusable


@dataclass(eq=False)
class Lessons:
    """What a loop's traces have shown.

    An inner loop is entered again for each trace of the loop around it. It starts from these, or
    else loops nested d deep would take 2 ** d traces. They only save time: the loop checks them.
    """

    # Keyed by a place's address, and by whether the form is that of a tensor's contents. With each
    # form goes the shape that the place had before the loop, if it held a tensor.
    forms: dict[tuple[Address, bool], tuple[Form, str | None]] = field(default_factory=dict)
    need_storage: set[Address] = field(default_factory=set)
    in_doubt: set[Path] = field(default_factory=set)
    # Set if the first step must be built apart from the others. It holds the lessons of the loop
    # over the remaining steps.
    later_steps: "Lessons | None" = None
    # Whether the first step is built apart because it adds keys to a dict, as a cache does.
    fills_a_cache: bool = False
    # In `later_steps`: the changes that the first step made and could not carry. If the later steps
    # cannot carry that place either, the error describes this first change.
    first_changes: dict[Address, Lost] = field(default_factory=dict)
    is_new: bool = True
    _inner: dict[Hashable, "Lessons"] = field(default_factory=dict)
    _entries: Counter[Hashable] = field(default_factory=Counter)

    def for_inner_loop(self, site: Hashable) -> "Lessons":
        self._entries[site] += 1
        return self._inner.setdefault((site, self._entries[site]), Lessons())


def _is_plain(held: object) -> bool:
    if type(held) in (list, tuple):
        return not any(isinstance(part, Tensor | SymbolicScalar | Unusable) for part in held)  # type: ignore[attr-defined]
    return not isinstance(held, Tensor | SymbolicScalar | Unusable)


@dataclass(eq=False)
class Carrying:
    containers: Containers = field(default_factory=Containers)
    lessons: Lessons = field(default_factory=Lessons)  # Those of the innermost loop.
    # The tuples, lists and floats that may really be None, by id.
    missing: dict[int, tuple[Any, Missing]] = field(default_factory=dict)
    _arguments: list[Tensor] = field(default_factory=list)
    _argument_numbers: dict[Hashable, int] = field(default_factory=dict)
    _plain_values: dict[Place, Any] = field(default_factory=dict)

    def number_of(self, argument: Tensor) -> int:
        """Numbers the arguments and their in-place reshapes, from 1."""
        key = argument._state.identity, str(argument.shape)
        if key not in self._argument_numbers:
            self._arguments.append(argument)
            self._argument_numbers[key] = len(self._arguments)
        return self._argument_numbers[key]

    def argument(self, number: int) -> Tensor:
        return self._arguments[number - 1]

    def missing_of(self, held: object) -> Missing | None:
        if isinstance(held, Tensor | SymbolicScalar):
            return held._state.missing if isinstance(held, Tensor) else held._missing
        return self.missing.get(id(held), (None, None))[1]

    def none_test(self, held: object) -> NoneTest | None:
        """The run-time test of `held is None`, if a loop or a branch may have left it None."""
        missing = self.missing_of(held)
        return NoneTest(missing) if missing and missing.is_none else None

    @contextlib.contextmanager
    def inside(self, lessons: Lessons) -> Iterator[None]:
        """For one trace of a loop's body."""
        outer, self.lessons = self.lessons, lessons
        lessons._entries.clear()
        yield
        self.lessons = outer

    def remember(self, place: Place, held: Any) -> None:
        if _is_plain(held):
            self._plain_values[place] = held
        elif (
            isinstance(held, SymbolicScalar)
            and place.before is not UNBOUND
            and _is_plain(place.before)
        ):
            self._plain_values.setdefault(place, place.before)

    def sample_for(self, place: Place) -> Any:
        """The last plain value of a place that is not one of the kernel's own variables."""
        return None if place.variable else self._plain_values.get(place)

    def leave_plain_values(self) -> None:
        """A counter of the user's that a loop carried must be a number again after the build."""
        for place, held in self._plain_values.items():
            left = place.get()
            if isinstance(left, SymbolicScalar) and left._sample is not None:
                place.set(type(held)(left._sample) if isinstance(held, int) else left._sample)
            elif not _is_plain(left):
                place.set(held)
