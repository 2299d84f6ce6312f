"""What sets a family apart from a population, both of which are groups beyond chance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ships_cli.algebra.kinship.homozygosity import thinly_covered
from ships_cli.algebra.sharing import allele_sharing
from ships_cli.genotypes.tallies import (
    allele_frequencies,
    tally_calls,
    tally_columns,
    tally_samples,
)
from ships_cli.genotypes.view import Genotypes
from ships_cli.population.calibrated.evidence import Evidence
from ships_cli.population.calibrated.thresholds import (
    FAMILY_DISTANCE,
    FAMILY_SHARE,
    LOW_HETEROZYGOSITY,
    MINOR_FAMILY,
    SIGNIFICANT,
    STRONG_SIZE,
)
from ships_cli.population.completion import fill_unknown
from ships_cli.population.groups import UNPLACED, Groups
from ships_cli.runtime.parallel import Threads

HALVED_SAMPLES = 768  # compared on each half of the genome
_STRETCHES = 8  # dealt to the halves in turn: so long that LD hardly joins them


def low_coverage(genotypes: Genotypes, unrelated: np.ndarray, threads: Threads) -> np.ndarray:
    """A mask of the samples with few heterozygous calls: very few, or fewer than is usual and
    clearly more missing ones than the best-called quarter has.

    A small population has few too. So enough `unrelated` samples must be like that, or else a
    sample's missing calls must imply its loss.
    """
    heterozygous, missing = tally_samples(genotypes, threads)
    best, called = np.quantile(missing, 0.25), genotypes.n_variants - missing
    own = heterozygous / called.clip(1)
    lacking = missing > 2 * best + SIGNIFICANT * np.sqrt(best + 1)
    poor = own < np.where(lacking, 1, LOW_HETEROZYGOSITY) * np.median(own)
    if np.count_nonzero(poor & unrelated) >= STRONG_SIZE:
        return np.asarray(poor)
    return thinly_covered(poor * (1 - own / (np.median(own) or 1)), called) & lacking


def unrelated_distances(genotypes: Genotypes, threads: Threads) -> np.ndarray:
    """Each sample's distance to an unrelated one of its population, from its own heterozygosity.

    Unrelated genotypes differ by 4pq(1 - pq) alleles, and 2pq of genotypes are heterozygous.
    """

    def count(span: slice) -> tuple[np.ndarray, np.ndarray]:
        calls = genotypes.read(span)
        return tally_columns(calls), allele_frequencies(tally_calls(calls))

    by_sample, frequencies = zip(*threads.map(count, genotypes.spans(threads.count)), strict=True)
    heterozygous, missing = np.sum(by_sample, axis=0)
    pq = np.concatenate(frequencies) * (1 - np.concatenate(frequencies))
    factor = 1 - pq @ pq / pq.sum() if pq.any() else 1
    return factor * heterozygous / np.maximum(genotypes.n_variants - missing, 1)


@dataclass(frozen=True)
class MatrixKinship:
    """Without genotypes, LD cannot be told from kinship. Scatter counts as kinship only where it
    exceeds that of so many unlinked SNPs by as much as fourth-degree relatives are alike."""

    n_snps: int | None

    def variance(self, groups: Groups, evidence: Evidence) -> np.ndarray:
        sampling = 1 / self.n_snps if self.n_snps else 0
        return np.maximum(1 / evidence.loci - sampling - FAMILY_DISTANCE**2, 0)

    def expected_spread(self, groups: Groups) -> np.ndarray:
        return np.zeros(groups.count)


@dataclass(frozen=True)
class GenomeKinship:
    """Chance likeness, from LD or few SNPs, differs between two halves of the genome. Kinship is
    the likeness on which they agree."""

    n_snps: int
    genotypes: Genotypes  # some of them, in map order
    drawn: np.ndarray  # the samples to compare
    unrelated_distance: np.ndarray  # for each sample; NaN where it was not measured
    threads: Threads

    @cached_property
    def _sum_and_difference(self) -> tuple[np.ndarray, np.ndarray]:
        p = self.genotypes.n_variants
        in_first = np.arange(p) * _STRETCHES // p % 2 == 0
        halves = [
            allele_sharing(self.genotypes.take(half, self.drawn), self.threads)
            for half in (in_first, ~in_first if p > 1 else in_first)
        ]
        for half in halves:
            fill_unknown(half)
        return (halves[0] + halves[1]) / 2, 1 + (halves[0] - halves[1]) / 2

    def variance(self, groups: Groups, evidence: Evidence) -> np.ndarray:
        """(groups, groups): the covariance of the halves' residual relatedness, in each pair."""
        labels, table = groups.labels[self.drawn], np.zeros_like(evidence.spread)
        met = np.unique(labels[labels != UNPLACED])
        if len(met):
            both, apart = (Groups(matrix, labels).noise() for matrix in self._sum_and_difference)
            table[np.ix_(met, met)] = np.maximum(both**2 - apart**2, 0)
        return table / evidence.spread**2

    def expected_spread(self, groups: Groups) -> np.ndarray:
        """Each group's variance, if its members were unrelated. Near 0 for inbred lines."""
        known = ~np.isnan(self.unrelated_distance)
        total, count = groups.totals(np.nan_to_num(self.unrelated_distance)), groups.totals(known)
        return total / np.maximum(count, 1) / 2


Kinship = MatrixKinship | GenomeKinship


def by_lost_diversity(groups: Groups, kinship: Kinship) -> np.ndarray:
    """[a, b]: how much of the distance between them comes from a's members being like each other.

    Taken singly, a family's members are like any of their population, and as heterozygous, so for
    them it is all. Drift takes heterozygosity along with diversity.
    """
    spread, expected = groups.spread, kinship.expected_spread(groups)
    return spread - spread[:, None] - np.maximum(expected - expected[:, None], 0)


def minor_families(groups: Groups, evidence: Evidence, lost: np.ndarray) -> np.ndarray:
    """A mask of the groups that are a small family within the nearest larger one.

    `lost` is `by_lost_diversity`. Beside some far and diverse group, any population loses much.
    """
    size, own = groups.size, np.arange(groups.count)
    home = np.where(size[:, None] < size, evidence.distance, np.inf).argmin(axis=1)
    distance = evidence.distance[own, home]
    return np.asarray(
        (lost[own, home] > FAMILY_SHARE * distance)
        & (distance > FAMILY_DISTANCE * evidence.spread[own, home])
        & (size < MINOR_FAMILY * size[home])
    )
