"""The tables of `assoc`, and their files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ships_cli.algebra.products import Standardised
from ships_cli.association.lasso import LassoPath
from ships_cli.association.score_test import Scan
from ships_cli.association.tails import holm
from ships_cli.io.genotypes.chromosomes import HUMAN_AUTOSOMES, chromosome_key
from ships_cli.io.genotypes.filesets import Cohort

_SSF_CHROMOSOMES = {"X": "23", "XY": "23", "Y": "24", "MT": "25"}
_HUMAN = {str(number + 1) for number in range(HUMAN_AUTOSOMES)}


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
    variants: pd.DataFrame | None
    mixed_model: Mapping[str, Any] | None  # as in the JSON
    loci: pd.DataFrame
    credible: pd.DataFrame
    genes: pd.DataFrame | None = None


def _p_values(log_p: np.ndarray) -> np.ndarray:
    return np.maximum(np.exp(log_p), np.finfo(float).tiny)


def variant_tests(variants: pd.DataFrame, blocks: pd.DataFrame, found: Scan) -> pd.DataFrame:
    """`variants` are those of the `blocks` in order, and then any that are in none."""
    names = pd.Series(blocks["BLOCK"].to_numpy().repeat(blocks["NSNPS"]), dtype=object)
    return variants.reset_index(drop=True).assign(
        BLOCK=names,
        P=_p_values(found.log_p),
        LOG10_P=np.abs(found.log_p) / np.log(10),
        BETA=found.effects,
        SE=found.errors,
    )


def summary_statistics(
    cohort: Cohort, tests: pd.DataFrame, genotypes: Standardised, inclusion: np.ndarray
) -> pd.DataFrame:
    """In GWAS-SSF, which numbers the chromosomes of humans: 23 is X, 24 is Y and 25 is MT."""
    codes, names = pd.factorize(tests["CHR"].to_numpy())
    kinds = tests["KIND"].to_numpy()[np.unique(codes, return_index=True)[1]]
    keys = [chromosome_key(name) for name in names]
    spelled = [key if key.isdecimal() else name for key, name in zip(keys, names, strict=True)]
    # Judged on the whole input, so that the jobs of an array agree.
    autosomes = cohort.all_variants["CHR"][cohort.all_variants["KIND"] == "autosome"].unique()
    if cohort.autosomes in (None, HUMAN_AUTOSOMES) and {*map(chromosome_key, autosomes)} <= _HUMAN:
        pairs = zip(kinds, keys, spelled, strict=True)
        spelled = [
            name if key in ("Z", "W") else _SSF_CHROMOSOMES.get(kind, name)
            for kind, key, name in pairs
        ]
    called = genotypes.shape[1] - genotypes.counts[:, 3]
    columns = {
        "chromosome": pd.Series(np.array(spelled, object)[codes], dtype=object),
        "base_pair_location": tests["BP"],
        "effect_allele": tests["A1"],
        "other_allele": tests["A2"],
        "beta": tests["BETA"],
        "standard_error": tests["SE"],
        "effect_allele_frequency": np.where(called > 0, genotypes.mean / 2, np.nan),
        "p_value": tests["P"],
        "n": called,
        "ID": tests["ID"],
        "BLOCK": tests["BLOCK"],
        "neg_log_10_p_value": tests["LOG10_P"],
        "PIP": pd.Series(inclusion),
    }
    return pd.DataFrame(columns, copy=False)


def blocks_table(
    blocks: pd.DataFrame, log_p: np.ndarray, path: LassoPath, proxies: np.ndarray
) -> pd.DataFrame:
    chosen = path.steps[path.chosen]
    order = pd.Series(np.arange(1, len(path.entered) + 1), path.entered, dtype="Int64")
    penalties = np.array([step.penalty for step in path.steps])
    norms = np.bincount(chosen.blocks, chosen.norms, len(blocks)).astype(float)
    p = _p_values(log_p)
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


def traits_table(names: Sequence[str], records: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """A row for each trait of a run, from its keys of the JSON."""
    keys = ["trait", "samples", "cases", "inflation", "significant", "selected", "loci"]
    table = pd.DataFrame(records, columns=keys).astype({"cases": "Int64"})
    models = [record["mixed_model"] or {} for record in records]
    genetic = [x["variance"]["genetic"] if x.get("variance_is_known") else np.nan for x in models]
    errors = [x.get("genetic_error", np.nan) for x in models]
    return table.rename(columns=str.upper).assign(GENETIC=genetic, FILE=names, GENETIC_SE=errors)
