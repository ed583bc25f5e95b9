"""Tensor: an annotation outside a kernel, and a traced tensor inside one."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tilewright import _native
from tilewright._language.contents import array_of
from tilewright._language.enums import DataType, TileOpFormat, core_dtype
from tilewright._language.scalars import (
    ONE,
    Integer,
    SymbolicScalar,
    from_index,
    kind_of,
    origin_of,
    to_indices,
)
from tilewright._language.sharing import Box, give_notes, note_write, withdraw_notes
from tilewright._language.state import MISSING_WARNING, Identity, State
from tilewright._language.store_checks import check_replacement, check_whole_store
from tilewright._language.trace import (
    Status,
    builder_for,
    current,
    error,
    is_called_by_user,
    now,
    trace_for,
    warn_if,
)
from tilewright._language.unusable import refuse_if_unusable
from tilewright._native import Index

if TYPE_CHECKING:
    from tilewright._language.operations.methods import Methods
else:
    Methods = object  # They are made of functions that need Tensor, so they are attached later.


ENDED = (
    "this tensor was made in a run-time loop or branch, and was not carried out of it. "
    "Assign it to a variable, or write it to an earlier tensor as `kept[:] = value`"
)
_PADDED = (
    "after `loop_unroll`, a tensor has the shape that the largest factor gave it, and here a "
    "smaller one ran last; use its valid_shape"
)
_STALE = (
    "a run-time loop or branch may have given this tensor another name, and that was written; "
    "write to the tensors themselves, inside the arms"
)


@dataclasses.dataclass(frozen=True, eq=False)
class Choice:
    """For a copy that a run-time loop or branch made of a tensor that may be an argument.

    Arguments can overlap, so a write to any of them may change what the name should show.
    """

    arguments: list["Tensor"]
    numbers: list[int]  # What `which` is for each of them. It is 0 for any other tensor.
    which: Index
    argument_writes: int  # How many the kernel had made when the copy was taken.


class ShapeList(list[Integer]):
    """A shape is a list, and so never equals a tuple. In NumPy and PyTorch it would."""

    def __eq__(self, other: object) -> bool:
        if isinstance(other, tuple) and len(other) == len(self):
            equal = ONE
            for ours, theirs in zip(self, other, strict=True):
                is_size = isinstance(theirs, int | SymbolicScalar)
                equal = equal.mul(SymbolicScalar(is_size and ours == theirs)._index)
            warn_if(equal, "a shape is a list, so it never equals a tuple; compare it with a list")
        return list.__eq__(self, other)

    def __ne__(self, other: object) -> bool:
        return self.__eq__(other) is not True

    __hash__ = None


class Tensor(Methods):
    """As an annotation, `Tensor(shape, dtype)` says what a kernel's parameter accepts.

    Inside a kernel, it declares a local tensor of zeros. Operations give tensors too.
    """

    __array_ufunc__ = None  # So that a NumPy scalar on the left defers to our operators.

    def __init__(
        self,
        shape: Sequence[Any] | None = None,
        dtype: DataType | None = None,
        name: str = "",
        format: TileOpFormat | None = None,
    ) -> None:
        self.name = name
        self.format = format or TileOpFormat.TILEOP_ND
        self._declared_shape = shape
        self._declared_dtype = dtype
        self._born = now()
        trace = current()
        self._home = trace.regions[-1] if trace and trace.regions else None
        self._state = State(Identity(self._born), born=self._born)

    _is_argument = False
    _dynamic_axes = 0  # Of an argument, a bit for each.
    _is_number = False  # A carried float, which has no dtype of its own.
    _choice: Choice | None = None

    def __class_getitem__(cls, items: object) -> "Tensor":
        """`Tensor[[shape], dtype]`, whose items are told apart by their types."""
        kinds = {"shape": list | tuple, "dtype": DataType, "name": str, "format": TileOpFormat}
        keywords: dict[str, Any] = {}
        for item in items if isinstance(items, tuple) else (items,):
            names = [name for name, kind in kinds.items() if isinstance(item, kind)]
            if names:
                keywords[names[0]] = item
            elif isinstance(item, dict):
                keywords |= item
            elif item is not ...:
                raise error("Tensor", f"{item!r} is not a shape, a dtype, a format or a name")
        return cls(**keywords)

    @classmethod
    def _of(cls, content: _native.Value | _native.Buffer, like: "Tensor | None" = None) -> "Tensor":
        """`like` is a tensor that this one only reshapes or casts."""
        tensor = cls()
        tensor._state.content = content
        if like is not None and tensor._home is not None:
            tensor._state.converts = like._state
        return tensor

    @classmethod
    def _argument(
        cls, buffer: _native.Buffer, name: str, format: TileOpFormat, dynamic_axes: int
    ) -> "Tensor":
        tensor = cls(name=name, format=format)
        tensor._state.content = buffer
        tensor._is_argument, tensor._dynamic_axes = True, dynamic_axes
        return tensor

    @property
    def _has_ended(self) -> bool:
        """Whether it was made in a loop or a branch that is over, and went with it."""
        return (
            self._home is not None
            and self._home.status is not Status.OPEN
            and not self._is_argument
        )

    def _backdate(self, born: int) -> None:
        """Makes the loops and branches that began after `born` take it as made outside them."""
        self._born = self._state.born = self._state.identity.born = born
        self._home = None

    def _may_be(self, other: "Tensor") -> bool:
        """Whether it is a copy that a loop or a branch made, perhaps of `other`."""
        chosen = self._choice.arguments if self._choice else []
        return other._state.identity in self._state.identity.may_be or any(
            other is one for one in chosen
        )

    def _reshaped_in_place(self, shape: list[Index]) -> "Tensor":
        """Another tensor that shares this one's elements, so that a write to either shows in both.

        If this is only a value, then so is the other, until a write gives the two their memory.
        """
        state = self._state
        if isinstance(state.content, _native.Buffer):
            if state.valid is not None:
                padded = _native.reshape(self._current("reshape"), state.content.shape)
                state.content.store(padded, origin_of(state.valid))
            alias = Tensor._of(
                self._storage("reshape").alias(state.content.dtype, shape), like=self
            )
        else:
            alias = Tensor._of(_native.reshape(value_of("reshape", self), shape), like=self)
        alias.name, alias.format = self.name, self.format
        alias._is_argument = self._is_argument
        if self._choice is not None:
            arguments = [argument._reshaped_in_place(shape) for argument in self._choice.arguments]
            alias._choice = dataclasses.replace(self._choice, arguments=arguments)
        alias._state.identity = state.identity
        state.identity.add(self)
        state.identity.add(alias)
        return alias

    def _take_state(self, state: State) -> None:
        """Changes what the tensor is, which the loops and branches around it must know."""
        for region in reversed(trace_for("assign").regions):
            if self._born > region.start or id(self) in region.changed:
                break
            region.changed[id(self)] = self, self._state
        self._state = state

    def _contents(self, operation: str) -> _native.Value | _native.Buffer:
        builder_for(operation)
        if self._state.content is not None:
            return self._state.content
        if self._state.fault:
            raise error(operation, self._state.fault)
        # Only now, since the same call spells the annotations of the kernel's inner functions.
        if self._declared_shape is None:
            raise error(
                operation, "this tensor was declared with no shape, and has not been written"
            )
        shape = to_indices("Tensor", self._declared_shape)
        dtype = core_dtype("Tensor", self._declared_dtype or DataType.DT_FP32)
        return filled("Tensor", shape, _native.Number(0), dtype, dtype)

    def _current(self, operation: str) -> _native.Value:
        content = self._contents(operation)
        if isinstance(content, _native.Value):
            return self._as_chosen(content, self._choice) if self._choice else content
        if self._state.valid is None:
            return content.load()
        return _native.written_part(content, self._state.valid)

    def _as_chosen(self, copy: _native.Value, choice: Choice) -> _native.Value:
        """Reads an argument in place of the copy, if the copy may be out of date."""
        trace = trace_for("read")
        loop = trace.innermost_loop()
        if trace.argument_writes == choice.argument_writes and not (
            loop and self._born < loop.start
        ):
            return copy
        for argument, number in zip(choice.arguments, choice.numbers, strict=True):
            flag = _native.Number(choice.which.equal(Index(number)))
            is_chosen = trace.builder.full([], flag, _native.DType.BOOL)
            copy = _native.elementwise("where", [is_chosen, argument._current("read"), copy])
        return copy

    def _note_read(self, operation: str, *, broadcasts: bool = False) -> None:
        """`broadcasts` says that the use would give the same for a smaller tensor's elements."""
        self._note_use(operation, broadcasts=broadcasts)
        if self._state.identity.sharing:
            give_notes(trace_for(operation), self._state.identity)

    def _note_use(self, operation: str, *, broadcasts: bool = False) -> None:
        state = self._state
        if state.fault:
            raise error(operation, state.fault)
        if self._has_ended and state.content is not None:
            raise error(operation, ENDED)
        state.note_use()
        if not broadcasts:
            state.expose_stand_ins()
        if state.missing and not (
            state.missing.has_old_elements and (broadcasts or operation == "reshape")
        ):
            warn_if(state.missing.condition, MISSING_WARNING)

    def _note_write(
        self, operation: str, source: "Tensor | None" = None, box: Box | None = None
    ) -> None:
        if self._choice is not None:
            raise error(
                operation,
                "a run-time loop or branch chose this tensor, so it cannot "
                "stand for an argument to write to",
            )
        trace = trace_for(operation)
        trace.writes += 1
        trace.argument_writes += self._is_argument
        note_write(trace, self, source, box)
        for identity in self._state.identity.may_be:
            # If the source is this very tensor, then copying all of it changes nothing.
            if box is None and source is not None and identity is source._state.identity:
                continue
            for other in identity.members():
                if not other._state.fault and not other._has_ended:
                    other._take_state(dataclasses.replace(other._state, fault=_STALE))

    def _writable(self, operation: str) -> _native.Buffer:
        self._note_write(operation)
        return self._storage(operation)

    def _storage(self, operation: str) -> _native.Buffer:
        """The memory that a write to part of this tensor changes."""
        self._note_use(operation)
        return self._allocate(operation)

    def _allocate(self, operation: str) -> _native.Buffer:
        content = self._contents(operation)
        if isinstance(content, _native.Buffer):
            return content
        trace, state = trace_for(operation), self._state
        others = [
            name for name in state.identity.members() if name is not self and not name._has_ended
        ]
        memory = trace.builder.declare_local(content.dtype, content.shape)
        # Another name shows all of the memory, so then the padding is written too.
        initial = _native.reshape(content, content.shape) if others else content
        memory.store(initial, origin_of(content.shape))
        is_full = all(map(trace.builder.same, content.shape, content.valid_shape))
        self._take_state(state.stored_in(memory, None if is_full else content.valid_shape))
        for other in others:
            alias = memory.alias(memory.dtype, other._contents(operation).shape)
            other._take_state(other._state.stored_in(alias, None))
        for region in trace.regions:
            region.given_storage += [name for name in (self, *others) if name._born < region.start][
                :1
            ]
        return memory

    def _read_element(self, position: list[Index]) -> Index:
        if isinstance(self._state.content, _native.Buffer) and self._state.valid is None:
            self._note_read("read")
            return self._state.content.read(position)
        ones = [ONE] * len(position)
        value = _native.as_copy(value_of("read", self))
        element = Tensor._of(_native.view(value, ones, position, ones))
        return element._storage("read").read(origin_of(position))

    def _cast(self, dtype: DataType) -> "Tensor":
        how = _native.CastMode.CAST_NONE, _native.SaturationMode.OFF
        return Tensor._of(_native.cast(value_of("cast", self), core_dtype("cast", dtype), *how))

    def _note_inspection(self) -> None:
        """The user's code looks at the tensor's type, and may choose what to do by it."""
        self._state.note_use()
        self._state.expose_stand_ins()
        if self._state.missing:
            warn_if(self._state.missing.condition, MISSING_WARNING)

    @property
    def shape(self) -> list[Integer]:
        sizes = self._contents("shape").shape
        if not is_called_by_user():
            return [from_index(size) for size in sizes]
        self._note_inspection()
        if self._state.is_padded:
            for size, extent in zip(sizes, self._current("shape").valid_shape, strict=True):
                warn_if(extent.less(size), _PADDED)
        # A DYNAMIC size keeps its type, even once it has had to equal a static one.
        return ShapeList(
            SymbolicScalar(size) if self._dynamic_axes >> axis & 1 else from_index(size)
            for axis, size in enumerate(sizes)
        )

    @property
    def valid_shape(self) -> list[SymbolicScalar]:
        """The extents of the leading box that holds data."""
        self._note_use("valid_shape")
        return [SymbolicScalar(extent) for extent in self._current("valid_shape").valid_shape]

    @property
    def dtype(self) -> DataType:
        if is_called_by_user():
            self._state.note_use()
        return DataType(self._contents("dtype").dtype.name)

    @property
    def dim(self) -> int:
        if is_called_by_user():
            self._note_inspection()
        return len(self.shape)

    @property
    def id(self) -> int:
        return self._born

    def set_cache_policy(self, policy: object, value: object) -> None:
        """A hint for the device."""

    def move(self, other: "Tensor") -> None:
        """`self[:] = other`: an argument is written, and any other tensor becomes `other`."""
        source = expect_tensor("assign", other)._state
        self._note_write("assign", other)
        if source.content is None and other._declared_shape is None and not self._is_argument:
            return self._become(None)
        keeps_shape = bool(source.stand_ins) and self._has_type_of(other._contents("assign"))
        other._note_read("assign", broadcasts=keeps_shape)
        value = other._current("assign")
        if source.identity is self._state.identity:
            return None
        withdraw_notes(self._state.identity, trace_for("assign"))
        self._state.expose_stand_ins()
        if self._is_argument:
            memory = self._storage("assign")
            memory.assign(value)
            return check_whole_store(memory, value)
        is_shared = len(self._state.identity.members()) > 1
        if (is_shared or isinstance(self._state.content, _native.Buffer)) and self._has_type_of(
            value
        ):
            return self._overwrite(value)
        if self._state.content is not None and not self._state.fault:
            check_replacement(self._state.content, value)
        return self._become(value)

    def _become(self, value: _native.Value | None) -> None:
        """Takes a value, and parts with its in-place reshapes."""
        identity = self._state.identity
        if len(identity.members()) > 1:
            identity = Identity(identity.born)
            identity.add(self)
            for other in self._state.identity.may_be:
                identity.link(other)
        self._take_state(State(identity, value))

    def _has_type_of(self, other: Any) -> bool:
        """`other` has a dtype and a shape, as a Value has."""
        own = self._state.content
        if own is None or own.dtype != other.dtype or len(own.shape) != len(other.shape):
            return False
        return all(map(builder_for("assign").same, own.shape, other.shape))

    def _overwrite(self, value: _native.Value) -> None:
        """Writes the tensor's memory, so that its other names see it."""
        self._state.note_use()
        memory = self._allocate("assign")
        memory.store(value, origin_of(value.shape))
        state, same = self._state, builder_for("assign").same
        if (
            state.fault
            or state.missing
            or not all(map(same, state.valid or memory.shape, value.valid_shape))
        ):
            is_full = all(map(same, memory.shape, value.valid_shape))
            self._take_state(
                State(
                    state.identity, memory, None if is_full else value.valid_shape, born=state.born
                )
            )

    def assemble(self, src: "Tensor", offsets: Sequence[Integer]) -> None:
        """Copies the valid box of `src` here at `offsets`, less whatever would fall outside."""
        value, starts = value_of("assemble", src), to_indices("assemble", offsets)
        box = [
            (start, start.add(size)) for start, size in zip(starts, value.valid_shape, strict=False)
        ]
        self._note_write("assemble", src, box)
        self._storage("assemble").store(value, starts)

    __iter__ = None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        """Under `Kernel.eager`, a copy of the valid box."""
        array = array_of("array", self._current("array"))
        return array if dtype is None else array.astype(dtype)

    def __bool__(self) -> bool:
        return bool(array_of("bool", self._current("bool")))

    def __float__(self) -> float:
        if self._is_number:
            raise error(
                "float", f"{self!r} can only be an operand of arithmetic, or of min and max"
            )
        return float(array_of("float", self._current("float")).item())

    def __format__(self, spec: str) -> str:
        trace = current()
        return format(float(self), spec) if spec and trace and trace.eager else repr(self)

    def __repr__(self) -> str:
        trace = current()
        if self._is_number:
            return "<a float that a run-time loop or branch carried>"
        if self._state.content is None or trace is None or self._has_ended:
            return f"Tensor({self._declared_shape}, {self._declared_dtype})"
        heading = f"Tensor({self.shape}, {self.dtype})"
        return f"{heading}\n{self.__array__()}" if trace.eager else heading


