"""Any similarity or dissimilarity of ordered items, made ready for Ward and its cuts.

A raw band holds entry (i, i + d) at [i, d], the diagonal first, and NaN where there is no value.
"""

from dataclasses import dataclass

import numpy as np

from ships_cli.algebra.gap import GapCurve
from ships_cli.blocks.null import NULL_SETS
from ships_cli.blocks.tree import MergeTree
from ships_cli.blocks.ward import ward

_LARGEST_WHOLE, _WIDTH_BEYOND = 8192, 1000  # of the default band
# Neighbours must be this much above average to show that a zero diagonal was merely blanked.
_NEIGHBOUR_EXCESS = 1.2
# Contacts fall about as 1 / distance. From 30 bins on, neighbours are then so far above the mean.
_CONTACT_DECAY = 4
# The largest of many gaps is a few standard errors high by luck.
_LEAST_GAP_ERRORS = 5


def default_width(n_items: int) -> int:
    return n_items if n_items <= _LARGEST_WHOLE else _WIDTH_BEYOND


def looks_like_distances(raw: np.ndarray) -> bool:
    """Nothing on the diagonal, mostly positive elsewhere, and no higher between neighbours."""
    if (raw[:, 0] > 0).any() or (raw < 0).any() or 2 * np.count_nonzero(raw > 0) <= _pairs(raw):
        return False
    neighbours, overall = _mean_values(raw)
    return neighbours <= _NEIGHBOUR_EXCESS * overall


def looks_like_contacts(raw: np.ndarray) -> bool:
    """Counts that fall steeply with distance, unlike correlations, which never exceed 1."""
    neighbours, overall = _mean_values(raw)
    return neighbours > max(_CONTACT_DECAY * overall, 1)


def _pairs(raw: np.ndarray) -> int:
    n_items, width = len(raw), raw.shape[1] - 1
    return width * (2 * n_items - width - 1) // 2


def _mean_values(raw: np.ndarray) -> tuple[float, float]:
    """Between neighbours, and between any two items of the band."""
    neighbours = np.nansum(raw[:, 1]) / max(len(raw) - 1, 1)
    return float(neighbours), float(np.nansum(raw[:, 1:]) / max(_pairs(raw), 1))


@dataclass(frozen=True)
class Similarity:
    """A band as Ward takes it. `shift` was added to the diagonal, and so to every height."""

    values: np.ndarray
    diagonal: np.ndarray
    shift: float = 0.0

    @classmethod
    def of(cls, raw: np.ndarray) -> "Similarity":
        """Missing is 0. The diagonal is raised until no squared distance is negative."""
        values, diagonal = np.nan_to_num(raw[:, 1:].copy(), copy=False), np.nan_to_num(raw[:, 0])
        shift = 0.0
        for i, row in enumerate(values[:-1]):
            partners = diagonal[i + 1 : i + 1 + len(row)]
            shift = max(shift, (row[: len(partners)] - (partners + diagonal[i]) / 2).max())
        return cls(values, diagonal + shift, float(shift))

    @classmethod
    def of_distances(cls, raw: np.ndarray) -> "Similarity":
        """Missing, and beyond the band, is as far apart as the furthest pair inside it."""
        values = raw[:, 1:] ** 2
        values /= -2
        top = -np.nanmin(values, initial=0)
        values += top
        return cls(np.nan_to_num(values, copy=False), np.full(len(raw), top))

    def tree(self) -> MergeTree:
        return ward(self.values, self.diagonal)

    def gap(self, tree: MergeTree, seed: int) -> tuple[GapCurve, int]:
        """Against matrices with each diagonal shuffled: decay with distance, but no segments."""
        rng = np.random.default_rng(seed)
        shuffled, null_sets = self.values.copy(), []
        for _ in range(NULL_SETS):
            for lag in range(1, min(shuffled.shape[1] + 1, len(shuffled))):
                rng.shuffle(shuffled[:-lag, lag - 1])
            null_sets.append(ward(shuffled, rng.permutation(self.diagonal)).dispersion())
        curve = GapCurve.from_null_sets(tree.dispersion(), np.array(null_sets))
        peak = curve.gap.argmax()
        clear = curve.gap[peak] > _LEAST_GAP_ERRORS * curve.error[peak]
        return curve, curve.best_k() if clear else 1
