"""The variants that stand for the polygenic background, in groups that are left out in turn."""

from dataclasses import dataclass
from functools import cached_property, partial
from operator import iadd

import numpy as np

from ships_cli.algebra.products import Standardised
from ships_cli.genotypes.runs import evenly
from ships_cli.runtime.parallel import SERIAL, Threads, spans

MOST_GROUPS = 22
MOST_VARIANTS = 100_000
LEAST_FREQUENCY = 0.01
_ROWS_AT_ONCE = 2048
_STRIP = 192  # rows of the matrix that are formed together


def kinship_variants(genotypes: Standardised) -> np.ndarray:
    """Common and mostly called ones, evenly spaced if there are many."""
    frequency, n = genotypes.mean / 2, genotypes.shape[1]
    usable = (genotypes.scale > 0) & (2 * genotypes.counts[:, 3] <= n)
    chosen = np.flatnonzero(usable & (np.minimum(frequency, 1 - frequency) >= LEAST_FREQUENCY))
    return chosen[evenly(len(chosen), MOST_VARIANTS)]


def chromosome_groups(sizes: np.ndarray) -> np.ndarray:
    """Each chromosome's group: its own, or with its neighbours where there are many."""
    if len(sizes) <= MOST_GROUPS:
        return np.arange(len(sizes))
    middles = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    return np.unique((MOST_GROUPS * middles).astype(int), return_inverse=True)[1]


@dataclass(frozen=True)
class Kinship:
    """K = X'X / variants, for standardised genotypes X. `groups` numbers their groups from 0."""

    genotypes: Standardised
    groups: np.ndarray
    threads: Threads = SERIAL

    @cached_property
    def n_groups(self) -> int:
        return int(self.groups.max()) + 1

    def size_without(self, group: int) -> int:
        return int(np.count_nonzero(self.groups != group))

    def times(
        self, weights: np.ndarray, rows: np.ndarray, left_out: np.ndarray | None = None
    ) -> np.ndarray:
        """Each row times K, which has these sample `weights` on both sides, and lacks the group of
        variants that `left_out` names for that row."""
        weights, out = weights.astype(np.float32), np.empty(rows.shape, np.float32)
        by_variant = self.genotypes.times((rows * weights).T)
        if left_out is None:
            by_variant /= len(self.groups)
        else:
            used = self.groups[:, None] != left_out
            by_variant *= used / used.sum(axis=0)
        return np.multiply(self.genotypes.transposed_times(by_variant).T, weights, out)

    @cached_property
    def matrices(self) -> "KinshipMatrices":
        return KinshipMatrices(self.genotypes, self.groups, self.threads)


class KinshipMatrices:
    """X'X, float32 (samples, samples): whole, or without the variants of one group."""

    def __init__(self, genotypes: Standardised, groups: np.ndarray, threads: Threads) -> None:
        self._genotypes, self._groups, self._threads = genotypes, groups, threads
        self._n = genotypes.shape[1]
        self._spans = spans(self._n, _STRIP)
        self._kept: dict[int, list[np.ndarray]] = {}
        self._keeps = False

    def keep_groups(self, memory: float, threads: Threads | None = None) -> int:
        """Form `whole` now, and keep its terms if they fit. Returns the bytes newly taken."""
        if "whole" in vars(self):
            return 0
        size = 2 * self._n * (self._n + _STRIP) * (int(self._groups.max()) + 1)
        self._keeps, self._threads = size <= memory, threads or self._threads
        return self.whole.nbytes + size * self._keeps

    @cached_property
    def whole(self) -> np.ndarray:
        matrix = np.zeros((self._n, self._n), np.float32)
        for group in np.unique(self._groups):
            strips = self._of_group(group, self._threads)
            for span, strip in zip(self._spans, strips, strict=True):
                matrix[span, span.start :] += strip
            if self._keeps:
                self._kept[group] = strips
        for span in self._spans:
            matrix[span.stop :, span] = matrix[span, span.stop :].T
        for strips in self._kept.values():
            self._to_others(matrix, strips)
        return matrix

    def without(self, group: int) -> list[tuple[slice, np.ndarray]]:
        """The upper triangle, in strips: some rows, from their first diagonal element on."""
        whole, strips = self.whole, self._kept.get(group)
        if strips is None:
            strips = self._to_others(whole, self._of_group(group, SERIAL))
        return list(zip(self._spans, strips, strict=True))

    def _to_others(self, whole: np.ndarray, own: list[np.ndarray]) -> list[np.ndarray]:
        """Turn a group's strips into those of all other groups."""
        strips = [whole[span, span.start :] for span in self._spans]
        return list(map(np.subtract, strips, own, own)) if own else strips

    def _of_group(self, group: int, threads: Threads) -> list[np.ndarray]:
        """Empty if the group has no variants."""
        variants, strips = np.flatnonzero(self._groups == group), list[np.ndarray]()
        for run in spans(len(variants), _ROWS_AT_ONCE):
            rows = self._genotypes.rows(variants[run])
            terms = threads.map(partial(_strip, rows), self._spans)
            strips = list(map(iadd, strips, terms) if strips else terms)
        return strips


def _strip(rows: np.ndarray, span: slice) -> np.ndarray:
    return rows[:, span].T @ rows[:, span.start :]
