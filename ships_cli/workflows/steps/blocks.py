"""The LD blocks of a cohort that is already open."""

from dataclasses import replace
from typing import Any, NotRequired

import numpy as np

from ships_cli.algebra.bootstrap import SCALES
from ships_cli.algebra.ld_band import COMPOSITE, BandMemory
from ships_cli.blocks.ancestry import AncestrySource
from ships_cli.blocks.band_width import PROBE_SAMPLES, BandSettings, ReachTask, Stretch
from ships_cli.blocks.cuts import Cut, block_means
from ships_cli.blocks.gap_table import GAP_COLUMNS, gap_table
from ships_cli.blocks.tables import BlocksResult, block_tables, merges_table
from ships_cli.blocks.tasks import ChromosomeFit, TreeTask
from ships_cli.genotypes.map_order import Chromosome, Layout
from ships_cli.genotypes.runs import edges_of, evenly
from ships_cli.io.genotypes.filesets import Cohort
from ships_cli.io.genotypes.plink_tables import id_order
from ships_cli.kernels.ld.band import STRONG_R2
from ships_cli.workflows.run import Run, log
from ships_cli.workflows.steps.block_bootstrap import bootstrap_blocks
from ships_cli.workflows.steps.block_cut import CutRecord, check_cut, cut_record
from ships_cli.workflows.steps.chromosomes import map_chromosomes, run_stage

_LISTED_STRETCHES = 5


class BlocksRecord(CutRecord):
    left_out: dict[str, int]
    ld: str
    band: dict[str, int]
    band_kb: float | None
    ld_past_band: list[str]
    ancestry_axes: NotRequired[int]
    bootstrap: NotRequired[dict[str, Any]]


def find_blocks(
    run: Run,
    cohort: Cohort,
    settings: BandSettings | None = None,
    cut: Cut | None = None,
    bootstrap: int | None = None,
) -> tuple[BlocksResult, BlocksRecord]:
    """By default, haplotype blocks. `BandSettings("r2")` gives runs of SNPs in high r²."""
    settings = settings or BandSettings()
    cut = (cut or Cut()).of_snps(settings.statistic)
    layout, chromosomes, left_out = map_chromosomes(cohort, join=True)
    check_cut(cut, layout.sizes)
    probed, ancestry = chromosomes, None
    if settings.statistic == COMPOSITE:
        samples = _samples_by_name(cohort)
        probed = [one.take_samples(samples) for one in chromosomes]
        ancestry = AncestrySource.of(_genome(layout, chromosomes), samples)
    reaches = run_stage(run, layout, [ReachTask(one, settings) for one in probed], "band width")
    bands = BandMemory(max(len(reach) * int(reach.max()) for reach in reaches))
    tasks = [
        TreeTask(one, reach, settings.statistic, cut, run.seed, ancestry, bands)
        for one, reach in zip(chromosomes, reaches, strict=True)
    ]
    fits = run_stage(run, layout, tasks, "trees")

    widths = np.maximum.reduceat(np.concatenate(reaches), layout.edges[:-1]).tolist()
    extent = " to ".join(map(str, sorted({min(widths), max(widths)})))
    log.info(
        "Clustered %d SNPs by %s in a band of %s.", len(layout.rows), settings.statistic, extent
    )
    origins = edges_of(np.array([fit.tree.n_items for fit in fits]))[:-1].tolist()
    outrun = [
        Stretch(at + first, at + last, matters)
        for at, fit in zip(origins, fits, strict=True)
        for first, last, matters in fit.outrun
    ]
    record = BlocksRecord(
        left_out=left_out,
        ld=settings.statistic,
        band=dict(zip(layout.names, widths, strict=True)),
        band_kb=settings.kb,
        ld_past_band=_report_outrun(layout, outrun),
        **cut_record(cut, layout, [fit.tree for fit in fits]),
    )
    if ancestry:
        record["ancestry_axes"] = n_axes = max(fit.ancestry.n_axes for fit in fits if fit.ancestry)
        if n_axes:
            log.info("The samples differ in ancestry or kinship; LD from that makes no block.")
    if bootstrap:
        record["bootstrap"] = {"replicates": bootstrap, "scales": SCALES}
    support = bootstrap_blocks(run, tasks, fits, bootstrap) if bootstrap else {}
    del tasks, bands  # the tables need the room
    with run.stage("tables"):
        return _tables(layout, fits, origins, support), record


def _samples_by_name(cohort: Cohort) -> np.ndarray:
    """Enough samples for the band's width and for ancestry, whatever their order in the file."""
    by_name = id_order(cohort.samples)
    return np.sort(by_name[evenly(len(by_name), PROBE_SAMPLES)])


def _genome(layout: Layout, chromosomes: list[Chromosome]) -> Chromosome:
    variants = np.concatenate([one.genotypes.variants for one in chromosomes])
    genotypes = replace(chromosomes[0].genotypes, variants=variants)
    return Chromosome(genotypes, layout.positions, layout.edges)


def _tables(
    layout: Layout, fits: list[ChromosomeFit], origins: list[int], support: dict[str, np.ndarray]
) -> BlocksResult:
    starts = np.concatenate([at + fit.starts for at, fit in zip(origins, fits, strict=True)])
    means = np.concatenate([block_means(fit.tree, fit.starts) for fit in fits])
    merges = merges_table(layout, [fit.tree for fit in fits], [fit.linkage for fit in fits])
    rows = {name: np.concatenate([fit.gap[name] for fit in fits]) for name in GAP_COLUMNS}
    counts = np.diff(starts.searchsorted(layout.edges))
    gap = gap_table(layout, rows, merges["HEIGHT"].to_numpy(), counts)
    return BlocksResult(*block_tables(layout, starts, means, **support), merges=merges, gap=gap)


def _report_outrun(layout: Layout, stretches: list[Stretch]) -> list[str]:
    """The places of all the stretches. Those that matter to the blocks are logged."""
    names = layout.names[layout.edges.searchsorted([one.first for one in stretches], "right") - 1]
    places = {
        one: f"{name}:{layout.positions[one.first]}-{layout.positions[one.last]}"
        for name, one in zip(names, stretches, strict=True)
    }
    felt = sorted((one for one in places if one.matters), key=lambda s: s.first - s.last)
    if felt:
        others = len(felt) - _LISTED_STRETCHES
        log.warning(
            "Strong LD (r2 >= %g) reaches past the band at %s%s. "
            "A wider --band may change the blocks there.",
            *(STRONG_R2, ", ".join(places[one] for one in felt[:_LISTED_STRETCHES])),
            f" and {others} more places (ld_past_band in the JSON)" if others > 0 else "",
        )
    return list(places.values())
