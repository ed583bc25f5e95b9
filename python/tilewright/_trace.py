"""The kernel that is being built, and the line of the user's source that is building it."""

import contextlib
import os
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType

from tilewright import _core

_PACKAGE = os.path.dirname(__file__) + os.sep  # noqa: PTH120


@dataclass
class Trace:
    builder: _core.Builder
    named_sizes: dict[str, _core.Index] = field(default_factory=dict)


_current: ContextVar[Trace | None] = ContextVar("tilewright_trace", default=None)


@contextlib.contextmanager
def tracing(builder: _core.Builder) -> Iterator[Trace]:
    trace = Trace(builder)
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
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    return frame


def error(operation: str, message: str) -> _core.UserError:
    frame = user_frame()
    return _core.UserError(f"{frame.f_code.co_filename}:{frame.f_lineno}: {operation}: {message}")


def builder_for(operation: str) -> _core.Builder:
    """The builder, told which line the operation is on."""
    trace = _current.get()
    if trace is None:
        raise error(operation, "this can be used only inside a kernel, a function marked @jit")
    frame = user_frame()
    trace.builder.locate(frame.f_code.co_filename, frame.f_lineno)
    return trace.builder
