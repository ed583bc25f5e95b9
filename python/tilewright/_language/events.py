"""The record of a kernel's operations that `Kernel.check` judges. Ordinary calls keep none."""

import contextlib
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from tilewright import _native
from tilewright._language.enums import TileOpFormat, core_dtype


def footprint_of(tensor: Any) -> _native.Footprint:
    shape = [size if isinstance(size, int) else -1 for size in tensor.shape]
    return _native.Footprint(
        shape, core_dtype("check", tensor.dtype), tensor.format is TileOpFormat.TILEOP_NZ
    )


@dataclass(frozen=True)
class Event:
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
    """With None, hides the steps of what is one operation on the device."""
    token = EVENTS.set(events)
    try:
        yield
    finally:
        EVENTS.reset(token)
