"""Reads the launches that TILEWRIGHT_RECORD saves. docs/repositories.md describes the files."""

import json
import operator
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tilewright import _native
from tilewright._chip.op_call import DTYPES, Array, Call

_VERSION = 1
_NUMBERS = {one.name: one.number for one in _native.vendor_types()}
_FLAGS = ("-I", "-D", "-U", "-isystem", "-iquote", "-idirafter")


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{value!r} is not a string")
    return value


def _tensor(stored: dict[str, Any]) -> tuple[int, tuple[int, ...], str]:
    if stored["dtype"] not in _NUMBERS:
        raise ValueError(f"there is no dtype {stored['dtype']!r}")
    shape = tuple(map(operator.index, stored["shape"]))
    return _NUMBERS[stored["dtype"]], shape, Path(stored["file"]).name


class Recording:
    """One saved launch: its operator, chip, compiler flags, attributes and tensors."""

    def __init__(self, path: Path) -> None:
        self.path = path.parent if path.name == "launch.json" else path
        try:
            stored = json.loads(
                (self.path / "launch.json").read_bytes().decode("utf-8-sig", "surrogateescape")
            )
            if stored["version"] != _VERSION:
                raise ValueError(f"its version is {stored['version']!r}, and this reads {_VERSION}")
            self.type = _text(stored["type"])
            self.folder = _text(stored["folder"])
            self.chip = _text(stored["chip"])
            self.flags: list[str] = [flag for flag in stored["flags"] if flag.startswith(_FLAGS)]
            self.attributes: list[Any] = [*stored["attributes"]]
            self.tensors = [[*map(_tensor, some)] for some in stored["tensors"]]
            """For each parameter, the dtype, the shape and the file of each of its tensors."""
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise self._damaged(error) from error

    def _damaged(self, error: Exception) -> _native.UserError:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        return _native.UserError(f"cannot read the recording '{self.path}': {cause}")

    def arrays(self) -> list[list[Array]]:
        """New copies of the tensors, as they were before the launch."""
        try:
            names = {name for some in self.tensors for *_, name in some}
            memory = {name: np.fromfile(self.path / name, np.uint8) for name in names}
            return [
                [memory[name].view(DTYPES[dtype]).reshape(shape) for dtype, shape, name in some]
                for some in self.tensors
            ]
        except (OSError, ValueError, KeyError) as error:
            raise self._damaged(error) from error

    def row_among(self, rows: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
        """The first of an operator's dtype rows that the tensors fit."""
        for row in rows:
            if len(row) == len(self.tensors) and all(
                some[0][0] == dtype for some, dtype in zip(self.tensors, row, strict=True) if some
            ):
                return row
        raise _native.UserError(f"{self.type} no longer takes what '{self.path}' recorded")

    def call(self, op: _native.Op) -> Call:
        self.row_among([tuple(row) for row in op.definition.rows])
        return Call(op, self.arrays(), self.attributes)


def recordings_in(folder: Path, type_: str) -> list[Recording]:
    """The recordings of the operator `type_` in or below `folder`.

    A folder whose name starts with a dot is still being written, and is skipped.
    """
    files = [file for file in folder.rglob("launch.json") if not file.parent.name.startswith(".")]
    return [one for one in map(Recording, sorted(files)) if one.type == type_]
