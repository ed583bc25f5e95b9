"""Matrix products."""

import struct
from collections.abc import Mapping
from typing import Any

from tilewright import _core
from tilewright._language.enums import DataType, ReLuType, TransMode, core_dtype
from tilewright._language.events import recording
from tilewright._language.operations.apply import result
from tilewright._language.operations.elementwise import (
    bitwise_and,
    bitwise_right_shift,
    cast,
    isnan,
    relu,
    where,
)
from tilewright._language.operations.layout import view
from tilewright._language.operations.quantise import convert
from tilewright._language.tensor import Tensor, expect_tensor, value_of
from tilewright._language.trace import error

_EXTRAS = ("bias_tensor", "scale", "scale_tensor", "relu_type", "trans_mode")
_TOP_TEN_BITS = 0xFFFFE000  # Of an FP32's fraction, with its sign and exponent.


def _shortened(x: Tensor, mode: TransMode) -> Tensor:
    if mode is TransMode.CAST_NONE or x.dtype is not DataType.DT_FP32:
        return x
    bits = view(+x, dtype=DataType.DT_UINT32)
    tie = bitwise_and(bitwise_right_shift(bits, 13), 1) if mode is TransMode.CAST_RINT else 1
    return where(isnan(x), x, view(bitwise_and(bits + 0xFFF + tie, _TOP_TEN_BITS), dtype=x.dtype))


def _operand(x: Tensor, transposed: bool, mode: TransMode) -> _core.Value:
    value = value_of("matmul", _shortened(expect_tensor("matmul", x), mode))
    rank = len(value.shape)
    return _core.permute(value, [*range(rank - 2), -1, -2]) if transposed and rank > 1 else value


def _epilogue(product: Tensor, extras: Mapping[str, Any]) -> Tensor:
    if (bias := extras.get("bias_tensor")) is not None:
        product = product + cast(bias, product.dtype)
    wide = DataType.DT_FP64 if product.dtype is DataType.DT_FP64 else DataType.DT_FP32
    if (scales := extras.get("scale_tensor")) is not None:
        bits = bitwise_and(cast(scales, DataType.DT_UINT32), _TOP_TEN_BITS)
        product = cast(product, wide) * cast(view(bits, dtype=DataType.DT_FP32), wide)
    elif scale := extras.get("scale"):
        (word,) = struct.unpack("I", struct.pack("f", scale))
        product = (
            cast(product, wide) * struct.unpack("f", struct.pack("I", word & _TOP_TEN_BITS))[0]
        )
    return relu(product) if extras.get("relu_type") is ReLuType.RELU else product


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
    """[..., M, K] by [..., K, N], over the valid K, accumulated in FP32 or INT32.

    `extend_params` adds a bias, then a scale, then a ReLU, before the conversion to `out_dtype`.
    """
    core_dtype("matmul", out_dtype)
    if not all(isinstance(flag, bool) for flag in (a_trans, b_trans, c_matrix_nz)):
        raise error("matmul", "a_trans, b_trans and c_matrix_nz must be True or False")
    if c_matrix_nz:
        raise error("matmul", "c_matrix_nz=True is not supported")
    extras = extend_params or {}
    if unknown := [key for key in extras if key not in _EXTRAS]:
        raise error("matmul", f"extend_params has no key {unknown[0]!r}; it has {_EXTRAS}")
    mode = extras.get("trans_mode", TransMode.CAST_NONE)
    with recording(None):
        product = _core.matmul(_operand(input, a_trans, mode), _operand(mat2, b_trans, mode))
        finished = value_of("matmul", convert(_epilogue(Tensor._of(product), extras), out_dtype))
    return result("matmul", finished, input, mat2, a_trans=a_trans, extras=extras)
