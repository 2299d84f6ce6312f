"""`ships cut OUT.blocks`: other blocks from saved trees, without genotypes."""

import shutil
from collections.abc import Sequence
from functools import partial
from typing import Unpack

import numpy as np
import pandas as pd

from ships_cli.blocks.cuts import Cut, Linkage, Select, block_means, cut_tree, default_rule
from ships_cli.blocks.gap_table import GAP_COLUMNS, gap_table, listed_rows
from ships_cli.blocks.tables import BlocksResult, block_tables, saved_tree
from ships_cli.errors import InputError
from ships_cli.genotypes.map_order import Layout
from ships_cli.io.paths import PathLike
from ships_cli.io.results.exports import check_formats
from ships_cli.io.results.files import Saved, load_results
from ships_cli.workflows.ld_blocks.tables import write_blocks
from ships_cli.workflows.options import Resources
from ships_cli.workflows.run import start_run
from ships_cli.workflows.steps.block_cut import check_cut, cut_record

# What the record says about the trees, and so stays true of any cut.
_INHERITED = (
    *("seed", "counts", "filters", "left_out"),
    *("ld", "band", "band_kb", "ld_past_band", "ancestry_axes"),
)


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
        run.protect(*saved.files)
        with run.stage("read tables"):
            snps, merges, gap = run.threads.map(partial(_read, saved), ("snps", "merges", "gap"))
        layout = Layout.of(snps, np.flatnonzero(snps["BLOCK"].notna()))
        cut = cut.of_snps(saved.record["ld"])
        check_cut(cut, layout.sizes)
        tree, in_ld, linked = saved_tree(layout, merges)
        rows = listed_rows({name: gap[name].to_numpy() for name in GAP_COLUMNS})
        gap_k = rows["K"][rows["GAP_RULE"] == 1]
        linkage = Linkage(default_rule(saved.record["ld"]), in_ld, linked, gap_k)
        starts = cut_tree(tree, cut, (layout.positions, layout.positions), linkage)
        result = BlocksResult(*block_tables(layout, starts, block_means(tree, starts)))

        inherited = {key: saved.record[key] for key in _INHERITED if key in saved.record}
        own = {"cut_from": saved.prefix, **cut_record(cut, layout, [tree])}
        run.describe(inherited, own, write_blocks(run, result, formats))
        run.write(".merges.tsv", partial(shutil.copyfile, saved.path(".merges.tsv")))
        run.write_table(".gap.tsv", gap_table(layout, rows, tree.height, tree.block_counts(starts)))
    return result


def _read(saved: Saved, name: str) -> pd.DataFrame:
    """The order of the rows tells the chromosomes of merges and gaps, and text is slow to read."""
    unused = () if name == "snps" else ("CHR", "STEP")
    return saved.table(f".{name}.tsv", usecols=lambda column: column not in unused)
