"""What `ships kinship` says of its result."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ships_cli.algebra.kinship.relatives import (
    DEGREE_WORDS,
    NOTHING_DETECTABLE,
    Request,
    least_kinship,
)
from ships_cli.workflows.run import log
from ships_cli.workflows.steps.relatives import FEW_STRETCHES, Found

_MANY = 0.25  # of the pairs: some lie near a limit in any cohort
_NOTABLY = 0.1  # of the heterozygous calls


def summary_lines(summary: dict[str, Any], n_samples: int) -> Iterator[str]:
    pairs = {name: count for name, count in summary["pairs"].items() if count}
    if not pairs:
        yield f"Found no related pairs among the {n_samples:,} samples."
        return
    yield "Related pairs: " + ", ".join(f"{count:,} {name}" for name, count in pairs.items()) + "."
    yield (
        f"{summary['related_samples']:,} of {n_samples:,} samples have a relative. "
        f"Families: {summary['families']:,}, the largest of {summary['largest_family']:,} samples."
    )
    yield f"The unrelated set, for --keep, has {summary['unrelated_samples']:,} samples."


def explain_limits(found: Found, request: Request) -> None:
    """Warn of what these data cannot tell."""
    listed, causes, least = found.listed, found.listed.causes, found.listed.least_detectable
    lines, haploid = int(causes.lines.sum()), int(causes.pseudo_haploid.sum())
    if request.king:
        if lines + haploid:
            log.warning(
                "KING's estimator misses the relatives of homozygous samples, and %d are. "
                "Leave --estimator out.",
                lines + haploid,
            )
        return
    if lines:
        log.info(
            "Inbred lines: %d. Sister lines, and a line and its parent, are both called sibling.",
            lines,
        )
    if haploid and request.lines is None:
        log.warning(
            "Samples with no heterozygous call (%d) are taken to be pseudo-haploid, as ancient DNA "
            "often is, and their parents cannot be told from their siblings. If they are inbred "
            "lines, each pair of them is listed one degree too close: give --homozygous lines.",
            haploid,
        )
    if thin := int(np.sum((causes.lost > _NOTABLY) & ~causes.pseudo_haploid)):
        log.info(
            "Samples that lack heterozygous calls all along the genome, as with low coverage: %d. "
            "Their kinship allows for that.",
            thin,
        )
    usual = causes.usual_inbreeding[causes.inbreeding < 1]
    if usual.sum() > _NOTABLY * len(usual):
        log.info(
            "Kinship is divided by 1 + the cohort's inbreeding: about %.2f, pure lines apart.",
            usual.mean(),
        )
    if listed.taken_for_drift:
        log.warning(
            "Pairs that are alike, but no more than their homozygosity explains: %d. The data "
            "cannot tell them from members of a small population, and they are not listed.",
            listed.taken_for_drift,
        )
    lost = [step for step in range(1, request.degree + 1) if least > 1.1 * least_kinship(step)]
    if least >= NOTHING_DETECTABLE:
        log.warning(
            "These data cannot tell a kinship of any degree: too few variants are unlinked."
        )
    elif lost:
        share = "Most" if least > 2**0.5 * least_kinship(lost[0]) else "Some"
        beyond = ", and most beyond," if len(lost) > 1 else ""
        log.warning(
            "These data cannot tell a kinship below about %.2f from that of unrelated samples: "
            "the variants are too few or too linked, or distant kinship is everywhere. "
            "%s",
            least,
            "Only duplicates can be listed."
            if least > least_kinship(0)
            else f"{share} {DEGREE_WORDS[lost[0]]} pairs{beyond} are not listed.",
        )
    if listed.few_stretches:
        log.warning(
            "%s %s",
            FEW_STRETCHES,
            "DEGREE describes those stretches and not the pedigree, so CERTAIN is 0."
            if len(listed.pairs)
            else "Finding relatives needs variants from across the genome.",
        )
    elif (doubtful := np.sum(~listed.certain)) > _MANY * len(listed.certain):
        log.warning(
            "The data cannot tell the degree of %d of the %d pairs (CERTAIN is 0); DEGREE has the "
            "likeliest.",
            *(doubtful, len(listed.certain)),
        )
