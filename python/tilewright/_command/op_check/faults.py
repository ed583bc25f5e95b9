"""Runs the cases of a dtype row, and groups their failures by the fault that they show."""

import contextlib
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace

from tilewright._chip.op_call import DTYPES
from tilewright._command.op_check.settings import Case
from tilewright._command.op_check.shapes import Cases
from tilewright._command.op_check.trial import Trial, Verdict

_FATAL = ("build", "error", "hang")
"""The kinds of failure that end a row. Further cases would fail the same way, or hang too."""


@dataclass(frozen=True)
class Outcome:
    case: Case
    verdict: Verdict
    passes_on: str = ""
    """For a failure, an easier kind of values (such as "positive") with which the case passes."""

    def symptoms(self) -> set[Hashable]:
        """Two failures with the same symptoms are taken for one fault."""
        if self.verdict.errors:
            return set(self.verdict.errors)
        if self.passes_on or self.verdict.kind in _FATAL:
            return {(self.verdict.kind, self.passes_on)}
        case = self.case
        absent = tuple(shape is None for shape in case.shapes)
        return {(self.verdict.kind, case.purpose == "broadcast", case.attributes, absent)}


def run_cases(trial: Trial, cases: Cases) -> list[Outcome]:
    """Runs the cases, going on after most failures. A case that comes up twice is run once.

    A case that fails is tried again with easier values. If it passes with positive ones, the later
    cases get those too, since the same fault would otherwise hide every other.
    """
    outcomes: dict[Case, Outcome] = {}
    may_tame = trial.invents_inputs and not trial.settings.values
    usual = "mild"

    def run(case: Case) -> Outcome:
        key = replace(case, purpose="")
        if key not in outcomes:
            outcomes[key] = outcome = Outcome(case, trial.run(case))
            tamer = {"mild": "positive", "awkward": usual}.get(case.values) if may_tame else None
            if tamer and outcome.verdict.has_failed and outcome.verdict.kind not in _FATAL:
                passes = run(replace(case, values=tamer)).verdict.kind == "passed"
                outcomes[key] = replace(outcome, passes_on=tamer * passes)
        return outcomes[key]

    with contextlib.suppress(StopIteration):
        case = next(cases)
        while True:
            outcome = run(replace(case, values=usual) if case.values == "mild" else case)
            usual = outcome.passes_on or usual
            # With wrong results on the plainest case, those of the others would tell nothing new.
            is_always_wrong = outcome.case.purpose == "aligned" and not (
                outcome.passes_on or outcome.verdict.errors
            )
            if outcome.verdict.kind in _FATAL or (outcome.verdict.has_failed and is_always_wrong):
                break
            case = cases.send(outcome.verdict)
    return list(outcomes.values())


def distinct_faults(outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
    """The first failure with each symptom."""
    seen: set[Hashable] = set()
    for outcome in outcomes:
        if outcome.verdict.has_failed and not outcome.symptoms() <= seen:
            seen |= outcome.symptoms()
            yield outcome


def doubts(fault: Outcome, trial: Trial, has_passed: bool) -> list[str]:
    """Reasons why the operator may never be meant for the inputs on which it failed."""
    if fault.verdict.kind in ("build", "error"):
        return []
    if fault.case.recording:
        return ["its floats are not the recorded ones"] * (fault.case.values != "recorded")
    if not trial.invents_inputs:
        return []
    reasons = ["the same shapes pass with positive values"] * (fault.passes_on == "positive")
    if fault.verdict.is_in_domain:
        return reasons
    rows = zip(trial.inputs, fault.case.row, strict=False)
    integers = [f"'{one.name}'" for one, dtype in rows if DTYPES[dtype].kind in "iu"]
    if integers and len(trial.inputs) > 1:
        reasons.append(f"the integers in {', '.join(integers)} are random, not indices or sizes")
    if guessed := trial.guessed_attributes():
        reasons.append(f"these attributes are guesses: {', '.join(guessed)}")
    if not has_passed and not trial.settings.shapes:
        reasons.append("the shapes are guesses, and none of them passed")
    return reasons
