"""The chromosomes that LD is measured on, and how a run shares them among its workers."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

import numpy as np

from ships_cli.blocks.schedule import Task, run_tasks
from ships_cli.errors import InputError
from ships_cli.genotypes.map_order import Chromosome, Layout, has_no_place
from ships_cli.io.genotypes.filesets import Cohort
from ships_cli.workflows.run import Run, log

Result = TypeVar("Result")

_TABLE_BYTES = 400  # for each variant: its names, and its rows in the results
_JOINED_SNPS, _JOINED_CALLS = 1 << 12, 1 << 22  # scaffolds are joined into tasks of this size


def map_chromosomes(
    cohort: Cohort, join: bool = False
) -> tuple[Layout, list[Chromosome], dict[str, int]]:
    """Put the variants in map order, without those that have no place or do not recombine.

    With `join`, short chromosomes are put end to end, so that each costs next to nothing.
    The last result counts the variants left out, by cause.
    """
    kinds, rows = cohort.variants["KIND"], cohort.variants.index.to_numpy()
    unplaced = has_no_place(cohort.variants)
    haploid = kinds.isin(["Y", "MT"]).to_numpy() & ~unplaced
    counts = {"unplaced": unplaced.sum(), "y_or_mt": haploid.sum()}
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
    on_x = (kinds.iloc[order[layout.edges[:-1]]] == "X").to_numpy() & males.any()
    if on_x.any():
        log.info("On X, each of the %d males counts as one haplotype.", males.sum())

    most = min(_JOINED_SNPS, _JOINED_CALLS // len(males)) if join else 0
    firsts, edges = [0], layout.edges.tolist()
    for index in range(1, len(on_x)):
        if edges[index + 1] - edges[firsts[-1]] > most or on_x[index] != on_x[index - 1]:
            firsts.append(index)
    genome = Chromosome(cohort.genotypes.take(order), layout.positions, layout.edges)
    return (
        layout,
        [
            replace(genome.take_chromosomes(first, stop), haploid=males if on_x[first] else None)
            for first, stop in pairwise([*firsts, len(on_x)])
        ],
        counts,
    )


def run_stage(run: Run, layout: Layout, tasks: Sequence[Task[Result]], stage: str) -> list[Result]:
    """Refuse at once if the largest task cannot fit."""
    tables = _TABLE_BYTES * len(layout.variants)
    run.require_memory(
        tables + max((task.memory for task in tasks), default=0),
        "Give a narrower --band, fewer chromosomes with --chr, or fewer variants with --maf.",
    )
    with run.stage(stage):
        results = run_tasks(tasks, run.workers, run.spare_memory - tables)
        return list(run.track(results, len(tasks), stage))
