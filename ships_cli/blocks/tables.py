"""The result tables. Each is built once for the whole genome, however many scaffolds it has."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ships_cli.blocks.cuts import MEAN_DECIMALS, Linkage, linked_share
from ships_cli.blocks.tree import MergeTree
from ships_cli.genotypes.map_order import Layout
from ships_cli.genotypes.runs import ranks


@dataclass(frozen=True)
class BlocksResult:
    """The tables of OUT.blocks.tsv and OUT.blocks.<name>.tsv.

    Independent regions have `costs` instead of `merges` and `gap`; a new cut has none of the three.
    """

    blocks: pd.DataFrame
    snps: pd.DataFrame
    merges: pd.DataFrame | None = None
    gap: pd.DataFrame | None = None
    costs: pd.DataFrame | None = None


def _text(values: Sequence[str] | np.ndarray) -> pd.Series:
    return pd.Series(values, dtype=object)


def _with_chromosome(layout: Layout, counts: np.ndarray, table: pd.DataFrame) -> pd.DataFrame:
    table.insert(0, "CHR", _text(np.repeat(layout.names, counts)))
    return table


def block_tables(
    layout: Layout, starts: np.ndarray, means: np.ndarray, **trailing: np.ndarray
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table of blocks, and that of every variant's block."""
    counts = np.diff(starts.searchsorted(layout.edges))
    sizes = np.diff(starts, append=layout.edges[-1])
    last, ids = starts + sizes - 1, layout.variants["ID"].to_numpy()
    chromosomes, numbers = np.repeat(layout.names, counts), (ranks(counts) + 1).tolist()
    names = _text([f"{name}_B{n}" for name, n in zip(chromosomes, numbers, strict=True)])
    blocks = pd.DataFrame(
        {
            "BLOCK": names,
            "CHR": _text(chromosomes),
            "BP1": layout.positions[starts],
            "BP2": layout.positions[last],
            "NSNPS": sizes,
            "FIRST": _text(ids[layout.rows[starts]]),
            "LAST": _text(ids[layout.rows[last]]),
            "MEAN_LD": means.round(MEAN_DECIMALS),
            **trailing,
        }
    )
    members = np.full(len(ids), None, object)
    members[layout.rows] = np.repeat(names.to_numpy(), sizes)
    return blocks, layout.variants[["CHR", "ID", "BP"]].assign(BLOCK=_text(members))


def merges_table(
    layout: Layout, trees: Sequence[MergeTree], linkages: Sequence[Linkage]
) -> pd.DataFrame:
    """`trees` cover the layout's chromosomes in order."""
    counts = np.diff(layout.edges) - 1
    origin = np.concatenate([tree.for_each_merge(tree.edges[:-1]) for tree in trees])
    columns = {
        "STEP": ranks(counts) + 1,
        "BOUNDARY": np.concatenate([tree.boundary for tree in trees]) - origin,
        "HEIGHT": np.concatenate([tree.height for tree in trees]),
        "FROM": np.concatenate([tree.start for tree in trees]) - origin + 1,
        "TO": np.concatenate([tree.stop for tree in trees]) - origin,
        "MEAN_LD": np.concatenate([tree.mean for tree in trees]),
        "LINKED": np.concatenate([one.linked for one in linkages], dtype=np.int8),
        "IN_LD": np.concatenate([one.in_ld for one in linkages], dtype=np.int8),
    }
    return _with_chromosome(layout, counts, pd.DataFrame(columns, copy=False))


def saved_tree(layout: Layout, merges: pd.DataFrame) -> tuple[MergeTree, np.ndarray, np.ndarray]:
    """The inverse of `merges_table`: the tree, and its merges that are in LD and linked."""
    origin = np.repeat(layout.edges[:-1], np.diff(layout.edges) - 1)
    first, boundary, stop = (
        merges[n].to_numpy(np.int64) + origin for n in ("FROM", "BOUNDARY", "TO")
    )
    height, mean = (merges[name].to_numpy(np.float64) for name in ("HEIGHT", "MEAN_LD"))
    tree = MergeTree(layout.edges, first - 1, boundary, stop, height, mean)
    linked = merges["LINKED"].to_numpy() == 1
    if "IN_LD" not in merges:  # saved in format 1
        return tree, linked_share(tree, linked) >= 0.5, linked
    return tree, merges["IN_LD"].to_numpy() == 1, linked


def stacked_by_chromosome(layout: Layout, tables: Sequence[dict[str, np.ndarray]]) -> pd.DataFrame:
    columns = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    counts = np.array([len(table["K"]) for table in tables])
    return _with_chromosome(layout, counts, pd.DataFrame(columns))
