"""Inputs at the edges of what torch.compile takes. Eager PyTorch is the judge."""

import math
from functools import partial

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from pytorch import operators


@pytest.fixture(autouse=True)
def _fresh():
    torch.compiler.reset()
    torch.manual_seed(0)


def compiled(function, **options):
    return torch.compile(lambda *x: function(*x), backend="tilewright", fullgraph=True, **options)


def assert_as_eager(function, *args, **checks):
    assert_close(compiled(function)(*args), function(*args), equal_nan=True, **checks)


def gradient(function, x, incoming):
    x = x.detach().requires_grad_()
    return torch.autograd.grad(function(x), x, incoming)[0]


def cases(name, table):
    return pytest.mark.parametrize(name, table.values(), ids=table)


LAZY = {
    "negated": lambda x: torch._neg_view(x),
    "imaginary part of a conjugate": lambda x: torch.complex(x, x).conj().imag,
    "zeros with no memory": lambda x: torch._efficientzerotensor(x.shape),
}


def wave(x):
    return (x.cos() + x) * 2


@cases("lazily", LAZY)
def test_a_lazy_input(lazily):
    x, ours = torch.randn(4, 9), compiled(wave)
    for given in (x, lazily(x), x):
        assert_close(ours(given), wave(given))


@cases("lazily", LAZY)
def test_a_lazy_gradient(lazily):
    x, incoming = torch.randn(4, 9), lazily(torch.randn(4, 9))
    assert_close(gradient(compiled(wave), x, incoming), gradient(wave, x, incoming))


@cases("lazily", LAZY)
def test_a_lazy_input_of_an_operator(lazily):
    x = lazily(torch.randn(4, 9))
    assert_close(operators.softmax(x), x.clone().softmax(-1))


def test_lazy_tensors_that_arise_inside_a_graph():
    def function(z, x):
        return wave(z.conj().imag), wave(z.imag), wave(torch._neg_view(x + 1))

    z, x = torch.randn(4, 9, dtype=torch.complex64), torch.randn(4, 9)
    assert_as_eager(function, z, x)
    assert_as_eager(function, z.conj(), x)


def test_a_lazy_gradient_that_arises_inside_a_graph():
    def function(x):
        return wave(x).sgn() + x.sin()

    x, incoming = torch.randn(2, 4, 9)
    assert_close(gradient(compiled(function), x, incoming), gradient(function, x, incoming))


WITH_A_NUMBER = {
    "clamp": lambda x, n: x.clamp(-n, n),
    "clamp_min": lambda x, n: x.clamp_min(n),
    "clamp_max": lambda x, n: x.clamp_max(n),
    "hardtanh": lambda x, n: F.hardtanh(x, min(n, 0), max(n, 9)),
    "threshold": lambda x, n: F.threshold(x, n, 1),
    "masked_fill": lambda x, n: x.masked_fill(x > 3, n),
    "where": lambda x, n: torch.where(x > 3, x, n),
    "full_like": lambda x, n: torch.full_like(x, n) + x,
    "add": lambda x, n: x + n,
    "alpha": lambda x, n: x.add(x, alpha=n),
    "less": lambda x, n: x < n,
    "power": lambda x, n: x**n,
}


@cases("function", WITH_A_NUMBER)
@pytest.mark.parametrize(
    ("dtype", "number", "dynamic"),
    [
        (torch.int8, 300, False),
        (torch.uint8, -3, False),
        pytest.param(torch.int8, 300, True, marks=pytest.mark.slow),
        pytest.param(torch.int16, -(2**15) - 1, False, marks=pytest.mark.slow),
        pytest.param(torch.int32, 2**32 + 5, False, marks=pytest.mark.slow),
    ],
)
def test_an_integer_that_the_dtype_cannot_hold(function, dtype, number, dynamic):
    """Eager ignores it, wraps it or refuses it, by the operator."""
    x, ours = torch.arange(-120, 120, 7).to(dtype), compiled(function, dynamic=dynamic)
    try:
        expected = function(x, number)
    except RuntimeError:
        with pytest.raises(RuntimeError):
            ours(x, number)
    else:
        assert_close(ours(x, number), expected)


def test_boolean_results_do_not_wrap():
    def function(mask, numbers):
        return (
            mask.sum(1, dtype=torch.bool),
            mask.sum(dtype=torch.bool),
            mask.sum(1),
            mask.prod(1, dtype=torch.bool),
            numbers.sum(1, dtype=torch.bool),
            (mask + mask) * mask,
        )

    mask = torch.arange(512) < torch.tensor([[0], [256], [512], [256]])
    assert_as_eager(function, mask, mask * torch.tensor([256, -256]).repeat(256))


