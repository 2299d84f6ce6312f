"""Fit the sources, and give every sample its proportions."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ships_cli.admixture.diagnostics import group_misfits
from ships_cli.admixture.evidence import Evidence, weigh_components
from ships_cli.admixture.projection import Sources, project
from ships_cli.admixture.search import SPARE_COMPONENTS, Search
from ships_cli.admixture.solver import AdmixtureFit, Solver, solver_bytes
from ships_cli.admixture.start import leading_scores, start_from_proportions
from ships_cli.algebra.products import StandardisedCalls
from ships_cli.errors import InputError
from ships_cli.genotypes.map_order import is_autosomal, is_one_region
from ships_cli.genotypes.tallies import tally_samples
from ships_cli.io.genotypes.filesets import Cohort
from ships_cli.io.paths import PathLike
from ships_cli.workflows.admix.basis import Basis, default_basis, plain_basis, ploidy_and_calls
from ships_cli.workflows.run import Run
from ships_cli.workflows.steps.store import packed_cohort

MOST_SOURCES = 60
_USUAL_ROUNDS = 50  # for the progress bar: the number is not known ahead
_NO_LABEL = "-"  # as in ADMIXTURE's .pop files
_FEWEST_JUDGED, _MOST_JUDGED = 3, 200  # samples in a group, and groups, whose fit is judged
_FEW_LOCI = 100


@dataclass(frozen=True)
class Ancestry:
    """What a run found. The dictionaries have an entry for each K."""

    k: int  # of the main files
    proportions: dict[int, np.ndarray]  # (all samples, sources); NaN for a sample with no calls
    samples: pd.DataFrame  # FITTED; of a fit also WEIGHT and KIN, which projections need
    record: dict[str, Any]
    fits: dict[int, AdmixtureFit] = field(default_factory=dict)  # none in a projection
    variants: np.ndarray | None = None  # the cohort's rows that the fits have
    evidence: Evidence | None = None
    clusters: pd.Categorical | None = None  # of each sample; the categories are in tree order
    misfits: pd.DataFrame | None = None
    names: list[str] | None = None  # of the sources, where labels gave them


def fit_unsupervised(
    run: Run,
    cohort: Cohort,
    labels: np.ndarray | None,
    ks: range | None,
    plain: bool,
    kinship: PathLike | None,
) -> Ancestry:
    if ks:
        _check_size(ks[-1], len(cohort.samples))
    cohort, evidence, clusters = packed_cohort(run, cohort), None, None
    if not plain or ks is None or len(ks) > 1:  # relatives and LD would mislead the choice of K
        basis = default_basis(run, cohort, kinship)
        x = basis.standardised(run, cohort)
        with run.stage("choose K"):
            used = cohort.variants.iloc[basis.variants]
            evidence = weigh_components(x, used["CHR"].to_numpy(), _is_short(used))
        ks = ks or range(evidence.k, evidence.k + 1)
    if plain:
        basis = plain_basis(cohort)
        x = basis.standardised(run, cohort)
    else:
        clusters = _clusters(run, cohort, basis)
    _check_size(ks[-1], x.shape[1], "" if plain else "unrelated ")
    solver, information = _solver(run, x, ks[-1], plain)
    with run.stage("fit"):
        codes = np.zeros(x.shape[1], int) if clusters is None else clusters.codes[basis.fitted]
        search = Search(solver, x, leading_scores(x, ks[-1] - 1 + SPARE_COMPONENTS), codes)
        fits: dict[int, AdmixtureFit] = {}
        for k in ks:
            fits[k] = search.fit(k, fits.get(k - 1))
    misfits = _misfits(run, x, fits, basis.fitted, {"cluster": clusters, "label": labels})
    if not plain:
        fits = {k: _anchored(run, solver, fit, information) for k, fit in fits.items()}
    record = _fit_record(basis, solver, plain)
    del solver, search
    chosen = min(max(evidence.k, ks[0]), ks[-1]) if evidence else ks[0]
    found = _for_everyone(run, cohort, basis, fits, information, chosen, record)
    return replace(found, evidence=evidence, clusters=clusters, misfits=misfits)


def fit_supervised(
    run: Run,
    cohort: Cohort,
    labels: np.ndarray,
    ks: range | None,
    plain: bool,
    kinship: PathLike | None,
) -> Ancestry:
    """A labelled sample is wholly of its label's source, and is always fitted."""
    labels = np.where(labels == _NO_LABEL, None, labels)  # type: ignore[call-overload]
    codes, names = pd.factorize(labels, sort=True)
    k = len(names)
    if not 2 <= k <= MOST_SOURCES:
        raise InputError(
            f"--supervised needs 2 to {MOST_SOURCES} different labels, and there are {k}. "
            "Name the column of populations with --label-name."
        )
    if ks and ks != range(k, k + 1):
        raise InputError(f"With --supervised, K is the number of labels, {k}. Leave --k out.")
    cohort = packed_cohort(run, cohort)
    basis = plain_basis(cohort) if plain else default_basis(run, cohort, kinship)
    basis = replace(basis, fitted=basis.fitted | (codes >= 0))
    clusters = None if plain else _clusters(run, cohort, basis)
    x, codes = basis.standardised(run, cohort), codes[basis.fitted]
    solver, information = _solver(run, x, k, plain)
    with run.stage("fit"):
        known = np.where(codes[:, None] < 0, 1 / k, np.eye(k)[codes])
        fits = {k: solver.climb(start_from_proportions(x, known), known=codes >= 0)}
    misfits = _misfits(run, x, fits, basis.fitted, {"cluster": clusters})
    if not plain:
        fits[k] = _anchored(run, solver, fits[k], information)
        fits[k].proportions[codes >= 0] = known[codes >= 0]
    record = _fit_record(basis, solver, plain) | {"samples_labelled": int(np.sum(codes >= 0))}
    del solver
    found = _for_everyone(run, cohort, basis, fits, information, k, record)
    return replace(found, clusters=clusters, misfits=misfits, names=names.tolist())


