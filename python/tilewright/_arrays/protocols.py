"""Gives Array its operators and methods, and has NumPy and PyTorch hand their calls to us."""

import functools
import operator
import sys
from collections.abc import Callable
from typing import Any

from tilewright._arrays import (
    numpy_names,
    pytorch_names,
    shapes,
    standard,
    subscripts,
    tensor_subscripts,
)
from tilewright._arrays.array import Array
from tilewright._arrays.calls import (
    Call,
    Function,
    as_tensors,
    each_leaf,
    is_number,
    leaves_of,
    make_call,
)
from tilewright._arrays.constants import is_concrete_array
from tilewright._arrays.rules import LANGUAGE, NUMPY
from tilewright._language.scalars import to_int
from tilewright._language.tensor import Tensor
from tilewright._language.trace import unknown_name

# For each ufunc behind an operator, the method of the right operand that does the same.
_METHODS_OF_UFUNCS = {
    **{name: f"__r{symbol}__" for symbol, name in standard.OPERATORS.items()},
    "power": "__rpow__",
    "left_shift": "__rlshift__",
    "right_shift": "__rrshift__",
    "less": "__gt__",
    "less_equal": "__ge__",
    "greater": "__lt__",
    "greater_equal": "__le__",
    "equal": "__eq__",
    "not_equal": "__ne__",
}
# The methods that a Tensor shares with the libraries, beyond those of `methods.py`.
_TENSOR_METHODS: dict[str, Function] = {
    **{name: standard.FUNCTIONS[name] for name in ("all", "any", "ravel", "swapaxes", "tile")},
    **{
        name: pytorch_names.METHODS[name]
        for name in ("chunk", "expand", "flatten", "flip", "masked_fill", "numel", "t")
    },
    "squeeze": shapes.squeeze(is_strict=False),
}


def _operate(symbol: str, name: str, array: Array, *operands: Any) -> Any:
    if not all(
        isinstance(one, Array | Tensor | list | tuple) or is_number(one) or is_concrete_array(one)
        for one in operands
    ):
        return NotImplemented
    return make_call(
        array._rules,
        name,
        standard.FUNCTIONS[name],
        getattr(operator, f"__{symbol}__"),
        operands,
        {},
    )


def _in_place(symbol: str, name: str, array: Array, other: Any) -> Any:
    made = _operate(symbol, name, array, array, other)
    if array._is_scalar or made is NotImplemented:
        return made
    given = (
        Array.of_tensor(other, array._rules)
        if isinstance(other, Tensor) and not other._is_number
        else other
    )
    # The library may refuse to store the result's dtype, or its rank.
    Call(array._rules, name, getattr(operator, f"__i{symbol}__"), (array, given), {}).try_out()
    array._write(made._read())
    return array


def _array_attribute(array: Array, name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    rules = array._rules
    names: Any = numpy_names if rules is NUMPY else pytorch_names
    if name in names.PROPERTIES:
        return make_call(rules, name, names.PROPERTIES[name], None, (array,), {})
    original = getattr(rules.array_type, name, None)
    if rules is NUMPY and name in names.METHODS:
        method = functools.partial(_numpy_method, name)
        return lambda *args, **kwargs: make_call(
            rules, name, names.METHODS[name], method, (array, *args), kwargs
        )
    if rules is not NUMPY and callable(original):
        return lambda *args, **kwargs: pytorch_names.call_function(original, (array, *args), kwargs)
    raise unknown_name(
        f"an array of {rules.name}",
        name,
        [*names.METHODS, *names.PROPERTIES, "shape", "ndim", "dtype"],
    )


def _numpy_method(name: str, sample: Any, *args: Any, **kwargs: Any) -> Any:
    return getattr(sample, name)(*args, **kwargs)


def _tensor_attribute(tensor: Tensor, name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    raise unknown_name("a tensor", name, dir(Tensor))


def _array_ufunc(self: Any, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
    reflected = (
        _METHODS_OF_UFUNCS.get(ufunc.__name__) if method == "__call__" and not kwargs else None
    )
    if (
        isinstance(self, Tensor)
        and reflected
        and args[1] is self
        and is_concrete_array(args[0])
        and not args[0].ndim
    ):
        # This is how a NumPy scalar on the left of an operator arrives. It is just a number there.
        return getattr(self, reflected)(args[0].item())
    made = numpy_names.call_ufunc(ufunc, method, args, kwargs)
    if all(map(is_number, args)):
        return _as_number(made)
    return made


def _as_number(made: Array) -> Tensor:
    """Marks a ufunc's result as a run-time float or bool, since its operands were numbers."""
    tensor = made._as_tensor()
    tensor._compares_numbers = made.dtype == bool
    tensor._is_number = not tensor._compares_numbers
    return tensor


def _array_function(self: Any, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    return numpy_names.call_function(function, args, kwargs)


def _torch_function(
    cls: type, function: Any, types: Any, args: Any = (), kwargs: Any = None
) -> Any:
    return pytorch_names.call_function(function, args, kwargs or {})


def for_tensors(name: str, function: Function) -> Callable[..., Any]:
    """Turns our version of a library's function into an operation with the language's own rules."""

    def operation(*args: Any, **kwargs: Any) -> Any:
        arrays = [one for one in leaves_of((args, kwargs)) if isinstance(one, Array)]
        if not arrays:
            return make_call(LANGUAGE, name, function, None, args, kwargs)
        made = make_call(LANGUAGE, name, function, None, *as_tensors((args, kwargs)))
        return each_leaf(lambda one: Array.of_tensor(one, arrays[0]._rules), made)

    operation.__name__ = operation.__qualname__ = name
    operation.__doc__ = f"`{name}` of the Python array API standard, on tensors of a kernel."
    return operation


def attach() -> None:
    def give(name: str, method: Callable[..., Any], *first: Any) -> None:
        setattr(Array, name, lambda self, *others: method(*first, self, *others))

    for symbol, name in standard.OPERATORS.items():
        give(
            f"__{symbol}__",
            lambda s, n, self, other: _operate(s, n, self, self, other),
            symbol,
            name,
        )
        give(
            f"__r{symbol}__",
            lambda s, n, self, other: _operate(s, n, self, other, self),
            symbol,
            name,
        )
        give(f"__i{symbol}__", _in_place, symbol, name)
    for symbol, name in (standard.COMPARISON_OPERATORS | standard.UNARY_OPERATORS).items():
        give(
            f"__{symbol}__",
            lambda s, n, self, *other: _operate(s, n, self, self, *other),
            symbol,
            name,
        )
    for name, function in (("__getitem__", subscripts.read), ("__setitem__", subscripts.write)):
        give(
            name,
            lambda f, self, *rest: make_call(self._rules, "subscript", f, None, (self, *rest), {}),
            function,
        )
    give("__getattr__", _array_attribute)

    for kind in (Array, Tensor):
        setattr(kind, "__array_ufunc__", _array_ufunc)  # noqa: B010
        setattr(kind, "__array_function__", _array_function)  # noqa: B010
        setattr(kind, "__torch_function__", classmethod(_torch_function))  # noqa: B010
    methods: dict[str, Any] = {
        name: for_tensors(name, one) for name, one in _TENSOR_METHODS.items()
    }
    methods |= {
        "__getitem__": tensor_subscripts.read,
        "__setitem__": tensor_subscripts.write,
        "__getattr__": _tensor_attribute,
        "__len__": lambda self: to_int("len", self.shape[0]),
        "__array_namespace__": lambda self, api_version=None: sys.modules["tilewright"],
    }
    for name, method in methods.items():
        setattr(Tensor, name, method)
