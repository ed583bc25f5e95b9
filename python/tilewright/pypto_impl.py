"""The few internals of PyPTO that published programs call directly."""

from tilewright import _native
from tilewright._language.scalars import Element
from tilewright._language.tensor import Tensor

__all__ = ["Element", "GetCompilerMonitorTotalElapsed", "ScalarDivS"]


def ScalarDivS(tensor: Tensor, element: Element, reverse: bool = False) -> Tensor:
    return element.value / tensor if reverse else tensor / element.value


def GetCompilerMonitorTotalElapsed() -> float:
    """The seconds that this process's latest build of a kernel took."""
    return _native.latest_build_seconds()
