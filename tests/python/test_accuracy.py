"""Each function is within its bound, on a dense sample, against NumPy in higher precision."""

import shutil
import sys

import numpy as np
import pytest
import scipy.special

import tilewright as tw
from support import FLOATS, both_ways, edge_values, kernel_of, ulp_errors
from test_command import ROOT, run

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

UNARY = {
    **{
        name: getattr(np, name)
        for name in [
            "exp",
            "exp2",
            "expm1",
            "log",
            "log2",
            "log10",
            "log1p",
            "sqrt",
            "cbrt",
            "sin",
            "cos",
            "tan",
            "sinh",
            "cosh",
            "tanh",
        ]
    },
    **{
        f"a{name}": getattr(np, f"arc{name}")
        for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
    },
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: np.where(x < 0, np.exp(x), 1) / (1 + np.exp(-abs(x))),
    "erf": lambda x: scipy.special.erf(x.astype(float)).astype(x.dtype),
    "erfc": lambda x: scipy.special.erfc(x.astype(float)).astype(x.dtype),
}
BINARY = {"pow": np.power, "atan2": np.arctan2, "hypot": np.hypot, "fmod": np.fmod}
BOUNDS = {"exp": 2, "log": 2, "pow": 2, "sqrt": 0.5, "fmod": 0}


def sample(dtype, count, seed=0):
    """Any bits at all, and then the range where the functions do their work."""
    rng = np.random.default_rng(seed)
    anything = np.frombuffer(rng.bytes(count * dtype.itemsize), dtype)
    spread = rng.choice([-1, 1], count) * np.exp(rng.uniform(-8, 13, count))
    near = [
        rng.uniform(-4, 4, count),
        1 + rng.standard_normal(count) * 1e-3,
        np.arange(count) * (np.pi / 2),
    ]
    return np.concatenate([anything, *(x.astype(dtype) for x in (spread, *near))])


def operands(name, dtype, count):
    if name in UNARY:
        return [np.concatenate([sample(dtype, count), edge_values(dtype)])]
    a, b = sample(dtype, count), np.random.default_rng(1).permutation(sample(dtype, count, 2))
    if name == "pow":  # Powers that span the whole range of results, and whole ones.
        rng = np.random.default_rng(3)
        wanted = (
            rng.uniform(-155, 130, len(a))
            * rng.choice([1, 0.2], len(a))
            / np.log2(abs(a).astype(float))
        )
        b = np.choose(
            np.arange(len(a)) % 3, [b, wanted.astype(dtype), np.round(wanted).astype(dtype)]
        )
    edges = np.meshgrid(edge_values(dtype), edge_values(dtype))
    return [np.concatenate([x, e.ravel()]) for x, e in zip((a, b), edges, strict=True)]


def assert_within(bound, name, inputs, result):
    wider = np.longdouble if result.dtype == np.float64 else np.float64
    errors = ulp_errors(result, (UNARY | BINARY)[name](*(x.astype(wider) for x in inputs)))
    worst = errors.argmax()
    assert errors[worst] <= bound, f"{name}{tuple(x[worst] for x in inputs)} gave {result[worst]}"


def check_compiled(name, dtype, count):
    inputs = operands(name, dtype, count)
    result = np.empty_like(inputs[0])
    kernel_of(lambda *t: t[-1].move(getattr(tw, name)(*t[:-1])), len(inputs) + 1)(*inputs, result)
    claimed = (
        tw._native.error_bound(name) or 0.5
    )  # The op table may promise more than the contract.
    assert_within(min(BOUNDS.get(name, 3.5), claimed), name, inputs, result)


@pytest.mark.parametrize("isa", ["", "avx2", "baseline"])
@pytest.mark.parametrize("name", UNARY | BINARY)
def test_fp32(name, isa, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_ISA", isa)
    check_compiled(name, np.dtype("f4"), 300_000)


@pytest.mark.parametrize("name", [n for n in UNARY | BINARY if n not in ("erf", "erfc", "sqrt")])
def test_fp64(name):
    check_compiled(name, np.dtype("f8"), 20_000)


def check_all_at_once(dtype):
    (x,) = operands("exp", dtype, 1000)
    for results in both_ways(
        lambda x: [getattr(tw, name)(x) for name in UNARY], [x], [x] * len(UNARY)
    ):
        for name, result in zip(UNARY, results, strict=True):
            # SciPy's own FP64 erfc is hundreds of units off in its tail.
            if dtype != np.float64 or name != "erfc":
                assert_within(0.51 if dtype.itemsize == 2 else 3.5, name, [x], result)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_a_kernel_with_every_function_and_the_evaluator(dtype):
    check_all_at_once(dtype)


@pytest.mark.parametrize("name", BINARY)
def test_the_evaluator_on_pairs(name):
    inputs = operands(name, np.dtype("f4"), 1000)
    _, (result,) = both_ways(lambda *x: [getattr(tw, name)(*x)], inputs, inputs[:1])
    assert_within(0.501, name, inputs, result)


@pytest.mark.parametrize("exponent", [-1, 0, 0.5, 1, 2, 3, 2.5, -2])
def test_constant_powers(exponent):
    (x,) = operands("exp", np.dtype("f4"), 5000)
    for (result,) in both_ways(lambda x: [x**exponent], [x], [x]):
        assert_within(2, "pow", [x, np.full_like(x, exponent)], result)


@pytest.mark.skipif(not shutil.which("clang++"), reason="needs clang++")
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_with_clang(dtype, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CXX", "clang++")
    check_all_at_once(dtype)


def test_erf_saturates():
    x = np.concatenate([np.linspace(3, 5, 100_000), [1e30, np.inf]]).astype("f4")
    for (result,) in both_ways(lambda x: [tw.erf(-x)], [x], [x]):
        assert result.min() == result[x >= 4].max() == -1


def test_the_sweep_samples_every_binade():
    lines = run(
        sys.executable, ROOT / "tools/sweep_accuracy.py", "--step=4099", "exp", "tanh"
    ).splitlines()
    assert [0.5 < float(line.split()[1]) < 3.5 for line in lines] == [True, True]
