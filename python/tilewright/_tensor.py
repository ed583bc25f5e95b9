"""Tensor: an annotation outside a kernel, and a traced tensor inside one."""

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from tilewright import _core
from tilewright._enums import DataType, TileOpFormat, core_dtype
from tilewright._reads import Reads
from tilewright._scalars import (
    Integer,
    SymbolicScalar,
    from_index,
    kind_of,
    origin_of,
    to_indices,
)
from tilewright._trace import builder_for, current, error, now, trace_for

if TYPE_CHECKING:
    from tilewright._methods import Methods
else:
    Methods = object  # They are made of functions that need Tensor, so they are attached later.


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
        self._content: _core.Value | _core.Buffer | None = None
        self._valid: list[_core.Index] | None = None  # Of a Buffer, if it is not valid throughout.

        self._is_argument = False
        self._may_be_argument = False  # A run-time choice among tensors that include one.
        self._names = [self]  # This, and its in-place reshapes.
        self._is_number = False  # A carried float, which has no dtype of its own.
        # A loop or a branch carries a copy, so a write cannot reach what may be the same tensor.
        self._may_be: list[Tensor] = []
        self._is_in_doubt = False
        self._born = now()
        self._reads = Reads()
        self._forms_of = {self._reads}  # The states that it only reshapes or casts.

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
    def _of(cls, content: _core.Value | _core.Buffer, like: "Tensor | None" = None) -> "Tensor":
        """`like` is a tensor that this one only reshapes or casts."""
        tensor = cls()
        tensor._content = content

        if like is not None:
            tensor._forms_of |= like._forms_of
        return tensor

    @classmethod
    def _argument(cls, buffer: _core.Buffer, name: str, format: TileOpFormat) -> "Tensor":
        tensor = cls(name=name, format=format)
        tensor._content = buffer
        tensor._is_argument = True
        return tensor

    def _alias(self, shape: list[_core.Index]) -> "Tensor":
        """A second name. Until either is written, it needs no memory to be a name for."""
        if isinstance(self._content, _core.Buffer):
            if self._valid is not None:
                padded = _core.reshape(self._current("reshape"), self._content.shape)
                self._content.store(padded, origin_of(self._valid))
            alias = Tensor._of(
                self._storage("reshape").alias(self._content.dtype, shape), like=self
            )
        else:
            alias = Tensor._of(_core.reshape(value_of("reshape", self), shape), like=self)
        alias.name, alias.format = self.name, self.format
        alias._is_argument, alias._may_be_argument = self._is_argument, self._may_be_argument
        alias._names = self._names
        self._names.append(alias)
        return alias

    def _copy_state(self, other: "Tensor") -> None:
        self._content, self._valid = other._content, other._valid
        self._reads, self._forms_of = other._reads, other._forms_of

    def _take_state(self, other: "Tensor") -> None:
        """Changes what the tensor is, which the loops and branches around it must know."""
        for region in trace_for("assign").regions:
            if self._born < region.start and id(self) not in region.changed:
                region.changed[id(self)] = self, copy.copy(self)
        self._copy_state(other)

    def _contents(self, operation: str) -> _core.Value | _core.Buffer:
        builder_for(operation)
        if self._content is not None:
            return self._content
        # Only now, since the same call spells the annotations of the kernel's inner functions.
        if self._declared_shape is None:
            raise error(
                operation, "this tensor was declared with no shape, and has not been written"
            )
        shape = to_indices("Tensor", self._declared_shape)
        dtype = core_dtype("Tensor", self._declared_dtype or DataType.DT_FP32)
        return filled("Tensor", shape, _core.Number(0), dtype, dtype)

    def _current(self, operation: str) -> _core.Value:
        content = self._contents(operation)
        if isinstance(content, _core.Value):
            return content
        if self._valid is None:
            return content.load()
        return _core.written_part(content, self._valid)

    def _note_read(self, operation: str) -> None:
        if self._is_in_doubt:
            raise error(
                operation,
                "a run-time loop or branch may have given this tensor another "
                "name, and that was written; write to the tensors themselves, inside the arms",
            )
        self._reads.note()

    def _note_write(self, operation: str, source: object = None) -> None:
        if self._may_be_argument:
            raise error(
                operation,
                "a run-time loop or branch chose this tensor, so it cannot "
                "stand for an argument to write to",
            )
        if self._is_argument:
            trace_for(operation).writes_an_argument = True
        for other in self._may_be:
            if other is not source and not other._is_in_doubt:
                other._is_in_doubt = True
                trace_for(operation).doubts += 1

    def _writable(self, operation: str) -> _core.Buffer:
        self._note_write(operation)
        return self._storage(operation)

    def _storage(self, operation: str) -> _core.Buffer:
        """The memory that a write to part of this tensor changes."""
        self._note_read(operation)
        content = self._contents(operation)
        if isinstance(content, _core.Buffer):
            return content
        trace = trace_for(operation)
        memory = trace.builder.declare_local(content.dtype, content.shape)
        # Another name shows all of the memory, so then the padding is written too.
        initial = _core.reshape(content, content.shape) if len(self._names) > 1 else content
        memory.store(initial, origin_of(content.shape))
        stored = Tensor._of(memory)
        if not all(map(trace.builder.same, content.shape, content.valid_shape)):
            stored._valid = content.valid_shape
        self._take_state(stored)
        for other in self._names:
            if other is not self and (
                shape := trace.builder.shape_in_scope(other._contents(operation))
            ):
                other._take_state(Tensor._of(memory.alias(memory.dtype, shape)))
        for region in trace.regions:
            if self._born < region.start:
                region.given_storage.append(self)
        return memory

    def _read_element(self, position: list[_core.Index]) -> _core.Index:
        if isinstance(self._content, _core.Buffer) and self._valid is None:
            return self._storage("read").read(position)
        ones = [_core.Index(1)] * len(position)
        value = _core.as_copy(value_of("read", self))
        element = Tensor._of(_core.view(value, ones, position, ones))
        return element._storage("read").read(origin_of(position))

    def _cast(self, dtype: DataType) -> "Tensor":
        how = _core.CastMode.CAST_NONE, _core.SaturationMode.OFF
        return Tensor._of(_core.cast(value_of("cast", self), core_dtype("cast", dtype), *how))

    @property
    def shape(self) -> list[Integer]:
        return [from_index(size) for size in self._contents("shape").shape]

    @property
    def valid_shape(self) -> list[SymbolicScalar]:
        """The extents of the leading box that holds data."""
        return [SymbolicScalar(extent) for extent in self._current("valid_shape").valid_shape]

    @property
    def dtype(self) -> DataType:
        return DataType(self._contents("dtype").dtype.name)

    @property
    def dim(self) -> int:
        return len(self.shape)

    @property
    def id(self) -> int:
        return self._born

    def set_cache_policy(self, policy: object, value: object) -> None:
        """A hint for the device."""

    def move(self, other: "Tensor") -> None:
        """`self[:] = other`: an argument is written, and any other tensor becomes `other`."""
        self._note_write("assign", other)
        is_blank = expect_tensor("assign", other)._content is None and other._declared_shape is None
        if is_blank and not self._is_argument:
            return self._take_state(other)
        value = value_of("assign", other)
        if other._names is self._names:
            return None
        if self._is_argument:
            return self._storage("assign").assign(value)
        if self._has_memory_for(value):
            return self._overwrite(value)
        self._names[:] = [name for name in self._names if name is not self]
        self._names = [self]
        return self._take_state(Tensor._of(value, like=other))

    def _has_memory_for(self, value: _core.Value) -> bool:
        if len(self._names) == 1 and not isinstance(self._content, _core.Buffer):
            return False
        own = self._contents("assign")
        same_rank = own.dtype == value.dtype and len(own.shape) == len(value.shape)
        return same_rank and all(map(builder_for("assign").same, own.shape, value.shape))

    def _overwrite(self, value: _core.Value) -> None:
        """Writes the tensor's memory, so that its other names see it."""
        memory = self._storage("assign")
        memory.store(value, origin_of(value.shape))
        valid = self._valid or memory.shape
        if not all(map(builder_for("assign").same, valid, value.valid_shape)):
            resized = Tensor._of(memory)
            resized._valid = value.valid_shape
            self._take_state(resized)

    def assemble(self, src: "Tensor", offsets: Sequence[Integer]) -> None:
        """Copies the valid box of `src` here at `offsets`, less whatever would fall outside."""
        value = value_of("assemble", src)
        self._writable("assemble").store(value, to_indices("assemble", offsets))

    __iter__ = None

    def __bool__(self) -> NoReturn:
        raise error(
            "bool", "a tensor's contents are not known while its kernel is built; use where"
        )

    def __repr__(self) -> str:
        if self._content is None or current() is None:
            return f"Tensor({self._declared_shape}, {self._declared_dtype})"
        return f"Tensor({self.shape}, {self.dtype})"


def filled(
    operation: str,
    shape: list[_core.Index],
    number: _core.Number,
    dtype: _core.DType,
    number_dtype: _core.DType,
) -> _core.Value:
    """A size that only the run knows becomes a valid extent, within the most that it can be."""
    bounds = [size.bound_at_launch() for size in shape]
    capacities = [bound for bound in bounds if bound is not None]
    if len(capacities) < len(shape):
        sizes = [from_index(size) for size in shape]
        raise error(operation, f"the shape {sizes} has no bound before the run; give one with min")
    value = builder_for(operation).full(capacities, number, number_dtype)
    value = _core.cast(value, dtype, _core.CastMode.CAST_NONE, _core.SaturationMode.OFF)
    return _core.view(value, capacities, origin_of(shape), shape) if shape else value


def expect_tensor(operation: str, tensor: object) -> Tensor:
    builder_for(operation)
    if not isinstance(tensor, Tensor):
        raise error(operation, f"needs a tensor of the kernel, but got {kind_of(tensor)}")
    return tensor


def value_of(operation: str, tensor: object) -> _core.Value:
    """What the tensor holds at this point of the kernel."""
    tensor = expect_tensor(operation, tensor)
    tensor._note_read(operation)
    return tensor._current(operation)
