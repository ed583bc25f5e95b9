"""Numbers in kernels: run-time integers, and build-time constants with a dtype."""

import numbers
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, SupportsIndex, TypeAlias

from tilewright import _core
from tilewright._core import Index
from tilewright._enums import DataType
from tilewright._trace import current, error

Integer: TypeAlias = "int | SymbolicScalar"
_Combine: TypeAlias = Callable[[Index, Index], Index]
_Method: TypeAlias = Callable[["SymbolicScalar", Integer], Integer]

_ZERO = Index(0)
# Past this, an expression is computed once and named, or a recurrence would double at each step.
_HEAVIEST_EXPRESSION = 100


def _not(x: Index) -> Index:
    return x.equal(_ZERO)


def _operator(combine: _Combine, *, reflected: bool = False) -> _Method:
    def method(self: "SymbolicScalar", other: Integer) -> Any:
        if not isinstance(other, SymbolicScalar | numbers.Integral):
            if isinstance(other, numbers.Real):
                raise TypeError(
                    *error(
                        "arithmetic", f"{self!r} is an integer, and cannot meet the float {other}"
                    ).args
                )
            return NotImplemented
        a, b = self._index, to_index("arithmetic", other)
        return from_index(combine(b, a) if reflected else combine(a, b))

    return method


def _dividing(divide: _Combine) -> _Combine:
    def checked(a: Index, b: Index) -> Index:
        if b.constant() == 0:
            raise error("division", "the divisor of a SymbolicScalar is zero")
        return divide(a, b)

    return checked


def _both(a: Index, b: Index) -> Index:
    return _not(_not(a).max(_not(b)))


def _either(a: Index, b: Index) -> Index:
    return _not(_not(a).min(_not(b)))


class SymbolicScalar:
    """A 64-bit integer that may be known only at run time, such as the size of a DYNAMIC axis.

    Both `/` and `//` truncate toward zero, and `&`, `|` and `~` are logical.
    """

    __array_ufunc__ = None
    _names_axes = False  # Set by frontend.dynamic.

    def __init__(self, name_or_value: "str | Integer | Index" = 0, value: Integer = 0) -> None:
        self.name = name_or_value if isinstance(name_or_value, str) else ""
        given = value if isinstance(name_or_value, str) else name_or_value
        self._own = given if isinstance(given, Index) else to_index("SymbolicScalar", given)

    @property
    def _index(self) -> Index:
        trace = current()
        if self._names_axes and not trace:
            raise error("dynamic", f"'{self.name}' has a value only inside a kernel")
        return trace.named_sizes.get(self.name, self._own) if trace else self._own

    def is_immediate(self) -> bool:
        return self.is_concrete()

    def is_symbol(self) -> bool:
        return self._names_axes or self._index.is_symbol()

    def is_expression(self) -> bool:
        return not self.is_symbol() and not self.is_concrete()

    def simplify(self) -> "SymbolicScalar":
        """It is always as simple as it gets."""
        return self

    def as_variable(self) -> None:
        """A hint for the device."""

    def is_concrete(self) -> bool:
        return self._index.constant() is not None

    def concrete(self) -> int:
        value = self._index.constant()
        if value is None:
            raise error(
                "SymbolicScalar",
                f"{self!r} is not known until the kernel runs; use `loop` for range, "
                "an `if` statement to choose, and & | ~ for and, or and not",
            )
        return value

    def min(self, other: Integer) -> Integer:
        return from_index(self._index.min(to_index("min", other)))

    def max(self, other: Integer) -> Integer:
        return from_index(self._index.max(to_index("max", other)))

    __add__ = __radd__ = _operator(Index.add)
    __mul__ = __rmul__ = _operator(Index.mul)
    __sub__ = _operator(Index.sub)
    __rsub__ = _operator(Index.sub, reflected=True)
    __floordiv__ = __truediv__ = _operator(_dividing(Index.div))
    __rfloordiv__ = __rtruediv__ = _operator(_dividing(Index.div), reflected=True)
    __mod__ = _operator(_dividing(Index.mod))
    __rmod__ = _operator(_dividing(Index.mod), reflected=True)
    __lt__ = _operator(Index.less)
    __gt__ = _operator(Index.less, reflected=True)
    __ge__ = _operator(lambda a, b: _not(a.less(b)))
    __le__ = _operator(lambda a, b: _not(b.less(a)))
    __eq__ = _operator(Index.equal)  # type: ignore[assignment]
    __ne__ = _operator(lambda a, b: _not(a.equal(b)))  # type: ignore[assignment]
    __and__ = __rand__ = _operator(_both)
    __or__ = __ror__ = _operator(_either)
    __hash__ = object.__hash__
    __int__ = __index__ = concrete

    def __neg__(self) -> Integer:
        return 0 - self

    def __pos__(self) -> Integer:
        return self

    def __invert__(self) -> Integer:
        return from_index(_not(self._index))

    def __bool__(self) -> bool:
        return self.concrete() != 0

    def __repr__(self) -> str:
        trace = current()
        return trace.builder.describe(self._index) if trace else self.name or str(self._index)


@dataclass(frozen=True)
class Element:
    """A build-time constant with a dtype."""

    dtype: DataType
    value: int | float


def to_int(operation: str, value: SupportsIndex, bits: int = 64) -> int:
    if not hasattr(type(value), "__index__"):
        raise error(operation, f"needs an integer, but got {value!r}")
    whole = operator.index(value)
    if not -(1 << bits - 1) <= whole < 1 << bits - 1:
        raise error(operation, f"{whole} does not fit in {bits} bits")
    return whole


def to_index(operation: str, value: Integer) -> Index:
    return value._index if isinstance(value, SymbolicScalar) else Index(to_int(operation, value))


def to_indices(operation: str, values: object) -> list[Index]:
    if not isinstance(values, list | tuple):
        raise error(operation, f"needs a list of integers, but got {values!r}")
    return [to_index(operation, value) for value in values]


def origin_of(shape: list[Index]) -> list[Index]:
    return [_ZERO] * len(shape)


def from_index(index: Index) -> Integer:
    constant = index.constant()
    if index.weight() > _HEAVIEST_EXPRESSION and (trace := current()):
        return SymbolicScalar(trace.builder.pin(index))
    return SymbolicScalar(index) if constant is None else constant


def to_number(operation: str, value: object) -> _core.Number:
    if isinstance(value, SymbolicScalar):
        return _core.Number(value._index)
    if isinstance(value, numbers.Integral) and -(2**63) <= int(value) < 2**64:
        return _core.Number(int(value))
    if isinstance(value, numbers.Real):
        if isinstance(value, int) and value.bit_length() > 1023:
            raise error(operation, "the integer is too large for any dtype")
        return _core.Number(float(value))
    hint = "; pass it to the kernel as an argument" if hasattr(type(value), "__dlpack__") else ""
    raise error(
        operation, f"needs a tensor of the kernel or a number, but got {kind_of(value)}{hint}"
    )


def kind_of(value: object) -> str:
    kind = type(value)
    return repr(value) if kind.__module__.startswith("tilewright") else kind.__name__


def min(a: Integer, b: Integer) -> Integer:
    """The lesser of two integers. For tensors, see `minimum`."""
    return from_index(to_index("min", a).min(to_index("min", b)))


def max(a: Integer, b: Integer) -> Integer:
    """The greater of two integers. For tensors, see `maximum`."""
    return from_index(to_index("max", a).max(to_index("max", b)))


def ceildiv(a: Integer, b: Integer) -> Integer:
    return (a + b - 1) // b
