"""`x is None`, for an x that a run-time loop or branch may or may not have assigned."""

from tilewright._language.scalars import SymbolicScalar
from tilewright._language.state import Missing, NoneIf
from tilewright._language.trace import warn_if


class NoneTest(SymbolicScalar):
    """An `if` can branch on it. Where Python needs the answer at once, as `and` does, a loop is
    taken to have had some steps."""

    _is_truth = True

    def __init__(self, missing: Missing, *, is_negated: bool = False) -> None:
        is_none = SymbolicScalar(missing.condition)
        super().__init__(is_none == 0 if is_negated else is_none != 0)
        self._tested, self._is_negated = missing, is_negated

    @property
    def has_assumed_answer(self) -> bool:
        return self._tested.is_none is NoneIf.LOOP_SKIPPED

    def negated(self) -> "NoneTest":
        return NoneTest(self._tested, is_negated=not self._is_negated)

    def __bool__(self) -> bool:
        if not self.has_assumed_answer:
            return super().__bool__()
        warn_if(
            self._tested.condition,
            "this is still None, since the run-time loop that assigns it had no steps, but the "
            "kernel was built as if it were not; test it in an `if` statement of its own",
        )
        return self._is_negated
