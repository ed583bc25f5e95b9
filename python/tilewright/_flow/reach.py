"""Finds the places that a block of code can reach.

Nothing is assumed about how a change is made. It may be an assignment in the block, one in a
function that the block calls, or a library's doing: the places are simply compared afterwards.
"""

import collections
import enum
import functools
import gc
import io
import types
from collections.abc import Iterable, Iterator
from typing import Any

from tilewright._flow.places import (
    Address,
    Attributes,
    Cell,
    Elements,
    Holder,
    Items,
    Members,
    Named,
    Opaque,
    Path,
    Place,
    attributes_of,
    place_in,
    slots_of,
)
from tilewright._language.scalars import SymbolicScalar
from tilewright._language.tensor import Tensor
from tilewright._language.trace import user_frame
from tilewright._language.unusable import Unusable
from tilewright._source.ownership import is_followed, package_of

_PLAIN = {int, float, bool, complex, str, bytes, type(None), object, range}
_LEAVES = frozenset(_PLAIN | {Tensor, SymbolicScalar, Unusable})
# The standard library's modules whose classes only hold what the user puts in them.
_RECORDS = ("types", "collections", "argparse", "queue", "_thread")
# Objects of Python's own that only lead to others, with the attributes that do.
_WRAPPERS: list[tuple[Any, tuple[str, ...]]] = [
    (types.MethodType, ("__self__", "__func__")),
    (types.BuiltinMethodType | types.MethodWrapperType, ("__self__",)),
    (functools.partial, ("func", "args", "keywords")),
    (functools.cached_property, ("func",)),
    (staticmethod | classmethod, ("__func__",)),
    (property, ("fget", "fset")),
]
# Python and PyTorch use these attributes on the user's behalf.
_ALWAYS_MENTIONED = ("forward", "_modules", "__wrapped__", "maps", "data", "registry")
# Code that mentions one of these may get at any attribute.
_REFLECTION = frozenset(
    {"getattr", "attrgetter", "methodcaller", "vars", "__dict__", "asdict", "astuple"}
)
_LARGEST_ARRAY = 1 << 16  # A larger array on the host is taken to be a constant table.


@functools.lru_cache(maxsize=4096)
def _names_in(code: types.CodeType) -> tuple[str, ...]:
    """The globals and the attributes that a function, or one inside it, mentions."""
    inner = (_names_in(part) for part in code.co_consts if isinstance(part, types.CodeType))
    return tuple(sorted(set(code.co_names).union(*inner)))


def _is_small_array(held: Any) -> bool:
    try:
        return not (view := memoryview(held)).readonly and view.nbytes <= _LARGEST_ARRAY
    except (TypeError, ValueError):
        return False


def _defaults_of(kind: type) -> dict[str, Any]:
    members = {name: held for base in kind.__mro__[-2::-1] for name, held in vars(base).items()}
    return {
        name: held
        for name, held in members.items()
        if not name.startswith("__") and not hasattr(type(held), "__get__")
    }


