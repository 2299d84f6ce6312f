"""Hundreds of small groups, which no eigenvector shows: each is weaker than the whole's noise."""

import numpy as np

from ships_cli.genotypes.runs import evenly
from ships_cli.population.calibrated.evidence import TINY
from ships_cli.population.calibrated.thresholds import SHARED_NEIGHBOURS, SMALLEST
from ships_cli.population.matrices import row_bands

_FEWEST_SAMPLES, _PROBES = 100, 48


def has_small_groups(similarity: np.ndarray, members: np.ndarray) -> bool:
    """Whether, for most of the `members`, the two nearest are also like each other."""
    if len(members) < _FEWEST_SAMPLES:
        return False
    level = _levels(similarity, members)
    probed = _likeness(similarity, members, level, evenly(len(members), _PROBES))
    nearest = np.argpartition(probed, -2, axis=1)[:, -2:]
    between = similarity[*members[nearest].T] - 1 + level[nearest].sum(axis=1)
    # Two samples that are both like a third are somewhat alike for that reason alone.
    by_choice = np.take_along_axis(probed, nearest, 1).prod(axis=1) / max(2 * level.mean(), TINY)
    return bool(np.median(between - by_choice) > SHARED_NEIGHBOURS * probed.std())


def neighbour_chains(similarity: np.ndarray, members: np.ndarray) -> list[np.ndarray]:
    """The sets of `members` in which going from each to its nearest ends at the same pair."""
    n, level = len(members), _levels(similarity, members)
    bands = (_likeness(similarity, members, level, np.r_[band]) for band in row_bands(n, n))
    end = nearest = np.concatenate([band.argmax(axis=1) for band in bands])
    for _ in range(n.bit_length()):
        end = end[end]
    chain = np.minimum(end, nearest[end])
    return [members[chain == label] for label in np.flatnonzero(np.bincount(chain) >= SMALLEST)]


def _levels(similarity: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Each member's part in its distances to the others, from some of them."""
    probes = evenly(len(members), _PROBES)
    distances = 1 - similarity[members[probes]].take(members, axis=1)
    mean = distances.sum(axis=0) / (len(probes) - np.bincount(probes, minlength=len(members)))
    return (mean - mean.mean() / 2).astype(np.float32)


def _likeness(
    similarity: np.ndarray, members: np.ndarray, level: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """(rows, members): twice the inner products, and 0 for a sample with itself."""
    values = similarity[members[rows]].take(members, axis=1) - 1 + level + level[rows, None]
    values[np.arange(len(rows)), rows] = 0
    return values
