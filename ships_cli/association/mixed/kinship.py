"""The variants that stand for the polygenic background, in groups that are left out in turn."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import iadd

import numpy as np

from ships_cli.algebra.products import Standardised
from ships_cli.association.whitened import WHOLE_GENOME
from ships_cli.genotypes.runs import evenly
from ships_cli.runtime.parallel import SERIAL, Threads, spans

MOST_GROUPS = 22
MOST_VARIANTS = 100_000
LEAST_FREQUENCY = 0.01
_ROWS_AT_ONCE = 2048
_SUMS = 8  # partial sums of the matrix: a fixed number, so that rounding is too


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

    def times(self, rows: np.ndarray, left_out: np.ndarray | None = None) -> np.ndarray:
        """Each row times K, without the group of variants that `left_out` names for it."""
        left_out = np.full(len(rows), WHOLE_GENOME) if left_out is None else left_out
        used = self.groups[:, None] != left_out
        by_variant = self.genotypes.times(rows.T) * used / used.sum(axis=0)
        return self.genotypes.transposed_times(by_variant).T.astype(np.float32, order="C")

    @cached_property
    def products(self) -> np.ndarray:
        """X'X, as float32 (samples, samples)."""
        parts = filter(len, np.array_split(np.arange(len(self.groups)), _SUMS))
        sums = self.threads.map(lambda part: _total(x.T @ x for x in self.rows(part)), parts)
        return _total(sums)

    def rows(self, variants: np.ndarray) -> Iterator[np.ndarray]:
        return (self.genotypes.rows(variants[run]) for run in spans(len(variants), _ROWS_AT_ONCE))


def _total(terms: Iterator[np.ndarray]) -> np.ndarray:
    return reduce(iadd, terms)
