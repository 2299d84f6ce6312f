"""Expectation-maximisation for two Gaussians on a line."""

import math

import numpy as np

from ships_cli.kernels.jit import kernel

_TOLERANCE = 1e-6
_MAX_STEPS = 300


@kernel
def fit_two_gaussians(
    values: np.ndarray, upper: np.ndarray, equal_variance: bool, least_variance: float
) -> float:
    """Improve `upper`, each value's probability of the second component; give the log-likelihood.

    `values` are standardised, so one tolerance serves all inputs.
    """
    n = len(values)
    likelihood = -np.inf
    for _ in range(_MAX_STEPS):
        size0 = size1 = mean0 = mean1 = square0 = square1 = 0.0
        for i in range(n):
            x, w = values[i], upper[i]
            size0 += 1 - w
            mean0 += (1 - w) * x
            square0 += (1 - w) * x * x
            size1 += w
            mean1 += w * x
            square1 += w * x * x
        if size0 < 1e-9 or size1 < 1e-9:
            break
        mean0 /= size0
        mean1 /= size1
        variance0 = square0 / size0 - mean0 * mean0
        variance1 = square1 / size1 - mean1 * mean1
        if equal_variance:
            variance0 = variance1 = (size0 * variance0 + size1 * variance1) / n
        variance0 = variance0 if variance0 > least_variance else least_variance
        variance1 = variance1 if variance1 > least_variance else least_variance
        level0 = math.log(size0 / n) - 0.5 * math.log(2 * math.pi * variance0)
        level1 = math.log(size1 / n) - 0.5 * math.log(2 * math.pi * variance1)
        previous, likelihood = likelihood, 0.0
        for i in range(n):
            x = values[i]
            log0 = level0 - 0.5 * (x - mean0) * (x - mean0) / variance0
            log1 = level1 - 0.5 * (x - mean1) * (x - mean1) / variance1
            odds = math.exp(-abs(log1 - log0))
            upper[i] = (1.0 if log1 > log0 else odds) / (1 + odds)
            likelihood += (log1 if log1 > log0 else log0) + math.log(1 + odds)
        if likelihood - previous < _TOLERANCE * n:
            break
    return likelihood
