"""Array: what a kernel's function sees of an argument that has no Tensor annotation.

It is a view of a tensor of the language. As in NumPy and PyTorch, it shows what the tensor holds
when it is read, and a write to it reaches the tensor.
"""

import sys
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

from tilewright import _native
from tilewright._arrays.rules import PYTORCH, Rules
from tilewright._arrays.views import View
from tilewright._language.scalars import from_index, to_int
from tilewright._language.tensor import Tensor, TensorLike, converted, value_of, with_an_axis
from tilewright._language.trace import current, error, trace_for
from tilewright._native import DType, Index, Value

_UNSURE = (
    "this array may share its memory with one that was written. Whether a reshape is a view "
    "depends on a layout that the kernel does not keep; copy it, or reshape it after the write"
)


@dataclass(eq=False)
class Sharing:
    """Which other tensors may share this tensor's memory, as the library would have run the code.

    In NumPy and PyTorch, a reshape is a view in some layouts and a copy in others, and a kernel
    does not keep layouts. So a reshape gets a tensor of its own, in the same *family* as its
    source. A write to one member makes the others *outdated*, and using one is then an error. The
    exception is a reshape of a tensor that is known to be row-major, which becomes a true view.
    """

    # By id, since `==` on tensors is an operation of the kernel.
    family: weakref.WeakValueDictionary[int, Tensor] = field(
        default_factory=weakref.WeakValueDictionary
    )
    is_row_major: bool = False
    is_read_only: bool = False
    is_outdated: bool = False
    reshapes: Tensor | None = None  # The row-major tensor that this is a reshape of.


def sharing_of(tensor: Tensor) -> Sharing:
    sharing: Sharing = vars(tensor).setdefault("_array_sharing", Sharing())
    return sharing


def _prepare_write(target: Tensor) -> None:
    """Before a write to `target`, settles what the rest of its family will show.

    Reshapes of row-major tensors become true views, and so see the write. Any other member is
    marked as outdated. If it is an argument, or the write is in a run-time loop or branch, the
    write is refused instead.
    """
    own = sharing_of(target)
    if own.is_read_only:
        raise error("assign", "this array is broadcast, so it cannot be written; copy it first")
    for member in [*own.family.values()]:
        if (host := sharing_of(member).reshapes) is not None:
            # For an argument, this has each call check that it is contiguous.
            host._storage("reshape")
            alias = host._reshaped_in_place(member._contents("reshape").shape)
            member._state, member._is_argument = alias._state, alias._is_argument
            member._state.identity.add(member)
            sharing_of(member).reshapes = None
    for member in own.family.values():
        if member._state.identity is not target._state.identity:
            if member._is_argument or trace_for("assign").regions:
                raise error("assign", _UNSURE.replace("one that was written", "another"))
            sharing_of(member).is_outdated = True


def broadcast_to(value: Value, shape: Sequence[Index]) -> Value:
    """As when a library assigns, the value may have extra leading axes of size 1."""
    while len(value.shape) < len(shape):
        value = _native.unsqueeze(value, 0)
    if extra := len(value.shape) - len(shape):
        value = _native.reshape(value, value.shape[extra:])
    return _native.expand(value, shape)


