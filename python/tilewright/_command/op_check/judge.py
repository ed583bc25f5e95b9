"""Says what is wrong with an output."""

from dataclasses import dataclass

import numpy as np

from tilewright._chip.op_call import Array

POISON = 0xA5
"""What the outputs of a second run start as."""
_SHARES = {"float64": 1e-9, "float32": 1e-4, "complex64": 1e-4, "float16": 4e-3, "bfloat16": 3e-2}
_SMALLEST = {"float16": 2.0**-24, "float32": 2.0**-149, "bfloat16": 2.0**-133}
_SAMPLE = 1 << 16

Fault = tuple[str, str]
"""Its kind, and a message."""


@dataclass(frozen=True)
class Tolerance:
    rtol: float | None
    atol: float | None
    values: str

    def beyond(self, actual: Array, wanted: Array) -> Array:
        """The positions where two flat arrays of one dtype differ too much."""
        suspects = np.flatnonzero(actual != wanted)
        is_exact = actual.dtype.kind in "biu"
        if not suspects.size or (is_exact and not self.rtol and not self.atol):
            return suspects
        rtol = _SHARES.get(actual.dtype.name, 0) if self.rtol is None else self.rtol
        wide = complex if actual.dtype.kind == "c" else float
        atol = self.atol
        if atol is None:
            # Cancellation leaves errors in proportion to the usual size of a result.
            sizes = np.abs(wanted[:_SAMPLE].astype(wide))
            usual = float(np.median(sizes[np.isfinite(sizes)])) if np.isfinite(sizes).any() else 0
            atol = rtol * (min(usual, 1) if self.values == "awkward" else usual)
            atol += _SMALLEST.get(actual.dtype.name, 0)
        a, b = actual[suspects].astype(wide), wanted[suspects].astype(wide)
        return np.asarray(suspects[~np.isclose(a, b, rtol, atol, equal_nan=True)])


@dataclass(frozen=True)
class Output:
    name: str
    actual: Array
    poisoned: Array
    inputs: list[Array]

    def gap(self) -> Fault | None:
        """Only an element-wise operator is sure to owe every element, but any owes some."""
        unwritten = self._unwritten()
        if not unwritten.size or not (self._operands() or unwritten.size == self.actual.size):
            return None
        return "unwritten", self._count(unwritten, "never written")

    def mismatch(self, expected: Array, tolerance: Tolerance) -> Fault | None:
        if np.squeeze(self.actual).shape != np.squeeze(expected).shape:
            shapes = f"{list(self.actual.shape)}, and the reference gives {list(expected.shape)}"
            return "shape", f"'{self.name}' has the shape {shapes}"
        wrong = tolerance.beyond(self.actual.ravel(), expected.astype(self.actual.dtype).ravel())
        if not wrong.size:
            return None
        at = wrong[0]
        got = "never written" if at in self._unwritten() else self.actual.flat[at]
        message = f"{self._count(wrong, 'wrong')}: it is {got}, and should be {expected.flat[at]}"
        if operands := self._operands():
            message += f" (the inputs there are {', '.join(str(x.flat[at]) for x in operands)})"
        return "wrong values", message

    def _count(self, positions: Array, state: str) -> str:
        first = [int(index) for index in np.unravel_index(positions[0], self.actual.shape)]
        share = f"{positions.size} of {self.actual.size}"
        return f"elements of '{self.name}' are {state} ({share}), the first at {first}"

    def _operands(self) -> list[Array]:
        """The inputs, broadcast to the output's shape; or none, if together they have another."""
        try:
            spread = np.broadcast_arrays(*self.inputs)
        except ValueError:
            return []
        return list(spread) if spread and spread[0].shape == self.actual.shape else []

    def _unwritten(self) -> Array:
        """Where both runs left it as it was. Nowhere, if the kernel adds to what it finds."""
        if self.actual.shape != self.poisoned.shape:
            return np.zeros(0, int)
        zeroed, poisoned = (x.ravel().view(f"u{x.itemsize}") for x in (self.actual, self.poisoned))
        differing = np.flatnonzero(zeroed != poisoned)
        is_untouched = (poisoned[differing].view(np.uint8) == POISON).all()
        return differing if is_untouched and not zeroed[differing].any() else np.zeros(0, int)
