"""Every pair of dtypes in every mode, against exact rational arithmetic."""

import math
from fractions import Fraction

import numpy as np
import pytest
import torch
from ml_dtypes import finfo

import tilewright as tw
from support import BOOL, DTYPES, FLOATS, TW, assert_same, both_ways, check, edge_values
from tilewright import CastMode, SaturationMode

HALF = Fraction(1, 2)
ROUNDINGS = {
    CastMode.CAST_RINT: round,
    CastMode.CAST_ROUND: lambda x: math.floor(x + HALF) if x > 0 else math.ceil(x - HALF),
    CastMode.CAST_FLOOR: math.floor,
    CastMode.CAST_CEIL: math.ceil,
    CastMode.CAST_TRUNC: math.trunc,
}


def to_odd(x):
    return math.floor(x) if math.floor(x) % 2 else math.ceil(x)


def to_float(x, dtype, rounding):
    if x == 0 or not math.isfinite(x):
        return float(x)
    limits = finfo(dtype)
    exponent = abs(x).bit_length() if isinstance(x, int) else math.frexp(x)[1]
    unit = Fraction(2) ** (max(exponent - 1, limits.minexp) - limits.nmant)
    size = abs(rounding(Fraction(x) / unit) * unit)
    if size > float(limits.max):
        inward = rounding in (math.trunc, to_odd, math.floor if x > 0 else math.ceil)
        size = float(limits.max) if inward else math.inf
    return math.copysign(size, x)


def to_integer(x, dtype, rounding, saturate):
    limits = np.iinfo(dtype)
    if math.isnan(x) or (math.isinf(x) and not saturate):
        return 0
    whole = x if math.isinf(x) else rounding(Fraction(x))
    if saturate:
        return min(max(whole, limits.min), limits.max)
    return (whole - limits.min) % 2**limits.bits + limits.min


def judge(x, source, target, mode, satmode):
    if target == BOOL:
        return x != 0
    if target not in FLOATS:
        return to_integer(x, target, ROUNDINGS.get(mode, math.trunc), satmode is SaturationMode.ON)
    if source == target:
        return (
            math.copysign(ROUNDINGS[mode](Fraction(x)), x)
            if mode in ROUNDINGS and math.isfinite(x)
            else x
        )
    is_odd = mode is CastMode.CAST_ODD and (source, target) == (np.float32, np.float16)
    return to_float(x, target, to_odd if is_odd else ROUNDINGS.get(mode, round))


def samples(dtype):
    """Edges, and the ties of each narrower format with their neighbours."""
    ties = [
        sign * ((2**digits + odd << shift) + nudge)
        for digits in (8, 11, 24, 53)
        for odd in (1, 3)
        for shift in (0, 6, 62 - digits, max(30 - digits, 0))
        for nudge in (-1, 0, 1)
        for sign in (1, -1)
    ]
    ends = [
        sign * 2**bits + nudge
        for bits in (7, 8, 15, 16, 31, 32, 63, 64)
        for nudge in (-1, 0)
        for sign in (1, -1)
    ]
    if dtype in FLOATS:
        tiny = [t * 2.0**-scale for t in (1, 3, -1, -3, 2.9) for scale in (25, 134, 150)]
        with np.errstate(over="ignore"):
            more = np.array(
                [*ties, *ends, *tiny, 65519, 65520, -65520, 0.49999997, 3.4028235677973366e38],
                float,
            ).astype(dtype)
    else:
        more = np.array([value % 2**64 for value in ties + ends], np.uint64).astype(dtype)
    return np.concatenate([edge_values(dtype), more])


def check_casts(source):
    x = samples(source)
    cases = [
        (target, mode, satmode)
        for target in DTYPES
        for mode in (CastMode if source in FLOATS or target in FLOATS else [CastMode.CAST_NONE])
        for satmode in ([SaturationMode.OFF] if target in FLOATS else SaturationMode)
    ]
    values = [float(v) if source in FLOATS else int(v) for v in x]
    expected = [np.array([judge(v, source, *case) for v in values], case[0]) for case in cases]
    for results in both_ways(
        lambda x: [tw.cast(x, TW[to], *how) for to, *how in cases], [x], expected
    ):
        for case, result, wanted in zip(cases, results, expected, strict=True):
            assert_same(result, wanted, case)


@pytest.mark.parametrize("source", DTYPES, ids=str)
def test_casts(source):
    check_casts(source)


def test_casts_without_avx2(monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_ISA", "baseline")
    check_casts(np.dtype("f4"))


@pytest.mark.parametrize("isa", ["", "baseline"])
@pytest.mark.parametrize("half", FLOATS[2:], ids=str)
def test_every_half_widens_and_floats_narrow_as_in_numpy(half, isa, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_ISA", isa)
    every = np.arange(2**16, dtype=np.uint16).view(half)
    floats = np.arange(0, 2**32, 2**15 + 2**12, dtype=np.uint32).view(np.float32)
    with np.errstate(all="ignore"):
        check(lambda x: tw.cast(x, tw.DT_FP32), [every], every.astype(np.float32))
        check(lambda x: tw.cast(x, TW[half]), [floats], floats.astype(half))


def test_the_default_is_torchs():
    x = torch.randn(1000, generator=torch.manual_seed(0)) * 30
    check(lambda x: tw.cast(x, tw.DT_INT8), [x.numpy()], x.to(torch.int8).numpy())
