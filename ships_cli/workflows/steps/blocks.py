"""The LD blocks of a cohort that is already open."""

from dataclasses import asdict
from typing import Any, NotRequired, TypedDict

import numpy as np

from ships_cli.algebra.bootstrap import SCALES
from ships_cli.blocks.band_width import BandSettings, ReachTask
from ships_cli.blocks.cuts import Cut, block_means
from ships_cli.blocks.tables import (
    BlocksResult,
    block_tables,
    gap_table,
    merges_table,
)
from ships_cli.blocks.tasks import TreeTask
from ships_cli.genotypes.map_order import Chromosome, Layout
from ships_cli.genotypes.runs import edges_of
from ships_cli.io.genotypes.filesets import Cohort
from ships_cli.kernels.ld.band import STRONG_R2
from ships_cli.workflows.run import Run, log
from ships_cli.workflows.steps.block_bootstrap import bootstrap_blocks
from ships_cli.workflows.steps.chromosomes import map_chromosomes, run_stage

_LISTED_STRETCHES = 5


class BlocksRecord(TypedDict):
    left_out: dict[str, int]
    ld: str
    band: dict[str, int]
    band_kb: float | None
    select: str | None
    cut: dict[str, Any]
    ld_past_band: list[str]
    bootstrap: NotRequired[dict[str, Any]]


def find_blocks(
    run: Run,
    cohort: Cohort,
    settings: BandSettings | None = None,
    cut: Cut | None = None,
    bootstrap: int | None = None,
) -> tuple[BlocksResult, BlocksRecord]:
    settings, cut = settings or BandSettings(), cut or Cut()
    layout, chromosomes, left_out = map_chromosomes(cohort, join=True)
    cut.check_sizes(layout.sizes)
    reaches = run_stage(
        run, layout, [ReachTask(one, settings) for one in chromosomes], "band width"
    )
    tasks = [
        TreeTask(one, reach, settings.statistic, cut, run.seed)
        for one, reach in zip(chromosomes, reaches, strict=True)
    ]
    fits = run_stage(run, layout, tasks, "trees")

    widths = np.maximum.reduceat(np.concatenate(reaches), layout.edges[:-1]).tolist()
    extent = " to ".join(map(str, sorted({min(widths), max(widths)})))
    log.info(
        "Clustered %d SNPs by %s in a band of %s.", len(layout.rows), settings.statistic, extent
    )
    origins = _origins(chromosomes)
    past_band = _report_overreach(
        layout,
        [(at + a, at + b) for at, fit in zip(origins, fits, strict=True) for a, b in fit.overreach],
    )
    record = BlocksRecord(
        left_out=left_out,
        ld=settings.statistic,
        band=dict(zip(layout.names, widths, strict=True)),
        band_kb=settings.kb,
        select=cut.rule,
        cut=asdict(cut),
        ld_past_band=past_band,
    )
    if bootstrap:
        record["bootstrap"] = {"replicates": bootstrap, "scales": SCALES}
    support = bootstrap_blocks(run, tasks, fits, bootstrap) if bootstrap else {}
    with run.stage("tables"):
        starts = np.concatenate([at + fit.starts for at, fit in zip(origins, fits, strict=True)])
        means = np.concatenate([block_means(fit.tree, fit.starts) for fit in fits])
        linked = np.concatenate([fit.linked for fit in fits])
        counts = np.concatenate([fit.tree.block_counts(fit.starts) for fit in fits])
        by_rule = np.concatenate([fit.gap_k for fit in fits])
        return BlocksResult(
            *block_tables(layout, starts, means, **support),
            merges=merges_table(layout, [fit.tree for fit in fits], linked),
            gap=gap_table(layout, [fit.gap for fit in fits], counts, by_rule),
        ), record


def _origins(chromosomes: list[Chromosome]) -> np.ndarray:
    return edges_of(np.array([len(one.positions) for one in chromosomes]))[:-1]


def _report_overreach(layout: Layout, ends: list[tuple[int, int]]) -> list[str]:
    names = layout.names[layout.edges.searchsorted([first for first, _ in ends], "right") - 1]
    stretches = [
        (last - first, f"{name}:{layout.positions[first]}-{layout.positions[last]}")
        for name, (first, last) in zip(names, ends, strict=True)
    ]
    if stretches:
        longest = [place for _, place in sorted(stretches, reverse=True)[:_LISTED_STRETCHES]]
        others = len(stretches) - len(longest)
        log.warning(
            "Strong LD (r2 >= %g) reaches past the band at %s%s. A wider --band would take it in.",
            *(STRONG_R2, ", ".join(longest)),
            f" and {others} more places (ld_past_band in the JSON)" if others else "",
        )
    return [place for _, place in stretches]
