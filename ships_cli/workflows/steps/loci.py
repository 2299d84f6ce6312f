"""Loci, credible sets and their genes, from a trait's tests."""

from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from ships_cli.association.loci.evidence import ChromosomeModels
from ships_cli.association.loci.fine_mapping import (
    LEVEL,
    MOST_VARIANTS,
    Locus,
    VariantTests,
    chromosome_loci,
    chromosomes_with_hits,
)
from ships_cli.association.loci.genes import GeneMap
from ships_cli.genotypes.map_order import has_no_place
from ships_cli.runtime.parallel import Threads
from ships_cli.workflows.run import Run, log
from ships_cli.workflows.steps.loci_words import loci_summary

_BYTES_PER_CALL = 12  # three float32 copies, while variants are whitened
_LOCUS_COLUMNS = {
    **{"LOCUS": object, "CHR": object, "BP1": int, "BP2": int, "LEAD": object, "P": float},
    **{"NBLOCKS": int, "GENES": object, "BP": int, "LOG10_P": float, "P_ADJ": float},
    **{"NSETS": int, "NCREDIBLE": int, "GENE_DISTANCE": "Int64"},
    **{"SET_BP1": "Int64", "SET_BP2": "Int64", "LEAD_SET": "Int64"},
}
_CREDIBLE_COLUMNS = {
    **{"LOCUS": object, "SET": int, "ID": object, "PIP": float, "CHR": object, "BP": int},
    **{"P": float, "LOG10_P": float, "PURITY": float, "RIVAL_PIP": float},
    **{"GENE": object, "GENE_DISTANCE": "Int64", "SET_PIP": float},
}


class LociRecord(TypedDict):
    loci: int
    credible_sets: int


@dataclass(frozen=True)
class Loci:
    """The tables of OUT.assoc.<name>.tsv, each block's LOCUS or None, and each variant's PIP."""

    tables: dict[str, pd.DataFrame]
    of_blocks: np.ndarray
    inclusion: np.ndarray  # NaN for a variant that was not fine-mapped

    @property
    def record(self) -> LociRecord:
        loci = self.tables["loci"]
        return LociRecord(loci=len(loci), credible_sets=int(loci["NSETS"].sum()))

    @property
    def summary(self) -> list[str]:
        """The first lines of the closing summary."""
        return loci_summary(self.tables["loci"])


def find_loci(
    run: Run,
    model: ChromosomeModels,
    variants: pd.DataFrame,
    blocks: pd.DataFrame,
    genes: pd.DataFrame | None,
    *,
    binary: bool,
    samples: int,
    genome_variants: int = 0,
) -> Loci:
    """`variants` has CHR KIND ID BP BLOCK LOG10_P for the model's; `blocks` is OUT.assoc.tsv."""
    of_variants = pd.Index(blocks["BLOCK"]).get_indexer(variants["BLOCK"])
    tests = VariantTests(
        pd.factorize(variants["CHR"].to_numpy())[0],
        variants["BP"].to_numpy(np.int64),
        np.where(has_no_place(variants), -1, of_variants),
        variants["LOG10_P"].to_numpy(float),
        (blocks["P_ADJ"] < LEVEL).to_numpy(),
        binary,
        genome_variants,
    )
    with run.stage("loci"):
        chromosomes = chromosomes_with_hits(tests)
        held = min(max(map(len, chromosomes), default=1), MOST_VARIANTS)
        affordable = run.spare_memory // (_BYTES_PER_CALL * held * (samples + 4 * held))
        threads = Threads(max(min(run.threads.count, affordable), 1))
        tasks = threads.map(lambda rows: chromosome_loci(model, tests, rows), chromosomes)
        loci = [locus for found in run.track(tasks, len(chromosomes), "Loci") for locus in found]
        loci.sort(key=lambda locus: -round(tests.log10_p[locus.lead], 3))
        found = _tabled(variants, blocks, genes, loci)
    if genes is not None:
        _warn_of_bare_chromosomes(found.tables["loci"])
    return found


def _tabled(
    variants: pd.DataFrame,
    blocks: pd.DataFrame,
    genes: pd.DataFrame | None,
    loci: list[Locus],
) -> Loci:
    gene_map = None if genes is None else GeneMap(genes)
    columns = {name: variants[name].to_numpy() for name in ("CHR", "ID", "BP", "LOG10_P")}
    starts, ends, adjusted = (blocks[name].to_numpy() for name in ("BP1", "BP2", "P_ADJ"))

    def variant(index: int, span: tuple[int, int] | None = None) -> dict[str, Any]:
        row = {name: values[index] for name, values in columns.items()}
        row["P"] = max(10 ** -float(row["LOG10_P"]), np.finfo(float).tiny)
        span = span or (row["BP"], row["BP"])
        if gene_map and (near := gene_map.around(row["CHR"], row["BP"], *span)):
            row["GENE"], row["GENE_DISTANCE"] = near[0]
            row["GENES"] = ",".join(name for name, _ in near)
        return row

    of_blocks, inclusion = np.full(len(blocks), None, object), np.full(len(variants), np.nan)
    locus_rows, credible_rows = [], []
    for number, locus in enumerate(loci, 1):
        name, span = f"L{number}", (starts[locus.blocks].min(), ends[locus.blocks].max())
        of_blocks[locus.blocks], inclusion[locus.variants] = name, locus.inclusion
        first = columns["BP"][locus.variants[locus.sets[0].variants]] if locus.sets else []
        with_lead = (
            index
            for index, found in enumerate(locus.sets, 1)
            if locus.lead in locus.variants[found.variants]
        )
        locus_rows.append(
            variant(locus.lead, span)
            | {"LOCUS": name, "BP1": span[0], "BP2": span[1], "LEAD": columns["ID"][locus.lead]}
            | {"NBLOCKS": len(locus.blocks), "P_ADJ": adjusted[locus.blocks].min()}
            | {"NSETS": len(locus.sets), "NCREDIBLE": len(first)}
            | {"SET_BP1": min(first, default=None), "SET_BP2": max(first, default=None)}
            | {"LEAD_SET": next(with_lead, None)}
        )
        credible_rows += [
            variant(locus.variants[member])
            | {"LOCUS": name, "SET": index, "PIP": locus.inclusion[member], "PURITY": found.purity}
            | {"RIVAL_PIP": rival, "SET_PIP": chance}
            for index, found in enumerate(locus.sets, 1)
            for member, chance, rival in zip(
                found.variants, found.chances, found.rival_inclusion, strict=True
            )
        ]
    tables = {
        "loci": _frame(locus_rows, _LOCUS_COLUMNS),
        "credible": _frame(credible_rows, _CREDIBLE_COLUMNS),
    }
    return Loci(tables if genes is None else tables | {"genes": genes}, of_blocks, inclusion)


def _frame(rows: list[dict[str, Any]], types: dict[str, object]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(types), dtype=object).astype(types)


def _warn_of_bare_chromosomes(loci: pd.DataFrame) -> None:
    if bare := list(loci["CHR"][loci["GENES"].isna()].unique()):
        log.warning("--genes has no gene on chromosome %s, which has a locus.", ", ".join(bare[:9]))
