"""Run-time branches in a recorded function, whose `if` statements are Python's own.

Such an `if` runs one arm. So the body of the loop around it is run again for each combination of
outcomes, each time inside the branches that lead there. A run that meets a condition which is not
yet decided serves only to find that condition, and is thrown away.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from types import FunctionType
from typing import cast

from tilewright import _native
from tilewright._flow.branches import RunTimeBranch
from tilewright._flow.regions import Block, Pass, Surroundings
from tilewright._language.scalars import ONE
from tilewright._language.trace import Region, Status, Trace, error
from tilewright._native import Index

# Nothing is known of a recorded body's variables, so only writes to tensors are carried.
UNKNOWN_BLOCK = Block(cast(FunctionType, lambda: None))
_MOST_CONDITIONS = 8


@dataclass
class _Run:
    """One run of a loop's body. Its conditions get `outcomes` in turn, and later ones True."""

    trace: Trace
    outcomes: tuple[bool, ...]
    met: list[Index] = field(default_factory=list)
    refusal: Exception | None = None  # For the first condition that had no outcome.

    def decide(self, condition: Index) -> bool:
        same = [self.trace.builder.same(condition, earlier) for earlier in self.met]
        place = same.index(True) if any(same) else len(self.met)
        if place == len(self.met):
            self.met.append(condition)
        if place >= _MOST_CONDITIONS:
            raise error("cond", f"a recorded loop can follow at most {_MOST_CONDITIONS} conditions")
        if place >= len(self.outcomes) and self.refusal is None:
            self.refusal = error(
                "cond",
                "in a recorded function, a condition cannot depend on what its step has computed "
                "or written; use `frontend.jit`, which has no such limit",
            )
        return place >= len(self.outcomes) or self.outcomes[place]


def each_path(trace: Trace, outcomes: tuple[bool, ...] = ()) -> Iterator[None]:
    """Yields once for each run of one step's body."""
    around, run = Surroundings(trace, UNKNOWN_BLOCK), _Run(trace, outcomes)
    trace.builder.enter(_native.Scope())
    attempt = Pass(around, Region(ONE, around.camera))
    outer, trace.decide = trace.decide, run.decide
    yield
    trace.decide = outer
    if run.refusal is None:
        attempt.keep_all()
        return
    attempt.end()
    attempt.region.finish(Status.DISCARDED)
    trace.builder.absorb_reads(attempt.scope)
    condition = run.met[len(outcomes)]
    if not trace.builder.in_scope(condition):
        raise run.refusal
    branch = RunTimeBranch(trace, condition, UNKNOWN_BLOCK)
    branch.then()
    yield from each_path(trace, (*outcomes, True))
    branch.otherwise()
    yield from each_path(trace, (*outcomes, False))
    branch.end()
