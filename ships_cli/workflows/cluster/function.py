"""`ships cluster`: which populations are in a cohort."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Unpack

import numpy as np
import pandas as pd

from ships_cli.errors import InputError
from ships_cli.genotypes.view import Genotypes
from ships_cli.io.genotypes.filesets import GenotypeInput
from ships_cli.io.matrices.samples import SampleMatrix, id_file, read_sample_matrix
from ships_cli.io.paths import PathLike, TableInput
from ships_cli.io.tables.side_tables import read_sample_list
from ships_cli.population.bootstrap import bootstrap_bytes, bootstrap_clusters
from ships_cli.population.clustering import ClusterSettings
from ships_cli.population.compare import compare_labels
from ships_cli.population.matrices import block
from ships_cli.population.summary import (
    measure_diversity,
    nearest_clusters,
    principal_coordinates,
    representatives,
)
from ships_cli.population.tree import cluster_names
from ships_cli.workflows.cluster.tables import (
    CLUSTER_DETAILS,
    ClusterResult,
    Samples,
    newick,
    partition_tables,
)
from ships_cli.workflows.cluster.words import closing_words, findings
from ships_cli.workflows.options import Filters, Shared, split_options
from ships_cli.workflows.run import Run, log, start_run
from ships_cli.workflows.steps.cohort import read_cohort, without_sex_chromosomes
from ships_cli.workflows.steps.filters import recorded_filters
from ships_cli.workflows.steps.labels import read_labels
from ships_cli.workflows.steps.populations import PopulationFit, Route, fit_genotypes, fit_matrix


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
    **shared: Unpack[Shared],
) -> ClusterResult:
    """Find populations, with the options of `ships cluster`. Without `out` nothing is written."""
    has_genotypes = isinstance(genotypes, np.ndarray) or bool(genotypes)
    if has_genotypes == (similarity is not None):
        raise InputError("Give genotypes (--bfile, --vcf, ...) or --similarity: one of the two.")
    if bootstrap is not None and (bootstrap < 1 or not has_genotypes):
        raise InputError("--bootstrap resamples the genome: it needs genotypes, and 1 or more.")
    way = Route(route, landmarks)
    filters, resources = split_options(shared)
    with start_run("clusters", out, resources) as run:
        settings = ClusterSettings(method, k, max_k, null_sets, run.seed)
        records: list[Mapping[str, object]] = [{"method": method}]
        run.protect(labels)
        if similarity is None:
            assert genotypes is not None
            whole, source = read_cohort(run, genotypes, filters)
            cohort, autosomes = without_sex_chromosomes(whole)
            records += [source, autosomes]
            ids = cohort.samples[["FID", "IID"]]
        else:
            cohort, (matrix, matrix_source) = None, _read_matrix(run, similarity, filters, way)
            records.append(matrix_source)
            ids = matrix.samples[["FID", "IID"]]
        known = None if labels is None else read_labels(labels, ids, label_name)
        if cohort and bootstrap and not way.uses_landmarks(len(ids), method):
            _check_bootstrap_fits(run, cohort.genotypes)

        fit = (
            fit_genotypes(run, cohort, settings, way)
            if cohort
            else fit_matrix(run, matrix, settings)
        )
        samples = Samples(ids, fit.placed)
        with run.stage("summary"):
            result = _tabulate(run, samples, fit)
            if cohort:
                used = _add_diversity(run, result, cohort.genotypes.take(samples=fit.placed), fit)
                records.append({"variants_summarised": used})
        if cohort and bootstrap:
            _add_support(run, result, cohort.genotypes, samples, fit, settings, bootstrap)
            records.append({"bootstrap": bootstrap})
        if known is not None:
            comparison = compare_labels(known, result.clusters["CLUSTER"].to_numpy())
            table = ids.assign(LABEL=pd.Series(known, dtype=object))
            result = replace(result, labels=table, comparison=comparison)
            records.append({"ari": comparison.ari})
        result.write(run)
        found = findings(fit.clustering, cohort)
        run.describe(*records, fit.record, {"k": result.k}, found)
        for line in closing_words(result, fit.clustering, settings, found):
            log.info("%s", line)
    return result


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
                9 * n * n, "Give the genotypes instead, or raise --memory."
            ),
        )
    kept = np.ones(len(matrix.samples), bool)
    for name, listed in filters.items():
        kept &= read_sample_list(listed, matrix.samples) == (name == "keep")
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


def _tabulate(run: Run, samples: Samples, fit: PopulationFit) -> ClusterResult:
    found = fit.clustering
    tables = partition_tables(samples, found.tree, found.k)
    tables["summary"][list(CLUSTER_DETAILS)] = np.nan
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
    axes = fit.coordinates
    if axes is None:
        axes = principal_coordinates(fit.similarity, found.tree.leaf_of, run.threads)
    return ClusterResult(
        **tables,
        gap=found.gap.table(found.k).assign(**found.evidence),
        pcs=samples.table({f"PC{i}": axis.round(6) + 0.0 for i, axis in enumerate(axes.T, 1)}),
        heatmap=heatmap,
        labels=None,
        newick=newick(found.tree, found.k),
        comparison=None,
    )


def _add_diversity(
    run: Run, result: ClusterResult, genotypes: Genotypes, fit: PopulationFit
) -> int:
    """Returns the number of variants that it rests on."""
    diversity = measure_diversity(genotypes, fit.clustering.labels, run.threads)
    nearest, fst = nearest_clusters(diversity.fst)
    details = diversity.missing, diversity.heterozygosity, cluster_names(nearest), fst
    for name, values in zip(CLUSTER_DETAILS, details, strict=True):
        result.summary[name] = values
    return diversity.n_variants


def _check_bootstrap_fits(run: Run, genotypes: Genotypes) -> None:
    need = bootstrap_bytes(genotypes.n_samples, genotypes.n_variants, run.threads.count)
    run.require_memory(need, "With --route landmarks, --bootstrap needs only the landmarks.")


def _add_support(
    run: Run,
    result: ClusterResult,
    genotypes: Genotypes,
    samples: Samples,
    fit: PopulationFit,
    settings: ClusterSettings,
    replicates: int,
) -> None:
    found = fit.clustering
    counted = np.ones(genotypes.n_variants, bool)
    for region in found.discounted:
        counted[region] = False
    genotypes = genotypes.take(counted, np.flatnonzero(fit.placed)[fit.reference])
    _check_bootstrap_fits(run, genotypes)
    with run.stage("bootstrap"):
        support = bootstrap_clusters(
            genotypes,
            found.labels[fit.reference],
            settings,
            replicates,
            run.threads,
            run.workers,
            partial(run.progress, "Bootstrap"),
        )
    stability = np.full(len(found.margin), np.nan)
    stability[fit.reference] = support.stability
    result.clusters["SUPPORT"] = samples.table({"SUPPORT": stability})["SUPPORT"]
    result.summary["BP"], result.summary["AU"] = support.bp, support.au.round(4)
