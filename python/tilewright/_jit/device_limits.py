"""Finds the limits of an Ascend chip that a kernel's tile shapes break."""

import contextlib
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from tilewright import _native
from tilewright._language.enums import ReLuType
from tilewright._language.events import EVENTS, Event, recording

REPORTING_VARIABLE = "TILEWRIGHT_LIMITS"


@dataclass(frozen=True)
class BrokenLimit:
    """A limit of the chip that an operation breaks. Tilewright's own results are unaffected."""

    file: str
    line: int
    operation: str
    rule: str
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: warning: {self.operation}: {self.message} [{self.rule}]"


Finding = BrokenLimit
"""BrokenLimit's name in the first release, which programs and pickles still use."""


def _vector_breaches(event: Event, chip: str) -> list[_native.Breach]:
    tile = event.settings.get("vec_tile_shapes") or []
    is_known = all(isinstance(size, int) and abs(size) < 2**63 for size in tile)
    operation = _native.VectorOperation(
        event.operation, event.inputs, event.output, event.details.get("axis", -1)
    )
    return _native.check_vector_limits(operation, tile if is_known else None, chip)


def _cube_breaches(event: Event, chip: str) -> list[_native.Breach]:
    tiles, extras = event.settings.get("cube_tile_shapes"), event.details["extras"]
    operation = _native.CubeOperation(
        event.inputs[0],
        event.inputs[1],
        event.output_dtype,
        transposes_a=event.details["a_trans"],
        has_bias=extras.get("bias_tensor") is not None,
        has_column_scales=extras.get("scale_tensor") is not None,
        has_scale_or_relu=bool(extras.get("scale")) or extras.get("relu_type") is ReLuType.RELU,
        has_matrix_size="matrix_size" in event.settings,
    )
    given = _native.CubeTiles(tiles[0], tiles[1], tiles[2], tiles[-1]) if tiles else None
    return _native.check_cube_limits(operation, given, chip)


def broken_limits(events: list[Event], chip: str) -> list[BrokenLimit]:
    """Lists each limit once for each source line, however many operations there break it."""
    found: dict[object, BrokenLimit] = {}
    for event in events:
        breaches = _cube_breaches if event.operation == "matmul" else _vector_breaches
        for rule, message in ((one.rule, one.message) for one in breaches(event, chip)):
            key = (event.file, event.line, rule, message if rule.startswith("cube") else "")
            found.setdefault(
                key, BrokenLimit(event.file, event.line, event.operation, rule, message)
            )
    return list(found.values())


_reported: set[BrokenLimit] = set()


@contextlib.contextmanager
def reporting_limits(chip: str) -> Iterator[None]:
    """If the environment asks for it, prints the limits that a trace in the block breaks."""
    if os.environ.get(REPORTING_VARIABLE, "0") in ("", "0") or EVENTS.get() is not None:
        yield
        return
    events: list[Event] = []
    with recording(events):
        yield
    for limit in broken_limits(events, chip):
        if limit not in _reported:
            _reported.add(limit)
            print(limit, file=sys.stderr)
