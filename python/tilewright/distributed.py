"""PyPTO's multi-device operations. None is implemented, and calling one raises an error."""

from collections.abc import Callable
from typing import NoReturn

from tilewright._language.operations.unsupported import unsupported

__all__: list[str] = []


def __getattr__(name: str) -> Callable[..., NoReturn]:
    if name.startswith("_"):
        raise AttributeError(name)
    return unsupported(f"distributed.{name}")
