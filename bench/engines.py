"""The ways to run a PyTorch module for inference. Each may treat its weights as constants."""

import copy
import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import torch

from timing import Call

# Without these two lines, importing the engines would send usage data to their makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None

import onnxruntime
import openvino
from onnxscript import opset18

logging.getLogger("torch.onnx").setLevel(logging.ERROR)

Inputs = tuple[torch.Tensor, ...]


def widened(inputs: Inputs) -> Inputs:
    return tuple(x.float() if x.is_floating_point() else x for x in inputs)


def in_inductor(module: torch.nn.Module, inputs: Inputs) -> Call:
    compiled = torch.compile(module, options={"freezing": True, "cpp_wrapper": True})
    with torch._inductor.config.patch(freezing=True):
        compiled(*inputs)
    return lambda: compiled(*inputs)


def in_tilewright(module: torch.nn.Module, inputs: Inputs) -> Call:
    compiled = torch.compile(module, backend="tilewright", options={"freeze": True})
    return lambda: compiled(*inputs)


@contextmanager
def exported(module: torch.nn.Module, inputs: Inputs) -> Iterator[Path | None]:
    """An ONNX file of the module in FP32, or None if ONNX lacks one of its operators."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "module.onnx")
        try:
            torch.onnx.export(
                copy.deepcopy(module).float(),
                widened(inputs),
                path,
                custom_translation_table={
                    torch.ops.aten._int_mm.default: lambda a, b: opset18.MatMulInteger(a, b)
                },
                verbose=False,
            )
        except torch.onnx.OnnxExporterError:
            path = None
        yield path


def in_onnx_runtime(path: Path, inputs: Inputs) -> Call:
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, settings)
    named = {slot.name: x.numpy() for slot, x in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: session.run(None, named)[0]


def in_openvino(path: Path, inputs: Inputs, is_bf16: bool) -> Call:
    core = openvino.Core()
    has_bf16 = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    model = core.compile_model(
        path,
        "CPU",
        {
            "INFERENCE_NUM_THREADS": torch.get_num_threads(),
            "INFERENCE_PRECISION_HINT": "bf16" if has_bf16 and is_bf16 else "f32",
            # By default it quantises activations, which no other contender does, and pins threads
            # that they share.
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": 0,
            "ENABLE_CPU_PINNING": False,
        },
    )
    request, arrays = model.create_infer_request(), [x.numpy() for x in widened(inputs)]
    return lambda: request.infer(arrays, share_inputs=True)[0]


def contenders(module: torch.nn.Module, inputs: Inputs) -> dict[str, Call]:
    """Those that can run it. A module's `by_hand` gives PyTorch's special operator for it."""
    is_bf16 = any(one.dtype == torch.bfloat16 for one in [*inputs, *module.parameters()])
    eager = module.by_hand() if hasattr(module, "by_hand") else module
    calls = {"PyTorch": lambda: eager(*inputs), "Inductor": in_inductor(module, inputs)}
    with exported(module, inputs) as path:
        if path is not None:
            if not is_bf16:  # It has no BF16 products on x86.
                calls["ONNX Runtime"] = in_onnx_runtime(path, inputs)
            with suppress(RuntimeError):  # It cannot read every ONNX file.
                calls["OpenVINO"] = in_openvino(path, inputs, is_bf16)
    return calls | {"Tilewright": in_tilewright(module, inputs)}
