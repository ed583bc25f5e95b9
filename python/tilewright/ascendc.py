"""Runs hand-written Ascend C kernels on the core model, under the checker."""

import ctypes
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tilewright import _native
from tilewright._chip.operator import Operator, Result
from tilewright._chip.report import CheckError, CoreUsage, Finding, Note, Report, Tiling, Traffic
from tilewright._chip.settings import PathLike, check_options, compiler_flags, many, spell
from tilewright._chip.timeline import PathShare, Rate, Timeline
from tilewright._native import Refusal

__all__ = [
    "CheckError",
    "CoreUsage",
    "Finding",
    "Kernel",
    "Note",
    "Operator",
    "PathShare",
    "Rate",
    "Refusal",
    "Report",
    "Result",
    "Tiling",
    "Timeline",
    "Traffic",
    "load",
    "matmul_tiling",
]


_CUBE_DTYPES = {"float": 0, "half": 1, "int8_t": 2, "bfloat16_t": 27, "int4b_t": 29}
"""The numbers that the host's tiling classes have for what the cube multiplies."""


def _argument(value: Any) -> Any:
    import numpy as np

    if isinstance(value, bytearray | memoryview | ctypes.Structure | np.void):
        return bytes(memoryview(value))  # type: ignore[arg-type]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bool):
        return int(value)
    return list(value) if isinstance(value, tuple) else value


class Kernel:
    """A compiled Ascend C entry function, with its template arguments fixed. `load` returns one."""

    def __init__(self, kernel: _native.CoreKernel) -> None:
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
        threads: int | None = None,
        local_bytes: int = 0,
        check: bool = True,
        strict: bool = False,
        enable: Iterable[int] = (),
        suppress: Iterable[int | str] = (),
    ) -> Report:
        """Runs the kernel, and returns the checker's report, even if that has errors.

        Each argument is a contiguous tensor, a list of them, a number, None, or the bytes of a
        struct. If `workspace` is given, a workspace of that many bytes is passed after `args`. If
        `tiling` is given, it is passed last. An entry function that takes both gets an empty
        workspace by default.

        On the 950, `threads` runs the entry itself on that many threads in each block, and
        `local_bytes` is the share of local memory that the launch asks for.
        """
        arguments = [_argument(value) for value in args]
        if tiling is not None and self._kernel.parameters == len(args) + 2:
            workspace = workspace or 0
        if workspace is not None:
            arguments.append(_native.Workspace(workspace))
        if tiling is not None:
            arguments.append(tiling.tobytes() if hasattr(tiling, "tobytes") else _argument(tiling))
        if not (abs(operator.index(blocks)) < 2**63 and 0 <= operator.index(tiling_key) < 2**64):
            raise _native.UserError(f"{blocks=} or {tiling_key=} does not fit its 64 bits")
        if not (0 < (1 if threads is None else threads) < 2**32 and 0 <= local_bytes < 2**32):
            raise _native.UserError(f"a launch cannot have {threads=} and {local_bytes=}")
        options = check_options(check, strict, enable, suppress)
        return Report(
            self._kernel.launch(arguments, blocks, tiling_key, options, threads or 0, local_bytes)
        )

    def __call__(self, *args: Any, **options: Any) -> Report:
        """As `launch`, but raises CheckError if any finding is an error."""
        report = self.launch(*args, **options)
        if report.errors:
            raise CheckError(report)
        return report


def load(
    source: PathLike,
    entry: str | None = None,
    *,
    template: Sequence[object] = (),
    defines: Mapping[str, object] | None = None,
    include: Iterable[PathLike] = (),
    chip: str = _native.DEFAULT_CHIP,
) -> Kernel:
    """Builds an entry function of a source file, or finds it in the cache.

    `entry` may be left out if the file has only one. A template argument or a macro's value is a
    number, a NumPy or PyTorch dtype, or a string of C++.
    """
    flags = compiler_flags(defines, include)
    flags += _native.implied_dtype_flags(flags)
    arguments = [spell(value) for value in many(template)]
    return Kernel(
        _native.CoreKernel(source, entry or "", arguments, flags, _native.find_chip(chip))
    )


def matmul_tiling(
    m: int,
    n: int,
    k: int,
    dtype: object,
    *,
    cores: int = 1,
    bias: bool = False,
    chip: str = _native.DEFAULT_CHIP,
) -> ctypes.Structure:
    """The `TCubeTiling` that `MultiCoreMatmulTiling` chooses, for a kernel that has no host code.

    Its fields have their C++ names, and may be changed. `dtype` is that of the operands, given
    as a template argument is.
    """
    figures = _native.find_chip(chip)
    if spell(dtype) not in _CUBE_DTYPES:
        raise _native.UserError(
            f"the cube unit multiplies {', '.join(_CUBE_DTYPES)}, and not {spell(dtype)}"
        )
    if not all(0 < operator.index(size) < 2**31 for size in (m, n, k, cores)):
        raise _native.UserError(f"{m=}, {n=}, {k=} and {cores=} must be positive, and fit 32 bits")
    fields = _native.cube_tiling(m, n, k, _CUBE_DTYPES[spell(dtype)], cores, bool(bias), figures)

    class TCubeTiling(ctypes.Structure):
        _fields_ = [(name, ctypes.c_int32) for name, _ in fields]

    return TCubeTiling(**dict(fields))
