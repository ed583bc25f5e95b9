"""Tensor: an annotation outside a kernel, and a traced tensor inside one."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tilewright import _native
from tilewright._language.contents import array_of
from tilewright._language.enums import DataType, TileOpFormat, native_dtype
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
    # The methods are functions that import Tensor, so `methods.attach` adds them later.
    Methods = object


ENDED = (
    "this tensor was made in a run-time loop or branch, and was not carried out of it. "
    "Assign it to a variable, or write it to an earlier tensor as `kept[:] = value`"
)
_PADDED_WARNING = (
    "after `loop_unroll`, a tensor has the shape that the largest factor gave it, and here a "
    "smaller one ran last; use its valid_shape"
)
_STALE_ERROR = (
    "a run-time loop or branch may have given this tensor another name, and that was written; "
    "write to the tensors themselves, inside the arms"
)


@dataclasses.dataclass(frozen=True, eq=False)
class Choice:
    """Records which argument, if any, a carried tensor is a copy of.

    After `t = x if n > 0 else y`, `t` holds a copy, but must still show later writes to the
    argument that was chosen. Arguments can overlap, so a write to any argument may outdate the
    copy.
    """

    arguments: list["Tensor"]
    numbers: list[int]  # The value of `which` that selects each of `arguments`.
    which: Index  # Known at run time. It is 0 if the copy came from a tensor that is no argument.
    argument_writes: int  # The value of `Trace.argument_writes` when the copy was made.


class ShapeList(list[Integer]):
    """A tensor's shape, which warns if it is compared with a tuple of the same sizes.

    `x.shape == (2, 3)` can be true in NumPy and PyTorch, but here a shape is a list, so it never
    is.
    """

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

    With `constant=True`, the caller promises that the argument's elements stay the same from call
    to call, and what follows from them is computed once. See `refresh_constants`.

    Inside a kernel, the same call declares a local tensor of zeros. Operations return Tensors too.
    """

    def __init__(
        self,
        shape: Sequence[Any] | None = None,
        dtype: DataType | None = None,
        name: str = "",
        format: TileOpFormat | None = None,
        *,
        constant: bool = False,
    ) -> None:
        self.name = name
        self._is_constant = bool(constant)
        self.format = format or TileOpFormat.TILEOP_ND
        self._declared_shape = shape
        self._declared_dtype = dtype
        self._born = now()
        trace = current()
        # The innermost run-time loop or branch arm that the tensor was made in, if any.
        self._home = trace.regions[-1] if trace and trace.regions else None
        self._state = State(Identity(self._born), born=self._born)

    _is_argument = False
    _dynamic_axes = 0  # For an argument, bit i is set if axis i is dynamic.
    _is_number = False  # It stands for a Python float. See `floats.py`.
    _compares_numbers = False  # It stands for the bool that a comparison of such floats gives.
    _choice: Choice | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_state" in state:
            self.__dict__.update(state)
        else:  # The first release pickled it, and then it can only have been an annotation.
            declared = state["_declared_shape"], state["_declared_dtype"]
            Tensor.__init__(self, *declared, state["name"], state["format"])

    def __class_getitem__(cls, items: object) -> "Tensor":
        """Supports `Tensor[[shape], dtype]`. Items are recognised by their type, in any order."""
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
        """Wraps a value or a buffer. `like` is the tensor that it is a reshape or a cast of."""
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
        """Whether the tensor is out of scope, because the loop or branch that made it is over."""
        return (
            self._home is not None
            and self._home.status is not Status.OPEN
            and not self._is_argument
        )

    def _backdate(self, born: int) -> None:
        """Makes the tensor count as made at `born`, outside any loop or branch that began later."""
        self._born = self._state.born = self._state.identity.born = born
        self._home = None

    def _may_be(self, other: "Tensor") -> bool:
        """Whether this is a carried copy that may have come from `other`, or the reverse."""
        chosen = self._choice.arguments if self._choice else []
        return other._state.identity in self._state.identity.may_be or any(
            other is one for one in chosen
        )

    def _reshaped_in_place(self, shape: list[Index]) -> "Tensor":
        """A reshaped tensor that shares this one's elements, so a write to either shows in both.

        If this tensor has no buffer yet, the new one gets none either. The first write to either of
        them allocates one buffer for both.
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
        """Replaces the state, and saves the old one in each open region younger than the tensor.

        A loop or a branch uses the saved states to find what its body changed, and to undo that.
        """
        for region in reversed(trace_for("assign").regions):
            if self._born > region.start or id(self) in region.changed:
                break
            region.changed[id(self)] = self, self._state
        self._state = state

    def _contents(self, operation: str) -> _native.Value | _native.Buffer:
        """The tensor's value or buffer. A tensor that was declared and never written is zeros."""
        builder_for(operation)
        if self._state.content is not None:
            return self._state.content
        if self._state.fault:
            raise error(operation, self._state.fault)
        # The zeros are made here and not in `__init__`, because a `Tensor(...)` inside a kernel may
        # be just an annotation of an inner function.
        if self._declared_shape is None:
            raise error(
                operation, "this tensor was declared with no shape, and has not been written"
            )
        shape = to_indices("Tensor", self._declared_shape)
        dtype = native_dtype("Tensor", self._declared_dtype or DataType.DT_FP32)
        return filled("Tensor", shape, _native.Number(0), dtype, dtype)

    def _current(self, operation: str) -> _native.Value:
        """The tensor's value at this point. Unlike `value_of`, this does not record a read."""
        content = self._contents(operation)
        if isinstance(content, _native.Value):
            return self._reread_chosen_argument(content, self._choice) if self._choice else content
        if self._state.valid is None:
            return content.load()
        return _native.written_part(content, self._state.valid)

    def _reread_chosen_argument(self, copy: _native.Value, choice: Choice) -> _native.Value:
        """Returns `copy`, or the chosen argument's current value if that may have changed.

        It may have if any argument was written since the copy was made, or if we are in a loop that
        began since then, where a later line of the previous step may have written one.
        """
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
        """Records a read of the elements: `_note_use`, plus any warnings from `sharing.py`."""
        self._note_use(operation, broadcasts=broadcasts)
        if self._state.identity.sharing:
            give_notes(trace_for(operation), self._state.identity)

    def _note_use(self, operation: str, *, broadcasts: bool = False) -> None:
        """Records a use of the tensor, and raises an error or warns if it is not fit for use.

        `broadcasts` says that the operation broadcasts this operand, so it gives the same result
        for a number or a smaller tensor that was broadcast beforehand. See `StandIn`.
        """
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
        """Records a store of `source` into `box`, or into the whole tensor.

        Other tensors that may be this one (see `Identity`) will miss the write, so they become
        unreadable.
        """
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
            # `a[:] = b` does not outdate `b`: if the two are the same tensor, nothing changes.
            if box is None and source is not None and identity is source._state.identity:
                continue
            for other in identity.members():
                if not other._state.fault and not other._has_ended:
                    other._take_state(dataclasses.replace(other._state, fault=_STALE_ERROR))

    def _writable(self, operation: str) -> _native.Buffer:
        self._note_write(operation)
        return self._storage(operation)

    def _storage(self, operation: str) -> _native.Buffer:
        """Records a use, and returns the tensor's buffer, which a write to part of it needs."""
        self._note_use(operation)
        return self._allocate(operation)

    def _allocate(self, operation: str) -> _native.Buffer:
        """Returns the tensor's buffer. If it is only a value, it is first stored in a new one."""
        content = self._contents(operation)
        if isinstance(content, _native.Buffer):
            return content
        trace, state = trace_for(operation), self._state
        others = [
            name for name in state.identity.members() if name is not self and not name._has_ended
        ]
        memory = trace.builder.declare_local(content.dtype, content.shape)
        # An in-place reshape can read the whole buffer, so if there is one, the elements outside
        # the valid shape are written too.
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
        return Tensor._of(converted(value_of("cast", self), native_dtype("cast", dtype)))

    def _note_inspection(self) -> None:
        """Records that the user's code read the shape or the rank, and so may depend on it."""
        self._state.note_use()
        self._state.expose_stand_ins()
        if self._state.missing:
            warn_if(self._state.missing.condition, MISSING_WARNING)

    @property
    def shape(self) -> list[Integer]:
        if self._declared_shape is not None and current() is None:
            return list(self._declared_shape)
        sizes = self._contents("shape").shape
        if not is_called_by_user():
            return [from_index(size) for size in sizes]
        self._note_inspection()
        if self._state.is_padded:
            for size, extent in zip(sizes, self._current("shape").valid_shape, strict=True):
                warn_if(extent.less(size), _PADDED_WARNING)
        # A DYNAMIC size is always a SymbolicScalar, even after an operation has required it to
        # equal a static size.
        return ShapeList(
            SymbolicScalar(size) if self._dynamic_axes >> axis & 1 else from_index(size)
            for axis, size in enumerate(sizes)
        )

    @property
    def valid_shape(self) -> list[SymbolicScalar]:
        """The size of the leading part of each axis that holds data."""
        self._note_use("valid_shape")
        return [SymbolicScalar(extent) for extent in self._current("valid_shape").valid_shape]

    @property
    def dtype(self) -> DataType:
        if self._declared_dtype is not None and current() is None:
            return self._declared_dtype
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
        """Does nothing. In PyPTO, this is a hint for the NPU's cache."""

    def move(self, other: "Tensor") -> None:
        """Does `self[:] = other`.

        An argument's memory is overwritten. A local tensor takes on the value of `other`, including
        its shape and dtype.
        """
        other = expect_tensor("assign", other)
        source = other._state
        self._note_write("assign", other)
        if source.content is None and other._declared_shape is None and not self._is_argument:
            return self._replace_value(None)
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
        return self._replace_value(value)

    def _replace_value(self, value: _native.Value | None) -> None:
        """Gives the tensor a new value. It stops sharing memory with its in-place reshapes."""
        identity = self._state.identity
        if len(identity.members()) > 1:
            identity = Identity(identity.born)
            identity.add(self)
            for other in self._state.identity.may_be:
                identity.link(other)
        self._take_state(State(identity, value))

    def _has_type_of(self, other: Any) -> bool:
        """Whether the dtype and the shape equal those of `other`, such as a Value or a form."""
        own = self._state.content
        if own is None or own.dtype != other.dtype or len(own.shape) != len(other.shape):
            return False
        return all(map(builder_for("assign").same, own.shape, other.shape))

    def _overwrite(self, value: _native.Value) -> None:
        """Stores `value` in the tensor's buffer, so that its in-place reshapes see it too."""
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
        """Copies the valid part of `src` into this tensor at `offsets`, clipped to fit."""
        value, starts = value_of("assemble", src), to_indices("assemble", offsets)
        box = [
            (start, start.add(size)) for start, size in zip(starts, value.valid_shape, strict=False)
        ]
        self._note_write("assemble", src, box)
        self._storage("assemble").store(value, starts)

    __iter__ = None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        """A NumPy copy of the valid elements. This works only under `Kernel.eager`."""
        array = array_of("array", self._current("array"))
        return array if dtype is None else array.astype(dtype)

    def __bool__(self) -> bool:
        return bool(array_of("bool", self._current("bool")))

    def __float__(self) -> float:
        if self._is_number and not trace_for("float").eager:
            raise error(
                "float",
                f"{self!r} can only be an operand of arithmetic, of min and max, or of a function "
                "of `math`",
            )
        return float(array_of("float", self._current("float")).item())

    def __int__(self) -> int:
        return int(array_of("int", self._current("int")).item())

    def __format__(self, spec: str) -> str:
        trace = current()
        return format(float(self), spec) if spec and trace and trace.eager else repr(self)

    def __repr__(self) -> str:
        trace = current()
        if self._is_number:
            return "<a float that is known only at run time>"
        if self._state.content is None or trace is None or self._has_ended:
            return f"Tensor({self._declared_shape}, {self._declared_dtype})"
        heading = f"Tensor({self.shape}, {self.dtype})"
        return f"{heading}\n{self.__array__()}" if trace.eager else heading


