"""The language's enumerations."""

import enum

from tilewright import _core
from tilewright._trace import error


class DataType(enum.Enum):
    """The element types."""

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

    def __repr__(self) -> str:
        return str(self)


class StatusType(enum.Enum):
    """In an annotation's shape: whether one build serves every size of the axis."""

    DYNAMIC = enum.auto()
    DYN = DYNAMIC
    STATIC = enum.auto()


class PrecisionType(enum.Enum):
    """A choice between device routines. Here, both meet the same error bounds."""

    INTRINSIC = enum.auto()
    HIGH_PRECISION = enum.auto()


class TileOpFormat(enum.Enum):
    """A device memory layout. It does not change a tensor's values."""

    TILEOP_ND = enum.auto()
    TILEOP_NZ = enum.auto()


class RunMode(enum.IntEnum):
    """Where the device's toolkit would run a kernel. Here, both compute real values."""

    NPU = 0
    SIM = 1


def core_dtype(operation: str, dtype: object) -> _core.DType:
    if not isinstance(dtype, DataType):
        raise error(operation, f"needs a dtype such as DT_FP32, but got {dtype!r}")
    return _core.DType[dtype.value]


def bytes_of(dtype: DataType) -> int:
    """The size of one element."""
    return _core.bytes_of(core_dtype("bytes_of", dtype))
