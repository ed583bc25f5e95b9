"""The kernel that is being built, and the line of the user's source that is building it."""

import contextlib
import itertools
import os
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from tilewright import _core

_PACKAGE = os.path.dirname(__file__) + os.sep  # noqa: PTH120


# Orders the making and the reading of tensors against the starts of regions.
now = itertools.count(1).__next__


@dataclass
class Region:
    """The body of a run-time loop, or an arm of a run-time `if`, while it is being traced."""

    start: int = field(default_factory=now)
    # The older tensors that it has changed, by id, each with a copy from before.
    changed: dict[int, tuple[Any, Any]] = field(default_factory=dict)
    given_storage: list[Any] = field(default_factory=list)
    # The variables that only one arm of a branch gave a value, and that value. After the other
    # arm, they still hold what an earlier iteration left.
    left_unset: dict[int, Any] = field(default_factory=dict)
    carried: dict[int, Any] | None = None  # For a loop, the slots that it carries things in.


@dataclass
class Trace:
    builder: _core.Builder
    stage: Callable[[Any], Any]  # Gives a function run-time control flow.
    regions: list[Region] = field(default_factory=list)
    doubts: int = 0  # How many tensors a write through another name may have missed.
    unrolled: int = 0  # Iterations of Python's own loops.
    writes_an_argument: bool = False
    named_sizes: dict[str, _core.Index] = field(default_factory=dict)


_current: ContextVar[Trace | None] = ContextVar("tilewright_trace", default=None)


@contextlib.contextmanager
def tracing(trace: Trace) -> Iterator[Trace]:
    token = _current.set(trace)
    try:
        yield trace
    finally:
        _current.reset(token)


def current() -> Trace | None:
    return _current.get()


def user_frame() -> FrameType:
    """The innermost frame that is not this package's."""
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith((_PACKAGE, contextlib.__file__)):
        frame = frame.f_back
    return frame


def error(operation: str, message: str) -> _core.UserError:
    frame = user_frame()
    return _core.UserError(f"{frame.f_code.co_filename}:{frame.f_lineno}: {operation}: {message}")


def trace_for(operation: str) -> Trace:
    """The trace, with its builder told which line the operation is on."""
    trace = _current.get()
    if trace is None:
        raise error(operation, "this can be used only inside a kernel, a function marked @jit")
    frame = user_frame()
    trace.builder.locate(frame.f_code.co_filename, frame.f_lineno)
    return trace


def builder_for(operation: str) -> _core.Builder:
    return trace_for(operation).builder
