"""What the functions that `rewrite.py` has changed call as they run."""

import enum
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar, cast

from tilewright._flow import calls
from tilewright._flow.branches import RunTimeBranch, UnknownBranch
from tilewright._flow.control import Loop
from tilewright._flow.none_test import NoneTest
from tilewright._flow.regions import Block
from tilewright._language.floats import as_integer
from tilewright._language.scalars import SymbolicScalar, is_run_time, is_truth
from tilewright._language.tensor import Tensor
from tilewright._language.trace import current, error, trace_for
from tilewright._language.unusable import NO_SAMPLE, IsNone, ItemOrNone, Unusable
from tilewright._source import staging
from tilewright._source.rewrite import Raises

MOST_UNROLLED = 1_000_000
_T = TypeVar("_T")


class _BuildTimeBranch:
    def __init__(self, taken: bool) -> None:
        self._taken = taken

    def then(self) -> bool:
        return self._taken

    def otherwise(self) -> bool:
        return not self._taken

    def end(self) -> None:
        pass


def _none_test(held: object) -> NoneTest | None:
    trace = current()
    return trace.carrying.none_test(held) if trace else None


def _identity(one: object, other: object) -> Any:
    """The result of `one is other` if a loop or a branch has carried `one`, and otherwise None."""
    if other is None:
        return (
            IsNone(one, 1)
            if isinstance(one, ItemOrNone)
            else one
            if isinstance(one, Unusable)
            else _none_test(one)
        )
    if isinstance(one, Unusable):
        return one
    if isinstance(one, SymbolicScalar) and (
        (isinstance(other, bool) and is_truth(one)) or isinstance(other, enum.IntEnum)
    ):
        return one == other  # It was carried as a number.
    if isinstance(one, Tensor) and isinstance(other, Tensor) and one._may_be(other):
        return Unusable("whether these are one tensor depends on a run-time loop or branch")
    return None


