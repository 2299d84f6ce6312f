"""The tree of groups, and how sharply each of its cuts divides the samples."""

from dataclasses import dataclass

import numpy as np

from ships_cli.population.calibrated.evidence import TINY, Evidence
from ships_cli.population.groups import Groups
from ships_cli.population.tree import Tree, prune

_EVERY_CUT_UP_TO, _CUT_STEP = 64, 1.15


@dataclass(frozen=True)
class Division:
    left: np.ndarray  # groups
    right: np.ndarray
    gain: float  # the sum of squares between the sides


def divisions(distance: np.ndarray, size: np.ndarray) -> list[Division]:
    """The splits of the spectral tree of the centres, parents first."""
    found, waiting = [], [np.arange(len(size))]
    while waiting:
        if len(inside := waiting.pop()) > 1:
            side, gain = _divide(distance[np.ix_(inside, inside)], size[inside])
            found.append(Division(inside[side], inside[~side], gain))
            waiting += [inside[side], inside[~side]]
    return found


def _divide(distance: np.ndarray, size: np.ndarray) -> tuple[np.ndarray, float]:
    """The spectral split of a node in which each sample stands at the centre of its group."""
    mean, root = distance @ size / size.sum(), np.sqrt(size)
    inner = (mean[:, None] + mean - distance - mean @ size / size.sum()) / 2
    place = np.linalg.eigh(inner * np.outer(root, root))[1][:, -1] / root
    order = np.argsort(place)
    below = np.cumsum(size[order])[:-1]
    weighted = (inner * np.outer(size, size))[np.ix_(order, order)]
    gain = weighted.cumsum(axis=0).cumsum(axis=1).diagonal()[:-1] / (below * (size.sum() - below))
    return order.argsort() <= gain.argmax(), float(gain.max() * size.sum())


def group_tree(groups: Groups, max_k: int) -> Tree:
    """Its `leaf_of` and labels are for groups, and not for samples."""
    parent, gain, leaf_of = [-1], np.zeros(2 * groups.count - 1), np.zeros(groups.count, np.intp)
    for division in divisions(groups.between(), groups.size):
        node = leaf_of[division.left[0]]
        gain[node] = division.gain
        leaf_of[division.left], leaf_of[division.right] = len(parent), len(parent) + 1
        parent += [node, node]
    return prune(np.array(parent), leaf_of, gain, max_k)[0]


def sharpness(groups: Groups, labels: np.ndarray, needed: float = 1.0) -> float:
    """How distinct the parts of a cut are. `labels` has a part for each group.

    It is the mean log, over samples, of the evidence against the least distinct other part,
    times the share of pairs that the cut parts. Too fine a cut parts like from like. Too coarse a
    cut leaves structure within its parts, which counts as noise.
    """
    parts = groups.joined_centres(labels)
    ratio = Evidence.of(parts).ratio / needed
    np.fill_diagonal(ratio, np.inf)
    share = parts.size / parts.size.sum()
    return float(share @ np.log(np.maximum(ratio.min(axis=1), TINY)) * (1 - share @ share))


def cuts_of(groups: Groups) -> list[np.ndarray]:
    """Cuts of the groups' tree, from the finest to two parts: some, and all the coarse ones."""
    tree, counts = group_tree(groups, groups.count), [groups.count]
    while counts[-1] > 2:
        counts.append(
            counts[-1] - 1 if counts[-1] <= _EVERY_CUT_UP_TO else int(counts[-1] / _CUT_STEP)
        )
    return [tree.labels(k) for k in counts]
