"""The decorators that make kernels."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar, overload

from tilewright._enums import RunMode
from tilewright._kernel import Kernel
from tilewright._scalars import SymbolicScalar
from tilewright._trace import error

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
    host_options: _Options = None,
    codegen_options: _Options = None,
    pass_options: _Options = None,
    runtime_options: _Options = None,
    verify_options: _Options = None,
    debug_options: _Options = None,
    new_ir: bool = True,
    create_new_logical_tensor: bool = False,
) -> Kernel | Callable[[_Body], Kernel]:
    """Makes a kernel of a function. It can be used bare or called, and compiles nothing yet.

    The options tune the device's compiler, and have no effect here.
    """
    mode = (runtime_options or {}).get("run_mode", RunMode.SIM)
    if mode not in list(RunMode):
        raise error("jit", f"run_mode must be RunMode.NPU or RunMode.SIM, but it is {mode!r}")
    return Kernel if func is None else Kernel(func)


def function(func: _Function | None = None) -> _Function | Callable[[_Function], _Function]:
    """Marks a function that kernels call. Any plain function will do, so it changes nothing."""
    return (lambda marked: marked) if func is None else func


def dynamic(name: str) -> SymbolicScalar:
    """A DYNAMIC with a name. Axes of one name must be equal, and in the kernel it is their size."""
    return SymbolicScalar(name)
