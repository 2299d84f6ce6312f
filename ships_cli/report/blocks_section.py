"""The report's section on LD blocks."""

from functools import partial

import pandas as pd

from ships_cli.report.block_figures import (
    STATISTICS,
    Region,
    lengths_kb,
    region_figure,
    sizes_figure,
)
from ships_cli.report.curves import MOST_CHROMOSOMES, chromosome_curves_figure
from ships_cli.report.page import Picture, Section, Table, plural

_LISTED_BLOCKS = 10


def _region_picture(region: Region) -> Picture:
    start, end = region.positions[[0, -1]]
    caption = (
        f"Each cell is the {STATISTICS[region.statistic]} of the two SNPs diagonally above it; "
        f"blue lines outline blocks. The {len(region.positions):,} SNPs are evenly spaced, and "
        "the lines below lead to their positions."
    )
    if region.merges is not None:
        caption += (
            " Above is the Ward tree, blue within blocks; a merge is never drawn below its parts."
        )
    title = f"LD in {region.chromosome}:{start:,}–{end:,}"
    return Picture("ld-region", title, caption, partial(region_figure, region))


def _curve_picture(gap: pd.DataFrame | None, costs: pd.DataFrame | None) -> list[Picture]:
    table = gap if gap is not None else costs
    if table is None or table.empty:
        return []
    count = table["CHR"].nunique()
    which = f"the {MOST_CHROMOSOMES} longest chromosomes" if count > MOST_CHROMOSOMES else ""
    note = f" There is a curve for each {'of ' + which if which else 'chromosome'}." * (count > 1)
    if gap is None:
        draw = partial(
            chromosome_curves_figure, table, "COST", "Summed r² between regions", "regions"
        )
        caption = "The LD left between regions by the best split into k."
        return [Picture("region-costs", "Choice of the number of regions", caption + note, draw)]
    draw = partial(chromosome_curves_figure, table, "GAP", "Gap(k)", "blocks")
    caption = (
        "Gap(k) is how much tighter k blocks are than k blocks of permuted SNPs. The band of one "
        "standard error is often narrower than the line. Blocks need not number what the one-SE "
        "rule chooses: haplotype blocks end wherever D′ drops, and SNPs without LD stay single."  # noqa: RUF001
    )
    return [Picture("block-gap", "Gap(k) and the number of blocks", caption + note, draw)]


def blocks_section(
    blocks: pd.DataFrame, gap: pd.DataFrame | None, costs: pd.DataFrame | None, region: Region | str
) -> Section:
    """`region` is the triangle to draw, or why there is none."""
    linked = blocks[blocks["NSNPS"] > 1].assign(KB=lengths_kb)
    summary = (
        f"{plural(blocks['NSNPS'].sum(), 'SNP')} on {plural(blocks['CHR'].nunique(), 'chromosome')}"
        f" form {plural(len(blocks), 'block')}"
    )
    single = len(blocks) - len(linked)
    summary += f", {single:,} of them with a single SNP." if single else "."
    parts: list[Picture | Table] = [] if isinstance(region, str) else [_region_picture(region)]
    if len(linked):
        summary += (
            f" The median block{' of two SNPs or more' * bool(single)} has "
            f"{linked['NSNPS'].median():,.0f} SNPs and spans {linked['KB'].median():,.1f} kb."
        )
        caption = (
            f"SNPs, length and mean LD of the {plural(len(linked), 'block')} of two SNPs or more."
        )
        parts.append(Picture("block-sizes", "Block sizes", caption, partial(sizes_figure, linked)))
    parts += _curve_picture(gap, costs)
    if len(linked):
        columns = {
            **{"BLOCK": ("Block", ""), "CHR": ("Chromosome", "")},
            **{"BP1": ("Start", ",d"), "BP2": ("End", ",d"), "KB": ("Length (kb)", ",.1f")},
            **{"NSNPS": ("SNPs", ",d"), "MEAN_LD": ("Mean LD", ".2f")},
        }
        largest = linked.nlargest(_LISTED_BLOCKS, "NSNPS")
        parts.append(Table("The largest blocks", "", largest, columns))
    if isinstance(region, str):
        summary += f" There is no LD triangle: {region}"
    return Section("LD blocks", summary, parts)
