"""Takes values across the edge of a run-time loop or branch, through memory.

Whatever changes is saved, whether or not the other side needs it. The compiler drops the stores
that nothing reads.
"""

import copy
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any

from tilewright import _native
from tilewright._flow.aliases import Aliases
from tilewright._flow.forms import (
    Fixed,
    Form,
    Lost,
    Maybe,
    Parts,
    Real,
    Snapshot,
    TensorForm,
    Unset,
    Whole,
    broadcasts,
    converts_to,
    index_of,
    is_integer,
    same_shape,
)
from tilewright._flow.places import UNBOUND
from tilewright._flow.snapshots import AnyPlace, Contents, Leaf, Snapshots
from tilewright._language.floats import run_time_float
from tilewright._language.scalars import ONE, ZERO, SymbolicScalar, origin_of, to_number
from tilewright._language.state import Identity, Missing, StandIn, State
from tilewright._language.tensor import Choice, Tensor, converted
from tilewright._language.trace import Trace
from tilewright._language.unusable import Unusable
from tilewright._native import DType, Index

_NOTHING = Snapshot(Unset(), UNBOUND)


def _bare(form: Form) -> Form:
    return form.form if isinstance(form, Maybe) else form


def _of_index(index: Index) -> Snapshot:
    return Snapshot(Whole(), SymbolicScalar(index))


@dataclass
class _Restoring:
    keeps: Callable[[StandIn], bool]
    keys: dict[Leaf, tuple[int, ...]]  # See `same_on_every_path`.
    copies: dict[Leaf, Tensor] = field(default_factory=dict)
    lists: dict[int, list[Any]] = field(default_factory=dict)  # By the id of their tokens.
    _shared: dict[Hashable, Any] = field(default_factory=dict)

    def copy_for(self, leaf: Leaf, made: Tensor) -> Tensor:
        self.copies[leaf] = self._shared.setdefault(self.keys.get(leaf, leaf), made)
        return self.copies[leaf]


class _Slot:
    """A slot holds any snapshot that its form covers. This base class is the slot of a constant,
    which needs no memory."""

    def __init__(self, constant: object) -> None:
        self._constant = constant

    def accepts(self, snapshot: Snapshot) -> bool:
        """False if `save` would have to change it, or put zeros in its place."""
        return (
            isinstance(snapshot.held, float)
            if isinstance(self._constant, float)
            else is_integer(snapshot.held)
        )

    def save(self, snapshot: Snapshot) -> None:
        pass

    def restore(self, how: _Restoring, leaf: Leaf) -> Any:
        return self._constant


class _WholeSlot(_Slot):
    def __init__(self, trace: Trace, form: Whole) -> None:
        self._builder, self._form = trace.builder, form
        self._cell = trace.builder.declare_local(DType.INT64, [ONE])

    def accepts(self, snapshot: Snapshot) -> bool:
        return is_integer(snapshot.held)

    def save(self, snapshot: Snapshot) -> None:
        number = _native.Number(index_of(snapshot.held) if self.accepts(snapshot) else ZERO)
        self._cell.store(self._builder.full([ONE], number, DType.INT64), [ZERO])

    def restore(self, how: _Restoring, leaf: Leaf) -> SymbolicScalar:
        scalar = SymbolicScalar(self._cell.read([ZERO]))
        scalar._is_truth, scalar._is_carried = self._form.is_truth, True
        return scalar


def _as_tensor(trace: Trace, snapshot: Snapshot, dtype: DType, shape: list[Index]) -> _native.Value:
    """Converts a snapshot that `converts_to` this type."""
    builder, value = trace.builder, snapshot.value
    if value is None:
        number = (
            _native.Number(index_of(snapshot.held))
            if is_integer(snapshot.held)
            else to_number("carry", snapshot.held)
        )
        return builder.full(shape, number, dtype)
    if value.dtype != dtype:
        value = converted(value, dtype)
    if same_shape(builder, value.shape, shape):
        return value
    if not broadcasts(builder, value.shape, shape):
        return _native.reshape(value, shape)
    while len(value.shape) < len(shape):
        value = _native.unsqueeze(value, 0)
    return _native.expand(value, shape)


