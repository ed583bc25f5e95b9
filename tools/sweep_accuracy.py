"""Prints the worst error of each unary function over every FP32 input, against PyTorch in FP64."""

import argparse
import math
import sys
from collections.abc import Callable

import torch

import tilewright as tw
from tilewright import _native

CHUNK = 1 << 18
NAMES = """sqrt rsqrt exp exp2 expm1 sigmoid log log2 log10 log1p sin cos tan asin acos atan
sinh cosh tanh asinh acosh atanh erf erfc"""
REFERENCES: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    name: getattr(torch, name) for name in NAMES.split()
}
REFERENCES["cbrt"] = lambda x: x.abs().pow(1 / 3).copysign(x)


@tw.jit
def apply(x: tw.Tensor(), out: tw.Tensor(), name: str) -> None:
    out[:] = getattr(tw, name)(x)


@tw.jit
def measure(
    result: tw.Tensor(),
    exact: tw.Tensor(),
    bits: tw.Tensor(),
    worst: tw.Tensor(),
    place: tw.Tensor(),
) -> None:
    """Writes the largest error of `result`, in FP32 ULPs, to `worst`, and its index to `place`.

    `bits` is `exact` reinterpreted as INT64. A wrong sign, or a NaN on only one side, counts as an
    infinite error.
    """
    got = tw.cast(result, tw.DT_FP64)
    exponent = tw.clip(
        tw.bitwise_and(tw.bitwise_right_shift(bits, 52), 0x7FF), 1023 - 126, 1023 + 127
    )
    unit = tw.view(tw.bitwise_left_shift(exponent - 23, 52), dtype=tw.DT_FP64)
    errors = (
        tw.abs(tw.clip(got, -(2.0**128), 2.0**128) - tw.clip(exact, -(2.0**128), 2.0**128)) / unit
    )
    is_negative = tw.copysign(tw.full(got.shape, 1.0, got.dtype), got) < 0
    errors = tw.where(tw.logical_or(errors != errors, is_negative != (bits < 0)), math.inf, errors)
    errors = tw.where(tw.logical_and(got != got, exact != exact), 0.0, errors)
    worst[:] = tw.amax(errors, 0, True)
    place[:] = tw.argmax(errors, 0, True)


def sweep(name: str, step: int) -> tuple[float, float]:
    """Returns the worst error in ULPs, and the input that gives it."""
    bits = torch.arange(0, CHUNK * step, step).to(torch.int32)
    x, result = bits.view(torch.float32), torch.empty(CHUNK)
    error, place = torch.empty(1, dtype=torch.float64), torch.empty(1, dtype=torch.int32)
    worst = (0.0, 0.0)
    for _ in range(-(-(1 << 32) // (CHUNK * step))):
        apply(x, result, name)
        exact = REFERENCES[name](x.double())
        measure(result, exact, exact.view(torch.int64), error, place)
        worst = max(worst, (error.item(), x[place].item()), key=lambda pair: pair[0])
        bits += CHUNK * step
    return worst


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*REFERENCES], help=", ".join(REFERENCES))
    parser.add_argument(
        "--step", type=int, default=1, help="take only every so many inputs, up to 8191"
    )
    options = parser.parse_args()
    failed = False
    for name in options.names:
        error, x = sweep(name, options.step)
        bound = _native.error_bound(name) or 0.5
        failed |= error > bound
        print(f"{name:8} {error:.3f} ULP at {x!r}, of {bound} allowed", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
