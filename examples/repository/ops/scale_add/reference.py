"""What `tilewright op check` compares the operator with."""

import numpy as np


def reference(x: np.ndarray, y: np.ndarray, scale: float) -> np.ndarray:
    return x * np.asarray(scale, x.dtype) + y
