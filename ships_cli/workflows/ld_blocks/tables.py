"""What `ld-blocks` and `cut` both give: the tables, their files and the closing summary."""

from collections.abc import Sequence
from typing import TypedDict

from ships_cli.blocks.tables import BlocksResult
from ships_cli.io.results.exports import export_files
from ships_cli.workflows.run import Run, log


class BlockCounts(TypedDict):
    blocks: int
    single_snp_blocks: int


def write_blocks(run: Run, result: BlocksResult, formats: Sequence[str]) -> BlockCounts:
    run.write_tables(result, "blocks")
    for suffix, writer in export_files(formats, result.blocks, result.snps):
        run.write(suffix, writer)

    several = result.blocks[result.blocks["NSNPS"] > 1]
    single = len(result.blocks) - len(several)
    counts = BlockCounts(blocks=len(result.blocks), single_snp_blocks=single)
    if several.empty:
        log.info("Each of the %d SNPs is a block of its own.", single)
        return counts
    kb = (several["BP2"] - several["BP1"] + 1) / 1000
    log.info(
        "Found %d blocks: %d single SNPs, and %d with a median of %g SNPs and %g kb "
        "(largest %d SNPs).",
        *(len(result.blocks), single, len(several)),
        *(several["NSNPS"].median(), round(kb.median(), 3), several["NSNPS"].max()),
    )
    return counts
