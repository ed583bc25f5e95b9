"""The operations with exact results, on every pair of edge cases, against NumPy."""

import math

import numpy as np
import pytest
import torch

import tilewright as tw
from support import (
    BOOL,
    DTYPES,
    FLOATS,
    INTEGERS,
    TW,
    assert_same,
    awkward,
    both_ways,
    check,
    edge_values,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def ordered_zeros(pick, sign):
    """NumPy leaves open which zero wins. IEEE 754 puts -0 below +0."""
    return lambda a, b: np.where(
        (a == 0) & (b == 0),
        np.where(sign(np.signbit(a), np.signbit(b)), -abs(a), abs(a)),
        pick(a, b),
    )


maximum = ordered_zeros(np.maximum, np.logical_and)
minimum = ordered_zeros(np.minimum, np.logical_or)


def in_python(function):
    """For integers: exact, and then wrapped."""

    def apply(a, b):
        results = [function(int(x), int(y)) % 2**64 for x, y in zip(a, b, strict=True)]
        return np.array(results, np.uint64).astype(a.dtype)

    return apply


def integer_power(base, exponent):
    return pow(base, abs(exponent), 2**64) if exponent >= 0 or abs(base) == 1 else 0


ANY_DTYPE = {
    "eq": (lambda a, b: a == b, np.equal),
    "ne": (lambda a, b: a != b, np.not_equal),
    "logical_and": (tw.logical_and, np.logical_and),
    "logical_or": (tw.logical_or, np.logical_or),
    "logical_not": (lambda a, b: tw.logical_not(a), lambda a, b: np.logical_not(a)),
    "where": (lambda a, b: tw.where(a != 1, a, b), lambda a, b: np.where(a != 1, a, b)),
    "isnan": (lambda a, b: tw.isnan(a), lambda a, b: np.isnan(a)),
    "isfinite": (lambda a, b: tw.isfinite(a), lambda a, b: np.isfinite(a)),
}
NUMBERS = {
    "add": (tw.add, np.add),
    "sub": (tw.sub, np.subtract),
    "mul": (tw.mul, np.multiply),
    "lt": (lambda a, b: a < b, np.less),
    "le": (lambda a, b: a <= b, np.less_equal),
    "gt": (tw.greater, np.greater),
    "ge": (tw.ge, np.greater_equal),
    "maximum": (tw.maximum, maximum),
    "minimum": (tw.minimum, minimum),
    "fmod": (tw.fmod, np.fmod),
    "remainder": (lambda a, b: a % b, np.remainder),
    "neg": (lambda a, b: -a, lambda a, b: -a),
    "abs": (lambda a, b: tw.abs(a), lambda a, b: abs(a)),
    "relu": (lambda a, b: a.relu(), lambda a, b: maximum(a, np.zeros_like(a))),
    "sign": (
        lambda a, b: tw.sign(a),
        lambda a, b: (a > 0).astype(a.dtype) - (a < 0).astype(a.dtype),
    ),
    "signbit": (lambda a, b: tw.signbit(a), lambda a, b: np.signbit(a)),
    "clip": (
        lambda a, b: tw.clip(a, b, 3),
        lambda a, b: minimum(maximum(a, b), np.full_like(a, 3)),
    ),
    "round": (lambda a, b: tw.round(a), lambda a, b: np.round(a)),
    "floor": (lambda a, b: tw.floor(a), lambda a, b: np.floor(a) if a.dtype.kind == "f" else a),
    "ceil": (lambda a, b: tw.ceil(a), lambda a, b: np.ceil(a) if a.dtype.kind == "f" else a),
    "trunc": (lambda a, b: tw.trunc(a), lambda a, b: np.trunc(a) if a.dtype.kind == "f" else a),
    "reversed": (lambda a, b: 3 - a, lambda a, b: 3 - a),
}
ONLY_FLOATS = {
    "div": (tw.div, np.divide),
    "by_four": (lambda a, b: a / 4, lambda a, b: a / 4),
    "by_three": (lambda a, b: a / 3, lambda a, b: a / 3),
    "reciprocal": (lambda a, b: tw.reciprocal(a), lambda a, b: 1 / a),
    "sqrt": (lambda a, b: tw.sqrt(a), lambda a, b: np.sqrt(a)),
    "copysign": (tw.copysign, np.copysign),
    "lrelu": (lambda a, b: tw.lrelu(a, 0.1), lambda a, b: np.where(a > 0, a, a * 0.1)),
}
BITWISE = {
    "and": (tw.bitwise_and, np.bitwise_and),
    "or": (tw.bitwise_or, np.bitwise_or),
    "xor": (tw.bitwise_xor, np.bitwise_xor),
    "not": (lambda a, b: tw.bitwise_not(a), lambda a, b: ~a),
}
ONLY_INTEGERS = {
    "floor_div": (lambda a, b: a // b, in_python(lambda a, b: b and a // b)),
    "ceil_div": (tw.ceil_div, in_python(lambda a, b: b and -(-a // b))),
    "gcd": (tw.gcd, in_python(math.gcd)),
    "pow": (tw.pow, in_python(integer_power)),
    "left": (tw.bitwise_left_shift, np.left_shift),
    "right": (tw.bitwise_right_shift, np.right_shift),
    "tens": (lambda a, b: tw.round(a, -1), in_python(lambda a, b: round(a, -1))),
    "hundreds": (lambda a, b: tw.round(a, -2), in_python(lambda a, b: round(a, -2))),
    "far": (lambda a, b: tw.round(a, -19), in_python(lambda a, b: round(a, -19))),
}


def operations_for(dtype):
    if dtype == BOOL:
        return ANY_DTYPE | BITWISE
    return ANY_DTYPE | NUMBERS | (ONLY_FLOATS if dtype in FLOATS else BITWISE | ONLY_INTEGERS)


def check_every_operation(dtype):
    rng = np.random.default_rng(0)
    pairs = np.meshgrid(edge_values(dtype), edge_values(dtype))
    a, b = (np.concatenate([edges.ravel(), awkward(rng, 501, dtype)]) for edges in pairs)
    operations = operations_for(dtype)
    wide = np.float32 if dtype in FLOATS and dtype.itemsize == 2 else dtype
    expected = [judge(a.astype(wide), b.astype(wide)) for _, judge in operations.values()]
    expected = [x if x.dtype == BOOL else x.astype(dtype) for x in expected]
    for results in both_ways(lambda *x: [f(*x) for f, _ in operations.values()], [a, b], expected):
        for name, result, wanted in zip(operations, results, expected, strict=True):
            assert_same(result, wanted, name)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_exact_operations(dtype):
    check_every_operation(dtype)


@pytest.mark.parametrize("dtype", [*FLOATS, INTEGERS[0], INTEGERS[3]], ids=str)
def test_exact_operations_without_avx2(dtype, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_ISA", "baseline")
    check_every_operation(dtype)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_each_step_rounds_to_its_dtype(dtype):
    a, b = (np.random.default_rng(i).standard_normal(1000).astype(dtype) for i in range(2))
    tenth = dtype.type(0.1)
    check(
        lambda a, b: (a + b) / 7 * b // 0.1, [a, b], np.floor((a + b) / dtype.type(7) * b / tenth)
    )


def test_integers_divide_to_fp32():
    a, b = np.arange(-20, 20, dtype=np.int32), np.full(40, 7, np.int32)
    check(tw.div, [a, b], a.astype(np.float32) / np.float32(7))
    check(
        lambda a: tw.exp2(a) + a**2.0,
        [a],
        np.exp2(a.astype(np.float32)) + (a * a).astype(np.float32),
    )


@pytest.mark.parametrize("decimals", [-2, 1, 3, 60])
def test_round_to_decimals(decimals):
    x = torch.randn(500, generator=torch.manual_seed(0)) * 300
    expected = x if decimals == 60 else torch.round(x, decimals=decimals)
    check(lambda x: tw.round(x, decimals), [x.numpy()], expected.numpy())


def test_prelu():
    x, weight = torch.randn(2, 5, 3, 4), torch.randn(5)
    check(tw.prelu, [x.numpy(), weight.numpy()], torch.prelu(x, weight).numpy())


def test_expand_exp_dif():
    x, top = np.float32([[1, 2, 3], [4, 5, 6]]), np.float32([[3], [6]])
    check(tw.expand_exp_dif, [x, top], np.exp(x - top), rtol=3e-7)


def test_clip():
    x = np.float32([-3, 0.5, 3, np.nan])
    check(lambda x: tw.clip(x, min=0), [x], np.float32([0, 0.5, 3, np.nan]))
    check(lambda x: tw.clip(x, max=1), [x], np.float32([-3, 0.5, 1, np.nan]))
    check(lambda x: tw.clip(x, 2, 1), [x], np.float32([1, 1, 1, np.nan]))
    check(lambda x: tw.clip(x, np.nan, 1), [x], np.full(4, np.nan, np.float32))


def test_where_takes_numbers_and_elements():
    condition = np.array([True, False, True])
    check(lambda c: tw.where(c, 1, -2.5), [condition], np.float32([1, -2.5, 1]))
    check(lambda c: tw.where(c, tw.Element(tw.DT_INT16, 4), 9), [condition], np.int16([4, 9, 4]))


def test_any_byte_but_zero_is_true():
    flags = np.uint8([0, 1, 2, 128, 255]).view(bool)
    check(lambda x: tw.cast(x, TW[np.dtype("i4")]), [flags], np.int32([0, 1, 1, 1, 1]))
