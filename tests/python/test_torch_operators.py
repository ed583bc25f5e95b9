"""Every operator that we lower, on PyTorch's own samples. For more of them, pass --samples."""

import random

import pytest
import torch
from torch import fx
from torch._functorch.aot_autograd import aot_function, make_boxed_func
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree

from tilewright._torch.decompositions import (
    DECOMPOSED,
    DECOMPOSED_FOR_INFERENCE,
    INFERENCE_DECOMPOSITIONS,
)
from tilewright._torch.lowerings import COMPUTED, FOR_INFERENCE, FREE
from tilewright._torch.partition import Partition
from tilewright._torch.values import DTYPES

pytestmark = pytest.mark.filterwarnings("ignore")

ALIASES = {
    "_to_copy": "to",
    "convert_element_type": "half",
    "_softmax": "softmax",
    "_log_softmax": "log_softmax",
    "copy": "to",
    "reshape": "reshape",
    "_fused_rms_norm": "rms_norm",
    "_native_batch_norm_legit_no_training": "batch_norm",
}
OPERATORS = [*COMPUTED, *FREE, *FOR_INFERENCE, *DECOMPOSED, *DECOMPOSED_FOR_INFERENCE]
NAMES = {ALIASES.get(op._opname, op._opname) for op in OPERATORS if hasattr(op, "_opname")}
INFERENCE_NAMES = """__getitem__ adaptive_avg_pool2d avg_pool1d chunk conv1d conv2d conv3d
linalg.vector_norm linear logsigmoid matmul max_pool1d max_pool2d max_pool3d nll_loss pad prelu
scaled_dot_product_attention split split_with_sizes unbind"""
INFOS = [
    info
    for info in op_db
    if info.name.removeprefix("nn.functional.") in NAMES | {*INFERENCE_NAMES.split()}
]


def flat_samples(info, dtype, requires_grad=False):
    torch.manual_seed(0)
    return [
        pytree.tree_flatten(((s.input, *s.args), s.kwargs))
        for s in info.sample_inputs("cpu", dtype, requires_grad)
    ]


def partitioned(module, _inputs):
    partition = Partition(module.graph, is_inference=True)
    return make_boxed_func(fx.GraphModule(module, partition.graph).forward)


def run_sample(info, leaves, structure):
    places = [i for i, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)]

    def function(*tensors):
        given = list(leaves)
        for place, tensor in zip(places, tensors, strict=True):
            # Behind a copy, so that a view is lowered too.
            given[place] = tensor.clone()
        args, options = pytree.tree_unflatten(given, structure)
        return [result.clone() for result in pytree.tree_leaves(info.op(*args, **options))]

    tensors = [leaves[place] for place in places]
    ours = aot_function(function, partitioned, decompositions=INFERENCE_DECOMPOSITIONS)
    return ours(*tensors), function(*tensors)


@pytest.mark.parametrize("info", INFOS, ids=lambda info: info.full_name)
def test_opinfo_samples(info, request):
    dtypes = [dtype for dtype in DTYPES if info.supports_dtype(dtype, "cpu")]
    samples = [(dtype, sample) for dtype in dtypes for sample in flat_samples(info, dtype)]
    # Dropout would draw other numbers in each of the two calls.
    samples = [one for one in samples if not pytree.tree_unflatten(*one[1])[1].get("dropout_p")]
    count = min(request.config.getoption("samples"), len(samples))
    for dtype, sample in random.Random(info.full_name).sample(samples, count):
        actual, expected = run_sample(info, *sample)
        # Eager rounds some steps to 16 bits that a decomposition keeps in 32.
        tolerance = {torch.float16: 1e-2, torch.bfloat16: 5e-2}.get(dtype)
        torch.testing.assert_close(
            actual,
            expected,
            equal_nan=True,
            rtol=tolerance,
            atol=tolerance,
            msg=lambda text, sample=sample: f"{sample[0]}: {text}",
        )
