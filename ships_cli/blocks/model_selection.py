"""The number of segments, from a tree's merge heights alone: broken stick and slope heuristic."""

import numpy as np

# The share of fits that must agree on a model before the slope heuristic trusts it.
_PLATEAU_SHARE = 0.15
# The contrast is smooth, so evenly spaced models fix a slope as well as all of them do.
_MAX_FITTED_MODELS = 400
# Tukey's biweight, at 95% efficiency, with the median absolute residual as a Gaussian scale.
_BIWEIGHT_CUTOFF = 4.685 / 0.6745
_REWEIGHTINGS = 20


def broken_stick_k(heights: np.ndarray) -> int:
    """Undo merges, last first, while each holds more dispersion than a random share would.

    `heights` are the Ward increments in merge order. The i-th largest of m random pieces of a
    unit stick has expected length (1/i + ... + 1/m) / m.
    """
    merges = len(heights)
    if merges == 0:
        return 1
    pieces = np.cumsum(1 / np.arange(merges, 0, -1))[::-1] / merges
    ordinary = np.abs(heights[::-1]) <= heights.sum(dtype=np.float64) * pieces
    return int(ordinary.argmax()) + 1 if ordinary.any() else merges + 1


def slope_heuristic_k(heights: np.ndarray) -> int:
    """Minimise dispersion plus twice the minimal penalty, which is shaped as log C(p-1, K-1).

    Among models too large to gain signal, dispersion falls linearly in the penalty's shape, and
    that slope is the minimal penalty. Where those models begin is unknown, so every start is
    tried, and the choice is the last one on which a long run of starts agrees.
    """
    items = len(heights) + 1
    largest = round(min(max(100, items / np.log(max(items, 2))), items / 2))
    if largest < 3:
        return 1
    dispersion = np.cumsum(heights, dtype=np.float64)[::-1][:largest]
    k = np.arange(1, largest)
    shape = np.concatenate([[0], np.cumsum(np.log((items - k) / k))])

    fitted = np.linspace(0, largest - 1, min(largest, _MAX_FITTED_MODELS)).round().astype(int)
    slopes = _robust_tail_slopes(shape[fitted], -dispersion[fitted])
    choices = np.array([np.argmin(dispersion + 2 * slope * shape) for slope in slopes])
    return int(_last_plateau(choices)) + 1


def _robust_tail_slopes(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """For each i, the slope of a biweight regression of y[i:] on x[i:]."""
    count = len(x)
    inside = np.triu(np.ones((count - 1, count), dtype=bool))
    rows = np.arange(count - 1)
    sizes = count - rows
    weights = inside.astype(np.float64)
    for _ in range(_REWEIGHTINGS):
        total = weights.sum(axis=1, keepdims=True)
        dx = x - (weights * x).sum(axis=1, keepdims=True) / total
        dy = y - (weights * y).sum(axis=1, keepdims=True) / total
        slopes = (weights * dx * dy).sum(axis=1) / (weights * dx * dx).sum(axis=1)
        residuals = np.where(inside, np.abs(dy - slopes[:, None] * dx), np.inf)
        ranked = np.sort(residuals, axis=1)
        median = (ranked[rows, (sizes - 1) // 2] + ranked[rows, sizes // 2]) / 2
        # An exact fit has no residual scale: keep its points.
        cutoff = np.maximum(_BIWEIGHT_CUTOFF * median, 1e-12 * (np.abs(y).max() or 1))
        weights = (1 - np.minimum(residuals / cutoff[:, None], 1) ** 2) ** 2
    return slopes


def _last_plateau(choices: np.ndarray) -> np.integer:
    """The value of the last long run of equal choices, or of the longest if none is long."""
    starts = np.flatnonzero(np.diff(choices, prepend=-1))
    lengths = np.diff(starts, append=len(choices))
    long_enough = lengths >= min(_PLATEAU_SHARE * len(choices), lengths.max())
    return choices[starts[long_enough][-1]]
