"""PyTorch: the torch.compile back end, kernels as operators, and ranks."""

from typing import Any

from tilewright._arrays import pytorch_names


def _trace_call(call: Any) -> Any:
    """Calls `single_calls.trace_call`, which is imported late so that PyTorch stays optional."""
    from tilewright._torch.version import require_recent_pytorch

    require_recent_pytorch()
    from tilewright._torch.single_calls import trace_call

    return trace_call(call)


pytorch_names.tracers.append(_trace_call)
