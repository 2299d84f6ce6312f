"""A trait's model for the tests and for the lasso: plain, or mixed, fitted now or saved."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from ships_cli.algebra.products import Standardised, standardise
from ships_cli.association.design import as_numbers
from ships_cli.association.mixed.exact import ExactCovariance
from ships_cli.association.mixed.families import Families
from ships_cli.association.mixed.fit import (
    ALWAYS_EXACT,
    ExactFit,
    MatrixFreeFit,
    MixedSettings,
    Problem,
    fit_mixed,
)
from ships_cli.association.mixed.kinship import Kinship
from ships_cli.association.model import Model
from ships_cli.association.residuals import least_squares, null_residuals
from ships_cli.association.whitened import WHOLE_GENOME, TraitModel, Whitened
from ships_cli.workflows.assoc import saved_fit
from ships_cli.workflows.assoc.saved_fit import SavedFit
from ships_cli.workflows.assoc.structure import Genome, Structure
from ships_cli.workflows.assoc.traits import Design
from ships_cli.workflows.run import Run, log

_UNINFORMATIVE_ERROR = 0.25  # of a share: its 95% interval is then as wide as from 0 to 1
_FEWEST_DUPLICATES = 30  # with fewer, their share cannot be told from the residual's
_WORTH_KEEPING = 1000  # variants of a group, whose product even one trait would not form twice


@dataclass(frozen=True)
class Models:
    tests: TraitModel
    lasso: Callable[[], tuple[Whitened, Model]]
    families: Families
    record: dict[str, object] | None = None  # of a mixed model
    kinship_without: Callable[[int], np.ndarray] | None = None  # a group, for Wald tests


def plain_models(design: Design, genotypes: Standardised, structure: Structure) -> Models:
    model, families = design.model, structure.families or Families.none(len(design.used))
    return Models(
        TraitModel.plain(genotypes, null_residuals(model)),
        lambda: (Whitened.plain(genotypes, least_squares(model)), model),
        families.take(design.used),
    )


def mixed_models(
    run: Run,
    design: Design,
    genotypes: Standardised,
    group_keys: np.ndarray,
    structure: Structure,
    settings: MixedSettings,
) -> Models | None:
    """None if there is no whole genome to fit one on. Each of the `genotypes` has a key."""
    if design.ancestry is None:
        return None
    model, ancestry, unshrunk = design.model, design.ancestry, None
    if settings.textbook:
        basis = model.basis[:, : model.basis.shape[1] - model.ancestry]
        model, ancestry = Model(model.trait, model.binary, basis), ancestry[[]]
        null = replace(
            (null_residuals if model.binary else least_squares)(model), gaps_as_mean=True
        )
    else:
        null = null_residuals(model, shrink_ancestry=True)
        unshrunk = null_residuals(model) if model.binary and model.ancestry else None
    names, candidates = as_numbers(ancestry, every_level=True)

    def problem(families: Families) -> Problem:
        shared = Families.none(len(model.trait)) if settings.textbook else families
        components = [column for column, name in enumerate(names) if name.startswith("PC")]
        return Problem(null, candidates, shared, unshrunk, components)

    key = saved_fit.fingerprint(design, settings)
    saved = saved_fit.load(structure.saved, design.trait.name, key)
    fit: ExactFit | MatrixFreeFit
    if saved and saved.axes and saved.solved:
        fit = MatrixFreeFit(saved.estimates, saved.axes, saved.solved)
    elif genome := structure.genome:
        samples, digest = genome.rows[design.used], saved_fit.kinship_fingerprint(genome.kinship)
        if saved and saved.exact and saved.exact.kinship == digest:
            final = problem(saved.families).settled(saved.estimates)
            fit = ExactFit(
                saved.estimates, saved.exact.traits, _covariance(run, final, genome, samples)
            )
        else:
            if saved:
                log.info("The genotypes have changed since it was saved; fitting anew.")
            families = genome.families().take(samples)
            fit = _fit(run, problem(families), genome, samples, settings)
            saved = SavedFit.of(key, genome.groups, families, fit, digest)
            run.write(saved_fit.SUFFIX, saved.write)
    else:
        return None

    families, groups = saved.families, saved.groups
    left_out = pd.Series(groups).reindex(group_keys, fill_value=WHOLE_GENOME)
    fitted = problem(families).settled(fit.estimates)
    tests, whole_genome = fit.models(fitted, genotypes, left_out.to_numpy())
    tests.room = run.spare_memory / 4

    def lasso() -> tuple[Whitened, Model]:
        # The lasso on a single chromosome cannot fit the others' effects, so it is given them.
        whitened = tests.chromosome(0) if left_out.nunique() == 1 else whole_genome()
        # The covariates are out already. A fold could not refit one that its families alone have.
        trait = whitened.trait.astype(float) * whitened.unit
        return whitened, Model(trait, False, np.empty((len(trait), 0)))

    models = Models(tests, lasso, families, _record(fit, names, families))
    if settings.textbook and isinstance(fit, ExactFit) and not model.binary:
        return replace(models, kinship_without=partial(fit.covariance.genetic, 1))
    return models


def _fit(
    run: Run, problem: Problem, genome: Genome, samples: np.ndarray, settings: MixedSettings
) -> ExactFit | MatrixFreeFit:
    with run.stage("mixed model"):
        kinship, shared = _own_kinship(run, genome, samples), _shared_kinship(genome, samples)
        if shared and len(kinship.groups) >= _WORTH_KEEPING * kinship.n_groups:
            run.hold(genome.kinship.matrices.keep_groups(run.spare_memory / 4))
        return fit_mixed(problem, kinship, settings, shared, partial(_reserve, run))


def _covariance(run: Run, problem: Problem, genome: Genome, samples: np.ndarray) -> ExactCovariance:
    with run.stage("mixed model"):
        shared = _shared_kinship(genome, samples)
        kinship, rows = shared or (_own_kinship(run, genome, samples), np.arange(len(samples)))
        scale = problem.null.scale
        covariance = ExactCovariance(kinship, rows, scale, problem.families.groupings(scale))
        covariance.prepare(partial(_reserve, run))
        return covariance


def _own_kinship(run: Run, genome: Genome, samples: np.ndarray) -> Kinship:
    if np.array_equal(samples, np.arange(genome.genotypes.n_samples)):
        return genome.kinship
    genotypes = standardise(genome.genotypes.take(samples=samples), run.threads)
    return Kinship(genotypes, genome.kinship.groups, run.threads)


def _shared_kinship(genome: Genome, samples: np.ndarray) -> tuple[Kinship, np.ndarray] | None:
    """A small cohort's matrices serve all of its traits."""
    is_shared = genome.genotypes.n_samples <= ALWAYS_EXACT and (np.diff(samples) > 0).all()
    return (genome.kinship, samples) if is_shared else None


def _reserve(run: Run, size: int) -> None:
    run.require_memory(size, "The mixed model needs that. Raise --memory, or use fewer samples.")


def _record(
    fit: ExactFit | MatrixFreeFit, candidates: list[str], families: Families
) -> dict[str, object]:
    estimates = fit.estimates
    variances, whole = dict(estimates.total), sum(estimates.total.values())
    if len(families.labels[0]) - len(np.unique(families.labels[0])) < _FEWEST_DUPLICATES:
        variances["residual"] += variances.pop("duplicate", 0)
    record: dict[str, object] = {
        "route": "exact" if isinstance(fit, ExactFit) else "matrix-free",
        "variance": {name: round(part / whole, 4) for name, part in variances.items()},
        "genetic_error": round(error := estimates.genetic_error / whole, 4),
        "variance_is_known": bool(error <= _UNINFORMATIVE_ERROR),
        "predictor_variants": estimates.predictors,
        "ancestry": [candidates[index] for index in estimates.ancestry],
    }
    if isinstance(fit, MatrixFreeFit):
        record["variance_spread"] = round(fit.solved.spread, 4)
    return record
