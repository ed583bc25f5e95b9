"""Warns where a store behaves differently from NumPy, which would broadcast or raise an error."""

from tilewright import _native
from tilewright._language.scalars import ONE, ZERO, differ
from tilewright._language.trace import builder_for, warn_if
from tilewright._native import Index


def _without_unit_axes(shape: list[Index]) -> list[Index]:
    return [size for size in shape if size.constant() != 1]


def _any_differ(a: list[Index], b: list[Index]) -> Index:
    if len(a) != len(b):
        return ONE
    found = ZERO
    for ours, theirs in zip(a, b, strict=True):
        found = found.max(differ(ours, theirs))
    return found


def check_whole_store(target: _native.Buffer, value: _native.Value) -> None:
    """Warns if `argument[:] = value`, which the builder has accepted, has mismatched shapes."""
    if builder_for("assign").in_loop() and len(target.shape) == len(value.shape):
        warn_if(
            _any_differ(target.shape, value.shape).min(
                _any_differ(target.shape, value.valid_shape)
            ),
            "in a loop, `out[:] = v` stores v at the origin whatever its shape, where NumPy "
            "broadcasts it or refuses; give v the shape of out, or store it as `out[0:] = v`",
        )
    elif _any_differ(target.shape, value.valid_shape).constant() != 0:
        warn_if(
            _any_differ(_without_unit_axes(target.shape), _without_unit_axes(value.shape)).min(
                _any_differ(target.shape, value.valid_shape)
            ),
            "this copies the elements in row-major order into a tensor of another shape, which "
            "NumPy refuses; `reshape` or `transpose` the value first",
        )


def check_replacement(old: _native.Value | _native.Buffer, new: _native.Value) -> None:
    """Warns if `local[:] = value` changes the shape of `local` where NumPy would broadcast."""
    sizes = list(zip(old.shape[::-1], new.shape[::-1] + [ONE] * len(old.shape), strict=False))
    same = builder_for("assign").same
    repeats = [size for size, given in sizes if not same(size, given)]
    if repeats and all(same(size, given) or given.constant() == 1 for size, given in sizes):
        warn_if(
            ONE,
            "a local tensor takes the shape of what is stored in it, where NumPy broadcasts the "
            "value; use `expand_clone` for that, or else assign to the name alone",
        )


def check_slice_store(
    shape: list[Index], starts: list[Index], stops: list[Index | None], extents: list[Index]
) -> None:
    """Warns if the value in `tensor[a:b] = value` does not have the shape of the slice.

    `shape` is the tensor's shape, and `extents` is the value's valid shape. An axis whose stop is
    None, as in `a:`, accepts a value of any length.
    """
    misfits = ZERO
    for size, start, stop, extent in zip(shape, starts, stops, extents, strict=True):
        if stop is not None:
            room = size.sub(start).max(ZERO)
            misfits = misfits.max(differ(extent.min(room), stop.sub(start).max(ZERO).min(room)))
    warn_if(
        misfits,
        "the value does not have the shape of this slice, and only the slice's start is used, "
        "where NumPy broadcasts it or refuses; slice it or `expand_clone` it to fit",
    )
