"""The blocks that `assoc` tests: computed, or saved ones matched to the cohort."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ships_cli.errors import InputError
from ships_cli.genotypes.map_order import Layout, has_no_place, lacks_positions
from ships_cli.io.genotypes.chromosomes import chromosome_key, chromosome_keys
from ships_cli.io.genotypes.filesets import Cohort
from ships_cli.io.paths import PathLike
from ships_cli.io.results.files import load_results
from ships_cli.workflows.run import Run, log


@dataclass(frozen=True)
class TestedBlocks:
    """`table` has BLOCK CHR BP1 BP2 NSNPS; `rows` are the cohort's variants, block after block."""

    table: pd.DataFrame
    rows: np.ndarray
    record: Mapping[str, object]


def computed_blocks(run: Run, cohort: Cohort) -> TestedBlocks:
    from ships_cli.workflows.steps.blocks import find_blocks

    unblocked = has_no_place(cohort.variants) | cohort.variants["KIND"].isin(["Y", "MT"])
    if lacks_positions(cohort.variants) and unblocked.all():
        return _grouped(cohort, np.full(len(unblocked), None, object), {})
    found, _ = find_blocks(run, cohort)
    return _grouped(cohort, found.snps["BLOCK"].to_numpy()[cohort.variants.index], {})


def saved_blocks(run: Run, cohort: Cohort, prefixes: Sequence[PathLike]) -> TestedBlocks:
    """Variants are matched by chromosome, position and ID, so a filtered fileset still fits.

    Several runs, as from a job array, may each give some of the chromosomes.
    """
    keys = _keys(cohort.all_variants)[cohort.variants.index]
    listed, names = np.zeros(len(keys), bool), np.full(len(keys), None, object)
    paths, taken = [], set[str]()
    for saved in (load_results(prefix, "blocks") for prefix in prefixes):
        paths.append(saved.path(".snps.tsv"))
        snps = saved.table(".snps.tsv")
        chromosomes = set(map(chromosome_key, snps["CHR"][snps["BLOCK"].notna()].unique()))
        if chromosomes & taken:
            raise InputError(
                f"{paths[-1]} and an earlier --blocks both cover chromosome "
                f"{min(chromosomes & taken)}. Give each chromosome once."
            )
        taken |= chromosomes
        found = _keys(snps).get_indexer(keys)
        listed |= found >= 0
        names = np.where(pd.isna(names) & (found >= 0), snps["BLOCK"].to_numpy()[found], names)
    run.protect(*paths)
    record = {"blocks_from": [str(path.absolute()) for path in paths]}
    path = paths[0] if len(paths) == 1 else f"{paths[0]} (with {len(paths) - 1} more)"
    if not listed.all():
        first = cohort.variants.iloc[listed.argmin()]
        raise InputError(
            f"{path} does not belong to this fileset: it lacks {np.count_nonzero(~listed):,} of "
            f"the {len(keys):,} variants, first {first['ID']} at {first['CHR']}:{first['BP']}. "
            "Run `ships ld-blocks` on this fileset, or leave out --blocks."
        )
    if pd.isna(names).all():
        raise InputError(
            f"{path} puts none of the analysed variants in a block. "
            "Use the same --chr and filters as for `ships ld-blocks`, or leave out --blocks."
        )
    return _grouped(cohort, names, record)


def _keys(variants: pd.DataFrame) -> pd.Index:
    """Variants that agree in all three are told apart by their order."""
    chromosomes = chromosome_keys(variants)
    fields = zip(chromosomes, variants["BP"].tolist(), variants["ID"].tolist(), strict=True)
    keys = np.array([f"{chromosome} {bp} {name}" for chromosome, bp, name in fields], object)
    alike = pd.Series(pd.factorize(keys)[0])
    repeats = alike.groupby(alike).cumcount().to_numpy()
    keys[repeats > 0] += [f" {repeat}" for repeat in repeats[repeats > 0]]
    return pd.Index(keys, dtype=object)


def _grouped(cohort: Cohort, names: np.ndarray, record: Mapping[str, object]) -> TestedBlocks:
    """`names` has the block of each of the cohort's variants, or NA."""
    if lacks_positions(cohort.variants):
        log.info("Most variants have no position. Each of those is a block, and is in no locus.")
        alone, names = has_no_place(cohort.variants), names.astype(object)
        variants = cohort.variants["CHR"][alone]
        names[alone] = [f"{chromosome}_V{row + 1}" for row, chromosome in variants.items()]
    if others := int(pd.isna(names).sum()):
        log.info("Variants in no block, which are tested alone: %d.", others)
    rows = Layout.of(cohort.variants, np.flatnonzero(pd.notna(names))).rows
    codes, blocks = pd.factorize(names[rows])
    rows, sizes = rows[np.argsort(codes, kind="stable")], np.bincount(codes)
    first, last = (cohort.variants.iloc[rows[np.cumsum(sizes) - back]] for back in (sizes, 1))
    columns = {
        "BLOCK": blocks,
        "CHR": first["CHR"].to_numpy(),
        "BP1": first["BP"].to_numpy(),
        "BP2": last["BP"].to_numpy(),
        "NSNPS": sizes,
    }
    return TestedBlocks(pd.DataFrame(columns), rows, record)
