"""Takes what a variable holds across the edge of a run-time loop or branch, through memory.

Only the user's source says which variables might be needed on the other side, so all that change
are saved. The compiler drops those that are never read.
"""

import numbers
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from tilewright import _core
from tilewright._core import Builder, Index
from tilewright._reads import Reads
from tilewright._scalars import SymbolicScalar, from_index, origin_of, to_index, to_number
from tilewright._tensor import Tensor
from tilewright._trace import error

UNBOUND: Any = object()


class Unusable:
    """What a variable holds if the arms of a run-time `if` left things that cannot be merged."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        self._refuse()

    def _refuse(self, *_: object) -> NoReturn:
        raise error("if", f"{self!r} cannot be used")

    def __repr__(self) -> str:
        return f"'{self._name}' (which is not the same kind of value in both arms of a run-time if)"

    __bool__ = __index__ = __float__ = __iter__ = __getitem__ = __call__ = _refuse
    __eq__ = __ne__ = __lt__ = __gt__ = __neg__ = __add__ = __sub__ = __mul__ = _refuse
    __radd__ = __rsub__ = __rmul__ = __truediv__ = __rtruediv__ = __floordiv__ = _refuse


@dataclass(eq=False)
class Snapshot:
    """A tensor at one point, which can still be asked about after its scope has ended."""

    value: _core.Value
    dtype: _core.DType
    shape: list[Index]
    valid: list[Index]
    forms_of: set[Reads]
    is_argument: bool
    reads: Reads
    tensor: Tensor

    def __str__(self) -> str:
        return f"{self.dtype.name}[{', '.join(map(str, self.shape))}]"


def _is_sequence(held: object) -> bool:
    return type(held) in (list, tuple) or (isinstance(held, tuple) and hasattr(held, "_make"))


def _rebuild(kind: Any, parts: Iterable[Any]) -> Any:
    return getattr(kind, "_make", kind)(parts)


def _is_number(held: object) -> bool:
    return (
        isinstance(held, float)
        or is_integer(held)
        or (isinstance(held, Snapshot) and held.tensor._is_number)
    )


def snapshot(held: Any) -> Any:
    if isinstance(held, Tensor):
        if held._content is None:
            held._reads.note()
            return UNBOUND
        value = held._current("carry")
        is_argument = held._is_argument or held._may_be_argument
        return Snapshot(
            value,
            value.dtype,
            value.shape,
            value.valid_shape,
            held._forms_of,
            is_argument,
            held._reads,
            held,
        )
    if _is_sequence(held):
        return _rebuild(type(held), map(snapshot, held))
    return held


def is_integer(held: object) -> bool:
    return isinstance(held, SymbolicScalar) or (
        isinstance(held, numbers.Integral) and -(2**63) <= int(held) < 2**63
    )


def _all_same(builder: Builder, indices: Sequence[Index]) -> bool:
    return builder.in_scope(indices[0]) and all(builder.same(indices[0], i) for i in indices)


def same_type(builder: Builder, a: Snapshot, b: Snapshot) -> bool:
    return (
        a.dtype == b.dtype
        and len(a.shape) == len(b.shape)
        and all(map(builder.same, a.shape, b.shape))
    )


class Slot:
    """Holds any of the snapshots that it was made for. This one is for a build-time constant."""

    def __init__(self, constant: object) -> None:
        self.constant = constant

    def save(self, builder: Builder, held: Any) -> None:
        pass

    def restore(self, builder: Builder) -> Any:
        return self.constant

    def may_hold(self) -> list[Tensor]:
        """The tensors that a name restored from here could be another name for."""
        return []

    def layout(self) -> object:
        """Equal for slots that make a loop's body see the same things."""
        return None


class _ScalarSlot(Slot):
    def __init__(self, builder: Builder) -> None:
        self._cell = builder.declare_local(_core.DType.INT64, [Index(1)])

    def save(self, builder: Builder, held: Any) -> None:
        number = _core.Number(Index(0) if held is UNBOUND else to_index("carry", held))
        self._cell.store(builder.full([Index(1)], number, _core.DType.INT64), [Index(0)])

    def restore(self, builder: Builder) -> Any:
        return SymbolicScalar(self._cell.read([Index(0)]))

    def layout(self) -> object:
        return "scalar"


