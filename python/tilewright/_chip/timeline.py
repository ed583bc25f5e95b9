"""An estimate of when the instructions of a launch would run on the device."""

import os
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from tilewright import _native

_LINES_SHOWN = 5


class Rate(NamedTuple):
    """One figure from which durations are estimated."""

    value: float
    is_guess: bool
    """If false, the vendor has published it."""
    meaning: str


class PathShare(NamedTuple):
    """The part of the critical path that one call in the source takes."""

    file: str
    line: int
    call: str
    pipe: str
    cycles: float


class Timeline:
    """The estimated timing of one launch. It has not been compared with a device."""

    def __init__(self, timeline: _native.CoreTimeline) -> None:
        self._timeline = timeline

    @property
    def cycles(self) -> float:
        """From the start of the launch until its last instruction has ended."""
        return self._timeline.cycles

    @property
    def microseconds(self) -> float:
        return self.cycles / self.rates["clock_ghz"].value / 1000

    @property
    def bound(self) -> str:
        """What limits the launch's speed.

        That is the vector unit or the cube if it is 80% busy, and otherwise the unit with most of
        the critical path. It is "memory", "vector", "cube", "scalar", "MTE1" or "FIX", or "nothing"
        if nothing ran.
        """
        return self._timeline.bound

    @property
    def is_partial(self) -> bool:
        """Whether a core ran more instructions than are recorded, so the timeline ends early."""
        return self._timeline.is_partial

    @cached_property
    def cores(self) -> dict[str, dict[str, float]]:
        """For each core that did anything, the share of the time for which each pipe was busy."""
        cores: dict[str, dict[str, float]] = defaultdict(dict)
        for core, pipe, cycles in self._timeline.lanes():
            cores[core][pipe] = cycles / self.cycles if cycles else 0.0
        return dict(cores)

    @cached_property
    def busy(self) -> dict[str, float]:
        """The share of the time for which each pipe was busy, averaged over cores that used it.

        A cube core's copies are listed apart from a vector core's, as in "cube MTE2".
        """
        shares = defaultdict(list)
        for core, pipes in self.cores.items():
            for pipe, share in pipes.items():
                is_ambiguous = core.startswith("cube") and pipe in ("S", "MTE2", "MTE3")
                shares[f"cube {pipe}" if is_ambiguous else pipe].append(share)
        return {pipe: sum(some) / len(some) for pipe, some in shares.items()}

    @cached_property
    def critical_path(self) -> list[PathShare]:
        """The calls that the launch's end waits for, with the largest share first."""
        return [
            PathShare(os.fsdecode(share[0]), *share[1:]) for share in self._timeline.critical_path()
        ]

    @cached_property
    def rates(self) -> dict[str, Rate]:
        """The figures behind the estimate, by the names that override them."""
        return {rate[0]: Rate(*rate[1:]) for rate in self._timeline.rates()}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a JSON trace that Perfetto opens."""
        Path(path).write_text(self._timeline.perfetto().decode(errors="replace"), encoding="utf-8")

    def __repr__(self) -> str:
        return f"<Timeline: an estimated {self.microseconds:.1f} us, bound by {self.bound}>"

    def __str__(self) -> str:
        lines = [
            f"{self.cycles:,.0f} cycles, or {self.microseconds:.1f} us, bound by {self.bound}",
            "busy: " + ", ".join(f"{pipe} {share:.0%}" for pipe, share in self.busy.items()),
            "critical path:",
            *(
                f"  {one.cycles / self.cycles:4.0%}  {one.file}:{one.line}: "
                f"{one.call} on {one.pipe}"
                for one in self.critical_path[:_LINES_SHOWN]
                if one.cycles
            ),
        ]
        if self.is_partial:
            lines.append(
                "Only the start of the launch is covered, as a core ran too many instructions."
            )
        return "\n".join([*lines, _native.TIMELINE_CAVEAT])
