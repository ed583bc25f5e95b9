"""The Python state that a block of code can reach, and what the block changes in it.

Nothing is assumed about how a change is made. It may be an assignment in the block, one in a
function that the block calls, or a library's doing: the state is simply compared afterwards.
"""

import collections
import enum
import functools
import io
import operator
import sys
import sysconfig
import types
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from tilewright._scalars import SymbolicScalar
from tilewright._staging import is_library
from tilewright._tensor import Tensor
from tilewright._trace import user_frame
from tilewright._unusable import Unusable

UNBOUND: Any = object()

Address = tuple[str, Hashable]  # How a place is reached, which is the same in every trace.

_LEAVES = frozenset(
    {
        int,
        float,
        bool,
        complex,
        str,
        bytes,
        type(None),
        object,
        range,
        Tensor,
        SymbolicScalar,
        Unusable,
    }
)
_INSTALLED = (sysconfig.get_path("purelib"), sysconfig.get_path("platlib"))
# The standard library's classes that only hold what the user puts in them.
_RECORDS = ("types", "collections", "argparse", "queue")
_IMMUTABLE_TYPE = 1 << 8  # The flag of the classes that are written in C.
_LARGEST_ARRAY = 1 << 16  # A larger array on the host is taken to be a constant table.


class Holder:
    """An object that holds values, with what it held when the block was entered."""

    # Whether code can ask if a key is there. Reading a variable that is unbound can only fail.
    has_optional_keys = False
    has_variable = False

    def __init__(self, subject: Any, path: str) -> None:
        self.subject, self.path = subject, path
        self.before = self.read()

    def read(self) -> dict[Any, Any]:
        raise NotImplementedError

    def get(self, key: Any) -> Any:
        return self.read().get(key, UNBOUND)

    def set(self, key: Any, held: Any) -> None:
        raise NotImplementedError

    def path_of(self, key: Any) -> str:
        return f"{self.path}[{key!r}]"

    def changed_keys(self) -> list[Any] | None:
        """None stands for a change that is not to single items, and cannot be undone."""
        before, now = self.before, self.read()
        if (
            len(before) == len(now)
            and all(map(operator.is_, before, now))
            and all(map(operator.is_, before.values(), now.values()))
        ):
            return []
        return [
            key for key in before | now if before.get(key, UNBOUND) is not now.get(key, UNBOUND)
        ]


class _Cell(Holder):
    has_variable = True

    def read(self) -> dict[Any, Any]:
        try:
            return {None: self.subject.cell_contents}
        except ValueError:
            return {}

    def set(self, key: Any, held: Any) -> None:
        self.subject.cell_contents = held
        if held is UNBOUND:
            del self.subject.cell_contents

    def path_of(self, key: Any) -> str:
        return self.path


class _Items(Holder):
    has_optional_keys = True

    def read(self) -> dict[Any, Any]:
        return dict(dict.items(self.subject))

    def get(self, key: Any) -> Any:
        return dict.get(self.subject, key, UNBOUND)

    def set(self, key: Any, held: Any) -> None:
        # A subclass may forbid assignment, or do more in it. An OrderedDict has to see it.
        kind: Any = (
            collections.OrderedDict if isinstance(self.subject, collections.OrderedDict) else dict
        )
        if held is UNBOUND:
            kind.pop(self.subject, key, None)
        else:
            kind.__setitem__(self.subject, key, held)


class _Attributes(_Items):
    """The `__dict__` of an object."""

    def path_of(self, key: Any) -> str:
        return f"{self.path.removesuffix('.')}.{key}"


class _Named(_Items):
    """One global, or one attribute of an object whose others are not followed."""

    has_optional_keys = False

    def __init__(self, subject: Any, path: str, name: str) -> None:
        self._name = name
        super().__init__(subject, path)

    def read(self) -> dict[Any, Any]:
        return {self._name: self.subject[self._name]} if self._name in self.subject else {}

    def path_of(self, key: Any) -> str:
        return self.path


class _Members(Holder):
    """The attributes of a class, or the `__slots__` of an object."""

    def read(self) -> dict[Any, Any]:
        if isinstance(self.subject, type):
            return {
                name: held for name, held in vars(self.subject).items() if name != "__annotations__"
            }
        return {
            name: getattr(self.subject, name)
            for name in _slots_of(type(self.subject))
            if hasattr(self.subject, name)
        }

    def set(self, key: Any, held: Any) -> None:
        kind: Any = type if isinstance(self.subject, type) else object
        kind.__setattr__(self.subject, key, held)
        if held is UNBOUND:
            kind.__delattr__(self.subject, key)

    def path_of(self, key: Any) -> str:
        return f"{self.path}.{key}"


