"""`ships assign`: place a cohort in the populations of a labelled reference."""

from dataclasses import dataclass
from functools import partial
from typing import Unpack

import numpy as np
import pandas as pd

from ships_cli.errors import InputError
from ships_cli.genotypes.view import Genotypes
from ships_cli.io.genotypes.filesets import Cohort, GenotypeInput
from ships_cli.io.genotypes.variant_matching import PairedSource
from ships_cli.io.paths import PathLike, TableInput, name_of
from ships_cli.io.results.files import has_results, load_results
from ships_cli.population.assignment import (
    assign_samples,
    distances_by_halves,
    ploidy_noise,
    typed_everywhere,
)
from ships_cli.population.coverage import LEAST_VARIANTS
from ships_cli.population.streamed import streaming_bytes
from ships_cli.workflows.options import Shared, split_options
from ships_cli.workflows.run import Run, log, start_run
from ships_cli.workflows.steps.cohort import read_cohort, without_sex_chromosomes
from ships_cli.workflows.steps.labels import read_labels
from ships_cli.workflows.steps.matching import report_overlap, shared_variants

MOST_POPULATIONS = 300


@dataclass(frozen=True)
class AssignResult:
    assigned: pd.DataFrame  # OUT.assigned.tsv
    overlap: dict[str, int]


def assign(
    genotypes: GenotypeInput,
    out: PathLike | None = None,
    *,
    reference: GenotypeInput,
    ref_labels: TableInput,
    label_name: str | None = None,
    **shared: Unpack[Shared],
) -> AssignResult:
    """Give each sample a label of `ref_labels`, or none. Filters apply to `genotypes` alone."""
    filters, resources = split_options(shared)
    with start_run("assigned", out, resources) as run:
        run.protect(ref_labels)
        known, known_source = read_cohort(run, reference, {"chr_set": filters.get("chr_set")})
        labels, names = _reference_labels(ref_labels, known, label_name)
        known, labels = known.take(samples=labels >= 0), labels[labels >= 0]
        cohort, source = read_cohort(run, genotypes, filters)
        cohort, autosomes = without_sex_chromosomes(cohort)
        paired, overlap = _paired_genotypes(run, known, labels, cohort)
        run.require_memory(
            2 * streaming_bytes(paired.n_samples, len(names), run.threads.count),
            "Assign fewer at once.",
        )
        with run.stage("distances"):
            everyone = np.append(labels, np.full(len(cohort.samples), -1))
            progress = partial(run.progress, "Placing")
            mean, calls, sampling = distances_by_halves(paired, everyone, run.threads, progress)
        distances, called = np.split(mean, [len(labels)]), np.split(calls, [len(labels)])
        usable = called[0] >= min(LEAST_VARIANTS, np.median(called[0]))
        if np.bincount(labels[usable], minlength=len(names)).min() < 2:
            raise InputError(
                "A population of the reference has too few samples called at the shared variants. "
                "Remove its labels, or use a reference with more variants in common."
            )
        with run.stage("assign"):
            noise = np.maximum(np.median(called[0]) / np.maximum(called[1], 1), 1)
            noise *= ploidy_noise(paired, labels, run.threads)
            placed = assign_samples(
                distances[0][usable], labels[usable], distances[1], sampling, noise
            )

        named: np.ndarray = np.array([*names, None], object)
        typed = called[1] >= min(LEAST_VARIANTS, paired.n_variants / 2)
        fits = typed & (placed.novelty <= 1)
        assigned = cohort.samples[["FID", "IID"]].assign(
            CLUSTER=pd.Series(named[np.where(fits, placed.nearest, -1)], dtype=object),
            NEAREST=pd.Series(named[np.where(typed, placed.nearest, -1)], dtype=object),
            RUNNER_UP=pd.Series(named[np.where(typed, placed.runner_up, -1)], dtype=object),
            PROBABILITY=np.where(fits, placed.probability.round(4), np.nan),
            NOVELTY=np.where(typed, placed.novelty.round(4), np.nan),
            NSNPS=called[1],
        )
        run.write_table(".tsv", assigned)
        sizes = assigned["CLUSTER"].value_counts()
        outcome = {"overlap": overlap, "assigned": int(fits.sum())}
        run.describe({"reference_counts": known_source["counts"]}, source, autosomes, outcome)
        listed = ", ".join(f"{name} {size}" for name, size in sizes.items()) or "none"
        log.info("Assigned %d of %d samples: %s.", fits.sum(), len(fits), listed)
        if not fits.all():
            log.info(
                "NA: %d fit no population of the reference, and %d have too few calls.",
                *((typed & ~fits).sum(), (~typed).sum()),
            )
    return AssignResult(assigned, overlap)


def _reference_labels(
    source: TableInput, reference: Cohort, column: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """Codes from 0 (-1 for no label), and their names."""
    path = name_of(source, "ref_labels")
    if str(path).endswith(".clusters.tsv") and has_results(path, "clusters"):
        load_results(path, "clusters")  # refuses a table that no longer matches its run
    labels = pd.Series(read_labels(source, reference.samples, column), dtype=object)
    alone = labels.map(labels.value_counts()) == 1
    if alone.any():
        log.info("Left out %d labels that have one sample each.", alone.sum())
    codes, names = pd.factorize(labels.mask(alone).to_numpy(), sort=True)
    if not 0 < len(names) <= MOST_POPULATIONS:
        raise InputError(
            f"{path} has {len(names)} labels with two or more samples; 1 to {MOST_POPULATIONS} "
            "are needed. Name the column of populations with --label-name."
        )
    return codes, names


def _paired_genotypes(
    run: Run, reference: Cohort, labels: np.ndarray, cohort: Cohort
) -> tuple[Genotypes, dict[str, int]]:
    matches = shared_variants(run, reference.variants, cohort.variants)
    with run.stage("match variants"):
        typed = typed_everywhere(reference.genotypes.take(matches.reference), labels, run.threads)
    counts = matches.counts | {"untyped": int((~typed).sum()), "used": int(typed.sum())}
    report_overlap(counts)
    sides = reference.genotypes.take(matches.reference), cohort.genotypes.take(matches.new)
    return Genotypes.of(PairedSource(*sides, matches.swapped)).take(typed), counts