class _RealSlot(_Slot):
    def __init__(self, trace: Trace) -> None:
        self._trace, self._cell = trace, trace.builder.declare_local(trace.float_dtype, [ONE])

    def accepts(self, snapshot: Snapshot) -> bool:
        return (
            isinstance(_bare(snapshot.form), Real)
            or is_integer(snapshot.held)
            or hasattr(type(snapshot.held), "is_integer")
        )

    def save(self, snapshot: Snapshot) -> None:
        number = snapshot if self.accepts(snapshot) else _of_index(ZERO)
        self._cell.store(_as_tensor(self._trace, number, self._cell.dtype, [ONE]), [ZERO])

    def restore(self, how: _Restoring, leaf: Leaf) -> Tensor:
        return run_time_float(self._cell.load())


class TensorSlot(_Slot):
    def __init__(self, trace: Trace, form: TensorForm, memory: _native.Buffer | None) -> None:
        self._trace, self.form = trace, form
        self.memory = None
        if form.dtype is not None and not form.has_source:
            self.memory = memory or trace.builder.declare_local(form.dtype, form.shape)
        self._extents = [_slot_for(trace, extent) for extent in form.extents]
        self._which = _slot_for(trace, Whole() if form.arguments and self.memory else Unset())

    def accepts(self, snapshot: Snapshot) -> bool:
        given = _bare(snapshot.form)
        if not isinstance(given, TensorForm):
            return converts_to(self._trace.builder, given, self.form)
        has_the_shape = self.form.is_padded or same_shape(
            self._trace.builder, given.shape, self.form.shape
        )
        return given.dtype is None or (given.dtype == self.form.dtype and has_the_shape)

    def save(self, snapshot: Snapshot) -> None:
        form, value = self.form, snapshot.value
        if form.dtype is None or (form.has_source and not form.is_content):
            return
        given = _bare(snapshot.form)
        has_the_type = (
            value is not None and isinstance(given, TensorForm) and self.accepts(snapshot)
        )
        if value is None or not has_the_type:
            is_unwritten = value is None and isinstance(given, TensorForm)
            converts = not is_unwritten and converts_to(self._trace.builder, given, form)
            value = _as_tensor(
                self._trace, snapshot if converts else _of_index(ZERO), form.dtype, form.shape
            )
        if self.memory is not None:
            self.memory.store(value, origin_of(form.shape))
        for slot, extent in zip(self._extents, value.valid_shape, strict=True):
            slot.save(_of_index(extent))
        self._which.save(_of_index((has_the_type and snapshot.which_argument) or ZERO))

    def restore(self, how: _Restoring, leaf: Leaf) -> Tensor:
        form = self.form
        if form.has_source and not form.is_content:
            return form.source  # type: ignore[no-any-return]
        valid = [index_of(slot.restore(how, leaf)) for slot in self._extents]
        tensor = (
            Tensor(form.tensor._declared_shape, form.tensor._declared_dtype)
            if form.dtype is None
            else Tensor()
        )
        state = tensor._state
        state.is_padded = form.is_padded
        state.fault, state.stand_ins = form.fault, frozenset(filter(how.keeps, form.stand_ins))
        if self.memory is not None:
            state.content = _native.written_part(self.memory, valid)
        elif form.dtype is not None:
            state.content, state.born = form.source, form.tensor._state.born
            if isinstance(form.source, _native.Buffer) and not same_shape(
                self._trace.builder, valid, form.shape
            ):
                state.valid = valid
        if form.is_content:
            return tensor
        if numbers := sorted(form.arguments):
            arguments = [*map(self._trace.carrying.argument, numbers)]
            which = index_of(self._which.restore(how, leaf))
            tensor._choice = Choice(arguments, numbers, which, self._trace.argument_writes)
        return how.copy_for(leaf, tensor)


class _PartsSlot(_Slot):
    def __init__(self, trace: Trace, form: Parts) -> None:
        self._tokens = trace.carrying.containers.tokens
        self._kind: Any = form.kind
        self._parts = [_slot_for(trace, part) for part in form.parts]

    def accepts(self, snapshot: Snapshot) -> bool:
        return isinstance(_bare(snapshot.form), Parts)

    def save(self, snapshot: Snapshot) -> None:
        for position, slot in enumerate(self._parts):
            slot.save(snapshot.parts[position] if self.accepts(snapshot) else _NOTHING)

    def restore(self, how: _Restoring, leaf: Leaf) -> Any:
        parts = [slot.restore(how, (*leaf, position)) for position, slot in enumerate(self._parts)]
        if self._kind is not list:
            return getattr(self._kind, "_make", self._kind)(parts)
        token = parts.pop()
        items = how.lists.setdefault(id(token), parts)  # Names that share a token share the list.
        self._tokens[id(items)] = items, token
        return items


