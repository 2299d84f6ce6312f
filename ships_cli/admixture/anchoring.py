"""Move the sources back from the likelihood's peak, to where the unmixed samples are.

Sources may lie anywhere beyond the samples without changing the fitted frequencies, and the peak
puts them so far out that even the samples' noise falls between them. An unmixed sample then shows
about two standard errors of every other source, and at K = 8 that can add up to a fifth of its bar.
"""

import numpy as np
from scipy.special import log_ndtr

from ships_cli.admixture.evidence import LEAST_REPLICATION
from ships_cli.admixture.solver import AdmixtureFit
from ships_cli.runtime.parallel import SERIAL, Threads

_FARTHEST = 4.0  # standard errors that noise can have pushed a source
_MOST_MOVED = 0.75  # of the way from a source to the others
_ROUNDS = 30
_SINGULAR = 1e-9
_FLOOR = 1e-3  # of h (1 - h), and of standard errors


def anchored_frequencies(
    fit: AdmixtureFit, information: np.ndarray, threads: Threads = SERIAL
) -> np.ndarray:
    """(variants, sources): each new source is a mixture of the old ones. `information` is each
    sample's, relative to one that is diploid and fully called."""
    q, k = fit.proportions, fit.k
    if k == 1:
        return fit.frequencies
    errors = _standard_errors(fit, information)
    by_sample = np.sqrt(q @ errors**2 / np.maximum(information, _FLOOR)[:, None])
    limits = _FARTHEST * errors / np.sqrt(max(np.median(information), _FLOOR)) * (1 - np.eye(k))
    columns = threads.map(lambda at: _offsets(q, at, by_sample[:, at], limits[:, at]), range(k))
    offsets = np.column_stack(list(columns))
    offsets /= np.maximum(offsets.sum(axis=1, keepdims=True) / _MOST_MOVED, 1)
    mixing = np.linalg.inv(np.eye(k) - offsets)
    return fit.frequencies @ (mixing / mixing.sum(axis=1, keepdims=True)).T


def _standard_errors(fit: AdmixtureFit, information: np.ndarray) -> np.ndarray:
    """(sources, sources): row a is for the proportions of a typical carrier of source a."""
    q, p = fit.proportions, fit.frequencies
    centred = p - p.mean(axis=1, keepdims=True)

    def fisher(shares: np.ndarray) -> np.ndarray:
        chance = p @ shares
        return 2 * centred.T / np.maximum(chance * (1 - chance), _FLOOR) @ centred

    typical = (q**2).T @ q / np.maximum((q**2).sum(axis=0), 1e-30)[:, None]
    fishers = np.array([fisher(shares) for shares in typical])
    spread = (q - q.mean(axis=0)) * np.sqrt(information[:, None] / len(p))
    widen = _widening(np.tensordot(q.mean(axis=0), fishers, 1), spread.T @ spread, len(q) / len(p))
    covariances = widen @ np.linalg.pinv(fishers, _SINGULAR, hermitian=True) @ widen.T
    return np.sqrt(np.diagonal(covariances, axis1=1, axis2=2).clip(_FLOOR**2, 1))


def _widening(fisher: np.ndarray, spread: np.ndarray, ratio: float) -> np.ndarray:
    """The frequencies come from the same samples, so errors are wider than Fisher's: by 1 + 1/s
    along an axis whose signal is s times the noise (the spiked covariance model). `ratio` is
    samples over variants. An axis that is mostly noise is left as it is."""
    values, axes = np.linalg.eigh(fisher)
    real = values > _SINGULAR * values[-1]
    root = axes[:, real] * np.sqrt(values[real])
    eigenvalues, turn = np.linalg.eigh(root.T @ spread @ root)
    half = np.maximum(eigenvalues - 1 - ratio, 2 * np.sqrt(ratio)) / 2
    signal = half + np.sqrt(np.maximum(half**2 - ratio, 0))
    reliability = (1 - ratio / signal**2) / (1 + ratio / signal)
    factors = np.where(reliability >= LEAST_REPLICATION, 1 + 1 / signal, 1)
    return np.linalg.pinv(root.T) @ (turn * factors) @ turn.T @ root.T


def _offsets(q: np.ndarray, source: int, errors: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """The share of `source` that the peak gives to each other source's unmixed samples.

    A true share is taken to be 0 or else uniform, and is seen with normal error. This climbs that
    likelihood, so a source stays where it is unless a crowd of samples lies near 0.
    """
    others = np.arange(q.shape[1]) != source
    near = q[:, source] < limits.max() + _FARTHEST * errors
    n_far, errors = np.sum(~near), errors[near]
    shares, design = q[near, source] / errors, q[near][:, others] / errors[:, None]
    offsets, at_zero = np.zeros(q.shape[1]), 0.5
    prior = _FARTHEST**2 / limits[others] ** 2 / 4  # an offset has a standard deviation of 2 errors
    for _ in range(_ROUNDS if near.any() else 0):
        z = shares - design @ offsets[others]
        hazard = np.exp(-(z**2) / 2 - log_ndtr(z)) / np.sqrt(2 * np.pi)
        zero = at_zero * hazard / (at_zero * hazard + (1 - at_zero) * errors)
        slope = design.T @ (zero * z - (1 - zero) * hazard) - prior * offsets[others]
        curvature = design.T * (zero + (1 - zero) * hazard * (hazard + z)) @ design + np.diag(prior)
        offsets[others] += np.linalg.solve(curvature, slope)
        offsets, at_zero = offsets.clip(0, limits), (zero.sum() + 0.5) / (len(z) + n_far + 1)
    return offsets
