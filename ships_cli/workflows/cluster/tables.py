"""The tables of a clustering, and their files. `cluster` and `cut` share them."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ships_cli.population.clustering import Counts
from ships_cli.population.compare import Comparison
from ships_cli.population.tree import Tree, cluster_names

if TYPE_CHECKING:
    from ships_cli.workflows.run import Run

SAMPLE_DETAILS = ("RUNNER_UP", "MARGIN", "FLAG")
CLUSTER_DETAILS = ("MISSING", "HET", "NEAREST", "FST", "KIND")


@dataclass(frozen=True)
class ClusterResult:
    """Each table is the file OUT.clusters.<name>.tsv; `clusters` is OUT.clusters.tsv."""

    clusters: pd.DataFrame
    pruning: pd.DataFrame
    gap: pd.DataFrame
    tree: pd.DataFrame
    summary: pd.DataFrame
    covar: pd.DataFrame
    pcs: pd.DataFrame
    heatmap: pd.DataFrame
    labels: pd.DataFrame | None
    newick: str
    comparison: Comparison | None = None  # of the given labels with the clusters
    level_ari: dict[str, float] | None = None  # the same index for BROAD, CLUSTER and FINE
    discounted: pd.DataFrame | None = None

    @property
    def k(self) -> int:
        return len(self.summary)

    def write(self, run: "Run") -> None:
        run.write_tables(self, "clusters")
        run.write(".nwk", partial(Path.write_text, data=self.newick + "\n"))


@dataclass(frozen=True)
class Samples:
    """All samples, of which those `placed` are in the tree."""

    ids: pd.DataFrame
    placed: np.ndarray

    def table(self, columns: dict[str, np.ndarray]) -> pd.DataFrame:
        """FID, IID and columns given for the placed samples; the others get NA."""
        rows = self.ids.index if self.placed.all() else pd.Index(np.flatnonzero(self.placed))
        given = {
            name: pd.Series(values, rows, values.dtype, copy=False)
            for name, values in columns.items()
        }
        return pd.concat([self.ids, pd.DataFrame(given, self.ids.index)], axis=1)


def partition_tables(
    samples: Samples, tree: Tree, partitions: np.ndarray, k: int
) -> dict[str, pd.DataFrame]:
    """`clusters`, `pruning`, `tree`, `summary` and `covar`, with the columns that a tree gives.

    `partitions` is (samples, tree.max_k): the labels of each cut.
    """
    labels = partitions[:, k - 1]
    names = cluster_names(labels)
    nodes = tree.table()
    for column, members, named in (
        ("CLUSTER", tree.nodes_at(k), names),
        ("FINEST", tree.leaf_of, cluster_names(partitions[:, -1])),
    ):
        of_node = np.full(len(nodes), None, object)
        of_node[members] = named
        nodes[column] = pd.Series(of_node, dtype=object)
    columns = {f"K{i}": cluster_names(column) for i, column in enumerate(partitions.T, 1)}
    indicators = {f"C{label + 1}": (labels == label).astype(np.int8) for label in range(1, k)}
    return {
        "clusters": samples.table({"CLUSTER": names}),
        "pruning": samples.table(columns),
        "tree": nodes,
        "summary": pd.DataFrame({"CLUSTER": cluster_names(np.arange(k)), "N": np.bincount(labels)}),
        "covar": samples.table(indicators),
    }


def add_levels(result: ClusterResult, counts: Counts) -> None:
    """The trailing columns that name the other levels, from the pruning table."""
    clusters, summary = result.clusters, result.summary
    for name, count in ("BROAD", counts.broad), ("FINE", counts.fine):
        cut = result.pruning[f"K{count}"]
        clusters[name] = cut.map({f"C{i}": f"{name[0]}{i}" for i in range(1, count + 1)})
        result.gap[name] = (result.gap["K"] == count).astype(np.int8)
    levels = clusters[["CLUSTER", "BROAD", "FINE"]].drop_duplicates().dropna().groupby("CLUSTER")
    summary["BROAD"] = summary["CLUSTER"].map(levels["BROAD"].first())
    summary["NFINE"] = summary["CLUSTER"].map(levels.size())


def saved_tree(nodes: pd.DataFrame, finest: pd.Series) -> Tree:
    """The tree behind OUT.clusters.tree.tsv and the last column of the pruning table."""
    divided = nodes["PARENT"].to_numpy()[1::2].astype(np.intp)
    leaves = nodes.dropna(subset="FINEST").set_index("FINEST")["NODE"]
    return Tree(divided, nodes["QUALITY"].to_numpy(float)[divided], leaves[finest].to_numpy())


def newick(tree: Tree, labels: np.ndarray) -> str:
    """The clusters are the leaves, so the text holds no ID of the user's."""
    k = int(labels.max()) + 1
    text = dict(zip(tree.nodes_at(k).tolist(), cluster_names(labels), strict=True))
    for step in range(k - 1, 0, -1):
        text[int(tree.divided[step - 1])] = f"({text[2 * step - 1]},{text[2 * step]})"
    return f"{text[0]};" if k > 1 else "(C1);"
