"""`ships ld-blocks`: LD blocks, or independent regions, of each chromosome."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Unpack

import numpy as np

from ships_cli.algebra.ld_band import Statistic
from ships_cli.blocks.band_width import BandSettings, ReachTask
from ships_cli.blocks.cuts import Cut, Select, block_means
from ships_cli.blocks.independent import RegionLimits, plan_regions
from ships_cli.blocks.tables import block_tables, gap_table, merges_table, stacked_by_chromosome
from ships_cli.blocks.tasks import RegionTask, TreeTask
from ships_cli.errors import InputError
from ships_cli.genotypes.map_order import Chromosome, Layout
from ships_cli.genotypes.runs import edges_of
from ships_cli.io.genotypes.filesets import Cohort, GenotypeInput
from ships_cli.io.paths import PathLike
from ships_cli.io.results.exports import check_formats
from ships_cli.kernels.ld.band import STRONG_R2
from ships_cli.workflows.ld_blocks.tables import BlocksResult, write_blocks
from ships_cli.workflows.options import Shared
from ships_cli.workflows.run import Run, log, start_run
from ships_cli.workflows.steps.block_bootstrap import bootstrap_blocks
from ships_cli.workflows.steps.chromosomes import map_chromosomes, run_stage

_LISTED_STRETCHES = 5
_DEPENDENT_SHARE = 0.05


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
    bootstrap: int | None = None,
    formats: Sequence[str] = (),
    **shared: Unpack[Shared],
) -> BlocksResult:
    """Find LD blocks, with the options of `ships ld-blocks`. Without `out` nothing is written."""
    check_formats(formats)
    settings = BandSettings(ld, band, band_kb)
    if bootstrap is not None and bootstrap < 1:
        raise InputError(f"--bootstrap must be at least 1, not {bootstrap}.")
    if select == "independent":
        _refuse(
            "does not go with",
            ld_dprime=ld if ld == "dprime" else None,
            fraction=fraction,
            min_ld=min_ld,
            max_kb=max_kb,
            band_kb=band_kb,
            bootstrap=bootstrap,
        )
        limits = RegionLimits(min_size, max_size, r2_floor, k, band)
        find = partial(_find_regions, settings=settings, limits=limits)
    else:
        _refuse("needs", min_size=min_size, r2_floor=r2_floor)
        cut = Cut(select, k, fraction, min_ld, max_size, max_kb)
        find = partial(find_blocks, settings=settings, cut=cut, bootstrap=bootstrap)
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
    run: Run,
    cohort: Cohort,
    settings: BandSettings | None = None,
    cut: Cut | None = None,
    bootstrap: int | None = None,
) -> BlocksResult:
    """The blocks of a cohort that is already open. Adds to the run's record, and writes nothing."""
    settings, cut = settings or BandSettings(), cut or Cut()
    layout, chromosomes = map_chromosomes(run, cohort, join=True)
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
    origins = _origins(chromosomes)
    _report_overreach(
        run,
        layout,
        [(at + a, at + b) for at, fit in zip(origins, fits, strict=True) for a, b in fit.overreach],
    )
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
        )


def _origins(chromosomes: list[Chromosome]) -> np.ndarray:
    return edges_of(np.array([len(one.positions) for one in chromosomes]))[:-1]


def _report_overreach(run: Run, layout: Layout, ends: list[tuple[int, int]]) -> None:
    names = layout.names[layout.edges.searchsorted([first for first, _ in ends], "right") - 1]
    stretches = [
        (last - first, f"{name}:{layout.positions[first]}-{layout.positions[last]}")
        for name, (first, last) in zip(names, ends, strict=True)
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
    positions = {name: one.positions for name, one in zip(layout.names, chromosomes, strict=True)}
    plans = plan_regions(positions, len(cohort.samples), limits)
    tasks = [
        RegionTask(one, plan, settings.statistic)
        for one, plan in zip(chromosomes, plans.values(), strict=True)
    ]
    found, means = zip(*run_stage(run, layout, tasks, "regions"), strict=True)
    cost = sum(regions.cost for regions in found)
    run.record |= {
        "ld": settings.statistic,
        "band": {name: plan.band for name, plan in plans.items()},
        "select": "independent",
        "limits": {name: vars(plan) for name, plan in plans.items()},
        "cost": cost,
    }
    share = cost / (sum(regions.total for regions in found) or 1)
    log.info(
        "The summed r2 between regions is %.1f, %.1f%% of that in the band.", cost, 100 * share
    )
    if share > _DEPENDENT_SHARE:
        log.warning(
            "The regions are far from independent. Population structure or kinship links distant "
            "SNPs: use one population (--keep), or raise --r2-floor or --max-size."
        )
    starts = np.concatenate([at + one.starts for at, one in zip(layout.edges, found, strict=False)])
    crossing = np.concatenate([one.crossing for one in found])
    return BlocksResult(
        *block_tables(layout, starts, np.concatenate(means), CROSSING_R2=crossing),
        costs=stacked_by_chromosome(layout, [regions.costs for regions in found]),
    )
