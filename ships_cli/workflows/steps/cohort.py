"""Open genotypes as a filtered cohort."""

import os
from typing import Any, TypedDict

from ships_cli.errors import InputError
from ships_cli.io.genotypes.chromosomes import classify_chromosomes
from ships_cli.io.genotypes.filesets import Cohort, GenotypeInput, locate, open_cohort
from ships_cli.workflows.options import Filters
from ships_cli.workflows.run import Run, log
from ships_cli.workflows.steps.filters import Filtering, recorded_filters


class Counts(TypedDict):
    filesets: list[str]
    samples_read: int
    variants_read: int
    samples_kept: int
    variants_kept: int
    dropped: dict[str, dict[str, int]]


class InputRecord(TypedDict):
    filters: dict[str, Any]
    counts: Counts


class AutosomeRecord(TypedDict):
    variants_used: int
    variants_left_out: dict[str, int]


def read_cohort(
    run: Run, genotypes: GenotypeInput, filters: Filters, dosages: bool = False
) -> tuple[Cohort, InputRecord]:
    with run.stage("read tables"):
        filesets = locate(genotypes)
        run.protect(*(file for files in filesets for file in files))
        run.protect(filters.get("keep"), filters.get("remove"))
        run.protect(filters.get("extract"), filters.get("exclude"))
        whole = open_cohort(genotypes, run.threads.count)
        whole = classify_chromosomes(whole, filters.get("chr_set"))
        log.info("Read %d samples and %d variants.", len(whole.samples), len(whole.variants))
    filtering = Filtering(whole)
    with run.stage("filters"):
        filtering.apply(filters, run.threads)
    cohort = filtering.cohort
    counts = Counts(
        filesets=[os.fspath(files[0].absolute()) for files in filesets],
        samples_read=len(whole.samples),
        variants_read=len(whole.variants),
        samples_kept=len(cohort.samples),
        variants_kept=len(cohort.variants),
        dropped=filtering.dropped,
    )
    return cohort, InputRecord(filters=recorded_filters(filters), counts=counts)


def without_sex_chromosomes(cohort: Cohort) -> tuple[Cohort, AutosomeRecord]:
    """X, Y, XY and MT would make clusters of the sexes."""
    kinds = cohort.variants["KIND"].to_numpy()
    used = (kinds == "autosome") | (kinds == "unplaced")
    left_out = cohort.variants["CHR"][~used].value_counts(sort=False).to_dict()
    listed = ", ".join(f"{count} on {name}" for name, count in left_out.items())
    if not used.any():
        raise InputError(
            f"No autosomal variants are left ({listed}); X, Y, XY and MT do not count towards "
            "similarity. If these are autosomes, give their number with --chr-set."
        )
    if left_out:
        log.info("Left out sex-chromosome and mitochondrial variants: %s.", listed)
    record = AutosomeRecord(variants_used=int(used.sum()), variants_left_out=left_out)
    return cohort.take(used) if left_out else cohort, record
