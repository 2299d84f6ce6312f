"""Whether two groups differ by more than a cut through one population would."""

from dataclasses import dataclass

import numpy as np

from ships_cli.population.calibrated.thresholds import (
    BEST_CUT,
    CLINE_ERROR,
    HALVED_EVEN_CLINE,
    HALVED_GAUSSIAN,
    NO_GAP,
    SEPARATION_ERROR,
    SMALL_SAMPLE,
    TRACY_WIDOM_SD,
    UNEVEN_LD,
)
from ships_cli.population.groups import Centres, Groups

TINY = 1e-30


def largest_noise(n: np.ndarray | int, noise: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """The largest eigenvalue that noise gives among n samples: the upper edge of the
    Marchenko-Pastur law, for a matrix without its diagonal.

    `noise` is the standard deviation of an inner product, and `spread` the samples' variance.
    """
    return 2 * noise * np.sqrt(n) + n * noise**2 / np.maximum(spread, TINY)


def relative_error(n: float) -> float:
    """The standard deviation of that eigenvalue, as a share of it."""
    return TRACY_WIDOM_SD * n ** (-2 / 3)


@dataclass(frozen=True)
class Evidence:
    """Symmetric (groups, groups) tables. Each pair is judged on its own samples alone."""

    distance: np.ndarray  # squared, between the centres, without bias
    spread: np.ndarray  # the variance within the two
    noise: np.ndarray  # the standard deviation of their residual inner products
    chance: np.ndarray  # the between-group sum of squares that one population can give
    ratio: np.ndarray  # the sum of squares found, over that

    @classmethod
    def of(cls, centres: Centres, n_snps: int | None = None) -> "Evidence":
        size, variance, distance, noise = centres
        n, squares = size[:, None] + size, size * variance
        spread = np.maximum((squares[:, None] + squares) / n, TINY)
        if n_snps:
            # A few samples can show less noise than so many SNPs must give. Copies of a clone
            # differ by so few errors that noise is at least one call that two of them share.
            noise = np.maximum(noise, np.maximum(spread / np.sqrt(2 * n_snps), 1 / (2 * n_snps)))
        chance = largest_noise(n, noise, spread) * (BEST_CUT + SMALL_SAMPLE / n) + TINY
        return cls(distance, spread, noise, chance, distance * np.outer(size, size) / n / chance)

    @property
    def loci(self) -> np.ndarray:
        """The number of independent loci that would give this noise."""
        return (self.spread / np.maximum(self.noise, TINY)) ** 2


@dataclass(frozen=True)
class Pairs:
    """The evidence, and whether there is a gap: two clouds, and not one long one."""

    evidence: Evidence
    evidence_needed: np.ndarray
    separation: np.ndarray  # leave-one-out d'
    separation_needed: np.ndarray
    by_haplotypes: np.ndarray  # the evidence that a cut along the longest haplotypes can have

    @classmethod
    def of(
        cls, groups: Groups, n_snps: int | None = None, beyond: np.ndarray | None = None
    ) -> "Pairs":
        """`beyond` has the distances from the groups' centres (rows) to those of other groups."""
        evidence, found = Evidence.of(groups.centres(), n_snps), separation(groups)
        n = groups.size[:, None] + groups.size
        root = np.sqrt(n)
        needed = HALVED_GAUSSIAN + SEPARATION_ERROR / root
        strict = np.maximum(HALVED_GAUSSIAN + CLINE_ERROR / root, HALVED_EVEN_CLINE)
        to_all = evidence.distance if beyond is None else np.hstack([evidence.distance, beyond])
        in_line = _in_line(to_all, np.triu((found > needed) & (found < strict)))
        # `chance` takes all stretches of the genome to be alike. A cut can follow the longest
        # haplotypes instead, if samples are many beside them, but such a cut leaves no gap.
        by_ld = evidence.noise**2 / evidence.spread - (evidence.spread / n_snps if n_snps else 0)
        uneven = 1 + UNEVEN_LD * n * by_ld.clip(0) / evidence.chance
        bar = np.maximum(np.where(found < NO_GAP, uneven, 1), _among_several(evidence.ratio))
        return cls(evidence, bar, found, np.where(in_line, strict, needed), uneven)

    def distinct(self, least: np.ndarray | float = 1.0) -> np.ndarray:
        """Whether both tests are passed, with evidence above `least` too."""
        enough = self.evidence.ratio > np.maximum(self.evidence_needed, least)
        return enough & (self.separation > self.separation_needed)


def picking_gain(m: np.ndarray | int) -> np.ndarray:
    """How much more evidence chance gives to each of m pieces of one population than to each of
    two. It grows as the root of log(e m): the choices that were made for each member."""
    return np.sqrt(np.log(np.e * m) / np.log(2 * np.e))


def _among_several(ratio: np.ndarray) -> np.ndarray:
    """The ratio that each pair needs: 1, or more among several groups that are hardly distinct."""
    others = np.where(np.eye(len(ratio), dtype=bool), np.inf, ratio)
    bars = picking_gain(np.arange(2, len(ratio) + 2))
    own = np.where(np.sort(others, axis=1) < bars, bars, 1).max(axis=1)
    return np.minimum(own[:, None], own)


def _in_line(distance: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """Whether the line through two centres leads on to a third, as it does along a cline."""
    found = np.zeros_like(asked)
    for a in np.flatnonzero(asked.any(axis=1)):
        others = np.flatnonzero(asked[a])
        length = np.maximum(distance[a, others, None], TINY)
        along = (distance[a] - distance[others]) ** 2 / (4 * length)
        from_middle = (distance[a] + distance[others]) / 2 - length / 4
        # Well beyond the nearer centre, and within 60 degrees of the line.
        found[a, others] = ((along > length) & (along > from_middle / 4)).any(axis=1)
    return found | found.T


def separation(groups: Groups) -> np.ndarray:
    """The distance between two groups along the line through their centres, in pooled SDs."""
    # [a, b]: how much farther the members of a are from b than from their own centre.
    size, own, moments = groups.size, groups.own_distance, groups.moments
    total = moments.sums / size - groups.totals(own)[:, None]
    squares = (moments.squared_sums / size - 2 * moments.sums_by_own) / size
    squares += groups.totals(own**2)[:, None]
    scatter = np.maximum(squares - total**2 / size[:, None], TINY)
    mean = total / size[:, None] - groups.spread
    np.fill_diagonal(mean, 0)
    return (mean + mean.T) / np.sqrt(
        (scatter + scatter.T) / np.maximum(size[:, None] + size - 2, 1)
    )
