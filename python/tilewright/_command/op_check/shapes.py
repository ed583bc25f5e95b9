"""Chooses test shapes from how the operator tiles its input, and shrinks a case that fails."""

import time
from collections.abc import Generator, Iterator
from dataclasses import replace
from itertools import pairwise

from tilewright import _native
from tilewright._chip.op_call import Shape
from tilewright._chip.settings import check_options
from tilewright._command.op_check.isolation import Death, isolated, time_limit
from tilewright._command.op_check.settings import Case, parse_shapes
from tilewright._command.op_check.trial import Trial, Verdict, most_stores

_ALIGNED = 256
_MAX_LENGTH = 1 << 23
_SLOW_SECONDS = 2
_SHRINKING_SECONDS = 10

Cases = Generator[Case, Verdict, None]
"""A generator of cases. The caller sends back each verdict, which guides the choice of the next."""


class Explorer:
    """Generates the cases for one dtype row."""

    def __init__(self, trial: Trial, row: tuple[int, ...]) -> None:
        self._trial = trial
        self._row = row
        self._leading: Shape = ()

    def _case(self, purpose: str, first: Shape, others: Shape | None = None) -> Case:
        """A case in which the first input has the shape `first`, and the rest `others` or the same.

        Scalar inputs, and those whose data the host code reads, get the shape [1] instead.
        """
        shapes = [first, *[first if others is None else others] * len(self._trial.inputs)]
        small = [
            one.is_scalar or self._trial.op.is_readable(i)
            for i, one in enumerate(self._trial.inputs)
        ]
        chosen = tuple(
            (1,) if is_small else shape for is_small, shape in zip(small, shapes, strict=False)
        )
        return self._trial.fitted(
            Case(self._row, chosen, self._trial.settings.values or "mild", purpose)
        )

    def _case_of_length(self, purpose: str, length: int) -> Case:
        """A case whose last axis has this length, at the lowest rank that the operator accepts."""
        return self._case(purpose, (*self._leading, length))

    def cases(self) -> Cases:
        if self._trial.settings.shapes:
            yield from self._cases_from_options()
            return
        # Find the lowest rank that the operator accepts, by adding leading axes. If it refuses them
        # all, go back to rank 1.
        for self._leading in [(), (2,), (2, 2), (2, 2, 2), ()]:
            aligned = yield self._case_of_length("aligned", _ALIGNED)
            if aligned.kind != "refused":
                break
        yield self._case("one element", (1,) * (len(self._leading) + 1))
        by_length = {7: (yield self._case_of_length("unaligned", 7))}
        # Grow the length until a core works through several tiles, or the kernel gets slow.
        length = 1003
        while length < _MAX_LENGTH:
            last = yield self._case_of_length("uneven cores", length)
            if last.kind == "refused":
                length += -length % _ALIGNED
                last = yield self._case_of_length("uneven cores, aligned", length)
            by_length[length] = last
            if last.stores >= 3 * max(aligned.stores, 1) or last.seconds > _SLOW_SECONDS:
                break
            length = 3 * length + 2
        length = max(
            (n for n, verdict in by_length.items() if verdict.kind != "refused"), default=7
        )
        yield self._case_of_length("several tiles, aligned", 1 << (length.bit_length() - 1))
        for purpose, edge in self._tiling_boundaries(by_length):
            yield self._case_of_length(purpose, edge)
            yield self._case_of_length(f"just past {purpose}", edge + 1)
        for shape in [(3, 5), (2, 3, 37), (2, 3, 4, 64), (length // 67 + 1, 67)]:
            yield self._case("rows", shape)
        if self._broadcasts():
            yield from self._broadcast_cases(length)
        yield from self._variations(self._case_of_length("", 4096))

    def _variations(self, case: Case) -> Cases:
        for change in self._trial.other_attributes():
            yield replace(case, attributes=(change,))
        for i, one in enumerate(self._trial.inputs):
            if one.is_optional:
                yield replace(case, shapes=(*case.shapes[:i], None, *case.shapes[i + 1 :]))
        if self._trial.settings.values is None:
            yield replace(case, values="awkward")

    def _cases_from_options(self) -> Cases:
        count = len(self._trial.inputs)
        for shapes in map(parse_shapes, self._trial.settings.shapes):
            if len(shapes) not in (1, count):
                raise _native.UserError(f"--shape gives {len(shapes)} shapes, for {count} inputs")
            for values in [kind] if (kind := self._trial.settings.values) else ["mild", "awkward"]:
                yield Case(self._row, shapes * count if len(shapes) == 1 else shapes, values)

    def _tiling_boundaries(self, by_length: dict[int, Verdict]) -> Iterator[tuple[str, int]]:
        """Yields the greatest lengths that use one core, one tile, and each tiling key.

        Each is found by bisecting between two lengths that were tried and were tiled differently.
        """
        tiled = [(n, v.tiling, v.stores) for n, v in by_length.items() if v.tiling is not None]
        seen = set()
        for (low, before, few), (high, after, many) in pairwise(tiled):
            for purpose, changes in [
                ("one core", before.blocks == 1 < after.blocks),
                ("one tile", few < many),
                (f"key {before.key}", before.key != after.key),
            ]:
                if changes and purpose not in seen:
                    seen.add(purpose)
                    edge = isolated(lambda: self._bisect(purpose, low, high))  # noqa: B023
                    if not isinstance(edge, Death):
                        yield purpose, edge

    def _bisect(self, purpose: str, low: int, high: int) -> int:
        def measure(length: int) -> int:
            with time_limit(self._trial.settings.timeout):
                call = self._trial.call(self._case_of_length("", length))
                tiling = call.tile()
            assert tiling is not None
            if purpose != "one tile":
                return tiling.blocks if purpose == "one core" else tiling.key
            return most_stores(call.launch(tiling, check_options(False, False, (), ())))

        start = measure(low)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if measure(middle) == start else (low, middle)
        return low

    def _broadcasts(self) -> bool:
        def infers_it() -> bool:
            with time_limit(self._trial.settings.timeout):
                call = self._trial.call(self._case("", (3, 1), (1, 5)))
            return bool(call.outputs[0][0].shape == (3, 5))

        chosen = self._trial.settings.broadcast
        return len(self._trial.inputs) > 1 and (
            isolated(infers_it) is True if chosen is None else chosen
        )

    def _broadcast_cases(self, length: int) -> Cases:
        pairs: list[tuple[Shape, Shape]] = [
            ((3, 1), (1, 5)),
            ((2, 1, 3, 1), (4, 1, 33)),
            ((1003,), (1,)),
            ((3, length // 2), (length // 2,)),
            ((length // 517 + 2, 517), (length // 517 + 2, 1)),
        ]
        for a, b in pairs:
            yield self._case("broadcast", a, b)
            yield self._case("broadcast", b, a)


def _resized(case: Case, axis: int, size: int | None) -> Case:
    """Sets the size of a (negative) axis in every input, except those that broadcast along it.

    A size of None removes the axis from every input.
    """

    def resize(shape: Shape | None) -> Shape | None:
        if shape is None or len(shape) < -axis:
            return shape
        extents = list(shape)
        if size is None:
            del extents[axis]
        elif extents[axis] == _size_of(case, axis):
            extents[axis] = size
        return tuple(extents) or (1,)

    return replace(case, shapes=tuple(map(resize, case.shapes)))


def _size_of(case: Case, axis: int) -> int:
    return max((shape[axis] for shape in case.shapes if shape and len(shape) >= -axis), default=0)


def shrink(case: Case, verdict: Verdict, trial: Trial) -> tuple[Case, Verdict]:
    """Searches for a few seconds for a smaller case that fails in the same way."""
    deadline = time.monotonic() + _SHRINKING_SECONDS - 2 * verdict.seconds

    def attempt(smaller: Case) -> bool:
        nonlocal case, verdict
        smaller = trial.fitted(smaller)
        if smaller == case or time.monotonic() > deadline:
            return False
        outcome = trial.run(smaller)
        if outcome.kind != verdict.kind or not outcome.errors >= verdict.errors:
            return False
        case, verdict = smaller, outcome
        return True

    case = replace(case, purpose="")
    if case.values == "awkward":
        attempt(replace(case, values="mild"))
    rank = max((len(shape or ()) for shape in case.shapes), default=0)
    for axis in range(-rank, 0):
        step = _size_of(case, axis) - 1
        while step > 0:
            size = _size_of(case, axis)
            if step >= size or not attempt(_resized(case, axis, size - step)):
                step //= 2
        if _size_of(case, axis) == 1:
            attempt(_resized(case, axis, None))
    return case, verdict
