"""What is known at build time about a value that crosses the edge of a run-time loop or branch.

A *snapshot* is what a place holds on one path to the edge. Its *form* is the part of that which
the build knows: all of a constant, but only the type of a tensor. `join` gives the form that
covers two paths, and `slots.py` gives memory to whatever that leaves open.
"""

import enum
import numbers
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from tilewright import _native
from tilewright._language.scalars import SymbolicScalar, is_truth
from tilewright._language.state import Identity, Missing, NoneIf, StandIn
from tilewright._language.unusable import Unusable
from tilewright._native import Builder, Index


@dataclass(frozen=True)
class Unset:
    """The place holds nothing."""


@dataclass(frozen=True)
class Fixed:
    """The same object, or an equal constant, on every path."""

    held: Any = field(compare=False)
    is_symbolic: bool = False


@dataclass(frozen=True)
class Whole:
    """Any integer."""

    is_truth: bool = False


@dataclass(frozen=True)
class Real:
    """Any float."""


@dataclass(frozen=True)
class TensorForm:
    # No dtype means a tensor that was declared and not yet written, which suits any type.
    dtype: _native.DType | None
    shape: list[Index] = field(compare=False)
    shape_text: str
    extents: tuple["Form", ...]
    # The one tensor, or the one content of a tensor, that it is on every path, if there is one.
    source: Any = field(compare=False)
    has_source: bool
    identity: Identity | None = field(compare=False)
    tensor: Any = field(compare=False)  # A tensor that this form was taken from.
    is_content: bool  # It is the form of what a tensor holds, and not of a name for a tensor.
    fault: str = ""
    stand_ins: frozenset[StandIn] = frozenset()
    arguments: frozenset[int] = frozenset()  # The numbers of the arguments that it may be.
    is_padded: bool = False  # A smaller tensor fills its leading box, and is not broadcast.


@dataclass(frozen=True)
class Parts:
    """The form of a tuple, a list or an Array, as the forms of what it holds.

    An Array's one part is its tensor. A list has its token as a last part: see `Containers.tokens`.
    """

    kind: Any  # Called with the parts, it builds the whole again.
    parts: tuple["Form", ...]
    source: Any = field(compare=False, default=None)  # The one list that it is on every path.
    has_source: bool = False


@dataclass(frozen=True)
class Maybe:
    """On some paths it was never given a value of this form. A flag says which."""

    form: "Form"
    is_none: NoneIf
    has_old_elements: bool = False  # See `Missing`.


@dataclass(frozen=True)
class Lost:
    """The paths hold things that no form covers."""

    reason: str = field(compare=False)


Form: TypeAlias = Unset | Fixed | Whole | Real | TensorForm | Parts | Maybe | Lost


@dataclass(frozen=True, eq=False)
class Snapshot:
    """What a place holds at the end of one path. It has to be taken, and later saved, inside the
    builder's scope for that path."""

    form: Form
    held: Any
    value: _native.Value | None = None  # Of a tensor.
    which_argument: Index | None = None
    missing: Missing | None = None
    parts: tuple["Snapshot", ...] = ()


class Edge(enum.Enum):
    """Where two paths meet. The earlier one is the first arm, or the way into the loop."""

    AFTER_BRANCH = enum.auto()
    NEXT_STEP = enum.auto()
    # The edge after a loop, and also the edge to its next step for a place that the step does not
    # read. If the types differ here, the later one wins, since a name is often used again for
    # something else.
    AFTER_LOOP = enum.auto()
    AFTER_SMALLER_FACTOR = enum.auto()  # Of `loop_unroll`, whose later loops have smaller tensors.


_PLAIN_VALUES = (str, bytes, float, complex, numbers.Integral, range, frozenset)


def is_integer(held: object) -> bool:
    return isinstance(held, SymbolicScalar) or (
        isinstance(held, numbers.Integral) and -(2**63) <= int(held) < 2**63
    )


def index_of(held: Any) -> Index:
    return held._known_index if isinstance(held, SymbolicScalar) else Index(int(held))


def are_equal_constants(a: object, b: object) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all(map(are_equal_constants, a, b))
    return isinstance(a, (*_PLAIN_VALUES, numbers.Real, slice)) and repr(a) == repr(b)


def _is_whole(form: Form) -> bool:
    return isinstance(form, Whole) or (isinstance(form, Fixed) and is_integer(form.held))


