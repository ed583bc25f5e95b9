"""Tensor's methods that are made of the language's functions, which themselves need Tensor."""

from collections.abc import Callable, Mapping
from typing import Any

from tilewright import _subscript
from tilewright._enums import DataType
from tilewright._layout import Shape, full, reshape, tril, triu
from tilewright._matmul import matmul
from tilewright._tensor import Tensor, expect_tensor

_FORWARDED = """
    add sub mul div fmod remainder hypot gcd maximum greater matmul
    view unsqueeze transpose permute clone expand_clone pad fillpad
    sum amax amin argmax argmin var cumsum cumprod softmax sigmoid relu prelu
    exp exp2 expm1 log log2 log10 log1p sqrt rsqrt reciprocal sin cos sinh cosh tanh asinh acosh
    erfc sign signbit ceil floor trunc round logical_not
    topk gather gathermask scatter scatter_ scatter_update index_add index_add_ axpy_ tril triu
"""


def _in_place(operation: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def method(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        self.move(operation(self, *args, **kwargs))
        return self

    return method


def _filled(self: Tensor, value: Any) -> Tensor:
    return full(self.shape, value, self.dtype, valid_shape=self.valid_shape)


def _reshape(
    self: Tensor, shape: Shape, *, valid_shape: Shape | None = None, inplace: bool = False
) -> Tensor:
    return reshape(self, shape, valid_shape=None if inplace else valid_shape, inplace=inplace)


def _product(self: Tensor, other: Tensor) -> Tensor:
    dtype = expect_tensor("matmul", other).dtype
    return matmul(self, other, DataType.DT_INT32 if dtype is DataType.DT_INT8 else dtype)


def attach(operations: Mapping[str, object]) -> None:
    methods = {name: operations[name] for name in _FORWARDED.split()} | {
        "reshape": _reshape,
        "fill_": _in_place(_filled),
        "tril_": _in_place(tril),
        "triu_": _in_place(triu),
        "__matmul__": _product,
        "__getitem__": _subscript.read,
        "__setitem__": _subscript.write,
    }
    for name, method in methods.items():
        setattr(Tensor, name, method)
