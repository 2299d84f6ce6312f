"""`ships assoc`: which LD blocks carry a trait."""

import os
from collections.abc import Sequence
from typing import Unpack

import numpy as np
import pandas as pd

from ships_cli.association import design
from ships_cli.association.lasso import LassoPath, LassoSettings, fit_path
from ships_cli.association.model import Model
from ships_cli.association.panel import Panel
from ships_cli.association.proxies import find_proxies
from ships_cli.association.score_test import block_log_p, holm, inflation
from ships_cli.errors import InputError
from ships_cli.io.genotypes.filesets import Cohort, GenotypeInput
from ships_cli.io.paths import PathLike
from ships_cli.io.tables import phenotypes
from ships_cli.io.tables.phenotypes import SampleValues, Trait
from ships_cli.io.tables.side_tables import SampleTable
from ships_cli.workflows.assoc import structure as assoc_structure
from ships_cli.workflows.assoc import tables as assoc_results
from ships_cli.workflows.assoc.blocks import computed_blocks, saved_blocks
from ships_cli.workflows.assoc.tables import AssocResult
from ships_cli.workflows.options import Shared, split_options
from ships_cli.workflows.run import Run, log, start_run
from ships_cli.workflows.steps.cohort import read_cohort

_HELD_CALLS = 1 << 28  # 1 GiB of floats
_MIN_HELD_SNPS = 4000


def assoc(
    genotypes: GenotypeInput,
    out: PathLike | None = None,
    *,
    pheno: SampleValues | None = None,
    pheno_name: str | None = None,
    zero_is_control: bool = False,
    covar: SampleValues | None = None,
    covar_name: str | Sequence[str] = (),
    blocks: PathLike | Sequence[PathLike] = (),
    structure: PathLike | None = None,
    no_structure: bool = False,
    folds: int = 5,
    max_snps: int | None = None,
    **shared: Unpack[Shared],
) -> AssocResult:
    """Test and select blocks, with the options of `ships assoc`. Without `out` nothing is written.

    `pheno` and `covar` are files, or arrays or frames with a row for each sample.
    """
    if structure is not None and no_structure:
        raise InputError("--structure and --no-structure contradict each other. Keep one.")
    if covar_name and covar is None:
        raise InputError("--covar-name chooses columns of a table. Name the table with --covar.")
    if folds < 2 or (max_snps is not None and max_snps < 1):
        raise InputError("--folds must be at least 2, and --max-snps at least 1.")
    listed = covar_name if isinstance(covar_name, str) else ",".join(covar_name)
    covar_name = [name.strip() for name in listed.split(",") if name.strip()]
    filters, resources = split_options(shared)
    with start_run("assoc", out, resources) as run:
        cohort, source = read_cohort(run, genotypes, filters)
        traits = _table(run, cohort, pheno, "pheno") or phenotypes.fam_table(cohort.samples)
        trait = phenotypes.read_trait(traits, pheno_name, zero_is_control)
        if trait.caveat:
            log.warning("%s", trait.caveat)
        table = _table(run, cohort, covar, "covar")
        covariates = phenotypes.read_covariates(table, covar_name) if table else traits.values[[]]
        ancestry, estimated = None, assoc_structure.StructureRecord()
        if structure is not None:
            ancestry, estimated = assoc_structure.saved_structure(run, cohort, structure)
        used = _usable_samples(trait, covariates, ancestry, folds)
        covariates = _varying(covariates[used])
        design.check_covariates(covariates, str(table and table.path))
        design.build_model(trait.values[used], trait.binary, str(trait), covariates)

        estimate = ancestry is None and not no_structure
        if estimate and not assoc_structure.is_genome_wide(cohort):
            if not (table and phenotypes.has_clusters(table, covar_name)):
                raise assoc_structure.one_chromosome_error()
            log.info("One chromosome only: the clusters in %s stand for structure.", table.path)
            estimate = False
        elif no_structure:
            log.info("Not adjusting for population structure (--no-structure).")
        prefixes = [blocks] if isinstance(blocks, str | os.PathLike) else blocks
        tested = saved_blocks(run, cohort, prefixes) if prefixes else computed_blocks(run, cohort)
        if estimate:
            ancestry, estimated = assoc_structure.computed_structure(run, cohort)
        analysed = cohort.take(tested.rows, used)
        model, modelled = _model(trait, used, _with_sex(covariates, analysed), ancestry)

        panel = _panel(run, analysed, tested.table["NSNPS"].to_numpy())
        with run.stage("tests"):
            log_p = block_log_p(panel, model)
        if np.isnan(log_p).all():
            raise InputError(
                "No SNP varies among the analysed samples beyond what the covariates explain. "
                "Check the filters and the covariates."
            )
        path = _lasso(run, panel, model, folds, max_snps)
        lasso = {
            "folds": folds,
            "lambda": path.steps[path.chosen].penalty,
            "reached_max_snps": path.reached_max_snps,
        }
        significant = holm(np.exp(log_p)) < assoc_results.ALPHA
        proxies = find_proxies(panel, model.basis, path.effects, significant)
        ids = cohort.samples[["FID", "IID"]]
        result = AssocResult(
            assoc_results.blocks_table(tested.table, log_p, path, proxies),
            assoc_results.effects_table(tested.table, analysed.variants, path),
            assoc_results.path_table(path),
            assoc_results.norms_table(tested.table, path),
            analysed.samples[["FID", "IID"]].assign(FOLD=path.folds + 1, TRAIT=trait.values[used]),
            None if ancestry is None else ids.join(ancestry),
            inflation(log_p),
        )
        outcome = assoc_results.write_assoc(run, result)
        run.describe(source, tested.record, estimated, modelled, lasso, outcome)
    return result


