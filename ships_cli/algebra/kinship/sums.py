"""What each sample is like: its ancestry scores, its variance around them, its heterozygosity."""

from dataclasses import dataclass

import numpy as np

from ships_cli.algebra.kinship.ancestry import LEAST_EIGENVALUE, Panel
from ships_cli.algebra.kinship.planes import SAMPLE_SUMS, Chunk
from ships_cli.algebra.products import StandardisedCalls, standardise
from ships_cli.genotypes.tallies import allele_frequencies
from ships_cli.genotypes.view import Genotypes
from ships_cli.kernels.kinship.pairs import N_COUNTS

_MOST_EXPLAINED = 0.98  # of a variance: the scores of an outlier can overshoot
_ROUNDS = 4  # each divides the error of a population's scores by its number of panel samples


@dataclass(frozen=True)
class Residuals:
    """In the unit of `ancestry.py`, and NaN for a sample without calls."""

    scores: np.ndarray  # (samples, axes)
    variance: np.ndarray  # around what the scores predict
    hets: np.ndarray
    uncentred: np.ndarray  # the variance, were the panel's mean the true one

    @property
    def excess(self) -> np.ndarray:
        """Of homozygotes, F: variance goes as 1 + F, and heterozygosity as 1 - F."""
        with np.errstate(invalid="ignore"):
            return (self.uncentred - self.hets) / (self.uncentred + self.hets)


@dataclass(frozen=True)
class Shared:
    pairs: np.ndarray  # (pairs, 2) of relatives
    covariance: np.ndarray  # beyond what their ancestry predicts


class SampleSums:
    """Sums over the variants added so far: for each sample, and for the panel's controls."""

    def __init__(self, n_samples: int, panel: Panel) -> None:
        self.panel = panel
        self.weight = self.squared_weight = 0.0  # the sums of 2p(1 - p) and of its square
        self._sums = np.zeros((SAMPLE_SUMS, n_samples))  # as in `Chunk.sample_sums`
        self.calls, self.hets, self.weights, self._squares = self._sums[:4]
        self.het_neighbours = self._sums[4:]
        self.control_counts = np.zeros((len(panel.controls), N_COUNTS), np.int32)
        self._products = np.zeros((n_samples, panel.axes.shape[1]))

    def add(self, genotypes: Genotypes, chunk: Chunk, counts: np.ndarray) -> None:
        """`counts` is the cohort's tally of these variants."""
        packed = chunk.packed(self.panel.samples, genotypes.n_variants)
        panel = standardise(packed, chunk.threads, "none")
        overall = 2 * allele_frequencies(counts)
        means = np.where(panel.counts[:, 3] < panel.shape[1], panel.mean, overall)
        everyone = StandardisedCalls(genotypes, means, np.ones(len(means)), counts, chunk.threads)
        products = everyone.transposed_times(np.column_stack([means, panel.times(self.panel.axes)]))
        self._sums += chunk.sample_sums(means)
        self._squares -= 2 * products[:, 0]  # which leaves the sum of (g - mean)²
        self._products += products[:, 1:]
        self.weight += chunk.weight
        self.squared_weight += np.square(overall * (1 - overall / 2)).sum()
        chunk.count_pairs(self.panel.controls, self.control_counts)

    @property
    def seen(self) -> np.ndarray:
        """Each sample's call rate, weighted by 2p(1 - p)."""
        return self.weights / (self.weight or 1)

    def residuals(self, shared: Shared | None = None) -> Residuals:
        weights, panel = np.where(self.weights > 0, self.weights, np.nan), self.panel.samples
        variance = self._squares / weights
        # With missing calls, a panel sample weighs more in its own means than in those of others.
        # That is taken back to what it would be without.
        more = 1 / max(self.seen[panel].sum(), 1) - 1 / len(panel)
        usual = self._squares[panel].sum() / (self.weights[panel].sum() or 1)
        variance[panel] *= 1 + 2 * more
        variance -= more * usual
        scores = self._scores(self._products_without(shared), weights, usual)
        squares = np.einsum("ik,ik->i", scores, scores)
        explained = np.minimum(squares, _MOST_EXPLAINED * (variance := np.maximum(variance, 0)))
        scores *= np.sqrt(explained / np.maximum(squares, 1e-30))[:, None]
        variance -= explained
        centring = np.full(len(variance), 1 + 1 / len(panel))
        centring[panel] = 1 - 1 / len(panel) or np.nan
        return Residuals(scores, variance, self.hets / weights, variance / centring)

    def _products_without(self, shared: Shared | None) -> np.ndarray:
        """A relative in the panel draws a sample's scores its way, and they absorb the kinship."""
        if shared is None:
            return self._products
        products, rows = self._products.copy(), np.full(len(self.calls), -1)
        rows[self.panel.samples] = np.arange(len(self.panel.samples))
        sums = shared.covariance * self.weight * self.seen[shared.pairs].prod(axis=1)
        for sample, other in shared.pairs.T, shared.pairs.T[::-1]:
            used = rows[other] >= 0
            pulls = sums[used, None] * self.panel.axes[rows[other[used]]]
            np.subtract.at(products, sample[used], pulls)
        return products

    def _scores(
        self, all_products: np.ndarray, weights: np.ndarray, usual_variance: float
    ) -> np.ndarray:
        """Such that the product of two samples' scores is what ancestry makes them share.

        What a panel sample shares with itself alone is left out, as in factor analysis. It would
        push the panel's scores outwards, and draw all others in.
        """
        panel, axes = self.panel.samples, self.panel.axes
        seen, factors = self.seen[panel], np.sqrt(self.weight) / weights[:, None]
        shortest = LEAST_EIGENVALUE * usual_variance * self.weight * seen.mean() ** 2 + 1e-9
        own = self._squares[panel]
        for _ in range(_ROUNDS):
            products = all_products[panel] - axes * own[:, None]
            lengths, directions = np.linalg.eigh(axes.T @ products)
            directions /= np.sqrt(np.maximum(lengths, shortest))
            scores = products @ directions * factors[panel]
            shared = np.nansum(np.square(scores), axis=1) * self.weights[panel] * seen
            own = np.maximum(self._squares[panel] - shared, 0)
        everyone = all_products @ directions * factors
        everyone[panel] = scores
        return everyone
