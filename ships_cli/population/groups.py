"""Sums of distances between samples and groups: all that centroids and evidence need.

1 - allele sharing is a squared Euclidean distance, between genotypes coded as two bits.
"""

import copy
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ships_cli.genotypes.runs import ranks
from ships_cli.kernels.groups import add_moments, find_nearest
from ships_cli.kernels.sharing.submatrix import add_distances
from ships_cli.population.matrices import row_bands
from ships_cli.runtime.parallel import SERIAL, spans

UNPLACED = -1
_TASK_CELLS = 1 << 17


def tables_bytes(n_groups: int, n_samples: int) -> int:
    """The peak of the (groups, samples) and (groups, groups) tables that judging groups needs."""
    return 8 * n_groups * (8 * n_samples + 16 * n_groups)


class Moments(NamedTuple):
    """[a, b] of each is a total over the members of group a, of what row b of `Groups` holds."""

    sums: np.ndarray
    squares: np.ndarray
    squared_sums: np.ndarray
    sums_by_own: np.ndarray  # times the member's distance to its own centre


class Centres(NamedTuple):
    """What `Groups` knows of the groups as wholes."""

    size: np.ndarray
    spread: np.ndarray
    between: np.ndarray
    noise: np.ndarray


class Groups:
    """Groups 0, 1, ... of samples. Moving a sample costs one row of the matrix."""

    _threads = SERIAL  # a matrix has too few samples to share the passes over them

    def __init__(self, similarity: np.ndarray, labels: np.ndarray) -> None:
        self._similarity = similarity
        self.labels = np.full(len(labels), UNPLACED)
        # Groups by samples: the distances from each sample to the members other than itself.
        self.sums = np.zeros((labels.max() + 1, len(labels)))
        self.squares = np.zeros_like(self.sums)
        self.move_to(labels)

    @property
    def labels(self) -> np.ndarray:
        return self._labels

    @labels.setter
    def labels(self, labels: np.ndarray) -> None:
        self._labels = labels
        for derived in "size", "spread", "_own_sums", "own_distance", "closest", "moments":
            self.__dict__.pop(derived, None)

    @property
    def count(self) -> int:
        return len(self.sums)

    @cached_property
    def size(self) -> np.ndarray:
        return np.bincount(self.labels + 1, minlength=self.count + 1)[1:].astype(float)

    def move_to(self, labels: np.ndarray) -> int:
        """Take these labels, and return how many changed. Empty groups are dropped."""
        moved = np.flatnonzero(labels != self.labels)
        for sign, groups in (-1.0, self.labels), (1.0, labels):
            rows = moved[groups[moved] != UNPLACED]
            for band in row_bands(len(rows), len(labels) // 64):
                some = rows[band]
                add_distances(self._similarity, some, groups[some], sign, self.sums, self.squares)
        if len(moved):
            self.labels = labels
            self._drop_empty()
        return len(moved)

    def merge(self, pairs: list[tuple[int, int]]) -> None:
        """No group may be in two pairs."""
        if not pairs:
            return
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
        other.labels = np.append(target, UNPLACED)[self.labels]
        kept = np.unique(target, return_index=True)[1]
        other.sums, other.squares = self.sums[kept], self.squares[kept]
        for group in np.flatnonzero(kept[target] != np.arange(self.count)).tolist():
            other.sums[target[group]] += self.sums[group]
            other.squares[target[group]] += self.squares[group]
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
        """The sum of the samples' values in each group."""
        return np.bincount(self.labels + 1, values, self.count + 1)[1:]

    @cached_property
    def _own_sums(self) -> np.ndarray:
        return self.sums[self.labels, np.arange(len(self.labels))]

    @cached_property
    def spread(self) -> np.ndarray:
        """Each group's variance: half the mean distance between two members."""
        return spread_of(self.size, self.totals(self._own_sums))

    @cached_property
    def own_distance(self) -> np.ndarray:
        """Each sample's distance to the centre of the rest of its group, if it has one."""
        others, spread = self.size - 1, self.spread
        # The mean distance to the others, less their variance. Under two others show none.
        pairs = np.where(others > 1, others * (others - 1), np.inf)
        factor = 1 / np.maximum(others, 1) + 1 / pairs
        variance = np.where(others > 1, spread * others * (others + 1) / pairs, spread)
        variance = np.where(others > 0, variance, -spread)
        return self._own_sums * factor[self.labels] - variance[self.labels]

    def distances(self, samples: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Groups by samples: unbiased distances to the centres, each sample left out of its own."""
        distances, labels = self.sums[:, samples] * (1 / self.size)[:, None], self.labels[samples]
        distances -= self.spread[:, None]
        placed = np.flatnonzero(labels != UNPLACED)
        distances[labels[placed], placed] = self.own_distance[samples][placed]
        return distances

    @cached_property
    def closest(self) -> tuple[np.ndarray, np.ndarray]:
        """The row and the value of the least of each sample's `distances`."""
        found = np.zeros(len(self.labels), np.intp), np.full(len(self.labels), np.inf)
        find_nearest(self.sums, self.size, self.spread, self.own_distance, self.labels, *found)
        return found

    @cached_property
    def moments(self) -> Moments:
        out = np.zeros((self.count, self.count + 1, len(Moments._fields)))
        squares = self.squares if self.squares.size else self.sums  # streamed groups keep none
        own = self.own_distance
        self._threads.run(
            lambda rows: add_moments(self.sums[rows], squares[rows], own, self.labels, out[rows]),
            spans(self.count, max(_TASK_CELLS // len(own), 1)),
        )
        return Moments(*np.ascontiguousarray(out[:, 1:].T))

    def placed(self) -> np.ndarray:
        """The labels, with each unplaced sample at its nearest centre."""
        return np.where(self.labels == UNPLACED, self.closest[0], self.labels)

    def nearest(self) -> np.ndarray:
        """Everyone's nearest centre, with no group left empty."""
        return self.keeping_all(self.closest[0].copy())

    def keeping_all(self, labels: np.ndarray) -> np.ndarray:
        """These labels, except that a group which they would empty keeps its members."""
        while not (filled := np.bincount(labels, minlength=self.count) > 0).all():
            labels = np.where(np.append(filled, True)[self.labels], labels, self.labels)
        return labels

    def between(self) -> np.ndarray:
        """The squared distances between the centres, without bias."""
        return between_centres(self.size, self.spread, self.moments.sums)

    def centres(self) -> Centres:
        return Centres(self.size, self.spread, self.between(), self.noise())

    def joined_centres(self, target: np.ndarray) -> Centres:
        return self.joined(target).centres()

    def noise(self) -> np.ndarray:
        """For each pair of groups, the standard deviation of the inner products of its samples,
        once each sample's level in each block of the matrix is taken out.
        """
        size, (total, squares, levels, _) = self.size, self.moments
        residual = _symmetric(squares - 2 * levels / size + total**2 / np.outer(size, size))
        inside = residual_squares(size, squares.diagonal(), levels.diagonal(), total.diagonal())
        np.fill_diagonal(residual, np.where(size > 3, inside, 0))
        freedom = np.outer(size - 1, size - 1)
        np.fill_diagonal(freedom, np.maximum(size * (size - 3), 0))

        def pooled(table: np.ndarray) -> np.ndarray:
            return 2 * table + (table.diagonal() + table.diagonal()[:, None])

        # A distance holds twice the inner product.
        return np.sqrt(np.maximum(pooled(residual), 0) / np.maximum(pooled(freedom), 1)) / 2


def spread_of(size: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """`Groups.spread`, from each group's sum of distances over its ordered pairs."""
    pairs = size * (size - 1)
    pooled = inside.sum() / max(pairs.sum(), 1)  # stands in for a group of one
    return np.where(pairs > 0, inside / np.maximum(pairs, 1), pooled) / 2


def between_centres(size: np.ndarray, spread: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """`Groups.between`, from the (groups, groups) sums of distances."""
    distance = _symmetric(sums) / np.outer(size, size) - (spread[:, None] + spread)
    np.fill_diagonal(distance, 0)
    return distance


def mutually_nearest(distance: np.ndarray) -> list[tuple[int, int]]:
    """For `Groups.merge`: the pairs at a finite distance of which each is the other's nearest."""
    distance = np.where(np.eye(len(distance), dtype=bool), np.inf, distance)
    nearest = distance.argmin(axis=1).tolist()
    return [
        (a, b) for a, b in enumerate(nearest) if nearest[b] == a < b and distance[a, b] < np.inf
    ]


def _symmetric(table: np.ndarray) -> np.ndarray:
    return (table + table.T) / 2


def sample_levels(sums: np.ndarray) -> np.ndarray:
    """The best fit of level[i] + level[j] to a matrix with these row sums, without its diagonal."""
    n = len(sums)
    return sums / (n - 2) - sums.sum() / (2 * (n - 1) * (n - 2))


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
