"""Passes over a square matrix that NumPy would need several n x n copies for."""

import numpy as np

from ships_cli.kernels.jit import kernel


@kernel
def gather(matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    """out = matrix[rows][:, columns]"""
    for i in range(len(rows)):
        source, target = matrix[rows[i]], out[i]
        for j in range(len(columns)):
            target[j] = source[np.uint64(columns[j])]


@kernel
def add_distances(
    similarity: np.ndarray,
    rows: np.ndarray,
    groups: np.ndarray,
    sign: float,
    sums: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Add each row's distances, and their squares, to its group's. The diagonal is left out."""
    for i in range(len(rows)):
        row = rows[i]
        source, total, square = similarity[row], sums[groups[i]], squares[groups[i]]
        own_total, own_square = total[row], square[row]
        for j in range(len(source)):
            distance = 1.0 - source[j]
            total[j] += sign * distance
            square[j] += sign * distance * distance
        total[row], square[row] = own_total, own_square


@kernel
def add_weighted(layers: np.ndarray, weights: np.ndarray, total: np.ndarray) -> None:
    """total += the sum of weights[layer] * layers[layer], with each row staying in cache."""
    for row in range(len(total)):
        target = total[row]
        for layer in range(len(layers)):
            source, weight = layers[layer, row], np.int32(weights[layer])
            if weight:
                for j in range(len(target)):
                    target[j] += np.int32(weight * np.int32(source[j]))
