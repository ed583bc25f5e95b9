"""Guards the containers whose contents the build cannot know.

A list that a run-time loop appends to holds one item for each trace of the body, and not one for
each step. Appending is fine, since it may be a log. But the list is then *in doubt*: what is read
from it is `Unusable`, unless it would be the same however often the loop ran.
"""

import collections
import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

from tilewright._flow.forms import are_equal_constants
from tilewright._flow.places import attributes_of
from tilewright._language.tensor import Tensor
from tilewright._language.trace import user_frame
from tilewright._language.unusable import ItemOrNone, Unusable, as_known

_ADDING = frozenset({"append", "extend", "add", "update", "discard", "__setitem__", "__iadd__"})
_REARRANGING = frozenset(
    {"insert", "remove", "sort", "reverse", "appendleft", "extendleft", "rotate"}
)
_CHANGING = _ADDING | _REARRANGING | {"pop", "clear", "__delitem__"}
_STALE = (
    "a run-time loop or branch may have given this list another name, and that was changed; "
    "change the lists themselves, inside the arms"
)
_MOST_SEARCHED = 256


@dataclass(eq=False)
class Doubt:
    container: Any
    reason: str
    # Of a list, the items before `first_unsure` have always been there. Those from `first_fresh`
    # on have been appended since the last edge of a loop or a branch, and so are its last.
    first_unsure: int = 0
    first_fresh: int = 0
    # Of a dict, the keys that may not be there. None stands for any.
    unsure_keys: set[Hashable] | None = None

    def is_sure_of(self, key: Any) -> bool:
        """A key that may be there is kept there, so one that is not is surely absent."""
        if self.unsure_keys is None:
            return False
        return key not in self.unsure_keys or (
            isinstance(self.container, dict) and key not in self.container
        )


class _InDoubt(Unusable):
    """Stands for a container in doubt, in an expression that looks into it."""

    def __init__(self, doubt: Doubt) -> None:
        super().__init__(doubt.reason, doubt.container)
        self._doubt = doubt

    def __getitem__(self, key: Any) -> Any:  # type: ignore[override]
        container = self._doubt.container
        if isinstance(container, dict):
            # If the key were not there, Python would raise an error, unless that is provided for.
            is_caught = not {"KeyError", "LookupError"}.isdisjoint(user_frame().f_code.co_names)
            is_known = self._doubt.is_sure_of(key) or not (
                is_caught or hasattr(container, "__missing__")
            )
        elif isinstance(key, int) and isinstance(container, list | collections.deque):
            is_known = (
                0 <= key < self._doubt.first_unsure
                or self._doubt.first_fresh - len(container) <= key < 0
            )
        else:
            is_known = False
        return container[key] if is_known else Unusable(self._reason)


@dataclass(eq=False)
class Containers:
    """The containers that need guarding. Each is known by its `id`, and is kept alive so that no
    other object takes that id."""

    doubts: dict[int, Doubt] = field(default_factory=dict)
    # The iterators that an open loop or branch can reach, and the ids of those that were advanced.
    iterators: dict[int, Any] = field(default_factory=dict)
    advanced: set[int] = field(default_factory=set)
    # A list that a loop or a branch has copied has a tensor as its token, and so has the copy. The
    # token goes wherever the list does, and a change to the list counts as a write to it. So the
    # rules for a tensor with several possible names serve for lists too.
    tokens: dict[int, tuple[list[Any], Tensor]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.doubts or self.iterators or self.tokens)

    def put_in_doubt(
        self, container: Any, reason: str, *, unchanged: int = 0, key: Any = ...
    ) -> None:
        """`unchanged` counts a list's leading items. With a `key`, only that one is unsure."""
        doubt = self.doubts.setdefault(id(container), Doubt(container, reason, unchanged, 0, set()))
        doubt.first_unsure = min(doubt.first_unsure, unchanged)
        doubt.first_fresh = len(container) if isinstance(container, list | collections.deque) else 0
        if key is ... or doubt.unsure_keys is None:
            doubt.unsure_keys = None
        else:
            doubt.unsure_keys.add(key)

    def note_write(self, container: Any) -> None:
        if id(container) in self.tokens:
            self.tokens[id(container)][1]._note_write("assign")

    def _doubt_of(self, held: Any) -> Doubt | None:
        if id(held) in self.iterators:
            self.advanced.add(id(held))
        if id(held) in self.tokens:
            state = self.tokens[id(held)][1]._state
            state.note_use()
            if state.fault:
                return Doubt(held, _STALE, first_fresh=len(held))
        return self.doubts.get(id(held))

    def use(self, held: Any) -> Any:
        doubt = self._doubt_of(held)
        return as_known(held) if doubt is None else _InDoubt(doubt)

    def _use_deeply(self, held: Any, depth: int = 2) -> Any:
        """Library code may look into the containers inside its argument, too."""
        if (
            depth
            and self.doubts
            and type(held) in (list, tuple, dict)
            and len(held) <= _MOST_SEARCHED
        ):
            for part in held.values() if isinstance(held, dict) else held:
                if isinstance(found := self._use_deeply(part, depth - 1), _InDoubt):
                    return _InDoubt(Doubt(held, found._reason, first_fresh=len(held)))
        return self.use(held)

    def contains(self, container: Any, item: Any) -> Any:
        doubt = self._doubt_of(container)
        return (
            item in container
            if doubt is None or (isinstance(container, dict) and doubt.is_sure_of(item))
            else Unusable(doubt.reason)
        )

    def guard_call(self, function: Any, args: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
        """For a call of library code: what to call instead, and with what."""
        if (function is getattr or function is hasattr) and len(args) == 2 + (function is getattr):
            for holder in (args[0], attributes_of(args[0])):
                if (doubt := self.doubts.get(id(holder))) and not doubt.is_sure_of(args[1]):
                    return Unusable, (doubt.reason,)
            return function, args
        owner = getattr(function, "__self__", None)
        stores = getattr(function, "__name__", "") in _CHANGING
        if stores:
            self.note_write(owner)
        if doubt := self._doubt_of(owner):
            function = functools.partial(self._call_method, doubt, function)
        if isinstance(function, functools.partial) and function.func is next:
            function, args = next, (*function.args, *args)
        # What is only put into a container is not looked into.
        keeps = getattr(function, "__name__", "") in ("append", "setattr", "setdefault", "insert")
        return function, args if keeps else tuple(map(self._use_deeply, args))

    def _call_method(
        self, doubt: Doubt, method: Callable[..., Any], /, *args: Any, **keywords: Any
    ) -> Any:
        name, container = method.__name__, doubt.container
        if name in _ADDING:
            return method(*args, **keywords)
        if name == "clear":
            self.doubts.pop(id(container), None)
            return method()
        if isinstance(container, dict) and name in ("get", "setdefault", "pop") and args:
            is_memo = name == "setdefault" and are_equal_constants(container.get(args[0]), args[-1])
            if is_memo or doubt.is_sure_of(args[0]):
                return method(*args)
            if (
                name == "get"
                and args[1:] in ((), (None,))
                and doubt.unsure_keys is not None
                and args[0] in container
            ):
                return ItemOrNone(doubt.reason, container[args[0]])
        if (
            name == "pop"
            and not args
            and isinstance(container, list)
            and len(container) > doubt.first_fresh
        ):
            return method()
        if name in _REARRANGING:
            method(*args, **keywords)
        if name in _REARRANGING or name.startswith("pop"):
            self.put_in_doubt(container, doubt.reason)
        only_reads = name in ("keys", "values", "items", "copy")
        return Unusable(doubt.reason, method()) if only_reads else Unusable(doubt.reason)
