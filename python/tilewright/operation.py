"""For programs that define operations of their own."""

from typing import TypeVar

__all__ = ["op_wrapper"]

_Function = TypeVar("_Function")


def op_wrapper(function: _Function) -> _Function:
    """Any plain function can be an operation, so this changes nothing."""
    return function
