"""Checks every dtype row of each operator in some folders, and prints the results."""

import contextlib
import os
import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import click
import numpy as np

from tilewright import _native
from tilewright._chip.op_call import DTYPES
from tilewright._chip.op_folder import OperatorFolder
from tilewright._chip.operator import load_library
from tilewright._chip.report import Tiling
from tilewright._chip.settings import compiler_flags
from tilewright._command.op_check.isolation import Death, each_isolated, isolated
from tilewright._command.op_check.settings import Case, Settings, spell_row
from tilewright._command.op_check.shapes import Explorer, shrink
from tilewright._command.op_check.trial import Trial, Verdict

_MAX_FAILURES_EXPLAINED = 3
_MAX_LINES = 40
_Results = list[tuple[Case, Verdict]]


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


def _check_row(trial: Trial, row: tuple[int, ...]) -> _Results:
    """Runs the cases of one dtype row, each only once, and stops at the first failure."""
    verdicts: dict[Case, tuple[Case, Verdict]] = {}
    cases = Explorer(trial, row).cases()
    with contextlib.suppress(StopIteration):
        case = next(cases)
        while True:
            key = replace(case, purpose="")
            if key not in verdicts:
                verdicts[key] = case, trial.run(case)
            if verdicts[key][1].has_failed:
                break
            case = cases.send(verdicts[key][1])
    return list(verdicts.values())


class _OperatorCheck:
    def __init__(self, path: str, folder: OperatorFolder, settings: Settings) -> None:
        self.path = path
        self.folder = folder
        self.settings = settings
        flags = compiler_flags(None, settings.include)
        flags += [f"-D{macro}" for macro in settings.defines]
        self.trial = Trial(load_library(folder, flags), folder.path, settings)
        self.results: _Results = []

    def run(self) -> _Summary:
        rows = [
            row
            for row in dict.fromkeys(map(tuple, self.trial.definition.rows))
            if self.settings.wants(row)
        ]
        if not rows:
            raise _native.UserError("no row has the dtypes that --dtype asks for")
        for row in [row for row in rows if not DTYPES.keys() >= set(row)]:
            _say(f"{spell_row(row)}: skipped, since NumPy lacks a dtype", 1)
            rows.remove(row)
        works = [partial(_check_row, self.trial, row) for row in rows]
        for done, (index, results) in enumerate(
            each_isolated(works, len(os.sched_getaffinity(0))), 1
        ):
            if isinstance(results, Death):
                raise _native.UserError(results.cause)
            self._show_row(f"[{done}/{len(rows)}] {spell_row(rows[index])}", results)
            self.results += results
        self.results.sort(key=lambda result: rows.index(result[0].row))
        return self._conclude(len(rows))

    def _show_row(self, label: str, results: _Results) -> None:
        counts = Counter(verdict.kind for _, verdict in results if not verdict.has_failed)
        parts = [f"{count} {kind}" for kind, count in counts.items()]
        parts += [
            f"FAILED ({verdict.kind}) on {case}" for case, verdict in results if verdict.has_failed
        ]
        _say(f"{label}: {', '.join(parts)}", 1)
        for case, verdict in results if self.settings.show_tiling else ():
            _say(f"{case}: {verdict.kind}", 2)
            _say(_spell_tiling(verdict.tiling) if verdict.tiling else verdict.message, 3)

    def _conclude(self, rows: int) -> _Summary:
        warnings = {key: text for _, one in self.results for key, text in one.warnings.items()}
        for text in warnings.values():
            _say(text, 1)
        first_of_kind: dict[str, tuple[Case, Verdict]] = {}
        for case, verdict in self.results:
            first_of_kind.setdefault(verdict.kind, (case, verdict))
        failures = [result for result in first_of_kind.values() if result[1].has_failed]
        for case, verdict in failures[:_MAX_FAILURES_EXPLAINED]:
            self._explain(case, verdict)

        counts = Counter("failed" if one.has_failed else one.kind for _, one in self.results)
        counts["warnings"] = len(warnings)
        if counts["unjudged"]:
            cause = first_of_kind["unjudged"][1].message
            _say(f"{counts['unjudged']} cases were not compared: {cause}", 1)
        if failures:
            result = "FAILED: " + ", ".join(verdict.kind for _, verdict in failures)
            if not any(one.has_failed and case.values == "mild" for case, one in self.results):
                result += ", on awkward values only"
        elif counts["passed"]:
            result = "ok" if self.trial.reference else "ok, with no reference for the values"
            result += f", with {counts['unjudged']} not compared" if counts["unjudged"] else ""
        elif counts["unjudged"]:
            result = "FAILED: the reference"
        else:
            result = "untested: give --shape, --attr or --inputs"
            _say(next((verdict.message for _, verdict in self.results), "no case was run"), 1)
        return _Summary(self.trial.definition.type, result, self.folder.chip.name, rows, counts)

    def _explain(self, case: Case, verdict: Verdict) -> None:
        if verdict.kind not in ("build", "error"):
            case, verdict = shrink(case, verdict, self.trial)
        _say(f"failure ({verdict.kind}) in the row {spell_row(case.row)}, on {case}:", 1)
        _say(verdict.message, 2)
        if verdict.tiling is not None:
            _say(_spell_tiling(verdict.tiling), 2)
        name = self.folder.type if len(self.folder.types) > 1 else None
        _say(f"repeat with: {self.settings.command_for(self.path, name, case)}", 2)


def _check_operator(path: str, type_: str, settings: Settings) -> _Summary:
    folder = OperatorFolder(path, settings.chip, type_)
    _say(f"{path}: {type_} on the {folder.chip.name}")
    return _OperatorCheck(path, folder, settings).run()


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