class _FloatSlot(Slot):
    def __init__(self, builder: Builder) -> None:
        self._cell = builder.declare_local(_core.DType.FP64, [Index(1)])

    def save(self, builder: Builder, held: Any) -> None:
        if isinstance(held, Snapshot):
            held.reads.note()
            return self._cell.assign(held.value)
        number = to_number("carry", 0 if held is UNBOUND else held)
        return self._cell.assign(builder.full([Index(1)], number, _core.DType.FP64))

    def restore(self, builder: Builder) -> Any:
        number = Tensor._of(self._cell.load())
        number._is_number = True
        return number

    def layout(self) -> object:
        return "float"


class TensorSlot(Slot):
    def __init__(
        self, builder: Builder, shots: list[Snapshot], memory: _core.Buffer | None
    ) -> None:
        self.example = shots[0]
        self._sources = [shot.tensor for shot in shots]
        self.memory = memory or builder.declare_local(shots[0].dtype, shots[0].shape)
        self._is_argument = any(shot.is_argument for shot in shots)
        self._forms_of = set.intersection(*(shot.forms_of for shot in shots))
        extents = zip(*(shot.valid for shot in shots), strict=True)
        self._extents = [
            make_slot(builder, "", [SymbolicScalar(e) for e in axis]) for axis in extents
        ]

    def save(self, builder: Builder, held: Any) -> None:
        if held is UNBOUND:
            value = builder.full(self.example.shape, _core.Number(0), self.example.dtype)
        else:
            value = held.value
            held.reads.note()
        self.memory.store(value, origin_of(value.shape))
        for slot, extent in zip(self._extents, value.valid_shape, strict=True):
            slot.save(builder, from_index(extent))

    def restore(self, builder: Builder) -> Tensor:
        valid = [to_index("carry", slot.restore(builder)) for slot in self._extents]
        tensor = Tensor._of(_core.written_part(self.memory, valid))
        tensor._may_be_argument = self._is_argument
        tensor._forms_of |= self._forms_of
        return tensor

    def may_hold(self) -> list[Tensor]:
        return [tensor for source in self._sources for tensor in (source, *source._may_be)]

    def layout(self) -> object:
        return [slot.layout() for slot in self._extents], self._is_argument


class _SequenceSlot(Slot):
    def __init__(self, kind: type, parts: list[Slot]) -> None:
        self._kind, self._parts = kind, parts

    def save(self, builder: Builder, held: Any) -> None:
        for i, part in enumerate(self._parts):
            part.save(builder, held if held is UNBOUND else held[i])

    def restore(self, builder: Builder) -> Any:
        return _rebuild(self._kind, (part.restore(builder) for part in self._parts))

    def layout(self) -> object:
        return [part.layout() for part in self._parts]


def can_share_a_slot(builder: Builder, a: Any, b: Any) -> bool:
    if a is UNBOUND or b is UNBOUND or a is b or (_is_number(a) and _is_number(b)):
        return True
    if type(a) is not type(b):
        return False
    if isinstance(a, list | tuple):
        return len(a) == len(b) and all(
            can_share_a_slot(builder, *pair) for pair in zip(a, b, strict=True)
        )
    if isinstance(a, Snapshot):
        return same_type(builder, a, b)
    return isinstance(a, str) and a == b


def make_slot(
    builder: Builder, name: str, shots: list[Any], memory: _core.Buffer | None = None
) -> Slot:
    """A tensor's slot uses `memory` if that is given."""
    shots = [shot for shot in shots if shot is not UNBOUND]
    if not shots:
        return Slot(UNBOUND)
    first = shots[0]
    if not all(can_share_a_slot(builder, first, shot) for shot in shots):
        return Slot(Unusable(name))
    if _is_number(first) and not all(map(is_integer, shots)):
        is_constant = all(isinstance(s, float) and repr(s) == repr(first) for s in shots)
        return Slot(first) if is_constant else _FloatSlot(builder)
    if isinstance(first, Snapshot):
        return TensorSlot(builder, shots, memory)
    if _is_sequence(first):
        parts = [make_slot(builder, name, list(part)) for part in zip(*shots, strict=True)]
        return _SequenceSlot(type(first), parts)
    if is_integer(first) and not _all_same(builder, [to_index("carry", shot) for shot in shots]):
        return _ScalarSlot(builder)
    return Slot(first)
