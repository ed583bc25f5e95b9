"""What `tilewright op check` compares the operator with."""

import numpy as np


def reference(x: np.ndarray) -> np.ndarray:
    return x.sum(-1, np.float64)
