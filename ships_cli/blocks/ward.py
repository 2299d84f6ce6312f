"""Ward's hierarchical clustering of ordered items, merging only neighbours."""

import numpy as np

from ships_cli.blocks.tree import MergeTree
from ships_cli.genotypes.runs import full_reach
from ships_cli.kernels.ld.ward import SELF, merge_steps
from ships_cli.runtime.parallel import spans

_STEPS_PER_CALL = 1 << 15


def ward(
    values: np.ndarray,
    diagonal: np.ndarray | None = None,
    reach: np.ndarray | None = None,
    edges: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> MergeTree:
    """Cluster a band, where values[i, d - 1] is the similarity of items i and i + d.

    Similarity is 1 on the diagonal unless given, and 0 beyond each row's `reach`. `edges` part
    the items into chromosomes, which get a tree each. An item of weight w counts as w items
    at one point; binary fractions keep the sums of weights exact.
    """
    n_items, width = values.shape
    band = np.ascontiguousarray(values)
    reach = full_reach(n_items, width) if reach is None else reach
    edges = np.array([0, n_items]) if edges is None else edges
    n_merges = n_items - (len(edges) - 1)
    links = np.empty((n_items + 1, 2), np.int64)
    sums = np.zeros((n_items, 5))
    weights = np.ones(n_items) if weights is None else weights
    sums[:, SELF] = weights**2 if diagonal is None else weights**2 * diagonal
    below = np.append(0, weights.cumsum())
    nodes = 2 << int(np.diff(edges).max() - 1).bit_length()
    keys, winners = np.full(nodes, np.inf), np.zeros(nodes, np.int64)
    ranges, merged = np.empty((3, n_merges), np.int64), np.empty((3, n_merges))
    for steps in spans(n_merges, _STEPS_PER_CALL):
        merge_steps(
            band, reach, weights, below, edges, links, sums, keys, winners,
            steps.start, steps.stop, ranges, merged,
        )  # fmt: skip
    return MergeTree(edges, *ranges, *merged)
