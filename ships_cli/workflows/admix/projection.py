"""Proportions of a cohort under the sources of a saved run."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ships_cli.admixture.solver import project_samples
from ships_cli.errors import InputError
from ships_cli.io.genotypes.filesets import Cohort
from ships_cli.io.paths import PathLike
from ships_cli.io.results.files import Saved, load_results
from ships_cli.workflows.admix.fitting import Ancestry, uncalled_samples
from ships_cli.workflows.admix.tables import matrix_suffix
from ships_cli.workflows.run import Run
from ships_cli.workflows.steps.matching import LEAST_SHARED, report_overlap, shared_variants
from ships_cli.workflows.steps.store import packed_cohort


@dataclass(frozen=True)
class Reference:
    saved: Saved
    variants: pd.DataFrame
    frequencies: dict[int, np.ndarray]  # for each K


def load_reference(run: Run, prefix: PathLike) -> Reference:
    saved = load_results(prefix, "admix")
    if not saved.has(".P"):
        raise InputError(
            f"{saved.path('.json')} is itself a projection. Give --project the run that it was "
            f"projected on, {saved.record['projected_on']}."
        )
    run.protect(saved.path(".tsv"), saved.path(".P"))
    ks = saved.record["ks"]
    frequencies = {k: np.loadtxt(saved.path(matrix_suffix(k, ks, "P")), ndmin=2) for k in ks}
    return Reference(saved, saved.table(".variants.tsv"), frequencies)


def project_cohort(run: Run, cohort: Cohort, reference: Reference) -> Ancestry:
    saved = reference.saved
    matches = shared_variants(run, reference.variants, cohort.variants)
    overlap = matches.counts | {"used": len(matches.new)}
    report_overlap(overlap, min(LEAST_SHARED, -(-len(reference.variants) // 2)))
    shared = [table[matches.reference] for table in reference.frequencies.values()]
    tables = [np.where(matches.swapped[:, None], 1 - table, table) for table in shared]
    cohort = packed_cohort(run, cohort.take(matches.new))
    with run.stage("project"):
        found = project_samples(cohort.genotypes, tables, run.threads)
    uncalled = uncalled_samples(run, cohort)
    for table in found:
        table[uncalled] = np.nan
    names = saved.record["source_names"]
    record = {
        "projected_on": str(saved.path("").absolute()),
        "overlap": overlap,
        "variants_used": len(matches.new),
    }
    proportions = dict(zip(reference.frequencies, found, strict=True))
    fitted = np.zeros(len(cohort.samples), bool)
    return Ancestry(saved.record["k"], proportions, fitted, record, names=names)
