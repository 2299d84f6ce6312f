"""A binary tree of samples, and the nested partitions that pruning it gives."""

import heapq
from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Tree:
    """Node 0 is the root. Going from k to k + 1 clusters divides `divided[k - 1]` into nodes
    2k - 1 and 2k, with quality `quality[k - 1]`. Pruning undoes these steps from the last.
    """

    divided: np.ndarray
    quality: np.ndarray
    leaf_of: np.ndarray  # for each sample
    ties_by_file_order: bool = False

    @property
    def max_k(self) -> int:
        return len(self.divided) + 1

    @property
    def parent(self) -> np.ndarray:
        return np.concatenate([[-1], np.repeat(self.divided, 2)]).astype(np.intp)

    def totals(self, rows: np.ndarray, leaves: np.ndarray) -> np.ndarray:
        """For each node, the sum of the `rows` of the `leaves` below it."""
        total = np.zeros((2 * self.max_k - 1, *rows.shape[1:]), rows.dtype)
        total[leaves] = rows
        for k in range(self.max_k - 1, 0, -1):
            total[self.divided[k - 1]] = total[2 * k - 1] + total[2 * k]
        return total

    @property
    def size(self) -> np.ndarray:
        leaves, size = np.unique(self.leaf_of, return_counts=True)
        return self.totals(size, leaves)

    def nodes_at(self, k: int) -> np.ndarray:
        """Each sample's node in the partition into k clusters."""
        ancestor = np.arange(2 * self.max_k - 1)
        for step in range(k, self.max_k):
            ancestor[2 * step - 1 : 2 * step + 1] = ancestor[self.divided[step - 1]]
        return ancestor[self.leaf_of]

    def labels(self, k: int) -> np.ndarray:
        """Clusters numbered from 0 by falling size; equal ones follow their nodes, or the file."""
        nodes = self.nodes_at(k)
        size = np.bincount(nodes)
        rank = np.arange(len(size))
        if self.ties_by_file_order:
            met, first = np.unique(nodes, return_index=True)
            rank[met] = first
        return np.lexsort((rank, -size)).argsort()[nodes]

    def partitions(self) -> np.ndarray:
        """Samples by k: column k - 1 is `labels(k)`."""
        return np.array([self.labels(k).astype(np.int32) for k in range(1, self.max_k + 1)]).T

    def leaf_order(self) -> np.ndarray:
        """Samples from left to right."""
        start, size = np.zeros(2 * self.max_k - 1, np.intp), self.size
        for step, node in enumerate(self.divided, 1):
            start[2 * step - 1], start[2 * step] = start[node], start[node] + size[2 * step - 1]
        return np.argsort(start[self.leaf_of], kind="stable")

    def table(self) -> pd.DataFrame:
        """A row per node. Pruning step s leaves max_k - s clusters; leaves have no step."""
        nodes = pd.RangeIndex(2 * self.max_k - 1)
        steps = np.arange(self.max_k - 1, 0, -1)
        return pd.DataFrame(
            {
                "NODE": nodes,
                "PARENT": pd.Series(self.parent, dtype="Int64").mask(self.parent < 0),
                "N": self.size,
                "QUALITY": pd.Series(self.quality, self.divided, dtype=float).reindex(nodes),
                "STEP": pd.Series(steps, self.divided, dtype="Int64").reindex(nodes),
            }
        )


def cluster_names(labels: np.ndarray) -> np.ndarray:
    """C1, C2, ... for 0, 1, ..., and None for -1. PLINK 2 would fit numbers as one covariate."""
    names = np.array([*(f"C{label + 1}" for label in range(labels.max() + 1)), None], object)
    return names[labels]


def prune(
    parent: np.ndarray,
    leaf_of: np.ndarray,
    quality: np.ndarray,
    max_k: int,
    level: np.ndarray | None = None,
) -> tuple[Tree, np.ndarray]:
    """Order the splits of any binary tree, whose nodes come after their parents.

    Pruning takes the weakest split that has none left below it, and those of a lower `level`
    first. Returns the last `max_k` partitions, and the original node of each of their splits.
    """
    children: dict[int, list[int]] = {}
    for node in range(1, len(parent)):
        children.setdefault(int(parent[node]), []).append(node)
    waiting = {node: sum(child in children for child in pair) for node, pair in children.items()}

    def entry(node: int) -> tuple[float, float, int]:
        return 0 if level is None else level[node], float(quality[node]), node

    ready = sorted(entry(node) for node, below in waiting.items() if not below)
    pruned = []
    while ready:
        node = heapq.heappop(ready)[-1]
        pruned.append(node)
        if node:
            above = int(parent[node])
            waiting[above] -= 1
            if not waiting[above]:
                heapq.heappush(ready, entry(above))

    splits = np.array(pruned[::-1][: max_k - 1], np.intp)
    renamed = np.zeros(len(parent), np.intp)
    for k, node in enumerate(splits, 1):
        renamed[children[node]] = 2 * k - 1, 2 * k
    for node in range(1, len(parent)):
        renamed[node] = renamed[node] or renamed[parent[node]]
    return Tree(renamed[splits], quality[splits], renamed[leaf_of]), splits
