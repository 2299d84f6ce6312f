"""The tree through the levels, its continuation below them, and the evidence for each split."""

import heapq
from typing import NamedTuple

import numpy as np

from ships_cli.algebra.gap import GapCurve
from ships_cli.population.calibrated.centres import divisions
from ships_cli.population.calibrated.evidence import Pairs, relative_error
from ships_cli.population.calibrated.levels import Levels
from ships_cli.population.calibrated.search import try_split
from ships_cli.population.calibrated.splitting import Splitter
from ships_cli.population.groups import UNPLACED, Groups
from ships_cli.population.tree import Tree, prune

# Splits are pruned in this order: those that were not kept, those that only FINE has, the others.
_REJECTED, _FINE, _CLUSTER = range(3)


class SplitRecord(NamedTuple):
    """A split is judged by the pairs of groups that lie on opposite sides of it."""

    evidence: float = np.nan  # their mean, weighted by size
    separation: float = np.nan  # of the pair with least to spare
    separation_needed: float = np.nan
    null_gain: float = np.nan  # what W falls by when one population is cut
    null_error: float = np.nan
    evidence_needed: float = np.nan

    @classmethod
    def of(
        cls, pairs: Pairs, size: np.ndarray, left: np.ndarray, right: np.ndarray
    ) -> "SplitRecord":
        across = np.ix_(left, right)
        separation, needed = pairs.separation[across], pairs.separation_needed[across]
        weakest = (separation - needed).argmin()
        weights, tables = np.outer(size[left], size[right]), pairs.evidence
        chance, spread, evidence, bar = (
            float(np.average(table[across], weights=weights))
            for table in (tables.chance, tables.spread, tables.ratio, pairs.evidence_needed)
        )
        error = chance * relative_error(size[left].sum() + size[right].sum())
        return cls(
            evidence, separation.flat[weakest], needed.flat[weakest], spread + chance, error, bar
        )


class Hierarchy:
    """A growing tree, whose leaves start as the fine groups.

    `groups` are the fine groups among the samples that the tree is grown on, and `fine_of` has
    the group of each of these. On the landmark route they are only some of the cohort.
    """

    def __init__(
        self, levels: Levels, groups: Groups, fine_of: np.ndarray, n_snps: int | None
    ) -> None:
        self._groups = groups
        self._parent, self._records = [-1], [SplitRecord()]
        self._rank = [(_REJECTED, np.nan)]
        clusters = np.arange(levels.clusters.count)
        pairs = Pairs.of(levels.clusters, n_snps)
        node_of = self._branch(0, pairs, levels.clusters.size, clusters, _CLUSTER)[
            levels.cluster_of
        ]
        if levels.fine.count > len(clusters):
            pairs = Pairs.of(levels.fine, n_snps)
            for inside in (np.flatnonzero(levels.cluster_of == cluster) for cluster in clusters):
                node = node_of[inside[0]]
                node_of[inside] = self._branch(node, pairs, levels.fine.size, inside, _FINE)
        self._leaf_of = node_of[fine_of]

    def _branch(
        self, root: int, pairs: Pairs, size: np.ndarray, inside: np.ndarray, level: int
    ) -> np.ndarray:
        """Put the tree of the groups `inside` below `root`, and return their nodes."""
        node_of = np.full(len(inside), root)
        for split in divisions(pairs.evidence.distance[np.ix_(inside, inside)], size[inside]):
            record = SplitRecord.of(pairs, size, inside[split.left], inside[split.right])
            children = self._divide(node_of[split.left[0]], record, level, split.gain)
            node_of[split.left], node_of[split.right] = children
        return node_of

    def _divide(self, node: int, record: SplitRecord, level: int, gain: float) -> tuple[int, int]:
        self._records[node], self._rank[node] = record, (level, gain)
        self._parent += [node, node]
        self._records += [SplitRecord()] * 2
        self._rank += [(_REJECTED, np.nan)] * 2
        return len(self._parent) - 2, len(self._parent) - 1

    def extend(self, split: Splitter, order: np.ndarray, max_k: int) -> None:
        """Add the splits that stand highest over noise, until there are `max_k` leaves."""
        fresh = np.unique(self._leaf_of).tolist()
        waiting: list[tuple[float, int, np.ndarray]] = []
        for _ in range(max_k - len(fresh)):
            for node in fresh:
                members = order[self._leaf_of[order] == node]
                if len(members) > 1:
                    # Noise is less well measured in small nodes, which would otherwise come first.
                    height = split(self._basis(members)).over_noise - len(members) ** -0.5
                    heapq.heappush(waiting, (-height, node, members))
            _, node, members = heapq.heappop(waiting)
            basis = self._basis(members)
            side, size, pairs = try_split(split, members, basis, self._groups)
            record = SplitRecord.of(pairs, size, np.array([0]), np.array([1]))
            if size.min() < 2 or size.sum() < 5:  # no noise can be measured
                record = SplitRecord(0, null_gain=record.null_gain, null_error=record.null_error)
            elif split.by_few_loci(basis):  # no evidence would be enough
                record = record._replace(evidence_needed=np.nan)
            gain = pairs.evidence.distance[0, 1] * size.prod() / size.sum()
            fresh = list(self._divide(node, record, _REJECTED, gain))
            self._leaf_of[members] = np.take(fresh, side)

    def _basis(self, members: np.ndarray) -> np.ndarray:
        """Relatives and outliers count towards a split only where nobody else is left."""
        counted = members[self._groups.labels[members] != UNPLACED]
        return counted if len(counted) > 1 else members

    def pruned(self, max_k: int) -> tuple[Tree, list[SplitRecord]]:
        """Within a level, the splits that explain least are pruned first."""
        level, gain = np.transpose(self._rank)
        tree, nodes = prune(np.array(self._parent), self._leaf_of, gain, max_k, level)
        return tree, [self._records[node] for node in nodes]


def evidence_gap(within: np.ndarray, records: list[SplitRecord]) -> GapCurve:
    """The null loses at each step what a split of one population would, so Gap(k) adds up the
    sum of squares that the splits explain beyond chance.
    """
    gain = np.cumsum([0, *(record.null_gain for record in records)])
    variance = np.cumsum([0, *(record.null_error**2 for record in records)])
    return GapCurve(within, within[0] - gain, np.sqrt(variance))


def evidence_columns(tree: Tree, records: list[SplitRecord]) -> dict[str, np.ndarray]:
    """Row k - 1 describes the split that makes k clusters."""
    records, size = [SplitRecord(), *records], tree.size
    return {
        "EVIDENCE": np.array([record.evidence for record in records]),
        "SEPARATION": np.array([record.separation for record in records]),
        "SEPARATION_NEEDED": np.array([record.separation_needed for record in records]),
        "SMALLER_N": np.concatenate([size[:1], np.minimum(size[1::2], size[2::2])]),
        "EVIDENCE_NEEDED": np.array([record.evidence_needed for record in records]),
    }
