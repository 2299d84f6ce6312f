"""What loci need of a trait's model, and its z-scores with and without conditioning."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ships_cli.algebra.products import Standardised
from ships_cli.association.tails import normal_deviate

# A variant with less of its variance left than this cannot be told from those conditioned on.
_LEAST_VARIANCE = 1e-3
LEAST_RESIDUAL = 1e-3  # of the trait's variance: rounding errors decide below it


class WhitenedChromosome(Protocol):
    """The trait and the variants with the covariates taken out, and turned to independent noise."""

    @property
    def trait(self) -> np.ndarray:
        """(samples,), of variance 1 where the chromosome has no effect."""

    @property
    def genotypes(self) -> Standardised: ...

    @property
    def freedom(self) -> int: ...

    def rows(self, variants: np.ndarray) -> np.ndarray:
        """(variants, samples)."""

    def whiten(self, values: np.ndarray) -> np.ndarray:
        """What `rows` does to genotypes, for any float32 (k, samples)."""


class ChromosomeModels(Protocol):
    def chromosome(self, variant: int) -> WhitenedChromosome:
        """The chromosome of that variant, under its own covariance."""


@dataclass(frozen=True)
class Evidence:
    """z-scores, which are normal with covariance `correlation` where no variant has an effect.

    `total` is the whitened trait's sum of squares, with `df` degrees of freedom. For cases and
    controls `df` is None: the residual variance is 1, whatever the variants explain.
    """

    z: np.ndarray
    correlation: np.ndarray
    total: float
    df: int | None

    @classmethod
    def of(cls, chromosome: WhitenedChromosome, rows: np.ndarray, binary: bool) -> "Evidence":
        """`rows` are whitened, (variants, samples)."""
        trait = chromosome.trait
        total, df = np.square(trait, dtype=float).sum(), None if binary else chromosome.freedom
        return cls._scaled(rows @ trait.astype(rows.dtype), rows @ rows.T, 0, total, df)

    @classmethod
    def _scaled(
        cls, score: np.ndarray, covariance: np.ndarray, least: float, total: float, df: int | None
    ) -> "Evidence":
        variance = np.diag(covariance).astype(float)
        scale = (variance > least) / np.sqrt(np.where(variance > least, variance, 1))
        correlation = covariance * scale * scale[:, None]
        np.fill_diagonal(correlation, 1)
        return cls(score * scale, correlation, total, df)

    @property
    def residual_variance(self) -> float:
        return 1.0 if self.df is None else max(self.total / max(self.df, 1), LEAST_RESIDUAL)

    def given(self, kept: np.ndarray, others: np.ndarray) -> "Evidence":
        """The evidence for `kept` with `others` as covariates."""
        across = self.correlation[np.ix_(others, kept)]
        among = self.correlation[np.ix_(others, others)]
        inverse = np.linalg.pinv(among, _LEAST_VARIANCE, hermitian=True) if len(others) else among
        effects = inverse @ self.z[others]
        return self._scaled(
            self.z[kept] - effects @ across,
            self.correlation[np.ix_(kept, kept)] - across.T @ inverse @ across,
            _LEAST_VARIANCE,
            self.total - effects @ self.z[others],
            None if self.df is None else self.df - len(others),
        )


def chi_square(log10_p: np.ndarray | float) -> np.ndarray:
    """The statistic of one degree of freedom that has this -log10 P."""
    return normal_deviate(-np.log(10) * np.asarray(log10_p)) ** 2