def _is_number(form: Form) -> bool:
    return (
        _is_whole(form)
        or isinstance(form, Real)
        or (isinstance(form, Fixed) and isinstance(form.held, numbers.Real))
    )


def _is_none(form: Form) -> bool:
    return isinstance(form, Fixed) and form.held is None


def _is_truth(form: Form) -> bool:
    return (
        form.is_truth
        if isinstance(form, Whole)
        else isinstance(form, Fixed) and is_truth(form.held)
    )


def same_shape(builder: Builder, a: list[Index], b: list[Index]) -> bool:
    return len(a) == len(b) and all(map(builder.same, a, b))


def broadcasts(builder: Builder, small: list[Index], large: list[Index]) -> bool:
    sizes = zip(small[::-1], large[::-1], strict=False)
    return len(small) <= len(large) and all(
        a.constant() == 1 or builder.same(a, b) for a, b in sizes
    )


def _same_volume(builder: Builder, a: list[Index], b: list[Index]) -> bool:
    volumes = [Index(1), Index(1)]
    for side, shape in enumerate((a, b)):
        for size in shape:
            volumes[side] = volumes[side].mul(size)
    return builder.same(*volumes)


def converts_to(builder: Builder, given: Form, wanted: TensorForm) -> bool:
    """Whether a snapshot of the first form can be saved as the second, with all of its values."""
    if not isinstance(given, TensorForm):
        is_float = wanted.dtype is not None and _native.is_float(wanted.dtype)
        return _is_whole(given) or (is_float and _is_number(given))
    return (
        wanted.is_padded
        or broadcasts(builder, given.shape, wanted.shape)
        or _same_volume(builder, given.shape, wanted.shape)
    )


def _is_known_at_launch(form: Form) -> bool:
    return isinstance(form, Fixed) and Builder.is_known_at_launch(index_of(form.held))


def _all_parts(form: Form) -> Iterator[Form]:
    yield form
    for part in (
        form.parts if isinstance(form, Parts) else [form.form] if isinstance(form, Maybe) else []
    ):
        yield from _all_parts(part)


def is_lost(form: Form) -> bool:
    return any(isinstance(part, Lost) for part in _all_parts(form))


def needs_memory(form: Form) -> bool:
    return any(
        part.dtype is not None and not part.has_source
        if isinstance(part, TensorForm)
        else isinstance(part, Whole | Real | Maybe)
        for part in _all_parts(form)
    )


def stand_ins_of(form: Form) -> set[StandIn]:
    return {
        mark for part in _all_parts(form) if isinstance(part, TensorForm) for mark in part.stand_ins
    }


def is_complete(form: Form) -> bool:
    """Whether a form that was joined with a hint has nothing left open."""
    return not any(
        Unset() in part.extents if isinstance(part, TensorForm) else isinstance(part, Lost | Unset)
        for part in _all_parts(form)
    )


def as_hint(form: Form) -> Form | None:
    """What is likely to hold again when the same loop is next entered. Constants are not."""
    if isinstance(form, Parts):
        return Parts(form.kind, tuple(as_hint(part) or Unset() for part in form.parts))
    if isinstance(form, TensorForm) and not form.has_source:
        extents = tuple(
            extent if isinstance(extent, Whole) or _is_known_at_launch(extent) else Unset()
            for extent in form.extents
        )
        return replace(form, extents=extents, identity=None, fault="", stand_ins=frozenset())
    if isinstance(form, Maybe):
        return as_hint(form.form)
    return form if isinstance(form, Whole | Real) else None


