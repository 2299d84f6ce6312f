"""One trait: its model, tests, lasso and loci."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ships_cli.algebra.products import standardise
from ships_cli.association.lasso import LassoPath, LassoSettings, draw_folds, fit_path
from ships_cli.association.loci.fine_mapping import LEVEL
from ships_cli.association.log_odds import refined_log_odds
from ships_cli.association.mixed.fit import MixedSettings
from ships_cli.association.mixed.wald import wald_tests
from ships_cli.association.panel import Panel, batch_snps
from ships_cli.association.proxies import find_proxies
from ships_cli.association.residuals import least_squares
from ships_cli.association.score_test import Scan, scan
from ships_cli.association.tails import holm, inflation
from ships_cli.association.whitened import TraitModel, Whitened
from ships_cli.errors import InputError
from ships_cli.io.genotypes.filesets import Cohort
from ships_cli.runtime.parallel import Threads
from ships_cli.workflows.assoc import tables, words
from ships_cli.workflows.assoc.blocks import TestedBlocks
from ships_cli.workflows.assoc.models import Models, mixed_models, plain_models
from ships_cli.workflows.assoc.structure import Structure
from ships_cli.workflows.assoc.tables import AssocResult
from ships_cli.workflows.assoc.traits import Design
from ships_cli.workflows.assoc.unmapped import group_keys
from ships_cli.workflows.run import Run, log
from ships_cli.workflows.steps.loci import find_loci

FALSE_SELECTIONS = 0.02
_HELD_CALLS = 3 << 26  # 768 MiB of floats
_MIN_HELD_SNPS = 4000
_LEAST_WEIGHT = 0.1
_MANY_MISSING = 0.1
_BATCH_COPIES = 6  # of float32 rows, while a batch is tested


@dataclass(frozen=True)
class Study:
    """What every trait of a run is analysed with. The cohort's samples are sorted by ID."""

    cohort: Cohort
    file_rows: np.ndarray  # each sample's row in the input
    blocks: TestedBlocks
    structure: Structure
    genes: pd.DataFrame | None
    mixed: MixedSettings | None
    folds: int
    max_snps: int | None

    def in_file_order(self, table: pd.DataFrame, used: np.ndarray | slice) -> pd.DataFrame:
        """With FID and IID. `table` has a row for each `used` sample."""
        parts = self.cohort.samples[["FID", "IID"]][used], table
        joined = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
        return joined.iloc[np.argsort(self.file_rows[used])].reset_index(drop=True)

    @property
    def structure_table(self) -> pd.DataFrame | None:
        ancestry = self.structure.ancestry
        return None if ancestry is None else self.in_file_order(ancestry, slice(None))


def analyse(run: Run, study: Study, design: Design) -> tuple[AssocResult, dict[str, object]]:
    """Stages the trait's files, and returns them with its keys of the JSON."""
    blocks, trait = study.blocks.table, design.trait
    sizes, count = blocks["NSNPS"].to_numpy(), len(study.blocks.rows)
    words.log_design(design)
    # Variants in no block come last, and are tested alone.
    others = np.delete(np.arange(len(study.cohort.variants)), study.blocks.rows)
    analysed = study.cohort.take(np.r_[study.blocks.rows, others], design.used)
    models = trait_models(run, study, design, analysed)
    words.log_model(design, models.record)

    found = _test(run, design, models, np.r_[sizes, np.ones(len(others), int)])
    log_p = found.block_log_p[: len(sizes)]
    if np.isnan(log_p).all():
        raise InputError(
            "No SNP varies among the analysed samples beyond what the covariates explain. "
            "Check the filters and the covariates."
        )
    path, proxies = select(run, study, design, models, found)
    tests = tables.blocks_table(blocks, log_p, path, proxies)
    variants = tables.variant_tests(analysed.variants, blocks, found)
    n = len(analysed.samples)
    saved = study.structure.saved
    whole = saved.record.get("counts", {}).get("variants_kept", 0) if saved else 0
    scanned = models.tests, variants[:count], tests, study.genes
    loci = find_loci(run, *scanned, binary=trait.binary, samples=n, genome_variants=whole)
    samples = pd.DataFrame({"FOLD": path.folds + 1, "TRAIT": trait.values[design.used]})
    result = AssocResult(
        tests.assign(LOCUS=pd.Series(loci.of_blocks, dtype=object)),
        tables.effects_table(blocks, analysed.variants[:count], path),
        tables.path_table(path),
        tables.norms_table(blocks, path),
        study.in_file_order(samples, design.used),
        study.structure_table,
        inflation(found.log_p),
        tables.summary_statistics(analysed, variants, models.tests.genotypes, loci.inclusion),
        models.record,
        **loci.tables,
    )
    run.write_tables(result, "blocks")
    ancestry = design.ancestry
    record = {
        "trait": trait.name,
        "model": "logistic" if trait.binary else "linear",
        "samples": n,
        "cases": int(design.model.trait.sum()) if trait.binary else None,
        "covariates": list(design.covariates.columns),
        "structure": None if ancestry is None else words.ancestry_counts(ancestry),
        "mixed_model": models.record,
        "folds": study.folds,
        "lambda": path.steps[path.chosen].penalty,
        "reached_max_snps": path.reached_max_snps,
    }
    return result, {**record, **loci.record, **words.log_outcome(result, loci.summary)}


