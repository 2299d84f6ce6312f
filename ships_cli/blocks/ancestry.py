"""Axes of ancestry, which put LD between SNPs however far apart they are.

They are the patterns among the samples that both ends of a chromosome show. Its own LD, an
inversion or a sweep shows at one end only, so is never taken for ancestry.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ships_cli.algebra.eigen import leading_eigenpairs
from ships_cli.algebra.products import standardise
from ships_cli.blocks.band_width import chromosome_lengths
from ships_cli.genotypes.map_order import Chromosome
from ships_cli.genotypes.runs import evenly
from ships_cli.genotypes.tallies import minor_copies
from ships_cli.genotypes.view import Genotypes

_MOST_AXES = 16
_END_SNPS, _FEWEST_END_SNPS = 256, 16  # sampled from the first third, and from the last
_LEAST_COPIES = 5  # of an allele: fewer mark individuals, not populations
_LANCZOS_STEPS = 3
_LEAST_MEAN_R2 = 1e-4  # beyond chance: ancestry explains 1% of a typical SNP's variance
_LEAST_AGREEMENT, _CERTAIN_AGREEMENT = 0.5, 0.9  # the correlation of an axis between the two ends
_NEGLIGIBLE_INFLATION = 1.2
# A chromosome this long finds its own axes, and shorter ones share those of the whole input.
_LONG_BP, _LONG_SNPS = 10_000_000, 100
# Ends this close, or this alike, may be linked, if their SNPs have proxies as under real LD.
_LINKED_BP, _PROXY_LAGS, _PROXY_R2 = 250_000, 8, 0.4


class Axes(NamedTuple):
    """`scores` are orthonormal (samples, k), and k is 0 in one population.

    Relatives and clones that they miss raise the r² of unlinked SNPs `inflation` times.
    """

    scores: np.ndarray
    inflation: float = 1.0


@dataclass(frozen=True)
class RunAxes:
    """An `Ancestry`: `axes` for each run of SNPs between `edges`.

    `samples` are the columns that they cover, rising.
    """

    samples: np.ndarray
    edges: np.ndarray
    axes: list[Axes]

    @property
    def n_axes(self) -> int:
        return max(axes.scores.shape[1] for axes in self.axes)

    @property
    def inflation(self) -> np.ndarray:
        return np.repeat([axes.inflation for axes in self.axes], np.diff(self.edges))

    def loadings(self, snps: slice, calls: np.ndarray) -> np.ndarray:
        found, n = np.zeros((len(calls), self.n_axes)), len(self.samples)
        ends = (self.edges - snps.start).clip(0, len(calls)).tolist()
        for (start, stop), (axes, _) in zip(pairwise(ends), self.axes, strict=True):
            if start == stop or not axes.size:
                continue
            some = calls[start:stop]
            some = some if n == calls.shape[1] else some.take(self.samples, axis=1)
            x = standardise(Genotypes.from_calls(some))
            called = np.maximum(n - x.counts[:, 3], 1)
            found[start:stop, : axes.shape[1]] = x.times(axes) / np.sqrt(called)[:, None]
        return found


@dataclass(frozen=True)
class KnownLoadings:
    """An `Ancestry` for resampled individuals: each SNP keeps its row of (SNPs, k) `known`."""

    known: np.ndarray
    inflation: np.ndarray

    @property
    def n_axes(self) -> int:
        return self.known.shape[1]

    def loadings(self, snps: slice, calls: np.ndarray) -> np.ndarray:
        return self.known[snps]


@dataclass(frozen=True)
class AncestrySource:
    """The `samples` to find axes in, and the axes of the whole input if a chromosome needs them."""

    samples: np.ndarray
    shared: Axes

    @classmethod
    def of(cls, genome: Chromosome, samples: np.ndarray) -> "AncestrySource":
        needed = not _is_long(genome).all()
        return cls(samples, _shown_by_both_ends(genome, samples) if needed else Axes(np.empty(0)))

    def axes_of(self, chromosome: Chromosome) -> RunAxes:
        own = _is_long(chromosome)
        firsts = np.flatnonzero(own | np.append(True, own[:-1])).tolist()
        axes = [
            _shown_by_both_ends(chromosome.take_chromosomes(index, index + 1), self.samples)
            if own[index]
            else self.shared
            for index in firsts
        ]
        return RunAxes(self.samples, chromosome.edges[[*firsts, -1]], axes)


def _is_long(chromosome: Chromosome) -> np.ndarray:
    return (chromosome_lengths(chromosome) >= _LONG_BP) & (np.diff(chromosome.edges) >= _LONG_SNPS)


def _shown_by_both_ends(chromosome: Chromosome, samples: np.ndarray) -> Axes:
    n_snps, n = len(chromosome.positions), len(samples)
    third, none = n_snps // 3, Axes(np.empty((n, 0)))
    count = min(_MOST_AXES, int(np.sqrt(n) * 2 / 3))  # with more, the ends would agree by chance
    if third < _FEWEST_END_SNPS or n < 2 * _LEAST_COPIES:
        return none
    near = evenly(third, _END_SNPS)
    calls = chromosome.genotypes.take(np.append(near, near + n_snps - third), samples).read()
    x = standardise(Genotypes.from_calls(calls))
    copies = minor_copies(x.counts)
    usable = (copies >= _LEAST_COPIES) & (x.scale > 0)
    rows = x.rows(np.flatnonzero(usable)) / np.float32(np.sqrt(n))
    first, last = np.split(rows, [usable[: len(near)].sum()])
    if min(len(first), len(last)) < _FEWEST_END_SNPS:
        return none
    mean_r2 = np.square(first @ last.T).mean()
    if mean_r2 < 1 / (n - 1) + _LEAST_MEAN_R2:
        return none
    if _ends_may_be_linked(chromosome, mean_r2) and _have_proxies(rows[copies[usable] >= n / 5]):
        return none
    scores = _agreed(_components(first, count), _components(last, count))
    basis = scores.astype(np.float32)
    first, last = (end - end @ basis @ basis.T for end in (first, last))
    left_over = np.square(first).sum() * np.square(last).sum()
    residual_r2 = float(np.square(first @ last.T).sum() / max(left_over, 1e-9))
    inflation = residual_r2 * (n - 1 - scores.shape[1])
    return Axes(scores, inflation if inflation > _NEGLIGIBLE_INFLATION else 1.0)


def _agreed(first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """The canonical variates of two sets of components, where they correlate beyond chance."""
    on_first, agreement, on_last = np.linalg.svd(first.T @ last, full_matrices=False)
    by_chance = 2 * (np.sqrt(len(agreement)) + 1) / np.sqrt(len(first))
    real = agreement > np.clip(by_chance, _LEAST_AGREEMENT, _CERTAIN_AGREEMENT)
    return ((first @ on_first + last @ on_last.T) / np.sqrt(2 + 2 * agreement))[:, real]


def _components(rows: np.ndarray, count: int) -> np.ndarray:
    start = np.cos(np.arange(len(rows) * count, dtype=float) ** 2).reshape(-1, count)
    return leading_eigenpairs(
        lambda block: rows.T @ (rows @ block),
        rows.T @ start.astype(np.float32),
        count,
        max_steps=_LANCZOS_STEPS,
    )[1]


def _ends_may_be_linked(chromosome: Chromosome, mean_r2: float) -> bool:
    positions, third = chromosome.positions, len(chromosome.positions) // 3
    inner = np.array([third - 1, len(positions) - third])
    if np.ptp(chromosome.edges.searchsorted(inner, "right")) or _is_long(chromosome).all():
        return False
    unmapped = third > _END_SNPS and positions[-1] == len(positions)  # as an array is
    return mean_r2 > _PROXY_R2 or (not unmapped and np.ptp(positions[inner]) < _LINKED_BP)


def _have_proxies(rows: np.ndarray) -> bool:
    """`rows` are common SNPs in map order, centred and of unit length."""
    r2 = np.tril(np.triu(np.square(rows @ rows.T), 1), _PROXY_LAGS)
    return len(rows) > 1 and bool((r2 + r2.T).max(axis=1).mean() > _PROXY_R2)
