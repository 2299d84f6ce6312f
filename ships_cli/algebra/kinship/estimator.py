"""Kinship from the counts of a pair, and from what each of its samples is like."""

from dataclasses import dataclass

import numpy as np

from ships_cli.algebra.kinship.ancestry import (
    FEWEST_TO_JUDGE,
    Panel,
    homozygous_samples,
)
from ships_cli.algebra.kinship.planes import Chunk
from ships_cli.algebra.products import StandardisedCalls, standardise
from ships_cli.genotypes.tallies import allele_frequencies
from ships_cli.genotypes.view import Genotypes
from ships_cli.kernels.kinship.pairs import (
    FITTED,
    GENUINE,
    LEVERAGE,
    N_COUNTS,
    PER_HET,
    SCORES,
    SLACK,
    SQUARES,
    TRUST,
    VARIANCE,
    WEIGHT,
    WEIGHT_UNIT,
    estimate_pairs,
)
from ships_cli.kernels.simd import FLOAT_LANES, aligned_zeros

_FEWEST_CONTROLS = 100
_TAIL, _TAIL_DEVIATIONS = 0.05, 1.645
_FEWEST_HETS = 50  # that a sample must be expected to have, for their lack to mean anything
_LINES_WITH_HETS = 0.25  # of the homozygous samples. Then those without any are lines too.


@dataclass(frozen=True)
class Noise:
    """The first two are factors that turn an `Estimator`'s errors into standard deviations."""

    sampling: float  # of an estimate
    background: float  # among unrelated pairs, whose distant kinship varies, above all in a breed
    typical: float  # the error of a typical pair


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


