"""`ships cut OUT.blocks`: other blocks from saved trees, without genotypes or compiled code."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Unpack

import numpy as np

from ships_cli.blocks.cuts import Cut, Select, block_means, cut_tree
from ships_cli.blocks.tables import BlocksResult, block_tables, gap_rows, saved_tree
from ships_cli.errors import InputError
from ships_cli.genotypes.map_order import Layout
from ships_cli.io.paths import PathLike
from ships_cli.io.results.exports import check_formats
from ships_cli.io.results.files import Saved, load_results
from ships_cli.workflows.ld_blocks.tables import write_blocks
from ships_cli.workflows.options import Resources
from ships_cli.workflows.run import start_run

# What the record says about the trees, and so stays true of any cut.
_INHERITED = ("seed", "counts", "filters", "left_out", "ld", "band", "band_kb", "ld_past_band")


def cut_blocks(
    prefix: PathLike,
    out: PathLike | None = None,
    *,
    select: Select | None = None,
    k: int | None = None,
    fraction: float | None = None,
    min_ld: float | None = None,
    max_size: int | None = None,
    max_kb: float | None = None,
    formats: Sequence[str] = (),
    **resources: Unpack[Resources],
) -> BlocksResult:
    """Cut the trees of a finished `ld_blocks` run again. The options are those of `ld_blocks`."""
    check_formats(formats)
    if select == "independent":
        raise InputError(
            "Independent regions need the genotypes. Run ships ld-blocks --select independent."
        )
    cut = Cut(select, k, fraction, min_ld, max_size, max_kb)
    with start_run("blocks", out, resources) as run:
        saved = load_results(prefix, "blocks")
        if not saved.has(".merges.tsv"):
            raise InputError(
                f"{saved.path('.tsv')} holds independent regions, which have no tree to cut. "
                "Run ships ld-blocks --select independent again with other limits."
            )
        run.protect(*(saved.prefix + ending for ending in saved.record["files"]))
        snps = saved.table(".snps.tsv")
        layout = Layout.of(snps, np.flatnonzero(snps["BLOCK"].notna()))
        cut.check_sizes(layout.sizes)
        tree, linked = saved_tree(layout, saved.table(".merges.tsv"))
        starts = cut_tree(tree, cut, layout.positions, linked)
        result = BlocksResult(*block_tables(layout, starts, block_means(tree, starts)))

        inherited = {key: saved.record[key] for key in _INHERITED if key in saved.record}
        own = {"cut_from": saved.prefix, "select": cut.rule, "cut": asdict(cut)}
        run.describe(inherited, own, write_blocks(run, result, formats))
        run.write(".merges.tsv", partial(shutil.copyfile, saved.path(".merges.tsv")))
        rows = gap_rows(layout, tree.block_counts(starts))
        run.write(".gap.tsv", partial(_reselect, saved, rows))
    return result


def _reselect(saved: Saved, rows: np.ndarray, path: Path) -> None:
    """Copy the gap table with other rows SELECTED. Parsing it would double the time of a cut."""
    text = np.fromfile(saved.path(".gap.tsv"), np.uint8)
    marks = np.flatnonzero(text == ord("\n"))[1:] - len("0\t0")  # SELECTED is last but one
    text[marks] = ord("0")
    text[marks[rows]] = ord("1")
    path.write_bytes(text.data)
