"""How many sources the genotypes support.

Mixtures of K sources span K - 1 dimensions, however many clusters they form. So K is one more than
the number of principal components that are ancestry, and ancestry marks the whole genome: a
component found in one half must also hold in the other, as noise and LD do not.
"""

from dataclasses import dataclass

import numpy as np

from ships_cli.algebra.pca import fit_axes
from ships_cli.algebra.products import Standardised, StandardisedCalls
from ships_cli.genotypes.runs import evenly
from ships_cli.runtime.parallel import spans

MOST_CHOSEN = 25
LEAST_SIGNAL = 0.25  # what one pair of half siblings gives
LEAST_REPLICATION = 0.5
LEAST_Z = 3.0
_WORTHWHILE = 1.0  # signal: below it, a source's frequencies add more error than they explain
_CLEAR_DROP = 2.0
_COUNTS = 12, MOST_CHOSEN + 3  # components tested: the second only if the first nearly all pass
_STEPS = 6
_FEWEST_VARIANTS = 4
_LEAST_NOISE = 0.01  # of the whole variance
_SEGMENTS = 20
_VARIANCE_VARIANTS, _CHUNK_CALLS = 4096, 1 << 22


@dataclass(frozen=True)
class Evidence:
    """For each component: its variance beyond noise, in units of the noise; means of two halves."""

    apparent: np.ndarray  # in the half where it was found
    signal: np.ndarray  # in the other half
    error: np.ndarray  # the standard error of `signal`
    unlinked: bool = False  # the halves share no chromosome, so no LD joins them
    one_region: bool = False  # they are so near that a haplotype may span both

    @property
    def replication(self) -> np.ndarray:
        return self.signal / np.maximum(self.apparent, 1e-9)

    @property
    def is_shared(self) -> np.ndarray:
        """By both halves, beyond chance."""
        return self.signal >= np.maximum(LEAST_SIGNAL, LEAST_Z * self.error)

    @property
    def goes_on(self) -> bool:
        """Whether the last components tested are still shared, as the families of a breed are."""
        return bool(self.is_shared[-2:].any())

    @property
    def is_worthwhile(self) -> np.ndarray:
        return self.is_shared & (self.signal >= _WORTHWHILE) & self.unlinked

    @property
    def joined_by_ld(self) -> bool:
        """Whether one half's own haplotypes, which replicate poorly, are strong in the other too.
        The longest of them then replicate as well as ancestry does."""
        own = self.replication < LEAST_REPLICATION
        return self.one_region and bool((self.signal[own] >= _WORTHWHILE).any())

    @property
    def holds(self) -> np.ndarray:
        """With many more samples than variants, noise makes up most of a small population's
        component, so it replicates poorly. Unlike those of families, its signals then end."""
        replicates = self.is_shared & (self.replication >= LEAST_REPLICATION)
        return (replicates & (not self.joined_by_ld)) | (self.is_worthwhile & (not self.goes_on))

    @property
    def obscured(self) -> bool:
        """Whether a worthwhile component is outweighed by each half's own LD."""
        return self.joined_by_ld or bool((self.is_worthwhile & ~self.holds).any())

    @property
    def tells_k(self) -> bool:
        return bool(self.holds.any()) or not self.obscured

    @property
    def order(self) -> np.ndarray:
        """The components that hold, then the others; each by falling signal."""
        return np.lexsort((-self.signal, ~self.holds))

    @property
    def finest_k(self) -> int:
        return 1 + int(self.holds.sum())

    @property
    def k(self) -> int:
        """In breeds and lines, families of every size hold too, so signals fade without an end. A
        weak component therefore counts only above a clear drop, as do all if too many hold."""
        signal = self.signal[self.order[: self.finest_k - 1]]
        below = np.array([self.signal[self.signal < s].max(initial=0) for s in signal])
        last = signal >= _CLEAR_DROP * below
        if self.finest_k <= MOST_CHOSEN or not last[: MOST_CHOSEN - 1].any():
            last |= signal >= _WORTHWHILE
        return int(np.flatnonzero(last[: MOST_CHOSEN - 1]).max(initial=-1)) + 2


def weigh_components(
    x: StandardisedCalls, chromosomes: np.ndarray, one_region: bool = False
) -> Evidence:
    """`x` is in map order, and each of its variants varies."""
    p, n = x.shape
    if p < _FEWEST_VARIANTS:
        return Evidence(np.empty(0), np.empty(0), np.empty(0))
    edges = np.append(0, 1 + np.flatnonzero(chromosomes[1:] != chromosomes[:-1]))
    middle = edges[np.abs(edges - p / 2).argmin()]
    middle = middle if abs(middle - p / 2) < p / 10 else p // 2
    halves = x.take(slice(middle)), x.take(slice(middle, None))
    variances = [_sample_variances(half) for half in halves]
    for count in _COUNTS:
        count = min(count, n // 2)
        ways = []
        for one, two in (0, 1), (1, 0):
            vectors = halves[one].transposed_times(fit_axes(halves[one], count, _STEPS).loadings)
            vectors /= np.linalg.norm(vectors, axis=0)
            apparent = _excess(halves[one], variances[one], vectors)[0]
            ways.append((apparent, *_excess(halves[two], variances[two], vectors)))
        found = min(len(way[0]) for way in ways)
        apparent, signal, error = np.mean([np.array(way)[:, :found] for way in ways], axis=0)
        evidence = Evidence(apparent, signal, error, middle in edges, one_region)
        if found < count or count == n // 2 or not evidence.goes_on:
            break
    return evidence


def _excess(
    x: Standardised, variances: np.ndarray, vectors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The variance along each of the orthonormal `vectors` beyond noise, in units of the noise; and
    its standard error. Only what samples share counts: an inbred or haploid sample varies more
    than others throughout the genome, and that makes no source."""
    n = x.shape[1]
    along, left = x.times(vectors) ** 2, variances.copy()
    shared, noise = np.empty((2, vectors.shape[1]))
    for k, (variance, squares) in enumerate(zip(along.mean(axis=0), vectors.T**2, strict=True)):
        weights = squares * n / (n - 1)  # centring took a part of each sample's variance
        # The samples' own variances hold some of what they share: for a pair, half.
        shared[k] = (variance - weights @ left) / max(1 - weights @ squares, 0.5)
        noise[k] = max(variance - shared[k], _LEAST_NOISE * variances.mean())
        left = np.maximum(left - max(shared[k], 0) * squares, _LEAST_NOISE * variances)
    return shared / noise, standard_errors(along) / noise


def standard_errors(by_variant: np.ndarray) -> np.ndarray:
    """Of the mean over variants in map order, from the means of long runs, to allow for LD."""
    runs = np.array_split(by_variant, min(_SEGMENTS, len(by_variant)))
    return np.std([run.mean(axis=0) for run in runs], axis=0) / np.sqrt(len(runs))


def _sample_variances(x: StandardisedCalls) -> np.ndarray:
    """The diagonal of X'X / variants: its pattern from some variants, and its sum from all."""
    p, n = x.shape
    some = evenly(p, _VARIANCE_VARIANTS)

    def sum_squares(span: slice) -> np.ndarray:
        rows = x.rows(some[span])
        return np.einsum("ij,ij->j", rows, rows)

    runs = spans(len(some), max(_CHUNK_CALLS // n, 1))
    squares = sum(x.threads.map(sum_squares, runs), np.zeros(n))
    deviations = np.arange(3) - x.mean[:, None]
    total = (x.counts[:, :3] * deviations**2).sum(axis=1) @ x.scale**2
    return squares * total / p / max(squares.sum(), 1e-30)
