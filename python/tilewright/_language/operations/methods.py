"""Tensor's operators and methods. Most are the language's functions, used as methods."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from tilewright._language.enums import DataType, dtype_from, native_dtype
from tilewright._language.operations import elementwise, indexing, layout, reductions, subscript
from tilewright._language.operations import matmul as _matmul
from tilewright._language.operations.apply import Operand, apply
from tilewright._language.operations.layout import Shape
from tilewright._language.scalars import ONE, SymbolicScalar
from tilewright._language.sharing import note_augmented_assignment
from tilewright._language.tensor import (
    Tensor,
    TensorLike,
    converted,
    expect_tensor,
    value_of,
    with_an_axis,
)
from tilewright._language.trace import warn_if

_Operator: TypeAlias = Callable[[Tensor, Operand], Tensor]


def _operator(name: str) -> _Operator:
    def method(self: Tensor, other: Any) -> Any:
        return NotImplemented if isinstance(other, TensorLike) else apply(name, self, other)

    return method


def _reflected(name: str) -> _Operator:
    return lambda self, other: apply(name, other, self)


def _augmented(operation: Callable[..., Tensor], symbol: str) -> _Operator:
    def method(self: Tensor, other: Any) -> Tensor:
        result = operation(self, other._as_tensor() if isinstance(other, TensorLike) else other)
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


def _sizes(given: tuple[Any, ...]) -> Any:
    """NumPy and PyTorch take `f(2, 3)` for `f([2, 3])`."""
    return given if all(isinstance(one, int | SymbolicScalar) for one in given) else given[0]


def _reshape(
    self: Tensor,
    *sizes: Any,
    shape: Shape | None = None,
    valid_shape: Shape | None = None,
    inplace: bool = False,
) -> Tensor:
    return layout.reshape(
        self, shape or _sizes(sizes), valid_shape=None if inplace else valid_shape, inplace=inplace
    )


def _view(self: Tensor, *args: Any, **keywords: Any) -> Tensor:
    """PyPTO's `view`, or with no offsets PyTorch's, which reshapes or reinterprets."""
    if args and not keywords and (len(args) == 1 or isinstance(args[0], int | SymbolicScalar)):
        is_shape = isinstance(args[0], int | SymbolicScalar | list | tuple)
        return _reshape(self, *args) if is_shape else layout.view(self, dtype=args[0])
    return layout.view(self, *args, **keywords)


def _permute(self: Tensor, *axes: Any, dims: Sequence[int] | None = None) -> Tensor:
    return layout.permute(self, dims or _sizes(axes))


def _transpose(self: Tensor, *axes: Any, **keywords: int) -> Tensor:
    """It swaps two axes, as in PyTorch. Given none, a list, or more than two, it is NumPy's."""
    if len(axes) + len(keywords) == 2:
        return layout.transpose(self, *axes, **keywords)
    return layout.permute(self, _sizes(axes) or range(self.dim)[::-1])


def _inspected_shape(self: Tensor) -> Shape:
    self._note_inspection()
    return self.shape


def _to(self: Tensor, dtype: Any, *, copy: bool = False) -> Tensor:
    return elementwise.cast(self, DataType(dtype_from("cast", dtype).name))


def _cast_to(dtype: DataType) -> Callable[[Tensor], Tensor]:
    return lambda self: elementwise.cast(self, dtype)