class SampleSums:
    """Sums over the variants added so far: for each sample, and for the panel's controls."""

    def __init__(self, n_samples: int, panel: Panel) -> None:
        self.panel, self.weight = panel, 0.0
        self._sums = np.zeros((4, n_samples))
        self.calls, self.hets, self.weights, self._squares = self._sums
        self.control_counts = np.zeros((len(panel.controls), N_COUNTS), np.int32)
        self._products = np.zeros((n_samples, panel.axes.shape[1]))
        self._squared_weight = 0.0

    def add(self, genotypes: Genotypes, chunk: Chunk, counts: np.ndarray) -> None:
        """`counts` is the cohort's tally of these variants."""
        panel = standardise(genotypes.take(samples=self.panel.samples), chunk.threads, "none")
        overall = 2 * allele_frequencies(counts)
        means = np.where(panel.counts[:, 3] < panel.shape[1], panel.mean, overall)
        everyone = StandardisedCalls(genotypes, means, np.ones(len(means)), counts, chunk.threads)
        products = everyone.transposed_times(np.column_stack([means, panel.times(self.panel.axes)]))
        self._sums += chunk.sample_sums(means)
        self._squares -= 2 * products[:, 0]  # which leaves the sum of (g - mean)²
        self._products += products[:, 1:]
        self.weight += chunk.weight
        self._squared_weight += np.square(overall * (1 - overall / 2)).sum()
        chunk.count_pairs(self.panel.controls, self.control_counts)

    def _residuals(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Ancestry scores, the variance that they leave, and heterozygosity in the same unit."""
        weights, panel = np.where(self.weights > 0, self.weights, np.nan), self.panel.samples
        seen, variance = self.weights[panel] / (self.weight or 1), self._squares / weights
        # With missing calls, a panel sample weighs more in its own means and loadings than in
        # those of others. Both are taken back to what they would be without.
        products = self._products.copy()
        products[panel] -= self.panel.axes * (self._squares[panel] * (1 - seen))[:, None]
        excess = 1 / max(seen.sum(), 1) - 1 / len(panel)
        usual = self._squares[panel].sum() / (self.weights[panel].sum() or 1)
        variance[panel] *= 1 + 2 * excess
        variance -= excess * usual
        lengths, directions = np.linalg.eigh(self.panel.axes.T @ products[panel])
        scores = products @ (directions / np.sqrt(np.where(lengths > 0, lengths, np.inf)))
        scores *= np.sqrt(self.weight) / weights[:, None]
        variance -= np.einsum("ik,ik->i", scores, scores)
        return scores, np.maximum(variance, 0), self.hets / weights

    def inbreeding(self) -> np.ndarray:
        """Beside the sample's own ancestry: variance goes as 1 + F, and heterozygosity as 1 - F."""
        _, variance, hets = self._residuals()
        with np.errstate(invalid="ignore"):
            return (self._unfitted(variance) - hets) / (self._unfitted(variance) + hets)

    def _unfitted(self, variance: np.ndarray) -> np.ndarray:
        """With what the panel's samples lost to their own scores put back."""
        left, whole = np.ones(len(variance)), len(self.panel.samples)
        left[self.panel.samples] = 1 - 1 / whole - np.square(self.panel.axes).sum(axis=1)
        return variance / np.where(left > 0, left, np.nan)

    def estimator(self, lines: bool | None) -> Estimator:
        """Samples with no heterozygous call are inbred `lines`, or else pseudo-haploid. Where that
        is not known, they are lines if other homozygous samples have a few such calls."""
        scores, variance, hets = self._residuals()
        judged = self.panel.selfing | (self.weights >= _FEWEST_HETS)
        homozygous = homozygous_samples(hets, variance, self.panel.selfing) & judged
        if lines is None:
            lines = np.sum(homozygous & (hets > 0)) > _LINES_WITH_HETS * homozygous.sum()
        per_het, panel = 1.0, self.panel.samples
        outbred = panel[(~homozygous & (hets > 0))[panel]]
        if len(outbred) >= FEWEST_TO_JUDGE:
            ratios = self._unfitted(variance)[outbred] / hets[outbred]
            per_het = np.clip(np.nanmedian(ratios), 1e-3, self.panel.most_per_het)
        vectors = max(-(-scores.shape[1] // FLOAT_LANES), 1)
        terms = aligned_zeros((len(scores), SCORES + vectors * FLOAT_LANES), np.float32)
        terms[:, VARIANCE], terms[:, PER_HET] = variance, per_het * ~homozygous
        terms[:, GENUINE] = np.where(homozygous & (hets == 0) & (not lines), 0.5, 1)
        terms[:, TRUST] = trust = self._trust()
        terms[panel, FITTED], squares = 1, np.square(scores)
        terms[:, SQUARES] = squares.sum(axis=1)
        terms[:, LEVERAGE] = squares @ (1 / (np.nansum(squares[panel], axis=0) + 1e-9))
        terms[:, SLACK] = (1 - trust) * terms[:, SQUARES]
        terms[:, SLACK] += hets / len(self.panel.samples)  # a small panel is a poor centre
        terms[:, SCORES : SCORES + scores.shape[1]] = scores
        return Estimator(terms, 1 / len(self.panel.samples))

    def _trust(self) -> np.ndarray:
        """1 if calls are missing at random. Where like samples miss the same variants, their
        squared scores come out too large, by as much as their overlap exceeds chance. A sample
        with fewer calls than most may lack them for a reason."""
        seen, overlap = self.weights / (self.weight or 1), self.control_counts[:, WEIGHT]
        chance = WEIGHT_UNIT * self.weight * seen[self.panel.controls].prod(axis=1)
        ratios = chance[overlap > 0] / overlap[overlap > 0]
        usual = np.quantile(ratios, _TAIL) if len(ratios) else 0
        return np.maximum(seen, min(usual, 1) * np.minimum(seen / (np.median(seen) or 1), 1))

    def noise(self, estimator: Estimator) -> Noise:
        """Measured on the controls, and never below what theory gives for unlinked variants."""
        unlinked = (self._squared_weight / (self.weight or 1)) ** 0.5 / 2
        kinship, error = estimator.estimate(self.panel.controls, self.control_counts)
        usable = np.isfinite(kinship) & np.isfinite(error) & (error > 0)
        typical = float(np.median(error[usable])) if usable.any() else (self.weight or 1) ** -0.5
        if usable.sum() < _FEWEST_CONTROLS:
            return Noise(unlinked, unlinked, typical)
        middle, high = np.quantile(kinship[usable] / error[usable], [0.5, 1 - _TAIL]).tolist()
        sampling = max(high / _TAIL_DEVIATIONS, unlinked)
        return Noise(sampling, max((high - middle) / _TAIL_DEVIATIONS, sampling), typical)
