"""One call of a library's function, with arguments that are tensors of a kernel."""

import functools
import inspect
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tilewright import _native
from tilewright._arrays.array import Array
from tilewright._arrays.constants import constant_value, is_concrete_array, number_value
from tilewright._arrays.rules import LANGUAGE, NUMPY, Rules
from tilewright._language.enums import dtype_from
from tilewright._language.floats import is_run_time_float
from tilewright._language.scalars import SymbolicScalar, kind_of, to_int
from tilewright._language.tensor import Tensor, converted, value_of
from tilewright._language.trace import error
from tilewright._language.unusable import refuse_if_unusable
from tilewright._native import DType, Value

# Our versions use the array API standard's keywords. This maps NumPy's and PyTorch's to those.
_KEYWORDS = {
    "dim": "axis",
    "dims": "axis",
    "axes": "axis",
    "keepdim": "keepdims",
    "ddof": "correction",
    "input": "x",
    "a": "x",
    "a_min": "min",
    "a_max": "max",
    "shifts": "shift",
}

# Our version of a library's function. It takes a Call, and then the function's own arguments.
Function = Callable[..., Any]


class SignatureError(_native.UserError):
    """Our version of a function does not take these arguments."""


def is_number(given: object) -> bool:
    """Whether it is a Python number, or stands for one. A NumPy scalar is not: it has a dtype."""
    if is_concrete_array(given):
        return False
    return isinstance(given, numbers.Real | SymbolicScalar) or is_run_time_float(given)


def each_leaf(change: Callable[[Any], Any], given: Any) -> Any:
    """Applies `change` to what lists, tuples and dicts hold, however deeply."""
    if type(given) is dict:
        return {key: each_leaf(change, part) for key, part in given.items()}
    if isinstance(given, tuple) and hasattr(given, "_make"):
        return given._make(each_leaf(change, part) for part in given)
    if isinstance(given, list) or type(given) is tuple:
        return (list if isinstance(given, list) else tuple)(
            each_leaf(change, part) for part in given
        )
    return change(given)


def leaves_of(given: Any) -> Iterator[Any]:
    found: list[Any] = []
    each_leaf(found.append, given)
    return iter(found)


@dataclass
class Call:
    """A call of a library's function. Our version of the function takes it as a first argument.

    It converts the arguments to the builder's values, and the result back to an Array. It keeps the
    original function and arguments, so that it can ask the library what the result's dtype is.
    """

    rules: Rules
    name: str
    original: Any  # The library's own function.
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    out: Any = None  # The `out=` argument, which is not among `kwargs`.

    def sample_of(self, given: Any) -> Any:
        """An argument's stand-in for `try_out`, with the same dtype and rank but one element."""
        if isinstance(given, Array):
            sample = self.rules.sample(given._dtype, given.ndim)
            return sample[()] if given._is_scalar else sample
        if isinstance(given, SymbolicScalar):
            return True if given._is_truth else 1
        if is_concrete_array(given) and given.ndim:
            return self.rules.sample(dtype_from(self.name, given.dtype), given.ndim)
        return 1.0 if is_run_time_float(given) else given

    def try_out(self) -> Any:
        """Runs the library's own function on samples of the arguments, which it may refuse."""
        args, kwargs = each_leaf(self.sample_of, (tuple(self.args), dict(self.kwargs)))
        return self.rules.try_out(self.name, self.original, args, kwargs)

    def dtype(self, usual: DType) -> DType:
        """The result's dtype, which is `usual` under the language's own rules."""
        return usual if self.rules is LANGUAGE else dtype_from(self.name, self.try_out().dtype)

    def array(self, given: Any) -> Array:
        if isinstance(given, Array):
            if given._rules is not self.rules:
                raise error(
                    self.name, f"cannot mix arrays of {given._rules.name} and {self.rules.name}"
                )
            return given
        if isinstance(given, list | tuple) and self.rules is NUMPY:
            import numpy as np

            if any(isinstance(leaf, Array) for leaf in leaves_of(given)):
                stacked: Any = np.stack([*map(self.array, given)])
                return self.array(stacked)
            given = np.array(given)
        return Array.of_value(self.value(given), self.rules)

    def value(self, given: Any) -> Value:
        if isinstance(given, Array) or (isinstance(given, list | tuple) and self.rules is NUMPY):
            return self.array(given)._read()
        if is_run_time_float(given):
            return _native.reshape(value_of(self.name, given), [])
        if is_number(given):
            return number_value(given)
        if is_concrete_array(given):
            return constant_value(given)
        refuse_if_unusable(given)
        raise error(self.name, f"needs an array or a number, but got {kind_of(given)}")

    def result(self, value: Value, dtype: DType | None = None) -> Array:
        return Array.of_value(value if dtype is None else converted(value, dtype), self.rules)

    def axis(self, given: Any, rank: int) -> int:
        axis = to_int(self.name, given)
        if not -rank <= axis < rank:
            raise error(self.name, f"there is no axis {axis} in an array with {rank} of them")
        return axis % rank

    def axes(self, given: Any, rank: int) -> list[int]:
        """Converts one axis, several, or None for all of them, to a list of non-negative axes."""
        listed = range(rank) if given is None else given if isinstance(given, Sequence) else [given]
        axes = [self.axis(one, rank) for one in listed]
        if len({*axes}) < len(axes):
            raise error(self.name, f"{given} names an axis twice")
        return axes


def _as_array(rules: Rules, given: Any) -> Any:
    is_tensor = isinstance(given, Tensor) and not given._is_number
    return Array.of_tensor(given, rules) if is_tensor else given


def _as_new_tensor(given: Any) -> Any:
    """Copies an Array into a Tensor, since a tensor of the language is never a view."""
    return Array.of_value(given._read(), LANGUAGE)._tensor if isinstance(given, Array) else given


def as_tensors(given: Any) -> Any:
    return each_leaf(lambda one: one._as_tensor() if isinstance(one, Array) else one, given)


def make_call(
    rules: Rules,
    name: str,
    ours: Function,
    original: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
) -> Any:
    """Runs `ours`, our version of the library's function `original`, and handles `out=`.

    It returns Arrays, unless the arguments have Tensors and no Array, in which case it returns
    Tensors. Raises SignatureError if `ours` does not take these arguments.
    """
    leaves = [*leaves_of((tuple(args), dict(kwargs)))]
    gives_tensors = any(
        isinstance(one, Tensor) and not one._is_number for one in leaves
    ) and not any(isinstance(one, Array) for one in leaves)
    args, kwargs = each_leaf(functools.partial(_as_array, rules), (tuple(args), dict(kwargs)))
    out = kwargs.pop("out", None)
    call = Call(rules, name, original, args, kwargs, out[0] if isinstance(out, tuple) else out)
    kwargs = {_KEYWORDS.get(key, key): value for key, value in kwargs.items()}
    try:
        _signature_of(ours).bind(call, *args, **kwargs)
    except TypeError as cause:
        raise SignatureError(
            *error(name, f"a kernel cannot follow these arguments: {cause}").args
        ) from None
    made = ours(call, *args, **kwargs)
    if call.out is not None:
        made = _stored(call, made, call.out)
    return each_leaf(_as_new_tensor, made) if gives_tensors else made


_signature_of = functools.cache(inspect.signature)


def _stored(call: Call, made: Array, out: Any) -> Array:
    if not isinstance(out, Array):
        raise error(
            call.name, "cannot write to an array from outside the kernel; pass it as an argument"
        )
    # The library says whether it would store this dtype in that one.
    replace(call, kwargs={**call.kwargs, "out": out}).try_out()
    out._write(made._read())
    return out
