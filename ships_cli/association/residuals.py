"""What the covariates leave of a trait, and how that is distributed when no SNP has an effect."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ships_cli.association.conditional_tails import Logistic, unbiasing_factor
from ships_cli.association.model import Model, orthonormalise, remainder

OUTLIER_SDS = 4  # one normal value in 16,000 lies beyond
_GRID_POINTS = 33
_MIN_RISK = 1e-8
_MIN_VARIANCE = 0.1
_ANCESTRY_LOG_ODDS = 0.2  # the prior standard deviation of what one column adds, where shrunk


@dataclass(frozen=True)
class Law:
    """Sample i could have had the residuals atoms[i] with chances[i]. One row holds for all."""

    atoms: np.ndarray
    chances: np.ndarray
    logistic: Logistic | None = None  # of cases and controls
    spread: float = 0  # the relative error of a score's variance, where that is approximate

    @classmethod
    def of(cls, values: np.ndarray) -> "Law":
        """The values' own, standardised. Two grid points share each, so that the mean is kept."""
        values = (values - values.mean(dtype=float)) / values.std(dtype=float)
        grid, step = np.linspace(values.min(), values.max(), _GRID_POINTS, retstep=True)
        position = (values - grid[0]) / step
        below = np.minimum(position.astype(int), _GRID_POINTS - 2)
        upper = position - below
        mass = np.bincount(np.r_[below, below + 1], np.r_[1 - upper, upper], _GRID_POINTS)
        return cls(grid[None], mass[None] / len(values))

    @property
    def conditional(self) -> Logistic | None:
        """What gives all tails in place of the atoms, if anything."""
        return self.logistic if self.logistic and self.logistic.is_crowded else None

    @cached_property
    def cumulants(self) -> np.ndarray:
        """The second, third and fourth of each row."""
        m2, m3, m4 = ((self.chances * self.atoms**power).sum(axis=1) for power in (2, 3, 4))
        return np.column_stack([m2, m3, m4 - 3 * m2**2])


@dataclass(frozen=True)
class Residuals:
    """A trait as a linear model with noise of variance 1: `response`, on the covariates `basis`.

    A genotype is brought to that scale by the sample weights `scale`. Its effect there, times
    `unit`, is in the trait's units, or in log odds.
    """

    response: np.ndarray
    scale: np.ndarray
    basis: np.ndarray  # orthonormal; its last `ancestry` columns stand for population structure
    ancestry: int
    unit: float
    risk: np.ndarray | None = None  # each sample's, of being a case
    gaps_as_mean: bool = False  # or else a sample without a call is left out of that variant's test

    @property
    def freedom(self) -> int:
        return self.basis.shape[0] - self.basis.shape[1]

    @cached_property
    def values(self) -> np.ndarray:
        return remainder(self.response, self.basis)

    @cached_property
    def single_basis(self) -> np.ndarray:
        return np.ascontiguousarray(self.basis, np.float32)

    @cached_property
    def case_law(self) -> Law | None:
        if self.risk is None:
            return None
        chances = np.column_stack([1 - self.risk, self.risk])
        logistic = Logistic.if_affordable(self.risk, self.basis)
        return Law(np.sqrt(chances[:, ::-1] / chances) * [-1, 1], chances, logistic)


def null_residuals(model: Model, shrink_ancestry: bool = False) -> Residuals:
    """With `shrink_ancestry`, a population without cases keeps a risk, as a random effect would."""
    return _binary(model, shrink_ancestry) if model.binary else _quantitative(model)


def least_squares(model: Model) -> Residuals:
    """The trait as it is given, with equal weights."""
    return _weighted(model, model.trait, np.ones(len(model.trait)))


def _binary(model: Model, shrink_ancestry: bool) -> Residuals:
    n, rank = model.basis.shape
    shrunk = shrink_ancestry & (np.arange(rank) >= rank - model.ancestry)
    predictor = model.fit_covariates(np.ones(n), shrunk / (n * _ANCESTRY_LOG_ODDS**2))
    risk = model.mean(predictor).clip(_MIN_RISK, 1 - _MIN_RISK)
    sd = np.sqrt(risk * (1 - risk))
    basis, ancestry = _weighted_basis(model, sd)
    factor = unbiasing_factor(basis, sd)
    response = factor * (sd * predictor + (model.trait - risk) / sd)
    return Residuals(response, sd / sd.mean(), basis, ancestry, 1 / (factor * sd.mean()), risk)


def _quantitative(model: Model) -> Residuals:
    fitted, residual = _without_outliers(model.trait, model.basis)
    return _weighted(model, fitted + residual, _relative_variance(residual, model.basis) ** -0.5)


def _weighted(model: Model, trait: np.ndarray, scale: np.ndarray) -> Residuals:
    basis, ancestry = _weighted_basis(model, scale)
    values = remainder(trait * scale, basis)
    sd = float(np.sqrt(values @ values / (len(values) - basis.shape[1])))
    return Residuals(trait * scale / sd, scale, basis, ancestry, sd)


def _weighted_basis(model: Model, scale: np.ndarray) -> tuple[np.ndarray, int]:
    if np.ptp(scale) == 0:
        return model.basis, model.ancestry
    basis, kept = orthonormalise(model.basis * scale[:, None])
    return basis, int(kept[len(kept) - model.ancestry :].sum())


def _without_outliers(trait: np.ndarray, basis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Huber's fit and residuals: extreme ones are pulled in, and distort neither fit nor scale."""
    raw = pulled = remainder(trait, basis)
    # A trait that is mostly one value would have its scale shrink for ever.
    distances = np.abs(trait - np.median(trait))
    floor = np.median(distances[distances > 0])
    for _ in range(100):
        limit = max(OUTLIER_SDS * pulled.std(), floor)
        previous, pulled = pulled, raw.clip(-limit, limit)
        refit = basis @ (basis.T @ pulled)
        raw, pulled = raw - refit, pulled - refit
        if np.abs(pulled - previous).max() < 1e-3 * limit:
            break
    return trait - raw, pulled


def _relative_variance(residual: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Each sample's variance as the covariates predict it; all 1 unless they clearly do.

    Where a trait varies more in one population, so do the scores of that population's own alleles.
    """
    n, rank = basis.shape
    squares = residual**2 / np.mean(residual**2) - 1
    fitted = basis @ (basis.T @ squares)
    by_chance = (rank - 1) * np.sum((squares - fitted) ** 2) / (n - rank)
    explained = fitted @ fitted
    if rank == 1 or explained <= 2 * by_chance:
        return np.ones(n)
    return np.maximum(1 + (1 - by_chance / explained) * fitted, _MIN_VARIANCE)