def _table(run: Run, cohort: Cohort, source: SampleValues | None, role: str) -> SampleTable | None:
    if source is None:
        return None
    table = phenotypes.open_table(source, cohort.samples, role)
    run.protect(table.path)
    log.info("%s has %d of the %d samples.", table.path, table.matched, len(cohort.samples))
    return table


def _usable_samples(
    trait: Trait, covariates: pd.DataFrame, ancestry: pd.DataFrame | None, folds: int
) -> np.ndarray:
    """Those with the trait and every covariate."""
    used = ~np.isnan(trait.values)
    columns = [*covariates.items(), *([] if ancestry is None else ancestry.items())]
    for name, values in columns:
        lacking = used & values.isna().to_numpy()
        if lacking.any():
            log.warning("Leaving out %d samples that lack the covariate %s.", lacking.sum(), name)
            used &= ~lacking
    values = trait.values[used]
    design.check_trait(values, trait.binary, str(trait), folds)
    if trait.binary:
        cases = int(values.sum())
        log.info("%s: %d cases and %d controls.", trait.name, cases, len(values) - cases)
    else:
        log.info("%s: a quantitative trait of %d samples.", trait.name, len(values))
    return used


def _varying(covariates: pd.DataFrame) -> pd.DataFrame:
    constant = [name for name, values in covariates.items() if values.nunique() == 1]
    if constant:
        log.warning("Not using constant covariates: %s.", ", ".join(constant))
    return covariates.drop(columns=constant)


def _with_sex(covariates: pd.DataFrame, analysed: Cohort) -> pd.DataFrame:
    """Calls on X follow sex, so any trait that differs between the sexes would be found there."""
    sex = analysed.samples["SEX"].to_numpy()
    if np.ptp(sex) == 0 or not analysed.variants["KIND"].isin(["X", "XY"]).any():
        return covariates
    words = np.array(["unknown", "male", "female"], object)[sex]
    return covariates.assign(**{"sex (for X)": words})


def _model(
    trait: Trait,
    used: np.ndarray,
    covariates: pd.DataFrame,
    ancestry: pd.DataFrame | None,
) -> tuple[Model, dict[str, object]]:
    values = trait.values[used]
    record: dict[str, object] = {
        "trait": trait.name,
        "model": "logistic" if trait.binary else "linear",
        "samples": len(values),
        "cases": int(values.sum()) if trait.binary else None,
        "covariates": list(covariates.columns),
        "structure": None,
    }
    if len(covariates.columns):
        log.info("Adjusting for the covariates %s.", ", ".join(covariates.columns))
    if ancestry is not None:
        ancestry = design.affordable_structure(ancestry[used], values, trait.binary)
        found = {"clusters": ancestry["CLUSTER"].nunique(), "eigenvectors": ancestry.shape[1] - 1}
        record["structure"] = found
        log.info(
            "Adjusting for population structure: %d cluster(s) and %d eigenvectors "
            "(--no-structure turns this off).",
            *found.values(),
        )
        covariates = pd.concat([covariates, ancestry], axis=1)
    return design.build_model(values, trait.binary, str(trait), covariates), record


def _panel(run: Run, analysed: Cohort, sizes: np.ndarray) -> Panel:
    widest, n = int(sizes.max()), len(analysed.samples)
    run.require_memory(
        run.threads.count * (9 * widest * n + 24 * min(widest, n) ** 2),
        f"The largest block has {widest:,} SNPs: make smaller ones with `ships ld-blocks "
        "--max-size`, or lower --threads.",
    )
    with run.stage("pack"):
        return Panel(analysed.genotypes, sizes, run.threads, run.spare_memory / 3)


def _lasso(run: Run, panel: Panel, model: Model, folds: int, max_snps: int | None) -> LassoPath:
    limit = max_snps or max(_MIN_HELD_SNPS, _HELD_CALLS // panel.n_samples)

    def reserve(size: int) -> None:
        run.require_memory(size + panel.cached_bytes, "Lower --max-snps, for a shorter lasso path.")

    with run.stage("lasso"):
        path = fit_path(panel, model, LassoSettings(folds, run.seed, limit), reserve)
    if path.reached_max_snps:
        log.warning(
            "The lasso path ends early, where it would hold over %d SNPs, and may select too few "
            "blocks. Raise --max-snps to go on. P-values are not affected.",
            limit,
        )
    return path
