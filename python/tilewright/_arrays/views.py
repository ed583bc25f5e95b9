"""Which elements of a tensor an array shows, after any chain of slices and transposes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tilewright import _native
from tilewright._language.scalars import ONE, ZERO, from_index, origin_of
from tilewright._language.trace import builder_for, error
from tilewright._native import Buffer, Index, Value


class Axis(NamedTuple):
    source: int | None  # The tensor's axis, or None for a new one.
    length: Index
    step: int = 1


def _clamped(position: Index, size: Index, step: int) -> Index:
    """Where Python puts one end of a slice. Going backwards, -1 is before the first element."""
    counted = position.add(size.mul(position.less(ZERO)))
    return counted.max(ZERO).min(size) if step > 0 else counted.max(Index(-1)).min(size.sub(ONE))


@dataclass(frozen=True)
class View:
    """For each axis of the tensor, where the view starts, and for each of its own, how it moves.

    For `x[2, ::-1]` of a [4, 5] tensor, `starts` is (2, 4) and `axes` is (Axis(1, 5, -1),). An axis
    of the tensor that no Axis names, here the first, stays at its start.
    """

    starts: tuple[Index, ...]
    axes: tuple[Axis, ...]
    is_whole: bool = False

    @classmethod
    def of_all(cls, shape: Sequence[Index], has_axes: bool) -> "View":
        axes = [Axis(source, size) for source, size in enumerate(shape)] if has_axes else []
        return cls(tuple(origin_of([*shape])), tuple(axes), is_whole=True)

    @property
    def shape(self) -> list[Index]:
        return [axis.length for axis in self.axes]

    def with_axes(self, axes: Sequence[Axis]) -> "View":
        return View(self.starts, tuple(axes))

    def moved(self, place: int, distance: Index) -> "View":
        """The same view, but starting `distance` elements further along its axis `place`."""
        source, _, step = self.axes[place]
        starts = [*self.starts]
        if source is not None:
            starts[source] = starts[source].add(distance.mul(Index(step)))
        return View(tuple(starts), self.axes)

    def sliced(self, place: int, start: Index | None, stop: Index | None, step: int) -> "View":
        if step == 0:
            raise error("subscript", "a slice's step cannot be 0")
        if start is None and stop is None and step == 1:
            return self
        axis = self.axes[place]
        ends = [ZERO, axis.length] if step > 0 else [axis.length.sub(ONE), Index(-1)]
        first, end = (
            default if given is None else _clamped(given, axis.length, step)
            for given, default in zip((start, stop), ends, strict=True)
        )
        distance = (end.sub(first) if step > 0 else first.sub(end)).max(ZERO)
        length = distance.add(Index(abs(step) - 1)).div(Index(abs(step)))
        if not _native.Builder.is_known_at_launch(length):
            raise error(
                "subscript",
                f"the length of this slice, {from_index(length)}, is not known before the run; "
                "use `where` with a mask, or the language's `view`",
            )
        if axis.source is None and length.constant() != 1:
            raise error("subscript", "cannot follow an empty slice of an axis that None added")
        inner = Axis(axis.source, length, 1 if length.constant() in (0, 1) else axis.step * step)
        moved = self.moved(place, first.max(ZERO))
        return replace(moved, axes=(*self.axes[:place], inner, *self.axes[place + 1 :]))

    def _along_the_tensor(self) -> list[Axis]:
        named = {axis.source: axis for axis in self.axes}
        return [named.get(source, Axis(source, ONE)) for source in range(len(self.starts))]

    def _order(self) -> list[int]:
        """The tensor's axes as they are shown, and then those that are not."""
        shown = [axis.source for axis in self.axes if axis.source is not None]
        return shown + [source for source in range(len(self.starts)) if source not in shown]

    def read(self, whole: Value) -> Value:
        if self.is_whole:
            return whole if self.axes else _native.reshape(whole, [])
        axes, same = self._along_the_tensor(), builder_for("subscript").same
        corner, spans = [], []
        for start, (_, length, step) in zip(self.starts, axes, strict=True):
            reach = length.sub(ONE).max(ZERO).mul(Index(abs(step)))
            corner.append(start if step > 0 else start.sub(reach))
            spans.append(length if abs(step) == 1 else reach.add(ONE).mul(length.min(ONE)))
        value = _native.as_copy(whole)
        if not all(map(same, spans, whole.shape)):
            value = _native.as_copy(_native.view(value, spans, corner, None))
        for source, (_, _, step) in enumerate(axes):
            value = value if step == 1 else _native.slice(value, source, None, None, step)
        order = self._order()
        value = _native.permute(value, order)
        shown = sum(axis.source is not None for axis in self.axes)
        if shown < len(order):
            value = _native.reshape(value, value.shape[:shown])
        for place, axis in enumerate(self.axes):
            value = _native.unsqueeze(value, place) if axis.source is None else value
        return value

    def write(self, memory: Buffer, value: Value) -> None:
        """Stores `value`, which has the view's shape, into the elements that the view shows."""
        axes, order = self._along_the_tensor(), self._order()
        value = _native.reshape(value, [axes[source].length for source in order])
        value = _native.permute(value, [*map(order.index, range(len(order)))])
        memory.store_strided(value, self.starts, [axis.step for axis in axes])
