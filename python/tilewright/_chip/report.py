"""What a launch on the core model found and did."""

import json
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Literal, NamedTuple

from tilewright import _native
from tilewright._chip.timeline import Timeline


class Note(NamedTuple):
    """Another place that a finding involves: a declaration, or the other side of a race."""

    file: str
    line: int
    message: str


@dataclass(frozen=True)
class Finding:
    """A rule that one source line broke, once or many times. `str` formats it like a compiler."""

    rule: int
    level: Literal["error", "warning"]
    file: str
    line: int
    message: str
    cores: tuple[int, ...]
    times: int
    notes: tuple[Note, ...]
    on_device: str
    fix: str
    _text: str = field(repr=False)

    def __str__(self) -> str:
        return self._text


@dataclass(frozen=True)
class CoreUsage:
    """What one core did."""

    bytes_loaded: int
    bytes_stored: int
    local_bytes: int
    full_barriers: int
    operations: Counter[str]
    """How many operations ran on each pipe, such as "V", "MTE2" or "M"."""
    calls: Counter[str]
    """How often each Ascend C function was called."""


class Traffic(NamedTuple):
    """The bytes that a launch read from and wrote to one allocation in global memory."""

    read: int
    written: int


class Tiling(NamedTuple):
    """What an operator's tiling function chose for one call."""

    key: int
    blocks: int
    workspace: int
    data: bytes


class Report:
    """The findings and the counters of one launch."""

    def __init__(self, report: _native.CoreReport) -> None:
        self._report = report

    @cached_property
    def findings(self) -> list[Finding]:
        findings = []
        for fields, text in zip(json.loads(self.json()), self._report.texts(), strict=True):
            fields["cores"] = tuple(fields["cores"])
            fields["notes"] = tuple(Note(**note) for note in fields["notes"])
            findings.append(Finding(**fields, _text=text.decode(errors="replace")))
        return findings

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.level == "error"]

    @cached_property
    def cores(self) -> list[CoreUsage]:
        cores = [CoreUsage(*figures, Counter(), Counter()) for figures in self._report.cores()]
        for core, pipe, name, count in self._report.calls():
            cores[core].operations[pipe] += count
            cores[core].calls[name] += count
        return cores

    @property
    def traffic(self) -> dict[str, Traffic]:
        """The traffic of each allocation in global memory, by a name such as "argument 1"."""
        return {
            name: Traffic(read, written) for name, read, written in sorted(self._report.traffic())
        }

    def timeline(self, rates: Mapping[str, float] | None = None) -> Timeline:
        """Estimates how the launch would go on the device. `rates` overrides some figures."""
        if not isinstance(rates := rates or {}, Mapping) or not all(
            isinstance(name, str) and isinstance(value, Real) for name, value in rates.items()
        ):
            raise _native.UserError(f"rates must map names to numbers, and is {rates!r}")
        return Timeline(self._report.timeline({name: float(rates[name]) for name in rates}))

    def json(self) -> str:
        return self._report.json().decode(errors="replace")

    def html(self) -> str:
        """The report as a self-contained HTML page."""
        return self._report.html().decode(errors="replace")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the report as HTML, or the findings as JSON if the name ends in .json."""
        file = Path(path)
        file.write_text(self.json() if file.suffix == ".json" else self.html(), encoding="utf-8")

    def __str__(self) -> str:
        return "".join(map(str, self.findings)) + self._report.summary()

    def __repr__(self) -> str:
        return f"<Report {self._report.summary()}>"


class CheckError(_native.Error):
    """A kernel broke a rule of the device. It has run, so its outputs may have changed."""

    def __init__(self, report: Report) -> None:
        super().__init__(f"the kernel would fail on the device\n{report}")
        self.report = report
