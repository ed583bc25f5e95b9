"""What PyTorch's names mean, where that is not in `standard.py`.

Only the common functions are here. They need nothing of PyTorch's compiler, which takes seconds to
import, and they work on dynamic sizes. Any other is traced by PyTorch: see `tracers`.
"""

import functools
import math
import numbers
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tilewright import _native
from tilewright._arrays import arithmetic, reductions, shapes, standard, subscripts
from tilewright._arrays.arithmetic import apply, elementwise
from tilewright._arrays.array import Array, sharing_of
from tilewright._arrays.calls import Call, Function, SignatureError, make_call
from tilewright._arrays.rules import PYTORCH
from tilewright._language.enums import dtype_from
from tilewright._language.scalars import to_index, to_int
from tilewright._language.tensor import converted
from tilewright._language.trace import error
from tilewright._native import DType

# Holds the one function that traces a Call. That needs the lowerings of `_torch`, a higher layer
# which this module cannot import, so `_torch` appends it.
tracers: list[Callable[[Call], Any]] = []

_SYNONYMS = {
    "cat": "concat",
    "clamp": "clip",
    "div": "divide",
    "mul": "multiply",
    "sub": "subtract",
    "neg": "negative",
    "mm": "matmul",
    "bmm": "matmul",
    "movedim": "moveaxis",
    "transpose": "swapaxes",
    **standard.COMPARISON_OPERATORS,
}
_CASTS = {
    "float": "float32",
    "double": "float64",
    "half": "float16",
    "bfloat16": "bfloat16",
    "int": "int32",
    "long": "int64",
    "bool": "bool",
}


class Found(NamedTuple):
    values: Array
    indices: Array


def _torch() -> Any:
    return sys.modules["torch"]


def _extreme(name: str) -> Function:
    """Makes `max` or `min`: of all elements, of two tensors, or along an axis with the indices."""

    def function(call: Call, x: Any, axis: Any = None, keepdims: bool = False) -> Any:
        if axis is None:
            return standard.FUNCTIONS[f"a{name}"](call, x)
        if not isinstance(axis, numbers.Integral):
            return standard.FUNCTIONS[f"{name}imum"](call, x, axis)
        indices = standard.FUNCTIONS[f"arg{name}"](call, x, axis, keepdims)
        if not x.ndim:
            return Found(shapes.copy(call, x), indices)
        # PyTorch gives the whole gradient to the element at `indices`, where `amax` would share it
        # among ties. So the other elements are masked out first.
        place, value = call.axis(axis, x.ndim), call.value(x)
        position = indices._read() if keepdims else _native.unsqueeze(indices._read(), place)
        is_it = apply("eq", _native.positions_in(value, place), position)
        best = getattr(_native, f"a{name}")
        is_float = _native.is_float(value.dtype)
        others = -math.inf if name == "max" else math.inf
        alone = apply("where", is_it, value, others) if is_float else value
        return Found(call.result(best(alone, place, keepdims)), indices)

    return function


def _spread(takes_root: bool) -> Function:
    def function(
        call: Call,
        x: Any,
        axis: Any = None,
        unbiased: bool = True,
        keepdims: bool = False,
        *,
        correction: Any = None,
    ) -> Any:
        if isinstance(axis, bool):
            axis, unbiased = None, axis
        ours = reductions.spread(takes_root, int(unbiased))
        return ours(call, x, axis, correction=correction, keepdims=keepdims)

    return function


def _softmax(call: Call, x: Any, axis: int, dtype: Any = None, *, _stacklevel: int = 0) -> Array:
    value = converted(call.value(x), call.dtype(DType.FP32))
    return call.result(_native.softmax(value, call.axis(axis, len(value.shape))))


def _sort(
    call: Call, x: Any, axis: int = -1, descending: bool = False, *, stable: Any = None
) -> Found:
    return Found(*reductions.sorted_with_order(call, x, axis, descending))


def _argsort(
    call: Call, x: Any, axis: int = -1, descending: bool = False, *, stable: Any = None
) -> Array:
    return _sort(call, x, axis, descending).indices


def _topk(
    call: Call, x: Any, k: int, axis: int = -1, largest: bool = True, sorted: bool = True
) -> Found:
    value = call.value(x)
    values, order = _native.topk(
        value, to_index("topk", k), call.axis(axis, len(value.shape)), largest
    )
    return Found(call.result(values), call.result(order, DType.INT64))


