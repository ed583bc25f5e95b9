"""The uses of one state of a tensor. A loop carries only what its body needs."""

from dataclasses import dataclass, field

from tilewright._core import Index
from tilewright._trace import now


@dataclass
class Read:
    time: int = field(default_factory=now)
    # These uses would give the same if the tensor had been broadcast, or reshaped, beforehand.
    broadcast_to: list[Index] | None = None
    is_reshape: bool = False


class Reads:
    def __init__(self) -> None:
        self._all: list[Read] = []

    def note(self) -> None:
        self._all.append(Read())

    @property
    def latest(self) -> Read:
        return self._all[-1]

    def since(self, start: int) -> list[Read]:
        return [read for read in self._all if read.time > start]
