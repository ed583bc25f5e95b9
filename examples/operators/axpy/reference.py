"""What `tilewright op check` compares the operator with."""

import numpy as np


def reference(x1: np.ndarray, x2: np.ndarray, alpha: float) -> np.ndarray:
    a, b = (x.astype(np.float32).astype(np.float64) for x in (x1, x2))
    total = (a + float(np.float32(alpha)) * b).astype(np.float32)
    if x1.dtype == np.int32:
        total = total.astype(np.float64).clip(-(2**31), 2**31 - 1)
    return total.astype(x1.dtype)