def _to(
    call: Call,
    x: Array,
    *args: Any,
    dtype: Any = None,
    device: Any = None,
    non_blocking: bool = False,
    copy: bool = False,
) -> Array:
    flags = [given for given in args if isinstance(given, bool)]  # `non_blocking`, then `copy`.
    copy = copy or any(flags[1:])
    for given in args[: len(args) - len(flags)]:
        if isinstance(given, _torch().dtype) or hasattr(given, "dtype"):
            dtype = getattr(given, "dtype", given)
        else:
            device = given
    if device not in (None, _OWN_DEVICE):
        raise error(call.name, "a kernel moves nothing between devices")
    return arithmetic.astype(call, x, dtype or x.dtype, copy=copy)


def _view(call: Call, x: Array, *sizes: Any) -> Array:
    if len(sizes) == 1 and isinstance(sizes[0], _torch().dtype):
        return x._perhaps_viewed(_native.reinterpret(x._read(), dtype_from("view", sizes[0])))
    return shapes.reshape(call, x, *sizes)


def _expand(call: Call, x: Array, *sizes: Any) -> Array:
    wanted = shapes.listed(sizes)
    own = [-1] * (len(wanted) - x.ndim) + [*x.shape]
    kept = [
        old if isinstance(new, int) and new == -1 else new
        for old, new in zip(own, wanted, strict=False)
    ]
    return shapes.broadcast_to(call, x, kept)


def _split(call: Call, x: Array, sizes: Any, axis: int = 0) -> tuple[Array, ...]:
    size = to_int(call.name, x.shape[call.axis(axis, x.ndim)])
    if isinstance(sizes, Sequence) and sum(sizes) == size and min(sizes) >= 0:
        cuts: Sequence[int] = [sum(sizes[:i]) for i in range(1, len(sizes))]
    elif isinstance(sizes, int) and sizes > 0:
        cuts = range(sizes, size, sizes)
    else:
        raise error(call.name, f"cannot split {size} elements by {sizes}")
    return tuple(shapes.pieces(call, x, axis, cuts))


