"""The admixture model in plain NumPy."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from ships_cli.genotypes.view import MISSING


def drawn(n=120, p=1500, k=3, fst=0.15, missing=0.0, seed=0):
    """Calls (variants, samples), Q and P. The second half of the samples is mixed."""
    rng = np.random.default_rng(seed)
    mean, size = rng.uniform(0.1, 0.9, (p, 1)), (1 - fst) / fst
    frequencies = rng.beta(mean * size, (1 - mean) * size, (p, k)).clip(1e-3, 1 - 1e-3)
    q = np.eye(k)[np.arange(n) % k]
    q[n // 2 :] = rng.dirichlet([0.5] * k, n - n // 2)
    calls = rng.binomial(2, frequencies @ q.T).astype(np.int8)
    calls[rng.random(calls.shape) < missing] = MISSING
    return calls, q, frequencies


def alleles(calls):
    return np.where(calls < 0, 0, calls), np.where(calls < 0, 0, 2 - calls)


def log_likelihoods(calls, q, p):
    """(variants, samples)."""
    (first, second), chance = alleles(calls), p @ q.T
    return first * np.log(chance) + second * np.log1p(-chance)


def em_step(calls, q, p, weights=1):
    (first, second), chance = alleles(calls), p @ q.T
    up, down = first / chance, second / (1 - chance)
    with_allele, without = p * (up * weights @ q), (1 - p) * (down * weights @ q)
    q = q * (up.T @ p + down.T @ (1 - p))
    return q / q.sum(axis=1, keepdims=True), (with_allele / (with_allele + without)).clip(
        1e-5, 1 - 1e-5
    )


def matched(found, truth):
    squares = np.square(truth[:, :, None] - found[:, None, :]).mean(axis=0)
    return found[:, linear_sum_assignment(squares)[1]]


def rmse(found, truth):
    return np.sqrt(np.square(matched(found, truth) - truth).mean())
