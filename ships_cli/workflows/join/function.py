"""`ships join`: one result from the `assoc` runs of a job array."""

import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from ships_cli.association.loci.fine_mapping import LEVEL
from ships_cli.association.tails import inflation
from ships_cli.errors import InputError
from ships_cli.genotypes.map_order import Layout
from ships_cli.io.genotypes.chromosomes import chromosome_key
from ships_cli.io.paths import PathLike, is_path
from ships_cli.io.results.files import Saved, load_results
from ships_cli.workflows.assoc.traits import SEX_COVARIATE
from ships_cli.workflows.join.tables import JoinResult, joined_tables
from ships_cli.workflows.options import Resources
from ships_cli.workflows.run import Run, log, start_run
from ships_cli.workflows.steps.loci_words import loci_summary

_OF_THE_FIRST_RUN = (
    *("seed", "trait", "model", "samples", "cases"),
    *("covariates", "structure", "mixed_model"),
)


def join(
    results: Sequence[PathLike], out: PathLike | None = None, **resources: Unpack[Resources]
) -> JoinResult:
    """Join saved `assoc` runs of one trait on different blocks, and adjust P over all of them."""
    with start_run("assoc", out, resources) as run:
        runs = _in_map_order(run, [results] if is_path(results) else list(results))
        samples = _samples_of_one_trait(runs)
        result = joined_tables(runs)
        run.write_tables(result, "blocks")
        run.write_table(".samples.tsv", samples)
        run.write(".variants.tsv", partial(_concatenate, runs, ".variants.tsv"))

        record = _record(runs, result)
        run.describe(record)
        for warning in dict.fromkeys(text for one in runs for text in one.record["warnings"]):
            log.warning("%s", warning)
        _warn_of_absent_chromosomes(result.blocks)
        for line in loci_summary(result.loci) if len(result.loci) else ():
            log.info("%s", line)
        log.info(
            "Joined %d runs. Blocks: %d tested, %d with P_ADJ < %g. Genomic inflation: %.2f.",
            *(len(runs), record["tested"], record["significant"], LEVEL, record["inflation"]),
        )
    return result


def _in_map_order(run: Run, names: list[PathLike]) -> list[Saved]:
    """A shell lists chr10 before chr2."""
    if not names:
        raise InputError("There is nothing to join. Name the OUT.assoc of each job.")
    runs = list(run.threads.map(partial(load_results, analysis="assoc"), names))
    for saved in runs:
        if "trait_files" in saved.record:
            raise InputError(
                f"{saved.path('.json')} lists several traits. Join one trait at a time, by "
                "naming the OUT.TRAIT.assoc of each job."
            )
        if not saved.has(".variants.tsv"):
            raise InputError(f"{saved.path('.json')} has no variants or loci. Run assoc again.")
    run.protect(*(saved.path(".tsv") for saved in runs))
    firsts = pd.concat([saved.table(".tsv", nrows=1) for saved in runs])
    order = Layout.of(firsts.rename(columns={"BP1": "BP"}), np.arange(len(runs))).rows
    return [runs[index] for index in order]


def _samples_of_one_trait(runs: list[Saved]) -> pd.DataFrame:
    """FID IID TRAIT of the samples of any run. Refuses runs that disagree on a trait value."""

    def model_of(saved: Saved) -> tuple[object, ...]:
        record = saved.record
        covariates = set(record["covariates"]) - {SEX_COVARIATE}
        return record["samples"], covariates, bool(record["mixed_model"]), bool(record["structure"])

    first, samples = runs[0], None
    for saved in runs:
        own = saved.table(".samples.tsv")[["FID", "IID", "TRAIT"]]
        samples = pd.concat([samples, own]).drop_duplicates()
        if (
            saved.record["trait"] != first.record["trait"]
            or samples.duplicated(["FID", "IID"]).any()
        ):
            raise InputError(
                f"{first.path('')} and {saved.path('')} are of different traits, by name or by "
                "value. Join the runs of one trait."
            )
    if other := next((saved for saved in runs if model_of(saved) != model_of(first)), None):
        log.warning(
            "%s and %s differ in their samples, covariates or model.",
            *(first.path(""), other.path("")),
        )
    return samples


def _concatenate(runs: list[Saved], suffix: str, target: Path) -> None:
    """Without parsing: imputed variants may be too many to hold."""
    with target.open("wb") as joined:
        headers: set[bytes] = set()
        for saved in runs:
            with saved.path(suffix).open("rb") as part:
                header = part.readline()
                joined.write(b"" if headers else header)
                headers.add(header)
                shutil.copyfileobj(part, joined)
    if len(headers) > 1:
        raise InputError("The runs have different columns. Make them with one version of ships.")


def _record(runs: list[Saved], result: JoinResult) -> dict[str, Any]:
    first, blocks, column = runs[0].record, result.blocks, "neg_log_10_p_value"
    strengths = [saved.table(".variants.tsv", usecols=[column])[column] for saved in runs]
    filesets = (name for saved in runs for name in saved.record["counts"]["filesets"])
    return {key: first[key] for key in _OF_THE_FIRST_RUN} | {
        "joined_from": [str(saved.path("").absolute()) for saved in runs],
        # What a report needs to find the genotypes.
        "filters": {"chr_set": first["filters"].get("chr_set")},
        "counts": {"filesets": list(dict.fromkeys(filesets))},
        "blocks": len(blocks),
        "tested": int(blocks["P"].count()),
        "significant": int((blocks["P_ADJ"] < LEVEL).sum()),
        "selected": int(blocks["SELECTED"].sum()),
        "loci": len(result.loci),
        "credible_sets": int(result.loci["NSETS"].sum()),
        "inflation": round(inflation(-np.log(10) * np.concatenate(strengths)), 4),
    }


def _warn_of_absent_chromosomes(blocks: pd.DataFrame) -> None:
    """A pattern such as chr*.assoc.json passes over a job that failed."""
    keys = set(map(chromosome_key, blocks["CHR"].unique()))
    numbered = [number for number in range(1, 100) if str(number) in keys]
    if absent := [str(n) for n in range(1, max(numbered, default=0)) if n not in numbered]:
        log.warning("No run has chromosome %s. Check that its job finished.", ", ".join(absent))
