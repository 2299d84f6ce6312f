"""What the covariates leave of a trait, and how that is distributed when no SNP has an effect."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ships_cli.association.model import Model

OUTLIER_SDS = 4  # one normal value in 16,000 lies beyond
_GRID_POINTS = 33
_MIN_RISK = 1e-8
_MIN_VARIANCE = 0.1


@dataclass(frozen=True)
class Residuals:
    """Residuals of variance 1, orthogonal to `basis`.

    Genotypes and covariates are brought to the same scale by `scale`. Sample i could have had
    the residuals atoms[i] with chances[i]; a single row holds for all samples.
    """

    values: np.ndarray
    scale: np.ndarray
    basis: np.ndarray
    atoms: np.ndarray
    chances: np.ndarray

    @property
    def freedom(self) -> int:
        return self.basis.shape[0] - self.basis.shape[1]

    @cached_property
    def cumulants(self) -> np.ndarray:
        """The second, third and fourth of each row."""
        m2, m3, m4 = ((self.chances * self.atoms**power).sum(axis=1) for power in (2, 3, 4))
        return np.column_stack([m2, m3, m4 - 3 * m2**2])


def null_residuals(model: Model) -> Residuals:
    return _binary(model) if model.binary else _quantitative(model)


def _binary(model: Model) -> Residuals:
    risk = model.mean(model.fit_covariates(np.ones(len(model.trait))))
    risk = risk.clip(_MIN_RISK, 1 - _MIN_RISK)
    sd = np.sqrt(risk * (1 - risk))
    basis = np.linalg.qr(model.basis * sd[:, None])[0]
    atoms = np.column_stack([-risk / sd, (1 - risk) / sd])
    # Fitted risks lean towards the outcomes, so they understate the variance by the leverage.
    leverage = np.average(np.square(basis).sum(axis=1), weights=sd**2)
    values = remainder((model.trait - risk) / sd, basis) * np.sqrt(max(1 - leverage, 0))
    return Residuals(values, sd / sd.mean(), basis, atoms, np.column_stack([1 - risk, risk]))


def _quantitative(model: Model) -> Residuals:
    residual = _without_outliers(model.trait, model.basis)
    scale = _relative_variance(residual, model.basis) ** -0.5
    basis = np.linalg.qr(model.basis * scale[:, None])[0]
    values = remainder(residual * scale, basis)
    values *= np.sqrt((len(values) - basis.shape[1]) / (values @ values))
    return Residuals(values, scale, basis, *_on_grid((values - values.mean()) / values.std()))


def remainder(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """What is left of `values` after projecting out the orthonormal `basis`."""
    return values - basis @ (basis.T @ values)


def _without_outliers(trait: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Huber's residuals: extreme ones are pulled in, and distort neither the fit nor the scale."""
    raw = pulled = remainder(trait, basis)
    # A trait that is mostly one value would have its scale shrink for ever.
    distinct = np.unique(trait)
    floor = np.median(np.abs(np.delete(distinct, len(distinct) // 2) - np.median(trait)))
    for _ in range(100):
        limit = max(OUTLIER_SDS * pulled.std(), floor)
        previous, pulled = pulled, raw.clip(-limit, limit)
        refit = basis @ (basis.T @ pulled)
        raw, pulled = raw - refit, pulled - refit
        if np.abs(pulled - previous).max() < 1e-3 * limit:
            break
    return pulled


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


def _on_grid(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values' own distribution, each shared by two grid points so that the mean is kept."""
    grid, step = np.linspace(values.min(), values.max(), _GRID_POINTS, retstep=True)
    position = (values - grid[0]) / step
    below = np.minimum(position.astype(int), _GRID_POINTS - 2)
    upper = position - below
    mass = np.bincount(below, 1 - upper, _GRID_POINTS) + np.bincount(below + 1, upper, _GRID_POINTS)
    return grid[None], mass[None] / len(values)
