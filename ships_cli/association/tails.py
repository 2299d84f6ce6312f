"""Tail probabilities of scores, as natural logarithms, and ways to combine and adjust them."""

import numpy as np
from scipy.special import betainc, log_ndtr, ndtri_exp

from ships_cli.association.residuals import Law
from ships_cli.kernels.regression.long_rows import add_power_sums
from ships_cli.kernels.regression.saddlepoint import linear_deviate, quadratic_deviates

_NEGLIGIBLE_ERROR = 0.03  # relative, in the p-value; far out, the same as 0.2% of the chi-square
_UNSEEN_KURTOSIS = 0.1  # stands for the higher cumulants
_BINS = 256
_LARGEST_COMBINED = 0.99  # one p-value near 1 would cancel a small one
_CAUCHY_TAIL = -30  # below this log p, cot(pi p) is 1 / (pi p)


def single_log_p(chi_squares: np.ndarray, freedom: int) -> np.ndarray:
    """The t-test, from score chi-squares whose residual variance is that of the null model."""
    left = (1 - chi_squares / freedom).clip(1e-7, 1)
    half = (freedom - 1) / 2
    p = betainc(half, 0.5, left)
    far = half * np.log(left) - 0.5 * np.log(np.pi * half * (1 - left).clip(1e-300))
    return np.where(p > 1e-290, np.log(p.clip(1e-290)), far)


def quadratic_log_p(weights: np.ndarray, statistics: np.ndarray, freedom: int) -> np.ndarray:
    """For sums of chi-squares with (tests, axes) falling weights, under normal residuals."""
    deviates = np.empty(len(statistics))
    quadratic_deviates(np.ascontiguousarray(weights), statistics, freedom, deviates)
    return log_ndtr(-deviates)


def deflation(directions: np.ndarray, scores: np.ndarray, law: Law) -> np.ndarray:
    """By how much each squared score must shrink for the normal law to give its true tail.

    A score is that of a row of `directions`. Its two-sided tail under the residuals' own law is
    found by a saddlepoint, and matched to a normal one.
    """
    if law.conditional:
        z = scores / np.linalg.norm(directions, axis=1)
        return _shrinkage(law.conditional.log_p(directions, scores), z)
    factors, z = _under_known_law(directions, scores, law)
    # An uncertain variance lengthens the tail: by Laplace's method, up to two standard deviations.
    return factors / (1 + np.minimum((law.spread * z) ** 2 / 4, 2 * law.spread))


def attainable(
    log_p: np.ndarray, directions: np.ndarray, scores: np.ndarray, law: Law
) -> np.ndarray:
    """No smaller than cases and controls can give. The t-test's p-value falls to 0 as a variant
    comes to explain the whole trait, but their outcomes are finitely many."""
    n, chi_squares = directions.shape[1], scores**2 / np.vecdot(directions, directions)
    # There it is under half of the normal law's, and its logarithm is 2% off.
    far = np.flatnonzero(chi_squares > max(np.sqrt(3 * n), n / 20))
    if law.logistic and len(far):
        log_p[far] = np.maximum(log_p[far], law.logistic.log_p(directions[far], scores[far]))
    return log_p


def _shrinkage(log_p: np.ndarray, z: np.ndarray) -> np.ndarray:
    return np.minimum((normal_deviate(np.minimum(log_p, 0)) / z) ** 2, 1)


def _under_known_law(
    directions: np.ndarray, scores: np.ndarray, law: Law
) -> tuple[np.ndarray, np.ndarray]:
    """The factors, and the scores as |z|."""
    _, skew, kurtosis = law.cumulants.T
    weights = np.empty((2, directions.shape[1]), np.float32)
    weights[0], weights[1] = skew, np.abs(kurtosis) + _UNSEEN_KURTOSIS
    add_power_sums(directions, weights, moments := np.zeros((3, len(directions))))
    lengths = np.sqrt(moments[0])
    observed, third, fourth = np.abs(scores) / lengths, moments[1] / lengths**3, moments[2]
    # Edgeworth's terms.
    error = fourth * (observed / lengths) ** 4 / 24 + third**2 * observed**6 / 72
    factors = np.ones(len(directions))
    for row in np.flatnonzero(error > np.maximum(_NEGLIGIBLE_ERROR, 0.001 * observed**2)):
        direction, counts = _binned(directions[row] / lengths[row], len(law.atoms) == 1)
        up, down = (_log_tail(sign * direction, counts, observed[row], law) for sign in (1, -1))
        factors[row] = _shrinkage(np.logaddexp(up, down), observed[row])
    return factors, observed


def _binned(direction: np.ndarray, alike: bool) -> tuple[np.ndarray, np.ndarray]:
    """Samples that are alike, and have nearly the same weight, need be counted only."""
    if not alike or len(direction) <= _BINS:
        return direction, np.ones(len(direction))
    bins = np.rint(direction * (_BINS / 2 / np.abs(direction).max()) + _BINS / 2).astype(np.intp)
    counts = np.bincount(bins).astype(float)
    sums, counts = np.bincount(bins, direction)[counts > 0], counts[counts > 0]
    return sums / counts / np.sqrt(sums @ (sums / counts)), counts


def _log_tail(direction: np.ndarray, counts: np.ndarray, observed: float, law: Law) -> float:
    tables = law.atoms, law.chances, law.cumulants
    deviate, bound = linear_deviate(direction, counts, observed, *tables)
    return np.fmin(log_ndtr(-deviate), min(bound, 0))


def cauchy_combination(log_p: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """One p-value for each run of them, however they are correlated (Liu and Xie 2020).

    It is near their harmonic mean where one is small. NaN is not a test.
    """
    tested = ~np.isnan(log_p)
    counts = np.add.reduceat(tested, starts, dtype=int)
    smallest = np.fmin.reduceat(log_p, starts)
    # Far in the tail the result is proportional to the p-values, so they may be scaled up.
    shift = np.fmin(smallest - _CAUCHY_TAIL, 0)
    lifted = log_p - np.repeat(shift, np.diff(starts, append=len(log_p)))
    terms = 1 / np.tan(np.pi * np.exp(np.fmin(lifted, np.log(_LARGEST_COMBINED))))
    mean = np.add.reduceat(tested * terms, starts) / np.maximum(counts, 1)
    return np.where(counts > 1, np.log(np.arctan2(1, mean) / np.pi) + shift, smallest)


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's adjusted p-values, which hold under any LD between blocks. NaN is not a test."""
    order = np.argsort(p, kind="stable")[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def normal_deviate(log_p: np.ndarray) -> np.ndarray:
    """|z| of a two-sided p-value."""
    return -ndtri_exp(log_p - np.log(2))


def inflation(log_p: np.ndarray) -> float:
    """The genomic inflation factor: the median p-value as a chi-square, over its expected value."""
    return float((normal_deviate(np.nanmedian(log_p)) / normal_deviate(np.log(0.5))) ** 2)
