"""Whether two groups are two populations. docs/populations.md gives the reason for each number."""

from dataclasses import dataclass

import numpy as np

from ships_cli.population.groups import Groups

TINY = 1e-30
# The best cut of pure noise reaches this share of the noise edge (Parisi's constant) ...
_BEST_CUT = 0.763
# ... and among n samples, less than once in a thousand, this many n-ths more.
_SMALL_SAMPLE = 6.0
# Kinship is not independent noise, and lifts the best cut. Half an edge is allowed where
# relatedness scatters by what second cousins share; more in step with its variance, up to a limit.
_COUSIN_SPREAD = 1 / 32
_MOST_ALLOWANCE = 3.0
_PLAINLY_APART = 15.0  # a d' that no web of kinship gives
# The d' of one cloud and of an even cline, cut in two, and margins to divide by the root of n.
_HALVED_GAUSSIAN = 2.65
_HALVED_EVEN_CLINE = 3.46
_SEPARATION_ERROR = 3.0
_CLINE_ERROR = 11.0  # along a known axis the cloud is likely, and a cut fitted to it looks sharp
# So few samples beside so many more, and no more alike than this, can be one extended family.
FAMILY_SIZE = 8
_FAMILY_RATIO = 4
_FAMILY_RELATEDNESS = 2 * 0.088


def noise_edge(n: np.ndarray | int, noise: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """The largest eigenvalue that noise gives among n samples (Marchenko-Pastur, no diagonal).

    `noise` is the standard deviation of an inner product, and `spread` the samples' variance.
    """
    return 2 * noise * np.sqrt(n) + n * noise**2 / np.maximum(spread, TINY)


@dataclass(frozen=True)
class Pairs:
    """Symmetric tables over all pairs of groups, each judged on its own samples alone."""

    distance: np.ndarray  # squared, between the centres, without bias
    spread: np.ndarray  # the variance within the two
    chance: np.ndarray  # the between-group sum of squares that one population can give
    evidence: np.ndarray  # the sum of squares found, over that
    separation: np.ndarray  # leave-one-out d'
    separation_needed: np.ndarray

    @classmethod
    def of(cls, groups: Groups, n_snps: int | None, beyond: np.ndarray | None = None) -> "Pairs":
        """`beyond` has the distances from the groups' centres (rows) to those of other groups."""
        size, own_spread = groups.size, groups.spread
        n, product = size[:, None] + size, np.outer(size, size)
        distance = groups.between()
        spread = np.maximum(((size * own_spread)[:, None] + size * own_spread) / n, TINY)
        noise, separation = groups.noise(), _separation(groups)

        # Where samples outnumber SNPs, a cut can follow single SNPs: their noise counts too.
        sampling = 1 / (n_snps + len(groups.labels)) if n_snps else 0
        kinship_variance = np.maximum((noise / spread) ** 2 - sampling, 0)
        allowance = np.minimum(kinship_variance / (2 * _COUSIN_SPREAD**2), _MOST_ALLOWANCE)
        allowance[separation > _PLAINLY_APART] = 0
        chance = noise_edge(n, noise, spread) * (_BEST_CUT + _SMALL_SAMPLE / n + allowance)

        smaller = np.minimum(size[:, None], size)
        family = (smaller < FAMILY_SIZE) & (n - smaller > _FAMILY_RATIO * smaller)
        chance = np.maximum(chance, family * _FAMILY_RELATEDNESS * spread * product / n) + TINY
        needed = _HALVED_GAUSSIAN + _SEPARATION_ERROR / np.sqrt(n)
        strict = np.maximum(_HALVED_GAUSSIAN + _CLINE_ERROR / np.sqrt(n), _HALVED_EVEN_CLINE)
        in_doubt = (separation > needed) & (separation < strict)
        to_all = distance if beyond is None else np.hstack([distance, beyond])
        needed = np.where(_in_line(to_all, in_doubt), strict, needed)
        return cls(distance, spread, chance, distance * product / n / chance, separation, needed)

    @property
    def distinct(self) -> np.ndarray:
        return (self.evidence > 1) & (self.separation > self.separation_needed)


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
    return found


def _separation(groups: Groups) -> np.ndarray:
    """The distance between two groups along the line through their centres, in pooled SDs."""
    size, to_centres = groups.size, groups.distances()
    lead = to_centres - groups.own(to_centres)
    mean = groups.totals(lead) / size[:, None]
    scatter = np.maximum(groups.totals(lead**2) - size[:, None] * mean**2, TINY)
    return (mean + mean.T) / np.sqrt(
        (scatter + scatter.T) / np.maximum(size[:, None] + size - 2, 1)
    )
