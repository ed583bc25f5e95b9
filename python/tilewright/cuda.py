"""Kernels on NVIDIA GPUs. A call with CUDA tensors needs nothing from here."""

import importlib.util

from tilewright import _native

__all__ = ["check"]


def check() -> None:
    """Waits for each GPU that has run a kernel. Raises an error if an index was out of range."""
    _native.check_gpu()


def _add_package_folders() -> None:
    """Lets the library find NVRTC in the `nvidia` package, where PyTorch and our extra put it."""
    package = importlib.util.find_spec("nvidia")
    for folder in (package and package.submodule_search_locations) or ():
        _native.add_package_folder(folder)


_add_package_folders()
