"""Bootstrap probabilities and approximately unbiased p-values, for clusters of anything.

The bootstrap probability of a cluster is biased by the curvature of the region of data sets that
produce it. Resampling r times as many units as the data has tells the two apart: the cluster is
found with probability Phi(-(v sqrt(r) + c / sqrt(r))), for a signed distance v and a curvature c,
and its approximately unbiased p-value is Phi(c - v). This is the multiscale bootstrap of pvclust
(Suzuki and Shimodaira 2006).
"""

from dataclasses import dataclass

import numpy as np

# The fit has two parameters, so scales far apart tell the most: these give AU as precisely as
# pvclust's ten, from 0.5 to 1.4.
SCALES = np.array([0.4, 1.0, 2.0])
FULL_SCALE = 1  # the index of scale 1, the ordinary bootstrap

# With fewer hits or misses than this over all scales, curvature is noise and AU is left at BP.
_LEAST_EVENTS = 10
# Weak Gaussian priors on (v, c), as precisions: the fit stays finite when shares jump from 0 to 1.
_PRIOR_PRECISION = np.diag([0.01, 1.0])
_NEWTON_STEPS = 30


@dataclass(frozen=True)
class Support:
    bp: np.ndarray
    au: np.ndarray


def resample_sizes(n_units: int) -> np.ndarray:
    """How many of `n_units` (individuals, genomic segments) to draw at each scale."""
    return np.maximum(1, np.rint(SCALES * n_units)).astype(np.int64)


def support_from_counts(counts: np.ndarray, replicates: int, n_units: int) -> Support:
    """`counts[s, i]` is how many of the `replicates` at scale s held cluster i."""
    shares = counts.T / replicates
    au = shares[:, FULL_SCALE].copy()
    hits = counts.sum(axis=0)
    informative = np.minimum(hits, replicates * len(SCALES) - hits) >= _LEAST_EVENTS
    au[informative] = _fit_au(shares[informative], replicates, resample_sizes(n_units) / n_units)
    return Support(shares[:, FULL_SCALE], au)


def _fit_au(shares: np.ndarray, replicates: int, scales: np.ndarray) -> np.ndarray:
    """A probit regression for each row, which unlike least squares can use shares of 0 and 1."""
    from scipy.special import log_ndtr, ndtr

    def mills(z: np.ndarray) -> np.ndarray:
        return np.exp(-z * z / 2 - log_ndtr(z)) / np.sqrt(2 * np.pi)

    design = -np.column_stack([np.sqrt(scales), 1 / np.sqrt(scales)])
    fitted = np.zeros((len(shares), 2))
    for _ in range(_NEWTON_STEPS):
        z = fitted @ design.T
        hit, miss = mills(z), mills(-z)
        score = replicates * (shares * hit - (1 - shares) * miss)
        weight = replicates * (shares * hit * (hit + z) + (1 - shares) * miss * (miss - z))
        gradient = score @ design - fitted @ _PRIOR_PRECISION
        information = np.einsum("is,sa,sb->iab", weight, design, design) + _PRIOR_PRECISION
        fitted += np.linalg.solve(information, gradient[..., None])[..., 0]
    return ndtr(fitted[:, 1] - fitted[:, 0])
