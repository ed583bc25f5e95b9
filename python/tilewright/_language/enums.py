"""The language's enumerations."""

import contextlib
import enum

from tilewright import _native
from tilewright._language.trace import error, warn_if


class DataType(enum.Enum):
    """The element types.

    Those after DT_BOOL are narrow: a kernel can move them and cast them, but not compute in them.
    DT_FP8, DT_HF4 and DT_BOTTOM are only names.
    """

    DT_FP32 = "FP32"
    DT_FP16 = "FP16"
    DT_BF16 = "BF16"
    DT_DOUBLE = "FP64"
    DT_FP64 = "FP64"  # noqa: PIE796
    DT_INT8 = "INT8"
    DT_INT16 = "INT16"
    DT_INT32 = "INT32"
    DT_INT64 = "INT64"
    DT_UINT8 = "UINT8"
    DT_UINT16 = "UINT16"
    DT_UINT32 = "UINT32"
    DT_UINT64 = "UINT64"
    DT_BOOL = "BOOL"
    DT_INT4 = "INT4"
    DT_FP8 = "FP8"
    DT_FP8E4M3 = "FP8E4M3"
    DT_FP8E5M2 = "FP8E5M2"
    DT_FP8E8M0 = "FP8E8M0"
    DT_HF4 = "HF4"
    DT_HF8 = "HF8"
    DT_FP4_E2M1 = "FP4_E2M1"
    DT_FP4_E1M2 = "FP4_E1M2"
    DT_FP4_E2M1X2 = "FP4_E2M1X2"
    DT_FP4_E1M2X2 = "FP4_E1M2X2"
    DT_BOTTOM = "BOTTOM"

    def __repr__(self) -> str:
        return str(self)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, DataType) and _foreign_name(other) == self.value:
            warn_if(
                _native.Index(1),
                f"a tensor's dtype is never equal to {other}; compare it with DT_{self.value}",
            )
        return self is other

    __hash__ = enum.Enum.__hash__


FOUR_BIT_DTYPES = (_native.DType.INT4, _native.DType.FP4_E2M1, _native.DType.FP4_E1M2)


def _foreign_name(dtype: object) -> str:
    """Our name for a PyTorch, NumPy or JAX dtype, such as "FP32", or "" for any other object."""
    is_dtype = isinstance(dtype, type) or any(
        kind.__name__ == "dtype" for kind in type(dtype).__mro__
    )
    name = getattr(dtype, "__name__", str(dtype)) if is_dtype else ""
    name = name.removeprefix("torch.").rstrip("_")
    named = (ours.name for ours in _native.DType if _native.numpy_name_of(ours) == name)
    return next(named, "") if name else ""


class StatusType(enum.Enum):
    """Marks an axis in an annotation. One build serves every size of a DYNAMIC axis."""

    DYNAMIC = enum.auto()
    DYN = DYNAMIC
    STATIC = enum.auto()


class PrecisionType(enum.Enum):
    """Picks a fast or an accurate implementation on the NPU. Tilewright uses one for both."""

    INTRINSIC = enum.auto()
    HIGH_PRECISION = enum.auto()


class TileOpFormat(enum.Enum):
    """A tensor's memory layout on the NPU. It does not change the tensor's values."""

    TILEOP_ND = enum.auto()
    TILEOP_NZ = enum.auto()


class RunMode(enum.IntEnum):
    """Whether PyPTO would run a kernel on the NPU or simulate it. Tilewright runs it either way."""

    NPU = 0
    SIM = 1


class CachePolicy(enum.Enum):
    NONE_CACHEABLE = enum.auto()


class ReLuType(enum.Enum):
    NO_RELU = enum.auto()
    RELU = enum.auto()


class ConvReLuType(enum.Enum):
    NO_RELU = enum.auto()
    RELU = enum.auto()


class TransMode(enum.Enum):
    CAST_NONE = enum.auto()
    CAST_RINT = enum.auto()
    CAST_ROUND = enum.auto()


class TopKAlgo(enum.Enum):
    MERGE_SORT = enum.auto()
    RADIX_SELECT = enum.auto()


class ScatterMode(enum.Enum):
    NONE = enum.auto()
    ADD = enum.auto()
    MULTIPLY = enum.auto()


class ReduceMode(enum.Enum):
    ATOMIC_ADD = enum.auto()


class OpType(enum.Enum):
    EQ = enum.auto()
    NE = enum.auto()
    LT = enum.auto()
    LE = enum.auto()
    GT = enum.auto()
    GE = enum.auto()


class AtomicType(enum.Enum):
    """Whether a write to another rank replaces what is there, or adds to it."""

    SET = enum.auto()
    ADD = enum.auto()


class DequantScaleRoundingMode(enum.Enum):
    """How `quant_mx` rounds its scales."""

    ROUND_DOWN = enum.auto()
    ROUND_UP = enum.auto()


class OutType(enum.Enum):
    BOOL = enum.auto()
    BIT = enum.auto()


class CompStage(enum.Enum):
    ALL_COMPLETE = enum.auto()
    TENSOR_GRAPH = enum.auto()
    TILE_GRAPH = enum.auto()
    EXECUTE_GRAPH = enum.auto()
    CODEGEN_INSTRUCTION = enum.auto()
    CODEGEN_BINARY = enum.auto()


def native_dtype(operation: str, dtype: object) -> _native.DType:
    """Converts a DataType, or a dtype of NumPy or PyTorch, to the C++ library's DType."""
    if not isinstance(dtype, DataType):
        if name := _foreign_name(dtype):
            return _native.DType[name]
        raise error(operation, f"needs a dtype such as DT_FP32, but got {dtype!r}")
    if dtype.value not in _native.DType.__members__:
        raise error(operation, f"Tilewright cannot compute in {dtype.value}")
    return _native.DType[dtype.value]


def dtype_from(operation: str, dtype: object) -> _native.DType:
    """Like `native_dtype`, but also reads what NumPy takes for a dtype, such as `float` or "i4"."""
    if isinstance(dtype, str) or dtype is bool or dtype is int or dtype is float:
        import numpy as np

        with contextlib.suppress(TypeError):
            dtype = np.dtype(dtype)
    return native_dtype(operation, dtype)


def bytes_of(dtype: DataType) -> int:
    """The size of one element in bytes. Types narrower than a byte, such as INT4, give 1."""
    if isinstance(dtype, DataType) and dtype.value not in _native.DType.__members__:
        return 1
    return _native.bytes_of(native_dtype("bytes_of", dtype))
