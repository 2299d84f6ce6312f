"""Place samples by their distances to the centres of clusters."""

from dataclasses import dataclass

import numpy as np

from ships_cli.population.groups import Groups
from ships_cli.population.matrices import indicators, row_bands


@dataclass(frozen=True)
class Centroids:
    """Clusters 0, 1, ... of reference samples, none empty. A reference labelled -1 is in none."""

    labels: np.ndarray
    spread: np.ndarray  # half the mean distance between two members of each cluster
    reference_distances: np.ndarray  # references by clusters, each left out of its own

    @classmethod
    def fit(cls, similarity: np.ndarray, labels: np.ndarray) -> "Centroids":
        groups = Groups(similarity, labels)
        return cls(groups.labels, groups.spread, groups.distances().T)

    def distances(self, similarity: np.ndarray) -> np.ndarray:
        """New samples by clusters, from their similarities (rows) to the references (columns)."""
        member = indicators(self.labels, len(self.spread))
        sums = np.empty((len(similarity), len(self.spread)))
        for band in row_bands(*similarity.shape):
            sums[band] = (1 - similarity[band]) @ member
        return sums / member.sum(axis=0) - self.spread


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
