"""Draws the random input values of a case."""

from typing import Any

import ml_dtypes
import numpy as np

from tilewright._chip.op_call import Array, Shape

_PERIOD = 65_521
"""Random values repeat with this period, since drawing them all takes longer than the kernel.

The period is prime, so a read at a wrong offset is still very likely to show.
"""


def _awkward(dtype: np.dtype[Any]) -> Array:
    small = [0, 1, 2, 3, -1, -2, -3]
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        edges = [limits.min, limits.min + 1, limits.max - 1, limits.max, limits.max // 2 + 1]
        return np.array([n for n in small + edges if n >= limits.min], dtype)
    info = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    sizes = np.array([0, 0.5, 1000, info.smallest_subnormal, info.tiny, info.max, np.inf], float)
    return np.concatenate([small, sizes, -sizes, [np.nan]]).astype(dtype)


def draw(shape: Shape, dtype: np.dtype[Any], values: str, rng: np.random.Generator) -> Array:
    count = min(int(np.prod(shape)), _PERIOD)
    drawn: Array
    if dtype.kind == "b":
        drawn = rng.integers(0, 2, count)
    elif values == "awkward":
        drawn = rng.choice(_awkward(dtype), count)
    elif values == "positive":
        drawn = rng.integers(1, 4, count) if dtype.kind in "iu" else rng.uniform(0.25, 4, count)
    elif dtype.kind in "iu":
        drawn = rng.integers(0 if dtype.kind == "u" else -9, 10, count)
    else:
        # Make some values whole numbers, since those take special paths as exponents, and give ties
        # in comparisons.
        reals, chances = rng.random((count, 2)).T
        drawn = np.where(chances < 0.3, np.round(8 * reals - 4), 8 * reals - 4)
    return np.resize(drawn.astype(dtype), shape)
