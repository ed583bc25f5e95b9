"""The device's operations across several devices, each of which is refused by name."""

from collections.abc import Callable
from typing import NoReturn

from tilewright._language.operations.unsupported import unsupported

__all__: list[str] = []


def __getattr__(name: str) -> Callable[..., NoReturn]:
    if name.startswith("_"):
        raise AttributeError(name)
    return unsupported(f"distributed.{name}")