def _check_size(k: int, n_samples: int, kind: str = "") -> None:
    if k > n_samples:
        raise InputError(f"{n_samples} {kind}samples cannot show {k} sources. Lower --k.")


def _is_short(thinned: pd.DataFrame) -> bool:
    """Where LD is long, as in crosses, much of a chromosome has as few loci as one region."""
    return is_one_region(thinned, np.inf) if len(thinned) < _FEW_LOCI else is_one_region(thinned)


def _clusters(run: Run, cohort: Cohort, basis: Basis) -> pd.Categorical | None:
    from ships_cli.population.tree import cluster_names
    from ships_cli.workflows.steps.populations import default_clusters

    if not is_autosomal(cohort.variants).any():
        return None
    assert basis.relatives is not None
    found = default_clusters(run, cohort, basis.relatives)
    return pd.Categorical(found.names, cluster_names(found.tree_order))


def _solver(run: Run, x: StandardisedCalls, k: int, plain: bool) -> tuple[Solver, np.ndarray]:
    """Also each sample's information, relative to one that is diploid and fully called."""
    run.require_memory(
        solver_bytes(*x.shape, k), "Fit some of the samples (--keep), and --project the others."
    )

    def progress(rounds: int) -> None:
        run.progress("Fitting", rounds, rounds + _USUAL_ROUNDS)

    with run.stage("fit"):
        weights, called = np.ones((2, x.shape[1])) if plain else ploidy_and_calls(run, x)
        return Solver(x.genotypes, weights, run.threads, progress), weights * called


def _anchored(run: Run, solver: Solver, fit: AdmixtureFit, information: np.ndarray) -> AdmixtureFit:
    from ships_cli.admixture.anchoring import anchored_frequencies

    with run.stage("fit"):
        return solver.with_frequencies(fit, anchored_frequencies(fit, information, run.threads))


def _fit_record(basis: Basis, solver: Solver, plain: bool) -> dict[str, Any]:
    return basis.record | {
        "plain": plain,
        "variants_used": len(basis.variants),
        "samples_fitted": int(basis.fitted.sum()),
        "samples_haploid": int(np.sum(solver.weights < 1)),
        "rounds": solver.rounds,
    }


def _for_everyone(
    run: Run,
    cohort: Cohort,
    basis: Basis,
    fits: dict[int, AdmixtureFit],
    information: np.ndarray,
    chosen: int,
    record: dict[str, Any],
) -> Ancestry:
    outside, kin = cohort.genotypes.take(basis.variants, ~basis.fitted), basis.kin
    with run.stage("project"):
        labelled = record.get("samples_labelled", 0)
        sources = [Sources.of(fit, information, labelled) for fit in fits.values()]
        others = project(outside, sources, kin[~basis.fitted], run.threads)
    uncalled = uncalled_samples(run, cohort.take(basis.variants))
    proportions = {}
    for (k, fit), projected in zip(fits.items(), others, strict=True):
        proportions[k] = table = np.empty((len(basis.fitted), k))
        table[basis.fitted], table[~basis.fitted] = fit.proportions, projected
        table[uncalled] = np.nan
    record = record | {"log_likelihood": fits[chosen].log_likelihood}
    samples = pd.DataFrame({"FITTED": basis.fitted.astype(int), "WEIGHT": 0.0, "KIN": kin})
    samples.loc[basis.fitted, "WEIGHT"] = information
    return Ancestry(chosen, proportions, samples, record, fits, basis.variants)


def uncalled_samples(run: Run, cohort: Cohort) -> np.ndarray:
    """Rows of the samples with no call at all. A few variants clear nearly all the others."""
    rows = np.arange(len(cohort.samples))
    for genotypes in cohort.genotypes.thinned(100), cohort.genotypes:
        if len(rows):
            missing = tally_samples(genotypes.take(samples=rows), run.threads)[1]
            rows = rows[missing == genotypes.n_variants]
    return rows


def _misfits(
    run: Run,
    x: StandardisedCalls,
    fits: dict[int, AdmixtureFit],
    fitted: np.ndarray,
    groupings: dict[str, Any],
) -> pd.DataFrame:
    rows, judge = [], partial(group_misfits, x.genotypes, fits=[*fits.values()])
    with run.stage("judge the fit"):
        for kind, groups in groupings.items():
            if groups is None:
                continue
            codes, names = pd.factorize(np.asarray(groups, object)[fitted])
            sizes = np.bincount(codes[codes >= 0], minlength=len(names))
            judged = np.argsort(-sizes, kind="stable")[:_MOST_JUDGED]
            judged = judged[sizes[judged] >= _FEWEST_JUDGED]
            masks = (codes == code for code in judged)
            for code, found in zip(judged, run.threads.map(judge, masks), strict=True):
                rows += [
                    (k, kind, names[code], sizes[code], misfit.drift, int(misfit.poor))
                    for k, misfit in zip(fits, found, strict=True)
                ]
    table = pd.DataFrame(rows, columns=["K", "KIND", "GROUP", "N", "DRIFT", "POOR"], dtype=object)
    table = table.astype({"K": int, "N": int, "DRIFT": float, "POOR": int})
    return table.sort_values("K", kind="stable", ignore_index=True)
