"""Whether the structure in a node shows on both halves of the genome.

Where samples outnumber independent loci, the longest haplotypes give eigenvalues beyond the noise,
in a node and in all its parts. Populations and families also show on the rest of the genome.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

from ships_cli.algebra.eigen import leading_eigenpairs
from ships_cli.algebra.sharing import allele_sharing
from ships_cli.genotypes.runs import evenly
from ships_cli.genotypes.view import Genotypes, Index
from ships_cli.population.calibrated.evidence import TINY
from ships_cli.population.calibrated.splitting import Proposal
from ships_cli.population.calibrated.thresholds import (
    ENOUGH_AGREEMENT,
    FEW_LOCI,
    LD_DECAY,
    LEAST_AGREEMENT,
    REPEATED_LOCI,
    REPEATED_SHARE,
    SAMPLES_PER_LOCUS,
    SIGNIFICANT,
)
from ships_cli.population.completion import fill_unknown
from ships_cli.population.groups import sample_levels
from ships_cli.population.matrices import block
from ships_cli.runtime.parallel import SERIAL, Threads

_FEWEST_SAMPLES, _ENOUGH_SAMPLES, _MOST_SAMPLES = 12, 600, 1500
_ALL_AT_ONCE = 1000  # samples: so few are compared once, for all nodes
_FEWEST_VARIANTS = 20
_QUARTERS = (0, 0.24), (0.24, 0.48), (0.52, 0.76), (0.76, 1)  # no LD block lies in both halves
_AXES, _STEPS = 4, 8


def genome_wide_bytes(n_samples: int) -> int:
    """The four quarters' matrices, and two halves or a cohort's own quarters."""
    return max(24 * min(n_samples, _MOST_SAMPLES) ** 2, 40 * min(n_samples, _ALL_AT_ONCE) ** 2)


@dataclass(frozen=True)
class GenomeWide:
    """A `Splitter.is_genome_wide`, for genotypes in map order."""

    genotypes: Genotypes
    threads: Threads = SERIAL
    chromosomes: np.ndarray | None = None  # a rising code for each variant
    asked_often: bool = False  # then all samples are compared once, however many

    def __call__(self, proposal: Proposal) -> bool:
        n, p, loci = len(proposal.members), self.genotypes.n_variants, proposal.loci
        strength = proposal.eigenvalue / n
        few_samples = n < SAMPLES_PER_LOCUS * loci and self.genotypes.n_samples < loci
        if few_samples or strength * loci > FEW_LOCI or n < _FEWEST_SAMPLES or p < _FEWEST_VARIANTS:
            return True
        count = int(np.clip(2 * loci, _ENOUGH_SAMPLES, _MOST_SAMPLES))
        some = proposal.members[evenly(n, count)]
        if self.asked_often or self.genotypes.n_samples <= _ALL_AT_ONCE:
            quarters = [block(quarter, some) for quarter in self._of_everyone]
        else:
            quarters = self._quarters(some)
        variance = np.mean([_to_residuals(quarter) for quarter in quarters])
        for quarter in quarters:
            quarter /= max(variance, TINY)
        return _halves_agree(quarters, strength, loci, self._ends_unlinked)

    @cached_property
    def _ends_unlinked(self) -> bool:
        """Whether the first and last quarters share no chromosome. Without a map, each variant
        has a code of its own."""
        if (codes := self.chromosomes) is None or np.diff(codes).all():
            return False
        return bool(codes[len(codes) // 4] != codes[3 * len(codes) // 4])

    def _quarters(self, samples: Index) -> list[np.ndarray]:
        """Allele sharing on each quarter of the genome."""
        p = self.genotypes.n_variants
        runs = (slice(int(start * p), int(stop * p)) for start, stop in _QUARTERS)
        quarters = [allele_sharing(self.genotypes.take(run, samples), self.threads) for run in runs]
        for quarter in quarters:
            fill_unknown(quarter)
        return quarters

    @cached_property
    def _of_everyone(self) -> list[np.ndarray]:
        return self._quarters(slice(None))


def _to_residuals(similarity: np.ndarray) -> float:
    """Turn it into inner products without each sample's level, and return the samples' variance."""
    similarity -= 1
    level = sample_levels(similarity.sum(axis=1, dtype=float)).astype(np.float32)
    similarity -= level
    similarity -= level[:, None]
    similarity /= 2
    np.fill_diagonal(similarity, 0)
    return -float(level.mean())


def _halves_agree(
    quarters: list[np.ndarray], strength: float, loci: float, ends_unlinked: bool
) -> bool:
    """In units of the samples' variance. `strength` is the node's leading eigenvalue over its
    size. If that axis is genome-wide, its square is part of any two stretches' covariance."""
    n = len(quarters[0])
    covariance = np.zeros((4, 4))
    for a, b in combinations_with_replacement(range(4), 2):
        covariance[a, b] = np.vdot(quarters[a], quarters[b]) / (n * (n - 3))
    error = covariance.trace() / 4 / np.sqrt(n * (n - 3) / 2)  # of one covariance
    if ends_unlinked and covariance[0, 3] > max(SIGNIFICANT * error, LEAST_AGREEMENT * strength**2):
        return True
    near, far = covariance.diagonal(1).mean(), np.triu(covariance, 2).sum() / 3
    if n >= SAMPLES_PER_LOCUS * loci and near - far > error and near > LD_DECAY * far:
        # Within one chromosome LD joins the halves too, but not on their leading axes.
        first, second = (quarters[0] + quarters[1]) / 2, (quarters[2] + quarters[3]) / 2
        repeated = (_on_axes_of(first, second) + _on_axes_of(second, first)) / 2
        return repeated / n > min(REPEATED_LOCI / loci, REPEATED_SHARE * strength)
    enough = max(ENOUGH_AGREEMENT, n / loci)
    needed = np.clip(SIGNIFICANT * error / 2 / strength**2, LEAST_AGREEMENT, enough) * strength**2
    return bool(covariance[:2, 2:].mean() > needed)


def _on_axes_of(first: np.ndarray, second: np.ndarray) -> float:
    """The largest eigenvalue of `second`, within the span of the leading axes of `first`."""
    start = np.random.default_rng(0).standard_normal((len(first), _AXES), np.float32)
    axes = leading_eigenpairs(first.__matmul__, start, _AXES, max_steps=_STEPS)[1]
    return float(np.linalg.eigvalsh(axes.T @ second @ axes).max(initial=0))
