"""What kind of groups a clustering has found, and which variants it left out."""

from collections.abc import Iterator
from typing import NotRequired, TypedDict

import numpy as np
import pandas as pd

from ships_cli.algebra.kinship.relatives import Relatives
from ships_cli.population.calibrated.relatives import ClosePairs
from ships_cli.population.calibrated.thresholds import SMALLEST
from ships_cli.population.clustering import Clustering
from ships_cli.workflows.steps.populations import PopulationFit, close_pairs

_AMBIGUOUS = ["AT", "TA", "CG", "GC"]
_CAUSE_WORDS = {
    "linked": "variants that are inherited together, as in an inversion or on a sex chromosome",
    "sex": "variants that look sex-linked",
    "strand": "A/T and C/G variants that look to be on opposite strands in merged batches",
    "missing": "variants whose missing calls follow a batch",
}


class Findings(TypedDict):
    levels: dict[str, int]  # as estimated, whatever --k asked for
    clines: list[str]
    continuum: bool  # there is structure, but no gap anywhere
    discounted: NotRequired[list[str]]


def findings(found: Clustering, discounted: pd.DataFrame | None) -> Findings:
    continuum = False
    if found.counts.fine == 1 and len(found.evidence.get("EVIDENCE", ())) > 1:
        first = {name: column[1] for name, column in found.evidence.items()}
        continuum = bool(
            first["EVIDENCE"] > first["EVIDENCE_NEEDED"]
            and first["SEPARATION"] <= first["SEPARATION_NEEDED"]
            and first["SMALLER_N"] >= SMALLEST
        )
    clines = [f"C{a + 1}/C{b + 1}" for a, b in found.clines]
    record = Findings(levels=found.estimated._asdict(), clines=clines, continuum=continuum)
    if discounted is not None:
        record["discounted"] = list(_described(discounted))
    return record


def cluster_kinds(fit: PopulationFit, relatives: Relatives | None) -> np.ndarray:
    """For each cluster: `clone` or `family` if most of its pairs are that close; else `cline` if
    no gap parts it from another; else `population`."""
    found = fit.clustering
    labels, size = found.labels, np.bincount(found.labels)

    def holds_mostly(pairs: ClosePairs) -> np.ndarray:
        first, second = (labels[end] for end in pairs)
        return np.bincount(first[first == second], minlength=len(size)) > size * (size - 1) / 4

    kinds = np.full(len(size), "population", object)
    kinds[np.ravel(found.clines).astype(int)] = "cline"
    if relatives is not None and fit.pairs is not None:
        kinds[holds_mostly(fit.pairs)] = "family"
        kinds[holds_mostly(close_pairs(relatives, degree=0).among(fit.placed))] = "clone"
    return kinds


def discounted_table(fit: PopulationFit, variants: pd.DataFrame) -> pd.DataFrame | None:
    """ID CHR BP CAUSE REGION, for the variants that made a false split."""
    parts = []
    for cause, some in fit.clustering.artefacts:
        part = variants.iloc[fit.variants[some]]
        name: str = "linked" if cause == "region" and not part["BP"].any() else cause
        if (part["A1"] + part["A2"]).str.upper().isin(_AMBIGUOUS).mean() > 0.5:
            name = "strand" if name in ("linked", "sex") else name
        parts.append(part[["ID", "CHR", "BP"]].assign(CAUSE=name, LAST=part["BP"].max()))
    if not parts:
        return None
    table = pd.concat(parts).drop_duplicates(["ID", "CHR", "BP"]).sort_index()
    table["REGION"] = _regions(table[table["CAUSE"] == "region"])
    return table.drop(columns="LAST").reset_index(drop=True)


def _regions(rows: pd.DataFrame) -> pd.Series:
    """CHR:FIRST-LAST for each row. A run that was found within or around another joins it."""
    rows = rows.sort_values(["CHR", "BP"])
    reach = rows.groupby("CHR")["LAST"].cummax().groupby(rows["CHR"]).shift()
    ends = rows["BP"].groupby((~(rows["BP"] <= reach)).cumsum())
    first, last = (ends.transform(end).astype(str) for end in ("min", "max"))
    return (rows["CHR"].astype(str) + ":" + first + "-" + last).astype(object)


def _described(discounted: pd.DataFrame) -> Iterator[str]:
    """Regions as CHR:FIRST-LAST; scattered variants by their number and cause."""
    yield from discounted["REGION"].dropna().unique()
    for cause, count in discounted["CAUSE"].value_counts().drop("region", errors="ignore").items():
        yield f"{count} {_CAUSE_WORDS[cause]}"