NORMS = {
    "layer": lambda x: F.layer_norm(x, x.shape[-1:]),
    "group": lambda x: F.group_norm(x, 2),
    "batch": lambda x: F.batch_norm(x, None, None, training=True),
    "instance": lambda x: F.instance_norm(x),
    "var": lambda x: x.var((0, 2)),
    "var_mean": lambda x: torch.var_mean(x, -1, correction=0, keepdim=True),
}


@cases("norm", NORMS)
@pytest.mark.parametrize("dynamic", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_constant_and_huge_rows(norm, dynamic):
    """Eager's own FP32 fails on some of these, so it judges in FP64."""
    ours, noise = compiled(norm, dynamic=dynamic), torch.randn(3, 4, 771)
    for value in (0.1, 10000.1, -1e10, 3e38):
        constant = torch.full_like(noise, value)
        results = ours(constant)
        if isinstance(results, tuple):
            results, mean = results
            assert (mean == value).all()
        assert (results == 0).all()
    for size in (1e-15, 1e18, 1e19):
        x = noise * size
        actual, expected = ours(x), norm(x.double())
        if isinstance(actual, tuple):
            actual, expected = actual[0], expected[0]
        assert_close(actual.double(), expected, rtol=0, atol=1e-6 * expected.abs().max().item())


def test_statistics_keep_their_digits():
    far_from_zero, with_an_outlier = torch.randn(5000) + 1e6, torch.ones(5000)
    with_an_outlier[0] = 1e8
    x = torch.stack([far_from_zero, with_an_outlier])

    def function(x):
        return x.var(1), *torch.var_mean(x, 1)

    assert_close(compiled(function)(x), function(x.double()), check_dtype=False, rtol=2e-6, atol=0)


@pytest.mark.filterwarnings("ignore:.*degrees of freedom")
def test_variances_with_too_few_elements():
    def function(x):
        return x[:0].var(0), x[:1].var(0), x.var(0, correction=5), x[0, 0].var(), x[x > 9].var()

    assert_as_eager(function, torch.randn(3, 4))


ACTIVATIONS = {
    "celu": partial(F.celu, alpha=2.0),
    "elu": F.elu,
    "elu in place": lambda x: F.elu(x * 1, inplace=True),
    "hardsigmoid": F.hardsigmoid,
    "hardswish": F.hardswish,
    "hardtanh": F.hardtanh,
    "leaky_relu": F.leaky_relu,
    "relu": F.relu,
    "relu6": F.relu6,
    "selu": F.selu,
    "smooth_l1": lambda x: F.smooth_l1_loss(x, torch.zeros_like(x), reduction="none"),
    "softplus": F.softplus,
    "threshold": lambda x: F.threshold(x, 1, 5),
}


@cases("activation", ACTIVATIONS)
@pytest.mark.parametrize(
    "dtype",
    [
        torch.float32,
        pytest.param(torch.float64, marks=pytest.mark.slow),
        pytest.param(torch.bfloat16, marks=pytest.mark.slow),
    ],
)
def test_gradients_at_nan_and_at_corners(activation, dtype):
    """The length is a multiple of any vector's, as eager's scalar loops treat NaN differently."""
    values = torch.tensor([math.nan, math.inf, -math.inf, 0, 1, -1, 3, -3, 6, 0.5], dtype=dtype)
    x, incoming = torch.cartesian_prod(values, values[[0, 1, 3, 6]]).repeat(16, 1).T.contiguous()
    assert_close(
        gradient(compiled(activation), x, incoming),
        gradient(activation, x, incoming),
        equal_nan=True,
    )


LAID_OUT = {
    "copysign": lambda x, y: x.copysign(y),
    "power of a number": lambda x, y: 3**x,
    "masked_fill": lambda x, y: x.masked_fill(y > 0, 1),
    "softmax": lambda x, y: x.softmax(1),
    "batch norm": lambda x, y: F.batch_norm(x, y[0, :, 0, 0], y[1, :, 0, 0].abs()),
    "group norm": lambda x, y: F.group_norm(x, 2),
    "an operator left to PyTorch": lambda x, y: x.roll(1, 2) + 1,
}


@cases("operator", LAID_OUT)
@pytest.mark.parametrize("dynamic", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_results_are_laid_out_as_in_eager(operator, dynamic):
    def function(x, y):
        result = operator(x, y)
        return result, result.as_strided([20], [3]) * 2

    ours = compiled(function, dynamic=dynamic)
    for shape, order in [((2, 4, 3, 5), (0, 2, 3, 1)), ((3, 6, 5, 7), (3, 1, 0, 2))]:
        x, y = torch.empty_permuted(shape, order).normal_(), torch.randn(shape)
        assert_close(ours(x, y), function(x, y), check_stride=True)
