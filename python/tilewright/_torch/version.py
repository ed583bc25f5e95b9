"""The oldest PyTorch whose graphs we can compile."""

import torch

from tilewright._native import Error

OLDEST = "2.6"


def require_recent_pytorch() -> None:
    """Call this before importing the modules that use PyTorch's internals."""
    # The suffix lets in a build such as 2.6.0a0, which PyTorch counts as older than 2.6.
    if torch.__version__ < f"{OLDEST}.dev0":
        raise Error(
            f"compiling PyTorch's graphs needs PyTorch {OLDEST} or later, but this is "
            f"{torch.__version__}; upgrade it. Kernels from `jit` work with any version"
        )
