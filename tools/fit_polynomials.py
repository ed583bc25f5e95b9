"""Fits the polynomials of the vector math, and prints prelude/polynomials.h.

    python tools/fit_polynomials.py > prelude/polynomials.h && make format

Each fit minimises the largest weighted error, by Remez exchange on a grid. The weight turns an
error in the polynomial into the relative error of the function that uses it.
"""

from collections.abc import Callable
from dataclasses import dataclass

import mpmath as mp
from mpmath import mpf

mp.mp.dps = 60
GRID_POINTS = 1200

Function = Callable[[mpf], mpf]


@dataclass(frozen=True)
class Fit:
    name: str
    meaning: str
    target: Function
    weight: Function
    domain: tuple[float, float]
    terms: dict[str, int]  # The number of coefficients for each element type, "f32" or "f64".


def odd_tail(name: str, f: Function, reach: float, terms: dict[str, int]) -> Fit:
    """The fit of P in f(x) = x + x^3 P(x^2), for an odd function f and |x| <= reach."""
    return Fit(
        f"{name}_tail",
        f"({name}(x) - x) / x^3, as a function of x^2",
        lambda z: (f(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / f(mp.sqrt(z)),
        (0, reach**2),
        terms,
    )


def erf_tangent(square: mpf) -> mpf:
    x = mp.sqrt(square)
    return mp.erf(x) / mp.sqrt(1 - mp.erf(x) ** 2) / x


def erfc_scaled(t: mpf) -> mpf:
    x = 1 / t - 2
    return mp.erfc(x) * mp.exp(x * x) / t


def log2_ratio(square: mpf) -> mpf:
    s = mp.sqrt(square)
    return 2 * mp.atanh(s) / s / mp.ln2


FITS = [
    Fit(
        "exp_slope",
        "(e^x - 1) / x",
        lambda x: mp.expm1(x) / x,
        lambda x: x / mp.exp(x),
        (-0.3467, 0.3467),
        {"f32": 6, "f64": 11},
    ),
    Fit(
        "exp2_slope",
        "(2^x - 1) / x",
        lambda x: (2**x - 1) / x,
        lambda x: x / 2**x,
        (-0.5001, 0.5001),
        {"f32": 6, "f64": 11},
    ),
    Fit(
        "expm1_tail",
        "(e^x - 1 - x) / x^2",
        lambda x: (mp.expm1(x) - x) / x**2,
        lambda x: x * x / mp.expm1(x),
        (-0.3467, 0.3467),
        {"f32": 5, "f64": 11},
    ),
    Fit(
        "log1p_tail",
        "(ln(1 + x) - x) / x^2",
        lambda x: (mp.log1p(x) - x) / x**2,
        lambda x: x * x / mp.log1p(x),
        (-0.293, 0.4143),
        {"f32": 8, "f64": 20},
    ),
    Fit(
        "log2_ratio",
        "log2((1 + x) / (1 - x)) / x, as a function of x^2",
        log2_ratio,
        lambda z: 1 / log2_ratio(z),
        (0, 0.1716**2),
        {"f64": 5},
    ),
    odd_tail("atanh", mp.atanh, 0.1716, {"f32": 4, "f64": 8}),
    odd_tail("sinh", mp.sinh, 1, {"f32": 3, "f64": 7}),
    odd_tail("sin", mp.sin, 1.59, {"f32": 4, "f64": 8}),
    odd_tail("tan", mp.tan, 0.8, {"f64": 7}),
    odd_tail("asin", mp.asin, 0.5, {"f32": 5, "f64": 12}),
    odd_tail("atan", mp.atan, 1, {"f32": 8, "f64": 20}),
    Fit(
        "erf_tangent",
        "tan(asin(erf(x))) / x - 1, as a function of x^2",
        lambda z: erf_tangent(z) - 1,
        lambda z: (1 - mp.erf(mp.sqrt(z)) ** 2) / erf_tangent(z),
        (0, 16),
        {"f32": 9},
    ),
    Fit(
        "erf_slope",
        "erf(x) / x - 1, as a function of x^2",
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
        lambda z: 1,
        (0, 1),
        {"f64": 12},
    ),
    Fit(
        "erf_shortfall",
        "erfc(x) e^(x^2), as a function of 1 / (2 + x) - 1 / 4",
        lambda u: erfc_scaled(u + 0.25) * (u + 0.25),
        lambda u: mp.exp(-((1 / (u + 0.25) - 2) ** 2)) + 1e-6,
        (-0.125, 0.08334),
        {"f64": 15},
    ),
    Fit(
        "erfc_scaled",
        "erfc(x) e^(x^2) / t, as a function of t = 1 / (2 + x)",
        erfc_scaled,
        lambda t: 1 / erfc_scaled(t),
        (0.08, 0.5),
        {"f64": 11},
    ),
]


def alternating_peaks(errors: list[mpf], count: int) -> list[int]:
    """The indices of up to `count` extrema of alternating sign. Surplus ones go from the ends."""
    peaks = [0]
    for i, error in enumerate(errors):
        if (error > 0) != (errors[peaks[-1]] > 0):
            peaks.append(i)
        elif abs(error) > abs(errors[peaks[-1]]):
            peaks[-1] = i
    while len(peaks) > count:
        peaks.pop(0 if abs(errors[peaks[0]]) < abs(errors[peaks[-1]]) else -1)
    return peaks


def weighted_errors(
    coefficients: list[mpf], xs: list[mpf], ys: list[mpf], weights: list[mpf]
) -> list[mpf]:
    highest_first = coefficients[::-1]
    return [(mp.polyval(highest_first, x) - y) * w for x, y, w in zip(xs, ys, weights, strict=True)]


def remez(xs: list[mpf], ys: list[mpf], weights: list[mpf], terms: int) -> list[mpf]:
    """The coefficients, lowest first, that minimise the largest weighted error."""
    places = [(2 * i + 1) * len(xs) // (2 * terms + 3) for i in range(terms + 1)]
    for _ in range(20):
        rows = [
            [xs[p] ** k for k in range(terms)] + [(-1) ** i / weights[p]]
            for i, p in enumerate(places)
        ]
        coefficients = list(mp.lu_solve(mp.matrix(rows), [ys[p] for p in places]))[:terms]
        peaks = alternating_peaks(weighted_errors(coefficients, xs, ys, weights), terms + 1)
        if peaks == places or len(peaks) <= terms:
            break
        places = peaks
    return coefficients


def solve(fit: Fit, lane: str) -> tuple[list[float], float]:
    """The rounded coefficients, lowest first, and log2 of the error that they leave."""
    low, high = map(mpf, fit.domain)
    angles = [mp.pi * (i + 0.5) / GRID_POINTS for i in range(GRID_POINTS)]
    xs = [(low + high - (high - low) * mp.cos(angle)) / 2 for angle in angles]
    ys = [fit.target(x) for x in xs]
    weights = [abs(fit.weight(x)) for x in xs]
    # The Remez exchange stalls where a weight is zero, as it is at x = 0. So the weights get a
    # lower bound if the domain has 0 inside it.
    floor = max(weights) / 8 if low < 0 else 0
    floored = [max(w, floor) for w in weights]
    exact = remez(xs, ys, floored, fit.terms[lane])
    with mp.workprec(24 if lane == "f32" else 53):
        rounded = [float(+c) for c in exact]
    error = max(map(abs, weighted_errors(rounded, xs, ys, weights)))
    return rounded, float(mp.log(error, 2))


def literal(value: float, lane: str) -> str:
    digits, exponent = value.hex().split("p")
    return f"{digits.rstrip('0').rstrip('.')}p{exponent}{'F' if lane == 'f32' else ''}"


def main() -> None:
    print("""// Written by tools/fit_polynomials.py; change that, not this.
#pragma once

#include "vec.h"

namespace tilewright::prelude {

/// Evaluates a polynomial, given its coefficients from the highest power down.
template <class V, class T, class... Rest>
TW_INLINE V horner(const V& x, T highest, Rest... rest) {
  V sum = highest;
  ((sum = mul_add(sum, x, rest)), ...);
  return sum;
}
""")
    for fit in FITS:
        for lane in fit.terms:
            coefficients, error = solve(fit, lane)
            listed = ", ".join(literal(c, lane) for c in reversed(coefficients))
            print(f"/// {fit.meaning}. Error 2^{error:.1f}.")
            print(f"template <{'Singles' if lane == 'f32' else 'Doubles'} V>")
            print(f"TW_INLINE V {fit.name}(const V& x) {{\n  return horner(x, {listed});\n}}\n")
    print("}  // namespace tilewright::prelude")


if __name__ == "__main__":
    main()
