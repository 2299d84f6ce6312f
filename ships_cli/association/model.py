"""A trait with its unpenalised covariates: the likelihood that the lasso and the tests share."""

from dataclasses import dataclass

import numpy as np

# Keeps Newton steps finite where a covariate separates cases from controls.
_RIDGE = 1e-9
_COLLINEAR = 1e-5


def orthonormal_basis(covariates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A basis of the intercept and `covariates`, and which columns add nothing to earlier ones."""
    n, count = covariates.shape
    basis = np.empty((count + 1, n))
    basis[0], rank = n**-0.5, 1
    redundant = np.ones(count, bool)
    for index, column in enumerate(covariates.T):
        centred = remainder = column - column.mean()
        for _ in range(2):  # a second pass restores the orthogonality that rounding takes
            remainder = remainder - (basis[:rank] @ remainder) @ basis[:rank]
        length = np.linalg.norm(remainder)
        if np.ptp(column) > 0 and length > _COLLINEAR * np.linalg.norm(centred):
            basis[rank], redundant[index] = remainder / length, False
            rank += 1
    return np.ascontiguousarray(basis[:rank].T), redundant


@dataclass(frozen=True)
class Model:
    """A linear model, or a logistic one for a `binary` trait of zeros and ones."""

    trait: np.ndarray
    binary: bool
    basis: np.ndarray  # (samples, rank), orthonormal, with the intercept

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

    def covariate_solver(self, weights: np.ndarray) -> np.ndarray:
        """The inverse of the covariates' Hessian under these sample weights."""
        hessian = (self.basis.T * weights) @ self.basis
        return np.linalg.inv(hessian + _RIDGE * weights.mean() * np.eye(len(hessian)))

    def fit_covariates(self, shares: np.ndarray) -> np.ndarray:
        """The linear predictor without genotypes, with each sample's loss weighted by its share."""
        predictor = np.zeros(len(self.trait))
        loss = shares @ self.loss(predictor)
        for _ in range(50):
            gradient = (shares * (self.trait - self.mean(predictor))) @ self.basis
            solver = self.covariate_solver(shares * self.variance(predictor))
            step = self.basis @ (solver @ gradient)
            for _ in range(30):
                gain = loss - shares @ self.loss(predictor + step)
                if gain >= 0:
                    break
                step /= 2
            predictor += step
            loss -= gain
            if gain <= 1e-10 * loss:
                break
        return predictor
