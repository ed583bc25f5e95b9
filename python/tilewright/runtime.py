"""The parts of `pypto.runtime` that programs use."""

from typing import Any

from tilewright._jit import recorded
from tilewright._language.enums import RunMode

__all__ = ["RunMode"]


def _device_synchronize() -> None:
    """A kernel has finished when its call returns, so there is nothing to wait for."""


def _device_init() -> None:
    """Forgets the function that was recorded last."""
    recorded.forget()


_device_fini = _device_init


def _device_run_once_data_from_host(*tensors: Any) -> None:
    """Runs the function that was recorded last, on results of `from_torch` in order."""
    recorded.run_latest(*tensors)
