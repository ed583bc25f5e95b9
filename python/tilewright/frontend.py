"""The decorators that make kernels."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, overload

from tilewright import _native
from tilewright._jit.kernel import AscendcKernel, CpuKernel, CudaKernel, Kernel, check_target
from tilewright._language.enums import RunMode
from tilewright._language.scalars import SymbolicScalar
from tilewright._language.trace import error

__all__ = ["dynamic", "function", "jit"]

_Body = Callable[..., object]
_Options = Mapping[str, Any] | None
_Function = TypeVar("_Function")


@overload
def jit(func: _Body, **options: Any) -> Kernel: ...
@overload
def jit(func: None = None, **options: Any) -> Callable[[_Body], Kernel]: ...
def jit(  # type: ignore[misc]
    func: _Body | None = None,
    *,
    target: str | None = None,
    chip: str = _native.DEFAULT_CHIP,
    host_options: _Options = None,
    codegen_options: _Options = None,
    pass_options: _Options = None,
    runtime_options: _Options = None,
    verify_options: _Options = None,
    debug_options: _Options = None,
    new_ir: bool = True,
    create_new_logical_tensor: bool = False,
) -> Kernel | Callable[[_Body], Kernel]:
    """Turns a function into a kernel, as `@jit` or `@jit(...)`. Nothing is compiled until a call.

    By default, a call runs on the device that holds its tensors: the CPU or a GPU. With the target
    "cpu" or "cuda", tensors on the other kind of device are an error. With "ascendc", a call runs
    as Ascend C on the core model of `chip`, under the checker.

    The other options tune PyPTO's compiler, and have no effect here, with one exception: if
    `compile_stage` is earlier than `ALL_COMPLETE`, the kernel is built but does not run.
    """
    mode = (runtime_options or {}).get("run_mode", RunMode.SIM)
    if mode not in list(RunMode):
        raise error("jit", f"run_mode must be RunMode.NPU or RunMode.SIM, but it is {mode!r}")
    groups = {
        "host_options": host_options,
        "codegen_options": codegen_options,
        "pass_options": pass_options,
        "runtime_options": runtime_options,
        "verify_options": verify_options,
        "debug_options": debug_options,
    }
    check_target("jit", target)
    kind = {None: Kernel, "cpu": CpuKernel, "cuda": CudaKernel, "ascendc": AscendcKernel}[target]
    make = functools.partial(kind, options=groups, chip=chip)
    return make if func is None else make(func)


def function(func: _Function | None = None) -> _Function | Callable[[_Function], _Function]:
    """Marks a function that kernels call. Any function can be called, so this has no effect."""
    return (lambda marked: marked) if func is None else func


def dynamic(name: str) -> SymbolicScalar:
    """A named dynamic size, to use in annotations in place of DYNAMIC.

    All axes with the same name must have the same size in a call. Inside the kernel, the returned
    scalar is that size.
    """
    size = SymbolicScalar(name)
    size._names_axes = True
    return size
