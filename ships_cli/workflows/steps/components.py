"""The principal components of a cohort: the same ones for `pca`, `cluster`, `admix` and `assoc`."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ships_cli.algebra.kinship.relatives import Relatives, degree_for_components
from ships_cli.algebra.pca import (
    CLOSE_ENOUGH,
    PAIRWISE_RUN,
    USUAL_COUNT,
    Axes,
    corrected_scores,
    fit_axes,
    local_regions,
    pairwise_axes,
    raw_scores,
    solver_bytes,
)
from ships_cli.algebra.products import StandardisedCalls, standardise
from ships_cli.algebra.thinning import MOST_VARIANTS, thin_by_ld
from ships_cli.errors import InputError
from ships_cli.genotypes.map_order import Layout
from ships_cli.genotypes.runs import evenly
from ships_cli.genotypes.tallies import tally_samples
from ships_cli.genotypes.view import Genotypes
from ships_cli.io.genotypes.filesets import Cohort
from ships_cli.workflows.run import Run
from ships_cli.workflows.steps.store import packed_cohort

_MOST_READ = 8 * MOST_VARIANTS  # most of a sequenced genome's variants are rare
_FEWEST_FITTED = 10  # with fewer unrelated samples, the relatives are the cohort
_LEAST_CALLS = 0.5  # of the median sample's, to be fitted
# PLINK averages each pair over its shared calls, but advises filling in means above this size.
_MOST_PAIRWISE, _NEARLY_ALL_CALLED = 5000, 0.98
_REGION_ROUNDS = 3
_MOST_IN_REGIONS = 0.25  # of the variants. More is the rule, as in a cross, and no exception.


class TooLittleVariation(InputError):
    """There are no components."""


@dataclass(frozen=True)
class Components:
    scores: np.ndarray  # (samples, components); NaN for a sample with no calls
    axes: Axes  # eigenvalues, above_noise, and loadings for `variants`
    variants: np.ndarray  # rows of the cohort, in map order: thinned, and outside `regions`
    frequencies: np.ndarray  # of A1 at `variants`, among the fitted samples
    fitted: np.ndarray  # a mask of samples
    called: np.ndarray  # each sample's share of `variants` with a call
    regions: pd.DataFrame  # CHR BP1 BP2 NSNPS


def score_table(samples: pd.DataFrame, scores: np.ndarray) -> pd.DataFrame:
    return samples[["FID", "IID"]].assign(**component_columns(scores))


def component_columns(values: np.ndarray) -> dict[str, np.ndarray]:
    return {f"PC{k}": column for k, column in enumerate(values.T, 1)}


def principal_components(
    run: Run, cohort: Cohort, relatives: Relatives | None, count: int = USUAL_COUNT
) -> Components:
    """Fitted on unrelated, well-called samples and thinned autosomal variants (all variants, if
    there are no autosomes). Raises InputError if too little varies."""
    layout = _layout(cohort, _MOST_READ)
    genotypes = _packed(run, cohort, layout.rows, count)
    chromosomes = layout.codes
    with run.stage("thinning"):
        called = call_rates(run, genotypes.thinned(MOST_VARIANTS // 5))
        fitted = called >= _LEAST_CALLS * np.median(called)
        if relatives is not None:
            relatives = relatives.up_to(degree_for_components(len(fitted)))
        if relatives is not None and np.sum(fitted & relatives.unrelated) >= _FEWEST_FITTED:
            fitted &= relatives.unrelated
        x = _varying(standardise(genotypes.take(samples=fitted), run.threads, "binomial"))
        kept = thin_by_ld(x, chromosomes)
    with run.stage("components"):
        axes, kept, regions = _fit_without_regions(x, kept, layout.edges, count)
        x, genotypes = x.take(kept), genotypes.take(kept)
        scores, called = _scores(run, genotypes, x, axes, fitted, relatives)
    table = _region_table(regions, layout)
    return Components(scores, axes, layout.rows[kept], x.mean / 2, fitted, called, table)


def plain_components(run: Run, cohort: Cohort, count: int) -> Components:
    """On every sample and every autosomal variant."""
    layout = _layout(cohort, len(cohort.variants))
    genotypes, fitted = _packed(run, cohort, layout.rows, count), np.ones(len(cohort.samples), bool)
    with run.stage("components"):
        x = _varying(standardise(genotypes, run.threads, "binomial"))
        axes, n = fit_axes(x, count), len(fitted)
        scores, called = _scores(run, genotypes, x, axes, fitted, None)
        if n <= _MOST_PAIRWISE and called.min() < _NEARLY_ALL_CALLED:
            run.require_memory(16 * n * (n + PAIRWISE_RUN), "Leave out --plain.")
            axes, scores = pairwise_axes(x, axes, run.threads)
            scores[called == 0] = np.nan
    table = _region_table([], layout)
    return Components(scores, axes, layout.rows, x.mean / 2, fitted, called, table)


def call_rates(run: Run, genotypes: Genotypes) -> np.ndarray:
    return 1 - tally_samples(genotypes, run.threads)[1] / genotypes.n_variants


def _layout(cohort: Cohort, most: int) -> Layout:
    layout = Layout.of_autosomes(cohort.variants)
    if len(layout.rows) <= most:
        return layout
    return Layout.of(cohort.variants, layout.rows[evenly(len(layout.rows), most)])


def _packed(run: Run, cohort: Cohort, rows: np.ndarray, count: int) -> Genotypes:
    need = solver_bytes(len(rows), len(cohort.samples), count)
    run.require_memory(need, "Ask for fewer components, or use fewer variants.")
    return packed_cohort(run, cohort.take(rows), need).genotypes


def _varying(x: StandardisedCalls) -> StandardisedCalls:
    if x.shape[1] < 3 or np.count_nonzero(x.scale) < 2:
        raise TooLittleVariation(
            "Principal components need at least 3 samples and 2 variants that vary; there are "
            f"{x.shape[1]} and {np.count_nonzero(x.scale)}. Check the input and the filters."
        )
    return x


def _fit_without_regions(
    x: StandardisedCalls, kept: np.ndarray, edges: np.ndarray, count: int
) -> tuple[Axes, np.ndarray, list[slice]]:
    """Regions are runs of the rows of `x`, of which `kept` are in use."""
    regions: list[slice] = []
    axes = fit_axes(x.take(kept), tolerance=CLOSE_ENOUGH)
    untouched = axes, kept, regions.copy()
    for _ in range(_REGION_ROUNDS):
        found = local_regions(axes.loadings[:, axes.above_noise], np.searchsorted(kept, edges))
        outside = np.ones(len(kept), bool)
        for region in filter(None, found):
            regions.append(slice(kept[region.start], kept[region.stop - 1] + 1))
            outside[region] = False
        if outside.all():
            break
        if outside.sum() < (1 - _MOST_IN_REGIONS) * len(untouched[1]):
            axes, kept, regions = untouched
            break
        kept = kept[outside]
        axes = fit_axes(x.take(kept), tolerance=CLOSE_ENOUGH)
    axes = fit_axes(x.take(kept), count) if count > USUAL_COUNT else axes.first(count)
    return axes, kept, regions


def _scores(
    run: Run,
    everyone: Genotypes,
    x: StandardisedCalls,
    axes: Axes,
    fitted: np.ndarray,
    relatives: Relatives | None,
) -> tuple[np.ndarray, np.ndarray]:
    """`x` has the fitted samples, and `everyone` the same variants for all."""
    if not fitted.all():
        x = replace(standardise(everyone, run.threads), mean=x.mean, scale=x.scale)
    raw = raw_scores(x, axes.loadings, x.shape[0])
    called = call_rates(run, everyone) if x.counts[:, 3].any() else np.ones(len(raw))
    kin, usual = raw * fitted[:, None], called[fitted].mean()
    if relatives is not None:
        # Two samples are alike only where both are called; one is like itself wherever it is.
        ends, shares = (
            (relatives.first, relatives.second),
            usual * 2 * relatives.kinship.clip(0, 0.5),
        )
        for sample, other in (ends, ends[::-1]):
            pulled = fitted[other] & ~fitted[sample]
            np.add.at(kin, sample[pulled], shares[pulled, None] * raw[other[pulled]])
    return corrected_scores(raw, axes.shrinkage, called[:, None] / usual, kin), called


def _region_table(regions: list[slice], layout: Layout) -> pd.DataFrame:
    merged: list[list[int]] = []
    for region in sorted(regions, key=lambda region: region.start):
        if merged and region.start < merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], region.stop)
        else:
            merged.append([region.start, region.stop])
    starts, stops = np.array(merged, int).reshape(-1, 2).T
    names = layout.names[np.searchsorted(layout.edges, starts, "right") - 1]
    ends = {"BP1": layout.positions[starts], "BP2": layout.positions[stops - 1]}
    return pd.DataFrame({"CHR": pd.Series(names, dtype=object), **ends, "NSNPS": stops - starts})
