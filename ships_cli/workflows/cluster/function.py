"""`ships cluster`: which populations are in a cohort."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Unpack

import numpy as np
import pandas as pd

from ships_cli.algebra.kinship.relatives import Relatives
from ships_cli.errors import InputError
from ships_cli.genotypes.map_order import is_autosomal
from ships_cli.genotypes.view import Genotypes
from ships_cli.io.genotypes.filesets import Cohort, GenotypeInput
from ships_cli.io.matrices.samples import SampleMatrix, id_file, read_sample_matrix
from ships_cli.io.paths import PathLike, TableInput
from ships_cli.io.tables.side_tables import read_sample_list
from ships_cli.population.bootstrap import bootstrap_bytes, bootstrap_clusters
from ships_cli.population.calibrated.populations import outside
from ships_cli.population.calibrated.relatives import ClosePairs
from ships_cli.population.clustering import ClusterSettings
from ships_cli.population.compare import compare_labels
from ships_cli.population.matrices import block
from ships_cli.population.summary import (
    N_COMPONENTS,
    measure_diversity,
    nearest_clusters,
    principal_coordinates,
    representatives,
)
from ships_cli.population.tree import cluster_names
from ships_cli.workflows.cluster.findings import cluster_kinds, discounted_table, findings
from ships_cli.workflows.cluster.tables import (
    CLUSTER_DETAILS,
    ClusterResult,
    Samples,
    add_levels,
    newick,
    partition_tables,
)
from ships_cli.workflows.cluster.words import closing_words, what_cannot_be_told
from ships_cli.workflows.options import Filters, Shared, split_options
from ships_cli.workflows.run import Run, log, start_run
from ships_cli.workflows.steps.cohort import AutosomeRecord, read_cohort, without_sex_chromosomes
from ships_cli.workflows.steps.components import (
    TooLittleVariation,
    component_columns,
    principal_components,
)
from ships_cli.workflows.steps.filters import recorded_filters
from ships_cli.workflows.steps.labels import read_labels
from ships_cli.workflows.steps.populations import (
    PopulationFit,
    Route,
    check_route,
    close_pairs,
    fit_genotypes,
    fit_matrix,
    matrix_bytes,
)
from ships_cli.workflows.steps.relatives import find_relatives
from ships_cli.workflows.steps.store import packed_cohort


def cluster(
    genotypes: GenotypeInput | None = None,
    out: PathLike | None = None,
    *,
    similarity: PathLike | None = None,
    method: str = "calibrated",
    k: int | None = None,
    max_k: int | None = None,
    null_sets: int = 20,
    route: str = "auto",
    landmarks: int | None = None,
    labels: TableInput | None = None,
    label_name: str | None = None,
    bootstrap: int | None = None,
    kinship: PathLike | None = None,
    **shared: Unpack[Shared],
) -> ClusterResult:
    """Find populations, with the options of `ships cluster`. Without `out` nothing is written."""
    has_genotypes = isinstance(genotypes, np.ndarray) or bool(genotypes)
    if has_genotypes == (similarity is not None):
        raise InputError("Give genotypes (--bfile, --vcf, ...) or --similarity: one of the two.")
    if bootstrap is not None and (bootstrap < 1 or not has_genotypes):
        raise InputError("--bootstrap resamples the genome: it needs genotypes, and 1 or more.")
    if kinship is not None and not has_genotypes:
        raise InputError("--kinship needs genotypes. Leave it out, or give --bfile instead.")
    way = Route(route, landmarks)
    filters, resources = split_options(shared)
    with start_run("clusters", out, resources) as run:
        settings = ClusterSettings(method, k, max_k, null_sets, run.seed)
        records: list[Mapping[str, object]] = [{"method": method}]
        run.protect(labels)
        if similarity is None:
            assert genotypes is not None
            whole, source = read_cohort(run, genotypes, filters)
            cohort, autosomes = _clustered_chromosomes(whole, filters)
            records += [source, autosomes]
            ids = cohort.samples[["FID", "IID"]]
        else:
            cohort, (matrix, matrix_source) = None, _read_matrix(run, similarity, filters, way)
            records.append(matrix_source)
            ids = matrix.samples[["FID", "IID"]]
        known = None if labels is None else read_labels(labels, ids, label_name)
        if cohort:
            need = check_route(run, cohort, settings, way)
            if bootstrap and not way.uses_landmarks(len(ids), method):
                _check_bootstrap_fits(run, cohort.genotypes)
            cohort = packed_cohort(run, cohort, need)
            relatives, related = find_relatives(run, cohort, kinship)
            axes = np.zeros((len(ids), N_COMPONENTS))
            components = partial(_fill_components, axes, cohort, relatives)
            fit = fit_genotypes(run, cohort, relatives, settings, way, components)
            result = _tabulate(Samples(ids, fit.placed), fit, axes[fit.placed], relatives)
            result = replace(result, discounted=discounted_table(fit, cohort.variants))
            pairs: ClosePairs | None = close_pairs(relatives).among(fit.placed)
            records += [related, _add_diversity(run, result, cohort.genotypes, fit)]
            if bootstrap:
                _add_support(run, result, cohort, fit, settings, bootstrap)
                records.append({"bootstrap": bootstrap})
        else:
            fit = fit_matrix(run, matrix, settings)
            axes = principal_coordinates(fit.similarity, run.threads)
            result = _tabulate(Samples(ids, fit.placed), fit, axes, None)
            pairs = fit.clustering.pairs
        if pairs and method != "paper":
            _flag_relatives(result, pairs, fit.placed)
        add_levels(result, fit.clustering.counts)
        if known is not None:
            result = _compared(result, known)
            assert result.level_ari is not None
            records.append({"ari": result.level_ari["CLUSTER"], "level_ari": result.level_ari})
        result.write(run)
        found = findings(fit.clustering, result.discounted)
        run.describe(*records, fit.record, {"k": result.k}, found)
        for line in closing_words(result, fit.clustering, settings, found):
            log.info("%s", line)
        undivided = cohort is None and fit.clustering.counts.fine == 1
        if method != "paper" and not undivided and (doubt := what_cannot_be_told(cohort)):
            log.info("%s", doubt)
    return result


def _clustered_chromosomes(cohort: Cohort, filters: Filters) -> tuple[Cohort, AutosomeRecord]:
    """Sex chromosomes and MT count only where --chr asks for nothing else."""
    if filters.get("chr") and not is_autosomal(cohort.variants).any():
        return cohort, AutosomeRecord(variants_used=len(cohort.variants), variants_left_out={})
    return without_sex_chromosomes(cohort)


def _fill_components(axes: np.ndarray, cohort: Cohort, relatives: Relatives, run: Run) -> None:
    """The columns of `axes` become those of `ships pca`, as far as the data has any."""
    with suppress(TooLittleVariation):
        scores = principal_components(run, cohort, relatives, N_COMPONENTS).scores
        axes[:, : scores.shape[1]] = scores


def _compared(result: ClusterResult, known: np.ndarray) -> ClusterResult:
    levels = {
        level: compare_labels(known, result.clusters[level].to_numpy())
        for level in ("BROAD", "CLUSTER", "FINE")
    }
    return replace(
        result,
        labels=result.clusters[["FID", "IID"]].assign(LABEL=pd.Series(known, dtype=object)),
        comparison=levels["CLUSTER"],
        level_ari={level: comparison.ari for level, comparison in levels.items()},
    )


def _read_matrix(
    run: Run, path: PathLike, given: Filters, route: Route
) -> tuple[SampleMatrix, dict[str, object]]:
    filters = recorded_filters(given)
    needless = sorted(filters.keys() - {"keep", "remove"}) + ["route"] * (route.name == "landmarks")
    if needless:
        option = needless[0].replace("_", "-")
        raise InputError(f"--{option} needs genotypes. Leave it out, or give --bfile instead.")
    run.protect(path, id_file(path), *filters.values())
    with run.stage("read matrix"):
        matrix = read_sample_matrix(
            path,
            lambda n: run.require_memory(
                matrix_bytes(n), "Give the genotypes instead, or raise --memory."
            ),
        )
    kept = np.ones(len(matrix.samples), bool)
    for name, listed in filters.items():
        kept &= read_sample_list(listed, matrix.samples, name) == (name == "keep")
        if not kept.any():
            raise InputError(f"No samples are left after --{name}. Check the list.")
    counts = {
        "matrix": os.fspath(path),
        "samples_read": len(kept),
        "samples_kept": int(kept.sum()),
    }
    record: dict[str, object] = {"filters": filters, "counts": counts}
    if kept.all():
        return matrix, record
    values = block(matrix.values, np.flatnonzero(kept), run.threads)
    return replace(
        matrix, values=values, samples=matrix.samples[kept].reset_index(drop=True)
    ), record


def _tabulate(
    samples: Samples, fit: PopulationFit, axes: np.ndarray, relatives: Relatives | None
) -> ClusterResult:
    found = fit.clustering
    tables = partition_tables(samples, found.tree, found.tree.partitions(), found.k)
    tables["summary"][list(CLUSTER_DETAILS)] = np.nan
    tables["summary"]["KIND"] = cluster_kinds(fit, relatives)
    labels = found.labels
    tables["clusters"] = samples.table(
        {
            "CLUSTER": cluster_names(labels),
            "RUNNER_UP": cluster_names(found.runner_up),
            "MARGIN": found.margin.round(4),
            # Not NA: a tool that reads every column as a covariate would drop the sample.
            "FLAG": np.where(pd.isna(found.flag), "ok", found.flag),
        }
    )
    in_order = replace(found.tree, leaf_of=found.tree.leaf_of[fit.reference]).leaf_order()
    sketch = representatives(found.tree.leaf_of[fit.reference], in_order)
    shown = fit.reference[sketch]
    rows = np.flatnonzero(fit.placed)[shown] + 1
    heatmap = pd.DataFrame(
        block(fit.similarity, sketch).astype(float).round(5), columns=rows.astype(str)
    )
    heatmap.insert(0, "CLUSTER", cluster_names(labels[shown]))
    heatmap.insert(1, "ROW", rows)
    return ClusterResult(
        **tables,
        gap=found.gap.table(found.k).assign(**found.evidence),
        pcs=samples.table(component_columns(axes)),
        heatmap=heatmap,
        labels=None,
        newick=newick(found.tree, labels),
        comparison=None,
    )


def _flag_relatives(result: ClusterResult, pairs: ClosePairs, placed: np.ndarray) -> None:
    rows = np.flatnonzero(placed)
    result.clusters.loc[rows[pairs.partners(len(rows)) > 0], "FLAG"] = "relative"


def _add_diversity(
    run: Run, result: ClusterResult, genotypes: Genotypes, fit: PopulationFit
) -> dict[str, int]:
    with run.stage("summary"):
        genotypes = genotypes.take(samples=fit.placed)
        diversity = measure_diversity(genotypes, fit.clustering.labels, run.threads)
    nearest, fst = nearest_clusters(diversity.fst)
    summary = result.summary
    summary["MISSING"], summary["HET"] = diversity.missing, diversity.heterozygosity
    summary["NEAREST"], summary["FST"] = cluster_names(nearest), fst
    summary.loc[diversity.biparental & (summary["KIND"] != "clone"), "KIND"] = "family"
    return {"variants_summarised": diversity.n_variants}


def _check_bootstrap_fits(run: Run, genotypes: Genotypes) -> None:
    need = bootstrap_bytes(genotypes.n_samples, genotypes.n_variants, run.threads.count)
    run.require_memory(need, "With --route landmarks, --bootstrap needs only the landmarks.")


def _add_support(
    run: Run,
    result: ClusterResult,
    cohort: Cohort,
    fit: PopulationFit,
    settings: ClusterSettings,
    replicates: int,
) -> None:
    found = fit.clustering
    assert fit.pairs is not None
    resampled = np.isin(np.arange(len(fit.placed)), np.flatnonzero(fit.placed)[fit.reference])
    counted = fit.variants[outside(found.artefacts, len(fit.variants))]
    genotypes = cohort.genotypes.take(counted, resampled)
    _check_bootstrap_fits(run, genotypes)
    with run.stage("bootstrap"):
        support = bootstrap_clusters(
            genotypes,
            pd.factorize(cohort.variants["CHR"].to_numpy()[counted])[0],
            fit.pairs.among(resampled[fit.placed]),
            found.labels[fit.reference],
            settings,
            replicates,
            run.threads,
            run.workers,
            partial(run.progress, "Bootstrap"),
        )
    result.clusters["SUPPORT"] = pd.Series(support.stability, np.flatnonzero(resampled))
    result.summary["BP"], result.summary["AU"] = support.bp, support.au.round(4)
