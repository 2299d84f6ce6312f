"""Kinship from the counts of a pair, and from what each of its samples is like."""

from dataclasses import dataclass

import numpy as np

from ships_cli.algebra.kinship.ancestry import (
    FEWEST_TO_JUDGE,
    MOST_PER_HET,
    Panel,
    homozygous_samples,
)
from ships_cli.algebra.kinship.planes import Chunk
from ships_cli.algebra.products import StandardisedCalls, standardise
from ships_cli.genotypes.view import Genotypes
from ships_cli.kernels.kinship.pairs import (
    GENUINE,
    PER_HET,
    SCORES,
    SEEN,
    SLACK,
    VARIANCE,
    estimate_pairs,
)
from ships_cli.kernels.simd import FLOAT_LANES, aligned_zeros

_FEWEST_CONTROLS = 100
_TAIL, _TAIL_DEVIATIONS = 0.05, 1.645
_LINES_WITH_HETS = 0.25  # of the homozygous samples. Then those without any are lines too.


@dataclass(frozen=True)
class Noise:
    """The first two are factors that turn an `Estimator`'s errors into standard deviations."""

    sampling: float  # of an estimate
    background: float  # among unrelated pairs, whose distant kinship varies, above all in a breed
    typical: float | None  # the error of a typical pair


@dataclass(frozen=True)
class Estimator:
    terms: np.ndarray  # as in kernels/kinship/pairs.py
    centring: float

    @classmethod
    def king(cls, n_samples: int) -> "Estimator":
        return cls(np.zeros((n_samples, SCORES), np.float32), 0.0)

    def estimate(self, pairs: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """(2, pairs): the kinship, and its standard error but for a factor of `Noise`."""
        out = np.empty((2, len(pairs)))
        estimate_pairs(pairs, counts, self.terms, self.centring, out)
        return out

    def noise(self, controls: np.ndarray, counts: np.ndarray, unlinked: float) -> Noise:
        """Measured on unrelated pairs. `unlinked` is the factor that theory gives without LD."""
        kinship, error = self.estimate(controls, counts)
        usable = np.isfinite(kinship) & np.isfinite(error) & (error > 0)
        typical = float(np.median(error[usable])) if usable.any() else None
        if usable.sum() < _FEWEST_CONTROLS:
            return Noise(unlinked, unlinked, typical)
        middle, high = np.quantile(kinship[usable] / error[usable], [0.5, 1 - _TAIL]).tolist()
        sampling = max(high / _TAIL_DEVIATIONS, unlinked)
        return Noise(sampling, max((high - middle) / _TAIL_DEVIATIONS, sampling), typical)


class SampleSums:
    """Each sample's sums over the variants added so far."""

    def __init__(self, n_samples: int, panel: Panel) -> None:
        self.panel, self.weight = panel, 0.0
        self._sums = np.zeros((4, n_samples))
        self.calls, self.hets, self.weights, self._squares = self._sums
        self._products = np.zeros((n_samples, panel.axes.shape[1]))
        self._gram = np.zeros((panel.axes.shape[1],) * 2)

    def add(self, genotypes: Genotypes, chunk: Chunk, counts: np.ndarray) -> None:
        """`counts` is the cohort's tally of these variants."""
        panel = standardise(genotypes.take(samples=self.panel.samples), chunk.threads, "none")
        overall = (counts[:, 1] + 2 * counts[:, 2]) / np.maximum(counts[:, :3].sum(axis=1), 1)
        means = np.where(panel.counts[:, 3] < panel.shape[1], panel.mean, overall)
        loadings = panel.times(self.panel.axes)
        everyone = StandardisedCalls(genotypes, means, np.ones(len(means)), counts, chunk.threads)
        products = everyone.transposed_times(np.column_stack([means, loadings]))
        self._sums += chunk.sample_sums(means)
        self._squares -= 2 * products[:, 0]  # which leaves the sum of (g - mean)²
        self._products += products[:, 1:]
        self._gram += loadings.T @ loadings
        self.weight += chunk.weight

    def _residuals(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Ancestry scores, the variance that they leave, and heterozygosity in the same unit."""
        weights = np.where(self.weights > 0, self.weights, np.nan)
        lengths, directions = np.linalg.eigh(self._gram)
        scores = self._products @ (directions / np.sqrt(np.maximum(lengths, 1e-9)))
        scores *= np.sqrt(self.weight) / weights[:, None]
        variance = self._squares / weights - np.einsum("ik,ik->i", scores, scores)
        return scores, np.maximum(variance, 0), self.hets / weights

    def inbreeding(self) -> np.ndarray:
        """Beside the sample's own ancestry: variance goes as 1 + F, and heterozygosity as 1 - F."""
        _, variance, hets = self._residuals()
        absorbed = np.square(self.panel.axes).sum(axis=1) + 1 / len(self.panel.samples)
        with np.errstate(invalid="ignore", divide="ignore"):
            variance[self.panel.samples] /= np.where(absorbed < 1, 1 - absorbed, np.nan)
            return (variance - hets) / (variance + hets)

    def estimator(self, lines: bool | None) -> Estimator:
        """Samples with no heterozygous call are inbred `lines`, or else pseudo-haploid. Where that
        is not known, they are lines if other homozygous samples have a few such calls."""
        scores, variance, hets = self._residuals()
        outbred, without_hets = ~homozygous_samples(hets, variance, self.panel.selfing), hets == 0
        nearly = np.sum(~outbred & (hets > 0))
        if lines is None:
            lines = nearly > _LINES_WITH_HETS * (nearly + without_hets.sum())
        per_het = 1.0
        if min(outbred.sum(), len(self.panel.samples)) >= FEWEST_TO_JUDGE:
            per_het = min(np.nanmedian(variance[outbred] / hets[outbred]), MOST_PER_HET)
        vectors = max(-(-scores.shape[1] // FLOAT_LANES), 1)
        terms = aligned_zeros((len(scores), SCORES + vectors * FLOAT_LANES), np.float32)
        terms[:, VARIANCE], terms[:, PER_HET] = variance, per_het * outbred
        terms[:, GENUINE] = np.where(without_hets & (not lines), 0.5, 1)
        terms[:, SEEN] = seen = self.weights / (self.weight or 1)
        terms[:, SLACK] = (1 - seen) * np.einsum("ik,ik->i", scores, scores)
        terms[:, SCORES : SCORES + scores.shape[1]] = scores
        return Estimator(terms, 1 / len(self.panel.samples))
