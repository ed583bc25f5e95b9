"""`from_torch`, by which PyPTO's older programs pass tensors."""

import itertools
import sys
from collections.abc import Sequence
from typing import Any

from tilewright import _native
from tilewright._arrays.constants import is_pytorch_tensor
from tilewright._language.enums import FOUR_BIT_DTYPES, DataType, TileOpFormat, native_dtype
from tilewright._language.scalars import kind_of, to_int
from tilewright._language.tensor import Tensor
from tilewright._language.trace import error

_FRACTAL_NZ = 29  # The plug-in's number for that format.
_numbers = itertools.count()


class DescribedTensor(Tensor):
    """A PyTorch tensor, with what an annotation would say of it."""

    _array: Any  # Its memory, in the dtype that the kernel sees, or else as bytes.
    _description: int  # Equal for tensors of one dtype and format, with the same dynamic axes.
    ori_shape: list[int]

    @property
    def data_ptr(self) -> int:
        return self._array.data_ptr()  # type: ignore[no-any-return]

    @property
    def device(self) -> Any:
        return self._array.device

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options)


def _format_of(tensor: Any) -> TileOpFormat:
    is_nz = (
        tensor.device.type == "npu"
        and sys.modules["torch_npu"].get_npu_format(tensor) == _FRACTAL_NZ
    )
    return TileOpFormat.TILEOP_NZ if is_nz else TileOpFormat.TILEOP_ND


def from_torch(
    tensor: Any,
    name: str = "",
    dynamic_axis: Sequence[int] | None = None,
    tensor_format: TileOpFormat | None = None,
    dtype: DataType | None = None,
) -> Tensor:
    """Describes a contiguous PyTorch tensor, for a recorded function or an unannotated parameter.

    `dynamic_axis` lists the axes whose sizes may change from call to call. `dtype` reads the
    tensor's bytes as that dtype.
    """
    if not is_pytorch_tensor(tensor):
        raise error("from_torch", f"needs a PyTorch tensor, but got {kind_of(tensor)}")
    if not tensor.is_contiguous():
        raise error("from_torch", "the tensor must be contiguous")
    torch, own = sys.modules["torch"], native_dtype("from_torch", dtype or tensor.dtype)
    array = tensor.detach().reshape(tensor.shape or [1])
    stored = torch.uint8 if _native.is_narrow(own) else getattr(torch, _native.numpy_name_of(own))
    if array.shape[-1] * array.itemsize % stored.itemsize:
        raise error(
            "from_torch", f"rows of {[*array.shape]} {array.dtype} cannot be read as {own.name}"
        )
    array = array.view(stored)
    shape = [*array.shape]
    shape[-1] *= 2 if own in FOUR_BIT_DTYPES else 1
    axes = {to_int("from_torch", axis) for axis in dynamic_axis or ()}
    if not all(-len(shape) <= axis < len(shape) for axis in axes):
        raise error("from_torch", f"dynamic_axis is {dynamic_axis}, but the shape is {shape}")

    made = DescribedTensor(
        shape,
        DataType(own.name),
        name or f"TENSOR_{next(_numbers)}",
        tensor_format or _format_of(tensor),
    )
    made._array, made.ori_shape = array, [*tensor.shape]
    made._dynamic_axes = sum({1 << axis % len(shape) for axis in axes})
    made._description = (made._dynamic_axes << 8 | own.value) << 4 | made.format.value
    return made
