"""PyPTO functions that Tilewright does not implement. Calling one raises a clear error."""

from collections.abc import Callable
from typing import NoReturn

from tilewright._language.trace import error


def unsupported(name: str, remedy: str = "") -> Callable[..., NoReturn]:
    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise error(name, f"Tilewright does not implement this operation{remedy}")

    return refuse


_USE_JIT = "; write the kernel with @frontend.jit, and pass it torch tensors"
from_torch = unsupported("from_torch", _USE_JIT)
function = unsupported("function", _USE_JIT)
mrgsort = unsupported("mrgsort")
normal = unsupported("normal")
quant_mx = unsupported("quant_mx")
scaled_mm = unsupported("scaled_mm")
sort32 = unsupported("sort32")
uniform = unsupported("uniform")
