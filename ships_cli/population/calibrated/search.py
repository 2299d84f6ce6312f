"""Find the populations: split generously, then reassign and rejoin until all are distinct."""

import heapq
from typing import NamedTuple

import numpy as np

from ships_cli.population.calibrated.evidence import FAMILY_SIZE, Pairs
from ships_cli.population.calibrated.splitting import Splitter
from ships_cli.population.groups import UNPLACED, Groups
from ships_cli.population.matrices import block
from ships_cli.population.outliers import find_outliers

SMALLEST = 3  # fewer samples show no spread of their own
_PROMISING = 1.05  # times the noise edge; below it, the best cut is no better than chance
_STRONG = 2.0  # evidence that outweighs the rejoining
_ROUNDS = 4
_PASSES = 10
_NEW_LEAVES = 512  # in one round; this bounds the tables over pairs of leaves


def find_groups(
    split: Splitter,
    order: np.ndarray,
    core: np.ndarray,
    n_snps: int | None,
    start: np.ndarray | int = 0,
) -> Groups:
    """Distinct groups of the samples marked in `core`, from the labels `start` onwards.

    Outliers are left unplaced.
    """
    groups = _settled(split, np.where(core, start, UNPLACED), core, n_snps)
    groups = _search(groups, split, order, core, n_snps)
    # A small isolated population looks like one family, but lies far from every cluster.
    released = find_outliers(groups) & ~core
    if released.any():
        groups = _search(groups, split, order, core | released, n_snps)
    return groups


def _search(
    groups: Groups, split: Splitter, order: np.ndarray, core: np.ndarray, n_snps: int | None
) -> Groups:
    samples = order[core[order]]
    for _ in range(_ROUNDS):
        before, labels = groups.count, groups.placed()[samples]
        leaves = _grow([samples[labels == group] for group in range(before)], split)
        if len(leaves) <= before:
            break
        labels = np.full(len(core), UNPLACED)
        for leaf, members in enumerate(leaves):
            labels[members] = leaf
        groups = _settled(split, labels, core, n_snps)
        if groups.count == before:
            break
    return _finish(groups, split, samples, core, n_snps)


def _finish(
    groups: Groups, split: Splitter, samples: np.ndarray, core: np.ndarray, n_snps: int | None
) -> Groups:
    """Rejoining can chain along a cline: part again any group whose halves are plainly distinct."""
    labels, count = groups.placed(), groups.count
    waiting = list(range(count))
    while waiting:
        group = waiting.pop()
        members = samples[labels[samples] == group]
        if len(members) < 2 * FAMILY_SIZE or split(members).promise <= _PROMISING:
            continue
        trial = try_split(split, members, members, groups, n_snps)
        strong = trial.pairs.distinct[0, 1] and trial.pairs.evidence[0, 1] > _STRONG
        if strong and trial.size.min() >= FAMILY_SIZE:
            labels[members[trial.side == 1]] = count
            waiting += [group, count]
            count += 1
    if count > groups.count:
        groups = Groups(split.similarity, np.where(core, labels, UNPLACED))
        reassign(groups, core)
    return groups


class Trial(NamedTuple):
    side: np.ndarray  # 0 or 1 for each member
    size: np.ndarray  # of the halves, in the samples that shape them
    pairs: Pairs


def try_split(
    split: Splitter, members: np.ndarray, basis: np.ndarray, around: Groups, n_snps: int | None
) -> Trial:
    """Divide `members` in two as those in `basis` suggest, and judge it beside the other groups."""
    similarity = block(split.similarity, members, split.threads)
    first, second = (np.isin(members, half) for half in split(basis).halves)
    proposed = np.select([first, second], [0, 1], UNPLACED)
    halves = Groups(similarity, proposed)
    reassign(halves, first | second)
    if halves.count < 2:
        halves = Groups(similarity, proposed)
    others = ~np.isin(np.arange(around.count), around.labels[members])
    to_others = around.sums[np.ix_(others, members)].T / around.size[others] - around.spread[others]
    beyond = [
        to_others[halves.labels == half].mean(axis=0) - halves.spread[half] for half in (0, 1)
    ]
    return Trial(halves.placed(), halves.size, Pairs.of(halves, n_snps, np.array(beyond)))


def _settled(split: Splitter, labels: np.ndarray, core: np.ndarray, n_snps: int | None) -> Groups:
    groups = Groups(split.similarity, labels)
    reassign(groups, core)
    while rejoin(groups, n_snps):
        reassign(groups, core)
    return groups


def _grow(nodes: list[np.ndarray], split: Splitter) -> list[np.ndarray]:
    """Divide, largest node first, while the eigenvalue clears the edge. Tiny leaves are dropped."""
    waiting = sorted((-len(node), index, node) for index, node in enumerate(nodes))
    made = len(nodes)
    leaves: list[np.ndarray] = []
    while waiting and len(node := heapq.heappop(waiting)[2]) >= SMALLEST:
        room = len(node) > SMALLEST and made < len(nodes) + 2 * _NEW_LEAVES
        if (
            room
            and split(node).promise > _PROMISING
            and max(map(len, split(node).halves)) >= SMALLEST
        ):
            for half in split(node).halves:
                heapq.heappush(waiting, (-len(half), made, half))
                made += 1
        else:
            leaves.append(node)
    return leaves


def reassign(groups: Groups, core: np.ndarray) -> None:
    """Move each sample of `core` to the nearest centre that it has no part in."""
    shaping = core & ~find_outliers(groups)
    earlier = groups.labels
    for _ in range(_PASSES):
        nearest = groups.distances().argmin(axis=0)
        large = np.bincount(nearest[shaping], minlength=groups.count) >= SMALLEST
        labels = np.where(shaping & large[nearest], nearest, UNPLACED)
        if not large.any() or np.array_equal(labels, earlier):  # settled, or swapping to and fro
            return
        earlier = groups.labels
        if not groups.move_to(labels):
            return


def rejoin(groups: Groups, n_snps: int | None) -> bool:
    """Merge groups that are not distinct, where each is the other's nearest such group."""
    pairs = Pairs.of(groups, n_snps)
    distance = np.where(pairs.distinct, np.inf, pairs.distance)
    np.fill_diagonal(distance, np.inf)
    nearest = distance.argmin(axis=1)
    mutual = [
        (a, b) for a, b in enumerate(nearest) if nearest[b] == a < b and distance[a, b] < np.inf
    ]
    groups.merge(mutual)
    return bool(mutual)
