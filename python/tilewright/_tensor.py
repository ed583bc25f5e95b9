"""Tensor: an annotation outside a kernel, and a traced tensor inside one."""

import copy
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

from tilewright import _core, _options
from tilewright._enums import DataType, TileOpFormat, core_dtype
from tilewright._events import EVENTS, Event, Footprint
from tilewright._scalars import (
    Element,
    Integer,
    SymbolicScalar,
    from_index,
    kind_of,
    to_indices,
    to_number,
)
from tilewright._trace import builder_for, current, error, now, trace_for, user_frame

Operand: TypeAlias = "Tensor | Element | SymbolicScalar | float"
_Method: TypeAlias = Callable[["Tensor", Operand], "Tensor"]


class Reads:
    """When one state of a tensor was last needed. A loop carries only what its body needs."""

    latest = 0

    def note(self) -> None:
        self.latest = now()


def _operator(name: str) -> _Method:
    return lambda self, other: apply(name, self, other)


def _reflected(name: str) -> _Method:
    return lambda self, other: apply(name, other, self)


class Tensor:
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
        self._is_declared = True  # By the user, and so has memory that can take a second name.
        self._is_argument = False
        self._may_be_argument = False  # A run-time choice among tensors that include one.
        self._memory = object()  # Shared by its aliases.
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
        tensor._is_declared = False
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
        memory = self._storage("reshape")
        alias = Tensor(name=self.name, format=self.format)
        alias._content = memory.alias(memory.dtype, shape)
        alias._is_argument, alias._memory = self._is_argument, self._memory
        alias._forms_of |= self._forms_of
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
        builder = builder_for(operation)
        if self._content is not None:
            return self._content
        # Only now, since the same call spells the annotations of the kernel's inner functions.
        if self._declared_shape is None:
            raise error(
                operation, "this tensor was declared with no shape, and has not been written"
            )
        shape = to_indices("Tensor", self._declared_shape)
        dtype = core_dtype("Tensor", self._declared_dtype or DataType.DT_FP32)
        return builder.full(shape, _core.Number(0), dtype)

    def _current(self, operation: str) -> _core.Value:
        content = self._contents(operation)
        if isinstance(content, _core.Value):
            return content
        if self._valid is None:
            return content.load()
        return _core.view(
            content.load(), content.shape, [_core.Index(0)] * len(self._valid), self._valid
        )

    def _expect_writable(self, operation: str) -> None:
        if self._may_be_argument:
            raise error(
                operation,
                "a run-time loop or branch chose this tensor, "
                "so it cannot stand for an argument to write to",
            )

    def _storage(self, operation: str) -> _core.Buffer:
        """The memory that a write to part of this tensor changes."""
        self._expect_writable(operation)
        self._reads.note()
        content = self._contents(operation)
        if isinstance(content, _core.Buffer):
            return content
        trace = trace_for(operation)
        memory = trace.builder.declare_local(content.dtype, content.shape)
        memory.store(content, [_core.Index(0)] * len(content.shape))
        stored = Tensor._of(memory)
        stored._valid = content.valid_shape
        self._take_state(stored)
        for region in trace.regions:
            if self._born < region.start:
                region.given_storage.append(self)
        return memory

    def _read_element(self, position: list[_core.Index]) -> _core.Index:
        if isinstance(self._content, _core.Buffer):
            return self._storage("read").read(position)
        ones = [_core.Index(1)] * len(position)
        element = Tensor._of(_core.view(value_of("read", self), ones, position, ones))
        return element._storage("read").read([_core.Index(0)] * len(position))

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
        self._expect_writable("assign")
        is_blank = expect_tensor("assign", other)._content is None and other._declared_shape is None
        if is_blank and not self._is_argument:
            return self._take_state(other)
        value = value_of("assign", other)
        memory = self._content
        if not isinstance(memory, _core.Buffer):
            return self._take_state(Tensor._of(value, like=other))
        if isinstance(other._content, _core.Buffer) and other._memory is self._memory:
            return None
        if self._is_argument:
            return memory.assign(value)
        same = builder_for("assign").same
        own = [*memory.shape, *(self._valid or memory.shape)]
        given = [*value.shape, *value.valid_shape]
        if value.dtype == memory.dtype and len(own) == len(given) and all(map(same, own, given)):
            return memory.store(value, [_core.Index(0)] * len(memory.shape))
        self._memory = object()
        return self._take_state(Tensor._of(value, like=other))

    def assemble(self, src: "Tensor", offsets: Sequence[Integer]) -> None:
        """Copies the valid box of `src` here at `offsets`, less whatever would fall outside."""
        value = value_of("assemble", src)
        self._storage("assemble").store(value, to_indices("assemble", offsets))

    if TYPE_CHECKING:  # `_methods` adds these, and those that forward to functions.

        def __getitem__(self, key: object) -> Any: ...
        def __setitem__(self, key: object, value: Operand) -> None: ...
        def __matmul__(self, other: "Tensor") -> "Tensor": ...
        def __getattr__(self, name: str) -> Callable[..., Any]: ...

    __add__, __radd__ = _operator("add"), _reflected("add")
    __sub__, __rsub__ = _operator("sub"), _reflected("sub")
    __mul__, __rmul__ = _operator("mul"), _reflected("mul")
    __truediv__, __rtruediv__ = _operator("div"), _reflected("div")
    __floordiv__, __rfloordiv__ = _operator("floor_div"), _reflected("floor_div")
    __mod__, __rmod__ = _operator("remainder"), _reflected("remainder")
    __pow__, __rpow__ = _operator("pow"), _reflected("pow")
    __lt__, __le__ = _operator("lt"), _operator("le")
    __gt__, __ge__ = _operator("gt"), _operator("ge")
    __eq__, __ne__ = _operator("eq"), _operator("ne")  # type: ignore[assignment]
    __hash__ = object.__hash__
    __iter__ = None

    def __neg__(self) -> "Tensor":
        return apply("neg", self)

    def __pos__(self) -> "Tensor":
        return Tensor._of(value_of("pos", self))

    def __abs__(self) -> "Tensor":
        return apply("abs", self)

    def __bool__(self) -> NoReturn:
        raise error(
            "bool", "a tensor's contents are not known while its kernel is built; use where"
        )

    def __repr__(self) -> str:
        if self._content is None or current() is None:
            return f"Tensor({self._declared_shape}, {self._declared_dtype})"
        return f"Tensor({self.shape}, {self.dtype})"