@dataclass(frozen=True)
class Joiner:
    builder: Builder
    edge: Edge
    name: str  # Of the place.
    # Makes the mark for a number or a tensor that is broadcast to meet the other path.
    stand_in: Callable[[str], StandIn] = StandIn
    is_hint: bool = False  # Then the later form comes from `as_hint`, and Unset says nothing.

    @property
    def _is_lenient(self) -> bool:
        return self.edge in (Edge.AFTER_LOOP, Edge.AFTER_SMALLER_FACTOR)

    def join(self, earlier: Form, later: Form) -> Form:
        if isinstance(earlier, Maybe) or isinstance(later, Maybe):
            return self._join_maybe(earlier, later)
        if isinstance(later, Unset):
            return earlier if self.is_hint else self._if_set(earlier)
        if isinstance(earlier, Unset):
            return self._if_set(later)
        if isinstance(later, Lost) or (isinstance(earlier, Lost) and not self._is_lenient):
            return later if isinstance(later, Lost) else earlier
        joined = self._join_set(earlier, later)
        if joined is None and self._is_lenient:
            joined = self._replacing(earlier, later)
        if (
            joined is None
            and self.edge is Edge.AFTER_BRANCH
            and (_is_none(earlier) or _is_none(later))
        ):
            joined = self._replacing(*sorted((earlier, later), key=_is_none, reverse=True))
            joined = joined and replace(joined, is_none=NoneIf.ANY_PATH)
        return joined or Lost(self._complaint(earlier, later))

    def _join_maybe(self, earlier: Form, later: Form) -> Form:
        is_none = max(form.is_none for form in (earlier, later) if isinstance(form, Maybe))
        bare = [form.form if isinstance(form, Maybe) else form for form in (earlier, later)]
        if any(map(_is_none, bare)):
            is_none = max(is_none, NoneIf.LOOP_SKIPPED if self._is_lenient else NoneIf.ANY_PATH)
            other = bare[_is_none(bare[0])]
            joined: Form = self._replacing(Fixed(None), other) or other
        else:
            joined = self.join(*bare)
        has_old_elements = all(
            form.has_old_elements for form in (earlier, later, joined) if isinstance(form, Maybe)
        )
        if isinstance(joined, Maybe):
            is_none = max(is_none, joined.is_none)
            joined = joined.form
        return joined if isinstance(joined, Lost) else Maybe(joined, is_none, has_old_elements)

    @staticmethod
    def _if_set(form: Form) -> Form:
        is_made_here = (
            isinstance(form, TensorForm) and form.dtype is not None and not form.has_source
        )
        return Maybe(form, NoneIf.NEVER) if is_made_here else form

    @staticmethod
    def _replacing(earlier: Form, later: Form) -> Maybe | None:
        """The later form alone, marked as perhaps missing. It serves where the earlier value cannot
        be converted to it."""
        if isinstance(later, TensorForm | Parts):
            later = replace(later, source=None, has_source=False)
        elif not _is_whole(later) and not (isinstance(later, Fixed) and type(later.held) is float):
            later = Real() if _is_number(later) else Unset()
        is_none = _is_none(earlier)
        if isinstance(later, Unset) or (isinstance(later, Parts) and not is_none):
            return None
        return Maybe(later, NoneIf.LOOP_SKIPPED if is_none else NoneIf.NEVER)

    def _join_set(self, earlier: Form, later: Form) -> Form | None:
        if isinstance(earlier, Fixed) and isinstance(later, Fixed):
            if is_integer(earlier.held) and is_integer(later.held):
                if self.builder.same(index_of(earlier.held), index_of(later.held)):
                    return later if later.is_symbolic and not earlier.is_symbolic else earlier
            elif are_equal_constants(earlier.held, later.held):
                return earlier
        if _is_whole(earlier) and _is_whole(later):
            return Whole(_is_truth(earlier) and _is_truth(later))
        if _is_number(earlier) and _is_number(later):
            return Real()
        if isinstance(earlier, Parts) and isinstance(later, Parts):
            if earlier.kind != later.kind or len(earlier.parts) != len(later.parts):
                return None
            if earlier.has_source and earlier.source is later.source:
                return earlier
            return Parts(earlier.kind, tuple(map(self.join, earlier.parts, later.parts)))
        joined: Form | None = None
        if isinstance(earlier, TensorForm) and isinstance(later, TensorForm):
            joined = self._join_tensors(earlier, later)
        is_reset = isinstance(later, Fixed) and type(later.held) in (int, float) and later.held == 0
        if joined is None and (self.edge is Edge.AFTER_BRANCH or (self._is_lenient and is_reset)):
            joined = self._converted(later, earlier, self._complaint(earlier, later))
        return joined or self._converted(earlier, later, self._complaint(earlier, later))

    def _join_tensors(self, a: TensorForm, b: TensorForm) -> TensorForm | None:
        if (a.dtype is None) != (b.dtype is None):
            a, b = (_zeros_like(b, a), b) if a.dtype is None else (a, _zeros_like(a, b))
        # In-place reshapes of one memory are as good as one tensor.
        are_one = a.identity is not None and a.identity is b.identity and not a.is_content
        if a.dtype != b.dtype or not same_shape(self.builder, a.shape, b.shape):
            if self._is_lenient and are_one and b.has_source and b.arguments:
                return b
            return self._padded(a, b) if self.edge is Edge.AFTER_SMALLER_FACTOR else None
        sources = [form.source for form in (a, b) if form.has_source]
        has_source = bool(sources) if are_one else len(sources) == 2 and a.source is b.source
        return replace(
            a,
            extents=tuple(map(self.join, a.extents, b.extents)),
            source=sources[0] if has_source else None,
            has_source=has_source,
            identity=a.identity if a.identity is b.identity or self.is_hint else None,
            fault=a.fault or b.fault,
            stand_ins=a.stand_ins | b.stand_ins,
            arguments=a.arguments | b.arguments,
        )

    def _converted(self, given: Form, wanted: Form, complaint: str) -> Form | None:
        """Covers a number, or a tensor of another type, by converting it to the wanted type."""
        if (
            not isinstance(wanted, TensorForm)
            or wanted.dtype is None
            or not converts_to(self.builder, given, wanted)
        ):
            return None
        extents = tuple(map(self.join, _full(wanted), wanted.extents))
        form = replace(wanted, source=None, has_source=False, identity=None, extents=extents)
        if isinstance(given, TensorForm):
            only_broadcasts = given.dtype == wanted.dtype and broadcasts(
                self.builder, given.shape, wanted.shape
            )
            if not (only_broadcasts or self._is_lenient):
                return None
            is_ragged = not all(
                isinstance(extent, Fixed) for extent in map(self.join, _full(given), given.extents)
            )
            form = replace(
                form,
                extents=tuple(Whole() if is_ragged else extent for extent in extents),
                fault=form.fault or given.fault,
                stand_ins=form.stand_ins | given.stand_ins,
            )
            if self._is_lenient:
                # Using it warns, if the loop had no steps.
                return Maybe(form, NoneIf.NEVER, has_old_elements=given.dtype == wanted.dtype)
        elif all(size.constant() == 1 for size in wanted.shape):
            return form
        return (
            form
            if self._is_lenient
            else replace(form, stand_ins=form.stand_ins | {self.stand_in(complaint)})
        )

    def _padded(self, earlier: TensorForm, later: TensorForm) -> TensorForm | None:
        if earlier.dtype != later.dtype or len(earlier.shape) != len(later.shape):
            return None
        if not all(
            a.less(b).constant() == 0 for a, b in zip(earlier.shape, later.shape, strict=True)
        ):
            return None
        extents = tuple(map(self.join, earlier.extents, later.extents))
        return replace(
            earlier, source=None, has_source=False, identity=None, extents=extents, is_padded=True
        )

    def _complaint(self, earlier: Form, later: Form) -> str:
        first, last = describe(earlier), describe(later)
        if first == last:
            last = "another"
        if self.edge is Edge.AFTER_BRANCH:
            return (
                f"{self.name} (which is not the same kind of value in both arms of a run-time if: "
                f"{first}, and {last}) cannot be used"
            )
        how = "is read and then changed" if self.edge is Edge.NEXT_STEP else "was perhaps changed"
        return (
            f"{self.name} {how} from {first} to {last} in a run-time loop, "
            "which can carry only numbers, and tensors of one shape and dtype"
        )


def _zeros_like(written: TensorForm, unwritten: TensorForm) -> TensorForm:
    return replace(
        unwritten,
        dtype=written.dtype,
        shape=written.shape,
        shape_text=written.shape_text,
        extents=written.extents,
        source=None,
        has_source=False,
    )


def _full(form: TensorForm) -> tuple[Form, ...]:
    return tuple(Fixed(SymbolicScalar(size), True) for size in form.shape)


def describe(form: Form) -> str:
    match form:
        case TensorForm(dtype=None):
            return "an unwritten tensor"
        case TensorForm():
            return f"{getattr(form.dtype, 'name', '')}{form.shape_text}"
        case Parts():
            return f"a {form.kind.__name__} of {len(form.parts) - (form.kind is list)}"
        case Maybe():
            return describe(form.form)
        case Fixed(held=held):
            is_brief = held is None or isinstance(
                held, (*_PLAIN_VALUES, SymbolicScalar, enum.Enum, Unusable)
            )
            return repr(held)[:40] if is_brief else f"a {type(held).__name__}"
        case _:
            return {Whole: "an integer", Real: "a float", Unset: "nothing"}.get(
                type(form), "something unknown"
            )