class Reach:
    """All that a function can get to from its closure and its globals.

    An attribute is followed only if some function that was reached mentions its name. So a large
    table costs nothing if the block does not use it, though it hangs on an object that it does.
    """

    def __init__(self, root: types.FunctionType) -> None:
        self.holders: dict[Path, Holder] = {}
        self.iterators: list[tuple[Any, Path]] = []
        self.mentioned = set(_ALWAYS_MENTIONED)
        self._package = package_of(user_frame().f_globals.get("__name__"))
        self._seen: set[object] = set()
        self._pending: collections.deque[tuple[Any, Path]] = collections.deque()
        self._objects: list[Holder] = []
        # The attributes of modules, and of objects of a library's classes. Those that the user's
        # code does not mention, such as a logger's, are not even compared.
        self._foreign: list[tuple[dict[str, Any], Path]] = []
        self._visit_function(root, Path((), ""))
        while self._pending:
            while self._pending:
                held, path = self._pending.popleft()
                if id(held) not in self._seen:
                    self._seen.add(id(held))
                    self._visit(held, path)
            self._follow_attributes()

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
            # Two keys may print alike.
            holder.path = holder.path._replace(functions=(*holder.path.functions, ""))
        self.holders[holder.path] = holder
        if isinstance(holder, Attributes | Members):
            self._objects.append(holder)
        elif not _LEAVES.issuperset(map(type, holder.before.values())):
            self._follow(holder, holder.before)

    def _follow(self, holder: Holder, keys: Iterable[Any]) -> None:
        for key in keys:
            held = holder.before[key]
            if type(held) not in _LEAVES and id(held) not in self._seen:
                self._pending.append((held, holder.path_of(key)))

    def _follow_attributes(self) -> None:
        follows_all = not self.mentioned.isdisjoint(_REFLECTION)
        for holder in self._objects:
            names = (
                name
                for name in holder.before
                if follows_all or name in self.mentioned or str(name).startswith("__")
            )
            self._follow(holder, names)
        for attributes, path in self._foreign:
            for name in sorted(self.mentioned & attributes.keys()):
                self._add_named(attributes, name, path.then(f".{name}"))

    def _add_named(self, namespace: dict[str, Any], name: str, path: Path) -> None:
        if (id(namespace), name) not in self._seen:
            self._seen.add((id(namespace), name))
            self._add(Named(namespace, path, name))

    def _visit_function(self, function: types.FunctionType, path: Path) -> None:
        code = function.__code__
        self.mentioned.update(_names_in(code))
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            if id(cell) not in self._seen:
                self._seen.add(id(cell))
                self._add(Cell(cell, path.variable(name)))
        for name in _names_in(code):
            self._add_named(function.__globals__, name, path.variable(name))
        for part in (function.__defaults__, function.__kwdefaults__):
            self._pending.append((part, path.variable("a default argument")))

    def _visit(self, held: Any, path: Path) -> None:
        kind = type(held)
        if kind in _LEAVES or issubclass(kind, enum.Enum | io.IOBase | SymbolicScalar | Unusable):
            return
        if issubclass(kind, types.ModuleType):
            self._foreign += [(vars(held), path)] * is_followed(held, self._package)
        elif issubclass(kind, type):
            if is_followed(held, self._package):
                self._add(Members(held, path))
                self._pending += ((base, path.variable(base.__name__)) for base in held.__bases__)
        else:
            self._visit_contents(held, path)
            if kind not in (dict, list, tuple):
                self._visit_attributes(held, path)

    def _visit_contents(self, held: Any, path: Path) -> None:
        kind = type(held)
        if kind is types.FunctionType:
            if is_followed(held, self._package):
                self._visit_function(held, path)
        elif issubclass(kind, dict):
            self._add(Items(held, path))
        elif issubclass(kind, list | tuple | collections.deque):
            self._add(Elements(held, path))
        elif issubclass(kind, set) or _is_small_array(held):
            self._add(Opaque(held, path))
        elif hasattr(kind, "__next__"):
            self.iterators.append((held, path))
        elif hasattr(kind, "cache_info"):
            # The results that a cache holds, but not its own table, which may grow as it likes.
            parts = [part for part in gc.get_referents(held) if part is not attributes_of(held)]
            table = [{}, *(part for part in parts if type(part) is dict)][-1]
            results = [*table.values(), *(part for part in parts if part is not table)]
            self._pending += ((result, path.then("()")) for result in results)

    def _visit_attributes(self, held: Any, path: Path) -> None:
        kind = type(held)
        for wrapper, names in _WRAPPERS:
            if issubclass(kind, wrapper):
                self._pending += ((getattr(held, name), path) for name in names)
        is_users = is_followed(kind, self._package)
        attributes = attributes_of(held)
        if isinstance(attributes, dict) and id(attributes) not in self._seen:
            self._seen.add(id(attributes))
            if is_users or kind is types.FunctionType or kind.__module__ in _RECORDS:
                self._add(
                    Attributes(attributes, path.then("."), _defaults_of(kind) if is_users else {})
                )
            else:
                self._foreign.append((attributes, path))
        if is_users:
            self._pending.append((kind, path.variable(kind.__name__)))
            if slots_of(kind):
                self._add(Members(held, path))
