"""What a kernel and a whole operator are both built and checked with."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from tilewright import _native

PathLike = str | os.PathLike[str]
_KERNEL_TYPES = {one.in_numpy: one.in_kernels for one in _native.vendor_types() if one.in_numpy}


def spell(value: object) -> str:
    """A template argument, or a macro's value, in C++."""
    import numpy as np  # Imported here, so that `tilewright cc` starts without it.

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
    return _KERNEL_TYPES.get(name, f"{name}_t")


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
