"""What `ld-blocks` and `cut` both give: the tables, their files and the closing summary."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from ships_cli.io.results.exports import export_files
from ships_cli.workflows.run import Run, log


@dataclass(frozen=True)
class BlocksResult:
    """The tables of OUT.blocks.tsv and OUT.blocks.<name>.tsv.

    Independent regions have `costs` instead of `merges` and `gap`; a new cut has none of the three.
    """

    blocks: pd.DataFrame
    snps: pd.DataFrame
    merges: pd.DataFrame | None = None
    gap: pd.DataFrame | None = None
    costs: pd.DataFrame | None = None


def write_blocks(run: Run, result: BlocksResult, formats: Sequence[str]) -> None:
    for name, table in vars(result).items():
        if table is not None:
            run.write_table(".tsv" if name == "blocks" else f".{name}.tsv", table)
    for suffix, writer in export_files(formats, result.blocks, result.snps):
        run.write(suffix, writer)

    several = result.blocks[result.blocks["NSNPS"] > 1]
    single = len(result.blocks) - len(several)
    run.record |= {"blocks": len(result.blocks), "single_snp_blocks": single}
    if several.empty:
        log.info("Each of the %d SNPs is a block of its own.", single)
        return
    kb = (several["BP2"] - several["BP1"] + 1) / 1000
    log.info(
        "Found %d blocks: %d single SNPs, and %d with a median of %g SNPs and %g kb "
        "(largest %d SNPs).",
        *(len(result.blocks), single, len(several)),
        *(several["NSNPS"].median(), round(kb.median(), 3), several["NSNPS"].max()),
    )
