"""Tells when two build-time arguments would build the same kernel."""

import collections
import ctypes
import dataclasses
import enum
import functools
import logging
import types
from collections.abc import Mapping, MappingView

# Their printed form does not say what they do, and their address could be used again. A logger's
# parts lead to every other logger.
_BY_IDENTITY = (
    type,
    enum.Enum,
    types.FunctionType,
    types.BuiltinFunctionType,
    types.ModuleType,
    logging.Logger,
)


class HoldsTensorError(Exception):
    """An array's contents cannot be compared cheaply, so none may shape a build."""


def fingerprint(value: object) -> object:
    """Containers and plain objects compare by their parts, so that a mutation rebuilds."""
    met: dict[int, tuple[int, object]] = {}
    pending = [value]
    marks: list[object] = []
    while pending:
        part = pending.pop()
        if id(part) in met:
            marks.append(met[id(part)][0])
            continue
        mark, parts = _take_apart(part)
        if parts:
            # Holding the part keeps a temporary's address from being used again.
            met[id(part)] = len(met), part
        marks.append((mark, len(parts)))
        pending += parts
    return tuple(marks)


def _take_apart(value: object) -> tuple[object, tuple[object, ...]]:
    """What stands for the object itself, and the parts that it holds."""
    if isinstance(value, _BY_IDENTITY):
        return (type(value), value), ()
    if type(value) in (str, int, float, bool):
        return (type(value), repr(value)), ()
    if hasattr(value, "__dlpack__"):
        raise HoldsTensorError

    def each(*parts: object) -> tuple[object, tuple[object, ...]]:
        return type(value), parts

    # Attributes count whatever the object is: a subclass of a container can have some too.
    slots = [
        slot
        for kind in type(value).__mro__
        for slot in vars(kind).values()
        if isinstance(slot, types.MemberDescriptorType) and hasattr(kind, "__slots__")
    ]
    attributes = [getattr(value, slot.__name__, None) for slot in slots]
    if hasattr(value, "__dict__"):
        attributes.append(list(vars(value).items()))
    if isinstance(value, list | tuple | set | frozenset | collections.deque):
        return each(*attributes, *value)
    if isinstance(value, MappingView):
        return each(*value)  # type: ignore[misc]
    if isinstance(value, Mapping):
        return each(*attributes, getattr(value, "default_factory", None), *value.items())
    if isinstance(value, ctypes.Structure | ctypes.Union | ctypes.Array):
        return each(*attributes, bytes(value))
    if isinstance(value, functools.partial):
        return each(*attributes, value.func, value.args, value.keywords)
    if isinstance(value, types.MethodType):
        return each(value.__func__, value.__self__)
    if dataclasses.is_dataclass(value) or type(value).__repr__ is object.__repr__:
        return each(*attributes) if attributes else (value, ())
    # Holding the object keeps any address in its printed form from being used again.
    return (type(value), _Printed(repr(value), value)), tuple(attributes)


@dataclasses.dataclass(frozen=True)
class _Printed:
    text: str
    owner: object = dataclasses.field(compare=False)
