"""The sum of single effects (SuSiE; Wang et al. 2020), fitted to z-scores and their correlation.

Each effect belongs to one unknown variant, and has a normal prior whose variance is estimated.
"""

from dataclasses import dataclass

import numpy as np

from ships_cli.association.loci.evidence import LEAST_RESIDUAL, Evidence

EFFECTS = 10
_TOLERANCE, _MOST_SWEEPS = 1e-3, 100
_SHRINKAGE_TOLERANCE, _MOST_STEPS = 1e-6, 50


@dataclass(frozen=True)
class SingleEffects:
    """`probabilities[e, j]` is the chance that variant j carries effect e, strongest first."""

    probabilities: np.ndarray
    bound: float  # the evidence lower bound, less a constant of the trait

    @property
    def inclusion(self) -> np.ndarray:
        """Each variant's posterior inclusion probability (PIP)."""
        return 1 - np.prod(1 - self.probabilities, axis=0)


def fit_single_effects(evidence: Evidence, effects: int = EFFECTS) -> SingleEffects:
    """Refit each effect to what the others leave, until the evidence lower bound stops rising."""
    z, variance = evidence.z, evidence.residual_variance
    shape = min(effects, len(z)), len(z)
    chances, means, fitted = np.zeros(shape), np.zeros(shape), np.zeros(shape)
    squares, divergences, log_factors = np.zeros((3, shape[0]))
    left, bound = z.astype(float), -np.inf
    for _ in range(_MOST_SWEEPS):
        for effect in range(shape[0]):
            left += fitted[effect]
            shrinkage, log_factors[effect], chances[effect] = _single_effect(left**2 / variance)
            means[effect] = shrinkage * left * chances[effect]
            squares[effect] = shrinkage * (means[effect] @ left + variance)
            fit = (means[effect] @ left - squares[effect] / 2) / variance
            divergences[effect] = fit - log_factors[effect]
            fitted[effect] = evidence.correlation @ means[effect] if shrinkage else 0
            left -= fitted[effect]
            if not log_factors[effect:].any():  # the later effects would find nothing either
                break
        # The expected fall in the residual sum of squares.
        explained = means.sum(axis=0) @ (z + left) + np.vdot(means, fitted) - squares.sum()
        residual, df = evidence.total - explained, max(evidence.df or 0, 0)
        last, bound = bound, -(df * np.log(variance) + residual / variance) / 2 - divergences.sum()
        if bound - last < _TOLERANCE:
            break
        if df:
            variance = max(residual / df, LEAST_RESIDUAL)
    strongest = np.argsort(-log_factors, kind="stable")
    return SingleEffects(chances[strongest[: np.count_nonzero(log_factors)]], bound)


def _single_effect(chi_squares: np.ndarray) -> tuple[float, float, np.ndarray]:
    """The most likely shrinkage, its log Bayes factor, and each variant's probability.

    The shrinkage is s = prior variance / (prior variance + residual variance). The Bayes factor is
    sqrt(1 - s) * mean(exp(s * chi_squares / 2)), which peaks where s = 1 - 1 / E[chi_squares].
    """
    top = chi_squares.max()
    below, shrinkage = (chi_squares - top) / 2, 1 - 1 / max(top, 1)
    for _ in range(_MOST_STEPS):
        if shrinkage <= 0:
            break
        chances = np.exp(shrinkage * below)
        total = chances.sum()
        chances /= total
        weighted = chances * below
        mean = weighted.sum()
        expected = top + 2 * mean
        slope = 2 * (weighted @ below - mean**2) / expected**2
        # Newton's step, from above; where the equation is nearly flat, a bounded one.
        step = (1 - 1 / expected - shrinkage) / max(1 - slope, 0.2)
        if abs(step) < _SHRINKAGE_TOLERANCE:
            break
        shrinkage = min(shrinkage + step, 1 - 1 / top)
    if shrinkage > 0:
        log_factor = np.log1p(-shrinkage) / 2 + shrinkage * top / 2 + np.log(total / len(below))
        if log_factor > 0:
            return shrinkage, log_factor, chances
    return 0, 0, np.zeros(len(below))
