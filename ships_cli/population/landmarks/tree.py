"""The tree, Gap(k) and flags of a large cohort: grown on landmarks, and carried to everyone."""

from dataclasses import replace

import numpy as np

from ships_cli.algebra.sharing import sharing_bytes
from ships_cli.population.calibrated.populations import Populations
from ships_cli.population.calibrated.splitting import Splitter
from ships_cli.population.clustering import Clustering, ClusterSettings, grow_tree, judge
from ships_cli.population.dispersion import within_dispersion
from ships_cli.population.groups import UNPLACED
from ships_cli.population.landmarks.search import LandmarkSearch
from ships_cli.population.matrices import canonical_order, indicators
from ships_cli.population.streamed import StreamedGroups, streaming_bytes
from ships_cli.population.summary import N_COMPONENTS
from ships_cli.population.tree import Tree

_USUAL_LEAVES = 40


def landmark_bytes(n_samples: int, n_landmarks: int, threads: int) -> int:
    tables = 6 * 8 * _USUAL_LEAVES * n_samples  # distances, and what judging them copies
    nodes = threads * 2 * sharing_bytes(min(n_landmarks, n_samples))
    return streaming_bytes(n_samples, _USUAL_LEAVES) + tables + nodes


def cluster_by_landmarks(
    search: LandmarkSearch, settings: ClusterSettings
) -> tuple[Clustering, np.ndarray, np.ndarray, np.ndarray]:
    """The clustering; the last landmarks, with their similarities; everyone's coordinates."""
    groups = search.find(least_drawn=2 * (settings.max_k or settings.k or 0))
    drawn, similarity = groups.drawn, groups.similarity
    found = Populations(
        groups.sample,
        search.related,
        canonical_order(similarity),
        Splitter(similarity, search.threads),
        len(search.used),
        tuple(search.discounted),
        search.uneven_variants,
    )
    small, records, k = grow_tree(found, settings, groups)

    population = groups.nearest()
    population[drawn] = groups.sample.placed()
    leaves, leaf = np.unique(small.leaf_of, return_inverse=True)
    shaping = np.full(len(population), UNPLACED)
    shaping[drawn] = leaf
    to_leaves = search.measure(shaping).distances()
    coordinates = _coordinates(to_leaves)
    open_to = np.zeros((len(leaves), groups.count), bool)
    open_to[leaf, population[drawn]] = True
    to_leaves[~open_to[:, population]] = np.inf
    leaf_of = leaves[to_leaves.argmin(axis=0)]
    leaf_of[drawn] = small.leaf_of
    tree = replace(small, leaf_of=leaf_of)

    within = _within(groups, population, tree, within_dispersion(similarity, small))
    labels = tree.labels(k)
    if k <= groups.count:
        chosen = groups.joined(_labels_of(population, labels))
    else:
        chosen = search.measure(labels)
        chosen.draw_sample(drawn, similarity)
    return judge(found, settings, tree, records, chosen, within), drawn, similarity, coordinates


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
    for k in range(1, last + 1):
        member = indicators(_labels_of(population, tree.labels(k)), k)
        within[k - 1] = ((sums @ member * member).sum(axis=0) / (2 * size @ member)).sum()
    within[last:] = within[last - 1] + of_landmarks[last:] - of_landmarks[last - 1]
    return within


def _coordinates(to_leaves: np.ndarray) -> np.ndarray:
    """Principal axes of the samples' inner products with the leaves' centres."""
    inner = (to_leaves.mean(axis=0) - to_leaves) / 2
    inner -= inner.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(inner @ inner.T)
    values, vectors = values[::-1][:N_COMPONENTS], vectors[:, ::-1][:, :N_COMPONENTS]
    # An inner product is a coordinate times the centres' own; this leaves the coordinate.
    scale = np.maximum(values * len(inner) / inner.shape[1], 1e-20) ** -0.25
    vectors *= np.sign(vectors[abs(vectors).argmax(axis=0), np.arange(len(values))])
    return inner.T @ (vectors * scale)
