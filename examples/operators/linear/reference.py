"""What `tilewright op check` tries the operator on, and compares it with."""

import numpy as np

Shape = tuple[int, ...]


def shapes(suggested: list[Shape]) -> list[Shape]:
    """Makes matrices of a moderate size from what the checker suggests for any operator."""
    k, m, n = (size % 700 + 1 for size in [*reversed(suggested[0]), 36, 299, 64][:3])
    return [(m, k), (n, k), (n,)]


def reference(x: np.ndarray, weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    return np.maximum(x.astype(np.float64) @ weight.T.astype(np.float64) + bias, 0)
