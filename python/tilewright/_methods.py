"""Tensor's operators and methods. Most are the language's functions."""

from collections.abc import Callable
from typing import Any, TypeAlias

from tilewright import _elementwise, _indexing, _layout, _matmul, _reductions, _subscript
from tilewright._apply import Operand, apply
from tilewright._enums import DataType
from tilewright._layout import Shape
from tilewright._sharing import note_augmented_assignment
from tilewright._tensor import Tensor, expect_tensor

_Operator: TypeAlias = Callable[[Tensor, Operand], Tensor]


def _operator(name: str) -> _Operator:
    return lambda self, other: apply(name, self, other)


def _reflected(name: str) -> _Operator:
    return lambda self, other: apply(name, other, self)


def _augmented(operation: Callable[..., Tensor], symbol: str) -> _Operator:
    def method(self: Tensor, other: Any) -> Tensor:
        result = operation(self, other)
        note_augmented_assignment(self, result, symbol)
        return result

    return method


def _in_place(operation: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def method(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        self.move(operation(self, *args, **kwargs))
        return self

    return method


def _filled(self: Tensor, value: Any) -> Tensor:
    return _layout.full(self.shape, value, self.dtype, valid_shape=self.valid_shape).clone()


def _reshape(
    self: Tensor, shape: Shape, *, valid_shape: Shape | None = None, inplace: bool = False
) -> Tensor:
    return _layout.reshape(
        self, shape, valid_shape=None if inplace else valid_shape, inplace=inplace
    )


def _product(self: Tensor, other: Tensor) -> Tensor:
    dtype = expect_tensor("matmul", other).dtype
    return _matmul.matmul(self, other, DataType.DT_INT32 if dtype is DataType.DT_INT8 else dtype)


class Methods:
    __add__, __radd__ = _operator("add"), _reflected("add")
    __sub__, __rsub__ = _operator("sub"), _reflected("sub")
    __mul__, __rmul__ = _operator("mul"), _reflected("mul")
    __truediv__, __rtruediv__ = _operator("div"), _reflected("div")
    __floordiv__, __rfloordiv__ = _operator("floor_div"), _reflected("floor_div")
    __mod__, __rmod__ = _operator("remainder"), _reflected("remainder")
    __pow__, __rpow__ = _operator("pow"), _reflected("pow")
    __iadd__, __isub__ = _augmented(__add__, "+"), _augmented(__sub__, "-")
    __imul__, __itruediv__ = _augmented(__mul__, "*"), _augmented(__truediv__, "/")
    __ifloordiv__, __imod__ = _augmented(__floordiv__, "//"), _augmented(__mod__, "%")
    __ipow__, __imatmul__ = _augmented(__pow__, "**"), _augmented(_product, "@")
    __lt__, __le__ = _operator("lt"), _operator("le")
    __gt__, __ge__ = _operator("gt"), _operator("ge")
    __eq__, __ne__ = _operator("eq"), _operator("ne")  # type: ignore[assignment]
    __hash__ = object.__hash__
    __neg__, __pos__, __abs__ = _elementwise.neg, _layout.clone, _elementwise.abs
    __matmul__ = _product
    __getitem__, __setitem__ = _subscript.read, _subscript.write

    reshape = _reshape
    fill_ = _in_place(_filled)
    tril_ = _in_place(_layout.tril)
    triu_ = _in_place(_layout.triu)

    acosh = _elementwise.acosh
    add = _elementwise.add
    asinh = _elementwise.asinh
    axpy_ = _elementwise.axpy_
    ceil = _elementwise.ceil
    cos = _elementwise.cos
    cosh = _elementwise.cosh
    div = _elementwise.div
    erfc = _elementwise.erfc
    exp = _elementwise.exp
    exp2 = _elementwise.exp2
    expm1 = _elementwise.expm1
    floor = _elementwise.floor
    fmod = _elementwise.fmod
    gcd = _elementwise.gcd
    greater = _elementwise.greater
    hypot = _elementwise.hypot
    log = _elementwise.log
    log10 = _elementwise.log10
    log1p = _elementwise.log1p
    log2 = _elementwise.log2
    logical_not = _elementwise.logical_not
    maximum = _elementwise.maximum
    mul = _elementwise.mul
    prelu = _elementwise.prelu
    reciprocal = _elementwise.reciprocal
    relu = _elementwise.relu
    remainder = _elementwise.remainder
    round = _elementwise.round
    rsqrt = _elementwise.rsqrt
    sigmoid = _elementwise.sigmoid
    sign = _elementwise.sign
    signbit = _elementwise.signbit
    sin = _elementwise.sin
    sinh = _elementwise.sinh
    sqrt = _elementwise.sqrt
    sub = _elementwise.sub
    tanh = _elementwise.tanh
    trunc = _elementwise.trunc

    gather = _indexing.gather
    index_add = _indexing.index_add
    index_add_ = _indexing.index_add_
    scatter = _indexing.scatter
    scatter_ = _indexing.scatter_
    scatter_update = _indexing.scatter_update

    clone = _layout.clone
    expand_clone = _layout.expand_clone
    fillpad = _layout.fillpad
    gathermask = _layout.gathermask
    pad = _layout.pad
    permute = _layout.permute
    transpose = _layout.transpose
    tril = _layout.tril
    triu = _layout.triu
    unsqueeze = _layout.unsqueeze
    view = _layout.view

    matmul = _matmul.matmul

    amax = _reductions.amax
    amin = _reductions.amin
    argmax = _reductions.argmax
    argmin = _reductions.argmin
    cumprod = _reductions.cumprod
    cumsum = _reductions.cumsum
    softmax = _reductions.softmax
    sum = _reductions.sum
    topk = _reductions.topk
    var = _reductions.var


def attach() -> None:
    for name, method in vars(Methods).items():
        if callable(method):
            setattr(Tensor, name, method)
