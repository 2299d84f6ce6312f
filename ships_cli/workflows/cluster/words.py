"""The closing summary of `ships cluster`, in plain words."""

from collections.abc import Iterator, Sequence

import numpy as np

from ships_cli.genotypes.map_order import is_one_region
from ships_cli.io.genotypes.filesets import Cohort
from ships_cli.population.calibrated.thresholds import LOW_HETEROZYGOSITY
from ships_cli.population.clustering import Clustering, ClusterSettings
from ships_cli.population.groups import connected
from ships_cli.workflows.cluster.findings import Findings
from ships_cli.workflows.cluster.tables import ClusterResult
from ships_cli.workflows.run import log

_MOST_LISTED = 12
_SOME_MISSING = 0.02
_FLAG_WORDS = {
    "relative": "with a close relative or duplicate",
    "outlier": "far from every cluster",
    "intermediate": "between two clusters",
}
_KIND_WORDS = {
    "clone": ("a clone: copies of one genotype", "clones, each copies of one genotype"),
    "family": ("a large family or cross", "large families or crosses"),
}


def closing_words(
    result: ClusterResult, found: Clustering, settings: ClusterSettings, record: Findings
) -> Iterator[str]:
    summary, k = result.summary, result.k
    n = summary["N"].sum()
    yield _verdict(result, found, settings, record)
    for kind, words in _KIND_WORDS.items():
        if names := summary["CLUSTER"][summary["KIND"] == kind].tolist():
            subject = "All" if len(names) == k > 1 else _listed(names)
            yield f"{subject} {'is' if len(names) == 1 else 'are'} {words[len(names) > 1]}."
    if settings.method != "paper" and found.counts.fine > 1:
        yield _levels(found)
    if summary["FST"].notna().any():
        closest = summary.loc[summary["FST"].idxmin()]
        yield f"The closest are {closest.CLUSTER} and {closest.NEAREST}, at Fst {closest.FST:.2g}."
    poor = (summary["HET"] < LOW_HETEROZYGOSITY * summary["HET"].max()) & (
        summary["MISSING"] > summary["MISSING"].min() + _SOME_MISSING
    )
    if names := summary["CLUSTER"][poor].tolist():
        yield (
            f"Heterozygotes are few and calls often missing in {_listed(names)}: the calls cannot "
            "tell a population from a batch at low coverage."
        )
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
    for place in record.get("discounted", ()):
        assert result.discounted is not None
        region = (result.discounted["REGION"] == place).any()
        cause = (
            "it splits samples alone, as an inversion does"
            if region
            else "they split samples alone"
        )
        yield f"Discounted {place}: {cause}."
    if "AU" in summary:
        yield f"Bootstrap: {(summary['AU'] >= 0.95).sum()} of {k} clusters have AU >= 0.95."
    if result.level_ari and found.counts.broad < found.counts.fine:
        scores = [f"{ari:.3f} for {level}" for level, ari in result.level_ari.items()]
        yield f"Adjusted Rand index against the labels: {_listed(scores)}."
    if unplaced := len(result.clusters) - n:
        log.warning("%d samples share too few called variants with the rest, and get NA.", unplaced)
    if found.reached_max_k:
        log.warning("K reached --max-k (%d). There may be more clusters: raise it.", k)


def what_cannot_be_told(cohort: Cohort | None) -> str | None:
    """Why clusters from this input, or from a matrix, need not be populations."""
    if cohort is None:
        return "A matrix cannot tell whether an inversion or a batch made a cluster. Genotypes can."
    if is_one_region(cohort.variants):
        span = np.ptp(cohort.variants["BP"].to_numpy())
        return f"{span / 1e6:.2g} Mb of genome cannot tell populations from shared haplotypes."
    return None


def _verdict(
    result: ClusterResult, found: Clustering, settings: ClusterSettings, record: Findings
) -> str:
    sizes, k = result.summary["N"], result.k
    n = sizes.sum()
    if k > 1:
        gapless = np.zeros((k, k), bool)
        gapless[*np.reshape(found.clines, (-1, 2)).astype(int).T] = True
        how = f"Cut {n} samples into {k} clusters" if settings.k else f"Found {k} clusters"
        if not settings.k and not connected(gapless | gapless.T).any():
            how = f"Found a continuum, and cut it into {k} clusters"
        return f"{how}, of {_listed([str(size) for size in sizes])} samples."
    if settings.k or found.reached_max_k:
        return f"Found one population of {n} samples: as asked."
    if record["continuum"]:
        return (
            f"Found a continuum of {n} samples: they differ in ancestry beyond chance, but no gap "
            "parts them into clusters. The principal components describe it."
        )
    if found.small_groups or (result.clusters["FLAG"] == "relative").sum() > n / 2:
        return f"Found small families or groups among {n} samples, and no structure between them."
    if found.counts.fine > 1:
        return f"Found one population of {n} samples, with families in it."
    root = result.gap.iloc[1:2]
    if found.evidence and ((root["EVIDENCE"] > 0) & root["EVIDENCE_NEEDED"].isna()).any():
        return (
            f"Found one population of {n} samples: no split holds on both halves of the genome. "
            "So few independent loci cannot rule out weak structure."
        )
    return f"Found one population of {n} samples: no split is beyond chance."


def _levels(found: Clustering) -> str:
    broad, k, fine = found.counts
    if broad == fine:
        return "The structure has one level, so BROAD and FINE are these clusters too."
    coarser = f"joins them into {broad} groups" if broad < k else "is the same"
    finer = f"parts them into {fine}" if fine > k else "is the same"
    return f"Other levels: BROAD {coarser}, and FINE {finer}."


def _listed(words: Sequence[str]) -> str:
    if len(words) > _MOST_LISTED:
        return f"{', '.join(words[: _MOST_LISTED - 1])} ... {words[-1]}"
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))
