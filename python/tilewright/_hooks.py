"""What the functions that `_rewrite` has changed call as they run."""

import builtins
import functools
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar, cast

from tilewright import _scalars, _staging
from tilewright._branches import RunTimeBranch, UnknownBranch
from tilewright._control import Loop
from tilewright._regions import Block
from tilewright._scalars import Integer, SymbolicScalar, is_truth
from tilewright._state import NoneIf
from tilewright._tensor import Tensor
from tilewright._trace import current, error, trace_for, warn_if
from tilewright._unusable import Unusable

MOST_UNROLLED = 1_000_000
_T = TypeVar("_T")
# These only describe their argument, so for an Unusable one their result is Unusable too.
_DESCRIBING = frozenset(
    {
        len,
        next,
        isinstance,
        type,
        callable,
        hasattr,
        bool,
        int,
        float,
        sum,
        min,
        max,
        list,
        tuple,
        sorted,
    }
)


class _BuildTimeBranch:
    def __init__(self, taken: bool) -> None:
        self._taken = taken

    def then(self) -> bool:
        return self._taken

    def otherwise(self) -> bool:
        return not self._taken

    def end(self) -> None:
        pass


class _NoneTest(SymbolicScalar):
    """`x is None`, where x is None only if a run-time loop had no steps. An `if` can branch on
    it. Where Python needs the answer at once, the loop is taken to have run."""

    _is_truth = True

    def __init__(self, is_none: SymbolicScalar, assumed: bool) -> None:
        super().__init__(is_none == 0 if assumed else is_none != 0)
        self._is_none, self._assumed = is_none, assumed

    def negated(self) -> "_NoneTest":
        return _NoneTest(self._is_none, not self._assumed)

    def __bool__(self) -> bool:
        warn_if(
            self._is_none._index,
            "this is still None, since the run-time loop that assigns it had no steps, but the "
            "kernel was built as if it were not; test it in an `if` statement of its own",
        )
        return self._assumed


def _symbolic(
    builtin: Callable[..., Any], pairwise: Callable[[Any, Any], Integer]
) -> Callable[..., Any]:
    def choose(*args: Any, **keywords: Any) -> Any:
        items = args[0] if len(args) == 1 and isinstance(args[0], list | tuple) else args
        is_scalar = [isinstance(x, SymbolicScalar) for x in items]
        has_float = any(isinstance(x, float) for x in items)
        if len(items) > 1 and not keywords and any(is_scalar) and not has_float:
            return functools.reduce(pairwise, items)
        return builtin(*args, **keywords)

    return choose


_REPLACED: dict[Any, Any] = {
    min: _symbolic(builtins.min, _scalars.min),
    max: _symbolic(builtins.max, _scalars.max),
}


def _is_run_time(value: object) -> bool:
    return isinstance(value, SymbolicScalar) and not value.is_concrete()


class _Hooks:
    def stage(self, function: Any) -> Any:
        return _staging.stage(function, self)

    def call(self, function: Any, /, *args: Any, **keywords: Any) -> Callable[[], Any]:
        """Gives what makes the call."""
        if not callable(function):
            return function  # type: ignore[no-any-return]
        if hasattr(type(function), "cache_info") and any(
            map(_is_run_time, (*args, *keywords.values()))
        ):
            function = function.__wrapped__  # A run-time integer cannot be the key of a cache.
        trace = current()
        if trace and trace.carrying.containers and not _staging.is_users(function):
            function, args = trace.carrying.containers.guard_call(function, args)
        if type(function) in (type, types.BuiltinFunctionType) and function in _DESCRIBING:
            if args and isinstance(args[0], Unusable):
                return functools.partial(Unusable, args[0]._reason)
            function = _REPLACED.get(function, function)
        return functools.partial(self.stage(function), *args, **keywords)

    def use(self, held: Any) -> Any:
        """For a value that an expression looks into."""
        trace = current()
        return trace.carrying.containers.use(held) if trace else held

    def changed(self, container: _T) -> _T:
        """For a value whose items are about to be assigned."""
        if trace := current():
            trace.carrying.containers.note_write(container)
        return container

    def is_(self, a: object, b: object) -> Any:
        if isinstance(a, Unusable) or isinstance(b, Unusable):
            return a if isinstance(a, Unusable) else b
        trace = current()
        for one, other in ((a, b), (b, a)) if trace else ():
            if (
                other is None
                and trace
                and (missing := trace.carrying.missing_of(one))
                and missing.is_none
            ):
                is_none = SymbolicScalar(missing.condition)
                return (
                    _NoneTest(is_none, assumed=False)
                    if missing.is_none is NoneIf.LOOP_SKIPPED
                    else is_none != 0
                )
            if isinstance(other, bool) and isinstance(one, SymbolicScalar) and is_truth(one):
                return one == other  # It is a bool that a loop or a branch has carried.
            if isinstance(one, Tensor) and isinstance(other, Tensor) and one._may_be(other):
                return Unusable("whether these are one tensor depends on a run-time loop or branch")
        return a is b

    def is_not(self, a: object, b: object) -> Any:
        return self.negate(self.is_(a, b))

    def is_in(self, item: Any, container: Any) -> Any:
        if isinstance(item, Unusable) or isinstance(container, Unusable):
            return item if isinstance(item, Unusable) else container
        trace = current()
        return trace.carrying.containers.contains(container, item) if trace else item in container

    def is_not_in(self, item: Any, container: Any) -> Any:
        return self.negate(self.is_in(item, container))

    def negate(self, value: Any) -> Any:
        value = self.use(value)
        if isinstance(value, _NoneTest):
            return value.negated()
        if isinstance(value, Unusable):
            return Unusable(value._reason)
        return value == 0 if _is_run_time(value) else not value

    def asserted(self, condition: object) -> object:
        """An assertion about an effect of the build, such as a log, does not stop the kernel."""
        return isinstance(condition := self.use(condition), Unusable) or condition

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
        if not isinstance(items, Loop):
            return self.unroll(items)
        if escape:
            raise error("loop", f"`{escape}` cannot leave a run-time loop")
        return items.steps(Block(mentions, unread, replaced))

    def branch(
        self, condition: object, mentions: types.FunctionType, escape: str, raises: bool
    ) -> _BuildTimeBranch | RunTimeBranch:
        condition = self.use(condition)
        if isinstance(condition, Unusable) and not (escape or raises):
            return UnknownBranch(trace_for("if"), condition, Block(mentions))
        if not isinstance(condition, SymbolicScalar) or condition.is_concrete():
            return _BuildTimeBranch(bool(condition))
        if isinstance(condition, _NoneTest) and (escape or raises):
            return _BuildTimeBranch(bool(condition))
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
        condition = self.use(condition)
        if not _is_run_time(condition) and not isinstance(condition, Unusable):
            return then(None) if condition else otherwise(None)
        choice = None
        branch = self.branch(
            condition, cast(types.FunctionType, lambda: (choice, then, otherwise)), "", False
        )
        branch.then()
        choice = then(None)
        branch.otherwise()
        choice = otherwise(None)
        branch.end()
        return choice


HOOKS = _Hooks()