class _Hooks:
    def stage(self, function: Any) -> Any:
        return staging.stage(function, self)

    def call(self, function: Any, /, *args: Any, **keywords: Any) -> Any:
        """Gives a function of no arguments that makes the call."""
        return (
            calls.prepare(self.stage, function, args, keywords) if callable(function) else function
        )

    def use(self, held: Any) -> Any:
        """For a value that an expression looks into."""
        trace = current()
        return trace.carrying.containers.use(held) if trace else held

    def changed(self, container: _T) -> _T:
        """For a value whose items are about to be assigned."""
        if trace := current():
            trace.carrying.containers.note_write(container)
        return container

    def truth(self, held: Any) -> Any:
        """For a value that is tested: something that is true when it is."""
        test = _none_test(held := self.use(held))
        if (
            test is None
            and isinstance(held, Tensor)
            and (held._compares_numbers or held._is_number)
        ):
            return as_integer(held != 0 if held._is_number else held)
        if test is None or isinstance(held, Tensor):
            return held
        if isinstance(held, SymbolicScalar):
            return (SymbolicScalar(held._known_index) != 0) & test.negated()
        return test.negated() if held else False

    def operand(self, held: Any) -> Any:
        """For an operand of `and` or `or`, which tests it and may give it back."""
        if (test := _none_test(held := self.use(held))) is not None:
            bool(test)  # It refuses, or else warns where the value is really None.
        return held

    def matched(self, subject: Any) -> Any:
        """A pattern tests identities and types, which a run-time integer would silently fail."""
        return subject.concrete() if is_run_time(subject) else self.operand(subject)

    def formatted(self, template: str, values: Any) -> Any:
        return calls.printable(template, values) % values

    def is_(self, a: object, b: object) -> Any:
        answers = (_identity(*pair) for pair in ((a, b), (b, a)))
        return next((answer for answer in answers if answer is not None), a is b)

    def is_not(self, a: object, b: object) -> Any:
        return self.negate(self.is_(a, b))

    def equals_none(self, held: Any) -> Any:
        test = _none_test(held)
        return self.use(held) == None if test is None else test  # noqa: E711

    def is_in(self, item: Any, container: Any) -> Any:
        if isinstance(item, Unusable) or isinstance(container, Unusable):
            return Unusable((item if isinstance(item, Unusable) else container)._reason)
        trace = current()
        return (
            trace.carrying.containers.contains(container, self.operand(item))
            if trace
            else item in container
        )

    def is_not_in(self, item: Any, container: Any) -> Any:
        return self.negate(self.is_in(item, container))

    def negate(self, value: Any) -> Any:
        value = self.truth(value)
        if isinstance(value, NoneTest):
            return value.negated()
        if isinstance(value, Unusable):
            return (
                IsNone(value.item, 1 - value.found_in)
                if isinstance(value, IsNone)
                else Unusable(value._reason)
            )
        return value == 0 if is_run_time(value) else not value

    def asserted(self, condition: Any) -> object:
        """An assertion about an effect of the build, such as a log, does not stop the kernel."""
        condition = self.truth(condition)
        if isinstance(condition, SymbolicScalar) and condition._sample is not None:
            return condition._sample
        return isinstance(condition, Unusable) or condition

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
        return map(self.step, self.use(items))

    def iterate(
        self,
        items: Any,
        mentions: types.FunctionType,
        unread: tuple[str, ...],
        replaced: tuple[str, ...],
        escape: str,
    ) -> Iterator[Any]:
        if isinstance(items, Loop):
            if escape:
                raise error("loop", f"`{escape}` cannot leave a run-time loop")
            return items.steps(Block(mentions, unread, replaced))
        items = self.use(items)
        if isinstance(items, Unusable) and items._sample is not NO_SAMPLE and not escape:
            return self._iterate_unknown(items, Block(mentions))
        return map(self.step, items)

    def _iterate_unknown(self, items: Unusable, block: Block) -> Iterator[Any]:
        """A loop over a log is accepted if it does not matter whether it runs at all."""
        branch, steps = UnknownBranch(trace_for("for"), items, block), 0
        branch.then()
        for item in items._sample:
            steps += 1
            yield self.step(item)
        if steps == 0:
            items._refuse()
        branch.otherwise()
        branch.end()

    def branch(
        self, condition: Any, mentions: types.FunctionType, escape: str, raises: int
    ) -> _BuildTimeBranch | RunTimeBranch:
        condition = self.truth(condition)
        if isinstance(condition, Unusable) and not (escape or raises):
            return UnknownBranch(trace_for("if"), condition, Block(mentions))
        is_assumed = (
            isinstance(condition, NoneTest) and condition.has_assumed_answer and (escape or raises)
        )
        if not is_run_time(condition) or is_assumed:
            return _BuildTimeBranch(bool(condition))
        if raises == Raises.IN_FIRST_ARM and condition._sample == 0:
            return _BuildTimeBranch(False)  # It is an assertion about a counter of the build.
        if escape:
            raise error(
                "if",
                f"`{escape}` cannot leave a run-time branch, "
                f"and {condition!r} is known only at run time",
            )
        return RunTimeBranch(trace_for("if"), condition._index, Block(mentions))

    def choose(
        self, condition: object, then: Callable[[None], Any], otherwise: Callable[[None], Any]
    ) -> Any:
        """For `a if condition else b`."""
        condition = self.truth(condition)
        if not is_run_time(condition) and not isinstance(condition, Unusable):
            return then(None) if condition else otherwise(None)
        _tilewright_result = None  # Messages call a variable of this name "the result".
        mentions = cast(types.FunctionType, lambda: (_tilewright_result, then, otherwise))
        branch = self.branch(condition, mentions, "", Raises.NEVER)
        branch.then()
        _tilewright_result = then(None)
        branch.otherwise()
        _tilewright_result = otherwise(None)
        branch.end()
        return _tilewright_result


HOOKS = _Hooks()
