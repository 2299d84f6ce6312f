"""`ships assoc`: which variants, LD blocks and loci carry a trait."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from ships_cli.association.mixed.fit import MixedSettings
from ships_cli.errors import InputError
from ships_cli.genotypes.map_order import lacks_chromosomes
from ships_cli.io.genotypes.filesets import Cohort, GenotypeInput
from ships_cli.io.genotypes.plink_tables import id_order
from ships_cli.io.paths import PathLike, TableInput
from ships_cli.io.results.files import Saved
from ships_cli.io.tables import phenotypes
from ships_cli.io.tables.phenotypes import Trait, column_names
from ships_cli.io.tables.side_tables import SampleTable, read_sample_table
from ships_cli.workflows.assoc import structure as structures
from ships_cli.workflows.assoc.analysis import Study, analyse
from ships_cli.workflows.assoc.blocks import computed_blocks, saved_blocks
from ships_cli.workflows.assoc.each_trait import each_trait
from ships_cli.workflows.assoc.first_run import shared_compiling
from ships_cli.workflows.assoc.traits import (
    SEX_COVARIATE,
    Covariates,
    sex_covariate,
    trait_design,
)
from ships_cli.workflows.options import Shared, split_options
from ships_cli.workflows.run import Run, log, start_run
from ships_cli.workflows.steps.cohort import read_cohort
from ships_cli.workflows.steps.components import call_rates
from ships_cli.workflows.steps.genes import read_genes
from ships_cli.workflows.steps.store import packed_cohort

_PROBED_VARIANTS = 5000
_COVARIATE_COPIES = 8  # as float64, at the peak
_FEWER_COVARIATES = "Use fewer covariates, with --covar-name."


def assoc(
    genotypes: GenotypeInput,
    out: PathLike | None = None,
    *,
    pheno: TableInput | None = None,
    pheno_name: str | Sequence[str] | None = None,
    all_pheno: bool = False,
    zero_is_control: bool = False,
    covar: TableInput | None = None,
    covar_name: str | Sequence[str] = (),
    cat_covar_name: str | Sequence[str] = (),
    blocks: PathLike | Sequence[PathLike] = (),
    model: str = "mixed",
    kinship: PathLike | None = None,
    structure: PathLike | None = None,
    no_structure: bool = False,
    genes: PathLike | None = None,
    folds: int = 5,
    max_snps: int | None = None,
    **shared: Unpack[Shared],
) -> Any:
    """Test and select, with the options of `ships assoc`. Without `out` nothing is written.

    `pheno` and `covar` are files, or arrays or frames. The result is an `AssocResult`; with
    several names or `all_pheno` it is a dict of them by trait, whose `variants` are left on the
    disk if there is an `out`.
    """
    names, categories = column_names(covar_name), column_names(cat_covar_name)
    if structure is not None and no_structure:
        raise InputError("--structure and --no-structure contradict each other. Keep one.")
    if (names or categories) and covar is None:
        option = "--covar-name" if names else "--cat-covar-name"
        raise InputError(f"{option} chooses columns of a table. Name the table with --covar.")
    if all_pheno and column_names(pheno_name):
        raise InputError("--all-pheno and --pheno-name contradict each other. Keep one.")
    if folds < 2 or (max_snps is not None and max_snps < 1):
        raise InputError("--folds must be at least 2, and --max-snps at least 1.")
    if model not in structures.COMPONENTS:
        raise InputError(f"--model is mixed, plain or textbook, not {model!r}.")
    filters, resources = split_options(shared)
    estimate = structure is None and not no_structure
    with start_run("assoc", out, resources) as run, ExitStack() as stack:
        if estimate:
            stack.enter_context(shared_compiling(run))
        cohort, source = read_cohort(run, genotypes, filters, dosages=True)
        order = id_order(cohort.samples)
        traits = _traits(run, cohort, pheno, pheno_name, all_pheno, zero_is_control)
        traits = [replace(trait, values=trait.values[order]) for trait in traits]
        covariates, has_clusters = _covariates(run, cohort, order, covar, names, categories)
        cohort, annotation = cohort.take(samples=order), read_genes(run, genes, cohort)
        if structure is not None:
            ancestry, saved = structures.saved_ancestry(run, cohort, structure)
            covariates = replace(covariates, ancestry=ancestry)
            _compare_covariates(saved, covariates)
        traits = _testable(traits, covariates, folds, all_pheno)
        if estimate and not structures.is_genome_wide(cohort) and not has_clusters:
            raise structures.one_chromosome_error()

        cohort = packed_cohort(run, cohort)
        prefixes = [blocks] if isinstance(blocks, str | os.PathLike) else blocks
        tested = saved_blocks(run, cohort, prefixes) if prefixes else None
        if structure is not None:
            found = structures.saved_structure(run, cohort, ancestry, saved, kinship)
        elif estimate and structures.is_genome_wide(cohort):
            found = structures.computed_structure(run, cohort, model, kinship)
        else:
            found = structures.Structure()
            log.info(
                "One chromosome only: the clusters among the covariates stand for structure."
                if estimate
                else "Not adjusting for population structure or relatives (--no-structure)."
            )
        tested = tested or computed_blocks(run, cohort)  # late, for `shared_compiling`
        covariates = replace(covariates, ancestry=found.ancestry)
        run.require_memory(_covariate_bytes(covariates.given), _FEWER_COVARIATES)
        run.hold(_covariate_bytes(covariates.given))
        is_mixed = model != "plain" and not no_structure
        if kinship is not None and not is_mixed and not estimate:
            log.warning("--kinship is not used: this run fits no mixed model and no structure.")
        # Without chromosomes the predictor could hold a variant's partners in LD, and hide it.
        predictor = model == "mixed" and not lacks_chromosomes(cohort.variants)
        settings = MixedSettings(run.seed, model == "textbook", predictor) if is_mixed else None
        study = Study(cohort, order, tested, found, annotation, settings, folds, max_snps)
        if len(traits) == 1 and not all_pheno:
            result, record = analyse(run, study, trait_design(traits[0], covariates, folds))
            run.describe(source, tested.record, found.record, record)
            return result
        traits = _testable(traits, covariates, folds, all_pheno)
        return each_trait(run, study, traits, covariates, source)


def _compare_covariates(saved: Saved, covariates: Covariates) -> None:
    known = {*covariates.given.columns, SEX_COVARIATE}
    if dropped := [name for name in saved.record.get("covariates", ()) if name not in known]:
        log.warning(
            "%s was adjusted for %s, and this run is not. Repeat its --covar for the same model.",
            *(saved.path(".json"), ", ".join(dropped)),
        )
    log.info("P_ADJ covers the blocks of this run only. `ships join` adjusts it over all jobs.")


def _table(run: Run, cohort: Cohort, source: TableInput, role: str) -> SampleTable:
    table = read_sample_table(source, cohort.samples, role)
    run.protect(source)
    log.info("%s has %d of the %d samples.", table.path, table.matched, len(cohort.samples))
    return table


def _traits(
    run: Run,
    cohort: Cohort,
    source: TableInput | None,
    names: str | Sequence[str] | None,
    all_columns: bool,
    zero_is_control: bool,
) -> list[Trait]:
    if source is None:
        table = phenotypes.fam_table(cohort.samples)
    else:
        table = _table(run, cohort, source, "pheno")
    listed = [names] if isinstance(names, str) else names or ()
    # A column's own name may hold a comma.
    columns = [one for x in listed for one in ([x] if x in table.cells else column_names(x))]
    return phenotypes.read_traits(table, columns, all_columns, zero_is_control)


def _covariates(
    run: Run,
    cohort: Cohort,
    order: np.ndarray,
    source: TableInput | None,
    names: list[str],
    categories: list[str],
) -> tuple[Covariates, bool]:
    """For the samples in `order`; and whether they hold the clusters of `ships cluster`."""
    given, path, has_clusters = cohort.samples[[]], "", False
    if source is not None:
        table = _table(run, cohort, source, "covar")
        size = 8 * _COVARIATE_COPIES * len(order) * len(names or table.cells)
        run.require_memory(size, _FEWER_COVARIATES)
        given, path = phenotypes.read_covariates(table, names, categories), str(table.path)
        has_clusters = phenotypes.has_clusters(table, names)
    given, cohort = given.iloc[order].reset_index(drop=True), cohort.take(samples=order)
    run.require_memory(_covariate_bytes(given), _FEWER_COVARIATES)
    run.hold(_covariate_bytes(given) // _COVARIATE_COPIES)
    typed = call_rates(run, cohort.genotypes.thinned(_PROBED_VARIANTS)) > 0
    return Covariates(given, path, typed, sex_covariate(cohort)), has_clusters


def _covariate_bytes(table: pd.DataFrame) -> int:
    columns = sum(1 if x.dtype.kind == "f" else x.nunique() for _, x in table.items())
    return 8 * _COVARIATE_COPIES * len(table) * columns


def _testable(traits: list[Trait], covariates: Covariates, folds: int, skip: bool) -> list[Trait]:
    """Refuse before the work; or with `skip`, pass over a trait as long as others remain."""
    kept, errors = [], []
    for trait in traits:
        try:
            trait_design(trait, covariates, folds)
            kept.append(trait)
        except InputError as error:
            errors.append(error)
    if errors and not (skip and kept):
        raise errors[0]
    for refusal in errors:
        log.warning("Skipping a trait. %s", refusal)
    return kept
