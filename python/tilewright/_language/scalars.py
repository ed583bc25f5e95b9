"""Numbers in kernels: run-time integers, and build-time constants with a dtype."""

import contextlib
import math
import numbers
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, SupportsIndex, TypeAlias

from tilewright import _native
from tilewright._language.enums import DataType
from tilewright._language.state import MISSING_WARNING, Missing
from tilewright._language.trace import current, error, is_called_by_user, warn_if
from tilewright._language.unusable import refuse_if_unusable
from tilewright._native import Index

Integer: TypeAlias = "int | SymbolicScalar"
_Combine: TypeAlias = Callable[[Index, Index], Index]
_Check: TypeAlias = Callable[[Index, Index], None]
_Method: TypeAlias = Callable[["SymbolicScalar", Integer], "SymbolicScalar"]

ZERO = Index(0)
ONE = Index(1)
_BITS = 64
# Past this, an expression is computed once and named, or a recurrence would double at each step.
_HEAVIEST_EXPRESSION = 100


def negation(x: Index) -> Index:
    return x.equal(ZERO)


def differ(a: Index, b: Index) -> Index:
    return negation(a.equal(b))


def _both(a: Index, b: Index) -> Index:
    return negation(negation(a).max(negation(b)))


def _either(a: Index, b: Index) -> Index:
    return negation(negation(a).min(negation(b)))


def _dividing(divide: _Combine) -> _Combine:
    def checked(a: Index, b: Index) -> Index:
        if b.constant() == 0:
            raise error("division", "the divisor of a SymbolicScalar is zero")
        return divide(a, b)

    return checked


def _check_divisor(b: Index) -> None:
    warn_if(negation(b), "a SymbolicScalar was divided by zero; test the divisor with an `if`")


def _check_true_division(a: Index, b: Index) -> None:
    _check_divisor(b)
    warn_if(
        a.mod(b),
        "`/` on a SymbolicScalar dropped a remainder, where Python gives a float; write `//` if "
        "that is meant, or else `1.0 / n`",
    )


def _rounds_up(a: Index, b: Index) -> Index:
    """Whether truncating the quotient gives more than Python's `//`."""
    return differ(a.less(ZERO), b.less(ZERO)).mul(differ(a.mod(b), ZERO))


def _check_rounding(a: Index, b: Index) -> None:
    _check_divisor(b)
    warn_if(
        _rounds_up(a, b),
        "`//` or `%` on a negative SymbolicScalar rounded toward zero, where Python rounds down; "
        "add a multiple of the divisor first, as in `(i - 1 + n) % n`, or use `ceildiv`",
    )


def _check_and(a: Index, b: Index) -> None:
    warn_if(
        differ(_both(a, b), a.bitwise_and(b)),
        "`&` on a SymbolicScalar is logical, and gave another result than Python's bitwise `&`; "
        "use `%` and `//` for bits, or compare each side first, as in `(a != 0) & (b != 0)`",
    )


def _check_or(a: Index, b: Index) -> None:
    warn_if(
        differ(_either(a, b), a.add(b).sub(a.bitwise_and(b))),
        "`|` on a SymbolicScalar is logical, and gave another result than Python's bitwise `|`; "
        "add the bits, or compare each side first, as in `(a != 0) | (b != 0)`",
    )


def is_truth(value: object) -> bool:
    """Whether it can only be 0 or 1, since it is a bool or the result of a comparison."""
    return isinstance(value, bool) or (isinstance(value, SymbolicScalar) and value._is_truth)


def _sample_of(combine: _Combine, *operands: Any) -> int | None:
    samples = [
        x._sample
        if getattr(x, "_sample", None) is not None
        else to_index("arithmetic", x).constant()
        for x in operands
    ]
    with contextlib.suppress(_native.UserError):  # The sample of a divisor may be zero.
        return None if None in samples else combine(*map(Index, samples)).constant()  # type: ignore[arg-type]
    return None