class _Sequence(Holder):
    def read(self) -> dict[Any, Any]:
        return dict(enumerate(self.subject))

    def get(self, key: Any) -> Any:
        return self.subject[key] if key < len(self.subject) else UNBOUND

    def set(self, key: Any, held: Any) -> None:
        if key < len(self.subject):
            self.subject[key] = held

    def changed_keys(self) -> list[Any] | None:
        if len(self.subject) != len(self.before):
            return None
        is_same = list(map(operator.is_, self.subject, self.before.values()))
        return [] if all(is_same) else [key for key, same in enumerate(is_same) if not same]


class _Opaque(Holder):
    """A set, or an array on the host. A change to one cannot be carried."""

    def __init__(self, subject: Any, path: str) -> None:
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
    """A variable, an item or an attribute."""

    identity: tuple[int, Hashable]
    holder: Holder = field(compare=False)

    @property
    def address(self) -> Address:
        return self.holder.path, self.identity[1]

    @property
    def name(self) -> str:
        return f"'{label_of(self.holder.path_of(self.identity[1]))}'"

    @property
    def before(self) -> Any:
        return self.holder.before.get(self.identity[1], UNBOUND)

    def get(self) -> Any:
        return self.holder.get(self.identity[1])

    def set(self, held: Any) -> None:
        self.holder.set(self.identity[1], held)


def place_in(holder: Holder, key: Hashable) -> Place:
    return Place((id(holder.subject), key), holder)


def label_of(path: str) -> str:
    """A path leads through functions, with a NUL before each one's variable. This is the rest."""
    return path.rpartition("\0")[2]


def _slots_of(kind: type) -> list[str]:
    return [
        name
        for base in kind.__mro__
        if "__slots__" in vars(base)
        for name, slot in vars(base).items()
        if isinstance(slot, types.MemberDescriptorType)
    ]


@functools.lru_cache(maxsize=4096)
def _names_in(code: types.CodeType) -> tuple[str, ...]:
    """The globals and the attributes that a function, or one inside it, mentions."""
    inner = (_names_in(part) for part in code.co_consts if isinstance(part, types.CodeType))
    return tuple(sorted(set(code.co_names).union(*inner)))


@functools.lru_cache(maxsize=1024)
def _is_of_a_library(module: str) -> bool:
    package, file = (
        module.partition(".")[0],
        getattr(sys.modules.get(module), "__file__", None) or "",
    )
    is_standard = package in sys.stdlib_module_names and (
        not file or file.startswith(sysconfig.get_path("stdlib"))
    )
    return package == "tilewright" or is_standard or file.startswith(_INSTALLED)


def _is_small_array(held: Any) -> bool:
    try:
        return not (view := memoryview(held)).readonly and view.nbytes <= _LARGEST_ARRAY
    except (TypeError, ValueError):
        return False


