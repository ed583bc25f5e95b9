"""The kernel that is being built, and the line of the user's source that is building it."""

import contextlib
import enum
import itertools
import os
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType
from typing import TYPE_CHECKING, Any

from tilewright import _native

if TYPE_CHECKING:
    from tilewright._language.state import Identity, State
    from tilewright._language.tensor import Tensor

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep  # noqa: PTH120


# Orders the making and the reading of tensors against the starts of regions. The odd times
# are left free for `Tensor._backdate`.
now = itertools.count(2, 2).__next__


class Status(enum.Enum):
    OPEN = enum.auto()
    # What it did is undone for now, as for the first arm of a branch while the second is traced.
    SET_ASIDE = enum.auto()
    DISCARDED = enum.auto()  # It was a trace of a loop's body, and not the last.
    DONE = enum.auto()


@dataclass(eq=False)
class Region:
    """The body of a run-time loop, or an arm of a run-time `if`, while it is being traced."""

    condition: _native.Index  # It runs unless this is zero. For a loop, it is the number of steps.
    # These two belong to `_flow`: its Camera, and its RunTimeLoop if this is the body of one.
    camera: Any
    loop: Any = None
    start: int = field(default_factory=now)
    status: Status = Status.OPEN
    # The older tensors that it has changed, by id, each with its state from before.
    changed: dict[int, tuple["Tensor", "State"]] = field(default_factory=dict)
    given_storage: list["Tensor"] = field(default_factory=list)
    missed_a_write: dict["Identity", None] = field(default_factory=dict)  # See `sharing.py`.

    def finish(self, status: Status) -> None:
        """The tensors that were made in it still refer to it, so it lets go of all the others."""
        self.status, self.loop = status, None
        del self.camera, self.changed, self.given_storage, self.missed_a_write


@dataclass(eq=False)
class Trace:
    builder: _native.Builder
    stage: Callable[[Any], Any]  # Gives a function run-time control flow.
    carrying: Any  # The state that `_flow` keeps for the whole kernel, a Carrying.
    eager: _native.EagerCall | None = None  # Set if each operation runs as it is traced.
    regions: list[Region] = field(default_factory=list)
    number: int = field(default_factory=now)  # No other build has it.
    unrolled: int = 0  # Iterations of Python's own loops.
    writes: int = 0
    argument_writes: int = 0
    named_sizes: dict[str, _native.Index] = field(default_factory=dict)

    def innermost_loop(self) -> Region | None:
        return next((region for region in reversed(self.regions) if region.loop), None)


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


def is_called_by_user() -> bool:
    """Whether the function that asks this was called from outside this package."""
    return not sys._getframe(2).f_code.co_filename.startswith(_PACKAGE)


def error(operation: str, message: str) -> _native.UserError:
    frame = user_frame()
    return _native.UserError(f"{frame.f_code.co_filename}:{frame.f_lineno}: {operation}: {message}")


def trace_for(operation: str) -> Trace:
    """The trace, with its builder told which line the operation is on."""
    trace = _current.get()
    if trace is None:
        raise error(operation, "this can be used only inside a kernel, a function marked @jit")
    frame = user_frame()
    trace.builder.locate(frame.f_code.co_filename, frame.f_lineno)
    return trace


def builder_for(operation: str) -> _native.Builder:
    return trace_for(operation).builder


def warn_if(condition: _native.Index, message: str) -> None:
    """Warns on the user's line, in any run that gets there with a `condition` that is not zero."""
    if condition.constant() != 0 and _current.get() is not None:
        builder_for("warn").warn_if(condition, message)
