"""The tables of several runs of `assoc` as one, under one family-wise error rate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ships_cli.association.loci.fine_mapping import LEVEL
from ships_cli.association.loci.genes import GeneMap
from ships_cli.association.tails import holm
from ships_cli.errors import InputError
from ships_cli.io.results.files import Saved


@dataclass(frozen=True)
class JoinResult:
    """The tables of OUT.assoc.tsv (`blocks`) and OUT.assoc.<name>.tsv."""

    blocks: pd.DataFrame
    loci: pd.DataFrame
    credible: pd.DataFrame
    effects: pd.DataFrame
    genes: pd.DataFrame | None


def joined_tables(runs: Sequence[Saved]) -> JoinResult:
    blocks, loci, credible, effects = (
        _stacked(runs, f"{name}.tsv") for name in ("", ".loci", ".credible", ".effects")
    )
    _refuse_overlap(runs, blocks)
    annotated = [saved for saved in runs if saved.has(".genes.tsv")]
    genes = _stacked(annotated, ".genes.tsv").drop_duplicates() if annotated else None

    blocks["P_ADJ"] = holm(blocks["P"].to_numpy(float))
    significant = blocks["P_ADJ"] < LEVEL
    blocks["LOCUS"] = blocks["LOCUS"].where(significant)
    is_proxy = significant & blocks["PROXY_OF"].isin(blocks["BLOCK"][significant])
    blocks["PROXY_OF"] = blocks["PROXY_OF"].where(is_proxy)
    blocks["SELECTED"] = ((blocks["NORM"] > 0) | is_proxy).astype(np.int8)

    loci = _remaining_loci(loci, blocks, genes)
    names = {old: f"L{number}" for number, old in enumerate(loci["LOCUS"], 1)}
    ranks = pd.Index(loci["LOCUS"]).get_indexer(credible["LOCUS"])
    credible = credible.iloc[np.argsort(ranks, kind="stable")[np.sum(ranks < 0) :]]
    blocks, loci, credible = (
        table.assign(LOCUS=table["LOCUS"].map(names).astype(object)).reset_index(drop=True)
        for table in (blocks, loci, credible)
    )
    return JoinResult(blocks.drop(columns="RUN"), loci, credible, effects, genes)


def _stacked(runs: Sequence[Saved], suffix: str) -> pd.DataFrame:
    """Each run has its own L1, so a LOCUS gets the run's number. Blocks get it as RUN."""
    tables = []
    for number, saved in enumerate(runs):
        table = saved.table(suffix)
        if "LOCUS" in table:
            table["LOCUS"] = table["LOCUS"].astype(object).map(f"{number}{{}}".format, "ignore")
        tables.append(table.assign(RUN=number) if suffix == ".tsv" else table)
    # A table with only its header has no types.
    stacked = pd.concat([table for table in tables if len(table)] or tables, ignore_index=True)
    whole = ["ORDER", "GENE_DISTANCE", "SET_BP1", "SET_BP2", "LEAD_SET"]  # numbers, or NA
    stacked = stacked.astype({name: "Int64" for name in whole if name in stacked})
    for name in {"GENE", "GENES"} & set(stacked):  # read as text, since a gene may be called NA
        if "GENE_DISTANCE" in stacked:
            stacked[name] = stacked[name].where(stacked["GENE_DISTANCE"].notna())
    return stacked


def _refuse_overlap(runs: Sequence[Saved], blocks: pd.DataFrame) -> None:
    repeated = blocks["BLOCK"][blocks["BLOCK"].duplicated()]
    if len(repeated):
        first, second, *_ = blocks["RUN"][blocks["BLOCK"] == repeated.iloc[0]]
        raise InputError(
            f"{runs[first].path('')} and {runs[second].path('')} both have the block "
            f"{repeated.iloc[0]}. Name each job once, and not the genome-wide run. Jobs that share "
            "a chromosome need the same --blocks, and must not cut through one."
        )


def _remaining_loci(
    loci: pd.DataFrame, blocks: pd.DataFrame, genes: pd.DataFrame | None
) -> pd.DataFrame:
    """Those that still have a block, the strongest first. A span still holds its lead."""
    loci = loci[loci["LOCUS"].isin(blocks["LOCUS"].dropna())]
    loci = loci.sort_values("LOG10_P", ascending=False, kind="stable")
    own, names = blocks.groupby("LOCUS"), loci["LOCUS"]
    loci = loci.assign(
        BP1=np.minimum(names.map(own["BP1"].min()), loci["BP"]),
        BP2=np.maximum(names.map(own["BP2"].max()), loci["BP"]),
        NBLOCKS=names.map(own.size()),
        P_ADJ=names.map(own["P_ADJ"].min()),
    )
    if genes is not None:
        gene_map = GeneMap(genes)
        for row in loci[loci["GENES"].notna()].itertuples():
            near = gene_map.around(row.CHR, row.BP, row.BP1, row.BP2)
            loci.loc[row.Index, "GENES"] = ",".join(name for name, _ in near)
    return loci
