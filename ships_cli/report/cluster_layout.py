"""The saved partitions, put in the order in which every figure shows them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ships_cli.report.style import DISTINCT, GREY, colour, marker, readable


@dataclass(frozen=True)
class ClusterLayout:
    """The finest saved clusters are twigs. Clusters and twigs count in tree order."""

    names: list[str]
    cluster_of: np.ndarray  # for each sample
    paths: np.ndarray  # for each twig and k: its cluster in the partition into k
    twig_sizes: np.ndarray

    @classmethod
    def of(cls, clusters: pd.Series, pruning: pd.DataFrame) -> "ClusterLayout":
        partitions = pruning.filter(regex=r"^K\d+$")
        twig_of = pd.factorize(partitions.iloc[:, -1])[0]
        first, sizes = np.unique(twig_of, return_index=True, return_counts=True)[1:]
        twigs = partitions.iloc[first].to_numpy(str)
        # Names go by falling size, so this order puts the larger side of each split first.
        paths = np.char.lstrip(twigs, "C").astype(int)
        order = np.lexsort(paths.T[::-1])
        names = list(pd.unique(clusters.to_numpy()[first[order]]))
        return cls(names, pd.Index(names).get_indexer(clusters), paths[order], sizes[order])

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

    @property
    def parted_at(self) -> np.ndarray:
        """For each two neighbouring clusters, the first k that tells them apart."""
        differ = np.diff(self.paths[:, : self.k], axis=0) != 0
        return differ.argmax(axis=1)[differ[:, -1]] + 1


@dataclass(frozen=True)
class Groups:
    """What colours the points: known labels, or else the clusters. Group -1 is everyone else."""

    names: list[str]
    group_of: np.ndarray
    rest: str = ""

    @classmethod
    def from_labels(cls, labels: pd.Series, layout: ClusterLayout) -> "Groups":
        """Labels follow the tree, so that those which meet in it differ in colour."""
        counts = labels.value_counts()
        places = pd.Series(layout.cluster_of).groupby(labels.to_numpy()).median()
        names = places[counts.index[:DISTINCT]].sort_values(kind="stable").index
        rest = "other" if len(counts) > DISTINCT else "no label"
        return cls([readable(name, 24) for name in names], names.get_indexer(labels), rest)

    def styles(self) -> list[tuple[int, str, str, str]]:
        """Index, name, colour and marker of each group that has a member."""
        named = [(i, name, colour(i), marker(i)) for i, name in enumerate(self.names)]
        return named + [(-1, self.rest, GREY, "o")] * bool((self.group_of < 0).any())


def composition(labels: pd.Series, most: int, longest: int | None = None) -> str:
    """Such as 'YRI (96), ESN (4), other (2)'."""
    counts = labels.value_counts()
    words = [f"{readable(name, longest)} ({count:,})" for name, count in counts.iloc[:most].items()]
    if others := int(counts.iloc[most:].sum()):
        words.append(f"other ({others:,})")
    return ", ".join(words)
