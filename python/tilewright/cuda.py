"""Kernels on NVIDIA GPUs. A call with CUDA tensors needs nothing from here."""

import importlib.util

from tilewright import _core

__all__ = ["check"]


def check(device: int = 0) -> None:
    """Waits for a GPU, and raises UserError if a kernel met an index out of range."""
    _core.check_gpu(device)


def _add_package_folders() -> None:
    """The `cuda` extra and PyTorch both put NVRTC in NVIDIA's namespace package."""
    package = importlib.util.find_spec("nvidia")
    for folder in (package and package.submodule_search_locations) or ():
        _core.add_package_folder(folder)


_add_package_folders()