def _chunk(call: Call, x: Array, chunks: int, axis: int = 0) -> tuple[Array, ...]:
    size = to_int(call.name, x.shape[call.axis(axis, x.ndim)])
    return _split(call, x, -(-size // chunks) if chunks > 0 else 0, axis)


def _masked_fill(call: Call, x: Array, mask: Any, value: Any) -> Array:
    filler = converted(call.value(value), call.dtype(x._dtype))
    return call.result(apply("where", call.value(mask), filler, x._read()))


def _along(call: Call, x: Array, axis: int, part: Any) -> Array:
    return subscripts.read(call, x, (*[slice(None)] * call.axis(axis, x.ndim), part))


def _narrow(call: Call, x: Array, axis: int, start: int, length: int) -> Array:
    size = x.shape[call.axis(axis, x.ndim)]
    first = start + size * (start < 0)
    if first < 0 or length < 0 or first + length > size:
        raise error(
            call.name, f"{length} elements from {start} do not lie in an axis of size {size}"
        )
    return _along(call, x, axis, slice(first, first + length))


def _assign(call: Call, x: Array, value: Any, non_blocking: bool = False) -> Array:
    x._write(call.value(value))
    return x


def _full(
    call: Call, size: Any, fill_value: Any, *, dtype: Any = None, device: Any = None
) -> Array:
    own = dtype or _torch().full((), call.sample_of(fill_value), device="cpu").dtype
    made = shapes.filled(call, size, fill_value, dtype_from(call.name, own))
    sharing_of(made._tensor).is_row_major = True
    return made


def _filled(number: float) -> Function:
    def function(call: Call, *size: Any, dtype: Any = None, device: Any = None) -> Array:
        return _full(call, shapes.listed(size), number, dtype=dtype)

    return function


def _new(creator: Function) -> Function:
    def function(call: Call, x: Array, *args: Any, dtype: Any = None, device: Any = None) -> Any:
        return creator(call, *args, dtype=dtype or x.dtype)

    return function


def _cast(name: str) -> Function:
    return lambda call, x: arithmetic.astype(call, x, getattr(_torch(), name), copy=False)


def _detach(call: Call, x: Array) -> Array:
    return x._perhaps_viewed(_native.without_gradient(x._read()))


FUNCTIONS: dict[str, Function] = standard.FUNCTIONS | {
    **{name: standard.FUNCTIONS[other] for name, other in _SYNONYMS.items()},
    **{name: elementwise(name, 1) for name in ("erf", "erfc", "relu", "rsqrt", "sigmoid", "sign")},
    "max": _extreme("max"),
    "min": _extreme("min"),
    "var": _spread(takes_root=False),
    "std": _spread(takes_root=True),
    "clamp_min": lambda call, x, min: arithmetic.clip(call, x, min),
    "clamp_max": lambda call, x, max: arithmetic.clip(call, x, None, max),
    "softmax": _softmax,
    "sort": _sort,
    "argsort": _argsort,
    "topk": _topk,
    "masked_fill": _masked_fill,
    "clone": shapes.copy,
    "detach": _detach,
    "permute": shapes.permute,
    "t": lambda call, x: shapes.permute(call, x, [1, 0][2 - x.ndim :]),
    "unsqueeze": shapes.expand_dims,
    "squeeze": shapes.squeeze(is_strict=False),
    "flatten": shapes.flatten,
    "flip": lambda call, *args, **kwargs: shapes.copy(call, shapes.flip(call, *args, **kwargs)),
    "split": _split,
    "chunk": _chunk,
    "unbind": shapes.unstack,
    "select": lambda call, x, axis, index: _along(call, x, axis, index),
    "narrow": _narrow,
    "repeat_interleave": shapes.repeat,
    "numel": lambda call, x: math.prod(x.shape),
    "is_floating_point": lambda call, x: _native.is_float(x._dtype),
}
del FUNCTIONS["equal"]  # PyTorch's compares whole tensors.
CREATORS: dict[str, Function] = {
    "empty": _filled(0.0),
    "zeros": _filled(0.0),
    "ones": _filled(1.0),
    "full": _full,
}
METHODS: dict[str, Function] = FUNCTIONS | {
    **{name: _cast(dtype) for name, dtype in _CASTS.items()},
    **{f"new_{name}": _new(creator) for name, creator in CREATORS.items()},
    "to": _to,
    "type_as": _to,
    "view": _view,
    "view_as": lambda call, x, other: shapes.reshape(call, x, other.shape),
    "reshape_as": lambda call, x, other: shapes.reshape(call, x, other.shape),
    "expand": _expand,
    "expand_as": lambda call, x, other: _expand(call, x, other.shape),
    "contiguous": shapes.contiguous,
    "repeat": shapes.tile,
    "where": lambda call, x, condition, other: arithmetic.where(call, condition, x, other),
    "size": lambda call, x, axis=None: (
        x.shape if axis is None else x.shape[call.axis(axis, x.ndim)]
    ),
    "dim": lambda call, x: x.ndim,
    "copy_": _assign,
    "fill_": _assign,
    "zero_": lambda call, x: _assign(call, x, 0),
    "__getitem__": subscripts.read,
}
# What `x.device` gives, wherever the kernel runs. A tensor that the function makes on that device
# is copied into the kernel as a constant.
_OWN_DEVICE = "cpu"
PROPERTIES: dict[str, Function] = {
    "T": shapes.permute,
    "mT": shapes.matrix_transpose,
    "data": _detach,
    "device": lambda call, x: _OWN_DEVICE,
}


@functools.cache
def _known_functions() -> dict[Any, Function]:
    torch = _torch()
    known: dict[Any, Function] = {}
    for owner, table in ((torch, FUNCTIONS), (torch.Tensor, METHODS)):
        known |= {
            getattr(owner, name): ours for name, ours in table.items() if hasattr(owner, name)
        }
    known[torch.nn.functional.softmax] = _softmax
    return known


def _in_place(plain: Any) -> Function:
    def function(call: Call, x: Any, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(x, Array):
            raise error(
                call.name,
                "cannot write to a tensor from outside the kernel; pass it as an argument",
            )
        call.try_out()  # PyTorch may refuse to store the result's dtype.
        x._write(call_function(plain, (x, *args), kwargs)._read())
        return x

    return function


def call_function(function: Any, args: Any, kwargs: Any) -> Any:
    """Follows a call of a PyTorch function or method, by our version or else by tracing it.

    An in-place method such as `add_` is the plain one, followed by a write.
    """
    name, known = getattr(function, "__name__", "call"), _known_functions()
    ours = known.get(function)
    plain = getattr(_torch().Tensor, name.removesuffix("_"), None)
    keeps_shape = plain in known and known[plain] not in _CHANGING_SHAPE
    if ours is None and name.endswith("_") and keeps_shape and plain is not function:
        ours = _in_place(plain)
    if ours is not None:
        try:
            return make_call(PYTORCH, name, ours, function, args, kwargs)
        except SignatureError:
            pass  # PyTorch has more overloads, such as `add` with `alpha`.
    return make_call(PYTORCH, name, _traced, function, args, kwargs)


_CHANGING_SHAPE = [FUNCTIONS[name] for name in ("squeeze", "unsqueeze", "t", "transpose", "detach")]


def _traced(call: Call, *args: Any, **kwargs: Any) -> Any:
    return tracers[0](call)