def _spread(statistic: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Wraps `var` or `std`, to warn a caller whose `axis=` suggests NumPy's default divisor."""

    def method(self: Tensor, *args: Any, **keywords: Any) -> Tensor:
        if "axis" in keywords and not keywords.keys() & {"ddof", "correction"}:
            warn_if(
                ONE,
                f"`{statistic.__name__}` divides by n - 1 here, as in PyTorch, where NumPy divides "
                "by n; say which with `correction=1` or `correction=0`",
            )
        return statistic(self, *args, **keywords)

    return method


class Extremes(NamedTuple):
    values: Tensor
    indices: Tensor


def _extreme(reduce: Callable[..., Tensor], find: Callable[..., Tensor]) -> Callable[..., Any]:
    def method(self: Tensor, *args: Any, **keywords: Any) -> Any:
        """The values alone, as in NumPy. With `dim=` it is PyTorch's, which gives a pair."""
        values = reduce(self, *args, **keywords)
        return Extremes(values, find(self, *args, **keywords)) if "dim" in keywords else values

    return method


def _product(self: Tensor, other: Tensor) -> Tensor:
    other = expect_tensor("matmul", other)
    dtype = DataType.DT_INT32 if other.dtype is DataType.DT_INT8 else other.dtype
    if self.dim == other.dim > 1:
        return _matmul.matmul(self, other, dtype)
    product = _matmul.product_of_any_rank(value_of("matmul", self), value_of("matmul", other))
    product = converted(product, native_dtype("matmul", dtype))
    return Tensor._of(with_an_axis(product))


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
    __and__, __rand__ = _operator("bitwise_and"), _reflected("bitwise_and")
    __or__, __ror__ = _operator("bitwise_or"), _reflected("bitwise_or")
    __xor__, __rxor__ = _operator("bitwise_xor"), _reflected("bitwise_xor")
    __lshift__, __rlshift__ = _operator("bitwise_left_shift"), _reflected("bitwise_left_shift")
    __rshift__, __rrshift__ = _operator("bitwise_right_shift"), _reflected("bitwise_right_shift")
    __iand__, __ior__ = _augmented(__and__, "&"), _augmented(__or__, "|")
    __ixor__ = _augmented(__xor__, "^")
    __ilshift__, __irshift__ = _augmented(__lshift__, "<<"), _augmented(__rshift__, ">>")
    __invert__ = elementwise.bitwise_not
    __lt__, __le__ = _operator("lt"), _operator("le")
    __gt__, __ge__ = _operator("gt"), _operator("ge")
    __eq__, __ne__ = _operator("eq"), _operator("ne")  # type: ignore[assignment]
    __hash__ = object.__hash__
    __neg__, __pos__, __abs__ = elementwise.neg, layout.clone, elementwise.abs
    __matmul__ = _product
    # These two are for the type checker. `_arrays` replaces them with versions that take more keys.
    __getitem__, __setitem__ = subscript.read, subscript.write

    ndim = property(lambda self: len(_inspected_shape(self)))
    size = property(lambda self: layout.volume(_inspected_shape(self)))
    T = property(_transpose)
    mT = property(lambda self: layout.transpose(self, -2, -1))

    def square(self: Any) -> Tensor:
        return elementwise.mul(self, self)

    def type_as(self: Any, other: Tensor) -> Tensor:
        return elementwise.cast(self, other.dtype)

    reshape = _reshape
    astype = to = _to
    float, double = _cast_to(DataType.DT_FP32), _cast_to(DataType.DT_FP64)
    half, bfloat16 = _cast_to(DataType.DT_FP16), _cast_to(DataType.DT_BF16)
    int, long = _cast_to(DataType.DT_INT32), _cast_to(DataType.DT_INT64)
    bool = _cast_to(DataType.DT_BOOL)
    fill_ = _in_place(_filled)
    tril_ = _in_place(layout.tril)
    triu_ = _in_place(layout.triu)

    abs = elementwise.abs
    acosh = elementwise.acosh
    add = elementwise.add
    asinh = elementwise.asinh
    axpy_ = elementwise.axpy_
    ceil = elementwise.ceil
    clamp = clip = elementwise.clip
    cos = elementwise.cos
    cosh = elementwise.cosh
    div = elementwise.div
    erf = elementwise.erf
    erfc = elementwise.erfc
    exp = elementwise.exp
    exp2 = elementwise.exp2
    expm1 = elementwise.expm1
    floor = elementwise.floor
    fmod = elementwise.fmod
    gcd = elementwise.gcd
    greater = elementwise.greater
    isfinite, isinf, isnan = elementwise.isfinite, elementwise.isinf, elementwise.isnan
    hypot = elementwise.hypot
    log = elementwise.log
    log10 = elementwise.log10
    log1p = elementwise.log1p
    log2 = elementwise.log2
    logical_not = elementwise.logical_not
    maximum = elementwise.maximum
    minimum = elementwise.minimum
    mul = elementwise.mul
    neg = elementwise.neg
    pow = elementwise.pow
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

    clone = contiguous = copy = layout.clone
    expand_clone = layout.expand_clone
    fillpad = layout.fillpad
    gathermask = layout.gathermask
    pad = layout.pad
    permute = _permute
    transpose = _transpose
    tril = layout.tril
    triu = layout.triu
    unsqueeze = layout.unsqueeze
    view = _view

    matmul = _matmul.matmul

    amax = reductions.amax
    amin = reductions.amin
    argmax = reductions.argmax
    argmin = reductions.argmin
    argsort = reductions.argsort
    cumprod = reductions.cumprod
    cumsum = reductions.cumsum
    max = _extreme(reductions.amax, reductions.argmax)
    mean = reductions.mean
    min = _extreme(reductions.amin, reductions.argmin)
    prod = reductions.prod
    softmax = reductions.softmax
    std = _spread(reductions.std)
    sum = reductions.sum
    topk = reductions.topk
    var = _spread(reductions.var)


def attach() -> None:
    """Copies the methods onto Tensor, which cannot inherit them without an import cycle."""
    for name, method in vars(Methods).items():
        if callable(method) or isinstance(method, property):
            setattr(Tensor, name, method)
