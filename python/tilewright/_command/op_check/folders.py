"""Checks every dtype row of each operator in some folders, and prints the results."""

import os
import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import click
import numpy as np

from tilewright import _native
from tilewright._chip.op_call import DTYPES
from tilewright._chip.op_folder import OperatorFolder
from tilewright._chip.operator import load_library
from tilewright._chip.recording import Recording, recordings_in
from tilewright._chip.report import Tiling
from tilewright._chip.settings import compiler_flags
from tilewright._command.op_check.faults import Outcome, distinct_faults, doubts, run_cases
from tilewright._command.op_check.isolation import Death, each_isolated, isolated
from tilewright._command.op_check.settings import Case, Settings, spell_row
from tilewright._command.op_check.shapes import Cases, Explorer, shrink
from tilewright._command.op_check.trial import Trial

_MAX_FAULTS_EXPLAINED = 8
_MAX_LINES = 40
Row = tuple[int, ...]


@dataclass
class _Summary:
    operator: str
    result: str
    chip: str = ""
    rows: int = 0
    counts: Counter[str] = field(default_factory=Counter)

    def cells(self) -> list[str]:
        figures = [
            self.rows,
            *(self.counts[kind] for kind in ("passed", "refused", "failed", "warnings")),
        ]
        return [self.operator, self.chip, *map(str, figures), self.result]


def _say(text: str, depth: int = 0) -> None:
    lines = text.splitlines()
    if len(lines) > _MAX_LINES:
        lines[_MAX_LINES:] = [f"... and {len(lines) - _MAX_LINES} more lines"]
    click.echo(textwrap.indent("\n".join(lines), "  " * depth))


def _spell_tiling(tiling: Tiling) -> str:
    words = np.frombuffer(tiling.data + bytes(-len(tiling.data) % 4), np.uint32)
    return (
        f"tiling: key {tiling.key}, blocks {tiling.blocks}, workspace {tiling.workspace},"
        f" {len(tiling.data)} bytes of data, as 32-bit words: {' '.join(map(str, words))}"
    )


def _recorded_cases(recordings: Sequence[Recording], trial: Trial, row: Row) -> Cases:
    for one in recordings:
        shapes = tuple(some[0][1] if some else None for some in one.tensors[: len(trial.inputs)])
        yield Case(row, shapes, trial.settings.values or "recorded", recording=one.path)


