"""Checks an operator's output for wrong values, and for elements that were never written."""

from dataclasses import dataclass

import numpy as np

from tilewright._chip.op_call import Array

POISON = 0xA5
"""The byte that fills the outputs before a second run, to reveal elements that are never written.
"""
_DEFAULT_RTOL = {
    "float64": 1e-9,
    "float32": 1e-4,
    "complex64": 1e-4,
    "float16": 4e-3,
    "bfloat16": 3e-2,
}
_SMALLEST_SUBNORMAL = {"float16": 2.0**-24, "float32": 2.0**-149, "bfloat16": 2.0**-133}
_SAMPLE_SIZE = 1 << 16

Fault = tuple[str, str]
"""The kind of a failure, such as "wrong values", and its message."""


@dataclass(frozen=True)
class Tolerance:
    rtol: float | None
    atol: float | None
    values: str

    def mismatches(self, actual: Array, wanted: Array) -> Array:
        """The positions where two flat arrays of one dtype differ too much."""
        suspects = np.flatnonzero(actual != wanted)
        is_exact = actual.dtype.kind in "biu"
        if not suspects.size or (is_exact and not self.rtol and not self.atol):
            return suspects
        rtol = _DEFAULT_RTOL.get(actual.dtype.name, 0) if self.rtol is None else self.rtol
        wide = complex if actual.dtype.kind == "c" else float
        atol = self.atol
        if atol is None:
            # A result near zero may come from cancellation, whose error is proportional to the
            # typical size of the results. So the absolute tolerance scales with their median.
            # Exact zeros, such as a ReLU's, say nothing about that size.
            sizes = np.abs(wanted[:_SAMPLE_SIZE].astype(wide))
            sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
            usual = float(np.median(sizes)) if sizes.size else 0
            atol = rtol * (min(usual, 1) if self.values == "awkward" else usual)
            atol += _SMALLEST_SUBNORMAL.get(actual.dtype.name, 0)
        a, b = actual[suspects].astype(wide), wanted[suspects].astype(wide)
        return np.asarray(suspects[~np.isclose(a, b, rtol, atol, equal_nan=True)])


@dataclass(frozen=True)
class Output:
    """One output after two runs: `actual` started as zeros, and `poisoned` as POISON bytes."""

    name: str
    actual: Array
    poisoned: Array
    inputs: list[Array]

    def unwritten_fault(self) -> Fault | None:
        """Reports elements that the kernel never wrote. This serves when there is no reference.

        An element-wise operator must write every element. Any other may skip some on purpose, so it
        fails only if it writes none.
        """
        unwritten = self._unwritten()
        if not unwritten.size or not (
            self._elementwise_inputs() or unwritten.size == self.actual.size
        ):
            return None
        return "unwritten", self._summary(unwritten, "never written")

    def mismatch(self, expected: Array, tolerance: Tolerance) -> Fault | None:
        if np.squeeze(self.actual).shape != np.squeeze(expected).shape:
            shapes = f"{list(self.actual.shape)}, and the reference gives {list(expected.shape)}"
            return "shape", f"'{self.name}' has the shape {shapes}"
        wrong = tolerance.mismatches(
            self.actual.ravel(), expected.astype(self.actual.dtype).ravel()
        )
        if not wrong.size:
            return None
        at = wrong[0]
        got = "never written" if at in self._unwritten() else self.actual.flat[at]
        message = f"{self._summary(wrong, 'wrong')}: it is {got}, and should be {expected.flat[at]}"
        if operands := self._elementwise_inputs():
            message += f" (the inputs there are {', '.join(str(x.flat[at]) for x in operands)})"
        return "wrong values", message

    def _summary(self, positions: Array, state: str) -> str:
        first = [int(index) for index in np.unravel_index(positions[0], self.actual.shape)]
        share = f"{positions.size} of {self.actual.size}"
        return f"elements of '{self.name}' are {state} ({share}), the first at {first}"

    def _elementwise_inputs(self) -> list[Array]:
        """The inputs broadcast together, or [] if that does not give the output's shape."""
        try:
            spread = np.broadcast_arrays(*self.inputs)
        except ValueError:
            return []
        return list(spread) if spread and spread[0].shape == self.actual.shape else []

    def _unwritten(self) -> Array:
        """The flat indices of the elements that kept their initial contents in both runs.

        This is empty if the runs differ in any other way, as when the kernel adds to its output.
        """
        if self.actual.shape != self.poisoned.shape:
            return np.zeros(0, int)
        zeroed, poisoned = (x.ravel().view(f"u{x.itemsize}") for x in (self.actual, self.poisoned))
        differing = np.flatnonzero(zeroed != poisoned)
        is_untouched = (poisoned[differing].view(np.uint8) == POISON).all()
        return differing if is_untouched and not zeroed[differing].any() else np.zeros(0, int)
