"""What `tilewright op check` compares the operator with."""

import numpy as np


def reference(base: np.ndarray, exponent: np.ndarray) -> np.ndarray:
    if base.dtype.kind not in "iu" or exponent.dtype.kind not in "iu":
        x, y = (operand.astype(np.float32).astype(np.float64) for operand in (base, exponent))
        return np.power(x, y)
    x, y = base.astype(np.int64), exponent.astype(np.int64)
    return np.where((y < 0) & (abs(x) != 1), 0, np.power(x, abs(y)))