def _operator(
    combine: _Combine,
    python: Callable[[Any, Any], Any],
    check: _Check | None = None,
    *,
    reflected: bool = False,
    gives_truth: bool = False,
) -> _Method:
    """Makes a binary operator of SymbolicScalar.

    `check` warns where the result differs from Python's. `python` is Python's own operator, which
    is used if the other operand is a float.
    """

    def method(self: "SymbolicScalar", other: Integer) -> Any:
        order = -1 if reflected else 1
        if not isinstance(other, SymbolicScalar | numbers.Integral):
            if not isinstance(other, numbers.Real):
                return NotImplemented
            own = self.concrete() if self.is_concrete() else self._as_float()
            return python(*(own, other)[::order])
        a, b = (self._index, to_index("arithmetic", other))[::order]
        as_python = self._divides_as_python or getattr(other, "_divides_as_python", False)
        if as_python and python is operator.truediv:
            return python(*(self._as_float(), other)[::order])
        rounds_down = as_python and check is _check_rounding
        found = combine(a, b)
        if rounds_down:
            found = found.add(_rounds_up(a, b).mul(b if python is operator.mod else Index(-1)))
        result = SymbolicScalar(_shortened(found))
        result._divides_as_python = as_python
        result._is_truth = gives_truth
        result._is_carried = self._is_carried and getattr(other, "_is_carried", True)
        if self._sample is not None or (
            isinstance(other, SymbolicScalar) and other._sample is not None
        ):
            result._sample = _sample_of(combine, *(self, other)[::order])
        if (
            check
            and not (gives_truth and is_truth(self) and is_truth(other))
            and is_called_by_user()
        ):
            _check_divisor(b) if rounds_down else check(a, b)
        return result

    return method


def _pair(
    combine: _Combine, python: Any, check: _Check | None = None, *, gives_truth: bool = False
) -> tuple[_Method, _Method]:
    return (
        _operator(combine, python, check, gives_truth=gives_truth),
        _operator(combine, python, check, reflected=True, gives_truth=gives_truth),
    )


def _on_constant(python: Callable[..., Any], *, reflected: bool = False) -> Callable[..., Any]:
    """An operation that the language lacks, which Python can do if the value is known."""

    def method(self: "SymbolicScalar", *others: Any) -> Any:
        if others and not isinstance(others[0], numbers.Real | SymbolicScalar):
            return NotImplemented
        operands = [
            x if not isinstance(x, SymbolicScalar) else x._constant() for x in (self, *others)
        ]
        result = python(*operands[:: -1 if reflected else 1])
        return SymbolicScalar(result) if isinstance(result, int) else result

    return method


def _power(*, reflected: bool = False) -> Callable[..., Any]:
    of_constants = _on_constant(pow, reflected=reflected)

    def method(self: "SymbolicScalar", other: Any, *modulus: Any) -> Any:
        if is_run_time(self) and isinstance(other, numbers.Real) and not modulus:
            is_whole = isinstance(other, numbers.Integral)
            if not is_whole or (other < 0 and not reflected):
                return other ** self._as_float() if reflected else self._as_float() ** other
            if not reflected and other < _BITS:
                return math.prod([self] * math.floor(other), start=SymbolicScalar(1))
        return of_constants(self, other, *modulus)

    return method


