"""Distances from samples to the centres of clusters, from pairwise similarities alone.

1 - allele sharing is a squared Euclidean distance (between genotypes coded as two bits), so the
distance to a centre is the mean distance to the members less half the mean distance among them.
"""

from dataclasses import dataclass

import numpy as np

from ships_cli.population.matrices import indicators, row_bands


def _distance_sums(similarity: np.ndarray, member: np.ndarray) -> np.ndarray:
    sums = np.empty((len(similarity), member.shape[1]))
    for band in row_bands(*similarity.shape):
        sums[band] = (1 - similarity[band]) @ member
    return sums


@dataclass(frozen=True)
class Centroids:
    """Clusters 0, 1, ... of reference samples. A reference labelled -1 shapes no cluster."""

    labels: np.ndarray
    spread: np.ndarray  # half the mean distance between two members of each cluster
    reference_distances: np.ndarray  # references by clusters, each left out of its own

    @classmethod
    def fit(cls, similarity: np.ndarray, labels: np.ndarray) -> "Centroids":
        member = indicators(labels, labels.max() + 1)
        sums = _distance_sums(similarity, member) - (1 - similarity.diagonal()[:, None]) * member
        size = member.sum(axis=0, dtype=np.float64)
        inside = (sums * member).sum(axis=0)
        pairs = size * (size - 1)
        pooled = inside.sum() / max(2 * pairs.sum(), 1)  # stands in where there is no pair
        spread = np.where(pairs > 0, inside / np.maximum(2 * pairs, 1), pooled)
        others = size - member
        others_pairs = others * (others - 1)
        others_spread = np.where(
            others_pairs > 0, (inside - 2 * sums * member) / np.maximum(2 * others_pairs, 1), spread
        )
        mean = np.where(others > 0, sums / np.maximum(others, 1), spread)
        return cls(labels, spread, mean - others_spread)

    def distances(self, similarity: np.ndarray) -> np.ndarray:
        """New samples by clusters, from their similarities (rows) to the references (columns)."""
        member = indicators(self.labels, len(self.spread))
        return _distance_sums(similarity, member) / member.sum(axis=0) - self.spread


def runners_up(distances: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nearest other cluster (-1 if none), and the margin to it.

    The margin is 1 for a typical member of a cluster, and 0 midway between the two centres.
    """
    n, k = distances.shape
    if k == 1:
        return np.full(n, -1), np.full(n, np.nan)
    everyone = np.arange(n)
    lead = distances - distances[everyone, labels, None]
    member = indicators(labels, k)
    typical = member.T @ lead / member.sum(axis=0)[:, None]
    typical = np.maximum((typical + typical.T) / 2, np.finfo(np.float32).tiny)
    lead[everyone, labels] = np.inf
    second = lead.argmin(axis=1)
    return second, lead[everyone, second] / typical[labels, second]
