"""`tilewright op replay`: runs one recorded launch by itself."""

import os
import shutil
import sys
from pathlib import Path

import click

from tilewright import _native
from tilewright._chip.op_folder import OperatorFolder
from tilewright._chip.operator import load_library
from tilewright._chip.recording import Recording
from tilewright._chip.settings import check_options


def _load(recording: Recording, folder: str | None) -> _native.Op:
    sources = OperatorFolder(folder or recording.folder, recording.chip, recording.type)
    return load_library(sources, recording.flags)


def replay(path: Path, folder: str | None, strict: bool, report: str | None) -> bool:
    """Runs the recorded launch and prints its findings. Returns False if any is an error."""
    os.environ.pop("TILEWRIGHT_RECORD", None)
    recording = Recording(path)
    call = recording.call(_load(recording, folder))
    tiling = call.tile()
    if tiling is None:
        raise _native.UserError(f"{recording.type} now launches nothing for these tensors")
    found = call.launch(tiling, check_options(True, strict, (), ()))
    click.echo(str(found))
    if report:
        found.save(report)
    return not found.errors


def debug(path: Path, folder: str | None, strict: bool, report: str | None) -> None:
    """Replaces this process with gdb, which runs the replay unoptimised and on one thread."""
    if not shutil.which("gdb"):
        raise _native.UserError("--gdb needs gdb, which is not on the PATH")
    os.environ["TILEWRIGHT_CXXFLAGS"] = os.environ.get("TILEWRIGHT_CXXFLAGS", "") + " -g -O0"
    os.environ["OMP_NUM_THREADS"] = "1"
    entry = _load(Recording(path), folder).definition.entry
    options = [
        f"--{name}={value}" for name, value in [("folder", folder), ("report", report)] if value
    ]
    program = [sys.executable, "-m", "tilewright", "op", "replay", *options, *["--strict"] * strict]
    steps = ["set breakpoint pending on", "set filename-display basename", f"tbreak {entry}", "run"]
    commands = [word for step in steps for word in ("-ex", step)]
    os.execvp("gdb", ["gdb", "-q", *commands, "--args", *program, "--", str(path)])
