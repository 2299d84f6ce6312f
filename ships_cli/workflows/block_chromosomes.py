"""The chromosomes that LD is measured on, and how a run shares them among its workers."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from ships_cli.blocks.jobs import Job, run_jobs
from ships_cli.blocks.layout import Chromosome, Layout
from ships_cli.errors import InputError
from ships_cli.io.filesets import Cohort
from ships_cli.workflows.run import Run, log

Result = TypeVar("Result")

_TABLE_BYTES = 400  # for each variant: its names, and its rows in the results


def map_chromosomes(run: Run, cohort: Cohort) -> tuple[Layout, list[Chromosome]]:
    """Put the variants in map order, without those that have no place or do not recombine."""
    kinds, rows = cohort.variants["KIND"].to_numpy(), cohort.variants.index.to_numpy()
    unplaced = (kinds == "unplaced") | (cohort.variants["BP"].to_numpy() <= 0)
    haploid = ((kinds == "Y") | (kinds == "MT")) & ~unplaced
    counts = run.record["left_out"] = {"unplaced": unplaced.sum(), "y_or_mt": haploid.sum()}
    left_out = (
        f"{counts['unplaced']} with no position (chromosome 0, or position 0 or less) "
        f"and {counts['y_or_mt']} on Y or MT"
    )
    if (unplaced | haploid).all():
        raise InputError(
            f"No variant is left for LD blocks: there are {left_out}. Give the variants "
            "chromosomes and positions, or use --chr-set if 24 and 26 are autosomes."
        )
    if any(counts.values()):
        log.info("Variants left out of LD blocks: %s.", left_out)

    layout = Layout.of(cohort.all_variants, rows[~(unplaced | haploid)])
    place = np.empty(len(cohort.all_variants), np.int64)
    place[rows] = np.arange(len(rows))
    order, males = place[layout.rows], cohort.samples["SEX"].to_numpy() == 1
    chromosomes = [
        Chromosome(
            name,
            cohort.genotypes.take(order[span]),
            layout.positions[span],
            males if kinds[order[span.start]] == "X" and males.any() else None,
        )
        for name, span in zip(layout.names, layout.spans, strict=True)
    ]
    if any(one.haploid is not None for one in chromosomes):
        log.info("On X, each of the %d males counts as one haplotype.", males.sum())
    return layout, chromosomes


def run_on_chromosomes(run: Run, jobs: Sequence[Job[Result]], stage: str) -> list[Result]:
    """Refuse at once if the largest job cannot fit."""
    tables = _TABLE_BYTES * sum(len(job.chromosome.positions) for job in jobs)
    largest = max(jobs, key=lambda job: job.memory)
    run.require_memory(
        tables + largest.memory,
        f"Most is for chromosome {largest.chromosome.name}: give a narrower --band, or keep "
        "fewer variants with --maf.",
    )
    with run.stage(stage):
        results = run_jobs(jobs, run.workers, run.spare_memory - tables)
        return list(run.track(results, len(jobs), stage))
