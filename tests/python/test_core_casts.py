"""Cast, for every legal pair and mode, against exact arithmetic."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from core_support import Cases, image_of, same, view

TYPES = {
    "float": np.float32,
    "half": np.float16,
    "bfloat16_t": ml_dtypes.bfloat16,
    **{f"{name}_t": np.dtype(name).type for name in ["int8", "uint8", "int16", "int32", "int64"]},
    "uint16_t": np.uint16,
    "int4b_t": None,
}
MODES = ["NONE", "RINT", "FLOOR", "CEIL", "ROUND", "TRUNC", "ODD"]
FIVE, NONE = MODES[1:6], ["NONE"]
LEGAL = {
    ("float", "half"): MODES,
    **{("float", to): FIVE for to in ["bfloat16_t", "float", "int16_t", "int32_t", "int64_t"]},
    **{(source, "float"): NONE for source in ["half", "bfloat16_t", "int16_t"]},
    **{("half", to): FIVE for to in ["int16_t", "int32_t"]},
    **{("half", to): NONE + FIVE for to in ["int8_t", "uint8_t", "int4b_t"]},
    **{(source, "half"): NONE for source in ["int8_t", "uint8_t", "int4b_t"]},
    ("bfloat16_t", "int32_t"): FIVE,
    ("int16_t", "half"): NONE + FIVE,
    ("int32_t", "float"): NONE + FIVE,
    ("int32_t", "int16_t"): NONE,
    ("int32_t", "int64_t"): NONE,
    ("int32_t", "half"): MODES,
    ("int64_t", "float"): FIVE,
    ("int64_t", "int32_t"): NONE,
}
SCALE = 0.375
COUNT = 2046
RESULT = 32768

cases = Cases()
CAST = {
    (source, to): cases.add(
        f"SetDeqScale(half({SCALE})); SetSaturationFlag<SaturationMode::CAST>(p[1]);"
        f"Cast(at<{to}>({RESULT}), at<{source}>(0), RoundMode(p[0]), {COUNT})"
    )
    for source in TYPES
    for to in TYPES
}
SCALARS = cases.add(
    """for (int i = 0; i < p[0]; ++i) {
      const double value = at<double>(0).GetValue(i);
      at<half>(32768).SetValue(i, value); at<bfloat16_t>(49152).SetValue(i, value);
      at<float>(0).SetValue(2 * i, at<half>(32768).GetValue(i));
      at<float>(0).SetValue(2 * i + 1, ToFloat(at<bfloat16_t>(49152).GetValue(i)));
    }
    p[0] = ScalarCast<float, int32_t, CAST_FLOOR>(-2.5); p[1] = Cast<float, int32_t, CAST_ROUND>(2.5)"""
)


def is_float(name):
    return "int" not in name


def limits(name):
    return (-8, 7) if name == "int4b_t" else (np.iinfo(TYPES[name]).min, np.iinfo(TYPES[name]).max)


def whole(value, mode):
    low = math.floor(value)
    return {
        "FLOOR": low,
        "CEIL": math.ceil(value),
        "TRUNC": math.trunc(value),
        "ROUND": math.floor(abs(value) + Fraction(1, 2)) * (1 if value > 0 else -1),
        "ODD": low if low == value else low | 1,
    }.get(mode, round(value))


def to_float(value, name, mode):
    if value == 0 or not math.isfinite(value):
        return float(value)
    facts = ml_dtypes.finfo(TYPES[name])
    exponent = abs(value).bit_length() - 1 if isinstance(value, int) else math.frexp(value)[1] - 1
    unit = Fraction(2) ** (max(exponent, facts.minexp) - facts.nmant)
    size = abs(whole(Fraction(value) / unit, mode) * unit)
    if size > float(facts.max):
        inward = mode in {"TRUNC", "ODD", "CEIL" if value < 0 else "FLOOR"}
        size = float(facts.max) if inward else math.inf
    return math.copysign(size, value)


def expected(value, source, to, mode, saturates):
    if (source, to) == ("float", "float"):
        return float(whole(Fraction(value), mode)) if math.isfinite(value) else value
    if (source, to) == ("int32_t", "half"):
        return to_float(value * SCALE, to, "RINT")
    if is_float(to):
        return to_float(value, to, mode)
    low, high = limits(to)
    if math.isnan(value):
        return 0
    if math.isinf(value):
        return (high if value > 0 else low) if saturates else 0
    result = whole(Fraction(value), mode)
    return min(max(result, low), high) if saturates else (result - low) % (high - low + 1) + low


def samples(name, rng):
    """Ties and their neighbours at every scale, the ends of each range, and random bits."""
    if is_float(name):
        ends = [0, 0.49999997, 0.5, 1.5, 2.5, 7.5, 127.5, 255.5, 32767.5, 65504, 65519, 65520]
        ends += [2**31, 2**63, 6e-8, 2**-25, 1e-40, 3.4e38, math.inf, math.nan]
        ties = np.ldexp(rng.integers(256, 4096, 900) / 2, rng.integers(-30, 8, 900))
        ties *= rng.choice([1, 1, 1 + 2**-23, 1 - 2**-24, -1, -1], 900)
        with np.errstate(over="ignore"):
            known = np.array([*ends, *np.negative(ends), *ties, *rng.normal(0, 50, 500)]).astype(
                TYPES[name]
            )
        noise = rng.integers(0, 256, known.itemsize * (COUNT - known.size), np.uint8)
        return np.concatenate([known, noise.view(known.dtype)])
    low, high = limits(name)
    values = rng.integers(low, high, COUNT, endpoint=True) >> rng.integers(
        0, high.bit_length(), COUNT
    )
    ties = [
        (2 * n + 1 << shift) + d
        for n in (1024, 1025, 2**23, 2**23 + 1)
        for shift in (0, 3, 30)
        for d in (-1, 0, 1)
    ]
    known = [v for v in [low, high, 0, *ties, *(-tie for tie in ties)] if low <= v <= high]
    values[: len(known)] = known
    return values.astype(TYPES[name] or np.int8)


def nibbles(values):
    return (values[::2] & 15 | values[1::2] << 4).astype(np.uint8)


@pytest.mark.parametrize(("source", "to"), LEGAL)
def test_legal_casts(source, to):
    values = samples(source, np.random.default_rng(1))
    with np.errstate(invalid="ignore"):
        exact = (values.astype(np.float64) if is_float(source) else values).tolist()
    for mode in LEGAL[source, to]:
        for saturates in [True] if is_float(to) else [True, False]:
            image = image_of(at0=nibbles(values) if source == "int4b_t" else values)
            before = image.copy()
            CAST[source, to](image, MODES.index(mode), saturates)
            wanted = np.array([expected(v, source, to, mode, saturates) for v in exact], TYPES[to])
            wanted = nibbles(wanted) if to == "int4b_t" else wanted
            same(view(image, RESULT, wanted.dtype, wanted.size), wanted)
            assert (image[RESULT + wanted.nbytes :] == before[RESULT + wanted.nbytes :]).all()


def test_every_other_cast_is_reported():
    for (source, to), cast in CAST.items():
        for mode in set(MODES) - set(LEGAL.get((source, to), [])):
            cast(image_of(), MODES.index(mode), True, expect={(13, "error")})


def test_scalar_conversions():
    rng = np.random.default_rng(2)
    with np.errstate(invalid="ignore"):
        values = samples("float", rng).astype(np.float64) * rng.choice([1, 1 + 2**-40], COUNT)
    image = image_of(at0=values)
    assert list(SCALARS(image, COUNT)) == [-3, 3]
    for column, (name, offset) in enumerate([("half", 32768), ("bfloat16_t", 49152)]):
        wanted = [to_float(value, name, "RINT") for value in values.tolist()]
        same(view(image, offset, TYPES[name], COUNT), wanted)
        same(view(image, 0, np.float32, 2 * COUNT)[column::2].copy(), wanted)
