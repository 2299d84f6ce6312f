"""The result tables. Each is built once for the whole genome, however many scaffolds it has."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ships_cli.blocks.cuts import MEAN_DECIMALS
from ships_cli.blocks.layout import Layout
from ships_cli.blocks.tree import Tree
from ships_cli.gap import GapCurve

Parts = Sequence[np.ndarray]  # an array for each chromosome of a layout


def _text(values: Sequence[str] | np.ndarray) -> pd.Series:
    return pd.Series(values, dtype=object)


def _ranks(counts: np.ndarray) -> np.ndarray:
    """1, 2, ... up to each count in turn."""
    return np.arange(1, counts.sum() + 1) - np.repeat(counts.cumsum() - counts, counts)


def block_tables(
    layout: Layout, starts: Parts, means: Parts, **trailing: Parts
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table of blocks, and that of every variant's block."""
    counts = np.array([len(part) for part in starts])
    first = np.concatenate(starts) + np.repeat(layout.edges[:-1], counts)
    sizes = np.diff(first, append=layout.edges[-1])
    last, ids = first + sizes - 1, layout.variants["ID"].to_numpy()
    chromosomes = np.repeat(layout.names, counts)
    names = _text([f"{c}_B{n}" for c, n in zip(chromosomes, _ranks(counts).tolist(), strict=True)])
    blocks = pd.DataFrame(
        {
            "BLOCK": names,
            "CHR": _text(chromosomes),
            "BP1": layout.positions[first],
            "BP2": layout.positions[last],
            "NSNPS": sizes,
            "FIRST": _text(ids[layout.rows[first]]),
            "LAST": _text(ids[layout.rows[last]]),
            "MEAN_LD": np.concatenate(means).round(MEAN_DECIMALS),
            **{name: np.concatenate(parts) for name, parts in trailing.items()},
        }
    )
    members = np.full(len(ids), None, object)
    members[layout.rows] = np.repeat(names.to_numpy(), sizes)
    return blocks, layout.variants[["CHR", "ID", "BP"]].assign(BLOCK=_text(members))


def merges_table(layout: Layout, trees: Sequence[Tree], linked: Parts) -> pd.DataFrame:
    counts = np.diff(layout.edges) - 1
    return pd.DataFrame(
        {
            "CHR": _text(np.repeat(layout.names, counts)),
            "STEP": _ranks(counts),
            "BOUNDARY": np.concatenate([tree.boundary for tree in trees]),
            "HEIGHT": np.concatenate([tree.height for tree in trees]),
            "FROM": np.concatenate([tree.start for tree in trees]) + 1,
            "TO": np.concatenate([tree.stop for tree in trees]),
            "MEAN_LD": np.concatenate([tree.mean for tree in trees]).round(MEAN_DECIMALS),
            "LINKED": np.concatenate(linked).astype(np.int8),
        },
        copy=False,
    )


def saved_trees(layout: Layout, merges: pd.DataFrame) -> tuple[list[Tree], list[np.ndarray]]:
    """The inverse of `merges_table`."""
    ranges = [merges[name].to_numpy(np.int64) for name in ("FROM", "BOUNDARY", "TO")]
    values = [merges[name].to_numpy(np.float64) for name in ("HEIGHT", "MEAN_LD")]
    columns, linked = [ranges[0] - 1, *ranges[1:], *values], merges["LINKED"].to_numpy() == 1
    steps = [slice(snps.start - i, snps.stop - i - 1) for i, snps in enumerate(layout.spans)]
    trees = [Tree(*(column[own] for column in columns)) for own in steps]
    return trees, [linked[own] for own in steps]


def selected_rows(layout: Layout, counts: Sequence[int]) -> np.ndarray:
    """The rows of the gap table for these numbers of blocks, one for each chromosome."""
    return layout.edges[:-1] + counts - 1


def gap_table(
    layout: Layout, curves: Sequence[GapCurve], n_blocks: Sequence[int], by_rule: Sequence[int]
) -> pd.DataFrame:
    """SELECTED marks the number of blocks reported, and GAP_RULE the choice of the plain rule."""
    sizes = np.diff(layout.edges)
    whole = GapCurve(
        np.concatenate([curve.within for curve in curves]),
        np.concatenate([curve.null for curve in curves]),
        np.concatenate([curve.error for curve in curves]),
    )
    marks = np.zeros((2, sizes.sum()), np.int8)
    marks[0, selected_rows(layout, n_blocks)] = marks[1, selected_rows(layout, by_rule)] = 1
    table = whole.table(0).assign(K=_ranks(sizes), SELECTED=marks[0], GAP_RULE=marks[1])
    table.insert(0, "CHR", _text(np.repeat(layout.names, sizes)))
    return table


def stacked_by_chromosome(layout: Layout, tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    whole = pd.concat(tables, ignore_index=True)
    whole.insert(0, "CHR", _text(np.repeat(layout.names, [len(table) for table in tables])))
    return whole
