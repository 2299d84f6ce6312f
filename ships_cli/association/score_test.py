"""A covariate-adjusted score test of each block, and the family-wise correction.

The statistic adds the chi-squares of the block's principal axes, each weighted by the axis's
standard deviation. Weighting by its variance would hide effects off the main haplotype; equal
weights would let noise on the many small axes drown the rest. Collinear SNPs add axes of weight 0.
With normal residuals the weights give the statistic's law. Other residuals have heavier tails along
rare variants, and the statistic is deflated to match.
"""

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from ships_cli.association.model import Model
from ships_cli.association.panel import Panel, Tile, principal_axes
from ships_cli.association.residuals import Residuals, null_residuals
from ships_cli.kernels.regression.saddlepoint import linear_deviate, quadratic_deviates

_MIN_VARIANCE = 1e-6  # of one SNP; a block with less is constant or among the covariates
_CHECKED_BELOW = np.log(0.06)
_NEGLIGIBLE_ERROR = 0.03  # relative, in the p-value


def block_log_p(panel: Panel, model: Model) -> np.ndarray:
    """The natural logarithm of each block's p-value; NaN where nothing is left to test."""
    null = null_residuals(model)
    values, scale, basis = (a.astype(np.float32) for a in (null.values, null.scale, null.basis))
    n = panel.n_samples

    def test(tile: Tile) -> np.ndarray:
        blocks = tile.adjusted(basis, scale)
        axes, eigenvalues = principal_axes(blocks)
        axes, weights = axes[:, :, : null.freedom], np.sqrt(eigenvalues[:, : null.freedom])
        scores = ((blocks @ values)[:, None] @ axes)[:, 0]
        pulls = scores / np.where(weights > 0, weights, np.inf)
        statistics = (pulls * scores).sum(axis=1)
        log_p = _normal_log_p(weights, statistics, null.freedom)
        log_p[eigenvalues[:, 0] < _MIN_VARIANCE * n] = np.nan
        small = np.flatnonzero(log_p < _CHECKED_BELOW)
        directions = pulls[small, None].astype(np.float32) @ axes[small].mT @ blocks[small]
        deflated = statistics[small] * _deflation(directions[:, 0].astype(float), null)
        log_p[small] = _normal_log_p(weights[small], deflated, null.freedom)
        return log_p

    return panel.per_block(test)


def _normal_log_p(weights: np.ndarray, statistics: np.ndarray, freedom: int) -> np.ndarray:
    deviates = np.empty(len(statistics))
    quadratic_deviates(weights, statistics, freedom, deviates)
    return log_ndtr(-deviates)


def _deflation(directions: np.ndarray, null: Residuals) -> np.ndarray:
    """By how much each statistic must shrink for the normal law to give its true tail.

    A block's statistic is a single score: that of the combination of its SNPs which the trait
    points to. That score's two-sided tail under the residuals' own law is matched to a normal one.
    """
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    observed = directions @ null.values
    variance, skew, kurtosis = null.cumulants.T
    squares = directions * directions
    third = (squares * directions * skew).sum(axis=1)
    fourth = (squares * squares * (kurtosis + 3 * variance**2)).sum(axis=1)
    normal_error = fourth * observed**4 / 24 + third**2 * observed**6 / 72  # Edgeworth's terms
    factors = np.ones(len(directions))
    for row in np.flatnonzero(normal_error > _NEGLIGIBLE_ERROR):
        tails = [_log_tail(sign * directions[row], observed[row], null) for sign in (1, -1)]
        matching = min(ndtri_exp(np.logaddexp.reduce(tails) - np.log(2)), 0)
        factors[row] = min((matching / observed[row]) ** 2, 1)
    return factors


def _log_tail(direction: np.ndarray, observed: float, null: Residuals) -> float:
    deviate, bound = linear_deviate(direction, observed, null.atoms, null.chances, null.cumulants)
    return np.fmin(log_ndtr(-deviate), min(bound, 0))


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's adjusted p-values, which hold under any LD between blocks. NaN is not a test."""
    order = np.argsort(p, kind="stable")[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted


def inflation(log_p: np.ndarray) -> float:
    """The genomic inflation factor: the median p-value as a chi-square, over its expected value."""
    return float((ndtri_exp(np.nanmedian(log_p) - np.log(2)) / ndtri_exp(np.log(0.25))) ** 2)
