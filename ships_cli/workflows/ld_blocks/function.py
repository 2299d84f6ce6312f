"""`ships ld-blocks`: LD blocks, or independent regions, of each chromosome."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any, TypedDict, Unpack

import numpy as np

from ships_cli.algebra.ld_band import COMPOSITE, Statistic
from ships_cli.blocks.band_width import BandSettings
from ships_cli.blocks.cuts import Cut, Select
from ships_cli.blocks.independent import RegionLimits, plan_regions
from ships_cli.blocks.independent_task import RegionTask
from ships_cli.blocks.tables import (
    BlocksResult,
    block_tables,
    stacked_by_chromosome,
)
from ships_cli.errors import InputError
from ships_cli.io.genotypes.filesets import Cohort, GenotypeInput
from ships_cli.io.paths import PathLike
from ships_cli.io.results.exports import check_formats
from ships_cli.workflows.ld_blocks.tables import write_blocks
from ships_cli.workflows.options import Shared, split_options
from ships_cli.workflows.run import Run, log, start_run
from ships_cli.workflows.steps.blocks import find_blocks
from ships_cli.workflows.steps.chromosomes import map_chromosomes, run_stage
from ships_cli.workflows.steps.cohort import read_cohort

_DEPENDENT_SHARE = 0.05


class RegionsRecord(TypedDict):
    left_out: dict[str, int]
    ld: str
    band: dict[str, int]
    select: str
    limits: dict[str, dict[str, Any]]
    cost: float


def ld_blocks(
    genotypes: GenotypeInput,
    out: PathLike | None = None,
    *,
    ld: Statistic | None = None,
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
    settings = BandSettings(ld or ("r2" if select == "independent" else COMPOSITE), band, band_kb)
    if bootstrap is not None and bootstrap < 1:
        raise InputError(f"--bootstrap must be at least 1, not {bootstrap}.")
    find: Callable[[Run, Cohort], tuple[BlocksResult, Mapping[str, object]]]
    if select == "independent":
        _refuse(
            "does not go with",
            **{f"ld {ld}": ld if ld in ("dprime", COMPOSITE) else None},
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
        cut = Cut(select, k, fraction, min_ld, max_size, max_kb).of_snps(settings.statistic)
        find = partial(find_blocks, settings=settings, cut=cut, bootstrap=bootstrap)
    filters, resources = split_options(shared)
    with start_run("blocks", out, resources) as run:
        cohort, source = read_cohort(run, genotypes, filters)
        result, record = find(run, cohort)
        run.describe(source, record, write_blocks(run, result, formats))
    return result


def _refuse(relation: str, **options: object) -> None:
    for name, value in options.items():
        if value is not None:
            option = name.replace("_", "-")
            raise InputError(f"--{option} {relation} --select independent. Leave it out.")


def _find_regions(
    run: Run, cohort: Cohort, settings: BandSettings, limits: RegionLimits
) -> tuple[BlocksResult, RegionsRecord]:
    layout, chromosomes, left_out = map_chromosomes(cohort, join=True)
    positions = {
        name: layout.positions[at] for name, at in zip(layout.names, layout.spans, strict=True)
    }
    plans = plan_regions(positions, len(cohort.samples), limits)
    in_turn = iter(plans.values())
    tasks = [
        RegionTask(one, list(islice(in_turn, len(one.edges) - 1)), settings.statistic)
        for one in chromosomes
    ]
    found, means = zip(*chain(*run_stage(run, layout, tasks, "regions")), strict=True)
    cost = sum(regions.cost for regions in found)
    record: RegionsRecord = {
        "left_out": left_out,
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
    ), record