class Reach:
    """All that a function can get to from its closure and its globals, outside of libraries."""

    def __init__(self, root: types.FunctionType) -> None:
        self.holders: dict[str, Holder] = {}
        self.iterators: list[tuple[Any, str]] = []
        # The user's code may itself be installed, like a library.
        self._package = str(user_frame().f_globals.get("__name__")).partition(".")[0]
        self._seen: set[object] = set()
        self._pending: collections.deque[tuple[Any, str]] = collections.deque()
        self._mentioned: set[str] = set()  # Every name in the functions that were reached.
        self._named_only: list[tuple[dict[str, Any], str]] = []
        self._visit_function(root, "")
        while self._pending:
            while self._pending:
                held, path = self._pending.popleft()
                if id(held) not in self._seen:
                    self._seen.add(id(held))
                    self._visit(held, path)
            # Of a module, or an object of a library's class, only the attributes that the user's
            # code names are followed. The rest, such as a logger's, are the library's own affair.
            for attributes, path in self._named_only:
                self._visit_names(attributes, sorted(self._mentioned & attributes.keys()), path)

    def includes(self, held: object) -> bool:
        return id(held) in self._seen

    def find(self, address: Address) -> Place | None:
        holder = self.holders.get(address[0])
        return None if holder is None else place_in(holder, address[1])

    def places_of_tensors(self) -> Iterator[tuple[Tensor, Address]]:
        for holder in self.holders.values():
            for key, held in holder.before.items():
                if isinstance(held, Tensor):
                    yield held, (holder.path, key)

    def _add(self, holder: Holder) -> None:
        while holder.path in self.holders:
            holder.path += " "  # Two keys may print alike.
        self.holders[holder.path] = holder
        if not _LEAVES.issuperset(map(type, holder.before.values())):
            self._pending += (
                (held, holder.path_of(key))
                for key, held in holder.before.items()
                if type(held) not in _LEAVES
            )

    def _is_users(self, module_name: object) -> bool:
        package = str(module_name).partition(".")[0]
        if package == self._package:
            return True
        return not _is_of_a_library(str(module_name))

    def _is_users_class(self, kind: type) -> bool:
        # A class that is made with no module around it says that it is built in.
        is_homeless = kind.__module__ == "builtins" and not kind.__flags__ & _IMMUTABLE_TYPE
        return is_homeless or self._is_users(kind.__module__)

    def _visit_function(self, function: types.FunctionType, path: str) -> None:
        names = _names_in(function.__code__)
        self._mentioned.update(names)
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            if id(cell) not in self._seen:
                self._seen.add(id(cell))
                self._add(_Cell(cell, f"{path}\0{name}"))
        self._visit_names(function.__globals__, names, f"{path}\0")
        for part in (function.__defaults__, function.__kwdefaults__):
            self._pending.append((part, f"{path}\0a default argument"))

    def _visit_names(self, namespace: dict[str, Any], names: Iterable[str], prefix: str) -> None:
        for name in names:
            if (id(namespace), name) not in self._seen:
                self._seen.add((id(namespace), name))
                self._add(_Named(namespace, prefix + name, name))

    def _visit(self, held: Any, path: str) -> None:
        kind = type(held)
        if kind in _LEAVES or issubclass(kind, enum.Enum | io.IOBase | SymbolicScalar | Unusable):
            return
        if issubclass(kind, types.ModuleType):
            if self._is_users(held.__name__):
                self._named_only.append((vars(held), f"{path}."))
            return
        if issubclass(kind, type):
            if self._is_users_class(held):
                self._add(_Members(held, path))
                self._pending += ((base, f"{path}\0{base.__name__}") for base in held.__bases__)
            return
        if kind is types.FunctionType and not is_library(held) and self._is_users(held.__module__):
            self._visit_function(held, path)
        elif issubclass(kind, dict):
            self._add(_Items(held, path))
        elif issubclass(kind, list | tuple | collections.deque):
            self._add(_Sequence(held, path))
        elif issubclass(kind, set) or _is_small_array(held):
            self._add(_Opaque(held, path))
        elif hasattr(kind, "__next__"):
            self.iterators.append((held, path))
        self._visit_attributes(held, path)

    def _visit_attributes(self, held: Any, path: str) -> None:
        kind = type(held)
        for wrapper, names in _WRAPPERS:
            if issubclass(kind, wrapper):
                self._pending += ((getattr(held, name), path) for name in names)
        is_users = self._is_users_class(kind)
        attributes = getattr(held, "__dict__", None)
        if isinstance(attributes, dict) and id(attributes) not in self._seen:
            self._seen.add(id(attributes))
            if (
                is_users
                or kind is types.FunctionType
                or kind.__module__ in _RECORDS
                or hasattr(kind, "cache_info")
            ):
                self._add(_Attributes(attributes, f"{path}."))
            else:
                self._named_only.append((attributes, f"{path}."))
        if is_users and _slots_of(kind):
            self._add(_Members(held, path))
        if is_users:
            self._pending.append((kind, f"{path}\0{kind.__name__}"))


# Objects of Python's own that only lead to others, with the attributes that do.
_WRAPPERS: list[tuple[Any, tuple[str, ...]]] = [
    (types.MethodType, ("__self__", "__func__")),
    (types.BuiltinMethodType | types.MethodWrapperType, ("__self__",)),
    (functools.partial, ("func", "args", "keywords")),
    (staticmethod | classmethod, ("__func__",)),
    (property, ("fget", "fset")),
]