class TensorLike:
    """What can stand for a Tensor, but has operators of its own. See `_arrays/array.py`."""

    __slots__ = ()

    def _as_tensor(self) -> Tensor:
        raise NotImplementedError


def converted(value: _native.Value, dtype: _native.DType) -> _native.Value:
    """A cast with the default rounding."""
    return _native.cast(value, dtype, _native.CastMode.CAST_NONE, _native.SaturationMode.OFF)


def with_an_axis(value: _native.Value) -> _native.Value:
    """Gives a value with no axes the shape [1], since the language has no rank 0."""
    return value if value.shape else _native.unsqueeze(value, 0)


def filled(
    operation: str,
    shape: list[_native.Index],
    number: _native.Number,
    dtype: _native.DType,
    number_dtype: _native.DType,
) -> _native.Value:
    """A value filled with `number`, which is read as `number_dtype` and then cast to `dtype`.

    A size must be known at launch to be a capacity. For any other size, such as `min(n - i, 64)`,
    an upper bound (here 64) becomes the capacity, and the size itself becomes the extent.
    """
    bounds = [size.bound_at_launch() for size in shape]
    capacities = [bound for bound in bounds if bound is not None]
    if len(capacities) < len(shape):
        sizes = [from_index(size) for size in shape]
        raise error(operation, f"the shape {sizes} has no bound before the run; give one with min")
    value = builder_for(operation).full(capacities, number, number_dtype)
    value = converted(value, dtype)
    return _native.view(value, capacities, origin_of(shape), shape) if shape else value


def expect_tensor(operation: str, tensor: object) -> Tensor:
    builder_for(operation)
    if isinstance(tensor, TensorLike):
        return tensor._as_tensor()
    if not isinstance(tensor, Tensor):
        refuse_if_unusable(tensor)
        raise error(operation, f"needs a tensor of the kernel, but got {kind_of(tensor)}")
    return tensor


def value_of(operation: str, tensor: object) -> _native.Value:
    """What the tensor holds at this point of the kernel."""
    tensor = expect_tensor(operation, tensor)
    tensor._note_read(operation)
    return tensor._current(operation)
