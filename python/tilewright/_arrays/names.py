"""The functions of the Python array API standard that PyPTO lacks, or has under another name."""

from typing import Any

from tilewright._arrays import arithmetic, numpy_names
from tilewright._arrays.protocols import for_tensors
from tilewright._language import scalars
from tilewright._language.operations import elementwise, layout, reductions
from tilewright._language.operations.apply import apply
from tilewright._language.tensor import Tensor, TensorLike, value_of
from tilewright._language.trace import error


def _shared(name: str) -> Any:
    return for_tensors(name, numpy_names.FUNCTIONS[name])


subtract, multiply, divide = elementwise.sub, elementwise.mul, elementwise.div
negative, positive = elementwise.neg, layout.clone
equal, not_equal = elementwise.eq, elementwise.ne
less, less_equal, greater_equal = elementwise.lt, elementwise.le, elementwise.ge
bitwise_invert = elementwise.bitwise_not
cumulative_sum, cumulative_prod = reductions.cumsum, reductions.cumprod

all, any, count_nonzero = _shared("all"), _shared("any"), _shared("count_nonzero")
astype, sort, diff, vecdot = _shared("astype"), _shared("sort"), _shared("diff"), _shared("vecdot")
broadcast_to, expand_dims, squeeze = (
    _shared("broadcast_to"),
    _shared("expand_dims"),
    _shared("squeeze"),
)
permute_dims, matrix_transpose, moveaxis = (
    _shared("permute_dims"),
    _shared("matrix_transpose"),
    _shared("moveaxis"),
)
flip, roll, repeat, tile = _shared("flip"), _shared("roll"), _shared("repeat"), _shared("tile")
stack, unstack = _shared("stack"), _shared("unstack")
take, take_along_axis = _shared("take"), _shared("take_along_axis")
empty_like, zeros_like = _shared("empty_like"), _shared("zeros_like")
ones_like, full_like = _shared("ones_like"), _shared("full_like")


def square(x: Tensor) -> Tensor:
    return apply("mul", x, x)


def logaddexp(x1: Tensor, x2: Tensor) -> Tensor:
    """`log(exp(x1) + exp(x2))`, without the overflow."""
    return Tensor._of(arithmetic.log_add_exp(value_of("logaddexp", x1), value_of("logaddexp", x2)))


def _extreme(name: str, of_integers: Any, reduce: Any, args: Any, kwargs: Any) -> Any:
    tensors = [one for one in (*args, *kwargs.values()) if isinstance(one, Tensor | TensorLike)]
    if len(tensors) > 1 or (tensors and len(args) > 1):
        raise error(
            name, f"of a tensor, it takes the axis by keyword; for two operands, use `{name}imum`"
        )
    return (reduce if tensors else of_integers)(*args, **kwargs)


def max(*args: Any, **kwargs: Any) -> Any:
    """The greater of two integers, or `amax` of a tensor. For two tensors, see `maximum`."""
    return _extreme("max", scalars.max, reductions.amax, args, kwargs)


def min(*args: Any, **kwargs: Any) -> Any:
    """The lesser of two integers, or `amin` of a tensor. For two tensors, see `minimum`."""
    return _extreme("min", scalars.min, reductions.amin, args, kwargs)
