"""Passes over the (groups, samples) sums of distances that `population.groups` keeps."""

import numpy as np

from ships_cli.kernels.jit import kernel


@kernel
def add_moments(
    sums: np.ndarray, squares: np.ndarray, own: np.ndarray, labels: np.ndarray, out: np.ndarray
) -> None:
    """out[b, a + 1] += (sums, squares, sums², sums * own) of row b, over the members of group a."""
    for b in range(len(sums)):
        row, square, totals = sums[b], squares[b], out[b]
        for i in range(len(labels)):
            a, value = np.uint64(labels[i] + 1), row[i]
            totals[a, 0] += value
            totals[a, 1] += square[i]
            totals[a, 2] += value * value
            totals[a, 3] += value * own[i]


@kernel
def find_nearest(
    sums: np.ndarray,
    size: np.ndarray,
    spread: np.ndarray,
    own: np.ndarray,
    labels: np.ndarray,
    nearest: np.ndarray,
    least: np.ndarray,
) -> None:
    """Lower `least` to the distance to the `nearest` centre. To a sample's own, that is `own`."""
    for b in range(len(sums)):
        row, share, variance = sums[b], 1 / size[b], spread[b]
        for i in range(len(labels)):
            inside, outside, before, best = own[i], row[i] * share - variance, least[i], nearest[i]
            distance = inside if labels[i] == b else outside
            nearest[i] = b if distance < before else best
            least[i] = distance if distance < before else before
