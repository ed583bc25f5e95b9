"""The record of a kernel's operations that `Kernel.check` judges. Ordinary calls keep none."""

import contextlib
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from tilewright._language.enums import DataType, TileOpFormat


@dataclass(frozen=True)
class Footprint:
    shape: list[int | None]  # None for a dynamic size.
    dtype: DataType
    format: TileOpFormat

    @classmethod
    def of(cls, tensor: Any) -> "Footprint":
        shape = [size if isinstance(size, int) else None for size in tensor.shape]
        return cls(shape, tensor.dtype, tensor.format)


@dataclass(frozen=True)
class Event:
    file: str
    line: int
    operation: str
    inputs: list[Footprint]
    output: Footprint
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
