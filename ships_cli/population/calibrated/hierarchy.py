"""The tree above the populations, its continuation below them, and the evidence for each split."""

import heapq
from typing import NamedTuple

import numpy as np

from ships_cli.algebra.gap import GapCurve
from ships_cli.population.calibrated.evidence import Pairs
from ships_cli.population.calibrated.search import try_split
from ships_cli.population.calibrated.splitting import Splitter
from ships_cli.population.groups import UNPLACED, Groups
from ships_cli.population.tree import Tree, prune

_TRACY_WIDOM_SD = 1.27


class SplitRecord(NamedTuple):
    """A split is judged by the pairs of populations that lie on opposite sides of it."""

    evidence: float = np.nan  # their mean, weighted by size
    separation: float = np.nan  # of the pair with least to spare
    separation_needed: float = np.nan
    null_gain: float = np.nan  # what W falls by when one population is cut
    null_error: float = np.nan
    kept: bool = False

    @classmethod
    def of(
        cls, pairs: Pairs, size: np.ndarray, left: np.ndarray, right: np.ndarray, kept: bool
    ) -> "SplitRecord":
        across = np.ix_(left, right)
        separation, needed = pairs.separation[across], pairs.separation_needed[across]
        weakest = (separation - needed).argmin()
        weights = np.outer(size[left], size[right])
        chance, spread, evidence = (
            float(np.average(table[across], weights=weights))
            for table in (pairs.chance, pairs.spread, pairs.evidence)
        )
        error = _TRACY_WIDOM_SD * chance * (size[left].sum() + size[right].sum()) ** (-2 / 3)
        return cls(
            evidence, separation.flat[weakest], needed.flat[weakest], spread + chance, error, kept
        )


class Hierarchy:
    """A growing tree, whose leaves start as the given groups.

    `judged_on` has the same groups in a larger cohort, of which `groups` hold some samples.
    """

    def __init__(self, groups: Groups, n_snps: int | None, judged_on: Groups | None = None) -> None:
        self._groups, self._n_snps = groups, n_snps
        self._parent, self._records = [-1], [SplitRecord()]
        judged_on = judged_on or groups
        pairs, size = Pairs.of(judged_on, n_snps), judged_on.size
        node_of = np.zeros(groups.count, np.intp)
        waiting = [(0, np.arange(groups.count))]
        while waiting:
            node, inside = waiting.pop()
            node_of[inside] = node
            if len(inside) > 1:
                side = _divide_centres(pairs.distance[np.ix_(inside, inside)], size[inside])
                halves = inside[side], inside[~side]
                children = self._divide(node, SplitRecord.of(pairs, size, *halves, kept=True))
                waiting.extend(zip(children, halves, strict=True))
        self._leaf_of = node_of[groups.placed()]

    def _divide(self, node: int, record: SplitRecord) -> tuple[int, int]:
        self._records[node] = record
        self._parent += [node, node]
        self._records += [SplitRecord()] * 2
        return len(self._parent) - 2, len(self._parent) - 1

    def extend(self, split: Splitter, order: np.ndarray, max_k: int) -> None:
        """Add the most promising splits that were not kept, until there are `max_k` leaves."""
        fresh = np.unique(self._leaf_of).tolist()
        waiting: list[tuple[float, int, np.ndarray]] = []
        for _ in range(max_k - len(fresh)):
            for node in fresh:
                members = order[self._leaf_of[order] == node]
                if len(members) > 1:
                    # The edge is less sure in small nodes, which would otherwise come first.
                    promise = split(self._basis(members)).promise - len(members) ** -0.5
                    heapq.heappush(waiting, (-promise, node, members))
            _, node, members = heapq.heappop(waiting)
            side, size, pairs = try_split(
                split, members, self._basis(members), self._groups, self._n_snps
            )
            record = SplitRecord.of(pairs, size, np.array([0]), np.array([1]), kept=False)
            if size.min() < 2 or size.sum() < 5:  # no noise can be measured
                record = SplitRecord(0, null_gain=record.null_gain, null_error=record.null_error)
            fresh = list(self._divide(node, record))
            self._leaf_of[members] = np.take(fresh, side)

    def _basis(self, members: np.ndarray) -> np.ndarray:
        """Relatives and outliers shape a split only where nobody else is left."""
        shaping = members[self._groups.labels[members] != UNPLACED]
        return shaping if len(shaping) > 1 else members

    def pruned(self, max_k: int) -> tuple[Tree, list[SplitRecord]]:
        """Splits are pruned by rising evidence, the kept ones last."""
        evidence = np.array([record.evidence for record in self._records])
        kept = np.array([record.kept for record in self._records])
        tree, nodes = prune(np.array(self._parent), self._leaf_of, evidence, max_k, kept)
        return tree, [self._records[node] for node in nodes]


def _divide_centres(distance: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The spectral split of a node in which each sample stands at the centre of its group."""
    centring = np.eye(len(size)) - size / size.sum()
    inner, root = -centring @ distance @ centring.T / 2, np.sqrt(size)
    place = np.linalg.eigh(inner * np.outer(root, root))[1][:, -1] / root
    order = np.argsort(place)
    below = np.cumsum(size[order])[:-1]
    weighted = (inner * np.outer(size, size))[np.ix_(order, order)]
    gain = weighted.cumsum(axis=0).cumsum(axis=1).diagonal()[:-1] / (below * (size.sum() - below))
    return order.argsort() <= gain.argmax()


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
    }
