"""Proportions of a cohort under the sources of a saved run."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ships_cli.admixture.projection import Sources, project
from ships_cli.admixture.solver import AdmixtureFit
from ships_cli.io.genotypes.filesets import Cohort
from ships_cli.io.paths import PathLike
from ships_cli.io.results.files import Saved
from ships_cli.workflows.admix.fitting import Ancestry, uncalled_samples
from ships_cli.workflows.admix.tables import matrix_suffix
from ships_cli.workflows.run import Run
from ships_cli.workflows.steps.matching import load_fit, variants_to_project
from ships_cli.workflows.steps.store import packed_cohort

_SAME_SAMPLE = 0.05  # how near its saved proportions a namesake must come


@dataclass(frozen=True)
class Reference:
    saved: Saved
    variants: pd.DataFrame
    samples: pd.DataFrame  # IID, KIN and the saved proportions
    sources: dict[int, Sources]  # for each K


def load_reference(run: Run, prefix: PathLike) -> Reference:
    saved = load_fit(prefix, "admix")
    run.protect(saved.path(".tsv"), saved.path(".P"))
    # Results saved without these two columns weighed alike, and were projected as if fitted.
    samples = saved.table(".samples.tsv")
    samples = samples.assign(WEIGHT=samples.get("WEIGHT", 1.0), KIN=samples.get("KIN", 1.0))
    fitted, ks = samples["FITTED"].to_numpy(bool), saved.record["ks"]

    def sources(k: int) -> Sources:
        q, p = (np.loadtxt(saved.path(matrix_suffix(k, ks, name)), ndmin=2) for name in "QP")
        information = samples["WEIGHT"].to_numpy()[fitted]
        labelled = saved.record.get("samples_labelled", 0)
        return Sources.of(AdmixtureFit(q[fitted], p), information, labelled)

    known = samples[["IID", "KIN"]].join(saved.table(".tsv").iloc[:, 2:])
    return Reference(saved, saved.table(".variants.tsv"), known, {k: sources(k) for k in ks})


def project_cohort(run: Run, cohort: Cohort, reference: Reference) -> Ancestry:
    saved = reference.saved
    matches, overlap = variants_to_project(run, reference.variants, cohort.variants)
    sources = {
        k: one.take(matches.reference, matches.swapped) for k, one in reference.sources.items()
    }
    cohort = packed_cohort(run, cohort.take(matches.new))
    with run.stage("project"):
        kin = _kin_of_namesakes(run, cohort, reference.samples, sources[saved.record["k"]])
        found = project(cohort.genotypes, [*sources.values()], kin, run.threads)
    uncalled = uncalled_samples(run, cohort)
    for table in found:
        table[uncalled] = np.nan
    names = saved.record["source_names"]
    record = {
        "projected_on": str(saved.path("").absolute()),
        "overlap": overlap,
        "variants_used": len(matches.new),
    }
    proportions = dict(zip(sources, found, strict=True))
    samples = pd.DataFrame({"FITTED": np.zeros(len(kin), int)})
    return Ancestry(saved.record["k"], proportions, samples, record, names=names)


def _kin_of_namesakes(
    run: Run, cohort: Cohort, known: pd.DataFrame, sources: Sources
) -> np.ndarray:
    """The saved KIN of samples that have the IID and the proportions of a saved one; else 0."""
    earlier = cohort.samples[["IID"]].merge(known.drop_duplicates("IID", keep=False), how="left")
    kin = earlier["KIN"].fillna(0).to_numpy(float, copy=True)
    rows = np.flatnonzero(kin)
    namesakes, saved = cohort.genotypes.take(samples=rows), earlier.iloc[rows, 2:].to_numpy(float)
    as_same, as_stranger = (
        abs(project(namesakes, [sources], guess, run.threads)[0] - saved).max(axis=1)
        for guess in (kin[rows], np.zeros(len(rows)))
    )
    kin[rows] *= as_same <= np.minimum(as_stranger, _SAME_SAMPLE)
    return kin
