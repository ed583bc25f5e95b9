"""Runs hand-written Ascend C kernels on the core model, under the checker."""

import ctypes
import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tilewright import _core
from tilewright._report import CheckError, CoreUsage, Finding, Note, Report, Traffic

__all__ = ["CheckError", "CoreUsage", "Finding", "Kernel", "Note", "Report", "Traffic", "load"]

_Path = str | os.PathLike[str]
_FLOAT_TYPES = {
    "float16": "half",
    "bfloat16": "bfloat16_t",
    "float32": "float",
    "float64": "double",
}


def _spell(value: object) -> str:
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
        raise _core.UserError(f"{value!r} is not a number, a dtype or a string of C++")
    return _FLOAT_TYPES.get(name, name if name == "bool" else f"{name}_t")


def _argument(value: Any) -> Any:
    import numpy as np

    if isinstance(value, bytearray | memoryview | ctypes.Structure | np.void):
        return bytes(memoryview(value))  # type: ignore[arg-type]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bool):
        return int(value)
    return list(value) if isinstance(value, tuple) else value


def _many(values: Any) -> list[Any]:
    """Takes one value for a list of one, so that a string is not taken apart."""
    is_list = isinstance(values, Iterable) and not isinstance(values, str | type)
    return list(values) if is_list else [values]


def _check_options(
    check: bool, strict: bool, enable: Iterable[int], suppress: Iterable[int | str]
) -> _core.CheckOptions:
    checking = "off" if not check else "strict" if strict else "on"
    return _core.CheckOptions(checking, [*map(str, _many(enable))], [*map(str, _many(suppress))])


class Kernel:
    """One instantiation of an entry, as `load` gives it."""

    def __init__(self, kernel: _core.CoreKernel) -> None:
        self._kernel = kernel

    def __repr__(self) -> str:
        return f"<Ascend C kernel {self._kernel.name}>"

    def launch(
        self,
        *args: Any,
        blocks: int = 1,
        tiling: Any = None,
        tiling_key: int = 0,
        workspace: int | None = None,
        check: bool = True,
        strict: bool = False,
        enable: Iterable[int] = (),
        suppress: Iterable[int | str] = (),
    ) -> Report:
        """Runs the kernel, and returns whatever was found.

        An argument is a contiguous tensor, a list of them, a number, None, or the bytes of a
        struct. A workspace of `workspace` bytes and then `tiling` follow them, if they are given;
        an entry that has room for a workspace before its tiling gets an empty one.
        """
        arguments = [_argument(value) for value in args]
        if tiling is not None and self._kernel.parameters == len(args) + 2:
            workspace = workspace or 0
        if workspace is not None:
            arguments.append(_core.Workspace(workspace))
        if tiling is not None:
            arguments.append(tiling.tobytes() if hasattr(tiling, "tobytes") else _argument(tiling))
        if not (abs(operator.index(blocks)) < 2**63 and 0 <= operator.index(tiling_key) < 2**64):
            raise _core.UserError(f"{blocks=} or {tiling_key=} does not fit its 64 bits")
        options = _check_options(check, strict, enable, suppress)
        return Report(self._kernel.launch(arguments, blocks, tiling_key, options))

    def __call__(self, *args: Any, **options: Any) -> Report:
        """As `launch`, but raises CheckError if any finding is an error."""
        report = self.launch(*args, **options)
        if report.errors:
            raise CheckError(report)
        return report


def load(
    source: _Path,
    entry: str | None = None,
    *,
    template: Sequence[object] = (),
    defines: Mapping[str, object] | None = None,
    include: Iterable[_Path] = (),
    chip: str = "910B",
) -> Kernel:
    """Builds an entry of a source file, or finds it in the cache.

    `entry` may be left out if the file has only one. A template argument or a macro's value is a
    number, a NumPy or PyTorch dtype, or a string of C++.
    """
    flags = [f"-D{name}={_spell(value)}" for name, value in (defines or {}).items()]
    flags += _core.implied_dtype_flags(flags)
    flags += [f"-I{os.path.abspath(folder)}" for folder in _many(include)]  # noqa: PTH100
    arguments = [_spell(value) for value in _many(template)]
    return Kernel(_core.CoreKernel(source, entry or "", arguments, flags, _core.find_chip(chip)))