class SymbolicScalar:
    """A 64-bit integer that may be known only at run time, such as the size of a DYNAMIC axis.

    Both `/` and `//` truncate toward zero, and `&`, `|` and `~` are logical. A result is a
    SymbolicScalar even if its value is known, so that it keeps these rules.
    """

    __array_ufunc__ = None
    _names_axes = False  # Set by frontend.dynamic.
    _is_truth = False
    _is_carried = False  # It stands for a Python int that a loop or a branch has changed.
    # Set for what is computed from a Scalar parameter. Its `/`, `//` and `%` then mean what they
    # do in Python, and do not truncate.
    _divides_as_python = False
    _missing: Missing | None = None
    # A counter of the user's that a loop has carried is still a counter to the rest of their
    # program. This is the value that the build gave it. It is shown in messages, and it is the
    # scalar's value once the build is over.
    _sample: int | None = None
    # Gives it as a run-time float. That is a Tensor, so `floats.py` attaches this.
    _as_float: ClassVar[Callable[[Any], Any]]

    def __init__(self, name_or_value: "str | Integer | Index" = 0, value: Integer = 0) -> None:
        self.name = name_or_value if isinstance(name_or_value, str) else ""
        given = value if isinstance(name_or_value, str) else name_or_value
        self._own = given if isinstance(given, Index) else to_index("SymbolicScalar", given)
        trace = current()
        self._build = trace.number if trace and self._own.constant() is None else None

    @property
    def _index(self) -> Index:
        """Its value. Using it warns in a run in which it was never assigned."""
        if self._missing is not None:
            warn_if(self._missing.condition, MISSING_WARNING)
        return self._known_index

    @property
    def _known_index(self) -> Index:
        trace = current()
        if self._build is not None and (trace is None or trace.number != self._build):
            if self._sample is not None:
                return Index(self._sample)
            if trace is not None:
                raise error(
                    "SymbolicScalar",
                    "this is from the build of another kernel, and has no value here",
                )
        if not self.name:
            return self._own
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
        trace = current()
        return trace.eager.value_of(self._index) if trace and trace.eager else self._constant()

    def _constant(self) -> int:
        value = self._index.constant()
        if value is None:
            raise error(
                "SymbolicScalar",
                f"{self!r} is not known until the kernel runs; use `loop` for range, "
                "an `if` statement to choose, and & | ~ for and, or and not",
            )
        return value

    def min(self, other: Integer) -> "SymbolicScalar":
        return _derived(self._index.min(to_index("min", other)), self, other)

    def max(self, other: Integer) -> "SymbolicScalar":
        return _derived(self._index.max(to_index("max", other)), self, other)

    __add__, __radd__ = _pair(Index.add, operator.add)
    __sub__, __rsub__ = _pair(Index.sub, operator.sub)
    __mul__, __rmul__ = _pair(Index.mul, operator.mul)
    __truediv__, __rtruediv__ = _pair(_dividing(Index.div), operator.truediv, _check_true_division)
    __floordiv__, __rfloordiv__ = _pair(_dividing(Index.div), operator.floordiv, _check_rounding)
    __mod__, __rmod__ = _pair(_dividing(Index.mod), operator.mod, _check_rounding)
    __lt__, __gt__ = _pair(Index.less, operator.lt, gives_truth=True)
    __ge__, __le__ = _pair(lambda a, b: negation(a.less(b)), operator.ge, gives_truth=True)
    __eq__ = _operator(Index.equal, operator.eq, gives_truth=True)  # type: ignore[assignment]
    __ne__ = _operator(differ, operator.ne, gives_truth=True)  # type: ignore[assignment]
    __and__, __rand__ = _pair(_both, operator.and_, _check_and, gives_truth=True)
    __or__, __ror__ = _pair(_either, operator.or_, _check_or, gives_truth=True)
    __pow__, __rpow__ = _power(), _power(reflected=True)
    __xor__ = __rxor__ = _on_constant(operator.xor)
    __lshift__ = _on_constant(operator.lshift)
    __rlshift__ = _on_constant(operator.lshift, reflected=True)
    __rshift__ = _on_constant(operator.rshift)
    __rrshift__ = _on_constant(operator.rshift, reflected=True)
    __round__ = _on_constant(round)
    __int__ = __index__ = concrete

    def __divmod__(self, other: Integer) -> tuple["SymbolicScalar", "SymbolicScalar"]:
        results = self // other, self % other
        if not results[0]._divides_as_python:
            _check_rounding(self._index, to_index("divmod", other))
        return results

    def __rdivmod__(self, other: int) -> tuple["SymbolicScalar", "SymbolicScalar"]:
        return divmod(SymbolicScalar(other), self)

    def bit_length(self) -> int:
        return self._constant().bit_length()

    def __neg__(self) -> "SymbolicScalar":
        return 0 - self

    def __pos__(self) -> "SymbolicScalar":
        return self

    def __abs__(self) -> "SymbolicScalar":
        return self.max(-self)

    def __invert__(self) -> "SymbolicScalar":
        if not self._is_truth:
            warn_if(
                self._index.less(ZERO).max(ONE.less(self._index)),
                "`~` on a SymbolicScalar is logical, where Python flips the bits; write `-n - 1` "
                "for that, or `n == 0`",
            )
        return self == 0

    def __bool__(self) -> bool:
        if (trace := current()) and trace.decide and not self.is_concrete():
            return trace.decide(self._index)
        return self.concrete() != 0

    def __hash__(self) -> int:
        # In a kernel, a set or a dict would silently take two equal values for different ones.
        if current() is None and (self._names_axes or not self.is_concrete()):
            return object.__hash__(self)
        return hash(self.concrete())

    def __format__(self, spec: str) -> str:
        trace = current()
        if self._names_axes and trace is None:
            return repr(self)
        is_known = self.is_concrete() or (trace is not None and trace.eager is not None)
        return format(self.concrete(), spec) if is_known else repr(self)

    def __repr__(self) -> str:
        trace = current()
        if trace is None:
            return self.name or str(self._index)
        return str(self.concrete()) if trace.eager else trace.builder.describe(self._index)


