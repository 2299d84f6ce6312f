"""What `assoc` says while it runs, and its closing summary."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ships_cli.association.loci.fine_mapping import LEVEL
from ships_cli.workflows.assoc.tables import AssocResult
from ships_cli.workflows.assoc.traits import Design
from ships_cli.workflows.run import log

_HIGH_INFLATION = 1.1
_LISTED = 8


def ancestry_counts(ancestry: pd.DataFrame) -> dict[str, int]:
    components = sum(name.startswith("PC") for name in ancestry.columns)
    return {"clusters": ancestry["CLUSTER"].nunique(), "eigenvectors": components}


def log_design(design: Design) -> None:
    for warning in design.warnings:
        log.warning("%s", warning)
    name, n = design.trait.name, len(design.model.trait)
    if design.trait.binary:
        cases = int(design.model.trait.sum())
        log.info("%s: %d cases and %d controls.", name, cases, n - cases)
    else:
        log.info("%s: a quantitative trait of %d samples.", name, n)
    if len(design.covariates.columns):
        log.info("Adjusting for the covariates %s.", _some(list(design.covariates.columns)))


def warn_of_plain_model() -> None:
    log.warning(
        "A mixed model needs variants on several chromosomes, so this is the plain model, which "
        "assumes unrelated samples. Give a genome-wide run with --structure OUT.assoc."
    )


def log_model(design: Design, mixed: Mapping[str, Any] | None) -> None:
    if mixed:
        shares = ", ".join(f"{name} {share:.0%}" for name, share in mixed["variance"].items())
        shares = f"Shares of the variance: {shares}"
        if not mixed["variance_is_known"]:
            shares = "These data cannot tell how much of the variance is genetic"
        log.info(
            "Mixed model (%s). %s; the genetic share has a standard error of %.0f points.",
            *(mixed["route"], shares, 100 * mixed["genetic_error"]),
        )
        log.info(
            "Variants in its sparse predictor: %d. Fixed ancestry covariates: %s.",
            *(mixed["predictor_variants"], _some(mixed["ancestry"]) or "none"),
        )
    elif design.ancestry is not None:
        log.info(
            "Adjusting for population structure: %d cluster(s) and %d eigenvectors "
            "(--no-structure turns this off).",
            *ancestry_counts(design.ancestry).values(),
        )


def _significant_outside_loci(result: AssocResult) -> list[str]:
    """Variants without a place, or on Y or MT; the strongest first."""
    variants, blocks = result.variants, result.blocks
    assert variants is not None
    outside = blocks["BLOCK"][(blocks["P_ADJ"] < LEVEL) & blocks["LOCUS"].isna()]
    alone = variants["BLOCK"].isna() & (variants["p_value"] * variants["p_value"].count() < LEVEL)
    found = variants[alone | variants["BLOCK"].isin(outside)].sort_values("p_value", kind="stable")
    return [f"{name} (P {p:.1e})" for name, p in zip(found["ID"], found["p_value"], strict=True)]


def log_outcome(result: AssocResult, loci: list[str]) -> dict[str, float]:
    blocks = result.blocks
    tested, selected = int(blocks["P"].count()), int(blocks["SELECTED"].sum())
    hits, proxies = int((blocks["P_ADJ"] < LEVEL).sum()), int(blocks["PROXY_OF"].count())
    outside = _significant_outside_loci(result)
    for line in loci if len(result.loci) or not outside else ():
        log.info("%s", line)
    if outside:
        log.info("Significant variants in no locus: %s.", _some(outside))
    log.info(
        "Blocks: %d tested, %d with P_ADJ < %g; the lasso selects %d%s. Genomic inflation: %.2f.",
        *(tested, hits, LEVEL, selected - proxies),
        f", and {proxies} more in near-complete LD with those" if proxies else "",
        result.inflation,
    )
    if hits and not selected:
        log.info("The lasso is the more cautious of the two; P_ADJ stands regardless.")
    # The factor's standard error is 2.3 / sqrt(tests) for independent tests.
    if result.inflation > _HIGH_INFLATION * np.exp(5 / np.sqrt(tested)):
        if result.mixed_model:
            log.info("Under the mixed model, that is the mark of a polygenic trait or of long LD.")
        else:
            log.warning(
                "Genomic inflation is %.2f. That comes from a polygenic trait, or from relatives "
                "or structure that the covariates miss; the plain model assumes unrelated samples.",
                result.inflation,
            )
    return {
        "blocks": len(blocks),
        "tested": tested,
        "significant": hits,
        "selected": selected,
        "inflation": round(result.inflation, 4),
    }


def _some(names: list[str]) -> str:
    more = len(names) - _LISTED
    return ", ".join(names) if more < 2 else f"{', '.join(names[:_LISTED])} and {more} more"
