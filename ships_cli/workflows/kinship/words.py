"""What `ships kinship` says of its result."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ships_cli.algebra.kinship.degrees import BLIND
from ships_cli.algebra.kinship.relatives import DEGREE_WORDS, Request, least_kinship
from ships_cli.workflows.run import log
from ships_cli.workflows.steps.relatives import Found

_MANY = 0.25  # of the pairs: some lie near a limit in any cohort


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
    listed = found.listed
    lines, haploid = int(listed.lines.sum()), int(listed.pseudo_haploid.sum())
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
    lost = [step for step in range(request.degree + 1) if listed.reach > 1.1 * least_kinship(step)]
    if listed.reach >= BLIND:
        log.warning(
            "These data cannot tell a kinship of any degree: too few variants are unlinked."
        )
    elif lost:
        most = listed.reach > 2**0.5 * least_kinship(lost[0])
        log.warning(
            "These data cannot tell a kinship below about %.2f from that of unrelated samples: "
            "the variants are too few or too linked, or distant kinship is everywhere. "
            "%s %s pairs%s are not listed.",
            listed.reach,
            "Most" if most else "Some",
            DEGREE_WORDS[lost[0]],
            ", and most beyond," if len(lost) > 1 else "",
        )
    if (doubtful := np.sum(~listed.certain)) > _MANY * len(listed.certain):
        log.warning(
            "The data cannot tell the degree of %d of the %d pairs (CERTAIN is 0); DEGREE has the "
            "likeliest.",
            *(doubtful, len(listed.certain)),
        )
