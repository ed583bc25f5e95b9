"""The parts of `pypto.runtime` that programs use."""

from tilewright._language.enums import RunMode

__all__ = ["RunMode"]


def _device_synchronize() -> None:
    """A kernel has finished when its call returns, so there is nothing to wait for."""
