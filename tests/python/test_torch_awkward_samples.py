"""PyTorch's samples of every operator that we lower, made awkward. For more, pass --thorough.

A trial gives a sample's tensors special values and other layouts, and may make them lazy. Then it
compares the results, their strides and the gradients with eager PyTorch's.
"""

import math
import random
from copy import deepcopy
from itertools import islice

import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree

from test_torch_operators import NAMES, flat_samples
from tilewright._torch.values import DTYPES

pytestmark = pytest.mark.filterwarnings("ignore")

COMPOSITES = """__rpow__ __rdiv__ __rsub__ group_norm instance_norm l1_loss layer_norm logsigmoid
normalize relu6 selu softmin softsign square std std_mean tanhshrink"""
INFOS = [
    info
    for info in op_db
    if info.name.removeprefix("nn.functional.") in NAMES | {*COMPOSITES.split()}
    and any(info.supports_dtype(dtype, "cpu") for dtype in DTYPES)
]
QUICK = {info.full_name for info in random.Random(0).sample(INFOS, 24)}

# Eager's gradient of these at NaN depends on whether the element falls in a whole vector.
# test_torch_edges.py has them, on whole vectors.
UNSETTLED_AT_NAN = {"celu", "elu", "hardswish", "hardtanh", "relu6", "selu"}
# Eager's running mean of a row is infinite if an infinity comes last, and NaN if it comes sooner.
UNSETTLED_AT_INFINITY = {"native_group_norm", "native_layer_norm", "std_mean", "var_mean"}
# PyTorch differentiates this by one formula in eager mode, and by another for every compiler.
FINITE_ONLY = {"prod"}
TOLERANCES = {torch.float16: 1e-2, torch.bfloat16: 5e-2, torch.float32: 1e-4, torch.float64: 1e-7}


def special_values(dtype, name):
    if not dtype.is_floating_point:
        return [0, 1] if dtype == torch.bool else [torch.iinfo(dtype).min, torch.iinfo(dtype).max]
    values = [0.0, -0.0, 1, -1, 3, -3, 50, -50]
    if name in FINITE_ONLY:
        return values
    values += [] if name in UNSETTLED_AT_INFINITY else [math.inf, -math.inf]
    return values if name in UNSETTLED_AT_NAN else [*values, math.nan, math.nan]


def with_values(x, values, rng):
    flat = x.flatten().clone()
    for place in rng.sample(range(len(flat)), min(len(flat), rng.randint(1, 4))):
        flat[place] = rng.choice(values)
    return flat.view(x.shape)


def in_order(x, order):
    return torch.empty_permuted(x.shape, order, dtype=x.dtype).copy_(x)


def with_layout(x, rng):
    axes = list(range(x.ndim))
    kind = rng.choice(["plain", "permuted", "permuted", "channels last", "gaps", "broadcast"])
    if x.ndim == 0 or x.numel() == 0 or kind == "plain":
        return x
    if kind == "broadcast":
        return x.narrow(rng.choice(axes), 0, 1).expand(x.shape)
    if kind == "channels last":
        return in_order(x, [0, *axes[2:], *axes[1:2]])
    order = rng.sample(axes, x.ndim)
    if kind == "gaps":
        return in_order(torch.stack([x, x], -1), [*order, x.ndim])[..., 1]
    return in_order(x, order)


def lazily(x, kind):
    """A tensor of the same shape whose memory does not hold its values."""
    if kind == "plain" or not x.is_floating_point():
        return x
    if kind == "zeros":
        return torch._efficientzerotensor(x.shape, dtype=x.dtype)
    memory = torch.empty(0, dtype=x.dtype).set_(x.untyped_storage())
    return torch._neg_view((-memory).as_strided(x.shape, x.stride(), x.storage_offset()))


def in_fp64(x, kind):
    """What `lazily` stands for, as an ordinary tensor."""
    return lazily(x, kind).clone().double() if x.is_floating_point() else x.clone()


def strides_of(results):
    return [y.stride() for y in results if y.numel()]


