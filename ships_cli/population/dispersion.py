"""W_k, the within-cluster dispersion that Gap(k) compares with its null value."""

import numpy as np

from ships_cli.population.groups import Groups
from ships_cli.population.tree import Tree


def within_dispersion(similarity: np.ndarray, tree: Tree, squared: bool = False) -> np.ndarray:
    """For each k, the sum over clusters of their pairs' distances, over their size."""
    return dispersion_of(leaf_groups(similarity, tree), tree, squared)


def leaf_groups(similarity: np.ndarray, tree: Tree) -> Groups:
    return Groups(similarity, np.unique(tree.leaf_of, return_inverse=True)[1])


def dispersion_of(groups: Groups, tree: Tree, squared: bool = False) -> np.ndarray:
    """The same, from the tree's `leaf_groups`."""
    leaves = np.unique(tree.leaf_of)
    between = groups.moments.squares if squared else groups.moments.sums
    below = tree.totals(np.eye(len(leaves)), leaves)
    of_node = ((below @ between) * below).sum(axis=1) / (2 * tree.size)
    change = of_node[1::2] + of_node[2::2] - of_node[tree.divided]
    return np.cumsum(np.concatenate([of_node[:1], change]))
