"""One signal as either one causal variant or two, by summing over every variant and pair.

Two causal variants in LD look like one effect of a variant that tags their sum, and a sum of single
effects then keeps only that simpler story.
"""

import numpy as np

from ships_cli.association.loci.evidence import LEAST_RESIDUAL, Evidence

_NEIGHBOURS = 150  # in strongest LD with the set's first variant
_SAME_SIGNAL_R2 = 0.9  # conditioning on such a variant would leave nothing of the signal


def covering_pairs(
    evidence: Evidence, members: np.ndarray, other_signals: np.ndarray, coverage: float
) -> np.ndarray:
    """`members`, then the variants they need to hold a causal one with probability `coverage`."""
    r2 = evidence.correlation[members[0]] ** 2
    pool = np.union1d(np.argsort(-r2, kind="stable")[:_NEIGHBOURS], members)
    signal = evidence.given(pool, other_signals[r2[other_signals] < _SAME_SIGNAL_R2])
    singles, pairs = _posterior(signal, len(evidence.z))
    outside, added = ~np.isin(pool, members), []
    missed_with = pairs @ outside
    while (singles + missed_with) @ outside > 1 - coverage:
        best = np.argmax((singles + 2 * missed_with) * outside)
        outside[best] = False
        missed_with -= pairs[best]
        added.append(pool[best])
    return np.array([*members, *added])


def _posterior(signal: Evidence, candidates: int) -> tuple[np.ndarray, np.ndarray]:
    """The probability of each variant alone, (k,), and of each ordered pair, (k, k).

    One cause and two are equally likely beforehand, and have the same total prior variance.
    """
    squares, r = signal.z**2, signal.correlation.clip(-1, 1)
    variance = 1.0
    if signal.df is not None:
        variance = max((signal.total - squares.max()) / max(signal.df, 1), LEAST_RESIDUAL)
    squares, products = squares / variance, np.outer(signal.z, signal.z) / variance
    prior = max(squares.max() - 1, 1)
    singles = (squares * prior / (1 + prior) - np.log1p(prior)) / 2
    diagonal = 1 + 2 / prior  # of a pair's posterior precision
    determinant = diagonal**2 - r**2
    explained = (diagonal * (squares[:, None] + squares) - 2 * r * products) / determinant
    pairs = (explained - np.log(determinant * prior**2 / 4)) / 2 - np.log(candidates)
    np.fill_diagonal(pairs, -np.inf)
    top = max(singles.max(), pairs.max())
    singles, pairs = np.exp(singles - top), np.exp(pairs - top)
    total = singles.sum() + pairs.sum()
    return singles / total, pairs / total
