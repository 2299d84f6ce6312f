"""Find the finest groups: split generously, then reassign and rejoin until all are distinct."""

import heapq
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ships_cli.population.calibrated.evidence import Evidence, Pairs
from ships_cli.population.calibrated.small_groups import has_small_groups, neighbour_chains
from ships_cli.population.calibrated.splitting import Splitter
from ships_cli.population.calibrated.thresholds import (
    FEW_LOCI,
    SMALLEST,
    STRONG_EVIDENCE,
    STRONG_SIZE,
)
from ships_cli.population.groups import UNPLACED, Groups, connected, mutually_nearest
from ships_cli.population.matrices import block
from ships_cli.population.outliers import find_outliers

ROUNDS = 4
_PASSES = 10
_NEW_LEAVES = 2048  # in one round; this bounds the tables over pairs of leaves


def find_groups(
    split: Splitter,
    order: np.ndarray,
    core: np.ndarray,
    start: np.ndarray | int = 0,
    rounds: int = ROUNDS,
    shallow: Callable[[], np.ndarray] | None = None,
) -> Groups:
    """Distinct groups of the samples marked in `core`, from the labels `start` onwards.

    Outliers are left unplaced. `shallow` gives the mask of `low_coverage`.
    """
    groups = _settled(split, np.where(core, start, UNPLACED), core)
    groups = _search(groups, split, order, core, rounds)
    groups = _with_small_groups(groups, split, order, core)
    # A small isolated population looks like one family, but lies far from every cluster.
    outliers = find_outliers(groups)
    released = outliers & ~core
    if released.any() and shallow:
        released &= ~shallow()  # so does a family at low coverage
    if released.any():
        groups = _search(groups, split, order, core | released, rounds)
    return groups


def _search(
    groups: Groups, split: Splitter, order: np.ndarray, core: np.ndarray, rounds: int
) -> Groups:
    samples = order[core[order]]
    for _ in range(rounds):
        before, labels = groups.count, groups.placed()[samples]
        leaves = _grow([samples[labels == group] for group in range(before)], split)
        if len(leaves) <= before:
            break
        split.require(len(leaves))
        labels = np.full(len(core), UNPLACED)
        for leaf, members in enumerate(leaves):
            labels[members] = leaf
        groups = _without_few_loci(_settled(split, labels, core), split, samples)
        if groups.count == before:
            break
    return _finish(groups, split, samples, core)


def _with_small_groups(
    groups: Groups, split: Splitter, order: np.ndarray, core: np.ndarray
) -> Groups:
    """Search again from chains of nearest neighbours, if one group is left with most samples."""
    largest, labels = groups.size.argmax(), groups.labels.copy()
    members = order[labels[order] == largest]
    if 2 * len(members) < core.sum() or not has_small_groups(split.similarity, members):
        return groups
    seeds = neighbour_chains(split.similarity, members)
    split.require(groups.count + len(seeds))
    labels[members] = UNPLACED
    for label, seed in enumerate(seeds, groups.count):
        labels[seed] = label
    small = _settled(split, labels, core)
    if 2 * small.size.max() > len(members):  # they were no groups after all
        return groups
    return _search(small, split, order, core, ROUNDS)


def _finish(groups: Groups, split: Splitter, samples: np.ndarray, core: np.ndarray) -> Groups:
    """Rejoining can chain along a cline: part again any group whose halves are plainly distinct."""
    labels, count = groups.placed(), groups.count
    waiting = list(range(count))
    while waiting:
        group = waiting.pop()
        members = samples[labels[samples] == group]
        if len(members) < 2 * STRONG_SIZE or not split.promising(members):
            continue
        trial = try_split(split, members, members, groups)
        strong = trial.pairs.distinct(STRONG_EVIDENCE)[0, 1]
        if strong and trial.size.min() >= STRONG_SIZE:
            labels[members[trial.side == 1]] = count
            waiting += [group, count]
            count += 1
    if count > groups.count:
        groups = Groups(split.similarity, np.where(core, labels, UNPLACED))
        reassign(groups, core)
    return groups


