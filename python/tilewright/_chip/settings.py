"""What a kernel and a whole operator are both built and checked with."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from tilewright import _native

PathLike = str | os.PathLike[str]
_FLOAT_TYPES = {
    "float16": "half",
    "bfloat16": "bfloat16_t",
    "float32": "float",
    "float64": "double",
}


def spell(value: object) -> str:
    """A template argument, or a macro's value, in C++."""
    import numpy as np  # Not above, where it would slow each `tilewright cc`.

    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, str | int | float | np.number):
        return str(value)
    if type(value).__module__ == "torch":
        name = str(value).removeprefix("torch.")
    elif isinstance(value, np.dtype | type):
        name = np.dtype(value).name
    else:
        raise _native.UserError(f"{value!r} is not a number, a dtype or a string of C++")
    return _FLOAT_TYPES.get(name, name if name == "bool" else f"{name}_t")


def many(values: Any) -> list[Any]:
    """Takes one value for a list of one, so that a string is not taken apart."""
    is_list = isinstance(values, Iterable) and not isinstance(values, str | type)
    return list(values) if is_list else [values]


def check_options(
    check: bool, strict: bool, enable: Iterable[int], suppress: Iterable[int | str]
) -> _native.CheckOptions:
    checking = "off" if not check else "strict" if strict else "on"
    return _native.CheckOptions(checking, [*map(str, many(enable))], [*map(str, many(suppress))])


def compiler_flags(defines: Mapping[str, object] | None, include: Iterable[PathLike]) -> list[str]:
    flags = [f"-D{name}={spell(value)}" for name, value in (defines or {}).items()]
    return flags + [f"-I{os.path.abspath(folder)}" for folder in many(include)]  # noqa: PTH100
