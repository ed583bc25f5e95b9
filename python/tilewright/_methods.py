"""The operations that are also methods of Tensor, with the tensor as their first argument."""

from collections.abc import Mapping

from tilewright._tensor import Tensor

_NAMES = """
    add sub mul div fmod remainder hypot gcd maximum greater clone
    sum amax amin argmax argmin softmax sigmoid relu prelu
    exp exp2 expm1 log log2 log10 log1p sqrt rsqrt reciprocal sin cos sinh cosh tanh asinh acosh
    erfc sign signbit ceil floor trunc round logical_not
"""


def attach(operations: Mapping[str, object]) -> None:
    for name in _NAMES.split():
        setattr(Tensor, name, operations[name])
