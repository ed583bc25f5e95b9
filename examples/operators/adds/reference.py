"""What `tilewright op check` compares the operator with."""

import numpy as np


def reference(x: np.ndarray, value: float) -> np.ndarray:
    total = x.astype(np.float32) + np.float32(value)
    if x.dtype == np.int16:
        return total.astype(np.int32).astype(np.int16)
    if x.dtype.kind != "i":
        return total.astype(x.dtype)
    highest = np.iinfo(x.dtype).max
    return np.where(total >= highest, highest, total.clip(-highest - 1).astype(x.dtype))
