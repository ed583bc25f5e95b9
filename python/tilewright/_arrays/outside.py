"""Guards against side effects that a NumPy or PyTorch function would have only while it is traced.

A random draw, or a write to a global array, would happen once in the build and never in a call.
"""

import contextlib
import inspect
import random
import sys
from collections.abc import Callable, Iterator
from typing import Any

from tilewright._arrays.calls import leaves_of
from tilewright._arrays.constants import is_pytorch_tensor
from tilewright._language.trace import error, trace_for

_DRAWING_FUNCTIONS = {
    "bernoulli",
    "binomial",
    "multinomial",
    "normal",
    "poisson",
    "rand",
    "rand_like",
    "randint",
    "randint_like",
    "randn",
    "randn_like",
    "randperm",
}
_DRAWING_METHODS = {
    "bernoulli",
    "bernoulli_",
    "cauchy_",
    "exponential_",
    "geometric_",
    "log_normal_",
    "multinomial",
    "normal_",
    "random_",
    "uniform_",
}
_MOST_WATCHED_BYTES = 64 << 20


def check_call(function: Any) -> None:
    """Checks a call that the traced function is about to make.

    A random draw is refused. A custom autograd.Function may run, but the kernel then has no
    gradient.
    """
    name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
    numpy_random, torch = sys.modules.get("numpy.random"), sys.modules.get("torch")
    if (
        isinstance(owner, random.Random)
        or (numpy_random and isinstance(owner, numpy_random.Generator | numpy_random.RandomState))
        or (name in _DRAWING_FUNCTIONS and function is getattr(torch, name, None))
        or (name in _DRAWING_METHODS and is_pytorch_tensor(owner))
        or (name in ("sample", "rsample") and type(owner).__module__.startswith("torch.distrib"))
    ):
        raise error(
            name,
            "this would draw once, when the kernel is built; pass the numbers as an argument, or "
            "use the language's `uniform` or `normal`",
        )
    if (
        torch
        and name == "apply"
        and isinstance(owner, type)
        and issubclass(owner, torch.autograd.Function)
    ):
        trace = trace_for(name)
        trace.calls_autograd |= torch.is_grad_enabled()
        trace.gradient_obstacle = error(
            owner.__name__, "a kernel's gradient cannot use this function's own `backward`"
        )


def _outer_arrays(function: Callable[..., Any]) -> Iterator[tuple[str, Any]]:
    """The arrays that a function reaches through its global and enclosing variables, by name.

    That includes the arrays in those variables' containers and attributes. Very large ones are left
    out, since `isolated` copies each.
    """
    with contextlib.suppress(ValueError):  # A variable around it may have no value yet.
        named = inspect.getclosurevars(inspect.unwrap(function))
        for name, held in {**named.globals, **named.nonlocals}.items():
            is_object = not inspect.ismodule(held) and not inspect.isclass(held)
            for one in leaves_of([held, dict(getattr(held, "__dict__", {})) if is_object else {}]):
                is_numpy = isinstance(one, sys.modules["numpy"].ndarray) and not one.dtype.hasobject
                if (is_numpy or is_pytorch_tensor(one)) and one.nbytes <= _MOST_WATCHED_BYTES:
                    yield name, one


def _has_changed(array: Any, before: Any, version: int) -> bool:
    if is_pytorch_tensor(array):
        return not array.is_inference() and bool(array._version != version)
    return bool(array.tobytes() != before.tobytes())


@contextlib.contextmanager
def isolated(kernel: str, function: Callable[..., Any]) -> Iterator[None]:
    """Surrounds the trace of a function that is written for NumPy or PyTorch.

    One build serves every later call, so the trace ignores the first caller's `no_grad` and
    autocast. A write to an outer array would happen only in the build, so it is undone and refused.
    """
    import numpy as np

    watched = [
        (name, one, one.detach().clone(), 0 if one.is_inference() else one._version)
        if is_pytorch_tensor(one)
        else (name, one, np.array(one), 0)
        for name, one in _outer_arrays(function)
    ]
    with contextlib.ExitStack() as modes:
        if torch := sys.modules.get("torch"):
            modes.enter_context(torch.enable_grad())
            modes.enter_context(torch.autocast("cpu", enabled=False))
        try:
            yield
        finally:
            changed = [one for one in watched if _has_changed(*one[1:])]
            for _, array, before, _ in changed:
                (array.detach() if is_pytorch_tensor(array) else array)[...] = before
    if changed:
        raise error(
            kernel,
            f"it writes to '{changed[0][0]}', an array from outside the kernel; pass it as an "
            "argument",
        )
