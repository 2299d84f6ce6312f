"""Samples that fit no group."""

import numpy as np

from ships_cli.population.groups import UNPLACED, Groups

SD_PER_MAD = 1.4826
RARE_DEVIATION = 5.0  # standard deviations: under one in a million by chance
_LEAST_EXCESS = 0.1  # members differ this much through inbreeding alone


def find_outliers(groups: Groups, explained: np.ndarray | float = 0.0) -> np.ndarray:
    """Samples far from their nearest centre, compared with its members.

    The `explained` part of each squared distance does not count.
    """
    labels, placed = groups.placed(), groups.labels != UNPLACED

    def typical(values: np.ndarray) -> np.ndarray:
        return _medians(values[placed], labels[placed])[labels]

    distance = np.where(placed, groups.own_distance, groups.closest[1]) - explained
    usual = typical(distance)
    scale = SD_PER_MAD * typical(abs(distance - usual))
    return distance - usual > np.maximum(RARE_DEVIATION * scale, _LEAST_EXCESS * usual)


def _medians(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    size = np.bincount(labels)
    start = size.cumsum() - size
    order = values.argsort()
    ordered = values[
        order[labels.astype(np.min_scalar_type(len(size)))[order].argsort(kind="stable")]
    ]
    return (ordered[start + (size - 1) // 2] + ordered[start + size // 2]) / 2
