"""`ships ld-blocks`: LD blocks, or independent regions, of each chromosome."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Unpack

from ships_cli.blocks.band import Statistic
from ships_cli.blocks.band_width import STRONG_R2, BandSettings, choose_reach
from ships_cli.blocks.cuts import Cut, Select, block_means
from ships_cli.blocks.fit import Fit, blocks_job, regions_job
from ships_cli.blocks.independent import RegionLimits, plan_regions
from ships_cli.blocks.jobs import Job
from ships_cli.blocks.layout import Layout
from ships_cli.blocks.tables import block_tables, gap_table, merges_table, stacked_by_chromosome
from ships_cli.errors import InputError
from ships_cli.io.exports import check_formats
from ships_cli.io.filesets import Cohort
from ships_cli.workflows.block_chromosomes import map_chromosomes, run_on_chromosomes
from ships_cli.workflows.block_results import BlocksResult, write_blocks
from ships_cli.workflows.run import GenotypeInput, PathLike, Run, Shared, log, start_run

_LISTED_STRETCHES = 5


def ld_blocks(
    genotypes: GenotypeInput,
    out: PathLike | None = None,
    *,
    ld: Statistic = "r2",
    band: int | None = None,
    band_kb: float | None = None,
    select: Select | None = None,
    k: int | None = None,
    fraction: float | None = None,
    min_ld: float | None = None,
    max_size: int | None = None,
    max_kb: float | None = None,
    min_size: int | None = None,
    r2_floor: float | None = None,
    formats: Sequence[str] = (),
    **shared: Unpack[Shared],
) -> BlocksResult:
    """Find LD blocks, with the options of `ships ld-blocks`. Without `out` nothing is written."""
    check_formats(formats)
    settings = BandSettings(ld, band, band_kb)
    if select == "independent":
        _refuse(
            "does not go with",
            ld_dprime=ld if ld == "dprime" else None,
            fraction=fraction,
            min_ld=min_ld,
            max_kb=max_kb,
            band_kb=band_kb,
        )
        limits = RegionLimits(min_size, max_size, r2_floor, k, band)
        find = partial(_find_regions, settings=settings, limits=limits)
    else:
        _refuse("needs", min_size=min_size, r2_floor=r2_floor)
        cut = Cut(select, k, fraction, min_ld, max_size, max_kb)
        find = partial(find_blocks, settings=settings, cut=cut)
    with start_run("blocks", out, shared) as run:
        result = find(run, run.read_cohort(genotypes))
        write_blocks(run, result, formats)
    return result


def _refuse(relation: str, **options: object) -> None:
    for name, value in options.items():
        if value is not None:
            option = name.replace("ld_", "ld ").replace("_", "-")
            raise InputError(f"--{option} {relation} --select independent. Leave it out.")


def find_blocks(
    run: Run, cohort: Cohort, settings: BandSettings | None = None, cut: Cut | None = None
) -> BlocksResult:
    """The blocks of a cohort that is already open. Adds to the run's record, and writes nothing."""
    settings, cut = settings or BandSettings(), cut or Cut()
    layout, chromosomes = map_chromosomes(run, cohort)
    cut.check_sizes(layout.sizes)
    probes = [Job(one, partial(choose_reach, settings=settings), 0) for one in chromosomes]
    jobs = [
        blocks_job(one, reach, settings.statistic, cut, run.seed)
        for one, reach in zip(chromosomes, run_on_chromosomes(run, probes, "band"), strict=True)
    ]
    fits = run_on_chromosomes(run, jobs, "blocks")

    widths = [fit.width for fit in fits]
    run.record |= {
        "ld": settings.statistic,
        "band": dict(zip(layout.names, widths, strict=True)),
        "band_kb": settings.kb,
        "select": cut.rule,
        "cut": asdict(cut),
    }
    extent = " to ".join(map(str, sorted({min(widths), max(widths)})))
    log.info(
        "Clustered %d SNPs by %s in a band of %s.", len(layout.rows), settings.statistic, extent
    )
    _report_overreach(run, layout, fits)
    with run.stage("tables"):
        trees, starts = [fit.tree for fit in fits], [fit.starts for fit in fits]
        counts = [len(own) for own in starts], [fit.gap_k for fit in fits]
        return BlocksResult(
            *block_tables(layout, starts, list(map(block_means, trees, starts))),
            merges=merges_table(layout, trees, [fit.linked for fit in fits]),
            gap=gap_table(layout, [fit.gap for fit in fits], *counts),
        )


def _report_overreach(run: Run, layout: Layout, fits: list[Fit]) -> None:
    stretches = [
        (last - first, f"{name}:{layout.positions[at + first]}-{layout.positions[at + last]}")
        for name, at, fit in zip(layout.names, layout.edges.tolist(), fits, strict=False)
        for first, last in fit.overreach
    ]
    run.record["ld_past_band"] = [place for _, place in stretches]
    if stretches:
        longest = [place for _, place in sorted(stretches, reverse=True)[:_LISTED_STRETCHES]]
        others = len(stretches) - len(longest)
        log.warning(
            "Strong LD (r2 >= %g) reaches past the band at %s%s. A wider --band would take it in.",
            *(STRONG_R2, ", ".join(longest)),
            f" and {others} more places (ld_past_band in the JSON)" if others else "",
        )


def _find_regions(
    run: Run, cohort: Cohort, settings: BandSettings, limits: RegionLimits
) -> BlocksResult:
    layout, chromosomes = map_chromosomes(run, cohort)
    positions = {one.name: one.positions for one in chromosomes}
    plans = plan_regions(positions, len(cohort.samples), limits)
    jobs = [regions_job(one, plans[one.name], settings.statistic) for one in chromosomes]
    found, means = zip(*run_on_chromosomes(run, jobs, "regions"), strict=True)
    cost = sum(regions.cost for regions in found)
    run.record |= {
        "ld": settings.statistic,
        "band": {name: plan.band for name, plan in plans.items()},
        "select": "independent",
        "limits": {name: asdict(plan) for name, plan in plans.items()},
        "cost": cost,
    }
    log.info("The summed r2 between regions is %.1f.", cost)
    starts, crossing = [one.starts for one in found], [one.crossing for one in found]
    return BlocksResult(
        *block_tables(layout, starts, means, CROSSING_R2=crossing),
        costs=stacked_by_chromosome(layout, [regions.costs for regions in found]),
    )
