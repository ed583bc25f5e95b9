"""Places: the variables, items and attributes that a block of code can change."""

import collections
import contextlib
import operator
import threading
import types
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

UNBOUND: Any = object()


class Path(NamedTuple):
    """How an object is reached from a block, which is the same in every trace of it."""

    functions: tuple[str, ...]  # Those that lead to the variable that `text` starts with.
    text: str  # Such as "state['sums']".

    def then(self, more: str) -> "Path":
        return Path(self.functions, self.text + more)

    def variable(self, name: str) -> "Path":
        """For a variable of the function that this path leads to."""
        return Path((*self.functions, self.text) if self.text else (), name)


Address = tuple[Path, Hashable]


class Holder:
    """An object that holds values by key, with what it held when the block was entered."""

    # Whether code can ask if a key is there. Reading a variable that is unbound can only fail.
    has_optional_keys = False

    def __init__(self, subject: Any, path: Path) -> None:
        self.subject, self.path = subject, path
        self.before = self.read()

    def read(self) -> dict[Any, Any]:
        raise NotImplementedError

    def get(self, key: Any) -> Any:
        return self.read().get(key, UNBOUND)

    def set(self, key: Any, held: Any) -> None:
        raise NotImplementedError

    def path_of(self, key: Any) -> Path:
        return self.path.then(f"[{key!r}]")

    def changed_keys(self) -> list[Any] | None:
        """None stands for a change that is not to single items, and cannot be undone."""
        before, now = self.before, self.read()
        if _are_the_same(before, now) and _are_the_same(before.values(), now.values()):
            return []
        return [
            key for key in before | now if before.get(key, UNBOUND) is not now.get(key, UNBOUND)
        ]

    def was_reordered(self) -> bool:
        return False


def _are_the_same(a: Any, b: Any) -> bool:
    return len(a) == len(b) and all(map(operator.is_, a, b))


class Cell(Holder):
    """A variable of a function."""

    def read(self) -> dict[Any, Any]:
        try:
            return {None: self.subject.cell_contents}
        except ValueError:
            return {}

    def set(self, key: Any, held: Any) -> None:
        self.subject.cell_contents = held
        if held is UNBOUND:
            del self.subject.cell_contents

    def path_of(self, key: Any) -> Path:
        return self.path


class Items(Holder):
    """A dict. Its own methods are passed over, since a subclass may have changed them."""

    has_optional_keys = True

    def __init__(self, subject: Any, path: Path) -> None:
        self._kind: Any = (
            collections.OrderedDict if isinstance(subject, collections.OrderedDict) else dict
        )
        super().__init__(subject, path)
        self._order = list(self.before)

    def read(self) -> dict[Any, Any]:
        return (
            self.subject.copy()
            if type(self.subject) is dict
            else dict(self._kind.items(self.subject))
        )

    def get(self, key: Any) -> Any:
        return dict.get(self.subject, key, UNBOUND)

    def set(self, key: Any, held: Any) -> None:
        if held is UNBOUND:
            self._kind.pop(self.subject, key, None)
        else:
            self._kind.__setitem__(self.subject, key, held)

    def was_reordered(self) -> bool:
        order = list(self._kind.keys(self.subject))
        if _are_the_same(order, self._order) or set(order) != set(self._order):
            return False
        self._order, earlier = order, self._order
        return order != earlier


class Attributes(Items):
    """The `__dict__` of an object. `defaults` are what its class shows for names that it lacks."""

    def __init__(self, subject: Any, path: Path, defaults: dict[str, Any]) -> None:
        self._defaults = {name: held for name, held in defaults.items() if name not in subject}
        super().__init__(subject, path)

    def read(self) -> dict[Any, Any]:
        return self._defaults | self.subject  # type: ignore[no-any-return]

    def get(self, key: Any) -> Any:
        return self.subject.get(key, self._defaults.get(key, UNBOUND))

    def set(self, key: Any, held: Any) -> None:
        super().set(key, UNBOUND if held is self._defaults.get(key, UNBOUND) else held)

    def path_of(self, key: Any) -> Path:
        return self.path.then(str(key))

    def was_reordered(self) -> bool:
        return False