@dataclass(frozen=True)
class Element:
    """A build-time constant with a dtype."""

    dtype: DataType
    value: int | float


def is_run_time(value: object) -> bool:
    return isinstance(value, SymbolicScalar) and value._known_index.constant() is None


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
        refuse_if_unusable(values)
        raise error(operation, f"needs a list of integers, but got {values!r}")
    return [to_index(operation, value) for value in values]


def origin_of(shape: list[Index]) -> list[Index]:
    return [ZERO] * len(shape)


def _shortened(index: Index) -> Index:
    if index.weight() > _HEAVIEST_EXPRESSION and (trace := current()):
        return trace.builder.pin(index)
    return index


def from_index(index: Index) -> Integer:
    """A size or a position, which is a plain int if it is known."""
    constant = index.constant()
    return SymbolicScalar(_shortened(index)) if constant is None else constant


def simplified(value: Any) -> Any:
    """A SymbolicScalar whose value is known becomes a plain int. Anything else is unchanged."""
    return from_index(value._index) if isinstance(value, SymbolicScalar) else value


def to_number(operation: str, value: object) -> _native.Number:
    if isinstance(value, SymbolicScalar):
        return _native.Number(value._index)
    if isinstance(value, numbers.Integral) and -(2**63) <= int(value) < 2**64:
        return _native.Number(int(value))
    if isinstance(value, numbers.Real):
        if isinstance(value, int) and value.bit_length() > 1023:
            raise error(operation, "the integer is too large for any dtype")
        return _native.Number(float(value))
    refuse_if_unusable(value)
    hint = "; pass it to the kernel as an argument" if hasattr(type(value), "__dlpack__") else ""
    raise error(
        operation, f"needs a tensor of the kernel or a number, but got {kind_of(value)}{hint}"
    )


def kind_of(value: object) -> str:
    kind = type(value)
    return repr(value) if kind.__module__.startswith("tilewright") else kind.__name__


def min(a: Integer, b: Integer) -> Integer:
    """The lesser of two integers. For tensors, see `minimum`."""
    return _like_operands(to_index("min", a).min(to_index("min", b)), a, b)


def max(a: Integer, b: Integer) -> Integer:
    """The greater of two integers. For tensors, see `maximum`."""
    return _like_operands(to_index("max", a).max(to_index("max", b)), a, b)


def _like_operands(result: Index, *operands: Integer) -> Integer:
    is_symbolic = any(isinstance(operand, SymbolicScalar) for operand in operands)
    return _derived(result, *operands) if is_symbolic else from_index(result)


def _derived(result: Index, *operands: Integer) -> SymbolicScalar:
    scalar = SymbolicScalar(_shortened(result))
    scalar._divides_as_python = any(getattr(one, "_divides_as_python", False) for one in operands)
    return scalar


def ceildiv(a: Integer, b: Integer) -> Integer:
    return (a + b - 1) // b