def expect_tensor(operation: str, tensor: object) -> Tensor:
    builder_for(operation)
    if not isinstance(tensor, Tensor):
        raise error(operation, f"needs a tensor of the kernel, but got {kind_of(tensor)}")
    return tensor


def value_of(operation: str, tensor: object) -> _core.Value:
    """What the tensor holds at this point of the kernel."""
    tensor = expect_tensor(operation, tensor)
    tensor._reads.note()
    return tensor._current(operation)


def result(
    operation: str, value: _core.Value, *inputs: object, like: Tensor | None = None, **details: Any
) -> Tensor:
    """Wraps what an operation of the language gave, and tells `Kernel.check` about it."""
    tensor = Tensor._of(value, like)
    if (events := EVENTS.get()) is not None:
        frame = user_frame()
        footprints = [Footprint.of(x) for x in inputs if isinstance(x, Tensor)]
        events.append(
            Event(
                frame.f_code.co_filename,
                frame.f_lineno,
                operation,
                footprints,
                Footprint.of(tensor),
                _options.current(),
                details,
            )
        )
    return tensor


def apply(operation: str, *operands: Operand) -> Tensor:
    """Any element-wise operation, by name."""
    builder = builder_for(operation)

    def convert(operand: Operand) -> _core.Value | _core.Number:
        if isinstance(operand, Element):
            dtype = core_dtype(operation, operand.dtype)
            return builder.full([], to_number(operation, operand.value), dtype)
        if isinstance(operand, Tensor):
            return value_of(operation, operand)
        return to_number(operation, operand)

    converted = [convert(operand) for operand in operands]
    if not any(isinstance(operand, Tensor) for operand in operands):
        raise error(operation, "at least one operand must be a tensor")
    return result(operation, _core.elementwise(operation, converted), *operands)
