"""Place a cohort on the components of a saved run."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ships_cli.algebra.pca import corrected_scores, raw_scores, share_in_fit
from ships_cli.algebra.products import standardise
from ships_cli.errors import InputError
from ships_cli.io.genotypes.filesets import Cohort
from ships_cli.io.paths import PathLike
from ships_cli.io.results.files import Saved
from ships_cli.workflows.pca.reference_relatives import Across, relatives_across
from ships_cli.workflows.pca.tables import PcaResult, sample_table
from ships_cli.workflows.pca.words import say_uncalled
from ships_cli.workflows.run import Run, log
from ships_cli.workflows.steps.components import call_rates, score_table
from ships_cli.workflows.steps.matching import load_fit, variants_to_project
from ships_cli.workflows.steps.saved_genotypes import saved_place
from ships_cli.workflows.steps.store import packed_cohort

_HARMLESS = 0.98  # a shrinkage that puts even a duplicate only 2% too far out


@dataclass(frozen=True)
class Reference:
    saved: Saved
    tables: PcaResult  # with the eigenvalues of the components asked for


def load_reference(run: Run, prefix: PathLike, count: int | None) -> Reference:
    saved = load_fit(prefix, "pca")
    names = (".tsv", ".samples.tsv", ".eigenvalues.tsv", ".loadings.tsv")
    run.protect(*map(saved.path, names))
    tables = PcaResult(*map(saved.table, names))
    if count is not None and count > len(tables.eigenvalues):
        raise InputError(
            f"{saved.path('.json')} has {len(tables.eigenvalues)} components, fewer than --pcs "
            f"{count}. Fit the reference again with that option."
        )
    return Reference(saved, replace(tables, eigenvalues=tables.eigenvalues[:count]))


def projected_tables(
    run: Run, cohort: Cohort, reference: Reference
) -> tuple[PcaResult, dict[str, Any]]:
    saved = reference.tables
    record = {name: reference.saved.record[name] for name in ("noise_limit", "fitted_call_rate")}
    record["projected_on"] = str(reference.saved.path("").absolute())
    assert saved.loadings is not None
    matches, overlap = variants_to_project(run, saved.loadings, cohort.variants)

    names = [f"PC{k}" for k in saved.eigenvalues["PC"]]
    shared = saved.loadings.iloc[matches.reference]
    frequency, loadings = shared["FREQ"].to_numpy(), shared[names].to_numpy()
    deviation = np.sqrt(2 * frequency * (1 - frequency))
    genotypes = packed_cohort(run, cohort.take(matches.new)).genotypes
    with run.stage("components"):
        x = replace(
            standardise(genotypes, run.threads),
            mean=2 * np.where(matches.swapped, 1 - frequency, frequency),
            scale=np.where(matches.swapped, -1, 1) / np.where(deviation, deviation, np.inf),
        )
        raw, called = raw_scores(x, loadings, len(saved.loadings)), call_rates(run, genotypes)
    seen = called[:, None] * np.square(loadings).sum(axis=0) / record["fitted_call_rate"]
    known = saved.pcs[["FID", "IID", *names]]
    shrinkage = saved.eigenvalues["SHRINKAGE"].to_numpy()
    across = relatives_across(run, cohort, reference.saved, saved.samples)
    earlier, kin = _known_scores(cohort, reference, known, across)
    relatives = np.nan if across is None else np.bincount(across.new, minlength=len(raw))
    kin += earlier * share_in_fit(raw, shrinkage, seen, earlier)[:, None]
    samples = sample_table(cohort, np.zeros(len(raw)), called * len(shared) / len(saved.loadings))
    result = PcaResult(
        score_table(cohort.samples, corrected_scores(raw, shrinkage, seen, kin)),
        samples.assign(RELATIVES=relatives),
        saved.eigenvalues,
        reference=known,
    )
    log.info(
        "Placed %d samples on %d components of %s, from %.0f%% of its variants.",
        *(len(raw), len(names), record["projected_on"], 100 * len(shared) / len(saved.loadings)),
    )
    say_uncalled(result)
    return result, record | {"overlap": overlap}


def _known_scores(
    cohort: Cohort, reference: Reference, known: pd.DataFrame, across: Across | None
) -> tuple[np.ndarray, np.ndarray]:
    """The saved scores of the sample that each may be, and those of its other relatives as in
    `corrected_scores`. Without the reference's genotypes, only the same IID tells."""
    if across is None:
        _warn_of_unseen_relatives(reference)
        by_name = known.drop(columns="FID").drop_duplicates("IID", keep=False)
        found = cohort.samples[["IID"]].merge(by_name, how="left").iloc[:, 1:]
        return found.fillna(0).to_numpy(float), np.zeros(found.shape)
    scores = known.iloc[across.reference, 2:].to_numpy(float)
    earlier, kin = np.zeros((2, len(cohort.samples), scores.shape[1]))
    shares = 2 * across.kinship.clip(0, 0.5) * reference.saved.record["fitted_call_rate"]
    np.add.at(kin, across.new, shares[:, None] * scores)
    same = across.new[across.duplicate]
    earlier[same], kin[same] = scores[across.duplicate], 0
    return earlier, kin


def _warn_of_unseen_relatives(reference: Reference) -> None:
    table = reference.tables.eigenvalues
    weak = table["PC"][table["SHRINKAGE"] < _HARMLESS]
    if len(weak):
        log.warning(
            "The reference's genotypes are not at %s, so this run cannot tell who is related to "
            "it. Any who are lie too far out from PC%d on.",
            saved_place(reference.saved),
            weak.iloc[0],
        )
