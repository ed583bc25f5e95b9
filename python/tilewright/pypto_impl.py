"""The few internals of PyPTO that published programs call directly."""

from dataclasses import dataclass

from tilewright import _native
from tilewright._language.enums import ConvReLuType
from tilewright._language.scalars import Element
from tilewright._language.tensor import Tensor

__all__ = [
    "ConvReLuType",
    "Element",
    "GetCompilerMonitorTotalElapsed",
    "ScalarDivS",
    "TileL0Info",
    "TileL1Info",
]


@dataclass
class TileL1Info:
    """A convolution's tile in the cube unit's L1. Like any tile, it changes no value."""

    tileHin: int = 0
    tileHout: int = 0
    tileWin: int = 0
    tileWout: int = 0
    tileCinFmap: int = 0
    tileCinWeight: int = 0
    tileN: int = 0
    tileBatch: int = 0


@dataclass
class TileL0Info:
    """The same, in L0."""

    tileH: int = 0
    tileW: int = 0
    tileK: int = 0
    tileN: int = 0


def ScalarDivS(tensor: Tensor, element: Element, reverse: bool = False) -> Tensor:
    return element.value / tensor if reverse else tensor / element.value


def GetCompilerMonitorTotalElapsed() -> float:
    """The seconds that this process's latest build of a kernel took."""
    return _native.latest_build_seconds()
