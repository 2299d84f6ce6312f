"""Counter-based random draws: each depends on its own two keys, not on the draws before it."""

import numpy as np

from ships_cli.kernels.jit import helper, kernel


@helper
def scramble(words: np.ndarray) -> np.ndarray:
    """SplitMix64's output function. It takes uint64 arrays outside kernels, scalars inside."""
    words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> np.uint64(31))


@kernel
def add_successes(
    row_keys: np.ndarray,
    chances: np.ndarray,
    layouts: np.ndarray,
    column_keys: np.ndarray,
    groups: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add 1 to counts[i, j] with chance chances[i, group of j] / 2**32.

    Row i takes its columns' keys and groups from row layouts[i] of those tables.
    """
    for i in range(counts.shape[0]):
        key, chance, row = row_keys[i], chances[i], counts[i]
        keys, group = column_keys[layouts[i]], groups[layouts[i]]
        for j in range(counts.shape[1]):
            row[j] += (scramble(key + keys[j]) >> np.uint64(32)) < chance[group[j]]
