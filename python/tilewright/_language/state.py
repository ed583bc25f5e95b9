"""What a traced tensor holds at one point of a kernel, and which others share it."""

import enum
import weakref
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from tilewright import _native
from tilewright._language.trace import error, now
from tilewright._native import Index

if TYPE_CHECKING:
    from tilewright._language.sharing import Sharing
    from tilewright._language.tensor import Tensor


class Identity:
    """What Python sees as one piece of memory: a tensor with its in-place reshapes.

    A name that a run-time loop or branch chose among several tensors holds a copy, with an
    identity of its own. Each identity that the name might really have is then in `may_be`.
    """

    __slots__ = ("__weakref__", "_may_be", "born", "sharing", "tensors")

    def __init__(self, born: int) -> None:
        self.born = born
        self.sharing: Sharing | None = None
        self.tensors: list[
            weakref.ref[Tensor]
        ] = []  # Listed once something else needs to find them.
        # The links are weak, so that a long row of branches does not pile them up.
        self._may_be: weakref.WeakSet[Identity] | None = None

    @property
    def may_be(self) -> list["Identity"]:
        return list(self._may_be or ())

    def link(self, other: "Identity") -> None:
        for one, another in ((self, other), (other, self)):
            if one._may_be is None:
                one._may_be = weakref.WeakSet()
            one._may_be.add(another)

    def add(self, tensor: "Tensor") -> None:
        if not any(known() is tensor for known in self.tensors):
            self.tensors.append(weakref.ref(tensor))

    def is_reachable(self) -> bool:
        return any(not tensor._has_ended for tensor in self.members())

    def members(self) -> list["Tensor"]:
        tensors = (known() for known in self.tensors)
        return [
            tensor for tensor in tensors if tensor is not None and tensor._state.identity is self
        ]


@dataclass(frozen=True)
class StandIn:
    """Marks a tensor that may really be a number, or a smaller tensor, broadcast to its shape.

    So a sum can start from 0. Element-wise arithmetic cannot tell the two apart, and any other use
    calls `expose`.
    """

    reason: str
    # A loop adds the mark here if it is exposed, and then builds its first step separately.
    exposed: "set[StandIn] | None" = field(default=None, compare=False)
    loop: int = 0  # Tells apart the marks of different loops.

    def expose(self) -> None:
        if self.exposed is None:
            raise error("control flow", self.reason)
        self.exposed.add(self)


class NoneIf(enum.IntEnum):
    """When a name that is missing holds None."""

    NEVER = 0
    LOOP_SKIPPED = 1
    ANY_PATH = 2


@dataclass(frozen=True, eq=False)
class Missing:
    """Says when a name does not hold what the kernel takes it to, since nothing assigned it."""

    condition: Index
    is_none: NoneIf
    # It holds its earlier elements, reshaped or broadcast. Doing so again gives the right result.
    has_old_elements: bool = False


MISSING_WARNING = (
    "this was to be assigned by a run-time loop or branch that did not run. It holds its earlier "
    "value converted to the new shape and dtype, or else zeros; give it a value of the same kind, "
    "shape and dtype beforehand"
)


@dataclass(eq=False)
class State:
    """A write to the whole of a tensor gives it a new state, and so loops and branches see it."""

    identity: Identity
    content: _native.Value | _native.Buffer | None = None  # None until it is first written.
    valid: list[Index] | None = None  # Of a Buffer, if it is not valid throughout.
    fault: str = ""  # Why it cannot be read.
    missing: Missing | None = None
    stand_ins: frozenset[StandIn] = frozenset()
    is_padded: bool = False  # Its valid box may be all of a smaller tensor, from `loop_unroll`.
    converts: "State | None" = None  # A state that this one only reshapes or casts.
    born: int = field(default_factory=now)  # When it got this content.
    latest_uses: tuple[int, int] = (0, 0)  # The times of the last but one, and of the last.

    def stored_in(self, memory: _native.Buffer, valid: list[Index] | None) -> "State":
        return replace(self, content=memory, valid=valid, converts=None, born=now())

    def note_use(self) -> None:
        self.latest_uses = self.latest_uses[1], now()

    def expose_stand_ins(self) -> None:
        for stand_in in self.stand_ins:
            stand_in.expose()

    def uses_since(self, time: int) -> int:
        """0, 1, or 2 for any more."""
        return sum(use > time for use in self.latest_uses)
