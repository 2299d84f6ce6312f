"""Match a cohort's variants to those of a reference, and say how that went."""

from collections.abc import Mapping

import pandas as pd

from ships_cli.errors import InputError
from ships_cli.io.genotypes.variant_matching import Matches, match_variants
from ships_cli.io.paths import PathLike
from ships_cli.io.results.files import Saved, load_results
from ships_cli.workflows.run import Run, log

_LEAST_SHARED = 200

_LEFT_OUT = {
    "ambiguous": "ambiguous (A/T, C/G)",
    "other_alleles": "with other alleles",
    "duplicated": "duplicated",
    "untyped": "that a population of the reference lacks",
}
_MATCHING_BYTES = 250  # for each variant of either table


def load_fit(prefix: PathLike, analysis: str) -> Saved:
    """A saved run for `--project`."""
    saved = load_results(prefix, analysis)
    if "projected_on" in saved.record:
        raise InputError(
            f"{saved.path('.json')} is itself a projection. Give --project the run that it was "
            f"projected on, {saved.record['projected_on']}."
        )
    return saved


def variants_to_project(
    run: Run, reference: pd.DataFrame, new: pd.DataFrame
) -> tuple[Matches, dict[str, int]]:
    """The matches, and their counts for the JSON. Of a small fit, half the variants will do."""
    matches = shared_variants(run, reference, new)
    overlap = matches.counts | {"used": len(matches.new)}
    report_overlap(overlap, min(_LEAST_SHARED, -(-len(reference) // 2)))
    return matches, overlap


def shared_variants(run: Run, reference: pd.DataFrame, new: pd.DataFrame) -> Matches:
    need = _MATCHING_BYTES * (len(reference) + len(new))
    run.require_memory(need, "Raise --memory, or use fewer variants.")
    with run.stage("match variants"):
        return match_variants(reference, new)


def report_overlap(counts: Mapping[str, int], least: float = _LEAST_SHARED) -> None:
    """`counts` are those of `match_variants`, and the number `used`. Refuses too few."""
    causes = (f"{counts[cause]} {words}" for cause, words in _LEFT_OUT.items() if cause in counts)
    left_out = f"Left out: {', '.join(causes)}."
    if counts["used"] < least:
        raise InputError(
            f"The cohort and the reference share only {counts['used']} usable variants; at least "
            f"{least:.0f} are needed. {left_out} Check that they use the same variant IDs or "
            "genome build, and the same names for alleles."
        )
    used = (
        "Overlap: {used} usable variants. {by_id} matched by ID, {by_position} by position; "
        "{swapped} had swapped alleles and {strand_flipped} were on the other strand."
    ).format(**counts)
    log.info("%s %s", used, left_out)
