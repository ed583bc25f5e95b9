"""What NumPy's names mean, where that is not in `standard.py`."""

import math
import sys
from typing import Any

from tilewright import _native
from tilewright._arrays import arithmetic, products, reductions, shapes, standard
from tilewright._arrays.arithmetic import apply, elementwise
from tilewright._arrays.array import Array, sharing_of
from tilewright._arrays.calls import Call, Function, make_call
from tilewright._arrays.rules import NUMPY
from tilewright._language.enums import dtype_from
from tilewright._language.trace import error, unknown_name

_SYNONYMS = {
    "around": "round",
    "bitwise_invert": "bitwise_not",
    "cumulative_prod": "cumprod",
    "cumulative_sum": "cumsum",
    "invert": "bitwise_not",
    "left_shift": "bitwise_left_shift",
    "max": "amax",
    "min": "amin",
    "power": "pow",
    "right_shift": "bitwise_right_shift",
}


def _as_array(call: Call, x: Any, dtype: Any = None) -> Array:
    array = call.array(x)
    return array if dtype is None else arithmetic.astype(call, array, dtype, copy=False)


def _new_array(call: Call, x: Any, dtype: Any = None) -> Array:
    made = shapes.copy(call, _as_array(call, x, dtype))
    made._is_scalar = False
    return made


def _as_contiguous(call: Call, x: Any, dtype: Any = None) -> Array:
    return shapes.reshape(call, _as_array(call, x, dtype), call.array(x).shape or [1])


def _full(call: Call, shape: Any, fill_value: Any, dtype: Any = None) -> Array:
    own = call.value(fill_value).dtype if dtype is None else dtype_from(call.name, dtype)
    made = shapes.filled(call, shapes.listed([shape]), fill_value, own)
    sharing_of(made._tensor).is_row_major = True
    return made


def _filled(number: float) -> Function:
    return lambda call, shape, dtype=None: _full(call, shape, number, dtype)


def _copy_to(call: Call, dst: Array, src: Any) -> None:
    call.try_out()  # NumPy may refuse the conversion.
    dst._write(call.value(src))


def _nan_to_num(
    call: Call, x: Any, *, nan: float = 0.0, posinf: Any = None, neginf: Any = None
) -> Array:
    value = call.value(x)
    if not _native.is_float(value.dtype):
        return call.result(value)
    most = float(sys.modules["numpy"].finfo(NUMPY.spell(value.dtype)).max)
    result = apply("where", apply("isnan", value), nan, value)
    for infinity, given, usual in ((math.inf, posinf, most), (-math.inf, neginf, -most)):
        result = apply(
            "where", apply("eq", value, infinity), usual if given is None else given, result
        )
    return call.result(result)


FUNCTIONS: dict[str, Function] = standard.FUNCTIONS | {
    **{name: standard.FUNCTIONS[other] for name, other in _SYNONYMS.items()},
    "sign": elementwise(arithmetic.sign_or_nan, 1),
    "fabs": elementwise("abs", 1),
    "rint": elementwise("round", 1),
    "cbrt": elementwise("cbrt", 1),
    "nan_to_num": _nan_to_num,
    "var": reductions.spread(takes_root=False, usual_correction=0),
    "std": reductions.spread(takes_root=True, usual_correction=0),
    "norm": reductions.vector_norm,
    "sort": reductions.sort(0),
    "vecdot": products.vecdot,
    "astype": arithmetic.astype,
    "copy": _new_array,
    "copyto": _copy_to,
    "transpose": shapes.permute,
    "permute_dims": shapes.permute,
    "matrix_transpose": shapes.matrix_transpose,
    "expand_dims": shapes.expand_dims,
    "squeeze": shapes.squeeze(is_strict=True),
    "flip": shapes.flip,
    "split": shapes.split,
    "unstack": shapes.unstack,
    "repeat": shapes.repeat,
    "pad": shapes.pad,
    "take": shapes.take,
    "take_along_axis": shapes.take_along_axis,
    "shape": lambda call, x: x.shape,
    "ndim": lambda call, x: x.ndim,
}
# NumPy does not offer these calls to their arguments, so `creation.py` catches them.
CREATORS: dict[str, Function] = {
    "array": _new_array,
    "asarray": _as_array,
    "ascontiguousarray": _as_contiguous,
    "empty": _filled(0.0),
    "zeros": _filled(0.0),
    "ones": _filled(1.0),
    "full": _full,
}


def _sort_in_place(call: Call, x: Array, axis: int = -1, kind: Any = None) -> None:
    x._write(reductions.sorted_with_order(call, x, axis, False)[0]._read())


_METHOD_NAMES = """all any argmax argmin argsort astype clip copy cumprod cumsum dot max mean min
prod ravel repeat reshape round squeeze std sum swapaxes take transpose var"""
METHODS: dict[str, Function] = {name: FUNCTIONS[name] for name in _METHOD_NAMES.split()} | {
    "flatten": lambda call, x: call.result(shapes.flattened(x._read())),
    "fill": lambda call, x, value: x._write(call.value(value)),
    "sort": _sort_in_place,
}
PROPERTIES: dict[str, Function] = {
    "T": shapes.permute,
    "mT": shapes.matrix_transpose,
    "size": lambda call, x: math.prod(x.shape),
    "itemsize": lambda call, x: x.dtype.itemsize,
    "device": lambda call, x: "cpu",
}
_REDUCTIONS = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min"}
_SCANS = {"add": "cumsum", "multiply": "cumprod"}


def call_function(function: Any, args: Any, kwargs: Any) -> Any:
    """For `np.sum(x)` and `np.exp(x)` alike."""
    name, numpy = function.__name__, sys.modules["numpy"]
    if name not in FUNCTIONS or function is not getattr(
        numpy.linalg if name == "norm" else numpy, name, None
    ):
        raise unknown_name("NumPy", name, FUNCTIONS.keys() - {name})
    return make_call(NUMPY, name, FUNCTIONS[name], function, args, kwargs)


def call_ufunc(ufunc: Any, method: str, args: Any, kwargs: Any) -> Any:
    if method == "__call__":
        return call_function(ufunc, args, kwargs)
    name = {"reduce": _REDUCTIONS, "accumulate": _SCANS}.get(method, {}).get(ufunc.__name__)
    if name is None:
        raise error(f"{ufunc.__name__}.{method}", "a kernel does not have this method of a ufunc")
    return make_call(
        NUMPY, name, FUNCTIONS[name], getattr(ufunc, method), args, {"axis": 0} | kwargs
    )
