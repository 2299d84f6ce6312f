"""Passes over a square matrix that NumPy would need several n x n copies for."""

import numpy as np

from ships_cli.kernels.jit import kernel


@kernel
def gather(
    matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray, origin: float, out: np.ndarray
) -> None:
    """out = origin - matrix[rows][:, columns], which turns similarities into distances and back."""
    base = np.float32(origin)
    for i in range(len(rows)):
        source, target = matrix[rows[i]], out[i]
        for j in range(len(columns)):
            target[j] = base - source[np.uint64(columns[j])]
