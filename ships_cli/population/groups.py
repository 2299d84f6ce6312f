"""Sums of distances between samples and groups: all that centroids and evidence need.

1 - allele sharing is a squared Euclidean distance, between genotypes coded as two bits.
"""

import copy
from typing import Self

import numpy as np

from ships_cli.genotypes.runs import edges_of, ranks
from ships_cli.kernels.sharing.submatrix import add_by_label, add_distances
from ships_cli.population.matrices import row_bands

UNPLACED = -1


def tables_bytes(n_groups: int, n_samples: int) -> int:
    """The peak of the (groups, samples) and (groups, groups) tables that judging groups needs."""
    return 8 * n_groups * (8 * n_samples + 16 * n_groups)


class Groups:
    """Groups 0, 1, ... of samples. Moving a sample costs one row of the matrix."""

    def __init__(self, similarity: np.ndarray, labels: np.ndarray) -> None:
        self._similarity = similarity
        self.labels = np.full(len(labels), UNPLACED)
        # Groups by samples: the distances from each sample to the members other than itself.
        self.sums = np.zeros((labels.max() + 1, len(labels)))
        self.squares = np.zeros_like(self.sums)
        self.move_to(labels)

    @property
    def count(self) -> int:
        return len(self.sums)

    @property
    def size(self) -> np.ndarray:
        return np.bincount(self.labels + 1, minlength=self.count + 1)[1:].astype(float)

    def move_to(self, labels: np.ndarray) -> int:
        """Take these labels, and return how many changed. Empty groups are dropped."""
        moved = labels != self.labels
        for sign, groups in (-1.0, self.labels), (1.0, labels):
            rows = np.flatnonzero(moved & (groups != UNPLACED))
            for band in row_bands(len(rows), len(labels) // 64):
                some = rows[band]
                add_distances(self._similarity, some, groups[some], sign, self.sums, self.squares)
        self.labels = labels
        self._drop_empty()
        return int(moved.sum())

    def merge(self, pairs: list[tuple[int, int]]) -> None:
        """No group may be in two pairs."""
        target = np.append(np.arange(self.count), UNPLACED)
        for kept, gone in pairs:
            self.sums[kept] += self.sums[gone]
            self.squares[kept] += self.squares[gone]
            target[gone] = kept
        self.labels = target[self.labels]
        self._drop_empty()

    def dissolve(self, gone: np.ndarray) -> None:
        """The members of the groups in this mask become unplaced."""
        self.labels = np.where(np.append(gone, True)[self.labels], UNPLACED, self.labels)
        self._drop_empty()

    def joined(self, target: np.ndarray) -> Self:
        """A copy, with each group put into the one that `target` gives it."""
        other = copy.copy(self)
        order, starts = np.argsort(target, kind="stable"), edges_of(np.bincount(target))[:-1]
        other.labels = np.append(target, UNPLACED)[self.labels]
        other.sums, other.squares = (
            np.array([table[some].sum(axis=0) for some in np.split(order, starts[1:])])
            for table in (self.sums, self.squares)
        )
        return other

    def draw(self, order: np.ndarray, count: int, least: int = 0) -> np.ndarray:
        """`count` of the samples in `order`, equally many of each group as far as its size allows.

        There are more if that is needed for each group to have `least`.
        """
        labels, turn = self.placed()[order], np.empty(len(order), np.intp)
        turn[np.argsort(labels, kind="stable")] = ranks(np.bincount(labels))
        return order[np.argsort(turn, kind="stable")[: max(count, np.count_nonzero(turn < least))]]

    def _drop_empty(self) -> None:
        used = self.size > 0
        if not used.all():
            self.sums, self.squares = self.sums[used], self.squares[used]
            self.labels = np.append(used.cumsum() - 1, UNPLACED)[self.labels]

    def totals(self, values: np.ndarray) -> np.ndarray:
        """[a, b] is the sum of values[b, i] over the members i of group a."""
        totals = np.zeros((len(values), self.count + 1))
        add_by_label(np.ascontiguousarray(values, np.float64), self.labels + 1, totals)
        return totals[:, 1:].T

    def own(self, values: np.ndarray) -> np.ndarray:
        """Each sample's entry for its own group; meaningless where it has none."""
        return values[self.labels, np.arange(len(self.labels))]

    @property
    def spread(self) -> np.ndarray:
        """Each group's variance: half the mean distance between two members."""
        size = self.size
        inside, pairs = self.totals(self.own(self.sums)[None])[:, 0], size * (size - 1)
        pooled = inside.sum() / max(pairs.sum(), 1)  # stands in for a group of one
        return np.where(pairs > 0, inside / np.maximum(pairs, 1), pooled) / 2

    def distances(self) -> np.ndarray:
        """Groups by samples: unbiased distances to the centres, each sample left out of its own."""
        size, spread = self.size, self.spread
        distances = self.sums * (1 / size)[:, None]
        distances -= spread[:, None]
        placed = np.flatnonzero(self.labels != UNPLACED)
        group = self.labels[placed]
        others, own = size[group] - 1, self.sums[group, placed]
        rest = spread[group] * others * (others + 1) - own
        rest = np.where(others > 1, rest / np.maximum(others * (others - 1), 1), spread[group])
        distances[group, placed] = np.where(others > 0, own / np.maximum(others, 1) - rest, rest)
        return distances

    def placed(self) -> np.ndarray:
        """The labels, with each unplaced sample at its nearest centre."""
        labels = self.labels.copy()
        rest = np.flatnonzero(labels == UNPLACED)
        labels[rest] = (self.sums[:, rest].T / self.size - self.spread).argmin(axis=1)
        return labels

    def nearest(self) -> np.ndarray:
        """Everyone's nearest centre, with no group left empty."""
        return self.keeping_all(self.distances().argmin(axis=0))

    def keeping_all(self, labels: np.ndarray) -> np.ndarray:
        """These labels, except that a group which they would empty keeps its members."""
        while not (filled := np.bincount(labels, minlength=self.count) > 0).all():
            labels = np.where(np.append(filled, True)[self.labels], labels, self.labels)
        return labels

    def between(self) -> np.ndarray:
        """The squared distances between the centres, without bias."""
        size, spread = self.size, self.spread
        mean = _symmetric(self.totals(self.sums)) / np.outer(size, size)
        distance = mean - (spread[:, None] + spread)
        np.fill_diagonal(distance, 0)
        return distance

    def noise(self) -> np.ndarray:
        """For each pair of groups, the standard deviation of the inner products of its samples,
        once each sample's level in each block of the matrix is taken out.
        """
        size = self.size
        total, squares, levels = map(self.totals, (self.sums, self.squares, self.sums**2))
        residual = _symmetric(squares - 2 * levels / size + total**2 / np.outer(size, size))
        inside = residual_squares(size, squares.diagonal(), levels.diagonal(), total.diagonal())
        np.fill_diagonal(residual, np.where(size > 3, inside, 0))
        freedom = np.outer(size - 1, size - 1)
        np.fill_diagonal(freedom, np.maximum(size * (size - 3), 0))

        def pooled(table: np.ndarray) -> np.ndarray:
            return 2 * table + (table.diagonal() + table.diagonal()[:, None])

        # A distance holds twice the inner product.
        return np.sqrt(np.maximum(pooled(residual), 0) / np.maximum(pooled(freedom), 1)) / 2


def mutually_nearest(distance: np.ndarray) -> list[tuple[int, int]]:
    """For `Groups.merge`: the pairs at a finite distance of which each is the other's nearest."""
    distance = np.where(np.eye(len(distance), dtype=bool), np.inf, distance)
    nearest = distance.argmin(axis=1).tolist()
    return [
        (a, b) for a, b in enumerate(nearest) if nearest[b] == a < b and distance[a, b] < np.inf
    ]


def _symmetric(table: np.ndarray) -> np.ndarray:
    return (table + table.T) / 2


def residual_squares(
    n: np.ndarray | int, squares: np.ndarray, levels: np.ndarray, total: np.ndarray
) -> np.ndarray:
    """What a level for each of n samples leaves of the squares of their distances.

    `levels` is the sum of the squared row sums; the diagonal is in none of the sums.
    """
    return squares - 2 * levels / np.maximum(n - 2, 1) + total**2 / np.maximum((n - 1) * (n - 2), 1)


def connected(linked: np.ndarray) -> np.ndarray:
    """A label from 0 for each group, the same along chains of a symmetric (groups, groups) mask."""
    labels = np.arange(len(linked))
    while ((lowest := np.where(linked, labels, labels[:, None]).min(axis=1)) < labels).any():
        labels = np.minimum(labels, lowest)
    return np.unique(labels, return_inverse=True)[1]