class _MaybeSlot(_Slot):
    def __init__(self, trace: Trace, form: Maybe, memory: _native.Buffer | None) -> None:
        self._trace, self._form = trace, form
        self.inner, self._flag = _slot_for(trace, form.form, memory), _WholeSlot(trace, Whole())

    def save(self, snapshot: Snapshot) -> None:
        self.inner.save(snapshot)
        is_there = not isinstance(snapshot.form, Unset) and self.inner.accepts(snapshot)
        self._flag.save(
            _of_index(
                (snapshot.missing.condition if snapshot.missing else ZERO) if is_there else ONE
            )
        )

    def restore(self, how: _Restoring, leaf: Leaf) -> Any:
        held = self.inner.restore(how, leaf)
        if getattr(self._form.form, "has_source", False) and not getattr(
            self._form.form, "is_content", False
        ):
            return held  # It is one object on every path, and has its own flag.
        missing = Missing(
            index_of(self._flag.restore(how, leaf)), self._form.is_none, self._form.has_old_elements
        )
        if isinstance(held, Tensor):
            held._state.missing = missing
        elif is_integer(held):
            held = copy.copy(held) if isinstance(held, SymbolicScalar) else SymbolicScalar(held)
            held._missing = missing
        else:
            held = held * 1.0 if isinstance(held, float) else held  # It needs an id of its own.
            self._trace.carrying.missing[id(held)] = held, missing
        return held


def _slot_for(trace: Trace, form: Form, memory: _native.Buffer | None = None) -> _Slot:
    match form:
        case Fixed():
            return _Slot(form.held)
        case Whole():
            return _WholeSlot(trace, form)
        case Real():
            return _RealSlot(trace)
        case TensorForm():
            return TensorSlot(trace, form, memory)
        case Parts():
            return _Slot(form.source) if form.has_source else _PartsSlot(trace, form)
        case Maybe():
            return _MaybeSlot(trace, form, memory)
        case Lost():
            return _Slot(Unusable(form.reason))
    return _Slot(UNBOUND)


class Slots:
    """A slot for each of several places."""

    def __init__(
        self, trace: Trace, forms: dict[AnyPlace, Form], outer: "Slots | None" = None
    ) -> None:
        """A tensor uses the memory that it has in `outer`, if that suits. It spares a copy."""
        self._trace, self.forms = trace, dict(forms)
        self._slots = {
            place: _slot_for(trace, form, outer._memory_for(place, _bare(form)) if outer else None)
            for place, form in forms.items()
        }

    def _memory_for(self, place: AnyPlace, form: Form) -> _native.Buffer | None:
        slot = self._slots.get(place)
        slot = slot.inner if isinstance(slot, _MaybeSlot) else slot
        if not isinstance(slot, TensorSlot) or not isinstance(form, TensorForm):
            return None
        fits = slot.form.dtype == form.dtype and same_shape(
            self._trace.builder, slot.form.shape, form.shape
        )
        return slot.memory if fits else None

    def include(self, others: "Slots") -> None:
        self._slots |= others._slots
        self.forms |= others.forms

    def save(self, snapshots: Snapshots) -> None:
        for place, slot in self._slots.items():
            slot.save(snapshots.get(place, _NOTHING))

    def restore(
        self,
        aliases: Aliases,
        keys: dict[Leaf, tuple[int, ...]],
        keeps: Callable[[StandIn], bool] = bool,
    ) -> None:
        """Sets each place from its slot."""
        how = _Restoring(keeps, keys)
        for place, slot in self._slots.items():
            held = slot.restore(how, (place,))
            if isinstance(place, Contents):
                place.tensor._take_state(_state_for(place.tensor, held, _bare(self.forms[place])))
            else:
                if isinstance(slot, _WholeSlot) and isinstance(
                    sample := self._trace.carrying.sample_for(place), int
                ):
                    held._sample = int(sample)
                place.set(held)
        aliases.link(how.copies)


def _state_for(tensor: Tensor, restored: Any, form: Form) -> State:
    identity = tensor._state.identity
    if not isinstance(restored, Tensor):
        return State(identity, fault=restored._reason)
    if isinstance(form, TensorForm) and form.identity is not identity:
        # On some path it has parted from its in-place reshapes, so it may or may not be one still.
        identity, shared = Identity(identity.born), identity
        identity.add(tensor)
        for other in (shared, *shared.may_be):
            identity.link(other)
    return replace(restored._state, identity=identity)