class Named(Items):
    """One global, or one attribute of an object whose others are not followed."""

    has_optional_keys = False

    def __init__(self, subject: Any, path: Path, name: str) -> None:
        self._name = name
        super().__init__(subject, path)

    def read(self) -> dict[Any, Any]:
        return {self._name: self.subject[self._name]} if self._name in self.subject else {}

    def path_of(self, key: Any) -> Path:
        return self.path

    def was_reordered(self) -> bool:
        return False


class Members(Holder):
    """The attributes of a class, or the `__slots__` of an object."""

    has_optional_keys = True

    def read(self) -> dict[Any, Any]:
        if isinstance(self.subject, type):
            return {name: held for name, held in vars(self.subject).items() if name not in _CACHES}
        found = {}
        for slot in slots_of(type(self.subject)):
            with contextlib.suppress(AttributeError):
                found[slot.__name__] = slot.__get__(self.subject)
        return found

    def set(self, key: Any, held: Any) -> None:
        kind: Any = type if isinstance(self.subject, type) else object
        kind.__setattr__(self.subject, key, held)
        if held is UNBOUND:
            kind.__delattr__(self.subject, key)

    def path_of(self, key: Any) -> Path:
        return self.path.then(f".{key}")


_CACHES = ("__annotations__", "__slotnames__")  # Python adds these to a class when it needs them.


def attributes_of(held: object) -> object:
    if isinstance(held, threading.local):
        return vars(held)
    try:
        return object.__getattribute__(held, "__dict__")  # This runs none of the user's code.
    except AttributeError:
        return None


def slots_of(kind: type) -> list[types.MemberDescriptorType]:
    members: Iterable[Any] = (
        member
        for base in kind.__mro__
        if "__slots__" in vars(base)
        for member in vars(base).values()
    )
    return [member for member in members if isinstance(member, types.MemberDescriptorType)]


class Elements(Holder):
    """A list, a tuple or a deque."""

    def read(self) -> dict[Any, Any]:
        return dict(enumerate(self.subject))

    def get(self, key: Any) -> Any:
        return self.subject[key] if key < len(self.subject) else UNBOUND

    def set(self, key: Any, held: Any) -> None:
        if key < len(self.subject):
            self.subject[key] = held

    def changed_keys(self) -> list[Any] | None:
        if _are_the_same(self.subject, self.before.values()):
            return []
        return super().changed_keys() if len(self.subject) == len(self.before) else None


class Opaque(Holder):
    """A set, or an array on the host. A change to one cannot be carried."""

    def __init__(self, subject: Any, path: Path) -> None:
        super().__init__(subject, path)
        self._contents = self._copy()

    def _copy(self) -> object:
        return (
            set(self.subject)
            if isinstance(self.subject, set)
            else memoryview(self.subject).tobytes()
        )

    def read(self) -> dict[Any, Any]:
        return {}

    def changed_keys(self) -> list[Any] | None:
        earlier, self._contents = self._contents, self._copy()
        return [] if earlier == self._contents else None


@dataclass(frozen=True)
class Place:
    identity: tuple[int, Hashable]
    holder: Holder = field(compare=False)

    @property
    def key(self) -> Hashable:
        return self.identity[1]

    @property
    def address(self) -> Address:
        return self.holder.path, self.key

    @property
    def name(self) -> str:
        text = self.holder.path_of(self.key).text
        return "the result" if text.startswith("_tilewright") else f"'{text}'"

    @property
    def variable(self) -> str | None:
        """Its name, if it is a variable that the block itself mentions."""
        path = self.holder.path
        return path.text if isinstance(self.holder, Cell) and not path.functions else None

    @property
    def before(self) -> Any:
        return self.holder.before.get(self.key, UNBOUND)

    def get(self) -> Any:
        return self.holder.get(self.key)

    def set(self, held: Any) -> None:
        self.holder.set(self.key, held)


def place_in(holder: Holder, key: Hashable) -> Place:
    return Place((id(holder.subject), key), holder)
