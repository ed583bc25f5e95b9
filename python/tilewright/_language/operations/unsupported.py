"""PyPTO functions whose meaning is not published. Calling one raises a clear error."""

from collections.abc import Callable
from typing import NoReturn

from tilewright._language.trace import error


def unsupported(name: str) -> Callable[..., NoReturn]:
    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise error(name, "Tilewright does not implement this operation")

    return refuse


mrgsort = unsupported("mrgsort")
sort32 = unsupported("sort32")
