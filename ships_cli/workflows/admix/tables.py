"""The tables and matrices of `ships admix`."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ships_cli.admixture.diagnostics import gradients, source_fst
from ships_cli.io.genotypes.filesets import Cohort
from ships_cli.workflows.admix.fitting import Ancestry
from ships_cli.workflows.run import Run


@dataclass(frozen=True)
class AdmixResult:
    """`proportions` is OUT.admix.tsv, and the other tables are named as their files are."""

    k: int
    proportions: pd.DataFrame
    q: dict[int, np.ndarray]  # for each K, (samples, K)
    p: dict[int, np.ndarray]  # for each K, (variants, K): frequencies of A1. Not in a projection.
    samples: pd.DataFrame
    sources: pd.DataFrame
    variants: pd.DataFrame | None
    evidence: pd.DataFrame | None
    misfit: pd.DataFrame | None
    labels: pd.DataFrame | None


def matrix_suffix(k: int, ks: Collection[int], letter: str) -> str:
    return f".{k}.{letter}" if len(ks) > 1 else f".{letter}"


def admix_tables(cohort: Cohort, found: Ancestry, labels: np.ndarray | None) -> AdmixResult:
    ids, q = cohort.samples[["FID", "IID"]], found.proportions[found.k]
    samples, variants = ids.join(found.samples), None
    if found.clusters is not None:
        samples.insert(3, "CLUSTER", pd.Series(np.asarray(found.clusters), ids.index, object))
    if found.variants is not None:
        variants = cohort.variants[["CHR", "ID", "BP", "A1", "A2"]].iloc[found.variants]
    return AdmixResult(
        found.k,
        ids.assign(**{f"Q{i}": column for i, column in enumerate(q.round(6).T, 1)}),
        found.proportions,
        {k: fit.frequencies for k, fit in found.fits.items()},
        samples,
        _source_table(found, labels),
        None if variants is None else variants.reset_index(drop=True),
        _evidence_table(found),
        found.misfits,
        None if labels is None else ids.assign(LABEL=pd.Series(labels, ids.index, object)),
    )


def outcome_record(result: AdmixResult, found: Ancestry) -> dict[str, Any]:
    pairs = gradients(found.proportions[found.k]) if found.fits else []
    evidence = found.evidence
    return {
        "k": found.k,
        "ks": list(found.proportions),
        "supported_k": evidence.k if evidence and evidence.tells_k else None,
        "finest_k": evidence.finest_k if evidence else None,
        "source_names": result.sources["HIGHEST_IN"].tolist(),
        "cluster_order": [] if found.clusters is None else found.clusters.categories.tolist(),
        "gradients": [[f"Q{source + 1}" for source in pair] for pair in pairs],
    }


def write_tables(run: Run, result: AdmixResult) -> None:
    run.write_tables(replace(result, evidence=_with_all_digits(result.evidence)), "proportions")
    # Programs that read .Q files take no NA, so a sample with no calls has equal shares there.
    filled = {k: np.nan_to_num(q, nan=1 / k) for k, q in result.q.items()}
    for letter, matrices in ("Q", filled), ("P", result.p):
        for k, matrix in matrices.items():
            suffixes = {matrix_suffix(k, matrices, letter), *[f".{letter}"] * (k == result.k)}
            for suffix in sorted(suffixes):
                run.write(suffix, partial(np.savetxt, X=matrix, fmt="%.6f"))


def _with_all_digits(table: pd.DataFrame | None) -> pd.DataFrame | None:
    if table is None:
        return table
    return table.assign(LOG_LIKELIHOOD=table["LOG_LIKELIHOOD"].map("{:.2f}".format, "ignore"))


def _source_table(found: Ancestry, labels: np.ndarray | None) -> pd.DataFrame:
    q = pd.DataFrame(found.proportions[found.k])
    ids = np.array([f"Q{i + 1}" for i in range(found.k)], object)
    groups = labels if labels is not None else found.clusters
    names = found.names
    if names is None and groups is not None:
        means = q.groupby(np.asarray(groups, object)).mean().dropna()
        names = means.idxmax().tolist() if len(means) else None
    table = pd.DataFrame({"SOURCE": ids, "HIGHEST_IN": names}, dtype=object)
    table = table.assign(SHARE=q.mean().round(6), HIGHEST=q.max().round(6))
    if found.fits and found.k > 1:
        fst = source_fst(found.fits[found.k].frequencies) + np.diag(np.full(found.k, np.inf))
        table = table.assign(NEAREST=ids[fst.argmin(axis=1)], FST=fst.min(axis=1).round(6))
    return table


def _evidence_table(found: Ancestry) -> pd.DataFrame | None:
    """Row K has the component that a K-th source would add."""
    if not found.fits:
        return None
    table = pd.DataFrame({"K": [1]})
    if (evidence := found.evidence) is not None:
        order = evidence.order
        columns = {
            "SIGNAL": evidence.signal,
            "SE": evidence.error,
            "REPLICATION": evidence.replication,
        }
        table = pd.DataFrame({"K": np.arange(1, len(order) + 2)}).assign(
            **{name: np.append(np.nan, values[order].round(4)) for name, values in columns.items()},
            HOLDS=np.append(1, evidence.holds[order]),
            SUPPORTED=(np.arange(len(order) + 1) < evidence.k).astype(int),
        )
    fits = pd.DataFrame(
        {
            "K": list(found.fits),
            "LOG_LIKELIHOOD": [fit.log_likelihood for fit in found.fits.values()],
            "CONVERGED": [float(fit.converged) for fit in found.fits.values()],
        }
    )
    return table.merge(fits, how="outer" if evidence else "right")
