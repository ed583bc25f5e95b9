"""Tensor: an annotation outside a kernel, and a traced tensor inside one."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeAlias

from tilewright import _core
from tilewright._enums import DataType, TileOpFormat, core_dtype
from tilewright._scalars import (
    Element,
    Integer,
    SymbolicScalar,
    from_index,
    to_indices,
    to_number,
)
from tilewright._trace import builder_for, current, error

Operand: TypeAlias = "Tensor | Element | SymbolicScalar | float"
_Method: TypeAlias = Callable[["Tensor", Operand], "Tensor"]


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
        self._is_argument = False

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
    def _of(cls, content: _core.Value | _core.Buffer) -> "Tensor":
        tensor = cls()
        tensor._content = content
        return tensor

    @classmethod
    def _argument(cls, buffer: _core.Buffer, name: str, format: TileOpFormat) -> "Tensor":
        tensor = cls(name=name, format=format)
        tensor._content = buffer
        tensor._is_argument = True
        return tensor

    def _contents(self, operation: str) -> _core.Value | _core.Buffer:
        builder = builder_for(operation)
        # Only now, since the same call spells the annotations of the kernel's inner functions.
        if self._content is None:
            shape = to_indices("Tensor", self._declared_shape)
            dtype = core_dtype("Tensor", self._declared_dtype or DataType.DT_FP32)
            self._content = builder.full(shape, _core.Number(0), dtype)
        return self._content

    def _storage(self, operation: str) -> _core.Buffer:
        """The memory that a write to part of this tensor changes."""
        content = self._contents(operation)
        if isinstance(content, _core.Buffer):
            return content
        self._content = builder_for(operation).local(content.dtype, content.shape)
        self._content.assign(content)
        return self._content

    @property
    def shape(self) -> list[Integer]:
        return [from_index(size) for size in self._contents("shape").shape]

    @property
    def dtype(self) -> DataType:
        return DataType(self._contents("dtype").dtype.name)

    @property
    def dim(self) -> int:
        return len(self.shape)

    def move(self, other: "Tensor") -> None:
        """`self[:] = other`: an argument is written, and any other tensor becomes `other`."""
        value = value_of("assign", other)
        if self._is_argument:
            self._storage("assign").assign(value)
        else:
            self._content = value

    def assemble(self, src: "Tensor", offsets: Sequence[Integer]) -> None:
        """Copies `src` into this tensor at `offsets`, less whatever would fall outside it."""
        value = value_of("assemble", src)
        self._storage("assemble").store(value, to_indices("assemble", offsets))

    def __getitem__(self, key: object) -> "Tensor":
        self._expect_whole(key)
        return self

    def __setitem__(self, key: object, value: "Tensor") -> None:
        self._expect_whole(key)
        self.move(value)

    def _expect_whole(self, key: object) -> None:
        parts = key if isinstance(key, tuple) else (key,)
        slices = [part for part in parts if part is not ...]
        whole = all(isinstance(part, slice) and part == slice(None) for part in slices)
        if not whole or len(slices) > self.dim:
            raise error("subscript", "only [:] is supported; write part of a tensor with assemble")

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


def value_of(operation: str, tensor: object) -> _core.Value:
    """What the tensor holds at this point of the kernel."""
    if not isinstance(tensor, Tensor):
        builder_for(operation)
        raise error(operation, f"needs a tensor of the kernel, but got {type(tensor).__name__}")
    content = tensor._contents(operation)
    return content.load() if isinstance(content, _core.Buffer) else content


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
    return Tensor._of(_core.elementwise(operation, converted))
