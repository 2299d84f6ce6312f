"""Bring a matrix into the form that clustering needs: finite, with 1 on the diagonal."""

import numpy as np

from ships_cli.errors import InputError
from ships_cli.population.matrices import row_bands


def as_similarity(matrix: np.ndarray) -> str:
    """Turn a relationship or distance matrix into 1 - distance, in place; say which it was."""
    diagonal = matrix.diagonal().copy()
    known = diagonal[~np.isnan(diagonal)]
    kind = "similarity" if (known == 1).all() else "relationship" if known.any() else "distance"
    if kind == "relationship":
        for band in row_bands(*matrix.shape):
            matrix[band] = (diagonal[band, None] + diagonal) / 2 - matrix[band]
    if kind != "similarity":
        matrix /= -(np.fmax.reduce(np.abs(matrix), axis=None) or 1)
        matrix += 1
    if np.count_nonzero(matrix > 1.001) > matrix.size / 100:
        raise InputError(
            "In the matrix, many samples are closer to others than to themselves. Give "
            "similarities, relationships with their diagonal, or distances with a zero diagonal."
        )
    return kind


def fill_unknown(similarity: np.ndarray) -> np.ndarray:
    """Fill pairs without a jointly called variant from the two samples' mean similarities.

    Returns which samples can be compared with any other.
    """
    n = len(similarity)
    np.fill_diagonal(similarity, 1)
    bands = row_bands(n, n)
    gapped = [band for band in bands if np.isnan(similarity[band].min())]
    if not gapped:
        return np.ones(n, bool)
    others = np.concatenate([(~np.isnan(similarity[band])).sum(axis=1) - 1 for band in bands])
    sums = np.concatenate([np.nansum(similarity[band], axis=1, dtype=float) - 1 for band in bands])
    means, overall = sums / np.maximum(others, 1), sums.sum() / max(others.sum(), 1)
    for band in gapped:
        rows = similarity[band]
        np.copyto(rows, np.clip(means[band, None] + means - overall, 0, 1), where=np.isnan(rows))
    return others > 0
