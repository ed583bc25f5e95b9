"""Matrix products."""

import functools
from collections.abc import Mapping
from typing import Any

from tilewright import _native
from tilewright._language.enums import DataType, ReLuType, TransMode, native_dtype
from tilewright._language.operations.apply import result
from tilewright._language.tensor import Tensor, value_of
from tilewright._language.trace import error

_EXTRAS = ("bias_tensor", "scale", "scale_tensor", "relu_type", "trans_mode")


def _options_for(
    name: str, a_trans: bool, b_trans: bool, c_matrix_nz: bool, extras: Mapping[str, Any]
) -> _native.MatmulOptions:
    if not all(isinstance(flag, bool) for flag in (a_trans, b_trans, c_matrix_nz)):
        raise error(name, "a_trans, b_trans and c_matrix_nz must be True or False")
    if c_matrix_nz:
        raise error(name, "c_matrix_nz=True is not supported")
    if unknown := [key for key in extras if key not in _EXTRAS]:
        raise error(name, f"extend_params has no key {unknown[0]!r}; it has {_EXTRAS}")
    bias, scales = (
        None if (x := extras.get(key)) is None else value_of(name, x)
        for key in ("bias_tensor", "scale_tensor")
    )
    mode = extras.get("trans_mode", TransMode.CAST_NONE)
    if not isinstance(mode, TransMode):
        raise error(name, f"trans_mode must be a TransMode, but it is {mode!r}")
    return _native.MatmulOptions(
        transpose_a=a_trans,
        transpose_b=b_trans,
        rounding=_native.CastMode[mode.name],
        bias=bias,
        scale=float(extras["scale"]) if extras.get("scale") else None,
        column_scales=scales,
        relu=extras.get("relu_type") is ReLuType.RELU,
    )


def matmul(
    input: Tensor,
    mat2: Tensor,
    out_dtype: DataType,
    *,
    a_trans: bool = False,
    b_trans: bool = False,
    c_matrix_nz: bool = False,
    extend_params: Mapping[str, Any] | None = None,
) -> Tensor:
    """Multiplies [..., M, K] by [..., K, N], summing the valid part of K in FP32 or INT32.

    `extend_params` can ask for a bias, a scale and a ReLU. They are applied in that order, before
    the conversion to `out_dtype`.
    """
    dtype = native_dtype("matmul", out_dtype)
    options = _options_for("matmul", a_trans, b_trans, c_matrix_nz, extend_params or {})
    product = _native.finished_matmul(
        value_of("matmul", input), value_of("matmul", mat2), dtype, options
    )
    return result("matmul", product, input, mat2, a_trans=a_trans, extras=extend_params or {})


def scaled_mm(
    mat_a: Tensor,
    mat_b: Tensor,
    out_dtype: DataType,
    scale_a: Tensor,
    scale_b: Tensor,
    *,
    a_trans: bool = False,
    b_trans: bool = False,
    scale_a_trans: bool = False,
    scale_b_trans: bool = False,
    c_matrix_nz: bool = False,
    extend_params: Mapping[str, Any] | None = None,
) -> Tensor:
    """`matmul` of narrow floats, in which each run of 32 elements along K has an FP8E8M0 scale.

    With G = ceil(K / 64), `scale_a` is [M, G, 2] and `scale_b` is [G, N, 2]. A `scale_*_trans` flag
    swaps the first two of those axes.
    """
    name = "scaled_mm"
    options = _options_for(name, a_trans, b_trans, c_matrix_nz, extend_params or {})
    a, b, *scales = (value_of(name, x) for x in (mat_a, mat_b, scale_a, scale_b))
    for place, is_swapped in enumerate((scale_a_trans, scale_b_trans)):
        if is_swapped:
            scales[place] = _native.transpose(scales[place], -3, -2)
    dtype = native_dtype(name, out_dtype)
    return Tensor._of(_native.scaled_mm(a, b, dtype, scales[0], scales[1], options))


def product_of_any_rank(a: _native.Value, b: _native.Value) -> _native.Value:
    """NumPy's `a @ b`: a vector counts as a row or a column, and missing leading axes as 1."""
    if not a.shape or not b.shape:
        raise error("matmul", "needs an axis in each operand; use `*` for a number")
    shape = [*a.shape[-2:-1], *(b.shape[-1:] if len(b.shape) > 1 else [])]
    a = a if len(a.shape) > 1 else _native.unsqueeze(a, 0)
    b = b if len(b.shape) > 1 else _native.unsqueeze(b, 1)
    if len(a.shape) > 2 == len(b.shape):
        # One product of all the rows reads `b` once, and so does its gradient.
        rows = _native.reshape(a, [functools.reduce(_native.Index.mul, a.shape[:-1]), a.shape[-1]])
        return _native.reshape(_native.matmul(rows, b), [*a.shape[:-2], *shape])
    while len(a.shape) != len(b.shape):
        a, b = (
            x if len(x.shape) > len(y.shape) else _native.unsqueeze(x, 0)
            for x, y in ((a, b), (b, a))
        )
    product = _native.matmul(a, b)
    return product if len(shape) == 2 else _native.reshape(product, [*product.shape[:-2], *shape])