def filled(
    operation: str,
    shape: list[_native.Index],
    number: _native.Number,
    dtype: _native.DType,
    number_dtype: _native.DType,
) -> _native.Value:
    """A size that only the run knows becomes a valid extent, within the most that it can be."""
    bounds = [size.bound_at_launch() for size in shape]
    capacities = [bound for bound in bounds if bound is not None]
    if len(capacities) < len(shape):
        sizes = [from_index(size) for size in shape]
        raise error(operation, f"the shape {sizes} has no bound before the run; give one with min")
    value = builder_for(operation).full(capacities, number, number_dtype)
    value = _native.cast(value, dtype, _native.CastMode.CAST_NONE, _native.SaturationMode.OFF)
    return _native.view(value, capacities, origin_of(shape), shape) if shape else value


def expect_tensor(operation: str, tensor: object) -> Tensor:
    builder_for(operation)
    if not isinstance(tensor, Tensor):
        refuse_if_unusable(tensor)
        raise error(operation, f"needs a tensor of the kernel, but got {kind_of(tensor)}")
    return tensor


def value_of(operation: str, tensor: object) -> _native.Value:
    """What the tensor holds at this point of the kernel."""
    tensor = expect_tensor(operation, tensor)
    tensor._note_read(operation)
    return tensor._current(operation)