class Trial(NamedTuple):
    side: np.ndarray  # 0 or 1 for each member
    size: np.ndarray  # of the halves, without held-out samples and outliers
    pairs: Pairs


def try_split(split: Splitter, members: np.ndarray, basis: np.ndarray, around: Groups) -> Trial:
    """Divide `members` in two as those in `basis` suggest, and judge it beside the other groups."""
    similarity = block(split.similarity, members, split.threads)
    side = np.full(len(around.labels), UNPLACED)
    first, second = split(basis).halves
    side[first], side[second] = 0, 1
    proposed = side[members]
    halves = Groups(similarity, proposed)
    reassign(halves, proposed != UNPLACED)
    if halves.count < 2:
        halves = Groups(similarity, proposed)
    others = np.bincount(around.labels[members] + 1, minlength=around.count + 1)[1:] == 0
    to_others = around.distances(members)[others].T
    beyond = [
        to_others[halves.labels == half].mean(axis=0) - halves.spread[half] for half in (0, 1)
    ]
    return Trial(halves.placed(), halves.size, Pairs.of(halves, split.n_snps, np.array(beyond)))


def _settled(split: Splitter, labels: np.ndarray, core: np.ndarray) -> Groups:
    groups = Groups(split.similarity, labels)
    reassign(groups, core)
    while rejoin(groups, split.n_snps):
        reassign(groups, core)
    return groups


def _grow(nodes: list[np.ndarray], split: Splitter) -> list[np.ndarray]:
    """Divide, largest node first, while the eigenvalue clears noise. Tiny leaves are dropped."""
    waiting = sorted((-len(node), index, node) for index, node in enumerate(nodes))
    made = len(nodes)
    leaves: list[np.ndarray] = []
    while waiting and len(node := heapq.heappop(waiting)[2]) >= SMALLEST:
        room = len(node) > SMALLEST and made < len(nodes) + 2 * _NEW_LEAVES
        if room and split.promising(node) and max(map(len, split(node).halves)) >= SMALLEST:
            for half in split(node).halves:
                heapq.heappush(waiting, (-len(half), made, half))
                made += 1
        else:
            leaves.append(node)
    return leaves


def reassign(groups: Groups, core: np.ndarray) -> Groups:
    """Move each sample of `core` to the nearest centre that it has no part in."""
    counted = core & ~find_outliers(groups)
    earlier = groups.labels
    for _ in range(_PASSES):
        nearest = groups.closest[0]
        large = np.bincount(nearest[counted], minlength=groups.count) >= SMALLEST
        labels = np.where(counted & large[nearest], nearest, UNPLACED)
        if not large.any() or np.array_equal(labels, earlier):  # settled, or swapping to and fro
            break
        earlier = groups.labels
        if not groups.move_to(labels):
            break
    return groups


def rejoin(groups: Groups, n_snps: int | None) -> bool:
    """Merge groups that are not distinct, where each is the other's nearest such group."""
    pairs = Pairs.of(groups, n_snps)
    mutual = mutually_nearest(np.where(pairs.distinct(), np.inf, pairs.evidence.distance))
    groups.merge(mutual)
    return bool(mutual)


def _without_few_loci(groups: Groups, split: Splitter, samples: np.ndarray) -> Groups:
    """Join each chain of weakly distinct groups that together vary only as a few loci make them.

    High splits can leave one population in several pieces, which reassignment fits to its LD.
    """
    evidence = Evidence.of(groups.centres(), split.n_snps)
    explained = evidence.loci * evidence.distance / evidence.spread / 4
    chain = connected((explained < FEW_LOCI) & (evidence.ratio < STRONG_EVIDENCE))
    target, chain_of = np.arange(groups.count), np.append(chain, UNPLACED)[groups.labels[samples]]
    for label in np.flatnonzero(np.bincount(chain) > 1):
        if split.by_few_loci(samples[chain_of == label]):
            target[chain == label] = (chain == label).argmax()
    return groups.joined(np.unique(target, return_inverse=True)[1])
