"""Open genotypes as a filtered cohort."""

from collections.abc import Iterator
from typing import Any, TypedDict

from ships_cli.errors import InputError
from ships_cli.genotypes.map_order import is_autosomal
from ships_cli.io.genotypes.call_checks import check_calls
from ships_cli.io.genotypes.chromosomes import classify_chromosomes
from ships_cli.io.genotypes.filesets import Cohort, GenotypeInput, filesets_of, open_cohort
from ships_cli.io.genotypes.names import Fileset, names_to_reopen
from ships_cli.io.tables.reading import read_lines
from ships_cli.workflows.options import Filters
from ships_cli.workflows.run import Run, log
from ships_cli.workflows.steps.filters import Filtering, recorded_filters

# A row of the cohort's tables, with the copies that filters and matching a side table make.
_VARIANT_BYTES, _SAMPLE_BYTES = 240, 900
_SMALLER_FILES = "That is for the lists of variants and samples. Raise --memory, or give fewer."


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
    """With `dosages`, the cohort also carries any that the files have."""

    def progress(share: float, variants: int) -> None:
        run.require_memory(_VARIANT_BYTES * variants, _SMALLER_FILES)
        run.progress("Reading genotypes", round(1000 * share), 1000)

    with run.stage("read tables"):
        if isinstance(genotypes, Iterator):  # such as Path.glob
            genotypes = list(genotypes)
        filesets = filesets_of(genotypes)
        run.protect(*(file for fileset in filesets for file in fileset.files))
        run.protect(filters.get("keep"), filters.get("remove"))
        run.protect(filters.get("extract"), filters.get("exclude"))
        _require_room_for_tables(run, filesets)
        whole = open_cohort(genotypes, run.threads.count, run.spare_memory, dosages, progress)
        tables = _VARIANT_BYTES * len(whole.variants) + _SAMPLE_BYTES * len(whole.samples)
        run.require_memory(tables, _SMALLER_FILES)
        run.hold(tables)
        check_calls(whole.genotypes)
        whole = classify_chromosomes(whole, filters.get("chr_set"))
        log.info("Read %d samples and %d variants.", len(whole.samples), len(whole.variants))
    filtering = Filtering(whole)
    with run.stage("filters"):
        filtering.apply(filters, run.threads)
    cohort = filtering.cohort
    counts = Counts(
        filesets=names_to_reopen(filesets),
        samples_read=len(whole.samples),
        variants_read=len(whole.variants),
        samples_kept=len(cohort.samples),
        variants_kept=len(cohort.variants),
        dropped=filtering.dropped,
    )
    return cohort, InputRecord(filters=recorded_filters(filters), counts=counts)


def _require_room_for_tables(run: Run, filesets: list[Fileset]) -> None:
    """Refuse before reading them. Lines are counted only if the files' sizes leave a doubt."""
    tables = [(f.variants, _VARIANT_BYTES) for f in filesets if f.variants]
    tables += [(f.samples, _SAMPLE_BYTES) for f in filesets[:1] if f.samples]
    most = sum(size * path.stat().st_size for path, size in tables)  # a compressed line has a byte
    if most > run.spare_memory:
        need = sum(size * sum(1 for _ in read_lines(path)) for path, size in tables)
        run.require_memory(need, _SMALLER_FILES)


def without_sex_chromosomes(cohort: Cohort) -> tuple[Cohort, AutosomeRecord]:
    """X, Y, XY and MT would make clusters of the sexes."""
    used = is_autosomal(cohort.variants)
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
