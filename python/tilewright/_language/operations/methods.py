"""Tensor's operators and methods. Most are the language's functions, used as methods."""

from collections.abc import Callable
from typing import Any, TypeAlias

from tilewright._language.enums import DataType
from tilewright._language.operations import elementwise, indexing, layout, reductions, subscript
from tilewright._language.operations import matmul as _matmul
from tilewright._language.operations.apply import Operand, apply
from tilewright._language.operations.layout import Shape
from tilewright._language.sharing import note_augmented_assignment
from tilewright._language.tensor import Tensor, expect_tensor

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
    return layout.full(self.shape, value, self.dtype, valid_shape=self.valid_shape).clone()


def _reshape(
    self: Tensor, shape: Shape, *, valid_shape: Shape | None = None, inplace: bool = False
) -> Tensor:
    return layout.reshape(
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
    __neg__, __pos__, __abs__ = elementwise.neg, layout.clone, elementwise.abs
    __matmul__ = _product
    __getitem__, __setitem__ = subscript.read, subscript.write

    reshape = _reshape
    fill_ = _in_place(_filled)
    tril_ = _in_place(layout.tril)
    triu_ = _in_place(layout.triu)

    acosh = elementwise.acosh
    add = elementwise.add
    asinh = elementwise.asinh
    axpy_ = elementwise.axpy_
    ceil = elementwise.ceil
    cos = elementwise.cos
    cosh = elementwise.cosh
    div = elementwise.div
    erfc = elementwise.erfc
    exp = elementwise.exp
    exp2 = elementwise.exp2
    expm1 = elementwise.expm1
    floor = elementwise.floor
    fmod = elementwise.fmod
    gcd = elementwise.gcd
    greater = elementwise.greater
    hypot = elementwise.hypot
    log = elementwise.log
    log10 = elementwise.log10
    log1p = elementwise.log1p
    log2 = elementwise.log2
    logical_not = elementwise.logical_not
    maximum = elementwise.maximum
    mul = elementwise.mul
    prelu = elementwise.prelu
    reciprocal = elementwise.reciprocal
    relu = elementwise.relu
    remainder = elementwise.remainder
    round = elementwise.round
    rsqrt = elementwise.rsqrt
    sigmoid = elementwise.sigmoid
    sign = elementwise.sign
    signbit = elementwise.signbit
    sin = elementwise.sin
    sinh = elementwise.sinh
    sqrt = elementwise.sqrt
    sub = elementwise.sub
    tanh = elementwise.tanh
    trunc = elementwise.trunc

    gather = indexing.gather
    index_add = indexing.index_add
    index_add_ = indexing.index_add_
    scatter = indexing.scatter
    scatter_ = indexing.scatter_
    scatter_update = indexing.scatter_update

    clone = layout.clone
    expand_clone = layout.expand_clone
    fillpad = layout.fillpad
    gathermask = layout.gathermask
    pad = layout.pad
    permute = layout.permute
    transpose = layout.transpose
    tril = layout.tril
    triu = layout.triu
    unsqueeze = layout.unsqueeze
    view = layout.view

    matmul = _matmul.matmul

    amax = reductions.amax
    amin = reductions.amin
    argmax = reductions.argmax
    argmin = reductions.argmin
    cumprod = reductions.cumprod
    cumsum = reductions.cumsum
    softmax = reductions.softmax
    sum = reductions.sum
    topk = reductions.topk
    var = reductions.var


def attach() -> None:
    """Copies the methods onto Tensor, which cannot inherit them without an import cycle."""
    for name, method in vars(Methods).items():
        if callable(method):
            setattr(Tensor, name, method)