class _OperatorCheck:
    def __init__(
        self, path: str, folder: OperatorFolder, settings: Settings, recordings: list[Recording]
    ) -> None:
        self.path = path
        self.folder = folder
        self.settings = settings
        self.recordings = recordings
        flags = compiler_flags(None, settings.include)
        flags += [f"-D{macro}" for macro in settings.defines]
        flags += recordings[0].flags if recordings else []
        self.trial = Trial(load_library(folder, flags), folder.path, settings)
        self.outcomes: list[Outcome] = []

    def _cases_by_row(self) -> dict[Row, Cases]:
        rows = list(dict.fromkeys(map(tuple, self.trial.definition.rows)))
        if not self.recordings:
            return {row: Explorer(self.trial, row).cases() for row in rows}
        recorded: dict[Row, list[Recording]] = {}
        for one in self.recordings:
            recorded.setdefault(one.row_among(rows), []).append(one)
        return {row: _recorded_cases(some, self.trial, row) for row, some in recorded.items()}

    def run(self) -> _Summary:
        cases = self._cases_by_row()
        rows = [row for row in cases if self.settings.wants(row)]
        if not rows:
            raise _native.UserError("no row has the dtypes that --dtype asks for")
        for row in [row for row in rows if not DTYPES.keys() >= set(row)]:
            _say(f"{spell_row(row)}: skipped, since NumPy lacks a dtype", 1)
            rows.remove(row)
        works = [partial(run_cases, self.trial, cases[row]) for row in rows]
        for done, (index, outcomes) in enumerate(
            each_isolated(works, len(os.sched_getaffinity(0))), 1
        ):
            if isinstance(outcomes, Death):
                raise _native.UserError(outcomes.cause)
            self._show_row(f"[{done}/{len(rows)}] {spell_row(rows[index])}", outcomes)
            self.outcomes += outcomes
        self.outcomes.sort(key=lambda outcome: rows.index(outcome.case.row))
        return self._conclude(len(rows))

    def _show_row(self, label: str, outcomes: list[Outcome]) -> None:
        counts = Counter(one.verdict.kind for one in outcomes if not one.verdict.has_failed)
        parts = [f"{count} {kind}" for kind, count in counts.items()]
        parts += [f"FAILED ({one.verdict.kind}) on {one.case}" for one in distinct_faults(outcomes)]
        _say(f"{label}: {', '.join(parts)}", 1)
        for one in outcomes if self.settings.show_tiling else ():
            verdict = one.verdict
            _say(f"{one.case}: {verdict.kind}", 2)
            _say(_spell_tiling(verdict.tiling) if verdict.tiling else verdict.message, 3)

    def _conclude(self, rows: int) -> _Summary:
        verdicts = [one.verdict for one in self.outcomes]
        warnings = {key: text for one in verdicts for key, text in one.warnings.items()}
        for text in warnings.values():
            _say(text, 1)
        counts = Counter("failed" if one.has_failed else one.kind for one in verdicts)
        counts["warnings"] = len(warnings)
        if counts["failed"]:
            result = self._explain_faults(counts["passed"] > 0)
        elif counts["passed"]:
            result = "ok" if self.trial.reference else "ok, with no reference for the values"
            result += f", with {counts['unjudged']} not compared" if counts["unjudged"] else ""
        elif counts["unjudged"]:
            result = "FAILED: the reference"
        else:
            result = "untested: give --shape, --attr, --inputs or --recorded"
            _say(next((one.message for one in verdicts), "no case was run"), 1)
        if counts["unjudged"]:
            cause = next(one.message for one in verdicts if one.kind == "unjudged")
            _say(f"{counts['unjudged']} cases were not compared: {cause}", 1)
        return _Summary(self.trial.definition.type, result, self.folder.chip.name, rows, counts)

    def _explain_faults(self, has_passed: bool) -> str:
        """Prints each distinct fault, and returns the result for the table."""
        faults = list(distinct_faults(self.outcomes))
        reasons = [doubts(fault, self.trial, has_passed) for fault in faults]
        for fault, some in zip(faults[:_MAX_FAULTS_EXPLAINED], reasons, strict=False):
            self._explain(fault, some)
        result = "FAILED: " + ", ".join(dict.fromkeys(fault.verdict.kind for fault in faults))
        if all(one.case.values == "awkward" for one in self.outcomes if one.verdict.has_failed):
            return result + ", on awkward values only"
        return result + ", perhaps outside its domain" * all(reasons)

    def _explain(self, fault: Outcome, reasons: list[str]) -> None:
        case, verdict = fault.case, fault.verdict
        if verdict.kind not in ("build", "error") and not case.recording:
            case, verdict = shrink(case, verdict, self.trial)
        _say(f"failure ({verdict.kind}) in the row {spell_row(case.row)}, on {case}:", 1)
        _say(verdict.message, 2)
        if verdict.tiling is not None:
            _say(_spell_tiling(verdict.tiling), 2)
        if reasons:
            _say(
                f"This may only be an input outside the operator's domain: {'; '.join(reasons)}.", 2
            )
        if reasons and not case.recording:
            _say("Give real inputs with --recorded or --inputs.", 2)
        name = self.folder.type if len(self.folder.types) > 1 else None
        _say(f"repeat with: {self.settings.command_for(self.path, name, case)}", 2)


def _check_operator(path: str, type_: str, settings: Settings) -> _Summary:
    recordings = recordings_in(Path(settings.recorded), type_) if settings.recorded else []
    if settings.recorded and not recordings:
        return _Summary(type_, "untested: no launch of it is recorded")
    for other in recordings[1:]:
        if (other.chip, other.flags) != (recordings[0].chip, recordings[0].flags):
            _say(
                f"error: {recordings[0].path} and {other.path} were recorded with different chips "
                "or flags; check them from separate folders"
            )
            return _Summary(type_, "FAILED: error")
    chip = settings.chip or (recordings[0].chip if recordings else None)
    folder = OperatorFolder(path, chip, type_)
    _say(f"{path}: {type_} on the {folder.chip.name}")
    return _OperatorCheck(path, folder, settings, recordings).run()


def _check_folder(path: str, settings: Settings) -> list[_Summary]:
    try:
        folder = OperatorFolder(path, settings.chip, settings.name)
    except (_native.UserError, OSError) as error:
        _say(f"error: {error}")
        return [_Summary(path, "FAILED: error")]
    summaries = []
    for type_ in [folder.type] if folder.type else folder.types:
        summary = isolated(partial(_check_operator, path, type_, settings))
        if isinstance(summary, Death):
            _say(f"error: {summary.cause}", 1)
            summary = _Summary(type_, f"FAILED: {summary.kind}")
        summaries.append(summary)
    return summaries


def check_folders(paths: Sequence[str], settings: Settings) -> bool:
    """Checks the operators and prints a summary table. Returns False if any of them failed."""
    summaries = [summary for path in paths for summary in _check_folder(path, settings)]
    table = [["operator", "chip", "rows", "passed", "refused", "failed", "warnings", "result"]]
    table += [summary.cells() for summary in summaries]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    click.echo()
    for cells in table:
        click.echo("  ".join(map(str.ljust, cells, widths)).rstrip())
    return not any(summary.result.startswith("FAILED") for summary in summaries)
