"""How a saved model's tensors are grouped into Python arguments and results.

A *nesting* is JSON. A number stands for a tensor, a list for a tuple, and an object with one key
for anything else: {"list": [...]}, {"dict": {...}}, {"fields": {...}} for a class with named
fields, or {"value": ...} for something that is not a tensor and that was fixed by the export.
{"int": 2} and {"float": 2} stand for a Python number, which is passed as that tensor.
"""

import collections
import functools
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

from tilewright._jit.results import Slot
from tilewright._native import UserError


def nesting_of(value: Any) -> Any:
    if isinstance(value, Slot):
        return value.number
    if value is None or isinstance(value, bool | int | float | str):
        return {"value": value}
    if hasattr(value, "_asdict"):
        return {"fields": {name: nesting_of(item) for name, item in value._asdict().items()}}
    if isinstance(value, tuple | list):
        items = [*map(nesting_of, value)]
        return items if isinstance(value, tuple) else {"list": items}
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        has_fields = all(key.isidentifier() and hasattr(value, key) for key in value)
        kind = "fields" if has_fields and type(value) is not dict else "dict"
        return {kind: {key: nesting_of(item) for key, item in value.items()}}
    raise UserError(
        f"save: the program takes or returns a {type(value).__name__}; only tensors, numbers, and "
        "tuples, lists and dictionaries of those can be saved"
    )


def _kind_and_content(nesting: Any) -> tuple[str, Any]:
    return ("tuple", nesting) if isinstance(nesting, list) else next(iter(nesting.items()))


def collect(nesting: Any, value: Any, name: str, tensors: dict[int, Any]) -> None:
    """Adds the tensors of the argument `value` to `tensors`, under their numbers."""
    if isinstance(nesting, int):
        tensors[nesting] = value
        return
    kind, content = _kind_and_content(nesting)
    if kind == "value":
        if not isinstance(value, bool | int | float | str | None) or value != content:
            raise UserError(f"'{name}' was {content!r} when the model was saved, and cannot change")
    elif kind in ("int", "float"):
        if not isinstance(value, numbers.Integral if kind == "int" else numbers.Real):
            raise UserError(f"'{name}' was saved as a number of type {kind}, but it is {value!r}")
        import numpy as np

        tensors[content] = np.array(value, f"{kind}64")
    elif kind in ("tuple", "list"):
        if not isinstance(value, tuple | list) or len(value) != len(content):
            raise UserError(f"'{name}' must be a sequence of {len(content)} items")
        for place, item in enumerate(content):
            collect(item, value[place], f"{name}[{place}]", tensors)
    else:
        items = value._asdict() if hasattr(value, "_asdict") else value
        if not isinstance(items, Mapping) or items.keys() != content.keys():
            raise UserError(f"'{name}' must be a dictionary with the keys {[*content]}")
        for key, item in content.items():
            collect(item, items[key], f"{name}[{key!r}]", tensors)


@functools.cache
def _class_with(fields: tuple[str, ...]) -> Any:
    return collections.namedtuple("Results", fields, rename=True)


def assemble(nesting: Any, tensors: Sequence[Any]) -> Any:
    if isinstance(nesting, int):
        return tensors[nesting]
    kind, content = _kind_and_content(nesting)
    if kind == "value":
        return content
    if kind in ("tuple", "list"):
        items = [assemble(item, tensors) for item in content]
        return items if kind == "list" else tuple(items)
    named = {key: assemble(item, tensors) for key, item in content.items()}
    return named if kind == "dict" else _class_with((*named,))(*named.values())
