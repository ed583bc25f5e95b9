"""Run-time control flow: `loop`, and the hooks through which staged code reaches it."""

import builtins
import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NoReturn, TypeVar

from tilewright import _options, _scalars, _staging
from tilewright._branches import RunTimeBranch
from tilewright._loops import RunTimeLoop
from tilewright._regions import variables_of
from tilewright._scalars import Integer, SymbolicScalar, ceildiv, to_index, to_int
from tilewright._trace import current, error, trace_for

MOST_UNROLLED = 1_000_000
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

    def __iter__(self) -> NoReturn:
        raise error(
            "loop",
            "this must be the subject of a `for` statement, in a function whose source "
            "can be read (and has not been edited since it was loaded)",
        )

    def trips(self) -> Integer:
        forward = ceildiv(_scalars.max(self.stop - self.start, 0), _scalars.max(self.step, 1))
        backward = ceildiv(_scalars.max(self.start - self.stop, 0), _scalars.max(-self.step, 1))
        return (self.step > 0) * forward + (self.step < 0) * backward

    def passes(self, closure: Callable[..., object], read_first: tuple[str, ...]) -> Iterator[Any]:
        done: Integer = 0
        for factor in self.factors or (1,):
            trips = _scalars.max(self.trips() - done, 0) // factor
            for counter in self._counters(trips, closure, read_first):
                index = LoopIndex(self.start + (done + counter * factor) * self.step, self)
                yield (index, factor) if self.factors else index
            done = done + trips * factor

    def _counters(
        self, trips: Integer, closure: Callable[..., object], read_first: tuple[str, ...]
    ) -> Iterator[Integer]:
        if isinstance(trips, int) and (trips == 1 or (trips == 0 and len(self.factors) > 1)):
            settings = _options.current()
            yield from range(trips)
            _options.restore(settings)
        else:
            tracer = RunTimeLoop(trace_for("loop"), variables_of(closure), read_first)
            yield from map(
                SymbolicScalar,
                tracer.passes(to_index("loop", trips), self.parallel, len(self.factors) > 1),
            )


def loop(*bounds: Integer, parallel: bool = False, **hints: object) -> Loop:
    """A run-time loop over `range(*bounds)`, whose index is a SymbolicScalar.

    `parallel=True` promises that no iteration touches a part of an argument that another writes.
    """
    if named := sorted(hints.keys() & {"start", "stop", "end", "step"}):
        raise error("loop", f"'{named[0]}' must be passed by position, as for range")
    if not 1 <= len(bounds) <= 3:
        raise error("loop", f"takes a stop, or a start, a stop and perhaps a step, not {bounds}")
    given = [_scalars.from_index(to_index("loop", bound)) for bound in bounds]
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
    return (bounds.step > 0) * (beyond >= 0) + (bounds.step < 0) * (beyond <= 0)


def cond(condition: _T) -> _T:
    """The condition itself. A plain `if` does the same."""
    return condition


class _BuildTimeBranch:
    def __init__(self, taken: bool) -> None:
        self._taken = taken

    def then(self) -> bool:
        return self._taken

    def otherwise(self) -> bool:
        return not self._taken

    def end(self) -> None:
        pass


def _symbolic(
    builtin: Callable[..., Any], pairwise: Callable[[Any, Any], Integer]
) -> Callable[..., Any]:
    def choose(*args: Any, **keywords: Any) -> Any:
        items = args[0] if len(args) == 1 and isinstance(args[0], list | tuple) else args
        if len(items) > 1 and not keywords and any(isinstance(x, SymbolicScalar) for x in items):
            return functools.reduce(pairwise, items)
        return builtin(*args, **keywords)

    return choose


class _Hooks:
    """What `_staging` makes a function call."""

    _min = staticmethod(_symbolic(builtins.min, _scalars.min))
    _max = staticmethod(_symbolic(builtins.max, _scalars.max))

    def callee(self, function: Any) -> Any:
        if function is builtins.min or function is builtins.max:
            return self._min if function is builtins.min else self._max
        return _staging.stage(function, self)

    def step(self, item: _T) -> _T:
        if trace := current():
            trace.unrolled += 1
            if trace.unrolled > MOST_UNROLLED:
                raise error(
                    "loop",
                    f"Python's loops have run {MOST_UNROLLED:,} times while the kernel "
                    "was built, and may never end; they are unrolled, so use `loop` for a long one",
                )
        return item

    def unroll(self, items: Iterable[_T]) -> Iterator[_T]:
        return map(self.step, items)

    def iterate(
        self, items: Any, closure: Callable[..., object], read_first: tuple[str, ...], escape: str
    ) -> Iterator[Any]:
        if not isinstance(items, Loop):
            return self.unroll(items)
        if escape:
            raise error("loop", f"`{escape}` cannot leave a run-time loop")
        return items.passes(closure, read_first)

    def branch(
        self, condition: object, closure: Callable[..., object], read_first: object, escape: str
    ) -> _BuildTimeBranch | RunTimeBranch:
        if not isinstance(condition, SymbolicScalar) or condition.is_concrete():
            return _BuildTimeBranch(bool(condition))
        if escape:
            raise error(
                "if",
                f"`{escape}` cannot leave a run-time branch, "
                f"and {condition!r} is known only at run time",
            )
        return RunTimeBranch(trace_for("if"), condition._index, variables_of(closure))


HOOKS = _Hooks()
