"""The saved partitions, put in the order in which every figure shows them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from ships_cli.report.colouring import Colouring
from ships_cli.report.style import DISTINCT, colour, readable


@dataclass(frozen=True)
class ClusterLayout:
    """The finest saved clusters are twigs. Clusters and twigs count in tree order."""

    names: list[str]
    cluster_of: np.ndarray  # for each sample
    paths: np.ndarray  # for each twig and k: its cluster in the partition into k
    twig_sizes: np.ndarray
    other_levels: dict[str, int]  # the K of BROAD and FINE, where it is not that of the clusters

    @classmethod
    def of(cls, table: pd.DataFrame, pruning: pd.DataFrame) -> "ClusterLayout":
        """`table` has the column CLUSTER, and may have BROAD and FINE."""
        clusters, counts = table["CLUSTER"], table.filter(["BROAD", "FINE"]).nunique()
        partitions = pruning.filter(regex=r"^K\d+$")
        twig_of = pd.factorize(partitions.iloc[:, -1])[0]
        first, sizes = np.unique(twig_of, return_index=True, return_counts=True)[1:]
        twigs = partitions.iloc[first].to_numpy(str)
        # Names go by falling size, so this order puts the larger side of each split first.
        paths = np.char.lstrip(twigs, "C").astype(int)
        order = np.lexsort(paths.T[::-1])
        names = list(pd.unique(clusters.to_numpy()[first[order]]))
        levels = counts[counts != len(names)].to_dict()
        return cls(names, pd.Index(names).get_indexer(clusters), paths[order], sizes[order], levels)

    @property
    def k(self) -> int:
        return len(self.names)

    @property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.cluster_of)

    def edges(self, k: int) -> np.ndarray:
        """Where the clusters of the partition into k start and end, in samples."""
        starts = np.flatnonzero(np.diff(self.paths[:, k - 1], prepend=-1, append=-1))
        return np.concatenate([[0], self.twig_sizes.cumsum()])[starts]

    def broad_groups(self) -> list[tuple[str, int, int]]:
        """The name of each, with its first and last cluster."""
        k = self.other_levels["BROAD"]
        ends = np.searchsorted(self.edges(self.k), self.edges(k)).tolist()
        names = pd.unique(self.paths[:, k - 1])
        return [(f"B{name}", a, b - 1) for name, (a, b) in zip(names, pairwise(ends), strict=True)]

    def fine_counts(self) -> np.ndarray:
        """The number of fine groups in each cluster."""
        return np.diff(np.searchsorted(self.edges(self.other_levels["FINE"]), self.edges(self.k)))

    def leaders(self, k: int) -> list[int]:
        """For each part of the partition into k, the final cluster that it overlaps most."""
        final = self.edges(self.k)
        return [int(np.diff(np.clip(final, *ends)).argmax()) for ends in pairwise(self.edges(k))]

    @cached_property
    def looks(self) -> list[int]:
        """Each cluster's place in the cycle of colours and shapes; neighbours at any k differ."""
        chosen: dict[int, int] = {}
        for k in range(1, self.k + 1):
            row = self.leaders(k)
            new = next(place for place, cluster in enumerate(row) if cluster not in chosen)
            beside = {colour(chosen[c]) for c in row[max(new - 1, 0) : new + 2] if c in chosen}
            cycle = [(row[new] + step) % DISTINCT for step in range(DISTINCT)]
            fitting = [look for look in cycle if colour(look) not in beside]
            chosen[row[new]] = min(fitting, key=list(chosen.values()).count)
        return [chosen[cluster] for cluster in range(self.k)]

    @property
    def parted_at(self) -> np.ndarray:
        """For each two neighbouring clusters, the first k that tells them apart."""
        differ = np.diff(self.paths[:, : self.k], axis=0) != 0
        return differ.argmax(axis=1)[differ[:, -1]] + 1

    @property
    def colouring(self) -> Colouring:
        order = np.argsort([int(name[1:]) for name in self.names])
        names, looks = [self.names[i] for i in order], [self.looks[i] for i in order]
        return Colouring(names, np.argsort(order)[self.cluster_of], looks)


def composition(labels: pd.Series, most: int, longest: int | None = None) -> str:
    """Such as 'YRI (96), ESN (4), other (2)'."""
    counts = labels.value_counts()
    words = [f"{readable(name, longest)} ({count:,})" for name, count in counts.iloc[:most].items()]
    if others := int(counts.iloc[most:].sum()):
        words.append(f"other ({others:,})")
    return ", ".join(words)
