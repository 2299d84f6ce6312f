"""The gap table: every K of a short chromosome, and a sample of a long one's.

Its rows travel as columns by name, for chromosomes end to end, each of which starts at K = 1.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ships_cli.algebra.gap import GapCurve
from ships_cli.blocks.tree import merge_parts
from ships_cli.genotypes.map_order import Layout
from ships_cli.genotypes.runs import ranks

GapRows = Mapping[str, np.ndarray]

GAP_COLUMNS = ("K", "W", "W_NULL", "GAP", "SE", "GAP_RULE")
_EVERY_K, _GROWTH = 1000, 1.005  # beyond the first, each K is this many times the one before
_ADDED_DECIMALS = 3  # coarse enough that a later cut, from the saved tables, adds the same row


def gap_rows(curve: GapCurve, sizes: np.ndarray, gap_k: np.ndarray) -> GapRows:
    """From the whole curves. `gap_k` are the gap rule's choices."""
    k = ranks(sizes) + 1
    by_rule = (k == np.repeat(gap_k, sizes)).astype(np.int8)
    columns = k, curve.within, curve.null, curve.gap, curve.error, by_rule
    return listed_rows(dict(zip(GAP_COLUMNS, columns, strict=True)))


def listed_rows(rows: GapRows) -> GapRows:
    """The rows that the table has whatever the cut."""
    k = rows["K"]
    steps = np.arange(np.log(max(k.max() / _EVERY_K, 1)) / np.log(_GROWTH) + 1)
    sampled = np.isin(k, np.rint(_EVERY_K * _GROWTH**steps).astype(np.int64))
    listed = (k <= _EVERY_K) | sampled | (np.roll(k, -1) == 1) | (rows["GAP_RULE"] == 1)
    return {name: rows[name][listed] for name in GAP_COLUMNS}


def gap_table(
    layout: Layout, rows: GapRows, heights: np.ndarray, n_blocks: np.ndarray
) -> pd.DataFrame:
    """SELECTED marks each chromosome's `n_blocks`. Where that row is new, its null is interpolated.

    `heights` are those of all merges.
    """
    chromosome = np.cumsum(rows["K"] == 1) - 1
    places, wanted = layout.edges[chromosome] + rows["K"], layout.edges[:-1] + n_blocks
    at = places.searchsorted(wanted)
    new = np.flatnonzero(places[at] != wanted)
    merges = merge_parts(layout.edges) if len(new) else []
    within = np.round([heights[merges[i]][: 1 - n_blocks[i]].sum() for i in new], _ADDED_DECIMALS)
    null, error = (
        np.interp(wanted[new], places, rows[name]).round(_ADDED_DECIMALS)
        for name in ("W_NULL", "SE")
    )
    added: list[ArrayLike] = [n_blocks[new], within, null, null - within, error, 0]
    columns = {
        name: np.insert(rows[name], at[new], values)
        for name, values in zip(GAP_COLUMNS, added, strict=True)
    }
    chromosome = np.insert(chromosome, at[new], new)
    table = pd.DataFrame(columns, copy=False)
    table.insert(0, "CHR", pd.Series(layout.names[chromosome], dtype=object))
    table.insert(6, "SELECTED", (columns["K"] == n_blocks[chromosome]).astype(np.int8))
    return table