def outcome(function, tensors, learned, kinds, make=lazily):
    """The results, and the gradients of the inputs for a fixed weighting of those.

    `kinds` says how lazy each input is, and last how lazy the weights are.
    """
    tensors = [
        make(x, kind).detach().requires_grad_(on)
        for x, on, kind in zip(deepcopy(tensors), learned, kinds[:-1], strict=True)
    ]
    results = function(*tensors)
    sources, ends = ([x for x in group if x.requires_grad] for group in (tensors, results))
    if not ends:
        return results, []
    weights = [(torch.arange(y.numel()) % 5 - 1.5).view(y.shape).to(y.dtype) for y in ends]
    weights = [make(weight, kinds[-1]) for weight in weights]
    return results, torch.autograd.grad(ends, sources, weights, materialize_grads=True)


def assert_agrees(actual, eager, exact, what):
    """Each element must be near eager's, or near what eager gives for ordinary FP64 tensors.

    Those differ by rounding, and where eager takes NaN times its lazy zeros to be 0.
    """
    assert (actual.shape, actual.dtype) == (eager.shape, eager.dtype), what
    tolerance = TOLERANCES.get(eager.dtype, 0)
    is_exact = torch.isclose(actual, exact.to(eager.dtype), tolerance, tolerance, equal_nan=True)
    torch.testing.assert_close(
        actual,
        torch.where(is_exact & eager.is_floating_point(), actual, eager),
        rtol=tolerance,
        atol=tolerance,
        equal_nan=True,
        msg=lambda text: f"{what}: {text}",
    )


def run_trial(info, seed):
    """Returns False if eager refuses the sample that the seed makes."""
    rng = random.Random(f"{info.full_name} {seed}")
    dtypes = [dtype for dtype in DTYPES if info.supports_dtype(dtype, "cpu")]
    dtype = rng.choices(dtypes, [6 if one == torch.float32 else 1 for one in dtypes])[0]
    trains = info.supports_autograd and dtype.is_floating_point
    samples = flat_samples(info, dtype, requires_grad=trains and rng.random() < 0.8)
    # Two axes or more are needed for a layout to matter.
    ranks = [getattr(leaves[0], "ndim", 0) for leaves, _ in samples]
    leaves, structure = rng.choices(samples, [1 + 4 * (rank > 1) for rank in ranks])[0]
    places = [i for i, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)]

    def function(*tensors):
        given = list(leaves)
        for place, tensor in zip(places, tensors, strict=True):
            given[place] = tensor
        args, options = pytree.tree_unflatten(given, structure)
        return pytree.tree_leaves(info.op(*args, **options))

    tensors = [leaves[place].detach() for place in places]
    learned = [leaves[place].requires_grad for place in places]
    if tensors and rng.random() < 0.6:
        values = special_values(tensors[0].dtype, info.name.removeprefix("nn.functional."))
        tensors[0] = with_values(tensors[0], values, rng)
    tensors = [with_layout(x, rng) for x in tensors]
    kinds = rng.choices(["plain", "negated", "zeros"], [8, 1, 1], k=len(tensors))
    kinds.append(rng.choice(["plain", "negated", "negated", "zeros"]))
    if "batch_norm" in info.name or "instance_norm" in info.name:
        # These write their running statistics, so those must be ordinary.
        tensors[1:] = [x.contiguous() for x in tensors[1:]]
        kinds[1:-1] = ["plain"] * len(tensors[1:])
    what = f"seed {seed}, {leaves}, strides {[x.stride() for x in tensors]}, {kinds}"
    try:
        eager = outcome(function, tensors, learned, kinds)
        exact = outcome(function, tensors, learned, kinds, in_fp64)
    except (RuntimeError, ValueError):
        return False

    torch.compiler.reset()
    ours = torch.compile(function, backend="tilewright", dynamic=rng.random() < 0.2)
    actual = outcome(ours, tensors, learned, kinds)
    for three in zip(*map(pytree.tree_leaves, (actual, eager, exact)), strict=True):
        assert_agrees(*three, what)
    # Eager has kernels of its own for a tensor that is known to be zero, with other layouts.
    assert "zeros" in kinds[:-1] or strides_of(actual[0]) == strides_of(eager[0]), what
    return True


@pytest.mark.parametrize(
    "info",
    [
        pytest.param(info, marks=() if info.full_name in QUICK else pytest.mark.slow)
        for info in INFOS
    ],
    ids=lambda info: info.full_name,
)
def test_awkward_samples(info, request):
    count, first = (request.config.getoption(name) for name in ("samples", "first_seed"))
    compared = (seed for seed in range(first, first + 20 * count) if run_trial(info, seed))
    assert len([*islice(compared, count)]) == count, "eager refuses nearly every sample"
