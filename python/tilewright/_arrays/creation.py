"""Intercepts the calls that NumPy and PyTorch do not hand to us, such as `np.zeros`.

A library hands a call over only through an argument's `__array_function__` or the like, and
`np.zeros` and `np.asarray` never ask. So the kernel's rewritten source shows each call to
`call_for_arrays`. What these functions make is then an Array, which the kernel can write.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any

from tilewright._arrays import arithmetic, numpy_names, pytorch_names
from tilewright._arrays.array import Array
from tilewright._arrays.calls import each_leaf, leaves_of, make_call
from tilewright._arrays.outside import check_call
from tilewright._arrays.rules import NUMPY, PYTORCH, Rules
from tilewright._language.tensor import Tensor

_CONVERSIONS = ("array", "asarray", "ascontiguousarray")
_LANGUAGE_MODULES = (
    "tilewright._language",
    "tilewright._arrays.names",
    "tilewright.experimental",
    "tilewright.distributed",
)


def _cast(call: Any, x: Any) -> Array:
    return arithmetic.astype(call, x, call.original)


def _as_the_language_does(function: Any, rules: Rules, args: Any, kwargs: Any) -> Any:
    """Runs an operation of the language on Arrays, and passes on its writes to them."""
    lent: list[tuple[Array, Tensor, Any]] = []

    def lend(given: Any) -> Any:
        if not isinstance(given, Array):
            return given
        tensor = given._as_tensor()
        lent.append((given, tensor, tensor._state))
        return tensor

    def take_back(made: Any) -> Any:
        if not isinstance(made, Tensor):
            return made
        lenders = [array for array, tensor, _ in lent if tensor is made]
        return lenders[0] if lenders else Array.of_tensor(made, rules)

    args, kwargs = each_leaf(lend, (args, kwargs))
    made = function(*args, **kwargs)
    for array, tensor, state in lent:
        if tensor is not array._tensor and tensor._state is not state:
            array._write(tensor._current("assign"))
    return each_leaf(take_back, made)


def call_for_arrays(
    function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Callable[[], Any] | None:
    """What to do in place of a call, in a kernel that follows a library. None for no change."""
    check_call(function)
    arrays = [one for one in leaves_of((args, kwargs)) if isinstance(one, Array)]
    name, module = getattr(function, "__name__", ""), str(getattr(function, "__module__", ""))
    if arrays and module.startswith(_LANGUAGE_MODULES):
        return functools.partial(_as_the_language_does, function, arrays[0]._rules, args, kwargs)
    numpy, torch = sys.modules.get("numpy"), sys.modules.get("torch")
    if function is isinstance and len(args) == 2 and isinstance(args[0], Array):
        return lambda: (
            isinstance(args[0], args[1]) or issubclass(args[0]._rules.array_type, args[1])
        )
    if torch and function is torch.is_tensor and arrays:
        return lambda: isinstance(args[0], Array) and args[0]._rules is PYTORCH
    if numpy and arrays and isinstance(function, type) and issubclass(function, numpy.generic):
        return functools.partial(make_call, NUMPY, name, _cast, function, args, kwargs)
    # NumPy hands `take` over only if its first argument is ours, and not if just the indices are.
    if numpy and arrays and function is numpy.take:
        return functools.partial(numpy_names.call_function, function, args, kwargs)
    for library, rules, creators in (
        (numpy, NUMPY, numpy_names.CREATORS),
        (torch, PYTORCH, pytorch_names.CREATORS),
    ):
        if (
            name in creators
            and function is getattr(library, name, None)
            and (arrays or name not in _CONVERSIONS)
        ):
            return functools.partial(make_call, rules, name, creators[name], function, args, kwargs)
    return None
