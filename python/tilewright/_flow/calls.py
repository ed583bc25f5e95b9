"""Prepares a call that a kernel makes, where an argument may be known only at run time."""

import functools
import re
import types
from collections.abc import Callable
from typing import Any

from tilewright._arrays.creation import call_for_arrays
from tilewright._language import scalars
from tilewright._language.floats import as_float, is_run_time_float, run_time_call
from tilewright._language.operations.apply import apply
from tilewright._language.scalars import SymbolicScalar, is_run_time
from tilewright._language.tensor import Tensor
from tilewright._language.trace import Trace, current
from tilewright._language.unusable import NO_SAMPLE, Unusable
from tilewright._source import staging
from tilewright._source.ownership import package_of

# These only describe their argument, so for an Unusable one their result is Unusable too.
_DESCRIBING = {next, isinstance, type, callable, hasattr, bool, int, float, len, min, max}
_PRINTING = {print, repr, str, format}
_NUMBER_FIELD = re.compile(r"%%|%[-+ #0-9.]*[difeg]")


def _extreme(builtin: Any, args: tuple[Any, ...]) -> Callable[[], Any] | None:
    """Python's `min` or `max`, if it has to happen at run time."""
    items = args[0] if len(args) == 1 and isinstance(args[0], list | tuple) else args
    pairwise: Callable[[Any, Any], Any]
    if any(map(is_run_time, items)) and any(isinstance(x, float) for x in items):
        items = [as_float(x) if is_run_time(x) else x for x in items]
    if any(map(is_run_time_float, items)):
        pairwise = functools.partial(apply, "minimum" if builtin is min else "maximum")
    elif any(isinstance(x, SymbolicScalar) for x in items) and not any(
        isinstance(x, float) for x in items
    ):
        pairwise = scalars.min if builtin is min else scalars.max
    else:
        return None
    return functools.partial(functools.reduce, pairwise, items)


def _is_instance(trace: Trace, held: object, kinds: Any) -> object:
    """A carried number is also of the type that it would have had in Python."""
    answer = isinstance(held, kinds)
    if isinstance(held, SymbolicScalar) and held._is_carried:
        answer |= isinstance(True if held._is_truth else 0, kinds)
    elif isinstance(held, Tensor) and held._is_number:
        answer = isinstance(0.0, kinds)
    test = trace.carrying.none_test(held)
    if test is None or answer == isinstance(None, kinds):
        return answer
    return test.negated() if answer else test


def _has_no_value(value: object) -> bool:
    return is_run_time(value) or isinstance(value, Unusable) or is_run_time_float(value)


def printable(template: str, values: Any) -> str:
    """A template for `%` in which a number that is not known shows its name."""
    is_unknown = any(map(_has_no_value, values if isinstance(values, tuple) else [values]))
    return (
        _NUMBER_FIELD.sub(lambda field: "%%" if field[0] == "%%" else "%s", template)
        if is_unknown
        else template
    )


def _on_samples(
    trace: Trace, function: Any, args: tuple[Any, ...], keywords: dict[str, Any]
) -> Unusable:
    """Lets a library do its work, such as joining a log, on what the build happened to leave."""
    unknown, writes = next(arg for arg in args if isinstance(arg, Unusable)), trace.writes
    result = function(
        *(arg._sample if isinstance(arg, Unusable) else arg for arg in args), **keywords
    )
    if trace.writes != writes:
        unknown._refuse()
    return Unusable(unknown._reason, result)


def _can_use_samples(function: Any, args: tuple[Any, ...]) -> bool:
    """Whether a function may be given samples in place of Unusable arguments. It may not if they
    could reach the kernel, through the language or by being stored."""
    unknown = [arg for arg in args if isinstance(arg, Unusable)]
    if not unknown:
        return False
    owner = getattr(function, "__self__", None)
    is_pure = owner is None or isinstance(owner, str | types.ModuleType)
    is_ours = package_of(getattr(function, "__module__", "")) == "tilewright"
    has_samples = all(arg._sample is not NO_SAMPLE for arg in unknown)
    return (
        has_samples
        and is_pure
        and not is_ours
        and function not in (next, setattr)
        and not isinstance(function, functools.partial)
    )


def prepare(
    stage: Callable[[Any], Any], function: Any, args: tuple[Any, ...], keywords: dict[str, Any]
) -> Callable[[], Any]:
    if hasattr(type(function), "cache_info") and any(map(is_run_time, (*args, *keywords.values()))):
        function = function.__wrapped__  # A run-time integer cannot be the key of a cache.
    trace = current()
    if trace is None or staging.runs_staged_code(function):
        return functools.partial(stage(function), *args, **keywords)
    if trace.follows_a_library and (call := call_for_arrays(function, args, keywords)):
        return call
    is_builtin = type(function) in (type, types.BuiltinFunctionType)
    if is_builtin and args and not keywords and (call := run_time_call(function, args)):
        return call
    if (
        type(function).__name__ == "ufunc"
        and len(args) == function.nin == 1
        and is_run_time(args[0])
    ):
        # NumPy leaves a SymbolicScalar's operators to it, and so refuses it here.
        args = (as_float(args[0]),) if function(1).dtype.kind == "f" else args
    if getattr(function, "__module__", "") == "logging":
        args = tuple(
            printable(arg, args[i + 1 :]) if type(arg) is str and i < 2 else arg
            for i, arg in enumerate(args)
        )
    elif trace.carrying.containers and not (is_builtin and function in _PRINTING):
        function, args = trace.carrying.containers.guard_call(function, args)
    if _can_use_samples(function, args) and not (is_builtin and function in _PRINTING):
        return functools.partial(_on_samples, trace, function, args, keywords)
    if is_builtin and function in _DESCRIBING and args:
        if isinstance(args[0], Unusable):
            return functools.partial(Unusable, args[0]._reason)
        if function is isinstance and len(args) == 2:
            return functools.partial(_is_instance, trace, *args)
        if function in (min, max) and not keywords and (call := _extreme(function, args)):
            return call
    return functools.partial(stage(function), *args, **keywords)
