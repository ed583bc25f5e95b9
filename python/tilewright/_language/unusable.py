"""What stands for a value that a run-time loop or branch changed, and could not carry."""

from typing import Any, NoReturn

from tilewright._language.trace import error

NO_SAMPLE: Any = object()


class Unusable:
    """It can be printed, stored and passed around, and Python's arithmetic on it gives itself.

    So an effect of the build, such as logging, goes on working. Anything that would let it reach
    the kernel raises an error on the line that tries.
    """

    __array_ufunc__ = None

    def __init__(self, reason: str, sample: Any = NO_SAMPLE) -> None:
        """`sample` is what the build happened to leave. It serves for messages and logs."""
        self._reason, self._sample = reason, sample

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise error("control flow", self._reason)

    def _spread(self, other: object = None) -> "Unusable":
        if hasattr(type(other), "valid_shape"):  # It has met a tensor of the kernel.
            self._refuse()
        return Unusable(self._reason)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        self._refuse()

    def __repr__(self) -> str:
        return f"<{self._reason}>"

    def __format__(self, spec: str) -> str:
        return repr(self)

    __bool__ = __index__ = __float__ = __iter__ = __len__ = __contains__ = __hash__ = _refuse
    __call__ = __setitem__ = __delitem__ = _refuse
    __eq__ = __ne__ = _spread  # type: ignore[assignment]
    __lt__ = __le__ = __gt__ = __ge__ = __getitem__ = __neg__ = __pos__ = __invert__ = _spread
    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __pow__ = _spread
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = __rmod__ = __rpow__ = _spread
    __and__ = __or__ = __rand__ = __ror__ = __abs__ = __matmul__ = __rmatmul__ = _spread


class ItemOrNone(Unusable):
    """What `get` gives for a key that may not be there. In the arm of an `if` that has found it not
    to be None, it is known to be the item."""

    is_found = False


class IsNone(Unusable):
    """Such a test. `found_in` is the arm, 0 or 1, in which the item is there."""

    def __init__(self, item: ItemOrNone, found_in: int) -> None:
        super().__init__(item._reason)
        self.item, self.found_in = item, found_in


def as_known(value: Any) -> Any:
    return value._sample if isinstance(value, ItemOrNone) and value.is_found else value


def refuse_if_unusable(value: object) -> None:
    if isinstance(value, Unusable):
        value._refuse()