class Array(TensorLike):
    """A NumPy array or a PyTorch tensor inside a kernel: a View of a Tensor, and a library's Rules.

    `protocols.py` gives it its operators and methods.
    """

    __slots__ = ("_is_scalar", "_rules", "_tensor", "_view")

    def __init__(self, tensor: Tensor, view: View, rules: Rules, is_scalar: bool = False) -> None:
        self._tensor, self._view, self._rules, self._is_scalar = tensor, view, rules, is_scalar

    @classmethod
    def of_tensor(cls, tensor: Tensor, rules: Rules, has_axes: bool = True) -> "Array":
        return cls(tensor, View.of_all(tensor._contents("read").shape, has_axes), rules)

    @classmethod
    def of_value(cls, value: Value, rules: Rules) -> "Array":
        has_axes = bool(value.shape)
        tensor = Tensor._of(_native.as_copy(value) if has_axes else _native.unsqueeze(value, 0))
        array = cls.of_tensor(tensor, rules, has_axes)
        array._is_scalar = rules.has_scalars and not has_axes
        return array

    def _viewed(self, view: View) -> "Array":
        return Array(self._tensor, view, self._rules)

    def _perhaps_viewed(self, value: Value, *, is_reshape: bool = False) -> "Array":
        """A new array that the library may have made as a view of this one. See Sharing."""
        made = Array.of_value(value, self._rules)
        made._is_scalar = False
        own, other = sharing_of(self._tensor), sharing_of(made._tensor)
        own.family |= {id(one): one for one in (self._tensor, made._tensor)}
        other.family, other.is_read_only = own.family, own.is_read_only
        if is_reshape and self._view.is_whole:
            is_known = self._tensor._is_argument or own.is_row_major
            other.reshapes = self._tensor if is_known else own.reshapes
        return made

    @property
    def _shape(self) -> list[Index]:
        return self._view.shape

    @property
    def _dtype(self) -> DType:
        return self._tensor._contents("dtype").dtype

    def _read(self) -> Value:
        if sharing_of(self._tensor).is_outdated:
            raise error("read", _UNSURE)
        value = self._view.read(value_of("read", self._tensor))
        if self._rules is not PYTORCH:
            return value
        is_enabled = sys.modules["torch"].is_grad_enabled()
        trace_for("read").gradient_modes.add(is_enabled)
        return value if is_enabled else _native.without_gradient(value)

    def _write(self, value: Value) -> None:
        """Broadcasts and converts the value, as an assignment does."""
        if self._is_scalar:
            raise error("assign", "a NumPy scalar cannot be written")
        if sharing_of(self._tensor).is_outdated:
            raise error("assign", _UNSURE)
        value = broadcast_to(converted(value, self._dtype), self._shape)
        _prepare_write(self._tensor)
        if self._rules is PYTORCH and not sys.modules["torch"].is_grad_enabled():
            trace_for("assign").gradient_obstacle = error(
                "assign",
                "a gradient cannot follow a write under no_grad; make it in another kernel",
            )
        if self._view.is_whole:
            self._tensor.move(Tensor._of(with_an_axis(value)))
        else:
            self._view.write(self._tensor._writable("assign"), value)

    def _as_tensor(self) -> Tensor:
        if self._view.is_whole and not sharing_of(self._tensor).family:
            return self._tensor
        return Array.of_value(self._read(), self._rules)._tensor

    @property
    def shape(self) -> Any:
        sizes: Any = tuple(map(from_index, self._shape))
        is_static = all(isinstance(size, int) for size in sizes)
        return sys.modules["torch"].Size(sizes) if self._rules is PYTORCH and is_static else sizes

    @property
    def ndim(self) -> int:
        return len(self._view.axes)

    @property
    def dtype(self) -> Any:
        return self._rules.spell(self._dtype)

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("len() of an array with no axes")
        return to_int("len", self.shape[0])

    def __iter__(self) -> Iterator["Array"]:
        array: Any = self
        return (array[i] for i in range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if not trace_for("array").eager:
            self._refuse_contents()
        return self._as_tensor().__array__(dtype).reshape([*map(int, self.shape)])

    def _refuse_contents(self) -> NoReturn:
        raise error(
            "array",
            "an array's elements are not known while its kernel is built, so it cannot decide an "
            "`if`, become a Python number, or index or be stored in an array from outside; use "
            "`where` or `np.take`, and make new arrays in a function whose source can be read",
        )

    def __bool__(self) -> bool:
        return bool(self.__array__())

    def __float__(self) -> float:
        return float(self.__array__().item())

    def __int__(self) -> int:
        return int(self.__array__().item())

    def __repr__(self) -> str:
        trace = current()
        if trace is None or self._tensor._has_ended:
            return "<an array of a kernel that has been built>"
        heading = f"Array({[*self.shape]}, {self.dtype})"
        return f"{heading}\n{self.__array__()}" if trace.eager else heading


@dataclass(frozen=True)
class CarriedArray:
    """How a run-time loop or branch makes an Array again, from the tensor that it has carried."""

    rules: Rules
    has_axes: bool
    is_scalar: bool
    __name__ = "library's array"

    @classmethod
    def of(cls, array: Array) -> "CarriedArray | None":
        """None for a view, since the copy that is carried would not show later writes."""
        if not array._view.is_whole or len(sharing_of(array._tensor).family) > 1:
            return None
        return cls(array._rules, array.ndim > 0, array._is_scalar)

    def __call__(self, parts: list[Any]) -> Any:
        (tensor,) = parts
        if not isinstance(tensor, Tensor):
            return tensor
        array = Array.of_tensor(tensor, self.rules, self.has_axes)
        array._is_scalar = self.is_scalar
        return array
