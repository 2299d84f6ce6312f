"""The closing summary of `ships cluster`, in plain words."""

from collections.abc import Iterator, Sequence
from typing import NotRequired, TypedDict

from ships_cli.io.genotypes.filesets import Cohort
from ships_cli.population.clustering import Clustering, ClusterSettings
from ships_cli.workflows.cluster.tables import ClusterResult
from ships_cli.workflows.run import log

_MOST_LISTED = 12
_FLAG_WORDS = {
    "relative": "with a close relative or duplicate",
    "outlier": "far from every cluster",
    "intermediate": "between two clusters",
}


class Findings(TypedDict):
    clines: list[str]
    discounted: NotRequired[list[str]]


def findings(found: Clustering, cohort: Cohort | None) -> Findings:
    """What no table tells: pairs of clusters without a gap, and the regions left out."""
    record = Findings(clines=[f"C{a + 1}/C{b + 1}" for a, b in found.clines])
    if cohort and found.discounted:
        ends = [cohort.variants.iloc[[run.start, run.stop - 1]] for run in found.discounted]
        record["discounted"] = [f"{end.CHR.iloc[0]}:{end.BP.min()}-{end.BP.max()}" for end in ends]
    return record


def closing_words(
    result: ClusterResult,
    found: Clustering,
    settings: ClusterSettings,
    record: Findings,
) -> Iterator[str]:
    summary, k = result.summary, result.k
    n = summary["N"].sum()
    if k == 1:
        reason = "as asked" if settings.k or found.reached_max_k else "no split is beyond chance"
        yield f"Found one population of {n} samples: {reason}."
    else:
        how = f"Cut {n} samples into {k} clusters" if settings.k else f"Found {k} clusters"
        yield f"{how}, of {_listed([str(size) for size in summary['N']])} samples."
    if summary["FST"].notna().any():
        closest = summary.loc[summary["FST"].idxmin()]
        yield f"The closest are {closest.CLUSTER} and {closest.NEAREST}, at Fst {closest.FST:.2g}."
    if pairs := record["clines"]:
        named = _listed(pairs if len(pairs) < 5 else [*pairs[:3], f"{len(pairs) - 3} more pairs"])
        yield (
            f"There is no gap between {named}: such a split looks like a cut through "
            "a continuous cline, so samples near it could belong to either side."
        )
    flags = result.clusters["FLAG"].value_counts()
    if flagged := [
        f"{flags[flag]} {words}" for flag, words in _FLAG_WORDS.items() if flag in flags
    ]:
        yield f"Assigned but flagged: {_listed(flagged)}."
    if places := record.get("discounted"):
        yield f"Discounted {_listed(places)}: it splits samples alone, as an inversion does."
    if found.uneven_variants:
        yield f"Discounted {found.uneven_variants} variants whose missing calls follow a batch."
    if "AU" in summary:
        yield f"Bootstrap: {(summary['AU'] >= 0.95).sum()} of {k} clusters have AU >= 0.95."
    if unplaced := len(result.clusters) - n:
        log.warning("%d samples share too few called variants with the rest, and get NA.", unplaced)
    if found.reached_max_k:
        log.warning("K reached --max-k (%d). There may be more clusters: raise it.", k)


def _listed(words: Sequence[str]) -> str:
    if len(words) > _MOST_LISTED:
        return f"{', '.join(words[: _MOST_LISTED - 1])} ... {words[-1]}"
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))
