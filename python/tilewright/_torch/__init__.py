"""PyTorch: the torch.compile back end, kernels as operators, and ranks. Importing this imports none of it."""

from typing import Any

from tilewright._arrays import pytorch_names


def _trace_call(call: Any) -> Any:
    from tilewright._torch.version import require_recent_pytorch

    require_recent_pytorch()
    from tilewright._torch.single_calls import trace_call

    return trace_call(call)


pytorch_names.trace_call = _trace_call
