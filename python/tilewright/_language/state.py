"""What a traced tensor holds at one point of a kernel, and which tensors share its memory."""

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
    """One piece of memory as the user sees it, shared by a tensor and its in-place reshapes.

    After `t = a if n > 0 else b` with a run-time `n`, `t` holds a copy with a new identity,
    although in plain Python it would be `a` or `b` itself. The identities of `a` and `b` are then
    in its `may_be`, and it is in theirs.
    """

    __slots__ = ("__weakref__", "_may_be", "born", "sharing", "tensors")

    def __init__(self, born: int) -> None:
        self.born = born
        self.sharing: Sharing | None = None
        # Filled by `add`, only once a reshape, a loop or a branch needs to find the tensors.
        self.tensors: list[weakref.ref[Tensor]] = []
        # The links are weak, so that a long sequence of branches does not accumulate dead copies.
        self._may_be: weakref.WeakSet[Identity] | None = None

    @property
    def may_be(self) -> list["Identity"]:
        return list(self._may_be or ())

    def link(self, other: "Identity") -> None:
        """Records that the two identities may be the same memory."""
        for one, another in ((self, other), (other, self)):
            if one._may_be is None:
                one._may_be = weakref.WeakSet()
            one._may_be.add(another)

    def add(self, tensor: "Tensor") -> None:
        if not any(known() is tensor for known in self.tensors):
            self.tensors.append(weakref.ref(tensor))

    def is_reachable(self) -> bool:
        """Whether the kernel can still use any tensor that has this identity."""
        return any(not tensor._has_ended for tensor in self.members())

    def members(self) -> list["Tensor"]:
        """The live tensors that were registered with `add` and still have this identity."""
        tensors = (known() for known in self.tensors)
        return [
            tensor for tensor in tensors if tensor is not None and tensor._state.identity is self
        ]


@dataclass(frozen=True)
class StandIn:
    """Marks a carried tensor that, on some path, is a number or a smaller tensor broadcast to fit.

    This is what lets `total = 0` be followed by `total = total + x` in a run-time loop: the 0 is
    carried as a tensor of zeros with the shape of `x`. Element-wise arithmetic gives the same
    result for both. Any other use, such as `total.shape`, could see the difference, and calls
    `expose`.
    """

    reason: str
    # For a loop's mark, the set that `expose` adds it to. The loop then builds its first step
    # separately. A branch has no such remedy, so its marks have None and `expose` raises an error.
    exposed: "set[StandIn] | None" = field(default=None, compare=False)
    loop: int = 0  # Tells apart the marks of different loops.

    def expose(self) -> None:
        if self.exposed is None:
            raise error("control flow", self.reason)
        self.exposed.add(self)


class NoneIf(enum.IntEnum):
    """On which paths a variable that is `Missing` holds None, as after `best = None`."""

    NEVER = 0
    LOOP_SKIPPED = 1  # Only if a loop had no steps.
    ANY_PATH = 2


@dataclass(frozen=True, eq=False)
class Missing:
    """Marks a variable whose value comes from a run-time loop or branch that may not have run.

    The kernel is built as if the assignment happened. `condition` is not zero in the runs where it
    did not, and using the variable then gives MISSING_WARNING.
    """

    condition: Index
    is_none: NoneIf
    # Whether the variable then holds its earlier elements, reshaped or broadcast. If so, reshaping
    # or broadcasting it again gives the right result, and needs no warning.
    has_old_elements: bool = False


MISSING_WARNING = (
    "this was to be assigned by a run-time loop or branch that did not run. It holds its earlier "
    "value converted to the new shape and dtype, or else zeros; give it a value of the same kind, "
    "shape and dtype beforehand"
)


@dataclass(eq=False)
class State:
    """What a tensor holds.

    Assigning to the whole of a local tensor replaces its State object. That is how run-time loops
    and branches detect the change, and how they undo it.
    """

    identity: Identity
    content: _native.Value | _native.Buffer | None = None  # None until the first write.
    valid: list[Index] | None = None  # The valid shape, if `content` is a ragged Buffer.
    fault: str = ""  # If not empty, reading the tensor raises an error with this message.
    missing: Missing | None = None
    stand_ins: frozenset[StandIn] = frozenset()
    # Set after `loop_unroll` if the tensor may hold a smaller tensor, padded to this shape.
    is_padded: bool = False
    converts: "State | None" = None  # The state that this one is a reshape or a cast of, if any.
    born: int = field(default_factory=now)  # When the tensor got this content.
    latest_uses: tuple[int, int] = (0, 0)  # The times of the last two uses, the earlier first.

    def stored_in(self, memory: _native.Buffer, valid: list[Index] | None) -> "State":
        return replace(self, content=memory, valid=valid, converts=None, born=now())

    def note_use(self) -> None:
        self.latest_uses = self.latest_uses[1], now()

    def expose_stand_ins(self) -> None:
        for stand_in in self.stand_ins:
            stand_in.expose()

    def uses_since(self, time: int) -> int:
        """How often the state was used after `time`: 0, 1, or 2 for two or more times."""
        return sum(use > time for use in self.latest_uses)
