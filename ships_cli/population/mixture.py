"""Divide values on a line in two, with a mixture of two Gaussians."""

import numpy as np

from ships_cli.kernels.mixture import fit_two_gaussians

# A component on one point has unbounded likelihood; this share of the variance bounds it.
_LEAST_VARIANCE = 1e-6


def two_means(values: np.ndarray) -> np.ndarray:
    """True above the threshold that leaves the least sum of squares. Exact, so it needs no seed."""
    n = len(values)
    ordered = np.sort(values)
    below = np.arange(1, n)
    gain = np.cumsum(ordered - ordered.mean())[:-1] ** 2 / (below * (n - below))
    return values > ordered[gain.argmax()]


def fit_mixture(values: np.ndarray, equal_variance: bool) -> tuple[np.ndarray, float]:
    """Each value's probability of the upper component, and the log-likelihood."""
    spread = values.std()
    upper = two_means(values).astype(np.float64)
    standard = ((values - values.mean()) / spread).astype(np.float64)
    likelihood = fit_two_gaussians(standard, upper, equal_variance, _LEAST_VARIANCE)
    return upper, likelihood - len(values) * float(np.log(spread))


def mixture_split(values: np.ndarray) -> np.ndarray:
    """True for the upper component; BIC chooses between one variance and two, as mclust does."""
    if np.ptp(values) == 0:
        return np.zeros(len(values), bool)
    equal, equal_likelihood = fit_mixture(values, True)
    unequal, unequal_likelihood = fit_mixture(values, False)
    smaller = min(np.count_nonzero(unequal > 0.5), np.count_nonzero(unequal <= 0.5))
    better = 2 * (unequal_likelihood - equal_likelihood) > np.log(len(values))
    return (unequal if better and smaller > 1 else equal) > 0.5
