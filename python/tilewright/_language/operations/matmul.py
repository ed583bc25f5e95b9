"""Matrix products."""

from collections.abc import Mapping
from typing import Any

from tilewright import _native
from tilewright._language.enums import DataType, ReLuType, TransMode, native_dtype
from tilewright._language.operations.apply import result
from tilewright._language.tensor import Tensor, value_of
from tilewright._language.trace import error

_EXTRAS = ("bias_tensor", "scale", "scale_tensor", "relu_type", "trans_mode")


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
    if not all(isinstance(flag, bool) for flag in (a_trans, b_trans, c_matrix_nz)):
        raise error("matmul", "a_trans, b_trans and c_matrix_nz must be True or False")
    if c_matrix_nz:
        raise error("matmul", "c_matrix_nz=True is not supported")
    extras = extend_params or {}
    if unknown := [key for key in extras if key not in _EXTRAS]:
        raise error("matmul", f"extend_params has no key {unknown[0]!r}; it has {_EXTRAS}")
    bias, scales = (
        None if (x := extras.get(key)) is None else value_of("matmul", x)
        for key in ("bias_tensor", "scale_tensor")
    )
    mode = extras.get("trans_mode", TransMode.CAST_NONE)
    if not isinstance(mode, TransMode):
        raise error("matmul", f"trans_mode must be a TransMode, but it is {mode!r}")
    options = _native.MatmulOptions(
        transpose_a=a_trans,
        transpose_b=b_trans,
        rounding=_native.CastMode[mode.name],
        bias=bias,
        scale=float(extras["scale"]) if extras.get("scale") else None,
        column_scales=scales,
        relu=extras.get("relu_type") is ReLuType.RELU,
    )
    product = _native.finished_matmul(
        value_of("matmul", input), value_of("matmul", mat2), dtype, options
    )
    return result("matmul", product, input, mat2, a_trans=a_trans, extras=extras)
