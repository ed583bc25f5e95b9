"""The state of the kernel that is being traced, and the user's source line for messages."""

import contextlib
import difflib
import enum
import itertools
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType
from typing import TYPE_CHECKING, Any

from tilewright import _native

if TYPE_CHECKING:
    from tilewright._language.state import Identity, State
    from tilewright._language.tensor import Tensor

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep  # noqa: PTH120


# A logical clock: each call returns a later time. Comparing times tells whether a tensor was made
# or read before a region began. The times are even, which leaves the odd ones free for
# `Tensor._backdate`.
now = itertools.count(2, 2).__next__


class Status(enum.Enum):
    """How far the tracing of a Region has got."""

    OPEN = enum.auto()
    # Traced, with its changes undone for now, like the first arm of an `if` while the second is
    # traced.
    SET_ASIDE = enum.auto()
    # A trace of a loop's body that was thrown away, to trace the body again.
    DISCARDED = enum.auto()
    DONE = enum.auto()


@dataclass(eq=False)
class Region:
    """The body of a run-time loop, or an arm of a run-time `if`, while it is being traced."""

    # The region runs if this is not zero. For a loop, it is the number of steps.
    condition: _native.Index
    # These two are typed Any because this package may not import `_flow`. `camera` takes snapshots
    # of variables, and `loop` is the run-time loop that this region is the body of, if any.
    camera: Any
    loop: Any = None
    start: int = field(default_factory=now)
    status: Status = Status.OPEN
    # The outer tensors that the region has changed, by id, each with its earlier state.
    changed: dict[int, tuple["Tensor", "State"]] = field(default_factory=dict)
    # The outer tensors that were only values until a write in the region gave them a buffer.
    given_storage: list["Tensor"] = field(default_factory=list)
    # The tensors that missed a write in the region (see `sharing.py`), as an ordered set.
    missed_a_write: dict["Identity", None] = field(default_factory=dict)

    def finish(self, status: Status) -> None:
        """Sets the final status, and drops the region's references to other objects.

        Tensors made in the region keep it alive, and would otherwise keep all those objects alive
        too.
        """
        self.status, self.loop = status, None
        del self.camera, self.changed, self.given_storage, self.missed_a_write


@dataclass(eq=False)
class Trace:
    """The state of one run of a kernel's Python function."""

    builder: _native.Builder
    # Rewrites a function so that its `for` and `if` can happen at run time.
    stage: Callable[[Any], Any]
    carrying: Any  # The state that `_flow` keeps for the whole kernel, a Carrying.
    # Set in an eager call, which runs each operation at once.
    eager: _native.EagerCall | None = None
    regions: list[Region] = field(default_factory=list)  # The open ones, outermost first.
    number: int = field(default_factory=now)  # Unique to this trace.
    unrolled: int = 0  # How many steps of ordinary Python loops have been traced.
    writes: int = 0
    argument_writes: int = 0
    named_sizes: dict[str, _native.Index] = field(default_factory=dict)
    float_dtype: _native.DType = _native.DType.FP64  # That of run-time floats. See `floats.py`.
    # Whether an argument is an Array, so that the function is NumPy's or PyTorch's code.
    follows_a_library: bool = False
    # The values that `torch.is_grad_enabled()` has had when an Array of PyTorch's was read.
    gradient_modes: set[bool] = field(default_factory=set)
    # Whether it calls an autograd.Function. Gradients are disabled inside one, so `gradient_modes`
    # alone would make the kernel look like inference.
    calls_autograd: bool = False
    gradient_obstacle: _native.UserError | None = None  # Raised by a call that needs a gradient.
    # The arrays from outside that the kernel uses, by their contents. See `_arrays/constants.py`.
    constants: dict[Any, tuple[Any, _native.Buffer]] = field(default_factory=dict)
    is_from_an_early_release: bool = False  # Its kernel is written as for PyPTO 0.1.
    # Set for a recorded function, whose source is not rewritten. See `_flow/paths.py`.
    is_recorded: bool = False
    # In a recorded loop, this answers Python's `if` on a run-time condition.
    decide: Callable[[_native.Index], bool] | None = None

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
    """The innermost frame that is neither this package's nor PyTorch's."""
    frame, skipped = sys._getframe(), [_PACKAGE, contextlib.__file__]
    if "torch" in sys.modules:
        skipped.append(sys.modules["torch"].__path__[0] + os.sep)
    while frame.f_back and frame.f_code.co_filename.startswith(tuple(skipped)):
        frame = frame.f_back
    return frame


def is_called_by_user() -> bool:
    """Whether the caller of this function was itself called from outside this package."""
    return not sys._getframe(2).f_code.co_filename.startswith(_PACKAGE)


def error(operation: str, message: str) -> _native.UserError:
    frame = user_frame()
    return _native.UserError(f"{frame.f_code.co_filename}:{frame.f_lineno}: {operation}: {message}")


def trace_for(operation: str) -> Trace:
    """Returns the current trace, after giving its builder the user's current source line."""
    trace = _current.get()
    if trace is None:
        raise error(operation, "this can be used only inside a kernel, a function marked @jit")
    frame = user_frame()
    trace.builder.locate(frame.f_code.co_filename, frame.f_lineno)
    return trace


def builder_for(operation: str) -> _native.Builder:
    return trace_for(operation).builder


def warn_if(condition: _native.Index, message: str) -> None:
    """Emits a warning at the user's line, for any run that reaches it with `condition` not zero."""
    if condition.constant() != 0 and _current.get() is not None:
        builder_for("warn").warn_if(condition, message)


class UnknownNameError(_native.UserError, AttributeError):
    """A mistake in a kernel, which is also what Python raises for a missing attribute."""


def unknown_name(owner: str, name: str, known: Iterable[str]) -> UnknownNameError:
    """The error for a name that is not supported, with the nearest one that is."""
    public = [one for one in known if not one.startswith("_")]
    nearest = difflib.get_close_matches(name, public, n=1, cutoff=0.6)
    advice = f"; the nearest name that is supported is '{nearest[0]}'" if nearest else ""
    return UnknownNameError(*error(name, f"{owner} has no '{name}' in a kernel{advice}").args)
