"""W_k, the within-cluster dispersion that Gap(k) compares with its null value."""

import numpy as np

from ships_cli.population.matrices import indicators, row_bands
from ships_cli.population.tree import Tree


def within_dispersion(similarity: np.ndarray, tree: Tree, power: int) -> np.ndarray:
    """For each k, the sum over clusters of (1 - similarity)**power over pairs, over their size."""
    leaves, leaf = np.unique(tree.leaf_of, return_inverse=True)
    member = indicators(leaf, len(leaves))
    between = np.zeros((len(leaves), len(leaves)))
    for band in row_bands(*similarity.shape):
        distance = 1 - similarity[band]
        np.fill_diagonal(distance[:, band], 0)
        distance **= power
        np.add.at(between, leaf[band], (distance @ member).astype(np.float64))
    below = tree.totals(indicators(np.arange(2 * tree.max_k - 1), 2 * tree.max_k - 1)[:, leaves])
    of_node = ((below @ between) * below).sum(axis=1) / (2 * tree.size)
    change = of_node[1::2] + of_node[2::2] - of_node[tree.divided]
    return np.cumsum(np.concatenate([of_node[:1], change]))
