"""Random numbers, which depend on nothing but their arguments."""

from collections.abc import Sequence
from typing import Any

from tilewright._language.enums import DataType, native_dtype
from tilewright._language.scalars import Integer, SymbolicScalar, to_index, to_indices
from tilewright._language.tensor import Tensor
from tilewright._language.trace import builder_for, error
from tilewright._native import Index

_PHILOX = ([1], [3])  # Both name the same generator.


def _word(operation: str, what: str, given: Any, length: int) -> Index:
    """The last of a list of 64-bit integers, which may be written as unsigned."""
    if not isinstance(given, list | tuple) or len(given) != length:
        raise error(operation, f"{what} must be a list of {length}, but it is {given!r}")
    word = given[-1]
    is_unsigned = not isinstance(word, SymbolicScalar) and 2**63 <= word < 2**64
    return to_index(operation, int(word) - 2**64 if is_unsigned else word)


def _draw(name: str, shape: Any, key: Any, counter: Any, alg: Any, dtype: DataType) -> Tensor:
    if not isinstance(alg, list | tuple) or [*alg] not in _PHILOX:
        raise error(name, f"alg must be [1] or [3], for Philox, but it is {alg!r}")
    words = _word(name, "key", key, 1), _word(name, "counter", counter, 2)
    draw = getattr(builder_for(name), name)
    return Tensor._of(draw(to_indices(name, shape), *words, native_dtype(name, dtype)))


def uniform(
    shape: Sequence[Integer],
    key: Sequence[Integer],
    counter: Sequence[Integer] = (0, 0),
    alg: Sequence[int] = (1,),
    dtype: DataType = DataType.DT_FP32,
) -> Tensor:
    """Floats in [0, 1), from the Philox stream that `key[0]` and `counter[1]` choose."""
    return _draw("uniform", shape, key, counter, alg, dtype)


def normal(
    shape: Sequence[Integer],
    key: Sequence[Integer],
    counter: Sequence[Integer] = (0, 0),
    alg: Sequence[int] = (1,),
    dtype: DataType = DataType.DT_FP32,
) -> Tensor:
    """Like `uniform`, but normally distributed with the mean 0 and the variance 1."""
    return _draw("normal", shape, key, counter, alg, dtype)
