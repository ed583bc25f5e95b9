"""A log of a kernel's operations, which `Kernel.check` compares with the chip's limits.

Ordinary calls keep no log.
"""

import contextlib
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from tilewright import _native
from tilewright._language.enums import TileOpFormat, native_dtype


def footprint_of(tensor: Any) -> _native.Footprint:
    """A tensor's shape, dtype and format. A size that is known only at run time becomes -1."""
    shape = [size if isinstance(size, int) else -1 for size in tensor.shape]
    return _native.Footprint(
        shape, native_dtype("check", tensor.dtype), tensor.format is TileOpFormat.TILEOP_NZ
    )


@dataclass(frozen=True)
class Event:
    """One operation of a kernel, with the options (such as tile shapes) that were in force."""

    file: str
    line: int
    operation: str
    inputs: list[_native.Footprint]
    output: _native.Footprint
    output_dtype: _native.DType
    settings: Mapping[str, Any]
    details: dict[str, Any]


EVENTS: ContextVar[list[Event] | None] = ContextVar("tilewright_events", default=None)


@contextlib.contextmanager
def recording(events: list[Event] | None) -> Iterator[None]:
    """Appends an Event to `events` for each operation in the block.

    Passing None pauses the log. An operation that is composed of others does that, because the NPU
    runs it as a single operation.
    """
    token = EVENTS.set(events)
    try:
        yield
    finally:
        EVENTS.reset(token)