def trait_models(run: Run, study: Study, design: Design, analysed: Cohort) -> Models:
    with run.stage("tests"):
        genotypes = standardise(analysed.measured, run.threads)
    if study.mixed:
        known = group_keys(analysed), study.structure, study.mixed
        if mixed := mixed_models(run, design, genotypes, *known):
            return mixed
        words.warn_of_plain_model()
    return plain_models(design, genotypes, study.structure)


def _test(run: Run, design: Design, models: Models, sizes: np.ndarray) -> Scan:
    tests, widest = models.tests, int(sizes.max())
    genotypes, n = tests.genotypes, len(design.model.trait)
    each = 4 * _BATCH_COPIES * (widest + batch_snps(n)) * n + 24 * min(widest, n) ** 2
    each += (6 if models.kinship_without else 2) * tests.group_bytes
    run.require_memory(
        each + tests.room * bool(tests.group_bytes),
        f"The largest block has {widest:,} SNPs: make smaller ones with `ships ld-blocks "
        "--max-size`, or raise --memory.",
    )
    threads = Threads(min(run.threads.count, max(int(run.spare_memory / 2 // each), 1)))
    with run.stage("tests"):
        found = scan(tests, sizes, threads)
        if design.trait.binary:
            return refined_log_odds(found, Whitened.plain(genotypes, tests.null), threads)
        if models.kinship_without:
            return wald_tests(found, tests, models.kinship_without, threads)
        if models.record:
            return found
        # The test tempers outliers and unequal variances; the plain model's effects do not.
        as_given = least_squares(design.model)
        if np.allclose(as_given.response, tests.null.response, rtol=1e-7, atol=1e-7):
            return found
        plain = scan(TraitModel.plain(genotypes, as_given), np.ones(sizes.sum(), int), threads)
        return replace(found, effects=plain.effects, errors=plain.errors)


def held_snps(study: Study, n_samples: int) -> int:
    """The most that the lasso may hold."""
    return study.max_snps or max(_MIN_HELD_SNPS, _HELD_CALLS // n_samples)


def select(
    run: Run, study: Study, design: Design, models: Models, found: Scan
) -> tuple[LassoPath, np.ndarray]:
    n, sizes = len(design.model.trait), study.blocks.table["NSNPS"].to_numpy()
    limit = held_snps(study, n)
    p = np.exp(found.block_log_p[: len(sizes)])
    # Permuted cases and controls lose their own risks, and have lighter tails than the true ones.
    ranks = p * np.count_nonzero(p >= 0) / LEVEL if design.trait.binary else None
    settings = LassoSettings(run.seed, limit)
    if models.record:
        settings = replace(settings, false_share=FALSE_SELECTIONS, discovery_ranks=ranks)

    def reserve(size: int) -> None:
        run.require_memory(size, "Lower --max-snps, for a shorter lasso path.")

    with run.stage("lasso"):
        cases = design.model.trait * design.trait.binary
        folds = draw_folds(
            models.families.fold_groups(n / study.folds), cases, study.folds, run.seed
        )
        whitened, model = models.lasso()
        # Weights by size alone would let single variants in by chance long before large blocks.
        chance = found.chance_norms[: len(sizes)] / np.nanmedian(found.chance_norms[: len(sizes)])
        weights = np.nan_to_num(chance, nan=1).clip(_LEAST_WEIGHT) if models.record else None
        missing = whitened.genotypes.counts[: sizes.sum(), 3]
        incomplete = np.maximum.reduceat(missing, np.cumsum(sizes) - sizes) > _MANY_MISSING * n
        panel = Panel(whitened, sizes, n, run.threads, weights, incomplete)
        path = fit_path(panel, model, folds, settings, reserve)
        proxies = find_proxies(panel, path.effects, holm(p) < LEVEL)
    if path.reached_max_snps:
        log.warning(
            "The lasso path ends early, where it would hold over %d SNPs, and may select too few "
            "blocks. Raise --max-snps to go on. P-values are not affected.",
            limit,
        )
    return path, proxies
