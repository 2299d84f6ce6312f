"""The tree, Gap(k) and flags of a large cohort: grown on landmarks, and carried to everyone."""

from dataclasses import replace

import numpy as np

from ships_cli.algebra.sharing import sharing_bytes
from ships_cli.population.calibrated.hierarchy import Hierarchy
from ships_cli.population.calibrated.levels import find_levels
from ships_cli.population.calibrated.splitting import Splitter
from ships_cli.population.clustering import Clustering, ClusterSettings, Pruning
from ships_cli.population.dispersion import within_dispersion
from ships_cli.population.groups import UNPLACED, tables_bytes
from ships_cli.population.landmarks.search import LandmarkSearch, least_of_each
from ships_cli.population.matrices import canonical_order, indicators
from ships_cli.population.streamed import StreamedGroups, streaming_bytes
from ships_cli.population.tree import Tree

_USUAL_LEAVES = 40


def landmark_bytes(
    n_samples: int, n_landmarks: int, threads: int, n_groups: int = _USUAL_LEAVES
) -> int:
    nodes = threads * 2 * sharing_bytes(min(n_landmarks, n_samples))
    last = 2 * sharing_bytes(min(n_groups * least_of_each(n_groups), n_samples))
    return (
        streaming_bytes(n_samples, n_groups, threads)
        + tables_bytes(n_groups, n_samples)
        + max(nodes, last)
    )


def cluster_by_landmarks(
    search: LandmarkSearch, settings: ClusterSettings
) -> tuple[Clustering, np.ndarray, np.ndarray]:
    """The clustering, and the last landmarks with their similarities."""
    groups = search.find(least_drawn=2 * (settings.max_k or settings.k or 0))
    drawn, similarity = groups.drawn, groups.similarity
    levels = find_levels(groups, search.kinship(groups), search.moved_once, settings.tuning)
    fine_of = levels.fine_of.copy()
    fine_of[drawn] = groups.sample.keeping_all(fine_of[drawn])
    hierarchy = Hierarchy(levels, groups.sample, fine_of[drawn], len(search.used))
    split, order = (
        Splitter(similarity, search.threads, len(search.used), search.require),
        canonical_order(similarity),
    )
    pruning = Pruning.of(levels, hierarchy, split, order, settings)

    small, k = pruning.tree, pruning.k
    tree = replace(small, leaf_of=_carried(search, small.leaf_of, drawn, fine_of))
    within = _within(groups, fine_of, tree, within_dispersion(similarity, small))
    if k <= groups.count and levels.clusters is groups:
        chosen = groups.joined(_labels_of(fine_of, tree.labels(k)))
    else:
        chosen = search.measure(tree.labels(k))
    found = replace(pruning, tree=tree).judge(chosen, within, tuple(search.artefacts))
    return found, drawn, similarity


def _carried(
    search: LandmarkSearch, leaf_of: np.ndarray, drawn: np.ndarray, fine_of: np.ndarray
) -> np.ndarray:
    """Everyone's leaf, from those of the `drawn` samples: the nearest within its fine group."""
    leaves, leaf = np.unique(leaf_of, return_inverse=True)
    labels = np.full(len(fine_of), UNPLACED)
    labels[drawn] = leaf
    to_leaves = search.measure(labels).distances()
    open_to = np.zeros((len(leaves), fine_of.max() + 1), bool)
    open_to[leaf, fine_of[drawn]] = True
    to_leaves[~open_to[:, fine_of]] = np.inf
    everyone = leaves[to_leaves.argmin(axis=0)]
    everyone[drawn] = leaf_of
    return everyone


def _labels_of(population: np.ndarray, coarser: np.ndarray) -> np.ndarray:
    return coarser[np.unique(population, return_index=True)[1]]


def _within(
    groups: StreamedGroups, population: np.ndarray, tree: Tree, of_landmarks: np.ndarray
) -> np.ndarray:
    """W_k on everyone down to the populations; below them it falls as on the landmarks."""
    size, spread = np.bincount(population), groups.spread
    mean = groups.between() + spread[:, None] + spread
    sums = mean * (np.outer(size, size) - np.diag(size))
    within, last = np.empty(tree.max_k), min(groups.count, tree.max_k)
    of_populations = replace(tree, leaf_of=_labels_of(population, tree.leaf_of))
    for k in range(1, last + 1):
        member = indicators(of_populations.labels(k), k)
        within[k - 1] = ((sums @ member * member).sum(axis=0) / (2 * size @ member)).sum()
    within[last:] = within[last - 1] + of_landmarks[last:] - of_landmarks[last - 1]
    return within
