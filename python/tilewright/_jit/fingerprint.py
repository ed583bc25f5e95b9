"""Tells when two build-time arguments would build the same kernel."""

import collections
import ctypes
import dataclasses
import enum
import functools
import logging
import types
from collections.abc import Mapping, MappingView

# Objects of these types are compared by identity, since their repr does not say what they do. The
# key holds the object and not its id, which could be reused. Loggers are here because the
# attributes of one lead to every other logger.
_BY_IDENTITY = (
    type,
    enum.Enum,
    types.FunctionType,
    types.BuiltinFunctionType,
    types.ModuleType,
    logging.Logger,
)


class HoldsTensorError(Exception):
    """A build-time argument contains an array, whose contents are too costly to compare."""


def fingerprint(value: object) -> object:
    """Returns a hashable key that is equal for arguments that would build the same kernel.

    Containers and plain objects are compared by their contents, so that mutating one between calls
    causes a new build.
    """
    met: dict[int, tuple[int, object]] = {}
    pending = [value]
    marks: list[object] = []
    while pending:
        part = pending.pop()
        if id(part) in met:
            marks.append(met[id(part)][0])
            continue
        mark, parts = _key_and_parts(part)
        if parts:
            # Keep `part` alive: if it is a temporary, another object could otherwise get its id.
            met[id(part)] = len(met), part
        marks.append((mark, len(parts)))
        pending += parts
    return tuple(marks)


def _key_and_parts(value: object) -> tuple[object, tuple[object, ...]]:
    """Returns a key for the object itself, and the objects in it that need keys of their own."""
    if isinstance(value, _BY_IDENTITY):
        return (type(value), value), ()
    if type(value) in (str, int, float, bool):
        return (type(value), repr(value)), ()
    if hasattr(value, "__dlpack__"):
        raise HoldsTensorError

    def each(*parts: object) -> tuple[object, tuple[object, ...]]:
        return type(value), parts

    # Collect attributes even for a container, since a subclass of list or dict can have some.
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
    # The repr may contain the object's address, so the key keeps the object alive to stop that
    # address from being reused.
    return (type(value), _ReprKey(repr(value), value)), tuple(attributes)


@dataclasses.dataclass(frozen=True)
class _ReprKey:
    text: str
    owner: object = dataclasses.field(compare=False)
