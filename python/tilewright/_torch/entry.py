"""What `torch.compile` loads for the back end "tilewright"."""

from tilewright._torch.version import require_recent_pytorch

require_recent_pytorch()

from tilewright._torch.backend import compile_graph  # noqa: E402

__all__ = ["compile_graph"]
