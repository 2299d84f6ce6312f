"""A trait with its unpenalised covariates: the likelihood that the lasso and the tests share."""

from dataclasses import dataclass

import numpy as np

# Keeps Newton steps finite where a covariate separates cases from controls.
_RIDGE = 1e-9
_COLLINEAR = 1e-5


def orthonormalise(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Gram-Schmidt on the columns' products: a basis, and which columns add to earlier ones."""
    to_basis, kept = _triangular(columns.T @ columns)
    basis = columns @ to_basis
    # A second pass restores the orthogonality that rounding takes.
    return basis @ _triangular(basis.T @ basis)[0], kept


def _triangular(products: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    to_basis, kept = np.zeros_like(products), np.zeros(len(products), bool)
    for index, column in enumerate(products):
        earlier = to_basis[:, :index]
        overlap = column @ earlier
        left = column[index] - overlap @ overlap
        if left > _COLLINEAR**2 * column[index]:
            to_basis[:, index] = -(earlier @ overlap)
            to_basis[index, index], kept[index] = 1, True
            to_basis[:, index] /= np.sqrt(left)
    return to_basis[:, kept], kept


def orthonormal_basis(covariates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A basis of the intercept and `covariates`, and which columns add nothing to earlier ones."""
    columns = np.ones((len(covariates), 1 + covariates.shape[1]))
    np.subtract(covariates, covariates.mean(axis=0), out=columns[:, 1:])
    spread = np.ptp(covariates, axis=0)
    columns[:, 1:] /= np.where(spread > 0, spread, np.inf)
    basis, kept = orthonormalise(columns)
    return basis, ~kept[1:]


def remainder(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """What is left of `values` after projecting out the orthonormal `basis`."""
    return values - basis @ (basis.T @ values)


@dataclass(frozen=True)
class Model:
    """A linear model, or a logistic one for a `binary` trait of zeros and ones."""

    trait: np.ndarray
    binary: bool
    basis: np.ndarray  # (samples, rank), orthonormal, with the intercept
    ancestry: int = 0  # how many of its last columns stand for population structure

    def mean(self, predictor: np.ndarray) -> np.ndarray:
        return 0.5 + 0.5 * np.tanh(predictor / 2) if self.binary else predictor

    def variance(self, predictor: np.ndarray) -> np.ndarray:
        if not self.binary:
            return np.ones_like(predictor)
        mean = self.mean(predictor)
        return mean * (1 - mean)

    def loss(self, predictor: np.ndarray) -> np.ndarray:
        """Half of each sample's deviance."""
        if self.binary:
            return np.logaddexp(0, predictor * (1 - 2 * self.trait))
        return 0.5 * (self.trait - predictor) ** 2

    def covariate_solver(self, weights: np.ndarray, ridge: np.ndarray | float = 0) -> np.ndarray:
        """The inverse of the covariates' Hessian under these sample weights."""
        hessian = (self.basis.T * weights) @ self.basis
        least = _RIDGE * max(weights.mean(), _RIDGE**2)
        return np.linalg.inv(hessian + (least + ridge) * np.eye(len(hessian)))

    def fit_covariates(self, shares: np.ndarray, ridge: np.ndarray | float = 0) -> np.ndarray:
        """The linear predictor without genotypes, with each sample's loss weighted by its share.

        `ridge` is the prior precision of the coefficient of each column of the basis.
        """

        def objective(fit: np.ndarray) -> float:
            return shares @ self.loss(self.basis @ fit) + (ridge * fit) @ fit / 2

        fit = np.zeros(self.basis.shape[1])
        loss = objective(fit)
        for _ in range(50):
            predictor = self.basis @ fit
            gradient = (shares * (self.trait - self.mean(predictor))) @ self.basis - ridge * fit
            step = self.covariate_solver(shares * self.variance(predictor), ridge) @ gradient
            for _ in range(30):
                gain = loss - objective(fit + step)
                if gain >= 0:
                    break
                step /= 2
            fit += step
            loss -= gain
            if gain <= 1e-10 * loss or not self.binary:
                break
        return self.basis @ fit
