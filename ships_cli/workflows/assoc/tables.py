"""The tables of `assoc`, their files and the closing summary."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ships_cli.association.lasso import LassoPath
from ships_cli.association.score_test import holm
from ships_cli.workflows.run import Run, log

ALPHA = 0.05
_LISTED_BLOCKS = 5
_HIGH_INFLATION = 1.1


@dataclass(frozen=True)
class AssocResult:
    """The tables of OUT.assoc.tsv (`blocks`) and OUT.assoc.<name>.tsv."""

    blocks: pd.DataFrame
    effects: pd.DataFrame
    path: pd.DataFrame
    norms: pd.DataFrame
    samples: pd.DataFrame
    structure: pd.DataFrame | None
    inflation: float


def blocks_table(
    blocks: pd.DataFrame, log_p: np.ndarray, path: LassoPath, proxies: np.ndarray
) -> pd.DataFrame:
    chosen = path.steps[path.chosen]
    order = pd.Series(np.arange(1, len(path.entered) + 1), path.entered, dtype="Int64")
    penalties = np.array([step.penalty for step in path.steps])
    norms = np.bincount(chosen.blocks, chosen.norms, len(blocks)).astype(float)
    p = np.maximum(np.exp(log_p), np.finfo(float).tiny)
    return blocks.assign(
        SELECTED=((norms > 0) | (proxies >= 0)).astype(np.int8),
        P=p,
        P_ADJ=holm(p),
        LOG10_P=np.abs(log_p) / np.log(10),
        ORDER=order,
        LAMBDA=pd.Series(penalties[path.entry_steps], path.entered),
        NORM=norms,
        PROXY_OF=pd.Series(blocks["BLOCK"].to_numpy()[proxies], dtype=object).where(proxies >= 0),
    )


def effects_table(blocks: pd.DataFrame, variants: pd.DataFrame, path: LassoPath) -> pd.DataFrame:
    """The SNPs of the blocks in the chosen model."""
    of_block = np.repeat(np.arange(len(blocks)), blocks["NSNPS"])
    table = variants[["CHR", "ID", "BP", "A1", "A2"]].assign(BETA=path.effects + 0.0)  # not -0
    table.insert(0, "BLOCK", blocks["BLOCK"].to_numpy()[of_block])
    return table[np.isin(of_block, path.steps[path.chosen].blocks)].reset_index(drop=True)


def path_table(path: LassoPath) -> pd.DataFrame:
    rows = [
        (
            i + 1,
            step.penalty,
            len(step.blocks),
            step.error,
            step.standard_error,
            int(i == path.chosen),
        )
        for i, step in enumerate(path.steps)
    ]
    return pd.DataFrame(
        rows, columns=["STEP", "LAMBDA", "NBLOCKS", "CV_ERROR", "CV_SE", "SELECTED"]
    )


def norms_table(blocks: pd.DataFrame, path: LassoPath) -> pd.DataFrame:
    counts = [len(step.blocks) for step in path.steps]
    columns = {
        "STEP": np.repeat(np.arange(1, len(counts) + 1), counts),
        "LAMBDA": np.repeat([step.penalty for step in path.steps], counts),
        "BLOCK": blocks["BLOCK"].to_numpy()[np.concatenate([step.blocks for step in path.steps])],
        "NORM": np.concatenate([step.norms for step in path.steps]),
    }
    return pd.DataFrame(columns)


def write_assoc(run: Run, result: AssocResult) -> dict[str, float]:
    for name, table in vars(result).items():
        if isinstance(table, pd.DataFrame):
            run.write_table(".tsv" if name == "blocks" else f".{name}.tsv", table)

    blocks = result.blocks
    hits = blocks[blocks["P_ADJ"] < ALPHA].sort_values("LOG10_P", ascending=False, kind="stable")
    tested, selected = int(blocks["P"].count()), int(blocks["SELECTED"].sum())
    proxies = int(blocks["PROXY_OF"].count())
    record = {
        "blocks": len(blocks),
        "tested": tested,
        "significant": len(hits),
        "selected": selected,
        "inflation": round(result.inflation, 4),
    }
    log.info(
        "Of %d blocks tested, %d have P_ADJ < %g; the lasso selects %d%s. Genomic inflation: %.2f.",
        *(tested, len(hits), ALPHA, selected - proxies),
        f", and {proxies} more in near-complete LD with those" if proxies else "",
        result.inflation,
    )
    for hit in hits.head(_LISTED_BLOCKS).itertuples():
        place = f"{hit.CHR}:{hit.BP1}-{hit.BP2}"
        mark = "  selected" if hit.SELECTED else ""
        log.info("  %s  %s  P_ADJ %.2g%s", hit.BLOCK, place, hit.P_ADJ, mark)
    if len(hits) and not selected:
        log.info(
            "The lasso selects only what clearly improves prediction; P_ADJ stands regardless."
        )
    # The factor's standard error is 2.3 / sqrt(tests) for independent tests.
    if result.inflation > _HIGH_INFLATION * np.exp(5 / np.sqrt(tested)):
        log.warning(
            "Genomic inflation is %.2f. That comes from a polygenic trait, or from relatives or "
            "structure that the covariates miss; the tests assume unrelated samples.",
            result.inflation,
        )
    return record
