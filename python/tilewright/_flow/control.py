"""The language's run-time loops."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from tilewright._flow import loops
from tilewright._flow.forms import Edge
from tilewright._flow.paths import UNKNOWN_BLOCK, each_path
from tilewright._flow.regions import Block
from tilewright._language import options, scalars
from tilewright._language.scalars import (
    Integer,
    SymbolicScalar,
    ceildiv,
    simplified,
    to_index,
    to_int,
)
from tilewright._language.trace import current, error, trace_for, user_frame

_T = TypeVar("_T")


class LoopIndex(SymbolicScalar):
    def __init__(self, value: Integer, loop: "Loop") -> None:
        super().__init__(value)
        self.loop = loop


@dataclass(frozen=True, eq=False)
class Loop:
    """What `loop` and `loop_unroll` give a `for` statement."""

    start: Integer
    stop: Integer
    step: Integer
    parallel: bool
    factors: tuple[int, ...] = ()  # Of `loop_unroll`, largest first.

    def __iter__(self) -> Iterator[Any]:
        trace = current()
        if trace is not None and trace.is_recorded:
            return (index for index in self.steps(UNKNOWN_BLOCK) for _ in each_path(trace))
        if trace is None or trace.eager is None:
            raise error(
                "loop",
                "this must be the subject of a `for` statement, in a function whose source "
                "can be read (and has not been edited since it was loaded)",
            )
        return self.steps(None)

    def trips(self) -> Integer:
        forward = ceildiv(scalars.max(self.stop - self.start, 0), scalars.max(self.step, 1))
        backward = ceildiv(scalars.max(self.start - self.stop, 0), scalars.max(-self.step, 1))
        return (self.step > 0) * forward + (self.step < 0) * backward

    def steps(self, block: Block | None) -> Iterator[Any]:
        """Yields the index for each trace of `block`, or for each real step of an eager call."""
        done: Integer = 0
        for factor in self.factors or (1,):
            trips = simplified(scalars.max(self.trips() - done, 0) // factor)
            for counter in self._counters(trips, block):
                index = LoopIndex(self.start + (done + counter * factor) * self.step, self)
                yield (index, factor) if self.factors else index
            done = done + trips * factor

    def _counters(self, trips: Integer, block: Block | None) -> Iterator[Integer]:
        trace = trace_for("loop")
        if isinstance(trips, int) and (trips == 1 or (trips == 0 and len(self.factors) > 1)):
            settings = options.current()
            yield from range(trips)
            options.restore(settings)
        elif trace.eager is not None:
            for step in range(trips):
                with loops.one_step(trace):
                    yield SymbolicScalar(trace.eager.count_step(step))
        elif block is not None:
            caller = user_frame().f_back
            site = block.mentions.__code__, caller and (caller.f_code, caller.f_lasti)
            after = Edge.AFTER_SMALLER_FACTOR if len(self.factors) > 1 else Edge.AFTER_LOOP
            counters = loops.counters(
                trace, block, site, to_index("loop", trips), self.parallel, after
            )
            yield from map(SymbolicScalar, counters)


def loop(*bounds: Integer, parallel: bool = False, **hints: object) -> Loop:
    """A run-time loop over `range(*bounds)`, whose index is a SymbolicScalar.

    `parallel=True` promises that no iteration touches a part of an argument that another writes.
    """
    if named := sorted(hints.keys() & {"start", "stop", "end", "step"}):
        raise error("loop", f"'{named[0]}' must be passed by position, as for range")
    if not 1 <= len(bounds) <= 3:
        raise error("loop", f"takes a stop, or a start, a stop and perhaps a step, not {bounds}")
    given = [scalars.from_index(to_index("loop", bound)) for bound in bounds]
    start, stop, step = [0, *given, 1] if len(given) == 1 else [*given, 1][:3]
    if isinstance(step, int) and not 0 < abs(step) < 2**62:
        raise error("loop", f"the step cannot be {step}")
    return Loop(start, stop, step, bool(parallel))


def loop_unroll(*bounds: Integer, unroll_list: Iterable[int] = (1,), **hints: Any) -> Loop:
    """Yields `(i, k)`, for a body that handles `k` steps from `i`. Each `k` is a Python int."""
    factors = {1, *(to_int("loop_unroll", factor) for factor in unroll_list or ())}
    if min(factors) < 1:
        raise error("loop_unroll", f"the factors must be positive, but they are {unroll_list}")
    return replace(loop(*bounds, **hints), factors=tuple(sorted(factors, reverse=True)))


def _loop_of(operation: str, index: object) -> Loop:
    if not isinstance(index, LoopIndex):
        raise error(operation, f"needs the index of a run-time loop, but got {index!r}")
    return index.loop


def is_loop_begin(index: SymbolicScalar) -> Integer:
    return index == _loop_of("is_loop_begin", index).start


def is_loop_end(index: SymbolicScalar) -> Integer:
    bounds = _loop_of("is_loop_end", index)
    beyond = index + bounds.step - bounds.stop
    return ((beyond >= 0) & (bounds.step > 0)) | ((beyond <= 0) & (bounds.step < 0))


def cond(condition: _T) -> _T:
    """The condition itself. A plain `if` does the same."""
    return condition
