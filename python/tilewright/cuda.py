"""Kernels on NVIDIA GPUs. A call with CUDA tensors needs nothing from here."""

import importlib.util

from tilewright import _native

__all__ = ["check"]


def check() -> None:
    """Waits for each GPU that has run a kernel, and raises any index that was out of range."""
    _native.check_gpu()


def _add_package_folders() -> None:
    """The `cuda` extra and PyTorch both put NVRTC in NVIDIA's namespace package."""
    package = importlib.util.find_spec("nvidia")
    for folder in (package and package.submodule_search_locations) or ():
        _native.add_package_folder(folder)


_add_package_folders()
